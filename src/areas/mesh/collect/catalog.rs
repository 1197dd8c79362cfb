//! The catalog's instances whose pods are gone. Each pod is asked for after the catalog was read, so one that is not
//! there has ended, unless it runs in another cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Node, Pod};

use super::injectors::Injectors;
use crate::areas::mesh::facts::{Part, StaleService};
use crate::client::clock::elapsed;
use crate::client::consul::Instance;
use crate::client::kube::Kube;
use crate::consul::Round;
use crate::consul::pods::{MeshPod, Progress};
use crate::consul::timers::RECONNECT;
use crate::inventory::timers::SLOW_START;
use crate::inventory::{PodState, events};
use crate::model::text::count;
use crate::model::{Grace, Kind, ObjectRef, Problem};

/// A further run finds the rest, once these are repaired.
const MAX_PODS: usize = 200;

/// An installation's StatefulSet, and the instances in its catalog.
pub type Catalog = (ObjectRef, Vec<Instance>);

enum Fate {
    Runs,
    /// The pod has been gone for this long, if an Event tells.
    Gone(Option<Duration>),
    Elsewhere,
}

pub(super) async fn read(round: &Round, injectors: &Injectors) -> Result<Vec<Catalog>, Problem> {
    let read = super::agents(round, injectors).await?.into_iter().map(async |(installation, agent)| {
        match agent.pod_instances().await {
            Ok(instances) => Ok((installation.stateful_set(), instances)),
            Err(error) => Err(round.session(installation).await.explain(error)),
        }
    });
    join_all(read).await.into_iter().collect()
}

pub async fn stale(
    kube: &Kube,
    catalogs: &[Catalog],
    pods: &[MeshPod],
    namespace: Option<&str>,
) -> Part<StaleService> {
    let live = pods.iter().filter(|pod| pod.progress != Progress::Stopping).map(|pod| &pod.replica);
    let live: BTreeMap<_, _> =
        live.map(|one| ((one.pod.namespace.as_deref(), one.pod.name.as_str()), &one.uid)).collect();
    let nodes: BTreeSet<&(String, String)> = pods.iter().filter_map(|pod| pod.node.as_ref()).collect();
    let mut suspects = BTreeMap::<_, Vec<&Instance>>::new();
    for (servers, one) in catalogs.iter().flat_map(|(servers, all)| all.iter().map(move |one| (servers, one)))
    {
        let is_held = live
            .get(&(Some(&*one.namespace), &*one.pod))
            .is_some_and(|uid| one.pod_uid.as_ref().is_none_or(|own| own == *uid));
        if let Some(service) =
            one.service.as_ref().filter(|_| !is_held && namespace.is_none_or(|own| own == one.namespace))
        {
            let node = (one.node.trim_end_matches("-virtual").to_owned(), one.node_address.clone());
            suspects
                .entry((
                    !nodes.contains(&node),
                    servers,
                    Kind::Service.named(&one.namespace, service),
                    &one.pod,
                    node,
                ))
                .or_default()
                .push(one);
        }
    }
    let mut part = Part::<StaleService>::default();
    let mut foreign = suspects.keys().skip(MAX_PODS).filter(|(is_unknown, ..)| *is_unknown).count();
    let read = suspects.iter().take(MAX_PODS).filter_map(|(key, all)| Some((key, *all.first()?, all)));
    let read = read.map(async |((is_unknown, servers, service, _, node), first, all)| {
        (*servers, service, first, all, fate(kube, first, is_unknown.then_some(node)).await)
    });
    for (servers, service, first, all, fate) in join_all(read).await {
        let gone_for = match fate {
            Ok(Fate::Gone(gone_for)) => gone_for,
            Ok(Fate::Runs) => continue,
            Ok(Fate::Elsewhere) => {
                foreign += 1;
                continue;
            }
            Err(problem) => {
                part.unread.push(problem);
                continue;
            }
        };
        // The controller fails an instance's check at once, and keeps it for as long as its pod may take to stop.
        let is_passing = all.iter().any(|one| one.is_passing);
        let grace = gone_for
            .map_or(Grace::NONE, |time| Grace::new(time, if is_passing { RECONNECT } else { SLOW_START }));
        let (pods, instances) =
            (vec![first.pod.clone()], all.iter().map(|one| (one.node.clone(), one.id.clone())).collect());
        add(
            &mut part.items,
            StaleService {
                service: service.clone(),
                servers: servers.clone(),
                pods,
                instances,
                is_passing,
                grace,
            },
        );
    }
    part.notes.extend((foreign > 0).then(|| {
        format!("Consul's catalog has {} on nodes that this cluster does not have. They may be another cluster's, and were not judged.", count(foreign, "pod"))
    }));
    part
}

/// A Service has one entry. Instances that are overdue displace those that may still go by themselves.
fn add(all: &mut Vec<StaleService>, new: StaleService) {
    match all.iter_mut().find(|old| (&old.service, &old.servers) == (&new.service, &new.servers)) {
        None => all.push(new),
        Some(old) if old.grace.is_running() == new.grace.is_running() => {
            old.pods.extend(new.pods);
            old.instances.extend(new.instances);
            old.is_passing |= new.is_passing;
        }
        Some(old) if old.grace.is_running() => *old = new,
        Some(_) => {}
    }
}

/// `node` is the name and address of its node, unless a pod of this cluster is known to run there.
async fn fate(kube: &Kube, instance: &Instance, node: Option<&(String, String)>) -> Result<Fate, Problem> {
    let name = Kind::Pod.named(&instance.namespace, &instance.pod);
    let is_it = |pod: &Pod| {
        !pod.has_ended() && instance.pod_uid.as_ref().is_none_or(|uid| pod.metadata.uid.as_ref() == Some(uid))
    };
    if kube.get::<Pod>(&name).await?.is_some_and(|pod| is_it(&pod)) {
        return Ok(Fate::Runs);
    }
    let events = events::about(kube, &name).await?;
    let gone_for = events.last().and_then(events::last_seen).map(|at| elapsed(at, kube.clock().now()));
    // Two clusters may well have pods and nodes of the same names.
    let was_here = events
        .iter()
        .any(|event| instance.pod_uid.is_some() && event.involved_object.uid == instance.pod_uid);
    let Some((node, address)) = node.filter(|_| !was_here) else { return Ok(Fate::Gone(gone_for)) };
    let node = match kube.get::<Node>(&Kind::Node.cluster_wide(node)).await {
        Err(error) if error.is_forbidden() => None,
        node => node?,
    };
    let mut addresses = node.and_then(|node| node.status?.addresses).into_iter().flatten();
    Ok(if addresses.any(|own| own.address == *address) { Fate::Gone(gone_for) } else { Fate::Elsewhere })
}
