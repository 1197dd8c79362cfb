use std::time::Duration;

use super::{gossip, log_command, names};
use crate::areas::consul::facts::RaftCluster;
use crate::areas::shared::{A_LEADER, QUORUM, SERVERS};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity, Suspect};
use crate::client::consul::MemberStatus;
use crate::consul::leaders::Agreement;
use crate::consul::timers::{REJOINING, SETTLING};
use crate::consul::{CONTAINER, Server};
use crate::model::text::{count, span};
use crate::model::{Grace, Problem};

pub const CHECK: Check<RaftCluster> = Check::new(&[&NOT_VOTING], super::SUBJECTS, run)
    .may_take_away(&[QUORUM])
    .observes(SERVERS)
    .may_follow(&[Suspect::Finding(&gossip::MISMATCH)]);

const NOT_VOTING: Code = Code {
    name: "consul/server-not-voting",
    meaning: "A server runs, but is outside Raft, has no vote, or is cut off from the leader. It adds nothing to the quorum. If \
              no server has joined, no cluster has formed. It is `info` for the first 150 s of a server. Enterprise's read \
              replicas and zone standbys are not meant to vote. \
              Without `operator:read`, the votes are not checked.",
    symptom: "No cluster leader\nJoin cluster failed, will retry\nno known peers, aborting election",
    repair: "Manual: the finding quotes the server's log, and says where to look.",
};

#[derive(Clone, Copy)]
enum Shortfall {
    Outside,
    WithoutVote,
    CutOff,
}

fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    let answering =
        || facts.servers.iter().filter(|server| server.failure.is_none() && server.leader.known().is_ok());
    match facts.agreement() {
        Agreement::NoLeader
            if facts.has_no_leader() && facts.raft.found().is_some() && facts.voters() == 0 =>
        {
            if let Some(finding) = unformed(facts, &answering().collect::<Vec<_>>()) {
                out.find(finding);
            }
            return Ok(());
        }
        Agreement::NoLeader | Agreement::SeveralLeaders => return Ok(()),
        Agreement::Full | Agreement::Partial => {}
    }
    if facts.raft.known()?.is_some_and(|raft| raft.is_tokenless) && facts.servers.len() > 1 {
        let reason = "whether each server has a vote cannot be read without operator:read";
        out.unchecked(Some(facts.set()), facts.installation.lacking_right(reason));
    }
    for server in answering() {
        let peer = facts.peer_of(server);
        let is_standby =
            peer.and_then(|peer| facts.member_of(peer)).is_some_and(|member| member.may_not_vote);
        let shortfall = match peer {
            None => Shortfall::Outside,
            Some(_) if server.peers.found().is_some_and(Vec::is_empty) && server.leader.is_absent() => {
                Shortfall::Outside
            }
            Some(_) if server.leader.is_absent() => Shortfall::CutOff,
            Some(peer) if !peer.voter && !is_standby => Shortfall::WithoutVote,
            Some(_) => {
                out.pass(&facts.name_of(server));
                continue;
            }
        };
        out.find(finding(facts, server, shortfall));
    }
    Ok(())
}

fn finding(facts: &RaftCluster, server: &Server, shortfall: Shortfall) -> Finding {
    let (pod, uptime) = (facts.name_of(server), facts.uptime(server));
    let (what, advice) = match shortfall {
        Shortfall::Outside => (
            "is outside Raft",
            "let it join the others: compare its retry_join, gossip key, datacenter and node ID with theirs",
        ),
        Shortfall::WithoutVote => (
            "has no vote in Raft",
            "see why autopilot does not promote it: it must be healthy for server_stabilization_time",
        ),
        Shortfall::CutOff => (
            "knows no leader, though the others do",
            "let it reach the others on the ports 8300 and 8301: look at network policies, and at its certificate",
        ),
    };
    let rejoining = Grace::new(uptime, REJOINING);
    let grace = match shortfall {
        Shortfall::Outside => rejoining,
        // Autopilot needs a stable leader, which a rolling restart keeps taking away.
        Shortfall::WithoutVote => {
            let running = facts.servers.iter().filter(|other| other.failure.is_none());
            Grace::new(running.map(|other| facts.uptime(other)).fold(uptime, Duration::min), REJOINING)
        }
        // In an election, one server may learn of the new leader a moment before another.
        Shortfall::CutOff => rejoining.or(Grace::new(facts.unready_for(server), SETTLING)),
    };
    let command = match shortfall {
        Shortfall::WithoutVote => facts.installation.consul_command(&["operator", "autopilot", "get-config"]),
        Shortfall::Outside | Shortfall::CutOff => log_command(&pod, CONTAINER),
    };
    let message =
        format!("This server has run for {}, and {what}. It adds nothing to the quorum.", span(uptime));
    let finding = NOT_VOTING
        .at(Severity::Error, pod, message)
        .evidence(server.last_error.iter().map(|error| format!("its log: {error}")))
        .repair(Remedy::manual(advice).command(command))
        .passing(grace, "it to vote");
    if facts.keyring().is_some_and(|keyring| keyring.stranded().contains(&server.name)) {
        finding.effect_of(&gossip::MISMATCH, &facts.set())
    } else {
        finding
    }
}

fn unformed(facts: &RaftCluster, running: &[&Server]) -> Option<Finding> {
    let first = running.first()?;
    let is_short = facts.bootstrap_expect.is_some_and(|expected| expected > facts.servers.len());
    let expected = facts.bootstrap_expect.map(|n| {
        format!("bootstrap_expect is {n}, and the StatefulSet has {}", count(facts.servers.len(), "replica"))
    });
    let joined = facts.gossip_servers.found().map(|members| {
        let alive = members.iter().filter(|member| member.status == MemberStatus::Alive);
        format!("{} knows of {}", first.name, count(alive.count(), "live server"))
    });
    let complaint = first.last_error.iter().map(|error| format!("the log of {}: {error}", first.name));
    let advice = if is_short {
        "run as many servers as bootstrap_expect asks for: the chart's server.replicas and server.bootstrapExpect"
    } else {
        "let the servers find each other: look at the DNS of their headless Service, at the port 8301, and at their gossip keys"
    };
    let message = format!(
        "No Raft cluster has formed, so Consul has no leader and no voter ({}).",
        names(running.iter().copied())
    );
    let finding = NOT_VOTING
        .at(Severity::Error, facts.set(), message)
        .evidence(expected.into_iter().chain(joined).chain(complaint))
        .repair(Remedy::manual(advice).command(log_command(&facts.name_of(first), CONTAINER)))
        .passing(facts.phase().grace(), A_LEADER);
    let finding = Finding {
        also_about: running.iter().map(|server| facts.name_of(server)).collect(),
        ..finding.takes_away(QUORUM, &facts.set())
    };
    Some(if is_short { finding } else { finding.effect_of(QUORUM, &facts.set()) })
}

#[cfg(test)]
mod tests {
    use crate::areas::consul::fixture::*;

    const ERROR: [&str; 1] = ["error consul/server-not-voting pod/server-2 manual"];
    const INFO: [&str; 1] = ["info consul/server-not-voting pod/server-2 manual"];

    #[test]
    fn a_server_without_a_vote_or_outside_raft_gets_time_to_join() {
        let faults: [fn(&mut Raft); 2] = [|raft| raft.peers[2].voter = false, |raft| raft.peers.truncate(2)];
        for fault in faults {
            let mut cluster = healthy(3);
            fault(found(&mut cluster.raft));
            assert_eq!(findings(&cluster), ERROR);
            for (uptime, expected) in [(20, INFO), (95, INFO), (160, ERROR)] {
                pod(&mut cluster, 2).started = Some(ago(uptime));
                assert_eq!(findings(&cluster), expected, "{uptime}");
            }
        }
    }

    #[test]
    fn a_server_that_left_because_it_was_told_to_stop_is_no_error() {
        let mut cluster = healthy(3);
        found(&mut cluster.raft).peers.truncate(2);
        pod(&mut cluster, 2).is_terminating = true;
        assert_eq!(findings(&cluster), INFO);
    }

    #[test]
    fn a_read_replica_is_not_meant_to_vote() {
        let mut cluster = healthy(3);
        found(&mut cluster.raft).peers[2].voter = false;
        cluster.gossip_servers =
            Reading::Found(vec![Member { may_not_vote: true, ..member(2, MemberStatus::Alive) }]);
        assert_eq!(findings(&cluster), NONE);
    }

    #[test]
    fn a_voter_that_knows_no_leader_is_cut_off_once_it_has_been_unready_for_a_minute() {
        let mut cluster = healthy(3);
        cluster.servers[2].leader = Reading::Absent;
        assert_eq!(findings(&cluster), INFO);
        pod(&mut cluster, 2).unready_since = Some(ago(70));
        assert_eq!(findings(&cluster), ERROR);
    }

    #[test]
    fn servers_that_never_formed_a_cluster_are_one_error_unless_another_is_the_cause() {
        let mut cluster = RaftCluster { bootstrap_expect: Some(3), ..leaderless(2, 0) };
        assert_eq!(findings(&cluster), ["error consul/server-not-voting statefulset/server manual"]);
        assert_eq!(
            report(&cluster).findings[0].evidence[0],
            "bootstrap_expect is 3, and the StatefulSet has 2 replicas"
        );

        cluster.bootstrap_expect = Some(2);
        stop(&mut cluster, 1, Halt::Unscheduled, 600);
        assert_eq!(report(&cluster).findings[1].caused_by.as_ref().unwrap().code.name, "consul/server-down");
        stop(&mut cluster, 1, Halt::Pulling, 0);
        assert!(findings(&cluster).iter().all(|line| line.starts_with("info")));
    }

    #[test]
    fn with_no_token_the_votes_are_not_checked() {
        let mut cluster = healthy(3);
        found(&mut cluster.raft).is_tokenless = true;
        assert!(unchecked(&cluster)[0].contains("operator:read"));
        assert_eq!(findings(&cluster), NONE);
    }
}
