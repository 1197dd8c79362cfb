//! What the servers are doing, since when, and for how long that is normal.

use std::time::Duration;

use super::leaders::{self, Agreement};
use super::timers::{ELECTION, INSTALL, JOINING, REJOINING, SETTLING};
use super::{Server, Servers};
use crate::inventory::failure::Failure;
use crate::model::Grace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Serving,
    /// They have a leader, and some server has only just stopped or started.
    Rolling(Grace),
    /// They have never had a leader.
    Forming(Grace),
    /// They have lost their leader. Once the grace is over, that is an outage.
    Electing(Grace),
    Split(Grace),
}

impl Phase {
    pub fn grace(self) -> Grace {
        match self {
            Self::Serving => Grace::NONE,
            Self::Rolling(grace) | Self::Forming(grace) | Self::Electing(grace) | Self::Split(grace) => grace,
        }
    }
}

impl Servers {
    pub fn phase(&self) -> Phase {
        if self.agreement() == Agreement::SeveralLeaders {
            let led = self.servers.iter().filter(|server| server.leader.found().is_some());
            let peers: Vec<&[String]> =
                led.filter_map(|server| Some(server.peers.found()?.as_slice())).collect();
            let may_be_an_election = !self.outlasted_election && !leaders::any_disjoint(&peers);
            Phase::Split(Grace::new(Duration::ZERO, ELECTION).only_if(may_be_an_election))
        } else if !self.has_no_leader() {
            Some(self.settling()).filter(|grace| grace.is_running()).map_or(Phase::Serving, Phase::Rolling)
        } else if self.is_unformed() {
            Phase::Forming(self.leaderless())
        } else {
            Phase::Electing(self.leaderless())
        }
    }

    /// The grace that runs from when a server last stopped or started, as each does once in a rollout.
    pub fn settling(&self) -> Grace {
        let since_change =
            |server: &Server| match (&server.failure, self.pod_of(server)) {
                (Some(failure), _) => Some(failure.stalled_for),
                (None, pod) => pod.map(|pod| {
                    if pod.started.is_some() { self.uptime(server) } else { self.unready_for(server) }
                }),
            };
        Grace::new(self.servers.iter().filter_map(since_change).min().unwrap_or(Duration::MAX), SETTLING)
    }

    fn is_new(&self) -> bool {
        let oldest = self.servers.iter().filter_map(|server| self.pod_of(server)?.created).min();
        oldest.is_some_and(|created| self.age(created) < INSTALL)
    }

    fn is_unformed(&self) -> bool {
        self.voters() == 0 && (self.raft.found().is_some() || self.is_new())
    }

    /// The time runs from the loss of the leader. A pod that restarts may raise the limit, and never resets the time.
    fn leaderless(&self) -> Grace {
        // Unless gossip can be asked, the missing voters may be alive elsewhere.
        let is_proved_short = self.voters() > 0
            && self.alive() < self.needed()
            && (self.gossip_servers.found().is_some() || self.voters() <= self.servers.len());
        if self.lacks_replicas() && (is_proved_short || self.replicas_for_quorum().is_some()) {
            return Grace::NONE;
        }
        let (lasted, settling) = (self.leaderless_for(), self.settling());
        let is_joining = self.servers.iter().any(|server| self.is_joining(server));
        let is_on_its_way = |server: &Server| server.failure.as_ref().is_some_and(Failure::is_on_its_way);
        let limit = if self.is_new()
            && (self.servers.iter().any(is_on_its_way) || (is_joining && self.is_unformed()))
        {
            INSTALL
        } else if is_joining {
            REJOINING
        } else if settling.is_running() {
            SETTLING
        } else if self.outlasted_election || is_proved_short || self.is_unformed() {
            return Grace::NONE;
        } else {
            return Grace::new(lasted.unwrap_or_default(), SETTLING);
        };
        Grace::new(lasted.unwrap_or(settling.lasted), limit)
    }

    /// Whether it has just started, and Raft has yet to learn its address.
    fn is_joining(&self, server: &Server) -> bool {
        let is_own =
            |peer: &String| self.installation.server_at(peer).is_some_and(|pod| pod.name == server.name);
        let tables: Vec<_> = self
            .servers
            .iter()
            .filter_map(|one| one.peers.found().filter(|peers| !peers.is_empty()))
            .collect();
        let is_unknown = tables.is_empty() || tables.iter().any(|peers| !peers.iter().any(is_own));
        let runs = server.failure.is_none() && self.pod_of(server).is_some_and(|pod| pod.started.is_some());
        runs && is_unknown && self.uptime(server) < if self.is_unformed() { JOINING } else { REJOINING }
    }

    /// The longest time that a probe, a log or the pods that are down prove. `None` if none of them tells.
    fn leaderless_for(&self) -> Option<Duration> {
        let running =
            || self.servers.iter().filter(|server| server.failure.is_none() && server.leader.is_absent());
        // The chart's readiness probe asks for the leader.
        let by_probe = |server: &Server| {
            let pod =
                self.pod_of(server).filter(|pod| pod.has_readiness_probe || pod.unready_since.is_some())?;
            // A pod is not Ready before it first runs either.
            let unready_for = self.unready_for(server);
            Some(if pod.has_restarted { unready_for } else { unready_for.min(self.uptime(server)) })
        };
        if running().any(|server| self.pod_of(server).is_some_and(|pod| pod.has_readiness_probe && pod.ready))
        {
            return Some(Duration::ZERO);
        }
        let by_log = running().filter_map(|server| Some(self.age(server.leaderless_since?)));
        let mut down: Vec<Duration> =
            self.servers.iter().filter_map(|server| Some(server.failure.as_ref()?.stalled_for)).collect();
        down.sort_by_key(|time| std::cmp::Reverse(*time));
        let spare = self.servers.len().saturating_sub(1) / 2;
        let by_majority = down.get(spare).copied().filter(|_| self.live_voters_elsewhere() == 0);
        running().filter_map(by_probe).chain(by_log).chain(by_majority).max()
    }
}
