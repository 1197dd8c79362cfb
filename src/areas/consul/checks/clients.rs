use super::gossip;
use crate::areas::consul::facts::{RaftCluster, StrandedClient};
use crate::areas::consul::needs::DEPENDENTS;
use crate::areas::consul::repairs::RestartStrandedClients;
use crate::areas::shared::{QUORUM, RELEASE_COMPONENTS};
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::consul::config::gossip::KeyState;
use crate::consul::timers::{INSTALL, SETTLING};
use crate::inventory::Replica;
use crate::model::text::count;
use crate::model::{Grace, Kind, Problem, Reading};

pub const CHECK: Check<RaftCluster> =
    Check::new(&[&STRANDED], &[Kind::StatefulSet], run).needs(&[DEPENDENTS]).observes(RELEASE_COMPONENTS);

const STRANDED: Code = Code {
    name: "consul/client-stranded",
    meaning: "Client agents run, and know no server. A client looks the servers up only until its first join, so this lasts \
              once all servers have new addresses. It is `info` for a minute; for up to ten, while no server has run for one.",
    symptom: "No known Consul servers",
    repair: "Opt-in: evict one, then three at a time. It stops at the first that does not join.",
};

fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    let Some(dependents) = facts.dependents.known()?.filter(|dependents| dependents.clients > 0) else {
        return Ok(());
    };
    let set = facts.set();
    let had_a_server = facts.servers.iter().any(|server| facts.uptime(server) >= SETTLING);
    let longest = dependents.stranded.iter().map(|client| client.lasted_for).max().unwrap_or_default();
    let grace = Grace::new(longest, if had_a_server { SETTLING } else { INSTALL });
    let is_named = |client: &&StrandedClient| grace.is_running() || client.lasted_for >= grace.limit;
    let clients: Vec<_> = dependents.stranded.iter().filter(is_named).collect();
    let Some(first) = clients.first() else {
        dependents.unread.clone().map_or(Ok(()), Err)?;
        out.pass(&set);
        return Ok(());
    };
    let pods: Vec<Replica> = clients.iter().map(|client| client.replica.clone()).collect();
    let name = &first.replica.pod.name;
    let membership = match first.status {
        Reading::Found(status) => Some(format!("the servers' gossip has {name} as {status}")),
        Reading::Absent => Some(format!("the servers' gossip has no member at the address of {name}")),
        _ => None,
    };
    let evidence = [
        Some(Replica::names(&pods)),
        membership,
        first.quote.as_ref().map(|quote| format!("its log: {quote}")),
    ];
    let message = format!(
        "No server is known to {} of {}, so nothing on their nodes can use Consul.",
        pods.len(),
        count(dependents.clients, "client")
    );
    let remedy = if facts.keyring().is_some_and(|keyring| keyring.state != KeyState::InUse) {
        Remedy::manual("repair the gossip key first: a restarted client could not join either")
    } else {
        let cost = format!(
            "It restarts {}. One with no data folder on its node forgets the services that were registered with it.",
            count(pods.len(), "client")
        );
        Remedy::opt_in(
            "restart them, a few at a time",
            RestartStrandedClients { installation: facts.installation.clone(), pods },
            cost,
        )
        .needs(QUORUM, &set)
    };
    let finding = STRANDED
        .at(Severity::Error, set.clone(), message)
        .evidence(evidence.into_iter().flatten())
        .repair(remedy);
    out.find(
        finding
            .passing(grace, "the clients to join")
            .effect_of(QUORUM, &set)
            .effect_of(&gossip::MISMATCH, &set),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::areas::consul::fixture::*;

    fn with_clients(mut cluster: RaftCluster, stranded_for: &[u64]) -> RaftCluster {
        let client = |seconds: &u64| StrandedClient {
            replica: Replica {
                foreign_controller: None,
                pod: Kind::Pod.named("consul", "client-a"),
                uid: "1".into(),
                workload: Kind::DaemonSet.named("consul", "client"),
            },
            lasted_for: Duration::from_secs(*seconds),
            status: Reading::Absent,
            quote: None,
        };
        let dependents = found(&mut cluster.dependents);
        (dependents.clients, dependents.stranded) = (5, stranded_for.iter().map(client).collect());
        cluster
    }

    #[test]
    fn stranded_clients_are_one_finding_after_a_minute() {
        let of = |seconds: &[u64]| {
            findings(&with_clients(healthy(3), seconds))
                .concat()
                .replace(" consul/client-stranded statefulset/server", "")
        };
        assert_eq!([of(&[]), of(&[59]), of(&[60, 300, 5])], ["", "info manual", "error opt-in"]);
        assert!(
            report(&with_clients(healthy(3), &[60, 300, 5])).findings[0].message.contains("2 of 5 clients")
        );
    }

    #[test]
    fn clients_that_started_before_the_servers_get_their_minute_from_then() {
        for (stranded_for, uptime, expected) in [(200, 20, "info"), (200, 70, "error"), (600, 20, "error")] {
            let mut cluster = with_clients(healthy(3), &[stranded_for]);
            (0..3).for_each(|n| pod(&mut cluster, n).started = Some(ago(uptime)));
            assert!(findings(&cluster).concat().starts_with(expected), "{stranded_for} {uptime}");
        }
    }

    #[test]
    fn with_no_quorum_they_are_an_effect_and_are_not_restarted() {
        let report = report(&with_clients(leaderless(1, 3), &[300]));
        let stranded = report.findings.iter().find(|finding| finding.code == &STRANDED).unwrap();
        assert_eq!(stranded.caused_by.as_ref().unwrap().code.name, "consul/quorum-lost");
        assert!(stranded.repair.as_ref().unwrap().action().is_none());
    }

    #[test]
    fn a_client_whose_log_cannot_be_read_does_not_pass() {
        let mut cluster = with_clients(healthy(3), &[]);
        found(&mut cluster.dependents).unread = Some(problem("no log"));
        assert_eq!(unchecked(&cluster), ["statefulset/server: no log"]);
    }
}
