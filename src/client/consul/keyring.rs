//! The gossip keys that the agents hold.

use std::collections::BTreeMap;

use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use super::transport::Call;
use super::{Agent, ConsulError};

/// The LAN pool, or one of its segments or partitions.
#[derive(Deserialize)]
#[serde(from = "PoolReply")]
pub struct GossipPool {
    pub agents: usize,
    pub keys: Vec<InstalledKey>,
}

pub struct InstalledKey {
    pub secret: SecretString,
    /// The number of agents that have it.
    pub installed_on: usize,
    /// The number of agents that encrypt with it. Older versions of Consul do not report that.
    pub primary_on: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PoolReply {
    keys: BTreeMap<String, usize>,
    primary_keys: Option<BTreeMap<String, usize>>,
    num_nodes: usize,
}

impl From<PoolReply> for GossipPool {
    fn from(PoolReply { keys, primary_keys, num_nodes }: PoolReply) -> Self {
        let primary_keys = primary_keys.filter(|keys| !keys.is_empty());
        let key = |(secret, installed_on): (String, usize)| InstalledKey {
            primary_on: primary_keys.as_ref().map(|keys| keys.get(&secret).copied().unwrap_or(0)),
            secret: secret.into(),
            installed_on,
        };
        Self { agents: num_nodes, keys: keys.into_iter().map(key).collect() }
    }
}

#[derive(Clone, Copy)]
pub enum KeyChange {
    Install,
    Use,
    Remove,
}

impl Agent {
    /// The change reaches every federated datacenter. It fails unless every live agent has made it.
    pub async fn change_keyring(&self, change: KeyChange, key: &SecretString) -> Result<(), ConsulError> {
        let method = match change {
            KeyChange::Install => Method::POST,
            KeyChange::Use => Method::PUT,
            KeyChange::Remove => Method::DELETE,
        };
        let key = key.expose_secret().replace(['\r', '\n'], "");
        let call = Call::put("/v1/operator/keyring", "keyring:write", json!({ "Key": key }));
        self.write(&Call { method, ..call }).await
    }

    /// The keyrings of this datacenter. It fails unless every live agent answers.
    pub async fn keyring(&self) -> Result<Vec<GossipPool>, ConsulError> {
        self.get("/v1/operator/keyring?local-only=true", "keyring:read").await
    }
}
