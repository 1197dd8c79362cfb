use std::collections::BTreeMap;

use crate::areas::consul::facts::RaftCluster;
use crate::areas::shared::{QUORUM, SERVERS};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::consul::Server;
use crate::consul::leaders::Agreement;
use crate::model::text::count;
use crate::model::{Problem, Reading};

pub const CHECK: Check<RaftCluster> =
    Check::new(&[&SPLIT], super::SUBJECTS, run).may_take_away(&[QUORUM]).observes(SERVERS);

const SPLIT: Code = Code {
    name: "consul/split",
    meaning: "The servers follow different leaders, so they are separate clusters, each with data of its own. The usual \
              cause is a `bootstrap_expect` of 1 on several servers. No token is judged and no ACL repair is offered \
              until they agree. It is `info` while an election may explain it. \
              It is an error at once if the groups have no Raft peer in common, and otherwise after 12 s. The group that knows \
              the installation's token holds its data.",
    symptom: "Two nodes are in bootstrap mode. Only one node should be in bootstrap mode",
    repair: "Manual: keep the group that holds the data, and let the other servers join it with empty volumes.",
};

fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    for server in &facts.servers {
        if let Reading::Unreadable(problem) = &server.leader {
            out.unchecked(Some(facts.name_of(server)), problem.clone());
        }
    }
    let any = |test: fn(&Reading<String>) -> bool| facts.servers.iter().any(|server| test(&server.leader));
    match facts.agreement() {
        Agreement::SeveralLeaders => out.find(finding(facts).takes_away(QUORUM, &facts.set())),
        Agreement::Full => out.pass(&facts.set()),
        // Those that could not be asked may well have a leader, and are listed already.
        _ if any(|leader| matches!(leader, Reading::Unreadable(_))) && !any(Reading::is_absent) => {}
        _ if facts.servers.iter().all(|server| server.leader == Reading::Skipped) => {
            let hint =
                "if they are starting, run this again once they are Ready; otherwise look at their events";
            return Err(Problem::new("no server is running", hint));
        }
        agreement => agreement.require_full()?,
    }
    Ok(())
}

fn finding(facts: &RaftCluster) -> Finding {
    let mut groups = BTreeMap::<&String, Vec<&Server>>::new();
    for (leader, server) in facts.servers.iter().filter_map(|server| Some((server.leader.found()?, server))) {
        groups.entry(leader).or_default().push(server);
    }
    let grace = facts.phase().grace();
    let message = if grace.is_running() {
        "The servers name different leaders, which an election may explain.".to_owned()
    } else {
        format!("The servers form {} clusters, each with a leader and data of its own.", groups.len())
    };
    let finding = SPLIT.at(Severity::Error, facts.set(), message).repair(rejoin());
    let finding = finding.passing(grace, "the servers to agree on a leader").delaying_repairs();
    let evidence = groups.iter().map(|(leader, members)| describe(facts, leader, members));
    Finding {
        also_about: facts.servers.iter().map(|server| facts.name_of(server)).collect(),
        ..finding.evidence(evidence)
    }
}

fn describe(facts: &RaftCluster, address: &str, members: &[&Server]) -> String {
    let names: Vec<&str> = members.iter().map(|server| server.name.as_str()).collect();
    let leader = facts.installation.server_at(address).map_or(address, |pod| &pod.name);
    let token = match (members.iter().find_map(|server| server.knows_token.found()), &facts.token_source) {
        (Some(true), Some(source)) => format!(", and knows the token from {source}, so it holds the data"),
        (Some(false), Some(source)) => format!(", and does not know the token from {source}"),
        _ => String::new(),
    };
    let catalog = members
        .iter()
        .find_map(|server| server.services.found())
        .map(|n| format!("; its catalog has {}", count(*n, "service")));
    format!("{}: led by {leader}{token}{}", names.join(", "), catalog.unwrap_or_default())
}

fn rejoin() -> Remedy {
    Remedy::manual("keep the group that holds your data, and let the other servers join it empty").steps([
        "Save a snapshot of each group, with `consul snapshot save` in its leader's pod. Clients may have written to any of them.",
        "Set bootstrap_expect to the number of servers, and remove any -bootstrap flag.",
        "For each server outside the group that you keep, one at a time: delete its claim and its pod, and wait until it votes.",
    ])
}

#[cfg(test)]
mod tests {
    use crate::areas::consul::fixture::*;

    /// Each server's leader and its peers, by their numbers. Only server 1 has the token.
    fn servers(views: &[(usize, &[usize])]) -> RaftCluster {
        let mut cluster = healthy(views.len());
        (cluster.token_source, cluster.raft) = (Some("secret/bootstrap".into()), Reading::Skipped);
        for (server, (leader, peers)) in cluster.servers.iter_mut().zip(views) {
            server.leader = Reading::Found(address(*leader));
            server.peers = Reading::Found(peers.iter().copied().map(address).collect());
            server.knows_token = Reading::Found(*leader == 1);
        }
        cluster
    }

    #[test]
    fn servers_that_elected_themselves_are_split_and_the_one_with_the_data_is_named() {
        let mut split = servers(&[(0, &[0]), (1, &[1])]);
        split.servers[1].services = Reading::Found(12);
        assert_eq!(findings(&split), ["error consul/split statefulset/server manual"]);
        let expected = [
            "server-0: led by server-0, and does not know the token from secret/bootstrap",
            "server-1: led by server-1, and knows the token from secret/bootstrap, so it holds the data; its catalog has 12 services",
        ];
        assert_eq!(report(&split).findings[0].evidence, expected);
    }

    #[test]
    fn a_change_of_leader_is_no_split_unless_it_lasts() {
        let electing = servers(&[(0, &[0, 1, 2]), (1, &[0, 1, 2]), (1, &[0, 1, 2])]);
        let mut lasting = electing.clone();
        lasting.outlasted_election = true;
        assert_eq!(findings(&electing), ["info consul/split statefulset/server manual"]);
        assert_eq!(findings(&lasting), ["error consul/split statefulset/server manual"]);
    }

    #[test]
    fn one_leader_is_quiet_and_a_silent_server_is_not_vouched_for() {
        let mut cluster = healthy(3);
        assert_eq!((findings(&cluster), unchecked(&cluster)), (Vec::new(), Vec::new()));
        cluster.servers[2].leader = Reading::Unreadable(problem("silent"));
        assert_eq!(findings(&cluster), NONE);
        assert_eq!(unchecked(&cluster), ["pod/server-2: silent"]);
    }

    #[test]
    fn servers_that_know_no_leader_or_do_not_run_are_no_agreement() {
        for others in [Reading::Absent, Reading::Skipped] {
            let mut cluster = healthy(3);
            cluster.servers[1..].iter_mut().for_each(|server| server.leader = others.clone());
            assert_eq!(unchecked(&cluster).len(), 1, "{others:?}");
        }
    }
}
