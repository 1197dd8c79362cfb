//! The area's part of a snapshot.

use std::time::Duration;

use derive_more::{Deref, DerefMut};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::client::consul::MemberStatus;
use crate::consul::Servers;
use crate::consul::config::gossip::{GossipKey, KeyState};
use crate::consul::keyring::Reach;
use crate::consul::wait::Wait;
use crate::inventory::Replica;
use crate::inventory::certificates::Summary;
use crate::inventory::failure::Halt;
use crate::model::{ObjectRef, Problem, Quote, Reading};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    pub installations: Reading<Vec<RaftCluster>>,
}

/// The servers of one installation, and what only this area reads of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, Deref, DerefMut)]
#[serde(rename_all = "camelCase", default)]
pub struct RaftCluster {
    #[deref]
    #[deref_mut]
    pub shared: Servers,
    /// When the number of replicas may last have changed.
    pub scaled_at: Option<Timestamp>,
    pub bootstrap_expect: Option<usize>,
    /// `None` if the config has no gossip key that can be seen.
    pub gossip: Option<Gossip>,
    pub tls: TlsFiles,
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
    /// Why a workload with no pod at all may be missing from `components`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<Problem>,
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "independent settings of Consul")]
pub struct TlsFiles {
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
}
