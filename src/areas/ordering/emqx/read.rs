//! Reads EMQX resources, their replicants, their Events and the operator's Deployment.

use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};

use super::events::Events;
use super::facts::Operator;
use super::journal;
use super::resource::EmqxResource;
use crate::areas::ordering::workloads::{INSTANCE, ROLE, RawPod, RawSet};
use crate::client::kube::{Filter, Kube, KubeError};
use crate::inventory::lease;
use crate::model::{Kind, Reading};

const KNOWN_APIS: [&str; 3] = ["v2", "v2beta1", "v2alpha1"];

/// The API's version if it is an unknown one, and the resources.
pub async fn list_resources(
    kube: &Kube,
    namespace: Option<&str>,
) -> (Option<String>, Reading<Vec<EmqxResource>>) {
    let version = match kube.choose_version(Kind::EMQX, &KNOWN_APIS).await {
        Ok(Some(version)) => version,
        other => return (None, other.map(|_| None).into()),
    };
    let emqx_resources = match kube.list(Kind::EMQX, namespace, &Filter::default()).await {
        // The group's first version has no kind `EMQX`.
        Err(error) if error.is_not_found() => Reading::Absent,
        listed => Reading::of(listed),
    };
    (Some(version).filter(|version| !KNOWN_APIS.contains(&version.as_str())), emqx_resources)
}

pub fn of_role(instance: &str, role: &str) -> Filter {
    Filter::labels(
        [(INSTANCE, instance), (ROLE, role)]
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect(),
    )
}

pub async fn read_replicants(
    kube: &Kube,
    resource: &EmqxResource,
) -> Result<(Vec<RawSet>, Vec<RawPod>), KubeError> {
    if !resource.has_replicants() {
        return Ok((Vec::new(), Vec::new()));
    }
    let name = resource.name();
    let (namespace, labels) = (name.namespace.as_deref(), of_role(&name.name, "replicant"));
    let (sets, pods) = tokio::try_join!(
        kube.list::<ReplicaSet>(Kind::ReplicaSet, namespace, &labels),
        kube.list(Kind::Pod, namespace, &labels)
    )?;
    Ok((sets.into_iter().map(RawSet::from).collect(), pods))
}

/// Events and Leases only add evidence, so failed reads are ignored.
pub async fn read_events_and_lease(kube: &Kube, resource: &mut EmqxResource) {
    let name = resource.name();
    resource.events = Events::read(kube, &name, resource.metadata.uid.as_deref().unwrap_or_default()).await;
    if resource.annotation(journal::ANNOTATION).is_some() {
        let namespace = name.namespace.as_deref().unwrap_or_default();
        resource.is_attended = lease::is_held(kube, namespace, &journal::lease_for(&name)).await;
    }
}

/// The operator's Deployment. It may be relabelled or forbidden, so no check depends on finding it.
pub async fn read_operator(kube: &Kube) -> Option<Operator> {
    let named = Filter::label("app.kubernetes.io/name", "emqx-operator");
    let deployments: Vec<Deployment> = kube.list(Kind::Deployment, None, &named).await.ok()?;
    let operators = deployments.into_iter().map(|deployment| {
        let containers = deployment.spec.and_then(|spec| spec.template.spec).unwrap_or_default().containers;
        let image =
            containers.into_iter().filter_map(|c| c.image).find(|image| image.contains("emqx-operator"));
        let tag =
            image.as_deref().and_then(|image| image.split('@').next()?.rsplit('/').next()?.split_once(':'));
        Operator {
            version: tag.map(|(_, tag)| tag.trim_start_matches('v').to_owned()),
            is_running: deployment.status.and_then(|status| status.available_replicas) > Some(0),
        }
    });
    operators.max_by_key(|operator| operator.is_running)
}
