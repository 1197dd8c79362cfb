//! The settings that Consul persists, and then prefers to its config at every later start.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::ObjectRef;

/// The initial management token and the node ID are not among them: a start does apply those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Persisted {
    GossipKey,
    /// One that was ever set through the API, as the chart's init job does, wins over the config.
    AgentToken,
    Autopilot,
    ConfigEntries,
    ConnectCa,
}

/// A ConfigMap or Secret that gives the servers some of these settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PersistedSource {
    pub source: ObjectRef,
    pub settings: BTreeSet<Persisted>,
    /// It gives them something else too.
    pub is_mixed: bool,
}

impl Persisted {
    /// `key` is in lower case, with dots.
    pub fn of(key: &str, persists_tokens: bool) -> Option<Self> {
        match key.split('.').collect::<Vec<_>>().as_slice() {
            ["encrypt"] => Some(Self::GossipKey),
            ["autopilot", ..] => Some(Self::Autopilot),
            ["config_entries", "bootstrap", ..] => Some(Self::ConfigEntries),
            ["connect", "ca_provider" | "ca_config", ..] => Some(Self::ConnectCa),
            ["acl_token" | "acl_agent_token" | "acl_agent_master_token" | "acl_replication_token"]
            | [
                "acl",
                "tokens",
                "agent"
                | "agent_master"
                | "agent_recovery"
                | "config_file_service_registration"
                | "default"
                | "dns"
                | "replication",
            ] => persists_tokens.then_some(Self::AgentToken),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::GossipKey => "the gossip key",
            Self::AgentToken => "an agent's token",
            Self::Autopilot => "autopilot",
            Self::ConfigEntries => "config_entries.bootstrap",
            Self::ConnectCa => "the Connect CA's config",
        }
    }

    /// How to apply the setting, since a restart does not.
    pub fn instead(self) -> &'static str {
        match self {
            Self::GossipKey => {
                "The keyring wins over the config. From a shell in a server's pod, install the new key, use it, and \
                 remove the old one (keyring -install, -use, -remove)."
            }
            Self::AgentToken => {
                "A persisted token wins over the config. From a shell in each server's pod, set the new one (acl \
                 set-agent-token)."
            }
            Self::Autopilot => {
                "Raft holds autopilot's settings. Change them there (operator autopilot set-config)."
            }
            Self::ConfigEntries => {
                "A bootstrap entry is made only if it does not exist. Write the changed one (config write)."
            }
            Self::ConnectCa => "Raft holds the Connect CA's config. Change it there (connect ca set-config).",
        }
    }

    /// The arguments of `consul` that show what is in force. Those that change it would put a secret in an exec's
    /// arguments, and so in audit logs.
    pub fn show_arguments(self) -> Option<&'static [&'static str]> {
        match self {
            Self::GossipKey => Some(&["keyring", "-list"]),
            Self::Autopilot => Some(&["operator", "autopilot", "get-config"]),
            Self::ConnectCa => Some(&["connect", "ca", "get-config"]),
            Self::AgentToken | Self::ConfigEntries => None,
        }
    }
}
