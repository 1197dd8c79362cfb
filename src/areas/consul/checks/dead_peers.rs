use crate::areas::consul::facts::RaftCluster;
use crate::areas::consul::repairs::RemoveDeadPeers;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::client::consul::RaftServer;
use crate::consul::leaders::Agreement;
use crate::consul::timers::SETTLING;
use crate::model::text::count;
use crate::model::{Grace, Kind, Problem};

pub const CHECK: Check<RaftCluster> = Check::new(&[&DEAD], &[Kind::StatefulSet], run);

const DEAD: Code = Code {
    name: "consul/peer-dead",
    meaning: "Raft has peers that are none of the pods, and that gossip reports as failed or left. A dead voter still raises the \
              quorum. It is an error if no further server may fail, and otherwise a warning. It is `info` for a minute after a \
              scaling or a restart, while autopilot may remove them. Live servers on VMs or in other clusters are healthy.",
    symptom: "failed to heartbeat to\nfailed to appendEntries to",
    repair: "Opt-in: remove those peers from Raft, as long as the live voters are a majority. It takes `operator:write`.",
};

/// Why no peer may be removed.
pub fn removal_objection(facts: &RaftCluster) -> Option<&'static str> {
    if facts.raft.found().is_none_or(|raft| raft.is_tokenless) {
        Some("Raft's configuration cannot be read without a token that has operator:read")
    } else if facts.installation.settings.renames_node
        && facts.servers.iter().any(|server| server.failure.is_some())
    {
        Some("a server is down, and its node has another name than its pod, so it may be this peer")
    } else {
        let is_sound = facts.agreement() == Agreement::Full && facts.live_voters() >= facts.needed();
        (!is_sound).then_some("no majority of the voters is seen to follow one leader")
    }
}

fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    if matches!(facts.agreement(), Agreement::NoLeader | Agreement::SeveralLeaders) {
        return Ok(());
    }
    facts.raft.known()?;
    // A restarted server keeps its old address in Raft for a moment.
    if facts.other_peers().next().is_some() && !facts.settling().is_running() {
        facts.gossip_servers.known()?;
    }
    let dead = facts.dead_peers();
    if dead.is_empty() {
        out.pass(&facts.set());
        return Ok(());
    }
    let tolerance = facts.failure_tolerance();
    let remedy = match removal_objection(facts) {
        Some(objection) => Remedy::manual(format!("no peer is removed while {objection}")),
        None => Remedy::opt_in(
            "remove them from Raft, verify",
            RemoveDeadPeers(facts.set()),
            "A removed server that comes back must join again, and has no vote until autopilot promotes it.",
        ),
    };
    let severity = if tolerance == 0 && dead.iter().any(|peer| peer.voter) {
        Severity::Error
    } else {
        Severity::Warning
    };
    let grace =
        facts.settling().or(facts.scaled_at.map_or(Grace::NONE, |at| Grace::new(facts.age(at), SETTLING)));
    let margin =
        if tolerance == 0 { "no further failure".to_owned() } else { count(tolerance, "further failure") };
    let message = format!(
        "Raft still has {}: {}, {} alive, {} needed. Consul survives {margin}.",
        count(dead.len(), "dead peer"),
        count(facts.voters(), "voter"),
        facts.live_voters(),
        facts.needed()
    );
    out.find(
        DEAD.at(severity, facts.set(), message)
            .evidence(dead.iter().map(|peer| describe(facts, peer)))
            .repair(remedy)
            .passing(grace, "autopilot to remove the dead peers"),
    );
    Ok(())
}

fn describe(facts: &RaftCluster, peer: &RaftServer) -> String {
    match facts.member_of(peer) {
        Some(member) => format!(
            "{} ({}) is no pod, and gossip reports it as {}",
            member.name, peer.address, member.status
        ),
        None => format!("the peer at {} is no pod, and gossip does not know it", peer.address),
    }
}

#[cfg(test)]
mod tests {
    use crate::areas::consul::fixture::*;

    fn with_others(pods: usize, statuses: &[MemberStatus]) -> RaftCluster {
        let mut cluster = healthy(pods);
        found(&mut cluster.raft).peers.extend((pods..pods + statuses.len()).map(peer));
        cluster.gossip_servers =
            Reading::Found((pods..).zip(statuses).map(|(n, status)| member(n, *status)).collect());
        cluster
    }

    #[test]
    fn a_failed_peer_is_named_and_one_that_lives_elsewhere_is_not() {
        assert_eq!(findings(&with_others(3, &[MemberStatus::Alive; 2])), NONE);
        let cluster = with_others(3, &[MemberStatus::Alive, MemberStatus::Failed]);
        assert_eq!(findings(&cluster), ["warning consul/peer-dead statefulset/server opt-in"]);
        assert_eq!(
            report(&cluster).findings[0].evidence,
            ["server-4 (10.0.0.4:8300) is no pod, and gossip reports it as failed"]
        );
        assert_eq!(
            findings(&with_others(3, &[MemberStatus::Left])),
            ["error consul/peer-dead statefulset/server opt-in"]
        );
    }

    #[test]
    fn autopilot_gets_a_minute_after_a_scaling() {
        let cluster = RaftCluster { scaled_at: Some(ago(30)), ..with_others(3, &[MemberStatus::Failed]) };
        assert_eq!(findings(&cluster), ["info consul/peer-dead statefulset/server manual"]);
    }

    #[test]
    fn a_replica_is_no_dead_peer_when_it_is_down_or_has_moved() {
        let mut cluster = healthy(3);
        stop(&mut cluster, 2, crash(), 600);
        pod(&mut cluster, 2).ip = Some("10.0.9.9".into());
        found(&mut cluster.raft).peers[2].node = "(unknown)".into();
        cluster.gossip_servers = Reading::Found(vec![member(2, MemberStatus::Failed)]);
        assert_eq!(findings(&cluster), ["error consul/server-down pod/server-2 manual"]);
    }

    #[test]
    fn a_peer_that_gossip_has_forgotten_is_dead_but_one_that_the_token_hides_is_not() {
        let mut cluster = with_others(3, &[MemberStatus::Failed]);
        cluster.gossip_servers = Reading::Found(Vec::new());
        assert_eq!(findings(&cluster), NONE);
        found(&mut cluster.raft).peers[3].node = "(unknown)".into();
        assert_eq!(findings(&cluster).len(), 1);
        cluster.gossip_servers = Reading::Unreadable(problem("denied"));
        assert_eq!((findings(&cluster).len(), unchecked(&cluster).len()), (0, 1));
    }

    #[test]
    fn no_peer_is_removed_unless_a_majority_is_seen() {
        let mut cluster = with_others(3, &[MemberStatus::Failed; 2]);
        cluster.servers[1].leader = Reading::Unreadable(problem("silent"));
        assert_eq!(findings(&cluster), ["error consul/peer-dead statefulset/server manual"]);
    }
}
