//! The area's part of a snapshot.

use serde::{Deserialize, Serialize};

use crate::inventory::installation::leaders::Agreement;
use crate::model::{ObjectRef, Reading};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    pub installations: Reading<Vec<RaftCluster>>,
}

/// The servers of one installation. A single replica is not asked, since it cannot be split.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RaftCluster {
    pub set: ObjectRef,
    pub servers: Vec<Server>,
    /// They disagreed on the leader for longer than an election takes.
    pub outlasted_election: bool,
    /// Where the token of `knows_token` came from.
    pub token_source: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Server {
    pub pod: ObjectRef,
    /// The leader's address. Absent if the server knows none; unreadable if it does not answer; skipped if it does not run.
    pub leader: Reading<String>,
    /// The pod at that address.
    pub leader_pod: Option<String>,
    /// The addresses of its Raft peers. This and `knows_token` are read only if the servers name different leaders.
    pub peers: Reading<Vec<String>>,
    /// Whether its leader knows the installation's token.
    pub knows_token: Reading<bool>,
}

impl RaftCluster {
    pub fn agreement(&self) -> Agreement {
        Agreement::of(self.servers.iter().map(|server| &server.leader))
    }
}
