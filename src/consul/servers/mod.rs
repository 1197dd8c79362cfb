//! An installation's servers: whom each follows, and what Raft makes of them.

mod certificate;
mod raft;
mod read;

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::leaders::{self, Agreement};
use super::{Installation, PodSummary, host_of};
use crate::client::clock::elapsed;
use crate::client::consul::{Member, MemberStatus, RaftServer};
use crate::inventory::failure::Failure;
use crate::model::{Kind, ObjectRef, Quote, Reading};

pub use certificate::ServedCertificate;

/// A round reads the servers once, after one wait for an election, so all areas judge the same.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Servers {
    pub installation: Installation,
    pub read_at: Timestamp,
    pub servers: Vec<Server>,
    /// They had no leader, or several, for longer than an election takes.
    pub outlasted_election: bool,
    /// Where the token of `knows_token` came from.
    pub token_source: Option<String>,
    pub raft: Reading<Raft>,
    /// The servers among gossip's members. Read only if Raft's voters are not exactly the pods.
    pub gossip_servers: Reading<Vec<Member>>,
    /// How many further replicas would each find their claim. Read only if there is no leader.
    pub spare_claims: Reading<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Server {
    /// The pod's name.
    pub name: String,
    pub failure: Option<Failure>,
    /// The leader's address. Absent if the server knows none; unreadable if it does not answer; skipped if it does not run.
    pub leader: Reading<String>,
    /// The addresses of its Raft peers. Read only if the servers do not all follow one leader.
    pub peers: Reading<Vec<String>>,
    /// Whether its leader knows the installation's token. Read only if the servers name different leaders.
    pub knows_token: Reading<bool>,
    /// How many services its catalog has besides Consul itself. Read in the same case.
    pub services: Reading<usize>,
    /// From its log. Read only if it knows no leader.
    pub last_error: Option<Quote>,
    /// From when its log shows it to have had no leader. Read in the same case.
    pub leaderless_since: Option<Timestamp>,
    /// Absent if its API speaks plain HTTP.
    pub certificate: Reading<ServedCertificate>,
}

/// The leader's configuration; with no leader, that of the server which has the most peers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Raft {
    pub peers: Vec<RaftServer>,
    /// No token could read more than their addresses, so all are taken for voters.
    pub is_tokenless: bool,
}

impl Server {
    /// Whether it runs with Raft's data. A server that does not answer counts; one with an empty volume does not.
    pub fn has_state(&self) -> bool {
        self.failure.is_none() && self.peers.found().is_none_or(|peers| !peers.is_empty())
    }
}

impl Servers {
    pub fn set(&self) -> ObjectRef {
        self.installation.stateful_set()
    }

    pub fn name_of(&self, server: &Server) -> ObjectRef {
        self.installation.object(Kind::Pod, &server.name)
    }

    pub fn pod_of(&self, server: &Server) -> Option<&PodSummary> {
        self.installation.servers.iter().find(|pod| pod.name == server.name)?.pod.found()
    }

    pub fn age(&self, time: Timestamp) -> Duration {
        elapsed(time, self.read_at)
    }

    /// For how long Consul has run in this server's pod.
    pub fn uptime(&self, server: &Server) -> Duration {
        let pod = self.pod_of(server).filter(|pod| !pod.is_terminating);
        pod.and_then(|pod| Some(self.age(pod.started?.max(pod.created?)))).unwrap_or_default()
    }

    pub fn unready_for(&self, server: &Server) -> Duration {
        self.pod_of(server).and_then(|pod| pod.unready_since).map_or(Duration::ZERO, |since| self.age(since))
    }

    pub fn agreement(&self) -> Agreement {
        Agreement::of(self.servers.iter().map(|server| &server.leader))
    }

    /// No server has a leader, and not only because none could be asked. A Ready one counts as having a leader, since
    /// its readiness probe tests that.
    pub fn has_no_leader(&self) -> bool {
        let lacks = |server: &Server| match &server.leader {
            Reading::Found(_) => false,
            Reading::Unreadable(_) if server.failure.is_none() => {
                self.pod_of(server).is_some_and(|pod| !pod.ready)
            }
            _ => true,
        };
        self.servers.iter().all(lacks)
    }

    pub fn peers(&self) -> &[RaftServer] {
        self.raft.found().map(|raft| raft.peers.as_slice()).unwrap_or_default()
    }

    /// What gossip says of a peer. A server keeps its ID when its address changes.
    pub fn member_of(&self, peer: &RaftServer) -> Option<&Member> {
        let mut members = self.gossip_servers.items();
        if peer.id.is_empty() {
            members.find(|member| Some(member.host.as_str()) == host_of(&peer.address))
        } else {
            members.find(|member| member.id == peer.id)
        }
    }

    /// The replica that a peer is, whether or not its pod runs.
    pub fn server_of(&self, peer: &RaftServer) -> Option<&Server> {
        let at_address = self.installation.server_at(&peer.address).map(|pod| &pod.name);
        let names = [at_address, Some(&peer.node), self.member_of(peer).map(|member| &member.name)];
        names.into_iter().flatten().find_map(|name| self.servers.iter().find(|server| server.name == *name))
    }

    pub fn peer_of(&self, server: &Server) -> Option<&RaftServer> {
        self.peers().iter().find(|peer| self.server_of(peer).is_some_and(|own| own.name == server.name))
    }

    /// The peers that are no replica.
    pub fn other_peers(&self) -> impl Iterator<Item = &RaftServer> {
        self.peers().iter().filter(|peer| self.server_of(peer).is_none())
    }

    /// The peers that are no replica, and that gossip reports as failed or left, or has forgotten.
    pub fn dead_peers(&self) -> Vec<&RaftServer> {
        let is_dead = |peer: &&RaftServer| match self.member_of(peer) {
            Some(member) => matches!(member.status, MemberStatus::Failed | MemberStatus::Left),
            // A token may hide members, but the name in Raft's configuration comes from the whole list.
            None => self.gossip_servers.found().is_some() && peer.node == "(unknown)",
        };
        self.other_peers().filter(|peer| !peer.leader).filter(is_dead).collect()
    }

    pub fn voters(&self) -> usize {
        self.peers().iter().filter(|peer| peer.voter).count()
    }

    /// The voters that run elsewhere, such as on VMs, and that gossip reports as alive.
    pub fn live_voters_elsewhere(&self) -> usize {
        let is_alive = |peer| self.member_of(peer).is_some_and(|member| member.status == MemberStatus::Alive);
        self.other_peers().filter(|peer| peer.voter && is_alive(peer)).count()
    }

    /// How many of these servers are voters. Only a peer that nothing identifies can be one that Raft does not name.
    fn voters_among(&self, is_counted: impl Fn(&Server) -> bool) -> usize {
        let peers =
            || self.servers.iter().filter(|server| is_counted(server)).map(|server| self.peer_of(server));
        let is_nameless = |peer: &&RaftServer| {
            peer.voter
                && (self.installation.settings.renames_node
                    || ["", "(unknown)"].contains(&peer.node.as_str()))
        };
        let unnamed =
            peers().filter(Option::is_none).count().min(self.other_peers().filter(is_nameless).count());
        peers().flatten().filter(|peer| peer.voter).count() + unnamed
    }

    /// The number of voters that make a quorum.
    pub fn needed(&self) -> usize {
        self.voters() / 2 + 1
    }

    /// With no leader: the voters that could elect one.
    pub fn alive(&self) -> usize {
        (self.voters_among(Server::has_state) + self.live_voters_elsewhere()).min(self.voters())
    }

    /// Whether too few voters would be alive even if every replica ran.
    pub fn lacks_replicas(&self) -> bool {
        let could_vote = |server: &Server| server.has_state() || server.failure.is_some();
        self.voters() > 0 && self.voters_among(could_vote) + self.live_voters_elsewhere() < self.needed()
    }

    /// The number of replicas that brings the quorum back from the claims that remain.
    pub fn replicas_for_quorum(&self) -> Option<usize> {
        let returning = (*self.spare_claims.found()?).min(self.voters().saturating_sub(self.servers.len()));
        let is_cured =
            self.has_no_leader() && (self.alive() + 1..=self.alive() + returning).contains(&self.needed());
        is_cured.then(|| self.servers.len() + returning)
    }

    /// Under a leader: the voters that follow it, as far as can be seen.
    pub fn live_voters(&self) -> usize {
        let votes = |server: &&Server| {
            server.leader.found().is_some() && self.peer_of(server).is_some_and(|peer| peer.voter)
        };
        self.servers.iter().filter(votes).count() + self.live_voters_elsewhere()
    }

    pub fn failure_tolerance(&self) -> usize {
        leaders::failure_tolerance(self.live_voters(), self.voters())
    }
}
