//! The writes to Consul. A token is named by its accessor, which is no secret.

use serde::{Deserialize, Serialize};

use super::Grade;
use crate::model::text::{count, some_of};
use crate::model::{Command, ObjectRef, consul_command_in};

const MANAGEMENT_POLICY: &str = "global-management";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConsulOperation {
    /// The rules are this tool's own.
    CreatePolicy {
        name: String,
        rules: String,
    },
    DeletePolicy {
        name: String,
        rules: String,
    },
    /// `datacenters` are those from before the change. The old rules are not kept, since a comment in them may hold a
    /// secret.
    WidenPolicy {
        name: String,
        datacenters: Vec<String>,
        entries: Vec<PolicyEntry>,
    },
    NarrowPolicy {
        name: String,
        datacenters: Vec<String>,
        entries: Vec<PolicyEntry>,
    },
    CreateToken {
        accessor: String,
        description: String,
        policy: String,
    },
    DeleteToken {
        accessor: String,
    },
    /// Tokens that logins made for pods which are gone.
    DeleteLoginTokens {
        accessors: Vec<String>,
    },
    /// The new token and CA are those of this Secret. The old token is dead, and is not kept.
    SetReviewer {
        method: String,
        secret: String,
    },
    LinkPolicy {
        role: String,
        policy: String,
    },
    /// `replaces` says that the agent may hold a token already.
    AssignAgentToken {
        accessor: String,
        replaces: bool,
    },
    ClearAgentToken,
    /// One agent reads its config files and certificates again.
    Reload,
    /// The leader makes another voter the leader.
    TransferLeadership,
    RemoveRaftPeer {
        node: String,
        address: String,
    },
    /// A gossip key is named by its fingerprint.
    InstallGossipKey {
        fingerprint: String,
    },
    UseGossipKey {
        fingerprint: String,
    },
    RemoveGossipKey {
        fingerprint: String,
    },
    /// With a reset, if Consul is bootstrapped already.
    Bootstrap {
        reset_file: String,
    },
    GeneratePeeringToken {
        peering: String,
    },
    EstablishPeering {
        peering: String,
    },
    DeletePeering {
        peering: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PolicyEntry {
    Datacenter(String),
    Rule(String),
}

impl ConsulOperation {
    pub(super) fn least_grade(&self) -> Grade {
        match self {
            Self::CreateToken { policy, .. } if policy == MANAGEMENT_POLICY => Grade::OptIn,
            Self::CreatePolicy { .. }
            | Self::CreateToken { .. }
            | Self::SetReviewer { .. }
            | Self::AssignAgentToken { .. }
            | Self::GeneratePeeringToken { .. }
            | Self::EstablishPeering { .. } => Grade::Safe,
            Self::DeletePolicy { .. }
            | Self::WidenPolicy { .. }
            | Self::NarrowPolicy { .. }
            | Self::DeleteToken { .. }
            | Self::DeleteLoginTokens { .. }
            | Self::LinkPolicy { .. }
            | Self::ClearAgentToken
            | Self::RemoveRaftPeer { .. }
            | Self::InstallGossipKey { .. }
            | Self::UseGossipKey { .. }
            | Self::RemoveGossipKey { .. }
            | Self::Reload
            | Self::TransferLeadership
            | Self::Bootstrap { .. }
            | Self::DeletePeering { .. } => Grade::OptIn,
        }
    }

    pub(super) fn inverse(self) -> Option<Self> {
        Some(match self {
            Self::CreatePolicy { name, rules } => Self::DeletePolicy { name, rules },
            Self::WidenPolicy { name, datacenters, entries } => {
                Self::NarrowPolicy { name, datacenters, entries }
            }
            Self::NarrowPolicy { name, datacenters, entries } => {
                Self::WidenPolicy { name, datacenters, entries }
            }
            Self::CreateToken { accessor, .. } => Self::DeleteToken { accessor },
            Self::AssignAgentToken { replaces: false, .. } => Self::ClearAgentToken,
            // A deleted policy has no inverse: tokens link to it by ID, and a new one would get another.
            _ => return None,
        })
    }

    /// For an operation with no inverse.
    pub(super) fn why_final(&self) -> &'static str {
        match self {
            Self::AssignAgentToken { .. } | Self::SetReviewer { .. } => "the old token was not recorded",
            Self::GeneratePeeringToken { .. } => "it has cancelled the token before it",
            Self::EstablishPeering { .. } => "the token is spent",
            Self::InstallGossipKey { .. } | Self::UseGossipKey { .. } | Self::RemoveGossipKey { .. } => {
                "the old key was not recorded"
            }
            Self::LinkPolicy { .. } => "the init job's role must keep its policy",
            _ => "Consul cannot take it back",
        }
    }

    /// The `consul` command for this operation. Only those that undo another have one.
    pub(super) fn command(&self, servers: &ObjectRef) -> Option<Command> {
        let arguments = match self {
            Self::DeletePolicy { name, .. } => vec!["acl", "policy", "delete", "-name", name],
            Self::NarrowPolicy { name, datacenters, .. } => {
                let mut arguments = vec!["acl", "policy", "update", "-name", name];
                arguments.extend(datacenters.iter().flat_map(|name| ["-valid-datacenter", name]));
                arguments.extend(["-rules", "RULES_WITHOUT_THE_ADDED_LINES"]);
                arguments
            }
            Self::DeleteToken { accessor } => vec!["acl", "token", "delete", "-id", accessor],
            Self::ClearAgentToken => vec!["acl", "set-agent-token", "agent", ""],
            _ => return None,
        };
        Some(consul_command_in(servers, &arguments))
    }

    pub(super) fn verb(&self) -> &'static str {
        match self {
            Self::CreatePolicy { .. } | Self::CreateToken { .. } => "create",
            Self::WidenPolicy { .. }
            | Self::NarrowPolicy { .. }
            | Self::SetReviewer { .. }
            | Self::LinkPolicy { .. } => "update",
            Self::DeletePolicy { .. }
            | Self::DeleteLoginTokens { .. }
            | Self::DeleteToken { .. }
            | Self::DeletePeering { .. } => "delete",
            Self::AssignAgentToken { .. } => "assign",
            Self::ClearAgentToken => "clear",
            Self::Reload => "reload",
            Self::TransferLeadership => "transfer",
            Self::RemoveRaftPeer { .. } | Self::RemoveGossipKey { .. } => "remove",
            Self::InstallGossipKey { .. } => "install",
            Self::UseGossipKey { .. } => "use",
            Self::Bootstrap { .. } => "bootstrap",
            Self::GeneratePeeringToken { .. } => "generate",
            Self::EstablishPeering { .. } => "establish",
        }
    }

    pub(super) fn target(&self, servers: &ObjectRef) -> String {
        match self {
            Self::CreatePolicy { name, .. }
            | Self::DeletePolicy { name, .. }
            | Self::WidenPolicy { name, .. }
            | Self::NarrowPolicy { name, .. } => format!("consul policy {name}"),
            Self::CreateToken { description, .. } => format!("consul token \"{description}\""),
            Self::DeleteToken { accessor } => format!("consul token {accessor}"),
            Self::AssignAgentToken { .. } | Self::ClearAgentToken => format!("agent token of {servers}"),
            Self::DeleteLoginTokens { accessors } => count(accessors.len(), "consul login token"),
            Self::SetReviewer { method, .. } => format!("consul auth method {method}"),
            Self::LinkPolicy { role, .. } => format!("consul role {role}"),
            Self::TransferLeadership => format!("the leadership of {servers}"),
            Self::Reload => format!("consul in {servers}"),
            Self::RemoveRaftPeer { node, address } => format!("raft peer {node} ({address})"),
            Self::InstallGossipKey { fingerprint }
            | Self::UseGossipKey { fingerprint }
            | Self::RemoveGossipKey { fingerprint } => {
                format!("the gossip key with fingerprint {fingerprint}")
            }
            Self::Bootstrap { .. } => format!("the ACLs of {servers}"),
            Self::GeneratePeeringToken { peering } => format!("a token for consul peering {peering}"),
            Self::EstablishPeering { peering } | Self::DeletePeering { peering } => {
                format!("consul peering {peering}")
            }
        }
    }

    pub(super) fn diff(&self) -> Vec<String> {
        let line = |sign, entry: &PolicyEntry| match entry {
            PolicyEntry::Datacenter(name) => format!("{sign} datacenter {name}"),
            PolicyEntry::Rule(rule) => format!("{sign} {rule}"),
        };
        match self {
            Self::CreatePolicy { rules, .. } => rules.lines().map(|rule| format!("+ {rule}")).collect(),
            Self::DeletePolicy { rules, .. } => rules.lines().map(|rule| format!("- {rule}")).collect(),
            Self::WidenPolicy { entries, .. } => entries.iter().map(|entry| line('+', entry)).collect(),
            Self::NarrowPolicy { entries, .. } => entries.iter().map(|entry| line('-', entry)).collect(),
            Self::CreateToken { policy, .. } => {
                vec![format!("+ policy {policy}"), "+ secret <hidden>".to_owned()]
            }
            Self::AssignAgentToken { accessor, replaces } => {
                let lost = "- the token that it holds, which cannot be read back or restored";
                replaces
                    .then(|| lost.to_owned())
                    .into_iter()
                    .chain([format!("+ accessor {accessor}")])
                    .collect()
            }
            Self::DeleteLoginTokens { accessors } => vec![format!("- {}", some_of(accessors))],
            Self::SetReviewer { secret, .. } => vec![
                "- the dead reviewer token <hidden>".to_owned(),
                format!("+ the token <hidden> and the CA of secret/{secret}"),
            ],
            Self::LinkPolicy { policy, .. } => vec![format!("+ policy {policy}")],
            Self::Bootstrap { reset_file } => vec![
                format!("+ {reset_file} on the leader, by exec, if Consul is bootstrapped already"),
                "+ a management token <hidden>".to_owned(),
            ],
            _ => Vec::new(),
        }
    }

    pub(super) fn why_not_rehearsed(&self) -> Option<&'static str> {
        match self {
            Self::RemoveRaftPeer { .. }
            | Self::InstallGossipKey { .. }
            | Self::UseGossipKey { .. }
            | Self::RemoveGossipKey { .. }
            | Self::Reload
            | Self::TransferLeadership
            | Self::Bootstrap { .. }
            | Self::GeneratePeeringToken { .. } => Some("Consul has no dry run of it"),
            Self::EstablishPeering { .. } => Some("it would spend the token"),
            _ => None,
        }
    }
}
