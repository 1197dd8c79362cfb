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
    /// Instances in the catalog whose pods are gone, as `NODE/ID`.
    DeregisterInstances {
        instances: Vec<String>,
    },
    /// A node that the catalog has under an ID that no agent has any more.
    DeregisterNode {
        node: String,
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
    /// If Consul is bootstrapped already, this file resets its ACLs first.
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

/// All that the rest of the program must know of one operation.
pub(super) struct Profile {
    pub verb: &'static str,
    pub target: String,
    pub least_grade: Grade,
    pub diff: Vec<String>,
    /// The operation that takes it back, or why there is none.
    pub inverse: Result<ConsulOperation, &'static str>,
    /// How to do it by hand. Only an operation that undoes another has one.
    pub command: Option<Command>,
    pub why_not_rehearsed: Option<&'static str>,
}

impl Profile {
    /// It claims nothing: it needs consent, cannot be undone, and is not rehearsed.
    fn new(verb: &'static str, target: String) -> Self {
        let (inverse, why_not_rehearsed) =
            (Err("Consul cannot take it back"), Some("Consul has no dry run of it"));
        Self {
            verb,
            target,
            least_grade: Grade::OptIn,
            diff: Vec::new(),
            inverse,
            command: None,
            why_not_rehearsed,
        }
    }

    /// A write that the overlay can rehearse.
    fn rehearsed(verb: &'static str, target: String, diff: impl IntoIterator<Item = String>) -> Self {
        Self { diff: diff.into_iter().collect(), why_not_rehearsed: None, ..Self::new(verb, target) }
    }

    fn safe_if(self, is_safe: bool) -> Self {
        Self { least_grade: if is_safe { Grade::Safe } else { Grade::OptIn }, ..self }
    }

    fn undone_by(self, inverse: ConsulOperation) -> Self {
        Self { inverse: Ok(inverse), ..self }
    }

    fn final_since(self, why: &'static str) -> Self {
        Self { inverse: Err(why), ..self }
    }
}

impl ConsulOperation {
    #[expect(clippy::too_many_lines, reason = "it is a table, with a row for each operation")]
    pub(super) fn profile(&self, servers: &ObjectRef) -> Profile {
        const OLD_TOKEN: &str = "the old token was not recorded";
        let as_command = |profile, arguments: &[&str]| Profile {
            command: Some(consul_command_in(servers, arguments)),
            ..profile
        };
        let of_rules = |verb, name: &str, sign, rules: &str| {
            Profile::rehearsed(
                verb,
                format!("consul policy {name}"),
                rules.lines().map(|rule| format!("{sign} {rule}")),
            )
        };
        let of_entries = |name: &str, sign, entries: &[PolicyEntry]| {
            let line = |entry: &PolicyEntry| match entry {
                PolicyEntry::Datacenter(name) => format!("{sign} datacenter {name}"),
                PolicyEntry::Rule(rule) => format!("{sign} {rule}"),
            };
            Profile::rehearsed("update", format!("consul policy {name}"), entries.iter().map(line))
        };
        let of_key = |verb, which: &str, line| {
            Profile { diff: vec![line], ..Profile::new(verb, format!("{which} gossip key")) }
                .final_since("the old key was not recorded")
        };
        match self.clone() {
            Self::CreatePolicy { name, rules } => of_rules("create", &name, '+', &rules)
                .safe_if(true)
                .undone_by(Self::DeletePolicy { name, rules }),
            // Tokens link to a policy by its ID, and a new one would get another.
            Self::DeletePolicy { name, rules } => as_command(
                of_rules("delete", &name, '-', &rules),
                &["acl", "policy", "delete", "-name", &name],
            ),
            Self::WidenPolicy { name, datacenters, entries } => {
                of_entries(&name, '+', &entries).undone_by(Self::NarrowPolicy { name, datacenters, entries })
            }
            Self::NarrowPolicy { name, datacenters, entries } => {
                let mut arguments = vec!["acl", "policy", "update", "-name", &name];
                arguments.extend(datacenters.iter().flat_map(|name| ["-valid-datacenter", name]));
                arguments.extend(["-rules", "RULES_WITHOUT_THE_ADDED_LINES"]);
                as_command(of_entries(&name, '-', &entries), &arguments).undone_by(Self::WidenPolicy {
                    name,
                    datacenters,
                    entries,
                })
            }
            Self::CreateToken { accessor, description, policy } => {
                let diff = [format!("+ policy {policy}"), "+ secret <hidden>".to_owned()];
                Profile::rehearsed("create", format!("consul token \"{description}\""), diff)
                    .safe_if(policy != MANAGEMENT_POLICY)
                    .undone_by(Self::DeleteToken { accessor })
            }
            Self::DeleteToken { accessor } => as_command(
                Profile::rehearsed("delete", format!("consul token {accessor}"), []),
                &["acl", "token", "delete", "-id", &accessor],
            ),
            Self::DeleteLoginTokens { accessors } => Profile::rehearsed(
                "delete",
                count(accessors.len(), "consul login token"),
                [format!("- {}", some_of(&accessors))],
            ),
            Self::SetReviewer { method, secret } => {
                let diff = [
                    "- the dead reviewer token <hidden>".to_owned(),
                    format!("+ the token <hidden> and the CA of secret/{secret}"),
                ];
                Profile::rehearsed("update", format!("consul auth method {method}"), diff)
                    .safe_if(true)
                    .final_since(OLD_TOKEN)
            }
            Self::LinkPolicy { role, policy } => {
                Profile::rehearsed("update", format!("consul role {role}"), [format!("+ policy {policy}")])
                    .final_since("the init job's role must keep its policy")
            }
            Self::AssignAgentToken { replaces, .. } => {
                let lost = replaces
                    .then(|| "- the token that it holds, which cannot be read back or restored".to_owned());
                let diff = lost.into_iter().chain(["+ its own token <hidden>".to_owned()]);
                let assign =
                    Profile::rehearsed("assign", format!("agent token of {servers}"), diff).safe_if(true);
                if replaces { assign.final_since(OLD_TOKEN) } else { assign.undone_by(Self::ClearAgentToken) }
            }
            Self::ClearAgentToken => as_command(
                Profile::rehearsed("clear", format!("agent token of {servers}"), []),
                &["acl", "set-agent-token", "agent", ""],
            ),
            Self::Reload => Profile::new("reload", format!("consul in {servers}")),
            Self::TransferLeadership => Profile::new("transfer", format!("the leadership of {servers}")),
            Self::RemoveRaftPeer { node, address } => {
                Profile::new("remove", format!("raft peer {node} ({address})"))
            }
            Self::DeregisterInstances { instances } => Profile::rehearsed(
                "deregister",
                count(instances.len(), "consul service instance"),
                instances.iter().map(|instance| format!("- {instance}")),
            ),
            Self::DeregisterNode { node } => {
                Profile::rehearsed("deregister", format!("consul node {node}"), [])
            }
            Self::InstallGossipKey { fingerprint } => {
                of_key("install", "the new", format!("+ fingerprint {fingerprint}"))
            }
            Self::UseGossipKey { fingerprint } => {
                of_key("use", "the new", format!("+ fingerprint {fingerprint}"))
            }
            Self::RemoveGossipKey { fingerprint } => {
                of_key("remove", "an old", format!("- fingerprint {fingerprint}"))
            }
            Self::Bootstrap { reset_file } => Profile {
                diff: vec![
                    format!("+ {reset_file} on the leader, by exec, if Consul is bootstrapped already"),
                    "+ a management token <hidden>".to_owned(),
                ],
                ..Profile::new("bootstrap", format!("the ACLs of {servers}"))
            },
            Self::GeneratePeeringToken { peering } => {
                Profile::new("generate", format!("a token for consul peering {peering}"))
                    .safe_if(true)
                    .final_since("it has cancelled the token before it")
            }
            Self::EstablishPeering { peering } => Profile {
                why_not_rehearsed: Some("it would spend the token"),
                ..Profile::new("establish", format!("consul peering {peering}"))
                    .safe_if(true)
                    .final_since("the token is spent")
            },
            Self::DeletePeering { peering } => {
                Profile::rehearsed("delete", format!("consul peering {peering}"), [])
            }
        }
    }
}
