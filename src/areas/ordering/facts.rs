//! What the checks know of workloads. Of a config, only its keys and the paths that it names are kept.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::applied::Applied;
use super::emqx;
use super::emqx::facts::{Emqx, Generation};
use super::persisted::PersistedSource;
use crate::client::clock::elapsed;
use crate::consul::config::gossip::{GossipKey, KeyState};
use crate::consul::config::{HttpsCertificate, Preflight};
use crate::consul::quorum::Quorum;
use crate::inventory::failure::Failure;
use crate::inventory::volumes::{Image, Layout, NamedFile, Sources, Via};
use crate::inventory::{Replica, Trouble};
use crate::model::{Kind, ObjectRef, Problem, Reading};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    /// The sets that belong to no EMQX resource.
    pub sets: Reading<Vec<Set>>,
    /// Absent where EMQX's operator is not installed.
    #[serde(rename = "brokers")]
    pub emqx_resources: Reading<Vec<Emqx>>,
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
    /// `OrderedReady` pod management: the rollout goes on only while every pod is Ready.
    pub is_ordered: bool,
    /// `None` until the controller has seen the present spec.
    pub revision: Option<String>,
    pub template: Template,
    pub pods: Reading<Vec<SetPod>>,
    pub sources: Sources,
    /// The kind of the resource that controls it.
    pub operator: Option<String>,
    pub sync_tool: Option<String>,
    /// A controller restarts it when its config changes.
    pub has_reloader: bool,
    /// Its template has a checksum, so that a change of its config is followed by a rollout.
    #[serde(default)]
    pub has_checksum: bool,
    /// Claims that no set has any more, and that this one has probably taken the place of.
    #[serde(default = "absent", skip_serializing_if = "Reading::is_absent")]
    pub left_claims: Reading<LeftClaims>,
    /// For a set of EMQX: the files that the shared boot config names, and that this set's template does not mount.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmounted_files: Vec<NamedFile>,
    /// The mounts and references that a pod of the present template has besides the template's: a webhook's.
    #[serde(default, skip_serializing_if = "Layout::is_empty")]
    pub added: Layout,
    /// `minReadySeconds`.
    #[serde(default)]
    pub min_ready: Duration,
    /// What an earlier run of this tool has left on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leftover: Option<Leftover>,
    /// Read only if its rollout seems to wait for a pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stall: Option<Stall>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Leftover {
    /// Its rollout is stopped, by `OnDelete` in the place of its own strategy.
    HeldRollout,
    /// This tool is the manager of some field of its spec.
    OwnedFields,
}

/// Why the pod that a set waits for is not Ready.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stall {
    pub pod: String,
    pub failure: Failure,
    /// Absent if that pod is not of a new template.
    pub previous: Reading<Previous>,
    #[serde(default)]
    pub inference: Option<Inference>,
    /// Further pods that are not Ready, each for another reason.
    #[serde(default)]
    pub others: Vec<(String, Failure)>,
}

/// What the pod's complaint and the objects around it suggest together. It holds no text of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inference {
    /// Completes "Probably …".
    pub cause: String,
    pub cure: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeftClaims {
    pub names: Vec<String>,
    /// The set's own first claim, and when that was made.
    pub successor: String,
    pub since: Timestamp,
}

fn absent<T>() -> Reading<T> {
    Reading::Absent
}

/// The last revision that is known to have run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Previous {
    pub name: String,
    pub number: i64,
    /// An image that it lacks, and that may have run since.
    pub newer_image: Option<String>,
    /// The templates differ only in a checksum of the config or a restart's time, so pods of either load the same.
    #[serde(default)]
    pub differs_only_in_checksum: bool,
    /// Why the new template may not be the cause.
    #[serde(default)]
    pub doubt: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Program {
    Consul(Box<ConsulState>),
    Emqx(Generation),
    /// EMQX with no operator, as its Helm chart installs it.
    PlainEmqx {
        container: String,
    },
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
    /// The files that its config names.
    pub files: Vec<NamedFile>,
    /// Why some of its config is not known.
    pub unread: Option<Problem>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SetPod {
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
    /// The reason that the kubelet or the scheduler gives for it not running.
    pub trouble: Option<Trouble>,
    /// The start time of each running container.
    pub started: BTreeMap<String, Timestamp>,
    /// When its containers should have stopped, if it is being deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Timestamp>,
    /// For how long its probes let it start.
    pub start_allowance: Duration,
    /// The images of its containers that have run.
    #[serde(skip)]
    pub images_run: Vec<String>,
    /// The pod's own template, if it differs from the set's.
    pub template: Option<Template>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ConsulState {
    pub config: ConsulConfig,
    /// By pod.
    pub applied: BTreeMap<String, Applied>,
    /// The servers whose log shows a reload after the last change of config. It counts only for what they do not
    /// report.
    pub reloaded: Vec<String>,
    /// Those whose log shows that they were given a token since then.
    pub token_assigned: Vec<String>,
    pub key_state: Reading<KeyState>,
    pub quorum: Reading<Quorum>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "independent settings of Consul")]
pub struct ConsulConfig {
    pub loads: Vec<Loaded>,
    pub certificates: Vec<ObjectRef>,
    /// The chart's init job manages the ACLs.
    pub manages_acls: bool,
    /// `None` if the config was not read.
    pub preflight: Option<Preflight>,
    pub persisted: Vec<PersistedSource>,
    pub gossip_key: Option<GossipKey>,
    /// `auto_reload_config`.
    pub reloads_itself: bool,
    /// The template has a checksum of the config, so a change that Helm makes is followed by a rollout.
    pub has_checksum: bool,
    /// A server holds its agent token only in memory, so a reload wipes it.
    pub reload_loses_token: bool,
    /// A new server would have none.
    pub restart_loses_token: bool,
    /// The first process of its container is not Consul.
    pub shares_processes: bool,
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

impl ConsulConfig {
    pub fn loaded(&self, source: &ObjectRef) -> Option<&Loaded> {
        self.loads.iter().find(|loaded| loaded.source == *source)
    }

    pub fn https_certificate(&self) -> Option<&HttpsCertificate> {
        self.preflight.as_ref()?.https_certificate.as_ref()
    }

    /// Whether the certificate in this source is the one for the API, which a handshake shows.
    pub fn is_served(&self, source: &ObjectRef) -> bool {
        self.https_certificate().is_some_and(|certificate| certificate.source == *source)
    }
}

impl ConsulState {
    /// Whether this server presents the certificate that its files hold now, if that is known.
    pub fn serves_current_certificate(&self, pod: &SetPod) -> Option<bool> {
        let served = self.applied.get(&pod.name)?.certificate.found()?;
        Some(served.leaf.fingerprint == self.config.https_certificate()?.leaf.fingerprint)
    }
}

impl Set {
    pub fn name_of(&self, pod: &SetPod) -> ObjectRef {
        ObjectRef { kind: Kind::Pod, name: pod.name.clone(), ..self.name.clone() }
    }

    pub fn replica(&self, pod: &SetPod) -> Replica {
        Replica {
            foreign_controller: None,
            pod: self.name_of(pod),
            uid: pod.uid.clone(),
            workload: self.name.clone(),
        }
    }

    pub fn applied(&self, pod: &SetPod) -> Option<&Applied> {
        self.consul()?.applied.get(&pod.name)
    }

    /// When one of the ConfigMaps and Secrets that its template mounts was last written.
    pub fn last_write(&self) -> Option<Timestamp> {
        let mounted = self.template.layout.references.iter().filter(|reference| reference.via == Via::Folder);
        mounted.filter_map(|reference| self.sources.written(&reference.source)).max()
    }

    pub fn pods(&self) -> Result<&[SetPod], Problem> {
        Ok(self.pods.known()?.map(Vec::as_slice).unwrap_or_default())
    }

    /// `status.currentRevision` would mislead: it stays old under `OnDelete`, and is new after a revert.
    pub fn is_old(&self, pod: &SetPod) -> bool {
        self.revision.is_some() && pod.revision != self.revision
    }

    /// Whether the controller will replace this pod by itself.
    pub fn rolls(&self, pod: &SetPod) -> bool {
        self.is_old(pod) && matches!(self.strategy, Strategy::Rolling { partition } if pod.index >= partition)
    }

    pub fn template_of<'a>(&'a self, pod: &'a SetPod) -> &'a Template {
        pod.template.as_ref().unwrap_or(&self.template)
    }

    pub fn age(&self, time: Timestamp) -> Duration {
        elapsed(time, self.read_at)
    }

    pub fn consul(&self) -> Option<&ConsulState> {
        if let Program::Consul(consul) = &self.program { Some(consul) } else { None }
    }

    /// What is known of the container whose config names the template's files.
    pub fn image(&self) -> Image<'_> {
        match &self.program {
            Program::PlainEmqx { container } => Image { container, ..emqx::config::IMAGE },
            _ => crate::consul::config::IMAGE,
        }
    }

    pub fn generation(&self) -> Option<&Generation> {
        if let Program::Emqx(generation) = &self.program { Some(generation) } else { None }
    }
}

impl SetPod {
    /// When this container last started, or else when the pod was made.
    pub fn last_start(&self, container: &str) -> Timestamp {
        self.started.get(container).map_or(self.created, |at| self.created.max(*at))
    }

    /// Whether it is in a state that waiting does not end.
    pub fn is_broken(&self) -> bool {
        self.trouble.as_ref().is_some_and(Trouble::is_broken)
    }

    pub fn state(&self) -> String {
        match &self.trouble {
            _ if self.is_terminating => Trouble::Terminating.to_string(),
            Some(trouble) => trouble.to_string(),
            None => if self.is_ready { "Ready" } else { "not Ready" }.to_owned(),
        }
    }
}
