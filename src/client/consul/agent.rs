//! What an agent tells about itself and its cluster.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::transport::{Call, LEADER};
use super::{Agent, ConsulError};
use crate::client::encode;

const MAX_LINE_LENGTH: usize = 1 << 20;

pub(super) fn version_numbers(version: &str) -> Vec<u32> {
    // Enterprise reports `1.16.1+ent`.
    version.split(['.', '+']).map_while(|number| number.parse().ok()).collect()
}

/// `/v1/agent/self`, the same for every version of Consul.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentSelf {
    pub node: String,
    pub node_id: String,
    pub version: String,
    pub datacenter: String,
    pub primary_datacenter: Option<String>,
    pub log_level: Option<String>,
    pub default_policy: Option<String>,
    pub persists_tokens: Option<bool>,
    pub coordinates_disabled: bool,
    /// Agents in the LAN pool, with those that have failed or left.
    pub members: u32,
    pub live_members: u32,
    #[serde(skip)]
    pub has_acls: Option<bool>,
    /// Whether a call that no intention names goes through.
    #[serde(skip)]
    pub allows_calls: bool,
}

impl AgentSelf {
    /// Its gateways get a config that Envoy rejects, if a peer has several addresses that are host names.
    pub fn fails_on_several_host_names(&self) -> bool {
        matches!(
            version_numbers(&self.version).as_slice(),
            [1, 14, ..=10] | [1, 15, ..=6] | [1, 16, ..=2] | [1, 17, 0]
        )
    }

    pub fn can_transfer_leadership(&self) -> bool {
        version_numbers(&self.version) >= vec![1, 15]
    }

    /// `DebugConfig` is Consul's internal state, and its fields have moved between versions.
    fn from_reply(reply: &serde_json::Value) -> Option<Self> {
        let first = |pointers: &[&str]| pointers.iter().find_map(|pointer| reply.pointer(pointer));
        let text = |pointers: &[&str]| first(pointers)?.as_str().filter(|s| !s.is_empty()).map(str::to_owned);
        let serf = |key| text(&[&format!("/Stats/serf_lan/{key}")]).and_then(|n| n.parse::<u32>().ok());
        let members = serf("members").unwrap_or(0);
        let default_policy =
            text(&["/DebugConfig/ACLResolverSettings/ACLDefaultPolicy", "/DebugConfig/ACLDefaultPolicy"]);
        let has_acls = first(&["/DebugConfig/ACLResolverSettings/ACLsEnabled", "/DebugConfig/ACLsEnabled"])
            .and_then(serde_json::Value::as_bool);
        let of_calls = text(&["/DebugConfig/DefaultIntentionPolicy"])
            .or(default_policy.clone().filter(|_| has_acls != Some(false)));
        Some(Self {
            allows_calls: of_calls.is_none_or(|policy| policy == "allow"),
            node: text(&["/Config/NodeName"])?,
            node_id: text(&["/Config/NodeID"]).unwrap_or_default(),
            version: text(&["/Config/Version"]).unwrap_or_default(),
            datacenter: text(&["/Config/Datacenter"])?,
            primary_datacenter: text(&["/Config/PrimaryDatacenter", "/DebugConfig/PrimaryDatacenter"]),
            log_level: text(&["/DebugConfig/Logging/LogLevel", "/DebugConfig/LogLevel"]),
            default_policy,
            persists_tokens: first(&[
                "/DebugConfig/ACLTokens/EnablePersistence",
                "/DebugConfig/ACLEnableTokenPersistence",
            ])
            .and_then(serde_json::Value::as_bool),
            coordinates_disabled: first(&["/DebugConfig/DisableCoordinates"]).is_some_and(|off| off == true),
            has_acls,
            members,
            live_members: members
                .saturating_sub(serf("failed").unwrap_or(0))
                .saturating_sub(serf("left").unwrap_or(0)),
        })
    }
}

/// Autopilot's view of the servers.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Health {
    pub healthy: bool,
    pub failure_tolerance: usize,
    pub servers: Option<Vec<ServerHealth>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ServerHealth {
    pub address: String,
    pub healthy: bool,
    pub voter: bool,
}

impl Agent {
    /// The leader's address, as far as this agent knows just now. It needs no token.
    pub async fn leader(&self) -> Result<Option<String>, ConsulError> {
        // Newer versions reject an unknown token even where none is needed.
        let address: String = self.uncached().with_token(None).get(LEADER, "no right").await?;
        Ok(Some(address).filter(|address| !address.is_empty()))
    }

    /// A consistent read, which the leader answers only once a majority has confirmed it. It needs no token.
    pub async fn confirm_leader(&self) -> Result<(), ConsulError> {
        self.probe_catalog("consistent").await
    }

    /// Whether a server of that datacenter answers through this one.
    pub async fn ask_datacenter(&self, name: &str) -> Result<(), ConsulError> {
        self.probe_catalog(&format!("dc={}", encode(name))).await
    }

    /// Asks for a made-up node, with no token. A refusal is an answer too.
    async fn probe_catalog(&self, query: &str) -> Result<(), ConsulError> {
        match self
            .with_token(None)
            .call(&Call::get(format!("/v1/catalog/node/aclctl?{query}"), "no right"))
            .await
        {
            Err(error) if !error.is_refusal() => Err(error),
            _ => Ok(()),
        }
    }

    /// Every datacenter that is federated with this one, and this one. It needs no token.
    pub async fn datacenters(&self) -> Result<Vec<String>, ConsulError> {
        self.with_token(None).get("/v1/catalog/datacenters", "no right").await
    }

    pub async fn describe(&self) -> Result<AgentSelf, ConsulError> {
        AgentSelf::from_reply(&self.get("/v1/agent/self", "agent:read").await?).ok_or(ConsulError::NotFound)
    }

    pub async fn health(&self) -> Result<Health, ConsulError> {
        let call = Call::get("/v1/operator/autopilot/health", "operator:read");
        self.call(&Call { answers_with: Some(429), ..call }).await?.json()
    }

    /// The agent's log from now on, at level INFO whatever it is configured to print.
    pub async fn monitor(&self) -> Result<Monitor, ConsulError> {
        let call = Call::get("/v1/agent/monitor?loglevel=info&logjson=true", "agent:read");
        Ok(Monitor { response: self.stream(&call).await?, unfinished: Vec::new() })
    }

    /// Consul accepts any string here, and never gives it back.
    pub async fn assign_token(&self, secret: &SecretString) -> Result<(), ConsulError> {
        let body = json!({ "Token": secret.expose_secret() });
        self.write(&Call::put("/v1/agent/token/agent", "agent:write", body)).await
    }
}

pub struct Monitor {
    response: reqwest::Response,
    unfinished: Vec<u8>,
}

impl Monitor {
    /// The next whole lines, or `None` once the stream has ended. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Option<String> {
        self.unfinished.extend_from_slice(&self.response.chunk().await.ok()??);
        let end = self.unfinished.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let end = if self.unfinished.len() - end > MAX_LINE_LENGTH { self.unfinished.len() } else { end };
        let lines: Vec<u8> = self.unfinished.drain(..end).collect();
        Some(String::from_utf8_lossy(&lines).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_of_enterprise_has_all_its_numbers() {
        assert_eq!(["1.16.1", "1.16.1+ent"].map(version_numbers), [[1, 16, 1]; 2]);
    }

    #[test]
    fn leadership_can_be_transferred_from_consul_1_15() {
        for (version, expected) in
            [("1.7.3", false), ("1.14.11", false), ("", false), ("1.15.0", true), ("2.0.0", true)]
        {
            let agent = AgentSelf { version: version.into(), ..AgentSelf::default() };
            assert_eq!(agent.can_transfer_leadership(), expected, "{version}");
        }
    }

    #[test]
    fn old_and_new_layouts_give_the_same_facts() {
        for (version, text) in crate::testing::recorded("agent-self.json") {
            let facts = AgentSelf::from_reply(&text.parse().unwrap()).unwrap();
            let expected = AgentSelf {
                allows_calls: false,
                node: "consul-server-0".into(),
                node_id: facts.node_id.parse::<uuid::Uuid>().unwrap().to_string(),
                version: version.trim_end_matches("-dev").into(),
                datacenter: "dc1".into(),
                primary_datacenter: Some("dc1".into()),
                log_level: Some("INFO".into()),
                default_policy: Some("deny".into()),
                persists_tokens: Some(true),
                coordinates_disabled: false,
                members: 3,
                live_members: 3,
                has_acls: Some(true),
            };
            assert_eq!(facts, expected);
        }
    }

    #[test]
    fn members_that_failed_or_left_are_not_live() {
        let stats = json!({ "serf_lan": { "members": "5", "failed": "1", "left": "1" } });
        let reply = json!({ "Config": { "Datacenter": "dc1", "NodeName": "a" }, "Stats": stats });
        assert_eq!(AgentSelf::from_reply(&reply).unwrap().live_members, 3);
    }

    #[test]
    fn autopilot_reports_the_same_in_old_and_new_consul() {
        for (version, text) in crate::testing::recorded("autopilot-health.json") {
            let health: Health = serde_json::from_str(&text).unwrap();
            let voters = health.servers.iter().flatten().filter(|server| server.healthy && server.voter);
            assert_eq!((health.healthy, health.failure_tolerance, voters.count()), (true, 1, 3), "{version}");
        }
    }
}
