//! The area's part of a snapshot.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::client::clock::elapsed;
use crate::client::consul::{Member, MemberStatus, RaftServer};
use crate::inventory::Replica;
use crate::inventory::certificates::Summary;
use crate::inventory::failure::{Failure, Halt};
use crate::inventory::installation::keyring::Reach;
use crate::inventory::installation::leaders::Agreement;
use crate::inventory::installation::startup::gossip::{GossipKey, KeyState};
use crate::inventory::installation::wait::Wait;
use crate::inventory::installation::{Installation, Pod, host_of};
use crate::model::{Kind, ObjectRef, Problem, Quote, Reading};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    pub installations: Reading<Vec<RaftCluster>>,
}

/// The servers of one installation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RaftCluster {
    pub installation: Installation,
    pub read_at: Timestamp,
    /// When the number of replicas may last have changed.
    pub scaled_at: Option<Timestamp>,
    pub bootstrap_expect: Option<usize>,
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
    /// `None` if the config has no gossip key that can be seen.
    pub gossip: Option<Gossip>,
    pub tls: Tls,
    pub dependents: Reading<Dependents>,
}

/// The release's other pods.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Dependents {
    /// How many client agents run.
    pub clients: usize,
    pub stranded: Vec<StrandedClient>,
    /// Why some client that is in doubt could not be judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread: Option<Problem>,
    /// The workloads besides the servers and the Jobs.
    pub components: Vec<Component>,
}

/// A client agent that runs, and knows no server.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StrandedClient {
    pub replica: Replica,
    pub lasted_for: Duration,
    /// What the servers' gossip says of it. Absent if it is no member.
    pub status: Reading<MemberStatus>,
    pub quote: Option<Quote>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Component {
    pub workload: ObjectRef,
    pub is_injector: bool,
    pub ready: usize,
    /// By name. Stranded clients are not among them.
    pub unready: Vec<String>,
    /// Of the pod that has been unready for longest.
    pub stalled_for: Duration,
    #[serde(default)]
    pub halt: Option<Halt>,
    /// What the cluster says of that pod, or of the one that cannot be created.
    pub quotes: Vec<Quote>,
    /// `None` if that pod's program has not run, so that Consul cannot be the cause.
    #[serde(default)]
    pub wait: Option<Wait>,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gossip {
    pub key: GossipKey,
    /// It was written after the servers or their volumes were made.
    pub is_key_newer: bool,
    pub keyring: Reading<Keyring>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Keyring {
    pub state: KeyState,
    pub agents: usize,
    pub keys: Vec<KeyUse>,
    /// Read only if the keyring is not just the config's key.
    pub reach: Reading<Reach>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyUse {
    pub fingerprint: String,
    pub installed_on: usize,
    /// Older versions of Consul do not report it.
    pub primary_on: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServedCertificate {
    pub leaf: Summary,
    /// Of the CAs that it depends on, the one that expires first.
    pub authority: Option<Summary>,
    /// It failed this tool's verification, so the server cannot be sent any request.
    pub is_rejected: bool,
    /// The installation's own CA has certainly not signed it.
    pub has_wrong_issuer: bool,
    pub lacks_name: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "independent settings of Consul")]
pub struct Tls {
    pub ca_source: Option<String>,
    /// The API has a certificate of its own, which the installation's CA need not sign.
    pub is_api_separate: bool,
    pub verifies_peers: bool,
    /// The pods share their processes, so the first one is not Consul.
    pub shares_processes: bool,
    /// A server holds its agent token only in memory, so a reload wipes it.
    pub loses_token: bool,
    /// What a reload would load. `None` if that cannot be seen from outside the pod.
    pub stored: Option<StoredCertificate>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredCertificate {
    pub source: ObjectRef,
    pub leaf: Summary,
    /// When it or the first of its CAs expires.
    pub lasts_until: Timestamp,
    /// Why a reload might fail, or leave the server unable to reach the others.
    pub objection: Option<String>,
    /// When a ConfigMap or Secret of the servers was last written.
    pub files_written: Option<Timestamp>,
}

impl RaftCluster {
    pub fn set(&self) -> ObjectRef {
        self.installation.stateful_set()
    }

    pub fn name_of(&self, server: &Server) -> ObjectRef {
        self.installation.object(Kind::Pod, &server.name)
    }

    pub fn pod_of(&self, server: &Server) -> Option<&Pod> {
        self.installation.servers.iter().find(|pod| pod.name == server.name)?.pod.found()
    }

    pub fn age(&self, time: Timestamp) -> Duration {
        elapsed(time, self.read_at)
    }

    /// For how long Consul has run in this server's pod.
    pub fn uptime(&self, server: &Server) -> Duration {
        let pod = self.pod_of(server).filter(|pod| !pod.is_terminating);
        pod.and_then(|pod| pod.started?.max(pod.created?).into())
            .map_or(Duration::ZERO, |started| self.age(started))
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
        let members = || self.gossip_servers.items();
        let by_id = members().find(|member| !peer.id.is_empty() && member.id == peer.id);
        by_id.or_else(|| {
            members()
                .find(|member| peer.id.is_empty() && Some(member.host.as_str()) == host_of(&peer.address))
        })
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

    /// Those of them that gossip reports as failed or left, or has forgotten.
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

    /// Under a leader: the voters that follow it, as far as can be seen.
    pub fn live_voters(&self) -> usize {
        let votes = |server: &&Server| {
            server.leader.found().is_some() && self.peer_of(server).is_some_and(|peer| peer.voter)
        };
        self.servers.iter().filter(votes).count() + self.live_voters_elsewhere()
    }
}
