//! Servers that work, but not by a token of their own.

use super::server_remedy;
use crate::areas::acl::bootstrap::{THE_JOB, deferring_to_job, job_grace};
use crate::areas::acl::facts::{Acls, Tokenless};
use crate::areas::acl::needs::LOGS;
use crate::areas::acl::verdict;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::{Kind, Problem};

pub const CHECK: Check<Acls> =
    Check::new(&[&NO_OWN_TOKEN, &ANYONE_MANAGES], &[Kind::StatefulSet, Kind::Pod], run).needs(&[LOGS]);

const NO_OWN_TOKEN: Code = Code {
    name: "acl/server-without-own-token",
    meaning: "Consul lists no token for this server, which works only because a request with no token may write its node: \
              by the default policy `allow`, a default token, or the anonymous token. It will fail when that is tightened.",
    symptom: "",
    repair: "Opt-in, since this is normal during a migration to ACLs: give the server a token.",
};

const ANYONE_MANAGES: Code = Code {
    name: "acl/default-token-manages",
    meaning: "A request to this server with no token may manage ACLs: its default token is a management token, or the \
              anonymous token has `acl:write`.",
    symptom: "",
    repair: "Manual: give the server an agent token of its own, and remove that default token.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    consul.require_an_agent()?;
    for server in &consul.servers {
        let pod = consul.pod_name(server);
        let Some(tokenless) = out.known(&pod, server.agent.known().and_then(|_| server.tokenless.known()))
        else {
            continue;
        };
        let tokenless = tokenless.copied().unwrap_or(Tokenless::Denied);
        if tokenless == Tokenless::Manages {
            let finding = ANYONE_MANAGES.at(
                Severity::Warning,
                pod.clone(),
                "Anyone who reaches this server can manage Consul's ACLs.",
            );
            out.find(finding.part_of(&super::doors::ANONYMOUS, &consul.set()).repair(Remedy::manual(
                "remove its default token, or take acl:write from the anonymous token",
            )));
        }
        let may_have_own =
            consul.installation.settings.agent_token_from.is_some() || consul.primary().is_some();
        let lacks_token = if tokenless == Tokenless::Denied || may_have_own {
            Ok(false)
        } else {
            consul.lacks_token_for(&server.name)
        };
        let Some(lacks_token) = out.known(&pod, lacks_token) else { continue };
        if !lacks_token {
            out.pass(&pod);
            continue;
        }
        let remedy = server_remedy::obstacle(consul, server).unwrap_or_else(|| {
            server_remedy::issue_token(consul, server, &verdict::of(consul, server))
                .costing("The server works as it is.")
        });
        let policy = server
            .agent
            .found()
            .and_then(|agent| agent.default_policy.as_ref())
            .map(|name| format!("the default policy is {name}"));
        let message = "Consul lists no token for this server. It works because a request with no token may write its node.";
        let finding = NO_OWN_TOKEN.at(Severity::Warning, pod, message).passing(job_grace(consul), THE_JOB);
        out.find(finding.evidence(policy).repair(deferring_to_job(consul, remedy)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    #[test]
    fn an_open_door_matters_only_for_a_server_with_no_token() {
        let mut consul = healthy();
        consul.servers[2].tokenless = Reading::Found(Tokenless::WritesNode);
        assert_eq!(findings(&consul), NONE);
        found(&mut consul.tokens).pop();
        assert_eq!(findings(&consul), ["warning acl/server-without-own-token pod/consul-server-2 opt-in"]);
    }

    #[test]
    fn a_default_token_that_manages_is_a_warning() {
        let mut consul = healthy();
        consul.servers[0].tokenless = Reading::Found(Tokenless::Manages);
        assert_eq!(findings(&consul), ["warning acl/default-token-manages pod/consul-server-0 manual"]);
    }

    #[test]
    fn a_server_that_cannot_be_read_hides_none_after_it() {
        let mut consul = Acls { tokens: Reading::Unreadable(problem("denied")), ..healthy() };
        consul.servers[0].tokenless = Reading::Unreadable(problem("silent"));
        consul.servers[1].tokenless = Reading::Found(Tokenless::WritesNode);
        consul.servers[2].tokenless = Reading::Found(Tokenless::Manages);
        assert_eq!(findings(&consul), ["warning acl/default-token-manages pod/consul-server-2 manual"]);
        assert!(unchecked(&consul).contains(&"pod/consul-server-0: silent".to_owned()));
    }
}
