//! Raft's peers, and what gossip says of each agent.

use std::collections::BTreeMap;

use http::Method;
use serde::{Deserialize, Serialize};

use super::transport::Call;
use super::{Agent, ConsulError};
use crate::client::encode;

const CONFIGURATION: &str = "/v1/operator/raft/configuration";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RaftServer {
    /// `(unknown)` if gossip has no member at its address.
    #[serde(alias = "Node")]
    pub node: String,
    #[serde(alias = "Leader")]
    pub leader: bool,
    #[serde(alias = "Voter")]
    pub voter: bool,
    #[serde(default, alias = "ID", skip_serializing_if = "String::is_empty")]
    pub id: String,
    #[serde(default, alias = "Address", skip_serializing_if = "String::is_empty")]
    pub address: String,
}

/// An agent in the LAN pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub name: String,
    pub id: String,
    pub host: String,
    pub status: MemberStatus,
    pub is_server: bool,
    /// Enterprise keeps it from voting on purpose: it is a read replica, or in a redundancy zone.
    pub may_not_vote: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum MemberStatus {
    Alive,
    Leaving,
    Left,
    Failed,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct MemberReply {
    name: String,
    addr: String,
    status: u8,
    #[serde(default)]
    tags: BTreeMap<String, String>,
}

impl From<MemberReply> for Member {
    fn from(MemberReply { name, addr, status, tags }: MemberReply) -> Self {
        let has = |tag| tags.get(tag).is_some_and(|value: &String| !value.is_empty());
        Self {
            name,
            id: tags.get("id").cloned().unwrap_or_default(),
            host: addr,
            status: match status {
                2 => MemberStatus::Leaving,
                3 => MemberStatus::Left,
                4 => MemberStatus::Failed,
                _ => MemberStatus::Alive,
            },
            is_server: tags.get("role").is_some_and(|role| role == "consul"),
            may_not_vote: ["read_replica", "nonvoter", "zone", "ap_zone"].into_iter().any(has),
        }
    }
}

#[derive(Deserialize)]
struct Configuration {
    #[serde(rename = "Servers")]
    servers: Option<Vec<RaftServer>>,
}

impl Agent {
    /// The addresses in this server's Raft configuration. It needs no token, and no leader.
    pub async fn raft_peers(&self) -> Result<Vec<String>, ConsulError> {
        self.with_token(None).list("/v1/status/peers", "no right").await
    }

    /// The leader's Raft configuration.
    pub async fn raft_servers(&self) -> Result<Vec<RaftServer>, ConsulError> {
        Ok(self.get::<Configuration>(CONFIGURATION, "operator:read").await?.servers.unwrap_or_default())
    }

    /// This server's own Raft configuration. It needs no leader.
    pub async fn own_raft_servers(&self) -> Result<Vec<RaftServer>, ConsulError> {
        let configuration: Configuration =
            self.get(format!("{CONFIGURATION}?stale"), "operator:read").await?;
        Ok(configuration.servers.unwrap_or_default())
    }

    /// Consul silently leaves out the nodes that the token may not read. An agent always knows itself, so none at all
    /// is a refusal.
    pub async fn members(&self) -> Result<Vec<Member>, ConsulError> {
        let reply = self.call(&Call::get("/v1/agent/members", "node:read")).await?;
        let members = reply.json::<Option<Vec<MemberReply>>>()?.unwrap_or_default();
        if reply.is_filtered || members.is_empty() {
            return Err(ConsulError::Denied("node:read"));
        }
        Ok(members.into_iter().map(Member::from).collect())
    }

    /// Consul chooses the voter that is furthest along.
    pub async fn transfer_leadership(&self) -> Result<(), ConsulError> {
        self.write(&Call::new(Method::POST, "/v1/operator/raft/transfer-leader", "operator:write")).await
    }

    pub async fn remove_raft_peer(&self, id: &str) -> Result<(), ConsulError> {
        let path = format!("/v1/operator/raft/peer?id={}", encode(id));
        self.write(&Call::new(Method::DELETE, path, "operator:write")).await
    }
}
