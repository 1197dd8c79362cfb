//! The tokens of client agents: one finding for each kind of denial.

use super::{LOGIN, after_bootstrap, components, logins, restart_cost};
use crate::areas::acl::facts::Acls;
use crate::areas::acl::login_facts::{Clients, DeniedClient};
use crate::areas::acl::needs::{CLIENTS, COMPONENTS, LOGINS};
use crate::areas::acl::repairs::RestartClients;
use crate::areas::shared::{AGENTS, QUORUM, WORKLOAD_TOKEN};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::consul::log::Denial;
use crate::inventory::Replica;
use crate::model::text::count;
use crate::model::{Kind, Problem};

pub const CHECK: Check<Acls> = Check::new(&[&MISSING, &INVALID, &WEAK], &[Kind::StatefulSet], run)
    .needs(&[CLIENTS, COMPONENTS, LOGINS])
    .observes(AGENTS);

const REPAIR: &str = "Opt-in where a client gets its token as it starts: evict one, then three at a time, and stop at the first \
                      whose writes Consul does not accept. Otherwise manual.";

const MISSING: Code = Code {
    name: "acl/client-token-missing",
    meaning: "Client agents have no agent token, so they cannot update their nodes. \
              Consul 1.7.3 logs the same for a token that is too weak.",
    symptom: "Coordinate update blocked by ACLs: accessorID=\"anonymous token\"",
    repair: REPAIR,
};

const INVALID: Code = Code {
    name: "acl/client-token-invalid",
    meaning: "Client agents hold a token that Consul does not know. Every client's recent log is read.",
    symptom: "Coordinate update error: error=\"rpc error making call: ACL not found\"",
    repair: REPAIR,
};

const WEAK: Code = Code {
    name: "acl/client-token-weak",
    meaning: "Client agents hold a token that may not write their nodes, as after its policy or its role was deleted.",
    symptom: "Coordinate update blocked by ACLs: accessorID=",
    repair: REPAIR,
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    let clients = consul.holders.clients.known()?;
    let Some(clients) = clients.filter(|clients| clients.running > 0) else { return Ok(()) };
    for code in [&MISSING, &INVALID, &WEAK] {
        let denied: Vec<&DeniedClient> =
            clients.denied.iter().filter(|client| code_of(&client.denial).0 == code).collect();
        if let Some(finding) = finding(consul, clients, &denied) {
            out.find(finding);
        }
    }
    let set = consul.set();
    if let Some((_, problem)) = clients.undecided.first() {
        let names = Replica::names(clients.undecided.iter().map(|(client, _)| client));
        out.unchecked(
            Some(set),
            Problem { reason: format!("{} ({names})", problem.reason), ..problem.clone() },
        );
    } else if clients.denied.is_empty() {
        out.pass(&set);
        out.seen(format!("no denial in the logs of {}", count(clients.examined, "client")));
    }
    Ok(())
}

fn code_of(denial: &Denial) -> (&'static Code, &'static str) {
    match denial {
        Denial::Anonymous => (&MISSING, "no agent token"),
        Denial::UnknownToken => (&INVALID, "a token that Consul does not know (ACL not found)"),
        Denial::Insufficient { .. } => (&WEAK, "a token that may not write their nodes"),
    }
}

fn finding(consul: &Acls, clients: &Clients, denied: &[&DeniedClient]) -> Option<Finding> {
    let (installation, set, first) = (&consul.installation, consul.set(), denied.first()?);
    let (code, fault) = code_of(&first.denial);
    let gets_token = |client: &&&DeniedClient| {
        client.replica.is_replaceable() && (client.logs_in || client.secret.is_some())
    };
    let restartable: Vec<Replica> =
        denied.iter().filter(gets_token).map(|client| client.replica.clone()).collect();
    let remedy = if restartable.is_empty() {
        Remedy::manual(
            "give them a token with node:write, as acl.tokens.agent in their config: a restart would bring no other",
        )
    } else {
        let cost = restart_cost(&restartable);
        let remedy = Remedy::opt_in(
            "restart them, a few at a time",
            RestartClients(installation.clone(), restartable),
            cost,
        );
        let remedy = remedy.needs(QUORUM, &set).needs(WORKLOAD_TOKEN, &first.replica.workload);
        if first.logs_in { remedy.needs(LOGIN, &set) } else { remedy }
    };
    let message =
        format!("The logs of {} of {} show {fault}.", denied.len(), count(clients.running, "client"));
    let mut finding = code
        .at(Severity::Error, set.clone(), message)
        .evidence([Replica::names(denied.iter().map(|client| &client.replica))])
        .repair(remedy);
    if let Some(secret) = &first.secret {
        finding = finding.part_of(&components::INVALID, &installation.object(Kind::Secret, secret));
    }
    if code == &WEAK {
        finding = finding.effect_of(&logins::BROKEN, &set);
    }
    Some(after_bootstrap(consul, finding))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::acl::fixture::*;

    fn with_clients(denials: &[(Denial, bool)]) -> Acls {
        let mut consul = healthy();
        let denied = |(denial, logs_in): &(Denial, bool)| DeniedClient {
            replica: replica("client"),
            denial: denial.clone(),
            logs_in: *logs_in,
            secret: None,
        };
        let denied = denials.iter().map(denied).collect();
        *found(&mut consul.holders.clients) =
            Clients { running: 500, examined: denials.len(), denied, undecided: Vec::new() };
        consul
    }

    #[test]
    fn each_kind_of_denial_is_one_finding_and_a_restart_needs_a_source_of_tokens() {
        let consul = with_clients(&[
            (Denial::UnknownToken, true),
            (Denial::Anonymous, false),
            (Denial::UnknownToken, true),
        ]);
        let expected = [
            "error acl/client-token-missing statefulset/consul-server manual",
            "error acl/client-token-invalid statefulset/consul-server opt-in",
        ];
        assert_eq!(findings(&consul), expected);
    }

    #[test]
    fn clients_work_if_no_log_has_a_denial() {
        let report = report(&with_clients(&[]), &Selection::default());
        assert_eq!(
            (lines(&report), crate::testing::outcomes(&report)),
            (vec![], vec!["agents working".to_owned()])
        );
    }
}
