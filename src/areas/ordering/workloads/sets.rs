//! Sets and pods. Each is reduced as its page of the list arrives, so that a large cluster fits in memory.

use std::time::Duration;

use k8s_openapi::api::apps::v1::{ReplicaSet, StatefulSet};
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::Deserialize;

use super::Workloads;
use crate::areas::ordering::claims::ClaimPlan;
use crate::areas::ordering::config::consul;
use crate::areas::ordering::config::mentions::{self, NamedPath};
use crate::areas::ordering::emqx::facts::{Generation, RoleKind};
use crate::areas::ordering::emqx::plain;
use crate::areas::ordering::facts::{
    ConsulConfig, ConsulState, Leftover, Program, Set, SetPod, Strategy, Template,
};
use crate::client::kube::{FIELD_MANAGER, last_write};
use crate::consul::{consul_container, runs_servers, shares_processes};
use crate::inventory::rollout::{HOLD_ANNOTATION, REVISION_LABEL, rolls_from};
use crate::inventory::volumes::{Layout, Sources};
use crate::inventory::{
    PodState, Trouble, all_containers, all_statuses, controller_of, controller_reference, probe_budget,
    sync_tool,
};
use crate::model::{Kind, ObjectRef, Reading};

pub const INSTANCE: &str = "apps.emqx.io/instance";
pub const ROLE: &str = "apps.emqx.io/db-role";
const RELOADERS: [&str; 3] = ["reloader", "wave.pusher.com/", "configmap-reload"];

#[derive(Clone, Default, PartialEq)]
pub struct Spec {
    pub layout: Layout,
    /// Consul's or EMQX's container, for its flags and variables.
    pub main: Option<Box<core::Container>>,
    /// The absolute paths in each container's variables and arguments.
    pub named_paths: Vec<NamedPath>,
}

#[derive(Clone, Deserialize)]
#[serde(from = "StatefulSet")]
pub struct RawSet {
    /// The set's facts, without those that depend on its pods and its sources.
    pub set: Set,
    pub spec: Spec,
    pub selector: LabelSelector,
    first_ordinal: usize,
    pub claims: ClaimPlan,
}

#[derive(Clone, Deserialize)]
#[serde(from = "core::Pod")]
pub struct RawPod {
    pub owner: Option<ObjectRef>,
    pod: SetPod,
    spec: Spec,
}

impl Spec {
    fn of(namespace: &str, pod: Option<&core::PodSpec>, claims: &[&str]) -> Self {
        let Some(pod) = pod else { return Self::default() };
        // EMQX may have a Consul agent beside it.
        let main = plain::container(pod).or_else(|| consul_container(pod));
        Self {
            layout: Layout::of(namespace, pod, claims),
            main: main.cloned().map(Box::new),
            named_paths: Vec::new(),
        }
    }
}

impl From<StatefulSet> for RawSet {
    fn from(object: StatefulSet) -> Self {
        let is_consul = runs_servers(&object);
        let (metadata, spec, status) =
            (object.metadata, object.spec.unwrap_or_default(), object.status.unwrap_or_default());
        let plan = ClaimPlan::of(&metadata, &spec);
        let claims: Vec<&str> = plan.templates.iter().map(String::as_str).collect();
        let mut raw = Self::new(Kind::StatefulSet, &metadata, spec.replicas, &spec.template, &claims);
        raw.set.strategy =
            rolls_from(&spec).map_or(Strategy::OnDelete, |partition| Strategy::Rolling { partition });
        raw.set.leftover = leftover(&metadata);
        raw.set.min_ready = Duration::from_secs(count(spec.min_ready_seconds, 0) as u64);
        raw.set.is_ordered = spec.pod_management_policy.as_deref() != Some("Parallel");
        raw.set.revision =
            status.update_revision.filter(|_| status.observed_generation == metadata.generation);
        if is_consul {
            let has_checksum = raw.set.has_checksum;
            let shares_processes = spec.template.spec.as_ref().is_some_and(shares_processes);
            let config = ConsulConfig { has_checksum, shares_processes, ..ConsulConfig::default() };
            raw.set.program = Program::Consul(Box::new(ConsulState { config, ..ConsulState::default() }));
        }
        let pod = spec.template.spec.as_ref();
        if let (Program::Other, Some(container)) = (&raw.set.program, pod.and_then(plain::container)) {
            raw.set.program = Program::PlainEmqx { container: container.name.clone() };
        }
        raw.spec.named_paths = pod.map(mentions::in_spec).unwrap_or_default();
        Self {
            claims: plan,
            selector: spec.selector,
            first_ordinal: count(spec.ordinals.and_then(|ordinals| ordinals.start), 0),
            ..raw
        }
    }
}

impl From<ReplicaSet> for RawSet {
    fn from(object: ReplicaSet) -> Self {
        let spec = object.spec.unwrap_or_default();
        Self::new(Kind::ReplicaSet, &object.metadata, spec.replicas, &spec.template.unwrap_or_default(), &[])
    }
}

impl RawSet {
    pub fn new(
        kind: Kind,
        metadata: &ObjectMeta,
        replicas: Option<i32>,
        template: &core::PodTemplateSpec,
        claims: &[&str],
    ) -> Self {
        let created = metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
        let annotations = metadata.annotations.iter().flatten().map(|(key, _)| key.as_str());
        let containers =
            template.spec.iter().flat_map(|spec| &spec.containers).map(|container| container.name.as_str());
        let set = Set {
            name: kind.of(metadata),
            read_at: created,
            created,
            changed: last_write(metadata, "/f:spec").map_or(created, |write| write.at),
            program: generation(metadata).map_or(Program::Other, Program::Emqx),
            replicas: count(replicas, 1),
            strategy: Strategy::Rolling { partition: 0 },
            is_ordered: false,
            revision: None,
            template: Template::default(),
            pods: Reading::Skipped,
            sources: Sources::default(),
            operator: controller_reference(metadata).map(|owner| owner.kind.clone()),
            sync_tool: sync_tool(metadata),
            has_reloader: annotations
                .chain(containers)
                .any(|name| RELOADERS.iter().any(|mark| name.contains(mark))),
            has_checksum: template
                .metadata
                .iter()
                .flat_map(|metadata| &metadata.annotations)
                .flatten()
                .any(|(key, _)| key.contains("checksum") || key.ends_with("hash")),
            left_claims: Reading::Absent,
            unmounted_files: Vec::new(),
            added: Layout::default(),
            min_ready: Duration::ZERO,
            leftover: None,
            stall: None,
        };
        let spec =
            Spec::of(metadata.namespace.as_deref().unwrap_or_default(), template.spec.as_ref(), claims);
        Self { set, spec, selector: LabelSelector::default(), first_ordinal: 0, claims: ClaimPlan::default() }
    }

    /// The EMQX resource that it belongs to.
    pub fn resource(&self) -> Option<ObjectRef> {
        let instance = &self.set.generation()?.instance;
        Some(ObjectRef { kind: Kind::EMQX, name: instance.clone(), ..self.set.name.clone() })
    }

    pub fn sources<'a>(&'a self, workloads: &'a Workloads) -> impl Iterator<Item = &'a ObjectRef> {
        let own = workloads.pods_of(&self.set.name).iter();
        self.spec.layout.sources().chain(own.flat_map(|raw| raw.spec.layout.sources()))
    }

    pub fn pod_name(&self, index: usize) -> String {
        format!("{}-{}", self.set.name.name, self.first_ordinal + index)
    }

    /// The pods that it would have if all were well, for a check with no cluster.
    pub fn ideal_pods(&self) -> Vec<RawPod> {
        let pod = |index: usize| RawPod {
            owner: Some(self.set.name.clone()),
            pod: SetPod {
                name: self.pod_name(index),
                revision: self.set.revision.clone(),
                is_ready: true,
                containers_ready: true,
                ..SetPod::default()
            },
            spec: self.spec.clone(),
        };
        // The first and the last stand for those between.
        let ends = [0, self.set.replicas.saturating_sub(1)];
        ends.into_iter().take(self.set.replicas).map(pod).collect()
    }

    pub fn facts(&self, workloads: &Workloads) -> Set {
        let sources = Sources::of(self.sources(workloads), &workloads.contents);
        let (template, config) = self.template(&self.spec, workloads);
        let pod = |raw: &RawPod| {
            let ordinal = raw.pod.name.rsplit('-').next().and_then(|ordinal| ordinal.parse::<usize>().ok());
            let own = self.set.is_old(&raw.pod).then(|| {
                let (mut own, _) = self.template(&raw.spec, workloads);
                if matches!(self.set.program, Program::Other) {
                    own.files = mentions::files(
                        &own.layout,
                        &template.layout,
                        &sources,
                        &workloads.contents,
                        raw.pod.created,
                    );
                }
                own
            });
            SetPod {
                index: ordinal.unwrap_or(0).saturating_sub(self.first_ordinal),
                template: own,
                ..raw.pod.clone()
            }
        };
        let mut pods: Vec<SetPod> = workloads.pods_of(&self.set.name).iter().map(pod).collect();
        pods.sort_by_key(|pod| pod.index);
        let program = config.map_or_else(
            || self.set.program.clone(),
            |config| Program::Consul(Box::new(ConsulState { config, ..ConsulState::default() })),
        );
        let current = workloads
            .pods_of(&self.set.name)
            .iter()
            .filter(|raw| self.set.revision.is_some() && !self.set.is_old(&raw.pod));
        let newest = current.max_by_key(|raw| raw.pod.created);
        Set {
            added: newest.map(|raw| raw.spec.layout.beyond(&self.spec.layout)).unwrap_or_default(),
            read_at: workloads.now,
            program,
            pods: workloads.pods.as_ref().map(|_| pods),
            template,
            sources,
            ..self.set.clone()
        }
    }

    fn template(&self, spec: &Spec, workloads: &Workloads) -> (Template, Option<ConsulConfig>) {
        let layout = spec.layout.clone();
        match (&spec.main, &self.set.program) {
            (Some(container), Program::Consul(known)) => {
                let (files, config, unread) = consul::read(container, &layout, &workloads.contents);
                let ConsulConfig { has_checksum, shares_processes, .. } = known.config;
                let config = ConsulConfig { has_checksum, shares_processes, ..config };
                (Template { layout, files, unread }, Some(config))
            }
            (Some(container), Program::PlainEmqx { .. }) => {
                let namespace = self.set.name.namespace.as_deref().unwrap_or_default();
                (plain::template(namespace, container, layout, &workloads.contents), None)
            }
            _ => (Template { layout, ..Template::default() }, None),
        }
    }
}

impl From<core::Pod> for RawPod {
    fn from(object: core::Pod) -> Self {
        let metadata = &object.metadata;
        let namespace = metadata.namespace.as_deref().unwrap_or_default();
        let created = object.created().unwrap_or_default();
        let containers = || object.spec.iter().flat_map(all_containers);
        let started = all_statuses(&object)
            .filter_map(|one| Some((one.name.clone(), object.running_since(&one.name)?)));
        let pod = SetPod {
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone().unwrap_or_default(),
            revision: label(metadata, REVISION_LABEL).map(str::to_owned),
            created,
            is_ready: object.is_ready(),
            containers_ready: object.holds("ContainersReady") || object.is_ready(),
            is_terminating: object.is_terminating(),
            since: object.changed_at("Ready").unwrap_or(created),
            trouble: Trouble::of(&object),
            started: started.collect(),
            deadline: metadata.deletion_timestamp.as_ref().map(|time| time.0),
            start_allowance: containers().map(start_allowance).max().unwrap_or_default(),
            images_run: containers()
                .filter(|spec| object.container(&spec.name).is_some_and(has_run))
                .filter_map(|spec| spec.image.clone())
                .collect(),
            ..SetPod::default()
        };
        let owner = controller_of(metadata);
        Self { owner, pod, spec: Spec::of(namespace, object.spec.as_ref(), &[]) }
    }
}

fn start_allowance(container: &core::Container) -> Duration {
    let delay = container
        .readiness_probe
        .iter()
        .map(|probe| Duration::from_secs(count(probe.initial_delay_seconds, 0) as u64));
    container.startup_probe.iter().map(probe_budget).chain(delay).max().unwrap_or_default()
}

fn has_run(container: &core::ContainerStatus) -> bool {
    [&container.state, &container.last_state].into_iter().flatten().any(|state| {
        state.running.is_some()
            || state.terminated.as_ref().is_some_and(|end| end.reason.as_deref() != Some("StartError"))
    })
}

fn leftover(metadata: &ObjectMeta) -> Option<Leftover> {
    if metadata.annotations.as_ref().is_some_and(|all| all.contains_key(HOLD_ANNOTATION)) {
        return Some(Leftover::HeldRollout);
    }
    let managers = || metadata.managed_fields.iter().flatten().map(|entry| entry.manager.as_deref());
    let is_shared = managers().any(|name| name == Some(FIELD_MANAGER))
        && managers().any(|name| name != Some(FIELD_MANAGER));
    is_shared.then_some(Leftover::OwnedFields)
}

fn generation(metadata: &ObjectMeta) -> Option<Generation> {
    Some(Generation {
        instance: label(metadata, INSTANCE)?.to_owned(),
        role: if label(metadata, ROLE)? == "core" { RoleKind::Core } else { RoleKind::Replicant },
        hash: label(metadata, "apps.emqx.io/pod-template-hash").map(str::to_owned),
    })
}

fn label<'a>(metadata: &'a ObjectMeta, name: &str) -> Option<&'a str> {
    metadata.labels.as_ref()?.get(name).map(String::as_str)
}

fn count(number: Option<i32>, default: usize) -> usize {
    number.map_or(default, |number| number.try_into().unwrap_or(0))
}
