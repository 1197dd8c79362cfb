//! Does all the reading for an audit, and only what the selected checks need.

use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use serde::de::IgnoredAny;

use super::snapshot::ClusterSnapshot;
use super::{Area, Selection, Snapshot};
use crate::areas::{acl, consul, kubeadm, ordering, peering};
use crate::client::{Cluster, Fleet};
use crate::inventory::installation::{self, Installation};
use crate::model::{Kind, Problem, Reading};

#[derive(Clone, Debug, Default)]
pub struct Request {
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
    pub cluster: &'a Cluster,
    pub selection: &'a Selection,
    pub observe: Observe,
}

/// Where Consul is in one cluster.
#[derive(Default)]
struct Found {
    installations: Reading<Vec<Installation>>,
    snapshot: ClusterSnapshot,
}

/// Fails only for bad usage. What goes wrong in a cluster is part of the snapshot.
pub async fn collect(fleet: &Fleet, request: &Request) -> Result<Snapshot, Problem> {
    let surveys = fleet.clusters.iter().map(|cluster| CollectContext {
        cluster,
        selection: &request.selection,
        observe: request.observe,
    });
    let kubeadm = surveys.clone().map(|context| {
        OptionFuture::from(kubeadm::is_in_scope(context.selection).then(|| kubeadm::collect(context)))
    });
    let consul = async {
        // No token is sent anywhere until it is known, for every context, where it would go.
        let found = join_all(fleet.clusters.iter().map(|cluster| find_installations(cluster, request))).await;
        let everywhere = fleet.clusters.iter().zip(&found).flat_map(|(cluster, found)| {
            found.installations.items().map(move |installation| (cluster, installation))
        });
        let notes = installation::check_supplied(fleet, &everywhere.collect::<Vec<_>>())?;
        let mut snapshots =
            join_all(surveys.clone().zip(found).map(|(context, found)| read_consul(context, found))).await;
        snapshots.first_mut().into_iter().for_each(|first| first.notes.clone_from(&notes));
        Ok::<_, Problem>(snapshots)
    };
    let (snapshots, kubeadm) = tokio::join!(consul, join_all(kubeadm));
    let mut snapshots = snapshots?;
    for ((snapshot, kubeadm), cluster) in snapshots.iter_mut().zip(kubeadm).zip(&fleet.clusters) {
        snapshot.unreached = !cluster.kube.was_reached();
        // An audit that fell back to one namespace leaves out what is cluster-wide, as `-n` does.
        let is_confined = snapshot.confined_to.is_some() && !request.selection.names_area(Area::Kubeadm);
        snapshot.kubeadm = kubeadm.filter(|facts| !is_confined || facts.caller_is_kubeadm_admin);
    }
    snapshots.extend(fleet.unusable.iter().map(|(context, problem)| ClusterSnapshot {
        context: context.clone(),
        unreached: true,
        problem: Some(problem.clone()),
        ..ClusterSnapshot::default()
    }));
    Ok(Snapshot::new(request.selection.flags(), snapshots))
}

async fn read_consul(
    context: CollectContext<'_>,
    Found { installations, mut snapshot }: Found,
) -> ClusterSnapshot {
    let namespace = context.selection.namespace.as_deref().or(snapshot.confined_to.as_deref());
    let acl =
        acl::is_in_scope(context.selection).then(|| acl::collect(context, namespace, installations.clone()));
    let consul = consul::is_in_scope(context.selection).then(|| consul::collect(context, &installations));
    let peering =
        peering::is_in_scope(context.selection).then(|| peering::collect(context, namespace, &installations));
    let ordering = ordering::is_in_scope(context.selection)
        .then(|| ordering::collect(context, namespace, &installations));
    (snapshot.acl, snapshot.consul, snapshot.peering, snapshot.ordering) = tokio::join!(
        OptionFuture::from(acl),
        OptionFuture::from(consul),
        OptionFuture::from(peering),
        OptionFuture::from(ordering)
    );
    snapshot
}

async fn find_installations(cluster: &Cluster, request: &Request) -> Found {
    let selection = &request.selection;
    let mut snapshot = ClusterSnapshot { context: cluster.context.clone(), ..ClusterSnapshot::default() };
    let needs_consul = acl::is_in_scope(selection)
        || consul::is_in_scope(selection)
        || peering::is_in_scope(selection)
        || ordering::needs_consul(selection);
    if !needs_consul && !ordering::is_in_scope(selection) {
        return Found { snapshot, ..Found::default() };
    }
    let discover = |namespace| {
        installation::discover(&cluster.kube, namespace, |set| needs_consul && selection.may_concern(set))
    };
    let namespace = selection.namespace.as_deref();
    let found = match discover(namespace).await {
        Err(error) if error.is_forbidden() && namespace.is_none() && !request.all_namespaces => {
            snapshot.confined_to = Some(cluster.namespace.clone());
            discover(Some(&cluster.namespace)).await
        }
        found => found,
    };
    // A list in a misspelt namespace is empty too, and must not pass for healthy.
    if let (Some(namespace), Ok([])) = (namespace, found.as_deref())
        && let Ok(None) = cluster.kube.get::<IgnoredAny>(&Kind::Namespace.cluster_wide(namespace)).await
    {
        snapshot.problem = Some(Problem::new(format!("namespace {namespace} does not exist"), "check -n"));
    }
    let installations = Reading::of(found).map(|mut installations| {
        installations.retain(|one| {
            selection.subject.as_ref().is_none_or(|subject| one.may_own(subject.kind, &subject.name))
        });
        installations
    });
    Found { installations, snapshot }
}
