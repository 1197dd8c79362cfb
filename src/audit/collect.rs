//! Does all the reading for an audit, and only what the selected checks need.

use std::any::Any;
use std::cell::OnceCell;
use std::time::Duration;

use futures::future::{LocalBoxFuture, join_all};
use serde::de::IgnoredAny;

use super::area::{AnyArea, AnyFacts};
use super::snapshot::ClusterSnapshot;
use super::{Needs, Reach, Registry, Report, Scope, Selection, Snapshot, judge};
use crate::client::{Cluster, Fleet};
use crate::model::{Kind, Problem};

/// The pause between two looks of a watch.
pub const SAMPLE_EVERY: Duration = Duration::from_secs(2);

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
    /// It is in one round, so each object and list is read once, whichever areas need it.
    pub cluster: &'a Cluster,
    /// What the groundwork has laid. A cluster-wide area gets nothing.
    pub shared: &'a dyn Any,
    /// Its namespace is the context's own if the others are forbidden.
    pub scope: &'a Scope,
    pub needs: &'a Needs,
    pub observe: Observe,
}

/// The reads that several areas build on. They are made in every cluster before any namespaced area starts.
#[async_trait::async_trait(?Send)]
pub trait Groundwork: Sync {
    async fn lay(&self, cluster: &Cluster, scope: &Scope, needs: &Needs, observe: Observe) -> Laid;
    /// Looks over what was laid in all clusters. It gives notes for the report, and fails for bad usage.
    fn check(&self, fleet: &Fleet, shared: &[&dyn Any]) -> Result<Vec<String>, Problem>;
    /// Brings one cluster of an older snapshot to the present form.
    fn migrate(&self, cluster: &mut serde_json::Value);
}

pub struct Laid {
    pub shared: Box<dyn Any>,
    /// It has found nothing in the scope.
    pub is_empty: bool,
    /// The user may not list the scope's StatefulSets.
    pub is_forbidden: bool,
}

/// One cluster, with the scope that could be read in it.
struct Ground {
    scope: Scope,
    shared: Box<dyn Any>,
    confined_to: Option<String>,
    problem: Option<Problem>,
}

impl Request {
    pub fn without_waiting(&self) -> Self {
        Self { observe: Observe { limit: Some(Duration::ZERO), ..self.observe }, ..self.clone() }
    }
}

/// Fails only for bad usage: what goes wrong in a cluster is part of the snapshot. If it has to watch for evidence,
/// `meanwhile` first gets what is decided.
pub async fn collect(
    fleet: &Fleet,
    request: &Request,
    meanwhile: &dyn Fn(&Report),
) -> Result<Snapshot, Problem> {
    let Request { registry, selection, observe, .. } = request;
    let (needs, scope) = (Needs::of(*registry, selection), selection.scope());
    let areas = registry.areas().filter(|area| needs.has_area(*area));
    let (namespaced, cluster_wide): (Vec<_>, Vec<_>) =
        areas.partition(|area| area.reach() == Reach::Namespaced);
    let rounds: Vec<Cluster> = fleet.clusters.iter().map(Cluster::new_round).collect();
    let context =
        |cluster, shared, scope| CollectContext { cluster, shared, scope, needs: &needs, observe: *observe };

    let grounds = OnceCell::new();
    let of_namespaces = async {
        let laid =
            join_all(rounds.iter().map(|cluster| lay(cluster, request, &needs, !namespaced.is_empty())))
                .await;
        let grounds = grounds.get_or_init(|| laid);
        let notes =
            registry.groundwork.check(fleet, &grounds.iter().map(|one| &*one.shared).collect::<Vec<_>>())?;
        let contexts: Vec<_> = rounds
            .iter()
            .zip(grounds)
            .map(|(cluster, one)| context(cluster, &*one.shared, &one.scope))
            .collect();
        let collected = join_all(contexts.iter().map(|context| first_look(&namespaced, *context))).await;
        Ok::<_, Problem>((grounds, contexts, collected, notes))
    };
    let of_clusters =
        join_all(rounds.iter().map(|cluster| first_look(&cluster_wide, context(cluster, &(), &scope))));
    let (of_namespaces, of_clusters) = tokio::join!(of_namespaces, of_clusters);
    let (grounds, contexts, of_namespaces, mut notes) = of_namespaces?;

    let mut clusters = Vec::new();
    for ((cluster, ground), (narrow, wide)) in
        rounds.iter().zip(grounds).zip(of_namespaces.into_iter().zip(of_clusters))
    {
        let mut snapshot = ClusterSnapshot {
            confined_to: ground.confined_to.clone(),
            problem: ground.problem.clone(),
            unreached: !cluster.kube.was_reached(),
            notes: std::mem::take(&mut notes),
            ..ClusterSnapshot::new(*registry, &cluster.context)
        };
        // An audit that fell back to one namespace leaves out what is cluster-wide, as `-n` does.
        let wide = wide.into_iter().filter(|(area, facts)| {
            ground.confined_to.is_none()
                || selection.names_area(*area)
                || area.matters_when_confined(facts.as_ref())
        });
        narrow.into_iter().chain(wide).for_each(|(area, facts)| snapshot.insert(area, facts));
        clusters.push(snapshot);
    }
    clusters.extend(fleet.unusable.iter().map(|(context, problem)| ClusterSnapshot {
        unreached: true,
        problem: Some(problem.clone()),
        ..ClusterSnapshot::new(*registry, context)
    }));
    let mut snapshot = Snapshot::new(selection.flags(), clusters);
    if observe.limit != Some(Duration::ZERO) && !watches(*registry, &mut snapshot, &contexts).is_empty() {
        meanwhile(&judge(*registry, &snapshot, selection));
        join_all(watches(*registry, &mut snapshot, &contexts)).await;
    }
    Ok(snapshot)
}

async fn first_look(
    areas: &[&'static dyn AnyArea],
    context: CollectContext<'_>,
) -> Vec<(&'static dyn AnyArea, Box<dyn AnyFacts>)> {
    join_all(areas.iter().map(async |area| (*area, area.collect(context).await))).await
}

/// A watch, not yet started, for each area that the first look has left undecided.
fn watches<'a>(
    registry: Registry,
    snapshot: &'a mut Snapshot,
    contexts: &[CollectContext<'a>],
) -> Vec<LocalBoxFuture<'a, ()>> {
    let of_cluster = |(cluster, &context): (&'a mut ClusterSnapshot, &CollectContext<'a>)| {
        registry.areas().zip(cluster.facts_mut()).filter_map(move |(area, facts)| {
            let facts = facts?.as_mut();
            area.is_undecided(context, facts).then(|| area.observe(context, facts))
        })
    };
    snapshot.clusters.iter_mut().zip(contexts).flat_map(of_cluster).collect()
}

async fn lay(cluster: &Cluster, request: &Request, needs: &Needs, is_wanted: bool) -> Ground {
    let (mut scope, mut confined_to, mut problem) = (request.selection.scope(), None, None);
    if !is_wanted {
        return Ground { scope, shared: Box::new(()), confined_to, problem };
    }
    let lay =
        async |scope: &Scope| request.registry.groundwork.lay(cluster, scope, needs, request.observe).await;
    let mut laid = lay(&scope).await;
    if laid.is_forbidden && scope.namespace.is_none() && !request.all_namespaces {
        confined_to = Some(cluster.namespace.clone());
        scope.namespace.clone_from(&confined_to);
        laid = lay(&scope).await;
    } else if let Some(namespace) = scope.namespace.as_ref().filter(|_| laid.is_empty)
        && let Ok(None) = cluster.kube.get::<IgnoredAny>(&Kind::Namespace.cluster_wide(namespace)).await
    {
        // A list in a misspelt namespace is empty too, and must not pass for healthy.
        problem = Some(Problem::new(format!("namespace {namespace} does not exist"), "check -n"));
    }
    Ground { scope, shared: laid.shared, confined_to, problem }
}
