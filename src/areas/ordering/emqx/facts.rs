//! What the checks know of an EMQX resource. Of a config, only the keys that may be shown and the paths that it names are kept.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{config, keys};
use crate::areas::ordering::facts::{Set, SetPod, Template};
use crate::inventory::volumes::{Mount, NamedFile, Sources};
use crate::model::{Kind, ObjectRef, Problem, Reading};

/// EMQX's operator makes a new set for each template.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Generation {
    pub instance: String,
    pub role: RoleKind,
    pub hash: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RoleKind {
    Core,
    Replicant,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Emqx {
    pub name: ObjectRef,
    pub read_at: Timestamp,
    /// When its config was last written.
    pub changed: Timestamp,
    /// Its API version, if this program does not know that one.
    pub unknown_api: Option<String>,
    pub roles: Vec<Role>,
    pub sets: Reading<Vec<Set>>,
    /// Why the replicants' sets are missing from `sets`.
    #[serde(default)]
    pub unread_replicants: Option<Problem>,
    pub sources: Sources,
    /// Absent where the operator has recorded nothing, or never pushes a config.
    pub acceptance: Reading<Acceptance>,
    pub is_ready: bool,
    /// The condition `CoreNodesReady`. The operator pushes no config until it holds.
    pub cores_ready: bool,
    /// How long the operator takes to retire all old pods, besides their shutdown.
    pub hand_over: Duration,
    pub refusal: Option<Refusal>,
    /// When the operator last left a change of the dashboard's port out of a config.
    #[serde(default)]
    pub partial_update: Option<Timestamp>,
    pub operator: Option<Operator>,
    /// Set for operator 2.3, which is recognised by its API version or its ConfigMap, since its Deployment may be
    /// unreadable.
    #[serde(default)]
    pub operator_2_3: Option<Recorded>,
    pub journal: Option<Journal>,
    pub sync_tool: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Role {
    pub kind: RoleKind,
    pub replicas: usize,
    /// As the resource asks for it, with the files of the wanted config.
    pub template: Template,
    /// `None` if the accepted config is not known, or cannot be read.
    pub accepted_files: Option<Vec<NamedFile>>,
    /// The files named by the ConfigMap from which a pod boots.
    pub boot_files: Vec<NamedFile>,
    /// The names in `extraVolumes`, if the resource has that list.
    pub extra_volumes: Option<Vec<String>>,
    pub has_extra_mounts: bool,
    pub current: Option<String>,
    pub update: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Acceptance {
    Accepted,
    /// `keys` is empty if either config cannot be parsed.
    Differs {
        keys: Vec<String>,
    },
}

/// Whether the config in operator 2.3's annotation is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Recorded {
    Empty,
    Other,
}

/// The operator's latest Event about the config. Its message can echo values, so only these words are kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    pub at: Timestamp,
    pub reason: String,
    pub key: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operator {
    pub version: Option<String>,
    pub is_running: bool,
}

/// A two-phase repair that has begun.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    pub stage: Stage,
    pub started: Option<Timestamp>,
    /// Where the wanted config is, if it is too large for the annotation.
    pub secret: Option<ObjectRef>,
    /// Who wrote the config last.
    pub manager: Option<String>,
    /// A run has renewed its Lease within the last seconds.
    pub is_attended: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// The resource holds the earlier config.
    SetAside,
    /// It holds the wanted one again.
    Restored,
    /// It holds neither.
    Edited,
    /// The journal is damaged, of a later release, or copied from another object.
    Foreign,
}

impl Emqx {
    pub fn stateful_sets(&self) -> impl Iterator<Item = &Set> {
        self.sets.items().filter(|set| set.name.kind == Kind::StatefulSet)
    }

    pub fn sets(&self) -> Result<&[Set], Problem> {
        Ok(self.sets.known()?.map(Vec::as_slice).unwrap_or_default())
    }

    pub fn pods(&self) -> Result<Vec<(&Set, &SetPod)>, Problem> {
        let mut pods = Vec::new();
        for set in self.sets()? {
            pods.extend(set.pods()?.iter().map(|pod| (set, pod)));
        }
        Ok(pods)
    }

    /// The number of brokers that the resource asks for, in all roles.
    pub fn replicas(&self) -> usize {
        self.roles.iter().map(|role| role.replicas).sum()
    }

    /// Fails if some set or pod could not be read.
    pub fn require_fully_read(&self) -> Result<(), Problem> {
        self.pods()?;
        self.unread_replicants.clone().map_or(Ok(()), Err)
    }

    /// Operator 2.3 treats an empty annotation as a first run: it records the wanted config, and does not push it.
    pub fn is_never_pushed(&self) -> bool {
        self.operator_2_3 == Some(Recorded::Empty) && self.pending_keys().is_ok_and(|keys| keys.is_some())
    }

    /// The pending keys that operator 2.3 never applies: the dashboard's port, through which it reaches EMQX.
    pub fn stripped_keys(&self) -> Vec<&String> {
        let is_stripped = |key: &&String| match (self.partial_update >= Some(self.changed), key.as_str()) {
            (true, key) => keys::is_dashboard_port(key),
            // The Event may have expired. Without it only the HTTP port counts, since the operator does allow HTTPS
            // to be turned on.
            (false, key) => self.operator_2_3.is_some() && key == "dashboard.listeners.http.bind",
        };
        let pending = self.pending_keys().ok().flatten().filter(|_| !self.is_never_pushed());
        pending.into_iter().flatten().filter(is_stripped).collect()
    }

    pub fn role_of(&self, set: &Set) -> Option<&Role> {
        self.roles.iter().find(|role| set.generation().is_some_and(|one| one.role == role.kind))
    }

    /// Whether this set has its role's update revision.
    pub fn is_update(&self, set: &Set) -> bool {
        let hash = set.generation().and_then(|generation| generation.hash.as_ref());
        self.role_of(set).is_some_and(|role| role.update.as_ref() == hash)
    }

    pub fn has_wanted_mounts(&self, set: &Set) -> bool {
        let is_there = |mount: &Mount| {
            let is_like = |own: &Mount| {
                own.path == mount.path && own.volume.projections() == mount.volume.projections()
            };
            config::is_operator_mount(mount) || set.template.layout.mounts.iter().any(is_like)
        };
        self.role_of(set).is_some_and(|role| role.template.layout.mounts.iter().all(is_there))
    }

    /// The keys that are not in force, if the config has not been accepted.
    pub fn pending_keys(&self) -> Result<Option<&[String]>, Problem> {
        Ok(match self.acceptance.known()? {
            Some(Acceptance::Differs { keys }) => Some(keys),
            _ => None,
        })
    }

    /// The refusal, unless it is older than the present config.
    pub fn fresh_refusal(&self) -> Option<&Refusal> {
        self.refusal.as_ref().filter(|refusal| refusal.at >= self.changed)
    }
}
