//! Does all the reading for an audit, and only what the selected checks need.

use std::time::Duration;

use futures::future::join_all;
use serde::de::IgnoredAny;

use super::area::{AnyArea, AnyFacts};
use super::snapshot::ClusterSnapshot;
use super::{CONSUL, Need, Needs, Reach, Registry, Scope, Selection, Snapshot};
use crate::client::{Cluster, Fleet};
use crate::inventory::{Expected, Inventory, installation};
use crate::model::{Kind, ObjectRef, Problem, Reading};

/// An area that lists these declares it, so that the other areas take their part from the same lists.
pub const WORKLOADS: Need = Need("every StatefulSet in scope, and their pods");
/// An area that always asks each server declares it, so that the tunnels are opened early.
pub const CONSUL_SERVERS: Need = Need("a tunnel to each of Consul's servers");

#[derive(Clone)]
pub struct Request {
    pub registry: Registry,
    pub selection: Selection,
    /// `-A` was given, so a narrower audit will not do.
    pub all_namespaces: bool,
    pub observe: Observe,
}

/// How long to watch what a first look leaves undecided.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observe {
    /// `None`: as long as the evidence needs.
    pub limit: Option<Duration>,
    /// Only an accepted write counts, not a quiet log.
    pub prove: bool,
}

/// What an area's collector works with.
#[derive(Clone, Copy)]
pub struct CollectContext<'a> {
    /// Its installations are skipped for a cluster-wide area. A watch reads through its `next_round`.
    pub inventory: &'a Inventory,
    /// Its namespace is the context's own if the others are forbidden.
    pub scope: &'a Scope,
    pub needs: &'a Needs,
    pub observe: Observe,
}

type Collected = Vec<(&'static dyn AnyArea, Box<dyn AnyFacts>)>;

/// Fails only for bad usage. What goes wrong in a cluster is part of the snapshot.
pub async fn collect(fleet: &Fleet, request: &Request) -> Result<Snapshot, Problem> {
    let Request { registry, selection, observe, .. } = request;
    let (needs, scope) = (Needs::of(*registry, selection), selection.scope());
    let areas = registry.areas().filter(|area| needs.has_area(*area));
    let (namespaced, cluster_wide): (Vec<_>, Vec<_>) =
        areas.partition(|area| area.reach() == Reach::Namespaced);
    let rounds: Vec<Cluster> = fleet.clusters.iter().map(Cluster::new_round).collect();
    let read = async |areas: &[&'static dyn AnyArea], inventory: &Inventory, scope: &Scope| -> Collected {
        let context = CollectContext { inventory, scope, needs: &needs, observe: *observe };
        join_all(areas.iter().map(async |area| (*area, area.collect(context).await))).await
    };
    let of_namespaces = async {
        // Find the installations of all contexts first, so that no token is sent before its recipient is known to be
        // unique.
        let found =
            rounds.iter().map(|cluster| find_installations(cluster, request, &needs, !namespaced.is_empty()));
        let found = join_all(found).await;
        let everywhere = found.iter().flat_map(|(inventory, _)| {
            inventory.installations.items().map(|installation| (&inventory.cluster, installation))
        });
        let notes = installation::check_supplied(fleet, &everywhere.collect::<Vec<_>>())?;
        let reads = found.into_iter().map(async |(inventory, mut snapshot)| {
            let scope = Scope {
                namespace: scope.namespace.clone().or(snapshot.confined_to.clone()),
                ..scope.clone()
            };
            for (area, facts) in read(&namespaced, &inventory, &scope).await {
                snapshot.insert(area, facts);
            }
            snapshot
        });
        let mut snapshots = join_all(reads).await;
        snapshots.first_mut().into_iter().for_each(|first| first.notes.clone_from(&notes));
        Ok::<_, Problem>(snapshots)
    };
    let of_clusters = join_all(
        rounds
            .iter()
            .map(async |cluster| read(&cluster_wide, &Inventory::new(cluster.clone()), &scope).await),
    );
    let (snapshots, of_clusters) = tokio::join!(of_namespaces, of_clusters);
    let mut snapshots = snapshots?;
    for ((snapshot, collected), cluster) in snapshots.iter_mut().zip(of_clusters).zip(&rounds) {
        snapshot.unreached = !cluster.kube.was_reached();
        for (area, facts) in collected {
            // An audit that fell back to one namespace leaves out what is cluster-wide, as `-n` does.
            if snapshot.confined_to.is_none()
                || selection.names_area(area)
                || area.matters_when_confined(facts.as_ref())
            {
                snapshot.insert(area, facts);
            }
        }
    }
    snapshots.extend(fleet.unusable.iter().map(|(context, problem)| ClusterSnapshot {
        unreached: true,
        problem: Some(problem.clone()),
        ..ClusterSnapshot::new(*registry, context)
    }));
    Ok(Snapshot::new(selection.flags(), snapshots))
}

async fn find_installations(
    cluster: &Cluster,
    request: &Request,
    needs: &Needs,
    is_wanted: bool,
) -> (Inventory, ClusterSnapshot) {
    let (scope, mut snapshot) =
        (request.selection.scope(), ClusterSnapshot::new(request.registry, &cluster.context));
    let mut inventory = Inventory::new(cluster.clone());
    if !is_wanted {
        return (inventory, snapshot);
    }
    let expected = Expected { workloads: needs.has(WORKLOADS), servers: needs.has(CONSUL_SERVERS) };
    let wanted = |set: &ObjectRef| needs.has(CONSUL) && scope.may_concern(set);
    let namespace = scope.namespace.as_deref();
    let found = match inventory.discover(namespace, expected, wanted).await {
        Err(error) if error.is_forbidden() && namespace.is_none() && !request.all_namespaces => {
            snapshot.confined_to = Some(cluster.namespace.clone());
            inventory.discover(Some(&cluster.namespace), expected, wanted).await
        }
        found => found,
    };
    // A list in a misspelt namespace is empty too, and must not pass for healthy.
    if let (Some(namespace), Ok([])) = (namespace, found.as_deref())
        && let Ok(None) = cluster.kube.get::<IgnoredAny>(&Kind::Namespace.cluster_wide(namespace)).await
    {
        snapshot.problem = Some(Problem::new(format!("namespace {namespace} does not exist"), "check -n"));
    }
    inventory.installations = Reading::of(found).map(|mut installations| {
        installations.retain(|one| {
            scope.subject.as_ref().is_none_or(|subject| one.may_own(subject.kind, &subject.name))
        });
        installations
    });
    (inventory, snapshot)
}
