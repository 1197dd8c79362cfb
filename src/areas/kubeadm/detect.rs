//! Did kubeadm make this cluster? Tokens, CoreDNS and `cluster-info` are no evidence: other installers have them too.

use futures::future::join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::facts::{ApiServer, Kubeadm, is_managed_by};
use super::grants::GrantId;
use super::{SYSTEM, config};
use crate::client::kube::{Filter, Kube, Metadata};
use crate::inventory::PodState;
use crate::model::{Kind, Problem, Reading};

const ENDPOINT: &str = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";
/// The bindings whose names identify kubeadm: one from each phase that writes RBAC.
const IDENTIFYING_GRANTS: [GrantId; 3] = [GrantId::Admins, GrantId::ReadConfig, GrantId::FileRequests];

/// The first facts about a kubeadm cluster.
pub async fn detect(kube: &Kube) -> Reading<Kubeadm> {
    let (api_servers, cluster_config) =
        (Filter::label("component", "kube-apiserver"), config::cluster_object());
    let kubelet_config = Kind::ConfigMap.named(SYSTEM, config::KUBELET);
    let bindings = IDENTIFYING_GRANTS.map(|id| id.grant(config::KUBELET).binding);
    let (pods, cluster, kubelet, bindings) = tokio::join!(
        kube.list::<Pod>(Kind::Pod, Some(SYSTEM), &api_servers),
        kube.get::<ConfigMap>(&cluster_config),
        kube.get::<ConfigMap>(&kubelet_config),
        join_all(bindings.iter().map(|binding| kube.get::<Metadata>(binding)))
    );
    let api_servers = Reading::of(pods).map(|pods| pods.iter().filter_map(api_server).collect::<Vec<_>>());
    let (cluster, kubelet) = (Reading::from(cluster), Reading::from(kubelet));

    let named = bindings.iter().flatten().flatten().map(|binding| &binding.metadata);
    let named: Vec<&ObjectMeta> = named.chain(cluster.found().map(|map| &map.metadata)).collect();
    let mut marked = named.iter().copied().chain(kubelet.found().map(|map| &map.metadata));
    let confirmed = api_servers.found().is_some_and(|servers| !servers.is_empty())
        || marked.any(|metadata| is_managed_by(metadata, "kubeadm"));
    if !confirmed && named.is_empty() {
        // The `view` role may read these two but no RBAC. Their absence is enough to rule kubeadm out.
        return match cluster.known().and(api_servers.known()) {
            Ok(_) => Reading::Absent,
            Err(problem) => Reading::Unreadable(problem),
        };
    }
    Reading::Found(Kubeadm {
        confirmed,
        api_servers,
        config: cluster.map(|map| config::cluster(&map)),
        kubelet_config_name: config::KUBELET.to_owned(),
        kubelet_config: kubelet.map(|map| config::kubelet(&map)),
        ..Kubeadm::default()
    })
}

/// A caller who can read nothing may be kubeadm's own administrator, whose binding is gone.
pub async fn caller_is_admin(kube: &Kube, problem: &Problem) -> bool {
    problem.is_forbidden()
        && kube
            .caller()
            .await
            .is_ok_and(|user| user.groups.iter().flatten().any(|g| g == super::grants::ADMIN_GROUP))
}

fn api_server(pod: &Pod) -> Option<ApiServer> {
    let spec = pod.spec.as_ref()?;
    let image = spec.containers.first().and_then(|container| container.image.as_deref()).unwrap_or_default();
    Some(ApiServer {
        endpoint: pod.metadata.annotations.as_ref()?.get(ENDPOINT)?.clone(),
        version: image.split(':').find_map(config::version),
        node: spec.node_name.clone().unwrap_or_default(),
        node_is_labelled: Reading::Skipped,
        ready_pod: pod.metadata.name.clone().filter(|_| pod.is_ready()),
    })
}
