//! Lists the pods that need an installation's ACLs: those of its namespace, and its mesh's in every namespace.

use std::cell::RefCell;
use std::rc::Rc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use tokio::sync::OnceCell;

use super::Round;
use super::release::{self, GATEWAY_LABEL};
use crate::client::Cluster;
use crate::client::kube::{Filter, Kube, KubeError};
use crate::consul::Installation;
use crate::consul::acl::consumer::{AclConsumer, of_pod};
use crate::inventory::workloads::{LeanPod, pods_without};
use crate::inventory::{PodState, Replica};
use crate::model::{Kind, Problem};

/// The injector puts it on every pod that it adds to the mesh.
pub const INJECTED_LABEL: &str = "consul.hashicorp.com/connect-inject-status";

/// The admin port of a pod's first Envoy. Each further sidecar has the next port.
pub const ADMIN_PORT: u16 = 19_000;
const INIT: &str = "consul-connect-inject-init";
const SIDECARS: [&str; 2] = ["consul-dataplane", "envoy-sidecar"];

/// Every pod of an installation's namespace, but for those of the mesh: they may be thousands.
pub async fn beside(kube: &Kube, installation: &Installation) -> Result<Vec<Pod>, KubeError> {
    pods_without(kube, &installation.namespace, INJECTED_LABEL).await
}

#[derive(Default)]
pub struct Consumers {
    pub pods: Vec<AclConsumer>,
    /// Why the mesh's pods in other namespaces are not among them.
    pub unlisted: Option<Problem>,
}

/// A pod that the injector has added to the mesh.
#[derive(Clone, Debug)]
pub struct MeshPod {
    pub replica: Replica,
    /// Its node's name and address.
    pub node: Option<(String, String)>,
    /// The namespace of the servers that it dials, if they are in the cluster.
    pub dials: Option<String>,
    /// The container of each sidecar, and its Envoy's admin port.
    pub sidecars: Vec<(String, u16)>,
    pub progress: Progress,
    /// When it got that far.
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It has yet to get to Consul's init container.
    Starting,
    InInit,
    /// This sidecar is not ready.
    WithoutSidecar(String),
    Running,
    /// It has ended, or is being deleted.
    Stopping,
}

impl MeshPod {
    pub fn of(pod: &Pod) -> Self {
        let (spec, status) = (pod.spec.as_ref(), pod.status.as_ref());
        let is_sidecar = |container: &str| SIDECARS.iter().any(|name| container.starts_with(name));
        let inits = || status.into_iter().flat_map(|status| status.init_container_statuses.iter().flatten());
        let all =
            inits().chain(status.into_iter().flat_map(|status| status.container_statuses.iter().flatten()));
        let mut sidecars = all.filter(|one| is_sidecar(&one.name));
        let is_in_init = inits()
            .find(|one| !one.ready)
            .is_some_and(|one| one.name.starts_with(INIT) || SIDECARS.contains(&one.name.as_str()));
        let progress = match sidecars.find(|one| !one.ready) {
            _ if pod.has_ended() || pod.is_terminating() => Progress::Stopping,
            _ if status.is_none_or(|status| status.pod_ip.is_none()) => Progress::Starting,
            _ if !pod.holds("Initialized") && is_in_init => Progress::InInit,
            _ if !pod.holds("Initialized") => Progress::Starting,
            Some(sidecar) => Progress::WithoutSidecar(sidecar.name.clone()),
            None => Progress::Running,
        };
        let address = spec.and_then(|spec| release::variable(spec, "CONSUL_ADDRESSES"));
        let containers = spec.into_iter().flat_map(release::containers).map(|one| one.name.clone());
        Self {
            replica: Replica::of(pod),
            node: spec.and_then(|spec| spec.node_name.clone().zip(status?.host_ip.clone())),
            dials: address
                .and_then(|address| Some(address.split_once(".svc")?.0.rsplit_once('.')?.1.to_owned())),
            sidecars: containers.filter(|name| is_sidecar(name)).zip(ADMIN_PORT..u16::MAX).collect(),
            progress,
            since: pod.changed_at("Initialized").or(pod.created()).unwrap_or_default(),
        }
    }
}

/// One scan of the mesh's pods in every namespace serves all installations and areas.
#[derive(Default)]
pub struct Census(OnceCell<Result<Scan, KubeError>>);

struct Scan {
    pods: Rc<[MeshPod]>,
    /// Each consumer with the index of its installation. `Round::consumers` moves them out, so it works once for each.
    consumers: RefCell<Vec<(usize, AclConsumer)>>,
}

impl Round {
    pub async fn consumers(&self, installation: &Installation) -> Result<Consumers, Problem> {
        let injected = async {
            if installation.settings.chart_managed {
                self.injected_consumers(installation).await
            } else {
                Ok(Consumers::default())
            }
        };
        let own = async {
            let (pods, gateways) =
                tokio::join!(beside(&self.cluster.kube, installation), self.api_gateway_pods(installation));
            let pods = pods?.into_iter().chain(gateways);
            Ok::<_, KubeError>(pods.filter_map(|pod| of_pod(installation, &pod)).collect::<Vec<_>>())
        };
        let (own, injected) = tokio::join!(own, injected);
        let (mut pods, injected) = (own?, injected?);
        pods.extend(injected.pods);
        Ok(Consumers { pods, unlisted: injected.unlisted })
    }

    /// The API gateways' pods in other namespaces. If the user may not list pods there, the scan of the mesh says so.
    async fn api_gateway_pods(&self, installation: &Installation) -> Vec<Pod> {
        let (kube, filter) = (&self.cluster.kube, Filter::label(GATEWAY_LABEL, "true"));
        let is_elsewhere = |pod: &Pod| pod.metadata.namespace.as_ref() != Some(&installation.namespace);
        let workloads = release::workloads(kube, self.namespace.as_deref()).await.unwrap_or_default();
        if !workloads.iter().any(|one| one.component == release::INJECTOR && one.is_of(installation)) {
            return Vec::new();
        }
        kube.list_where(Kind::Pod, None, &filter, is_elsewhere).await.unwrap_or_default()
    }

    pub async fn mesh_pods(&self, namespace: Option<&str>) -> Result<Rc<[MeshPod]>, KubeError> {
        if namespace.is_none() {
            return Ok(Rc::clone(&self.scan().await?.pods));
        }
        let (kube, filter) = (&self.cluster.kube, Filter::has_label(INJECTED_LABEL));
        Ok(kube.scan(Kind::Pod, namespace, &filter, |LeanPod(pod)| [MeshPod::of(&pod)]).await?.into())
    }

    async fn scan(&self) -> Result<&Scan, KubeError> {
        let of_each = |LeanPod(pod)| {
            let installations = self.installations.items().enumerate();
            let consumers = installations.filter_map(|(index, one)| Some((index, of_pod(one, &pod)?)));
            [(MeshPod::of(&pod), consumers.collect::<Vec<_>>())]
        };
        let everywhere = async || {
            let all =
                self.cluster.kube.scan(Kind::Pod, None, &Filter::has_label(INJECTED_LABEL), of_each).await?;
            let (pods, consumers): (Vec<_>, Vec<_>) = all.into_iter().unzip();
            Ok(Scan { pods: pods.into(), consumers: RefCell::new(consumers.into_iter().flatten().collect()) })
        };
        self.census.0.get_or_init(everywhere).await.as_ref().map_err(KubeError::clone)
    }

    async fn injected_consumers(&self, installation: &Installation) -> Result<Consumers, KubeError> {
        match self.scan().await {
            Ok(Scan { consumers, .. }) => {
                let set = installation.stateful_set();
                let index = self.installations.items().position(|one| one.stateful_set() == set);
                let mut consumers = consumers.borrow_mut();
                let own = consumers.extract_if(.., |(owner, _)| Some(*owner) == index);
                Ok(Consumers { pods: own.map(|(_, pod)| pod).collect(), unlisted: None })
            }
            Err(error) => {
                let (kube, filter) = (&self.cluster.kube, Filter::has_label(INJECTED_LABEL));
                let here = kube.scan(Kind::Pod, Some(&installation.namespace), &filter, |LeanPod(pod)| {
                    of_pod(installation, &pod)
                });
                Ok(Consumers { pods: here.await?, unlisted: Some(error.into()) })
            }
        }
    }
}

/// Lists an installation's consumers outside the audit's round, for a repair or a second look.
pub async fn read_afresh(cluster: &Cluster, installation: &Installation) -> Result<Consumers, Problem> {
    Box::pin(Round::for_repair(cluster, installation).consumers(installation)).await
}
