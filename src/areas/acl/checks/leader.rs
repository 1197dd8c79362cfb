use std::time::Duration;

use super::GRACE;
use crate::areas::acl::facts::{Consul, Server};
use crate::areas::acl::log::EventKind;
use crate::areas::acl::needs::LOGS;
use crate::audit::{Check, Code, Findings, Hold, QUORUM, Remedy, Severity, Suspect};
use crate::client::clock::elapsed;
use crate::inventory::installation::leaders::REJOINING;
use crate::inventory::installation::{Pod, ServerPod};
use crate::model::{Kind, Problem, Reading};

pub const CHECK: Check<Consul> =
    Check::new(&[&NO_LEADER], &[Kind::StatefulSet], run).needs(&[LOGS]).may_follow(&[Suspect::Loss(QUORUM)]);

const NO_LEADER: Code = Code {
    name: "acl/no-leader",
    meaning: "No server knows a Raft leader. Consul takes no writes, and calls even good tokens unknown, so no \
              token is judged. It is `info` while new pods come up and join, for five minutes at most, and for \
              the first minute of an election; for 150 s, while a replaced server rejoins.",
    symptom: "No cluster leader",
    repair: "Manual: bring a majority of the servers back.",
};

/// Time to attach volumes and pull images.
const SLOW_START: Duration = Duration::from_secs(300);

fn run(consul: &Consul, out: &mut Findings) -> Result<(), Problem> {
    let set = consul.installation.stateful_set();
    if consul.servers.iter().any(|server| server.leader.found().is_some()) {
        out.pass(&set);
        return Ok(());
    }
    if !consul.has_no_leader() {
        return consul.servers.iter().try_for_each(|server| server.leader.known().map(drop));
    }
    let evidence = consul.servers.iter().map(|server| match &server.leader {
        Reading::Unreadable(problem) => format!("{}: {}", server.name, problem.reason),
        _ => format!("{}: knows no leader", server.name),
    });
    let passing = if is_starting(consul) {
        Some("The servers have just started, and have not elected a leader yet.")
    } else {
        is_electing(consul)
            .then_some("The servers had a leader until a moment ago, and are electing another.")
    };
    let finding = if let Some(message) = passing {
        let hold = Hold { what: "Consul to elect a leader", limit: GRACE };
        let remedy = Remedy::manual("wait; repair does that, and then goes on");
        NO_LEADER.at(Severity::Info, set, message).repair(remedy.after(hold))
    } else {
        let message =
            "Consul has no leader. It takes no writes, and no token can be judged until it has one.";
        let remedy =
            Remedy::manual("bring a majority of the servers back, and check that they reach each other");
        NO_LEADER.at(Severity::Error, set, message).repair(remedy)
    };
    let set = consul.installation.stateful_set();
    out.find(finding.evidence(evidence).takes_away(QUORUM, &set).effect_of(QUORUM, &set));
    Ok(())
}

/// Whether the pods are new, and one of them is still coming up or has yet to find the others.
fn is_starting(consul: &Consul) -> bool {
    let age = |time| elapsed(time, consul.read_at);
    let pods = || consul.installation.servers.iter().filter_map(|server| server.pod.found());
    let is_joining =
        |pod: &Pod| pod.is_being_created() || pod.started.is_some_and(|time| age(time) < REJOINING);
    // It runs from the oldest pod, so a pod that keeps being replaced or restarted cannot extend it.
    let oldest = pods().filter_map(|pod| pod.created).min();
    oldest.map(age).is_some_and(|age| age < GRACE || (age < SLOW_START && pods().any(is_joining)))
}

/// Whether the servers had a leader until a moment ago, but for any that is being replaced. A log alone is too weak a
/// sign of that, unless a replacement explains the election.
fn is_electing(consul: &Consul) -> bool {
    let pods = &consul.installation.servers;
    let is_rejoining = |pod: &ServerPod| {
        let created = pod.running().ok().and_then(|pod| pod.created);
        created.is_some_and(|created| elapsed(created, consul.read_at) < REJOINING)
    };
    let patience = if pods.iter().any(is_rejoining) { REJOINING } else { GRACE };
    let (replaced, others): (Vec<_>, Vec<_>) = (pods.iter().zip(&consul.servers))
        .partition(|(pod, _)| pod.is_being_replaced(consul.read_at) || is_rejoining(pod));
    let is_probed = |pod: &ServerPod| pod.pod.found().is_some_and(|pod| pod.has_readiness_probe);
    (!replaced.is_empty() || others.iter().all(|(pod, _)| is_probed(pod)))
        && others.into_iter().all(|(pod, server)| had_leader(consul, pod, server, patience))
}

/// The chart's readiness probe asks for the leader. Where there is none, the log tells: with no
/// leader, an update fails in every period.
fn had_leader(consul: &Consul, pod: &ServerPod, server: &Server, within: Duration) -> bool {
    let age = |time| elapsed(time, consul.read_at);
    if let Some(pod) = pod.pod.found().filter(|pod| pod.has_readiness_probe || pod.unready_since.is_some()) {
        return pod.unready_since.is_none_or(|since| age(since) < within);
    }
    server.log.found().filter(|log| log.level.is_some()).is_some_and(|log| {
        let since_election =
            log.events.iter().rev().take_while(|event| event.kind != EventKind::LeaderElected);
        let mut failures = since_election.filter(|event| matches!(event.kind, EventKind::UpdateFailed(_)));
        failures.all(|event| age(event.at) + GRACE / 2 < within)
    })
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    fn leaderless() -> Consul {
        let mut consul = healthy();
        for server in &mut consul.servers {
            server.leader = Reading::Absent;
            log(server, 5, EventKind::Denied(Denial::UnknownToken));
        }
        consul
    }

    #[test]
    fn no_leader_is_one_finding_and_not_three_token_errors() {
        assert_eq!(findings(&leaderless()), ["error acl/no-leader statefulset/consul-server manual"]);
    }

    #[test]
    fn servers_that_have_just_started_get_time() {
        let mut consul = leaderless();
        (0..3).for_each(|n| pod(&mut consul, n).created = Some(ago(10)));
        assert_eq!(findings(&consul), ["info acl/no-leader statefulset/consul-server manual"]);
    }

    #[test]
    fn a_slow_start_gets_time_while_a_server_comes_up_or_joins_but_not_for_ever() {
        let cases = [
            (150, Ok(20), "info"),
            (150, Ok(80), "info"),
            (150, Err("ContainerCreating"), "info"),
            (150, Err("PodInitializing"), "info"),
            (200, Ok(140), "info"),
            (200, Ok(160), "error"),
            (200, Err("CrashLoopBackOff"), "error"),
            (200, Err("Pending"), "error"),
            (400, Ok(20), "error"),
            (400, Err("ContainerCreating"), "error"),
        ];
        for (created, last, expected) in cases {
            let mut consul = leaderless();
            for n in 0..3 {
                let pod = pod(&mut consul, n);
                (pod.created, pod.unready_since) = (Some(ago(created)), Some(ago(created)));
                pod.started = Some(ago(created - 10));
            }
            let pod = pod(&mut consul, 2);
            (pod.started, pod.trouble) = (last.ok().map(ago), last.err().map(str::to_owned));
            assert!(findings(&consul).concat().starts_with(expected), "{created} {last:?}");
        }
    }

    #[test]
    fn an_election_in_a_rollout_gets_time_but_an_outage_behind_one_does_not() {
        fn fail(consul: &mut Consul, seconds_ago: u64) {
            log(
                &mut consul.servers[0],
                seconds_ago,
                EventKind::UpdateFailed(crate::testing::logged("No cluster leader")),
            );
        }
        let severity = |change: fn(&mut Consul)| {
            let mut consul = leaderless();
            pod(&mut consul, 2).trouble = Some("Terminating".into());
            change(&mut consul);
            findings(&consul).concat().split(' ').next().unwrap().to_owned()
        };
        assert_eq!(severity(|consul| fail(consul, 10)), "info");
        assert_eq!(severity(|consul| fail(consul, 40)), "error");
        assert_eq!(
            severity(|consul| consul.servers[0].log = Reading::Unreadable(problem("forbidden"))),
            "error"
        );
        assert_eq!(severity(|consul| pod(consul, 1).unready_since = Some(ago(50))), "info");
        assert_eq!(severity(|consul| pod(consul, 1).unready_since = Some(ago(70))), "error");
        let in_the_last_election = |consul: &mut Consul| {
            fail(consul, 50);
            log(&mut consul.servers[0], 45, EventKind::LeaderElected);
        };
        assert_eq!(severity(in_the_last_election), "info");
    }

    #[test]
    fn servers_whose_probes_found_a_leader_within_a_minute_are_electing() {
        for (unready_for, expected) in [(None, "info"), (Some(50), "info"), (Some(70), "error")] {
            let mut consul = leaderless();
            for n in 0..3 {
                (pod(&mut consul, n).has_readiness_probe, pod(&mut consul, n).unready_since) =
                    (true, unready_for.map(ago));
            }
            assert!(findings(&consul).concat().starts_with(expected), "{unready_for:?}");
        }
    }

    #[test]
    fn an_election_gets_longer_while_a_replaced_server_rejoins() {
        for (replaced, unready_for, expected) in
            [(100, 110, "info"), (160, 110, "error"), (100, 160, "error")]
        {
            let mut consul = leaderless();
            (0..3).for_each(|n| pod(&mut consul, n).unready_since = Some(ago(unready_for)));
            let pod = pod(&mut consul, 2);
            (pod.created, pod.started) = (Some(ago(replaced)), Some(ago(replaced)));
            assert!(findings(&consul).concat().starts_with(expected), "{replaced} {unready_for}");
        }
    }

    #[test]
    fn one_server_that_is_cut_off_is_only_unchecked() {
        let mut consul = healthy();
        consul.servers[1].leader = Reading::Absent;
        assert_eq!(findings(&consul), NONE);
        assert_eq!(unchecked(&consul), ["pod/consul-server-1: the server knows no leader"]);
    }

    #[test]
    fn a_ready_server_that_cannot_be_asked_has_a_leader() {
        let mut consul = leaderless();
        consul.servers[0] = healthy().servers.remove(0);
        cut_off(&mut consul.servers[0], "forbidden");
        assert_eq!(findings(&consul), NONE);
    }

    /// Server 0 has no data and is its own leader, so it has rejected the token.
    fn led_by_an_empty_server() -> Consul {
        let mut consul = Consul { bootstrap: Reading::Found(TokenRights::Unknown), ..healthy() };
        log(&mut consul.servers[0], 5, EventKind::Denied(Denial::Anonymous));
        consul
    }

    #[test]
    fn no_token_is_judged_until_the_servers_agree_on_a_leader() {
        assert_eq!(findings(&led_by_an_empty_server()).len(), 2);
        let unreadable = Reading::Unreadable(problem("silent"));
        for others in [Reading::Found("10.0.0.1:8300".into()), Reading::Absent, unreadable] {
            let mut consul = led_by_an_empty_server();
            consul.servers[1..].iter_mut().for_each(|server| server.leader = others.clone());
            assert_eq!(findings(&consul), NONE, "{others:?}");
            assert!(unchecked(&consul).iter().any(|line| line.starts_with("statefulset/")), "{others:?}");
        }
    }

    #[test]
    fn a_token_that_a_minority_knows_does_not_settle_who_leads() {
        let mut contested = Consul { bootstrap: healthy().bootstrap, ..led_by_an_empty_server() };
        contested.servers[1..].iter_mut().for_each(|server| server.leader = Reading::Absent);
        let mut preset = contested.clone();
        preset.installation.settings.management_token_from = Some("extra.json".into());
        preset.servers[1..].iter_mut().for_each(|server| cut_off(server, "down"));
        assert_eq!((findings(&contested), findings(&preset)), (vec![], vec![]));
    }
}
