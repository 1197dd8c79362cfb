//! Finds installations. The StatefulSet is enough: no Helm record is needed, and no name is guessed.

use futures::future::join_all;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use kube::core::Selector;
use serde::de::IgnoredAny;
use strum::IntoEnumIterator;

use super::config::Config;
use super::installation::prefix_of;
use super::vault::{self, VaultPaths};
use super::{
    CONTAINER, Credential, Installation, PodSummary, RESET_ANNOTATION, ServerPod, Settings, Source,
    TokenRole, consul_container, provided,
};
use crate::client::kube::{Filter, Kube, KubeError};
use crate::inventory::volumes::{self, Layout, Volume, normalised};
use crate::inventory::workloads::pods_matching;
use crate::inventory::{PodState, Trouble, flux};
use crate::model::{Kind, ObjectRef, Reading};

/// Real clusters have at most seven. This keeps a mistyped `replicas` from filling the memory.
const MAX_SERVERS: i32 = 100;

/// The installations in one namespace or in all, of those that `wanted` accepts by StatefulSet.
pub async fn discover(
    kube: &Kube,
    namespace: Option<&str>,
    wanted: impl Fn(&ObjectRef) -> bool,
) -> Result<Vec<Installation>, KubeError> {
    let sets = server_sets(kube, namespace).await?;
    let sets: Vec<ServerSet<'_>> = sets.iter().filter_map(ServerSet::recognise).collect();
    let chosen = sets.iter().filter(|set| wanted(&Kind::StatefulSet.named(set.namespace, set.name)));
    Ok(join_all(chosen.map(|set| describe(kube, set, &sets))).await)
}

/// The StatefulSets that run Consul's servers.
pub async fn server_sets(kube: &Kube, namespace: Option<&str>) -> Result<Vec<StatefulSet>, KubeError> {
    kube.list_where(Kind::StatefulSet, namespace, &Filter::label("component", "server"), runs_servers).await
}

pub(super) async fn pods_of(kube: &Kube, set: &StatefulSet) -> Result<Vec<core::Pod>, KubeError> {
    let selector = set.spec.as_ref().and_then(|spec| Selector::try_from(spec.selector.clone()).ok());
    pods_matching(kube, set.metadata.namespace.as_deref().unwrap_or_default(), selector.unwrap_or_default())
        .await
}

/// The installation of this StatefulSet, or of this pod of one.
pub async fn of_servers(kube: &Kube, servers: &ObjectRef) -> Result<Option<Installation>, KubeError> {
    let name = match servers.name.rsplit_once('-') {
        Some((set, _)) if servers.kind == Kind::Pod => set,
        _ => &servers.name,
    };
    Ok(discover(kube, servers.namespace.as_deref(), |set| set.name == name).await?.into_iter().next())
}

/// One server's pod as it is now.
pub async fn read_pod(kube: &Kube, pod: &ObjectRef) -> ServerPod {
    let found = Reading::from(kube.get::<core::Pod>(pod).await);
    ServerPod { name: pod.name.clone(), pod: found.map(|pod| summarise(&pod)) }
}

/// Whether this StatefulSet runs Consul's servers.
pub fn runs_servers(set: &StatefulSet) -> bool {
    set.labels().get("component").is_some_and(|name| name == "server") && ServerSet::recognise(set).is_some()
}

/// Whether the pod's containers see other processes, so that process 1 is not their own program.
pub fn shares_processes(pod: &core::PodSpec) -> bool {
    [pod.host_pid, pod.share_process_namespace].contains(&Some(true))
}

/// The parts of a StatefulSet that runs Consul's servers.
struct ServerSet<'a> {
    object: &'a StatefulSet,
    namespace: &'a str,
    name: &'a str,
    spec: &'a k8s_openapi::api::apps::v1::StatefulSetSpec,
    pod: &'a core::PodSpec,
    container: &'a core::Container,
}

impl<'a> ServerSet<'a> {
    fn recognise(set: &'a StatefulSet) -> Option<Self> {
        let spec = set.spec.as_ref()?;
        let pod = spec.template.spec.as_ref()?;
        let mut labels = spec.template.metadata.as_ref()?.labels.as_ref()?.iter();
        labels.find(|(key, value)| {
            matches!((key.as_str(), value.as_str()), ("hasDNS", "true") | ("chart", "consul-helm"))
        })?;
        Some(Self {
            object: set,
            namespace: set.metadata.namespace.as_deref()?,
            name: set.metadata.name.as_deref()?,
            container: consul_container(pod)?,
            spec,
            pod,
        })
    }

    fn vault(&self) -> VaultPaths {
        VaultPaths::of(self.spec.template.metadata.as_ref().and_then(|meta| meta.annotations.as_ref()))
    }

    fn ca(&self) -> Source {
        let volume = self.pod.volumes.iter().flatten().find(|volume| volume.name == "consul-ca-cert");
        match volume.and_then(|volume| volume.secret.as_ref()) {
            Some(core::SecretVolumeSource { secret_name: Some(name), items, .. }) => {
                let key = items.iter().flatten().next().map_or("tls.crt", |item| &item.key);
                Source::Secret { name: name.clone(), key: key.to_owned() }
            }
            _ if self.vault().has(vault::CA) => Source::Vault,
            _ => Source::Unknown,
        }
    }

    fn prefix(&self) -> &'a str {
        prefix_of(self.name)
    }

    fn generated_secret(&self) -> String {
        format!("{}-bootstrap-acl-token", self.prefix())
    }

    fn token(&self, settings: &Settings) -> (Source, TokenRole) {
        let (variable, vault_file, role) = match settings.primary() {
            Some(_) => ("ACL_REPLICATION_TOKEN", vault::REPLICATION_TOKEN, TokenRole::Replication),
            None => ("ACL_BOOTSTRAP_TOKEN", vault::BOOTSTRAP_TOKEN, TokenRole::Provided),
        };
        let env = self.container.env.iter().flatten().find(|env| env.name == variable);
        match env.and_then(|env| env.value_from.as_ref()?.secret_key_ref.as_ref()) {
            Some(secret) => (Source::Secret { name: secret.name.clone(), key: secret.key.clone() }, role),
            None if self.vault().has(vault_file) => (Source::Vault, role),
            None if role == TokenRole::Replication => (Source::Unknown, role),
            None => (
                Source::Secret { name: self.generated_secret(), key: "token".to_owned() },
                TokenRole::Generated,
            ),
        }
    }

    fn release(&self) -> Option<&'a String> {
        self.spec.template.metadata.as_ref()?.labels.as_ref()?.get("release")
    }

    fn partition(&self) -> Option<i32> {
        self.spec.update_strategy.as_ref()?.rolling_update.as_ref()?.partition
    }

    fn pod_names(&self) -> impl Iterator<Item = String> {
        let first = self.spec.ordinals.as_ref().and_then(|ordinals| ordinals.start).unwrap_or(0);
        let replicas = self.spec.replicas.unwrap_or(1).min(MAX_SERVERS);
        (first..first.saturating_add(replicas)).map(|n| format!("{}-{n}", self.name))
    }
}

async fn read_servers(kube: &Kube, set: &ServerSet<'_>) -> Vec<ServerPod> {
    let pods = pods_of(kube, set.object).await;
    let pod_named = |name: &str| match &pods {
        Ok(pods) => pods
            .iter()
            .find(|pod| pod.metadata.name.as_deref() == Some(name))
            .map_or(Reading::Absent, |pod| Reading::Found(summarise(pod))),
        Err(error) => Reading::Unreadable(error.clone().into()),
    };
    set.pod_names().map(|name| ServerPod { pod: pod_named(&name), name }).collect()
}

async fn describe(kube: &Kube, set: &ServerSet<'_>, all: &[ServerSet<'_>]) -> Installation {
    let generated = Kind::Secret.named(set.namespace, &set.generated_secret());
    let layout = Layout::of(set.namespace, set.pod, &[]);
    let config = Config::of(set.container, &layout);
    let (servers, contents, generated) = tokio::join!(
        read_servers(kube, set),
        volumes::fetch(kube, config.sources()),
        kube.get::<IgnoredAny>(&generated)
    );
    let mut settings = config.settings(&contents);
    settings.renames_node |= set.pod.host_network == Some(true);
    let data = layout.mount_of(CONTAINER, &normalised(settings.data_dir()));
    let (token, token_role) = set.token(&settings);
    let neighbours = all.iter().filter(|other| other.namespace == set.namespace).map(ServerSet::prefix);
    let longer_prefixes =
        neighbours.filter(|prefix| prefix.len() > set.prefix().len() && prefix.starts_with(set.prefix()));
    let annotations = set.object.annotations();
    let mut installation = Installation {
        namespace: set.namespace.to_owned(),
        name: set.name.to_owned(),
        service: set.spec.service_name.clone().unwrap_or_else(|| set.name.to_owned()),
        keeps_data: data.is_some_and(|mount| mount.volume != Volume::Scratch),
        shares_processes: shares_processes(set.pod),
        settings,
        ca: set.ca(),
        token,
        token_role,
        vault: set.vault(),
        token_doubt: None,
        flux: flux::release_of(&set.object.metadata),
        is_out_of_scope: false,
        unfinished_reset: annotations.get(RESET_ANNOTATION).cloned(),
        rotations: Credential::iter().filter(|one| annotations.contains_key(&one.annotation())).collect(),
        release: set.release().cloned(),
        longer_prefixes: longer_prefixes.map(str::to_owned).collect(),
        partition: set.partition().unwrap_or(0),
        // Chart 1.0 is recognised by its gRPC port, which moved from 8503 to 8502.
        addressed_by_ip: port(set.container, "grpc") == Some(8502),
        servers,
    };
    if token_role == TokenRole::Generated && matches!(generated, Ok(None)) {
        match provided::find(kube, &installation).await {
            Ok(Some(source)) => (installation.token, installation.token_role) = (source, TokenRole::Provided),
            _ if !installation.settings.chart_managed => installation.token = Source::Unknown,
            // Newer charts name a provided token in the servers' spec, so there an unreadable Job does not matter.
            Err(problem) if !installation.addressed_by_ip => installation.token_doubt = Some(problem),
            _ => {}
        }
    }
    installation
}

fn summarise(pod: &core::Pod) -> PodSummary {
    let status = pod.status.as_ref();
    let container = pod.spec.as_ref().and_then(consul_container);
    let consul = pod.container(CONTAINER);
    let running = consul.and_then(|consul| consul.state.as_ref()?.running.as_ref());
    let trouble = match running {
        _ if pod.is_terminating() => Some(Trouble::Terminating),
        Some(_) => None,
        None => Trouble::of(pod).or(Some(Trouble::Pending)),
    };
    PodSummary {
        uid: pod.metadata.uid.clone().unwrap_or_default(),
        ip: status.and_then(|status| status.pod_ip.clone()),
        host_ip: status.and_then(|status| status.host_ip.clone()),
        created: pod.created(),
        started: pod.running_since(CONTAINER),
        trouble,
        has_restarted: consul.is_some_and(|consul| consul.restart_count > 0),
        is_terminating: pod.is_terminating(),
        ready: consul.is_some_and(|consul| consul.ready),
        has_readiness_probe: container.is_some_and(|container| container.readiness_probe.is_some()),
        unready_since: pod.changed_at("Ready").filter(|_| !pod.is_ready()),
        ready_since: pod.changed_at("Ready").filter(|_| pod.is_ready()),
        http_port: container.and_then(|container| port(container, "http")),
        https_port: container.and_then(|container| port(container, "https")),
    }
}

fn port(container: &core::Container, name: &str) -> Option<u16> {
    let port = container.ports.iter().flatten().find(|port| port.name.as_deref() == Some(name))?;
    port.container_port.try_into().ok()
}
