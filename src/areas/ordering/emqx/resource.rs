//! An EMQX resource, and what its operator has recorded of it.

use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::config::{self, Environment, IMAGE};
use super::events::Events;
use super::facts::{Acceptance, Emqx, Generation, Recorded, Role, RoleKind};
use super::{hocon, journal};
use crate::areas::ordering::facts::{Program, Template};
use crate::areas::ordering::workloads::{RawSet, Workloads};
use crate::client::kube::last_write;
use crate::inventory::sync_tool;
use crate::inventory::volumes::Sources;
use crate::model::{Kind, ObjectRef, Problem, ProblemKind, Reading};

/// Where the operator records the last config that the brokers accepted.
pub const ACCEPTED: &str = "apps.emqx.io/last-emqx-configuration";
/// These versions record it in the ConfigMap alone, and may leave an older annotation behind.
const WITHOUT_ANNOTATION: [&str; 2] = ["2.2.6", "2.2.7"];

const API_OF_2_3: &str = "apps.emqx.io/v2";

/// It has no `Debug`: its config holds passwords.
#[derive(Clone, Default, Deserialize)]
pub struct EmqxResource {
    #[serde(rename = "apiVersion")]
    api_version: Option<String>,
    pub metadata: ObjectMeta,
    spec: Option<Spec>,
    status: Option<Status>,
    /// Why its replicants are not known.
    #[serde(skip)]
    pub unread: Option<Problem>,
    #[serde(skip)]
    pub events: Events,
    #[serde(skip)]
    pub is_attended: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    config: Option<Config>,
    /// The config of operator 2.1, which is immutable.
    bootstrap_config: Option<String>,
    core_template: Option<NodeTemplate>,
    replicant_template: Option<NodeTemplate>,
    update_strategy: Option<Value>,
}

#[derive(Clone, Deserialize)]
struct Config {
    data: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
struct NodeTemplate {
    spec: Option<NodeSpec>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeSpec {
    replicas: Option<i32>,
    extra_volumes: Option<Vec<core::Volume>>,
    extra_volume_mounts: Option<Vec<core::VolumeMount>>,
    env: Option<Vec<core::EnvVar>>,
    env_from: Option<Vec<core::EnvFromSource>>,
    init_containers: Option<Vec<core::Container>>,
    extra_containers: Option<Vec<core::Container>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Option<Vec<Condition>>,
    #[serde(rename = "coreNodesStatus")]
    cores: Option<Revisions>,
    #[serde(rename = "replicantNodesStatus")]
    replicants: Option<Revisions>,
    /// Operator 2.3 always writes it.
    ds_replication: Option<IgnoredAny>,
}

#[derive(Clone, Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Revisions {
    current_revision: Option<String>,
    update_revision: Option<String>,
}

/// The wanted config of a resource as the API gives it.
pub fn config_of(object: &Value) -> &str {
    object.pointer("/spec/config/data").and_then(Value::as_str).unwrap_or_default()
}

impl EmqxResource {
    pub fn name(&self) -> ObjectRef {
        Kind::EMQX.of(&self.metadata)
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(name).map(String::as_str)
    }

    pub fn wanted(&self) -> &str {
        let spec = self.spec.as_ref();
        spec.and_then(|spec| spec.config.as_ref()?.data.as_deref())
            .or(self.bootstrap_config())
            .unwrap_or_default()
    }

    pub fn with_spec_of(self, other: &Self) -> Self {
        let api_version =
            other.api_version.clone().filter(|version| version == API_OF_2_3).or(self.api_version);
        Self { spec: other.spec.clone(), api_version, ..self }
    }

    /// This manifest's resource as it would be just after creation, without any exported annotations or status.
    pub fn as_new(&self) -> Self {
        let metadata = ObjectMeta { annotations: None, ..self.metadata.clone() };
        Self { metadata, spec: self.spec.clone(), ..Self::default() }
    }

    /// The same resource, as it would be with this config.
    pub fn with_config(&self, text: &str) -> Self {
        let config = Some(Config { data: Some(text.to_owned()) });
        Self { spec: Some(Spec { config, ..self.spec.clone().unwrap_or_default() }), ..self.clone() }
    }

    pub fn bootstrap_config(&self) -> Option<&str> {
        self.spec.as_ref()?.bootstrap_config.as_deref()
    }

    pub fn has_replicants(&self) -> bool {
        self.spec.as_ref().is_some_and(|spec| spec.replicant_template.is_some())
    }

    /// Whether its config may be pending, so that its Events and its operator should be read.
    pub fn may_be_pending(&self) -> bool {
        self.annotation(ACCEPTED) != Some(self.wanted()) || self.annotation(journal::ANNOTATION).is_some()
    }

    pub fn sources(&self) -> Vec<ObjectRef> {
        let sets = self.wanted_sets();
        sets.iter()
            .flat_map(|(raw, _)| raw.spec.layout.sources())
            .cloned()
            .chain([self.config_map()])
            .collect()
    }

    /// The last config that the brokers accepted, if one is recorded.
    pub fn accepted<'a>(&'a self, workloads: &'a Workloads) -> Result<Option<&'a str>, Problem> {
        let annotation = self.annotation(ACCEPTED).filter(|_| self.bootstrap_config().is_none());
        // Operator 2.3 stores the wanted config before it is accepted: under this key, and later under `base.hocon`.
        let stored = || Ok(self.stored(workloads, "emqx.conf")?.filter(|text| !text.trim().is_empty()));
        let version = workloads.operator.as_ref().and_then(|operator| operator.version.as_deref());
        let is_after_2_2 = self.status.as_ref().is_some_and(|status| status.ds_replication.is_some());
        match (annotation, version) {
            (None, _) => stored(),
            (_, Some(version)) if WITHOUT_ANNOTATION.contains(&version) => stored(),
            // Either operator 2.2.6 or 2.2.7 left a stale annotation, or the ConfigMap was deleted and recreated from
            // the wanted config.
            (_, None)
                if !is_after_2_2
                    && self.events.refusal.is_none()
                    && !self.is_wanted(annotation)
                    && stored().is_ok_and(|text| self.is_wanted(text)) =>
            {
                let reason =
                    "the operator's annotation and its ConfigMap disagree, and its version is not known";
                Err(Problem::new(reason, "run this as a user who may list Deployments in every namespace"))
            }
            _ => Ok(annotation),
        }
    }

    /// The sets that the operator would make of it, each with EMQX's container.
    pub fn wanted_sets(&self) -> Vec<(RawSet, core::Container)> {
        let roles = [RoleKind::Core].into_iter().chain(self.has_replicants().then_some(RoleKind::Replicant));
        let sets = roles.map(|role| self.wanted_set(role, self.node_spec(role).cloned().unwrap_or_default()));
        sets.filter(|(raw, _)| raw.set.replicas > 0).collect()
    }

    pub fn facts(&self, workloads: &Workloads) -> Emqx {
        let (name, status) = (self.name(), self.status.clone().unwrap_or_default());
        let holds =
            |name| status.conditions.iter().flatten().any(|one| one.r#type == name && one.status == "True");
        let own: Vec<&RawSet> =
            workloads.sets().filter(|raw| raw.resource().as_ref() == Some(&name)).collect();
        let (wanted, accepted) = (hocon::parse(self.wanted()), self.accepted(workloads));
        let parsed = |text: &str| hocon::parse(text).ok().filter(|config| config.partial_at.is_none());
        let accepted_config = accepted.clone().ok().flatten().and_then(parsed);
        let stored = ["base.hocon", "emqx.conf"]
            .map(|key| self.stored(workloads, key).ok().flatten().unwrap_or_default());
        let boot =
            Some(stored.join("\n")).filter(|text| !text.trim().is_empty()).and_then(|text| parsed(&text));

        let role = |(raw, container): (RawSet, core::Container)| {
            let kind = raw.set.generation().map_or(RoleKind::Core, |generation| generation.role);
            let environment = Environment::of(
                name.namespace.as_deref().unwrap_or_default(),
                &container,
                &workloads.contents,
            );
            let files =
                |config: Option<&hocon::Config>| config.map(|config| config::files(config, &environment));
            let revisions = if kind == RoleKind::Core { &status.cores } else { &status.replicants };
            let Revisions { current_revision, update_revision } = revisions.clone().unwrap_or_default();
            let own = self.node_spec(kind);
            Role {
                kind,
                replicas: raw.set.replicas,
                template: Template {
                    layout: raw.spec.layout,
                    files: files(wanted.as_ref().ok()).unwrap_or_default(),
                    unread: unread(&wanted),
                },
                accepted_files: files(accepted_config.as_ref()),
                boot_files: files(boot.as_ref().or(accepted_config.as_ref())).unwrap_or_default(),
                extra_volumes: own
                    .and_then(|spec| spec.extra_volumes.as_ref())
                    .map(|all| all.iter().map(|volume| volume.name.clone()).collect()),
                has_extra_mounts: own.is_some_and(|spec| spec.extra_volume_mounts.is_some()),
                current: current_revision,
                update: update_revision,
            }
        };
        let roles: Vec<Role> = self.wanted_sets().into_iter().map(role).collect();
        let sources = self.sources();
        let write = last_write(&self.metadata, "/f:spec/f:config/f:data");
        // The commits of operator 2.3 that have neither mark treat an empty config and the dashboard as 2.2 does.
        let is_operator_2_3 = self.api_version.as_deref() == Some(API_OF_2_3)
            || self.stored(workloads, "base.hocon").is_ok_and(|text| text.is_some());
        Emqx {
            read_at: workloads.now,
            changed: write.as_ref().map(|write| write.at).unwrap_or_default(),
            unknown_api: workloads.unknown_api.clone(),
            sets: workloads.sets.as_ref().map(|_| own.iter().map(|raw| raw.facts(workloads)).collect()),
            unread_replicants: self.unread.clone(),
            sources: Sources::of(
                sources.iter().chain(own.iter().flat_map(|raw| raw.sources(workloads))),
                &workloads.contents,
            ),
            acceptance: Reading::from(accepted).map(|text| self.compare(text)),
            is_ready: holds("Ready"),
            cores_ready: holds("CoreNodesReady"),
            hand_over: self.hand_over(roles.iter().map(|role| role.replicas).sum()),
            refusal: self.events.refusal.clone(),
            partial_update: self.events.partial_update,
            operator: workloads.operator.clone(),
            operator_2_3: is_operator_2_3.then(|| {
                if self.annotation(ACCEPTED) == Some("") { Recorded::Empty } else { Recorded::Other }
            }),
            journal: journal::summarise(self, write.map(|write| write.manager)),
            sync_tool: sync_tool(&self.metadata),
            roles,
            name,
        }
    }

    fn node_spec(&self, role: RoleKind) -> Option<&NodeSpec> {
        let spec = self.spec.as_ref()?;
        if role == RoleKind::Core { &spec.core_template } else { &spec.replicant_template }
            .as_ref()?
            .spec
            .as_ref()
    }

    fn config_map(&self) -> ObjectRef {
        let name = self.name();
        ObjectRef { kind: Kind::ConfigMap, name: format!("{}-configs", name.name), ..name }
    }

    fn stored<'a>(&self, workloads: &'a Workloads, key: &str) -> Result<Option<&'a str>, Problem> {
        let map = workloads.contents.get(&self.config_map()).map_or(Ok(None), Reading::known)?;
        Ok(map.and_then(|map| map.texts.get(key)).map(String::as_str))
    }

    fn is_wanted(&self, text: Option<&str>) -> bool {
        text.is_some_and(|text| self.compare(text) == Acceptance::Accepted)
    }

    fn compare(&self, accepted: &str) -> Acceptance {
        match (hocon::parse(self.wanted()), hocon::parse(accepted)) {
            _ if accepted == self.wanted() => Acceptance::Accepted,
            (Ok(wanted), Ok(accepted)) => match config::differences(&wanted, &accepted) {
                keys if keys.is_empty() && wanted.partial_at.or(accepted.partial_at).is_none() => {
                    Acceptance::Accepted
                }
                keys => Acceptance::Differs { keys },
            },
            _ => Acceptance::Differs { keys: Vec::new() },
        }
    }

    fn hand_over(&self, pods: usize) -> Duration {
        let strategy = self.spec.as_ref().and_then(|spec| spec.update_strategy.as_ref());
        let seconds = |pointer, by_default| {
            strategy
                .map_or(by_default, |strategy| strategy.pointer(pointer).and_then(Value::as_u64).unwrap_or(0))
        };
        // From operator 2.3, an evacuation first waits for load balancers' health checks. Its CRD supplies the
        // default.
        let each_pod = seconds("/evacuationStrategy/waitHealthCheck", 0)
            .saturating_add(seconds("/evacuationStrategy/waitTakeover", 10));
        let total = seconds("/initialDelaySeconds", 10).saturating_add(each_pod.saturating_mul(pods as u64));
        Duration::from_secs(total.min(86_400))
    }

    fn wanted_set(&self, role: RoleKind, spec: NodeSpec) -> (RawSet, core::Container) {
        let instance = self.name().name;
        let own = config::OWN_FOLDERS.map(|(part, path)| core::VolumeMount {
            name: format!("{instance}-{role}-{part}"),
            mount_path: path.to_owned(),
            ..Default::default()
        });
        let [data, log] = own.clone().map(|mount| mount.name);
        let container = core::Container {
            name: IMAGE.container.to_owned(),
            volume_mounts: Some(
                own.into_iter().chain(spec.extra_volume_mounts.into_iter().flatten()).collect(),
            ),
            env: spec.env,
            env_from: spec.env_from,
            ..Default::default()
        };
        let pod = core::PodSpec {
            containers: [container.clone()]
                .into_iter()
                .chain(spec.extra_containers.into_iter().flatten())
                .collect(),
            init_containers: spec.init_containers,
            volumes: spec.extra_volumes,
            ..Default::default()
        };
        let metadata = ObjectMeta {
            name: Some(format!("{instance}-{role}")),
            namespace: self.metadata.namespace.clone(),
            ..Default::default()
        };
        let template = core::PodTemplateSpec { metadata: None, spec: Some(pod) };
        let claims = [&data, &log, "bootstrap-config", "bootstrap-api-key"];
        let mut raw =
            RawSet::new(Kind::StatefulSet, &metadata, spec.replicas.or(Some(2)), &template, &claims);
        raw.set.program = Program::Emqx(Generation { instance, role, hash: None });
        (raw, container)
    }
}

fn unread(config: &Result<hocon::Config, hocon::SyntaxError>) -> Option<Problem> {
    match config {
        Err(error) => Some(
            Problem::new(format!("spec.config.data has {error}"), "correct it")
                .of_kind(ProblemKind::Unparsed("the syntax of spec.config.data".into())),
        ),
        Ok(config) => config.partial_at.map(|line| {
            let reason = format!(
                "line {line} of spec.config.data includes a file, or substitutes more than a plain value"
            );
            Problem::new(reason, "write it out, so that the files that it names can be checked")
                .of_kind(ProblemKind::Unparsed("what spec.config.data includes".into()))
        }),
    }
}
