//! Restarts pods by eviction, and stops at the first that does not recover.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;

use super::Run;
use crate::client::clock::elapsed;
use crate::client::kube::{Filter, Kube};
use crate::inventory::{PodState, Replica};
use crate::model::text::some_of;
use crate::model::{Kind, ObjectRef};

/// How long a pod may take to stop, and its successor to recover.
const RESTART: Duration = Duration::from_secs(300);
/// A DaemonSet's pod that is older, and not Ready, is its node's trouble. It is no restart that has failed.
const RECENT: Duration = Duration::from_secs(3_600);
const FEW: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    OneAtATime,
    /// The first alone, then three at a time. Only a DaemonSet loses more than one pod at once.
    FewAtATime,
}

#[derive(Deserialize)]
struct Workload {
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    selector: LabelSelector,
}

/// A pod to evict, and the pods among which its successor will be.
struct Place<'a> {
    old: &'a Replica,
    siblings: Filter,
    before: BTreeSet<String>,
}

impl Run {
    /// Each successor must be Ready, and pass `has_recovered`, before the next pods go.
    pub async fn restart(
        &self,
        due: &[Replica],
        pace: Pace,
        has_recovered: impl AsyncFn(&[Pod]) -> Result<()>,
    ) -> Result<()> {
        let kube = &self.cluster().kube;
        for batch in batches(due, pace) {
            let mut selectors = BTreeMap::new();
            for Replica { pod, workload, .. } in &batch {
                if !selectors.contains_key(workload) {
                    let selector =
                        selector_of(kube, workload).await.with_context(|| format!("stopped before {pod}"))?;
                    // A run that was cut short leaves a pod starting.
                    let is_settled =
                        async || require_settled(kube, workload, &selector, due).await.map(|()| true);
                    self.wait(&format!("the other pods of {workload} to be Ready"), RESTART, is_settled)
                        .await?;
                    selectors.insert(workload, selector);
                }
            }
            let mut places = Vec::new();
            for old in batch {
                let Some(selector) = selectors.get(&old.workload) else { continue };
                let Some(vacancy) = Place::of(kube, old, selector).await? else { continue };
                let is_settled =
                    async || require_settled(kube, &old.workload, selector, due).await.map(|()| true);
                self.evict(&old.pod, &old.uid, is_settled).await?;
                places.push(vacancy);
            }
            let is_replaced = async || {
                let successors =
                    futures::future::try_join_all(places.iter().map(|place| place.successor(kube))).await?;
                has_recovered(&successors).await.map(|()| true)
            };
            if !places.is_empty() {
                let names = some_of(places.iter().map(|place| place.old.pod.to_string()));
                self.wait(&format!("a Ready pod in the place of {names}"), RESTART, is_replaced).await?;
            }
        }
        Ok(())
    }
}

fn batches(due: &[Replica], pace: Pace) -> Vec<Vec<&Replica>> {
    let mut batches: Vec<Vec<&Replica>> = Vec::new();
    for replica in due {
        let has_room = |batch: &&mut Vec<&Replica>| {
            let is_apart = |other: &&Replica| {
                other.workload != replica.workload || other.workload.kind == Kind::DaemonSet
            };
            pace == Pace::FewAtATime && batch.len() < FEW && batch.iter().all(is_apart)
        };
        match batches.iter_mut().skip(1).find(has_room) {
            Some(batch) => batch.push(replica),
            None => batches.push(vec![replica]),
        }
    }
    batches
}

impl<'a> Place<'a> {
    /// `None` if that pod is gone already.
    async fn of(kube: &Kube, old: &'a Replica, selector: &Selector) -> Result<Option<Self>> {
        let pod = kube.get::<Pod>(&old.pod).await?.filter(|pod| Replica::of(pod) == *old);
        let Some(pod) = pod else { return Ok(None) };
        let node = pod.spec.and_then(|spec| spec.node_name).filter(|_| old.workload.kind == Kind::DaemonSet);
        let siblings =
            node.iter().fold(Filter::labels(selector.clone()), |filter, node| filter.on_node(node));
        let before = pods_of(kube, &old.workload, &siblings)
            .await?
            .into_iter()
            .filter_map(|pod| pod.metadata.uid)
            .collect();
        Ok(Some(Self { old, siblings, before }))
    }

    async fn successor(&self, kube: &Kube) -> Result<Pod> {
        let pods = pods_of(kube, &self.old.workload, &self.siblings).await?;
        ensure!(pods.iter().all(|pod| Replica::of(pod) != *self.old), "{} has not stopped", self.old.pod);
        let new = pods.into_iter().find(|pod| !self.before.contains(&Replica::of(pod).uid));
        let new = new.with_context(|| format!("{} has not been replaced", self.old.pod))?;
        ensure!(new.is_ready(), "{} is not Ready; look at its events and log", Replica::of(&new).pod);
        Ok(new)
    }
}

async fn pods_of(kube: &Kube, workload: &ObjectRef, filter: &Filter) -> Result<Vec<Pod>> {
    let is_own = |pod: &Pod| !pod.has_ended() && Replica::of(pod).workload == *workload;
    Ok(kube.list_where(Kind::Pod, workload.namespace.as_deref(), filter, is_own).await?)
}

/// Fails if a pod is not Ready. Those that are due are exempt, since the fault may be why they are not.
async fn require_settled(
    kube: &Kube,
    workload: &ObjectRef,
    selector: &Selector,
    due: &[Replica],
) -> Result<()> {
    let is_exempt = |pod: &Pod| {
        workload.kind == Kind::DaemonSet
            && pod.created().is_some_and(|created| elapsed(created, kube.clock().now()) > RECENT)
    };
    let is_unsettled = |pod: &&Pod| {
        (pod.is_terminating() || !(pod.is_ready() || due.contains(&Replica::of(pod)))) && !is_exempt(pod)
    };
    match pods_of(kube, workload, &Filter::labels(selector.clone())).await?.iter().find(is_unsettled) {
        Some(pod) => bail!("{} is not Ready; look at its events and log", Replica::of(pod).pod),
        None => Ok(()),
    }
}

async fn selector_of(kube: &Kube, workload: &ObjectRef) -> Result<Selector> {
    let Workload { spec } = kube.get(workload).await?.with_context(|| format!("{workload} is gone"))?;
    Ok(Selector::try_from(spec.selector)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(workloads: &[(Kind, &str, usize)], pace: Pace) -> Vec<usize> {
        let replica = |kind: Kind, name| Replica {
            pod: Kind::Pod.named("a", "a"),
            uid: String::new(),
            workload: kind.named("a", name),
        };
        let due: Vec<Replica> =
            workloads.iter().flat_map(|&(kind, name, pods)| vec![replica(kind, name); pods]).collect();
        batches(&due, pace).iter().map(Vec::len).collect()
    }

    #[test]
    fn the_first_goes_alone_and_only_a_daemon_set_loses_several_pods_at_once() {
        assert_eq!(sizes(&[(Kind::DaemonSet, "client", 8)], Pace::FewAtATime), [1, 3, 3, 1]);
        assert_eq!(sizes(&[(Kind::Deployment, "web", 3)], Pace::FewAtATime), [1, 1, 1]);
        assert_eq!(
            sizes(&[(Kind::Deployment, "web", 3), (Kind::StatefulSet, "db", 2)], Pace::FewAtATime),
            [1, 2, 2]
        );
        assert_eq!(sizes(&[(Kind::DaemonSet, "client", 3)], Pace::OneAtATime), [1, 1, 1]);
    }
}
