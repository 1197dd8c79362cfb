//! What the checks know of workloads. Of a config, only its keys and the paths that it names are kept.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::config::emqx;
use crate::client::clock::elapsed;
use crate::client::kube::ObjectRef;
use crate::client::{Problem, Reading};
use crate::volumes::{Layout, Mount, Place, Sources};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    /// Without those of `brokers`.
    pub sets: Reading<Vec<Set>>,
    /// Absent where EMQX's operator is not installed.
    pub brokers: Reading<Vec<Emqx>>,
}

/// A StatefulSet, or a ReplicaSet of EMQX's replicants.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Set {
    pub name: ObjectRef,
    pub read_at: Timestamp,
    pub created: Timestamp,
    /// When its spec was last written.
    pub changed: Timestamp,
    pub program: Program,
    pub replicas: usize,
    pub strategy: Strategy,
    /// Its controller goes on only while every pod is Ready.
    pub is_ordered: bool,
    /// `None` until the controller has seen the present spec.
    pub revision: Option<String>,
    pub template: Template,
    pub pods: Reading<Vec<Pod>>,
    pub sources: Sources,
    /// The kind of the resource that controls it.
    pub operator: Option<String>,
    pub sync_tool: Option<String>,
    /// A controller restarts it when its config changes.
    pub has_reloader: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Program {
    Consul(Consul),
    Emqx(Generation),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Strategy {
    Rolling { partition: usize },
    OnDelete,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Template {
    pub layout: Layout,
    /// What its config names.
    pub files: Vec<NamedFile>,
    /// Why some of its config is not known.
    pub unread: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedFile {
    #[serde(flatten)]
    pub place: Place,
    /// The key, flag or variable that names it.
    pub key: String,
    /// Of EMQX's config.
    pub line: Option<usize>,
    /// The ConfigMap or Secret that holds that key.
    pub source: Option<ObjectRef>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Pod {
    pub name: String,
    pub uid: String,
    /// Its ordinal, counted from the set's first.
    pub index: usize,
    pub revision: Option<String>,
    pub created: Timestamp,
    pub is_ready: bool,
    /// A readiness gate or a lost node can keep such a pod from being Ready.
    pub containers_ready: bool,
    pub is_terminating: bool,
    /// When it last became Ready, or ceased to be.
    pub since: Timestamp,
    /// Why it is not running, in the kubelet's or the scheduler's word.
    pub trouble: Option<String>,
    /// By container.
    pub started: BTreeMap<String, Timestamp>,
    /// Its own, where that is not the set's.
    pub template: Option<Template>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Consul {
    pub config: ConsulConfig,
    /// The servers whose log shows a reload after the last change of config.
    pub reloaded: Vec<String>,
    pub quorum: Reading<Quorum>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ConsulConfig {
    pub loads: Vec<Loaded>,
    pub certificates: Vec<ObjectRef>,
    /// The chart's init job manages the ACLs.
    pub manages_acls: bool,
}

/// A ConfigMap or Secret that holds some of Consul's config.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Loaded {
    pub source: ObjectRef,
    /// A running container never sees a change to it.
    pub is_fixed: bool,
    /// It holds some key that a reload does not take in.
    pub needs_restart: bool,
}

/// Autopilot's verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Quorum {
    pub is_healthy: bool,
    pub failure_tolerance: usize,
    /// The pods that are healthy voters at their present address.
    pub voters: Vec<String>,
    pub leader: Option<String>,
}

/// EMQX's operator makes a new set for each template.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Generation {
    pub instance: String,
    pub role: RoleKind,
    pub hash: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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
    /// The version of its API, if that is one which this program does not know.
    pub unknown_api: Option<String>,
    pub roles: Vec<Role>,
    pub sets: Reading<Vec<Set>>,
    pub sources: Sources,
    /// Absent where the operator has recorded nothing, or never pushes a config.
    pub acceptance: Reading<Acceptance>,
    pub is_ready: bool,
    /// The operator pushes no config without it.
    pub cores_ready: bool,
    /// How long the operator takes to retire all old pods, besides their shutdown.
    pub hand_over: Duration,
    pub refusal: Option<Refusal>,
    pub operator: Option<Operator>,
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
    /// Those of the ConfigMap from which a pod boots.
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
    /// No keys are known if one of the two texts cannot be read.
    Differs {
        keys: Vec<String>,
    },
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

impl Set {
    pub fn pods(&self) -> Result<&[Pod], Problem> {
        Ok(self.pods.known()?.map(Vec::as_slice).unwrap_or_default())
    }

    /// `status.currentRevision` would mislead: it stays old under `OnDelete`, and is new after a revert.
    pub fn is_old(&self, pod: &Pod) -> bool {
        self.revision.is_some() && pod.revision != self.revision
    }

    /// Whether the controller will replace this pod by itself.
    pub fn rolls(&self, pod: &Pod) -> bool {
        self.is_old(pod) && matches!(self.strategy, Strategy::Rolling { partition } if pod.index >= partition)
    }

    pub fn template_of<'a>(&'a self, pod: &'a Pod) -> &'a Template {
        pod.template.as_ref().unwrap_or(&self.template)
    }

    pub fn age(&self, time: Timestamp) -> Duration {
        elapsed(time, self.read_at)
    }

    pub fn consul(&self) -> Option<&Consul> {
        if let Program::Consul(consul) = &self.program { Some(consul) } else { None }
    }

    pub fn generation(&self) -> Option<&Generation> {
        if let Program::Emqx(generation) = &self.program { Some(generation) } else { None }
    }
}

impl Pod {
    /// In a state that more time does not end.
    pub fn is_broken(&self) -> bool {
        self.trouble
            .as_deref()
            .is_some_and(|word| !matches!(word, "Pending" | "ContainerCreating" | "PodInitializing"))
    }

    pub fn state(&self) -> &str {
        match &self.trouble {
            _ if self.is_terminating => "Terminating",
            Some(trouble) => trouble,
            None if self.is_ready => "Ready",
            None => "not Ready",
        }
    }
}

impl Emqx {
    pub fn sets(&self) -> Result<&[Set], Problem> {
        Ok(self.sets.known()?.map(Vec::as_slice).unwrap_or_default())
    }

    pub fn pods(&self) -> Result<Vec<(&Set, &Pod)>, Problem> {
        let mut pods = Vec::new();
        for set in self.sets()? {
            pods.extend(set.pods()?.iter().map(|pod| (set, pod)));
        }
        Ok(pods)
    }

    pub fn role_of(&self, set: &Set) -> Option<&Role> {
        self.roles.iter().find(|role| set.generation().is_some_and(|one| one.role == role.kind))
    }

    /// Whether the operator is moving to this set, or has arrived at it.
    pub fn is_update(&self, set: &Set) -> bool {
        let hash = set.generation().and_then(|generation| generation.hash.as_ref());
        self.role_of(set).is_some_and(|role| role.update.as_ref() == hash)
    }

    pub fn has_wanted_mounts(&self, set: &Set) -> bool {
        let is_there = |mount: &Mount| {
            let is_like = |own: &Mount| {
                own.path == mount.path && own.volume.projections() == mount.volume.projections()
            };
            emqx::is_operator_s(mount) || set.template.layout.mounts.iter().any(is_like)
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

    /// An Event from before the last change is about another config.
    pub fn fresh_refusal(&self) -> Option<&Refusal> {
        self.refusal.as_ref().filter(|refusal| refusal.at >= self.changed)
    }
}

impl std::fmt::Display for RoleKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
