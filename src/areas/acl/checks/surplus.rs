use std::net::IpAddr;

use crate::areas::acl::facts::Acls;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::text::count;
use crate::model::{Kind, Problem};

pub const CHECK: Check<Acls> = Check::new(&[&SURPLUS], &[Kind::StatefulSet], run);

const SURPLUS: Code = Code {
    name: "acl/server-tokens-surplus",
    meaning: "There are more server tokens than servers. From chart 1.0, each upgrade after a pod's address has changed \
              adds one. It is `info`.",
    symptom: "",
    repair: "Manual, and never done for you: a description does not show who holds a token.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    if !consul.is_chart_managed_primary() {
        return Ok(());
    }
    let installation = &consul.installation;
    let is_ours =
        |host: &str| host.parse::<IpAddr>().is_ok() || host.starts_with(&format!("{}-", installation.name));
    let usable = consul.agent_tokens()?;
    let tokens: Vec<String> = usable
        .filter_map(|token| {
            let host = token.made_for.as_deref().filter(|host| is_ours(host))?;
            Some(format!("{} for {host}", token.accessor))
        })
        .collect();
    if tokens.len() <= installation.servers.len() {
        out.pass(&installation.stateful_set());
        return Ok(());
    }
    let message = format!(
        "Consul lists {} server tokens, and the StatefulSet has {}.",
        tokens.len(),
        count(installation.servers.len(), "server")
    );
    let remedy = Remedy::manual(
        "delete only a token that you know no server holds; one for an old address may be in use",
    );
    out.find(
        SURPLUS
            .at(Severity::Info, installation.stateful_set(), message)
            .evidence(tokens.into_iter().take(20))
            .repair(remedy),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    #[test]
    fn only_this_installation_tokens_are_counted() {
        for (host, expected) in [
            ("10.9.9.9", "info acl/server-tokens-surplus statefulset/consul-server manual"),
            ("other-server-0", ""),
        ] {
            let mut consul = healthy();
            found(&mut consul.tokens).push(ServerToken {
                accessor: "a".into(),
                made_for: Some(host.into()),
                has_agent_policy: true,
            });
            assert_eq!(findings(&consul).concat(), expected);
        }
    }
}
