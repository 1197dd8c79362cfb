//! One write to Kubernetes or Consul, as a value with no secret in it.
//!
//! A step's line, its diff and its undo all come from this. Records store it, so a variant or a field may be added, and
//! never renamed or removed.

mod consul;
mod field;
mod template;

pub use consul::{ConsulOperation, PolicyEntry};
pub use field::FieldChange;
pub use template::{TemplateDifference, template_differences};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Command, Kind, ObjectRef};

/// The consent that a repair needs, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Grade {
    /// Puts back what is missing, and interrupts nothing that works.
    Safe,
    /// Needs consent of its own.
    OptIn,
    /// The tool only says what to do.
    Manual,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Create {
        object: ObjectRef,
        content: Vec<FieldChange>,
    },
    Patch {
        object: ObjectRef,
        fields: Vec<FieldChange>,
    },
    /// A StatefulSet gets the template of another of its revisions, and `fields` besides. Templates may hold passwords, so
    /// only the revisions' names are kept.
    Revise {
        object: ObjectRef,
        from: String,
        to: String,
        differences: Vec<TemplateDifference>,
        fields: Vec<FieldChange>,
    },
    /// This tool ceases to be the manager of any of its fields.
    Disown {
        object: ObjectRef,
    },
    Delete {
        object: ObjectRef,
        uid: Option<String>,
    },
    Evict {
        pod: ObjectRef,
    },
    /// An exec of `rm`.
    RemoveFile {
        pod: ObjectRef,
        path: String,
    },
    /// An exec that sends SIGHUP to Consul, which then reloads.
    HangUp {
        pod: ObjectRef,
    },
    /// `servers` is the installation's StatefulSet, or the one pod that the operation is about.
    Consul {
        servers: ObjectRef,
        operation: ConsulOperation,
    },
}

impl Change {
    pub fn create(object: &ObjectRef, content: &Value) -> Self {
        Self::Create {
            object: object.clone(),
            content: FieldChange::between(object.kind, &Value::Null, content),
        }
    }

    pub fn patch(object: &ObjectRef, before: &Value, after: &Value) -> Self {
        Self::Patch { object: object.clone(), fields: FieldChange::between(object.kind, before, after) }
    }

    /// `after` has the template of the revision `to`.
    pub fn revise(object: &ObjectRef, [from, to]: [&str; 2], before: &Value, after: &Value) -> Self {
        let template = |object: &Value| object.pointer("/spec/template").cloned().unwrap_or_default();
        let mut fields = FieldChange::between(object.kind, before, after);
        fields.retain(|field| !field.is_under(&["spec", "template"]));
        let differences = template_differences(&template(before), &template(after));
        Self::Revise { object: object.clone(), from: from.to_owned(), to: to.to_owned(), differences, fields }
    }

    pub fn delete(object: &ObjectRef, uid: Option<&str>) -> Self {
        Self::Delete { object: object.clone(), uid: uid.map(str::to_owned) }
    }

    /// The least grade of a repair that may make this change.
    pub fn least_grade(&self) -> Grade {
        match self {
            Self::Patch { object, fields } if fields.iter().any(|field| disrupts(object.kind, field)) => {
                Grade::OptIn
            }
            Self::Create { .. } | Self::Patch { .. } | Self::Disown { .. } => Grade::Safe,
            Self::Revise { .. }
            | Self::Delete { .. }
            | Self::Evict { .. }
            | Self::RemoveFile { .. }
            | Self::HangUp { .. } => Grade::OptIn,
            Self::Consul { servers, operation } => operation.profile(servers).least_grade,
        }
    }

    /// The change that takes this one back. There is none if that would need a secret, or something that is gone.
    pub fn inverse(&self) -> Option<Self> {
        Some(match self.clone() {
            Self::Create { object, .. } => Self::Delete { object, uid: None },
            Self::Patch { object, fields } => Self::Patch {
                object,
                fields: fields.iter().map(FieldChange::inverse).collect::<Option<_>>()?,
            },
            Self::Revise { object, from, to, differences, fields } => Self::Revise {
                object,
                from: to,
                to: from,
                differences: differences.into_iter().map(TemplateDifference::inverse).collect(),
                fields: fields.iter().map(FieldChange::inverse).collect::<Option<_>>()?,
            },
            Self::Disown { .. }
            | Self::Delete { .. }
            | Self::Evict { .. }
            | Self::RemoveFile { .. }
            | Self::HangUp { .. } => {
                return None;
            }
            Self::Consul { servers, operation } => {
                Self::Consul { operation: operation.profile(&servers).inverse.ok()?, servers }
            }
        })
    }

    /// Why `undo` cannot take it back; `None` if it can.
    pub fn why_final(&self) -> Option<&'static str> {
        match self {
            Self::Patch { fields, .. } if fields.iter().all(FieldChange::is_own_annotation) => {
                Some("it is this tool's own mark")
            }
            Self::Patch { fields, .. }
                if fields.iter().any(|field| field.is_under(&["metadata", "finalizers"])) =>
            {
                Some("the deletion has gone ahead")
            }
            _ if self.inverse().is_some() => None,
            Self::Disown { .. } => Some("it changes no value"),
            Self::Create { .. } | Self::Patch { .. } | Self::Revise { .. } => {
                Some("the old value may be secret, and was not recorded")
            }
            Self::Delete { .. } => Some("what it held was not recorded"),
            Self::Evict { .. } => Some("an eviction is final"),
            Self::RemoveFile { .. } | Self::HangUp { .. } => Some("an exec is final"),
            Self::Consul { servers, operation } => operation.profile(servers).inverse.err(),
        }
    }

    /// The command that undoes this change, if one command can.
    pub fn undo(&self) -> Option<Command> {
        match (self, self.inverse()?) {
            (_, Self::Delete { object, .. }) => Some(Command::kubectl(&["delete"]).object(&object)),
            (_, Self::Consul { servers, operation }) => operation.profile(&servers).command,
            (Self::Patch { object, fields }, _) => {
                let can_be_taken_out = !object.kind.holds_secrets()
                    && fields.iter().all(|field| field.removed().is_empty() && !field.is_under(&["status"]))
                    && !fields.iter().all(FieldChange::is_own_annotation);
                let added: Vec<String> = fields.iter().flat_map(FieldChange::added).collect();
                let edit = Command::kubectl(&["edit"]).object(object);
                can_be_taken_out.then(|| edit.comment(&format!("take out {}", added.join("; "))))
            }
            _ => None,
        }
    }

    pub fn verb(&self) -> &'static str {
        match self {
            Self::Create { .. } => "create",
            Self::Patch { .. } | Self::Revise { .. } => "patch",
            Self::Disown { .. } => "disown",
            Self::Delete { .. } => "delete",
            Self::Evict { .. } => "evict",
            Self::RemoveFile { .. } | Self::HangUp { .. } => "exec",
            Self::Consul { servers, operation } => operation.profile(servers).verb,
        }
    }

    /// The object that is written, or through which Consul is reached.
    pub fn object(&self) -> &ObjectRef {
        match self {
            Self::Create { object, .. }
            | Self::Patch { object, .. }
            | Self::Revise { object, .. }
            | Self::Disown { object }
            | Self::Delete { object, .. } => object,
            Self::Evict { pod } | Self::RemoveFile { pod, .. } | Self::HangUp { pod } => pod,
            Self::Consul { servers, .. } => servers,
        }
    }

    pub fn target(&self) -> String {
        match self {
            Self::Consul { servers, operation } => operation.profile(servers).target,
            _ => self.object().in_full(),
        }
    }

    /// Its verb and its target.
    pub fn title(&self) -> String {
        format!("{} {}", self.verb(), self.target())
    }

    /// Lines that start with `+` or `-`.
    pub fn diff(&self) -> Vec<String> {
        match self {
            Self::Create { content: fields, .. } | Self::Patch { fields, .. } => {
                fields.iter().flat_map(FieldChange::lines).collect()
            }
            Self::Delete { uid, .. } => uid.iter().map(|uid| format!("- uid {uid}")).collect(),
            Self::Revise { differences, fields, .. } => differences
                .iter()
                .flat_map(TemplateDifference::lines)
                .chain(fields.iter().flat_map(FieldChange::lines))
                .collect(),
            Self::Evict { .. } | Self::Disown { .. } => Vec::new(),
            Self::HangUp { .. } => vec!["+ the signal HUP, which reloads Consul".to_owned()],
            Self::RemoveFile { path, .. } => vec![format!("- {path}")],
            Self::Consul { servers, operation } => operation.profile(servers).diff,
        }
    }

    /// Why a rehearsal cannot try it in full.
    pub fn why_not_rehearsed(&self) -> Option<&'static str> {
        match self {
            Self::RemoveFile { .. } | Self::HangUp { .. } => Some("an exec has no dry run"),
            Self::Consul { servers, operation } => operation.profile(servers).why_not_rehearsed,
            _ => None,
        }
    }
}

/// Whether the change can interrupt something: a workload's spec restarts or removes pods, and removing a finalizer
/// lets a deletion proceed.
fn disrupts(kind: Kind, field: &FieldChange) -> bool {
    (kind.runs_pods() && field.is_under(&["spec"])) || field.is_under(&["metadata", "finalizers"])
}

#[cfg(test)]
mod tests;
