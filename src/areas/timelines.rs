//! Moments in the life of one installation, as all areas judge them together.

use super::{ALL, acl, consul, ordering};
use crate::audit::{ClusterSnapshot, Report, Selection, Severity};
use crate::client::consul::MemberStatus;
use crate::consul::Servers;
use crate::consul::fixture::{crash, healthy, leaderless, member, peer, pod, stop};
use crate::inventory::Trouble;
use crate::inventory::failure::Halt;
use crate::model::Reading;
use crate::testing::{ago, found, judge};

/// The servers under the chart, whose readiness probe asks for the leader.
#[derive(Clone)]
struct Moment {
    servers: Servers,
    /// `leave_on_terminate`, as from chart 1.4: a server that is told to stop leaves Raft, while there is a leader.
    leaves: bool,
}

impl Moment {
    fn serving(replicas: usize, leaves: bool) -> Self {
        let mut servers = healthy(replicas);
        (0..replicas).for_each(|n| pod(&mut servers, n).has_readiness_probe = true);
        servers.gossip_servers =
            Reading::Found((0..replicas).map(|n| member(n, MemberStatus::Alive)).collect());
        Self { servers, leaves }
    }

    fn with(mut self, change: impl FnOnce(&mut Servers)) -> Self {
        change(&mut self.servers);
        self
    }

    /// Its pod was made anew this long ago, and Raft does not know its address yet.
    fn replaced(self, n: usize, seconds: u64) -> Self {
        self.leaving(n).with(|servers| {
            let pod = pod(servers, n);
            (pod.ip, pod.ready) = (Some(format!("10.0.1.{n}")), false);
            [pod.created, pod.started, pod.unready_since] = [Some(ago(seconds)); 3];
            servers.servers[n].leader = Reading::Absent;
        })
    }

    fn down(self, n: usize, halt: Halt, seconds: u64) -> Self {
        let is_stopping = matches!(halt, Halt::Terminating { .. });
        let trouble = match halt {
            Halt::Terminating { .. } => Trouble::Terminating,
            Halt::Crash { .. } => Trouble::Broken("CrashLoopBackOff".into()),
            _ => Trouble::Pending,
        };
        let moment = if is_stopping { self.leaving(n) } else { self };
        moment.with(|servers| {
            stop(servers, n, halt, seconds);
            let pod = pod(servers, n);
            (pod.trouble, pod.is_terminating, pod.unready_since) =
                (Some(trouble), is_stopping, Some(ago(seconds)));
        })
    }

    fn leaving(self, n: usize) -> Self {
        let has_left = self.leaves && !self.servers.has_no_leader();
        self.with(|servers| found(&mut servers.raft).peers.retain(|one| !has_left || one.id != peer(n).id))
    }

    fn without_leader(self, seconds: u64) -> Self {
        self.with(|servers| {
            let table: Vec<String> = servers.peers().iter().map(|peer| peer.address.clone()).collect();
            for n in (0..servers.servers.len())
                .filter(|n| servers.servers[*n].failure.is_none())
                .collect::<Vec<_>>()
            {
                (servers.servers[n].leader, servers.servers[n].peers) =
                    (Reading::Absent, Reading::Found(table.clone()));
                let pod = pod(servers, n);
                (pod.ready, pod.unready_since) = (false, pod.unready_since.or(Some(ago(seconds))));
            }
            (servers.outlasted_election, servers.spare_claims) = (true, Reading::Found(0));
        })
    }

    fn installed(seconds: u64, leaves: bool) -> Self {
        let new = (0..3).fold(Self::serving(3, leaves), |moment, n| moment.replaced(n, seconds));
        new.with(|servers| found(&mut servers.raft).peers.clear()).without_leader(seconds)
    }

    fn report(&self) -> Report {
        let mut snapshot = ClusterSnapshot::new(ALL, "");
        for add in [consul::fixture::add_to, acl::fixture::add_to, ordering::fixture::add_to] {
            add(&mut snapshot, &self.servers);
        }
        judge(snapshot, &Selection::default())
    }

    /// The gravest root cause, after the checks that hold at every moment.
    fn verdict(&self) -> String {
        let report = self.report();
        let lines = crate::testing::lines(&report);
        for effect in report.findings.iter().filter(|finding| finding.severity > Severity::Info) {
            let cause = report
                .findings
                .iter()
                .find(|one| effect.caused_by.as_ref().is_some_and(|cause| cause.is(one)));
            assert!(cause.is_none_or(|cause| cause.severity > Severity::Info), "{lines:#?}");
        }
        let severity =
            |code| report.findings.iter().find(|one| one.code.name == code).map(|one| one.severity);
        if let Some(lost) = severity("consul/quorum-lost") {
            assert_eq!(severity("acl/no-leader"), Some(lost), "{lines:#?}");
        }
        let roots =
            report.findings.iter().filter(|one| one.caused_by.is_none() && one.severity > Severity::Info);
        roots.rev().max_by_key(|one| one.severity).map_or("quiet", |one| one.code.name).to_owned()
    }
}

fn stopping() -> Halt {
    Halt::Terminating { finalizers: Vec::new() }
}

#[track_caller]
fn assert_timeline(timeline: impl Fn(bool) -> Vec<(Moment, &'static str)>) {
    for leaves in [false, true] {
        let (seen, expected): (Vec<_>, Vec<_>) =
            timeline(leaves).iter().map(|(moment, want)| (moment.verdict(), *want)).unzip();
        assert_eq!(seen, expected, "leave_on_terminate: {leaves}");
    }
}

#[test]
fn an_install_is_quiet_while_it_makes_progress() {
    assert_timeline(|leaves| {
        let after = |seconds| Moment::installed(seconds, leaves);
        vec![
            (after(10), "quiet"),
            (after(80), "quiet"),
            (after(100), "consul/server-not-voting"),
            (after(400).down(2, Halt::Pulling, 0), "quiet"),
            (after(400).down(1, Halt::AwaitingNode, 400).down(2, Halt::AwaitingVolume, 400), "quiet"),
            (after(400).down(2, Halt::Unscheduled, 400), "consul/server-down"),
            (after(700).down(2, Halt::AwaitingNode, 700), "consul/server-down"),
        ]
    });
}

#[test]
fn a_rolling_restart_is_quiet_until_a_server_stays_away() {
    assert_timeline(|leaves| {
        let serving = || Moment::serving(3, leaves);
        vec![
            (serving(), "quiet"),
            (serving().down(2, stopping(), 0), "quiet"),
            (serving().replaced(2, 20), "quiet"),
            (serving().replaced(2, 100), "quiet"),
            (serving().down(0, stopping(), 0).without_leader(15), "quiet"),
            (serving().replaced(0, 100).without_leader(110), "quiet"),
            (serving().replaced(0, 160).without_leader(170), "consul/quorum-lost"),
            (serving().replaced(2, 200), "consul/server-not-voting"),
        ]
    });
}

#[test]
fn scaling_is_quiet_one_server_at_a_time() {
    assert_timeline(|leaves| {
        let grown = |seconds| Moment::serving(4, true).replaced(3, seconds);
        let shrunk = Moment { servers: leaderless(1, 3), leaves }.without_leader(5);
        vec![
            (grown(20), "quiet"),
            (grown(200), "consul/server-not-voting"),
            (Moment::serving(2, leaves), "quiet"),
            (shrunk, "consul/quorum-lost"),
        ]
    });
}

#[test]
fn an_outage_stays_an_error_whatever_happens_to_its_pods() {
    assert_timeline(|leaves| {
        let outage = |seconds| Moment::serving(3, leaves).without_leader(seconds);
        let crashed = || {
            Moment::serving(3, leaves).down(1, crash(), 1_800).down(2, crash(), 1_800).without_leader(1_800)
        };
        let unprobed = outage(1_800).replaced(2, 5).with(|servers| {
            for n in 0..3 {
                let pod = pod(servers, n);
                (pod.has_readiness_probe, pod.ready, pod.unready_since) = (false, true, None);
            }
            servers.servers[0].leaderless_since = Some(ago(600));
        });
        vec![
            (outage(20), "consul/quorum-lost"),
            (outage(1_800).down(2, stopping(), 0), "consul/quorum-lost"),
            (outage(1_800).replaced(2, 5), "consul/quorum-lost"),
            (outage(1_800).replaced(1, 100).replaced(2, 100), "consul/quorum-lost"),
            (unprobed, "consul/quorum-lost"),
            (crashed(), "consul/server-down"),
            (crashed().replaced(0, 5), "consul/server-down"),
        ]
    });
}

#[test]
fn a_server_that_has_left_raft_is_no_live_voter() {
    let moment = Moment::serving(3, true).replaced(2, 900).down(1, crash(), 800).without_leader(800);
    let report = moment.report();
    let lost = report.findings.iter().find(|finding| finding.code.name == "consul/quorum-lost").unwrap();
    assert!(lost.message.contains("2 voters, 1 alive, 2 needed"), "{}", lost.message);
    assert_eq!(lost.evidence, ["server-2 runs, and is not in Raft"]);
}

#[test]
fn what_may_pass_says_since_when_and_for_how_long() {
    let report = Moment::serving(3, false).replaced(0, 100).without_leader(110).report();
    let lost = report.findings.iter().find(|finding| finding.code.name == "consul/quorum-lost").unwrap();
    let passing = serde_json::json!({ "awaited": "Consul to elect a leader", "lastedSeconds": 110, "limitSeconds": 150 });
    assert_eq!(serde_json::json!(lost.passing), passing);
}
