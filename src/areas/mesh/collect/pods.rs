//! The pods that are in the mesh, and those that should be. Only one that is at fault is read whole.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{OptionFuture, join_all};
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use kube::ResourceExt;
use kube::core::{Expression, Selector, SelectorExt};

use super::injectors::{Hook, Injector, Injectors};
use super::members::Members;
use super::{Extent, catalog};
use crate::areas::mesh::facts::{MeshWorkload, Obstacle, Part, StaleService};
use crate::client::clock::elapsed;
use crate::client::kube::{Filter, Kube, KubeError, Metadata};
use crate::consul::pods::{INJECTED_LABEL, MeshPod, Progress};
use crate::consul::wait::Stuck;
use crate::inventory::failure::Failure;
use crate::inventory::timers::{APPLY, CONTROLLER};
use crate::inventory::{PodState, Replica};
use crate::model::{Kind, ObjectRef, Problem};

const ANNOTATION: &str = "consul.hashicorp.com/";
/// The injector passes these namespaces over, whatever its webhook selects.
const SYSTEM_NAMESPACES: [&str; 2] = ["kube-system", "kube-public"];
/// Further workloads are reported by their pods' status alone.
const MAX_EXPLAINED: usize = 100;

/// A workload, and the first of its pods that is at fault. A pod that was not injected has no progress.
type Entry<'a> = (MeshWorkload, Option<(&'a Replica, Option<&'a Progress>)>);

pub(super) async fn read(
    kube: &Kube,
    extent: Extent<'_>,
    injectors: &Injectors,
    members: &Members,
) -> (Part<MeshWorkload>, Part<StaleService>) {
    let (mut part, mut others) = (members.part(true), Part::<()>::default());
    let Members { pods: Some(pods), namespace, catalogs, .. } = members else {
        return (part, Part::default());
    };
    let find_uninjected = (!injectors.all.is_empty() && injectors.unlisted.is_none())
        .then(|| extent.read(&mut others, async |namespace| uninjected(kube, namespace, injectors).await));
    let (own, uninjected) = (members.own(injectors), OptionFuture::from(find_uninjected).await);
    part.unread.append(&mut others.unread);
    let registered: Option<BTreeSet<(&str, &str)>> = catalogs.as_ref().map(|all| {
        all.iter().flat_map(|(_, instances)| instances).map(|one| (&*one.namespace, &*one.pod)).collect()
    });
    let uninjected = uninjected.flatten().unwrap_or_default();
    let entries = by_workload(kube, &own, registered.as_ref(), &uninjected);
    let (faulty, sound): (Vec<Entry<'_>>, Vec<Entry<'_>>) =
        entries.into_values().partition(|(_, first)| first.is_some());
    let explained = faulty.into_iter().enumerate().map(async |(index, (workload, first))| match first {
        Some(first) if index < MAX_EXPLAINED => Box::pin(explain(kube, injectors, workload, first)).await,
        _ => Ok(workload),
    });
    let (explained, stale) = tokio::join!(
        join_all(explained),
        catalog::stale(kube, catalogs.as_deref().unwrap_or_default(), pods, namespace.as_deref())
    );
    part.items = sound.into_iter().map(|(workload, _)| workload).collect();
    for workload in explained {
        match workload {
            Ok(workload) => part.items.push(workload),
            Err(problem) => extent.record_failure(&mut part, "A pod of the mesh", problem),
        }
    }
    (part, stale)
}

fn by_workload<'a>(
    kube: &Kube,
    pods: &[&'a MeshPod],
    registered: Option<&BTreeSet<(&str, &str)>>,
    uninjected: &'a [(Replica, bool)],
) -> BTreeMap<&'a ObjectRef, Entry<'a>> {
    let (now, mut entries) = (kube.clock().now(), BTreeMap::<_, Entry<'a>>::new());
    let new = |replica: &Replica| (MeshWorkload::new(replica.workload.clone()), None);
    let mut pods = pods.to_vec();
    pods.sort_by_key(|pod| pod.since);
    for pod in pods {
        let (replica, age) = (&pod.replica, elapsed(pod.since, now));
        if pod.progress == Progress::Stopping || (pod.progress == Progress::Starting && age >= CONTROLLER) {
            continue;
        }
        let (workload, first) = entries.entry(&replica.workload).or_insert_with(|| new(replica));
        let name = (replica.pod.namespace.as_deref().unwrap_or_default(), replica.pod.name.as_str());
        let faulty = match pod.progress {
            Progress::Running if registered.is_none_or(|all| all.contains(&name)) => {
                workload.joined += 1;
                continue;
            }
            _ if age < APPLY || pod.progress == Progress::Starting => {
                workload.starting += 1;
                continue;
            }
            Progress::Running => &mut workload.unregistered,
            _ => &mut workload.stuck,
        };
        faulty.push(replica.pod.name.clone());
        // A pod that is stuck says more than one that is only not registered.
        if first.is_none_or(|(_, progress)| {
            progress == Some(&Progress::Running) && pod.progress != Progress::Running
        }) {
            *first = Some((replica, Some(&pod.progress)));
        }
    }
    for (replica, asks) in uninjected {
        let (workload, first) = entries.entry(&replica.workload).or_insert_with(|| new(replica));
        workload.uninjected.push(replica.clone());
        workload.asks |= asks;
        first.get_or_insert((replica, None));
    }
    entries
}

async fn explain(
    kube: &Kube,
    injectors: &Injectors,
    mut workload: MeshWorkload,
    (replica, progress): (&Replica, Option<&Progress>),
) -> Result<MeshWorkload, Problem> {
    let Some(pod) = kube.get::<Pod>(&replica.pod).await?.filter(|pod| !pod.is_terminating()) else {
        // The workload is being rolled, so the next audit judges it.
        return Ok(MeshWorkload { joined: workload.joined, starting: 1, ..MeshWorkload::new(workload.name) });
    };
    let installation = injectors.all.first().and_then(|one| one.installation.as_ref());
    let failure = match progress {
        Some(Progress::InInit) => Some(Failure::read_unready(kube, &replica.pod, &pod).await),
        Some(Progress::WithoutSidecar(sidecar)) => {
            Some(Failure::read_container(kube, &replica.pod, &pod, sidecar).await)
        }
        _ => None,
    };
    workload.why_stuck =
        OptionFuture::from(failure.map(|failure| Stuck::of(kube, installation, &pod, failure))).await;
    if !matches!(progress, Some(Progress::WithoutSidecar(_))) {
        let has_acls =
            injectors.all.iter().any(|one| one.workload.flags("-acl-auth-method").next().is_some());
        workload.obstacle = read_obstacle(kube, &pod, has_acls).await?;
    }
    Ok(workload)
}

pub async fn read_obstacle(kube: &Kube, pod: &Pod, has_acls: bool) -> Result<Option<Obstacle>, KubeError> {
    let services: Vec<Service> =
        kube.list(Kind::Service, pod.metadata.namespace.as_deref(), &Filter::default()).await?;
    Ok(obstacle(pod, &services, has_acls))
}

fn obstacle(pod: &Pod, services: &[Service], has_acls: bool) -> Option<Obstacle> {
    let annotation =
        |name: &str| pod.annotations().get(&format!("{ANNOTATION}{name}")).filter(|value| !value.is_empty());
    let selects = |service: &&Service| {
        let selector =
            service.spec.as_ref().and_then(|spec| spec.selector.as_ref()).filter(|labels| !labels.is_empty());
        selector.is_some_and(|labels| labels.iter().all(|(key, value)| pod.labels().get(key) == Some(value)))
            && service
                .labels()
                .get(&format!("{ANNOTATION}service-ignore"))
                .is_none_or(|value| value != "true")
            && annotation("kubernetes-service").is_none_or(|chosen| *chosen == service.name_any())
    };
    let names: Vec<String> = services.iter().filter(selects).map(ResourceExt::name_any).collect();
    let account = pod
        .spec
        .as_ref()
        .and_then(|spec| spec.service_account_name.clone())
        .unwrap_or_else(|| "default".to_owned());
    match (names.as_slice(), annotation("connect-service")) {
        ([], _) => Some(Obstacle::NoService { account }),
        // A pod with several ports has a Service and an account for each.
        (_, Some(list)) if list.contains(',') => None,
        ([only], asked) => {
            let service = asked.unwrap_or(only).clone();
            (has_acls && service != account).then_some(Obstacle::OtherAccount { account, service })
        }
        _ => Some(Obstacle::SeveralServices(names)),
    }
}

/// The running pods that an injector would take and has not, each with whether it asks for that itself.
async fn uninjected(
    kube: &Kube,
    namespace: Option<&str>,
    injectors: &Injectors,
) -> Result<Vec<(Replica, bool)>, KubeError> {
    let of_pods = injectors.webhooks.iter().filter(|one| one.hook.takes_pods());
    let policies: Vec<(&Injector, &Hook)> = of_pods
        .filter_map(|webhook| {
            Some((injectors.all.iter().find(|one| one.is_behind(&webhook.service))?, &webhook.hook))
        })
        .collect();
    let plain =
        Filter::labels(Expression::DoesNotExist(INJECTED_LABEL.to_owned()).into()).running().metadata_only();
    let candidate = |Metadata { metadata }| {
        let (hook, asks) = policies
            .iter()
            .find_map(|(injector, hook)| Some((*hook, wants_sidecar(injector, hook, &metadata)?)))?;
        Some((Replica::of(&Pod { metadata, ..Pod::default() }), asks, hook))
    };
    let mut found = Vec::new();
    for (replica, asks, hook) in kube.scan(Kind::Pod, namespace, &plain, candidate).await? {
        let own = kube
            .get::<Metadata>(
                &Kind::Namespace.cluster_wide(replica.pod.namespace.as_deref().unwrap_or_default()),
            )
            .await?;
        found.extend(
            own.is_some_and(|own| selects(&hook.namespace_selector, &own.metadata))
                .then_some((replica, asks)),
        );
    }
    Ok(found)
}

/// Whether the injector would take the pod: `Some(true)` by the pod's annotation, `Some(false)` by the injector's default.
fn wants_sidecar(Injector { workload, .. }: &Injector, hook: &Hook, pod: &ObjectMeta) -> Option<bool> {
    let annotation = |name: &str| pod.annotations.as_ref()?.get(name);
    let (namespace, lists) = (pod.namespace.as_deref()?, |flag, names: &[&str]| {
        workload.flags(flag).any(|name| names.contains(&name))
    });
    let is_on = |value: &str| matches!(value, "1" | "t" | "T" | "true" | "True" | "TRUE");
    let asked = annotation(&format!("{ANNOTATION}connect-inject"));
    let is_wanted = asked.map_or_else(|| workload.flags("-default-inject").any(is_on), |value| is_on(value))
        && pod.deletion_timestamp.is_none()
        && annotation(INJECTED_LABEL).or(annotation("kubernetes.io/config.mirror")).is_none()
        && !SYSTEM_NAMESPACES.contains(&namespace)
        && lists("-allow-k8s-namespace", &["*", namespace])
        && !lists("-deny-k8s-namespace", &[namespace])
        && selects(&hook.object_selector, pod);
    is_wanted.then_some(asked.is_some())
}

fn selects(selector: &LabelSelector, object: &ObjectMeta) -> bool {
    Selector::try_from(selector.clone())
        .is_ok_and(|selector| selector.matches(&object.labels.clone().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_pod_needs_one_service_and_with_acls_its_name() {
        let service = |name: &str, app: &str, labels: Value| json!({ "metadata": { "name": name, "labels": labels }, "spec": { "selector": { "app": app } } });
        let (web, other) = (service("web", "web", json!({})), service("other", "web", json!({})));
        let ignored = service("other", "web", json!({ "consul.hashicorp.com/service-ignore": "true" }));
        let account = || "web".to_owned();
        let named = json!({ "consul.hashicorp.com/connect-service": "web" });
        for (services, annotations, has_acls, expected) in [
            (json!([web, ignored]), json!({}), true, None),
            (json!([other]), json!({}), false, None),
            (json!([other]), named, true, None),
            (json!([web, other]), json!({ "consul.hashicorp.com/kubernetes-service": "web" }), true, None),
            (
                json!([service("web", "shop", json!({}))]),
                json!({}),
                true,
                Some(Obstacle::NoService { account: account() }),
            ),
            (
                json!([other]),
                json!({}),
                true,
                Some(Obstacle::OtherAccount { account: account(), service: "other".into() }),
            ),
            (
                json!([web, other]),
                json!({}),
                false,
                Some(Obstacle::SeveralServices(vec![account(), "other".into()])),
            ),
        ] {
            let pod = json!({ "metadata": { "labels": { "app": "web" }, "annotations": annotations }, "spec": { "serviceAccountName": "web", "containers": [] } });
            let services: Vec<Service> = serde_json::from_value(services).unwrap();
            assert_eq!(obstacle(&serde_json::from_value(pod).unwrap(), &services, has_acls), expected);
        }
    }
}
