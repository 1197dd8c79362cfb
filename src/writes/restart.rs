//! Restarts pods by eviction, and stops at the first that does not recover.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::json;

use super::{GiveUp, NEW_POD, Run};
use crate::client::clock::elapsed;
use crate::client::kube::{Filter, Kube};
use crate::inventory::{PodState, Replica, Trouble, budgets};
use crate::model::text::some_of;
use crate::model::{Kind, ObjectRef, merged};

/// A DaemonSet's pod that is older, and not Ready, is its node's trouble. It is no restart that has failed.
const RECENT: Duration = Duration::from_secs(3_600);
/// A new pod that still crashes or cannot be scheduled after this long is not waited for.
const MAX_BROKEN_AGE: Duration = Duration::from_secs(90);
/// The size of a batch of [`Pace::FewAtATime`].
const FEW: usize = 3;
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    OneAtATime,
    /// The first alone, then three at a time. Only a DaemonSet loses more than one pod at once.
    FewAtATime,
}

#[derive(Deserialize)]
struct WithSelector {
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    selector: LabelSelector,
}

/// A pod to evict, and the pods among which its successor will be.
struct Vacancy<'a> {
    old: &'a Replica,
    siblings: Filter,
    before: BTreeSet<String>,
}

/// What a repair asks of the new pods. It is a trait object, so that the restart is compiled once and not for each repair.
#[async_trait::async_trait(?Send)]
trait Recovery {
    async fn check(&self, pods: &[Pod]) -> Result<()>;
}

#[async_trait::async_trait(?Send)]
impl<F: AsyncFn(&[Pod]) -> Result<()>> Recovery for F {
    async fn check(&self, pods: &[Pod]) -> Result<()> {
        self(pods).await
    }
}

impl Run {
    /// Each successor must be Ready, and pass `has_recovered`, before the next pods go.
    pub async fn restart(
        &self,
        due: &[Replica],
        pace: Pace,
        has_recovered: impl AsyncFn(&[Pod]) -> Result<()>,
    ) -> Result<()> {
        self.evict_in_turn(due, pace, &has_recovered).await
    }

    async fn evict_in_turn(&self, due: &[Replica], pace: Pace, recovery: &dyn Recovery) -> Result<()> {
        let (kube, has_recovered) = (&self.cluster().kube, async |pods: &[Pod]| recovery.check(pods).await);
        let mut evictable = Vec::new();
        for replica in due {
            if is_pinned(kube, replica).await? {
                self.roll_out(&replica.workload, std::slice::from_ref(replica), recovery).await?;
            } else {
                evictable.push(replica.clone());
            }
        }
        for batch in batches(&evictable, pace) {
            let mut selectors = BTreeMap::new();
            for Replica { pod, workload, .. } in &batch {
                if !selectors.contains_key(workload) {
                    let selector =
                        selector_of(kube, workload).await.with_context(|| format!("stopped before {pod}"))?;
                    // A run that was cut short leaves a pod starting.
                    let is_settled =
                        async || require_settled(kube, workload, &selector, due).await.map(|()| true);
                    self.wait(&format!("the other pods of {workload} to be Ready"), NEW_POD, is_settled)
                        .await?;
                    selectors.insert(workload, selector);
                }
            }
            let evict = async |old: &Replica| {
                let selector = selectors.get(&old.workload).context("its workload is gone")?;
                let is_settled =
                    async || require_settled(kube, &old.workload, selector, due).await.map(|()| true);
                self.evict(&old.pod, &old.uid, is_settled).await
            };
            let names = some_of(batch.iter().map(|old| old.pod.to_string()));
            self.replace_pods(&batch, &format!("a Ready pod in the place of {names}"), evict, &has_recovered)
                .await?;
        }
        Ok(())
    }

    /// Restarts these pods of one workload. A Deployment does that itself, and starts each successor first: a lone pod's
    /// budget would refuse an eviction, and one with no budget would be away meanwhile.
    pub async fn restart_workload(
        &self,
        due: &[Replica],
        has_recovered: impl AsyncFn(&[Pod]) -> Result<()>,
    ) -> Result<()> {
        match due.first().map(|pod| &pod.workload).filter(|one| one.kind == Kind::Deployment) {
            Some(workload) => self.roll_out(workload, due, &has_recovered).await,
            None => self.restart(due, Pace::OneAtATime, has_recovered).await,
        }
    }

    async fn roll_out(&self, workload: &ObjectRef, due: &[Replica], recovery: &dyn Recovery) -> Result<()> {
        let kube = &self.cluster().kube;
        let now = kube.clock().now().strftime("%FT%TZ").to_string();
        let mark =
            json!({ "spec": { "template": { "metadata": { "annotations": { RESTARTED_AT: now } } } } });
        self.edit(workload, |object| {
            ensure!(
                object.pointer("/spec/paused") != Some(&json!(true)),
                "{workload} is paused; resume it first"
            );
            *object = merged(object, &mark);
            Ok(())
        })
        .await?;
        self.forget_undo();
        let is_replaced = async || {
            let pods = pods_of(kube, workload, &Filter::labels(selector_of(kube, workload).await?)).await?;
            let (old, new): (Vec<Pod>, Vec<Pod>) =
                pods.into_iter().partition(|pod| due.contains(&Replica::of(pod)));
            new.iter().filter(|pod| !pod.is_terminating()).try_for_each(|pod| require_ready(kube, pod))?;
            ensure!(old.is_empty() && !new.is_empty(), "its old pods have not stopped");
            recovery.check(&new).await.map(|()| true)
        };
        self.wait(&format!("Ready pods of {workload} in the place of the old ones"), NEW_POD, is_replaced)
            .await
    }

    /// The one way to replace pods. `take` makes each go, by an eviction or through its controller. The wait ends once
    /// their successors are Ready and pass `has_recovered`, and fails if one keeps crashing.
    pub async fn replace_pods(
        &self,
        old: &[&Replica],
        awaited: &str,
        take: impl AsyncFn(&Replica) -> Result<()>,
        has_recovered: impl AsyncFn(&[Pod]) -> Result<()>,
    ) -> Result<()> {
        let (kube, mut vacancies) = (&self.cluster().kube, Vec::new());
        for old in old {
            let Some(vacancy) = Vacancy::of(kube, old).await? else { continue };
            take(old).await?;
            vacancies.push(vacancy);
        }
        let is_replaced = async || {
            let successors =
                futures::future::try_join_all(vacancies.iter().map(|one| one.successor(kube))).await?;
            has_recovered(&successors).await.map(|()| true)
        };
        if vacancies.is_empty() { Ok(()) } else { self.wait(awaited, NEW_POD, is_replaced).await }
    }
}

/// Whether it is a Deployment's only pod, and a budget wants it to stay, as the chart's does for its injector. No eviction of
/// it can ever pass. Budgets that cannot be listed are left for Kubernetes to apply.
async fn is_pinned(kube: &Kube, replica: &Replica) -> Result<bool> {
    let workload = &replica.workload;
    if workload.kind != Kind::Deployment {
        return Ok(false);
    }
    let mut all = budgets::in_namespace(kube, workload.namespace.as_deref().unwrap_or_default())
        .await
        .unwrap_or_default();
    all.retain(|budget| budget.wants_every_pod() && budget.wanted() == Some(1));
    if all.is_empty() {
        return Ok(false);
    }
    Ok(read_pod(kube, replica).await?.is_some_and(|pod| all.iter().any(|budget| budget.covers(&pod))))
}

/// `None` if this very pod is gone, even if another has its name now.
async fn read_pod(kube: &Kube, replica: &Replica) -> Result<Option<Pod>> {
    Ok(kube.get::<Pod>(&replica.pod).await?.filter(|pod| Replica::of(pod) == *replica))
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

impl<'a> Vacancy<'a> {
    /// `None` if that pod is gone already.
    async fn of(kube: &Kube, old: &'a Replica) -> Result<Option<Self>> {
        let Some(pod) = read_pod(kube, old).await? else { return Ok(None) };
        let node = pod.spec.and_then(|spec| spec.node_name).filter(|_| old.workload.kind == Kind::DaemonSet);
        let all = Filter::labels(selector_of(kube, &old.workload).await?);
        let siblings = if let Some(node) = node { all.on_node(&node) } else { all };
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
        let is_new = |new: Replica| {
            !self.before.contains(&new.uid)
                && (new.workload.kind != Kind::StatefulSet || new.pod == self.old.pod)
        };
        let new = pods.into_iter().find(|pod| is_new(Replica::of(pod)));
        let new = new.with_context(|| format!("{} has not been replaced", self.old.pod))?;
        require_ready(kube, &new)?;
        Ok(new)
    }
}

/// Gives up on a pod that keeps crashing.
fn require_ready(kube: &Kube, new: &Pod) -> Result<()> {
    let age = new.created().map_or(Duration::ZERO, |created| elapsed(created, kube.clock().now()));
    if let Some(trouble) = Trouble::of(new).filter(|trouble| trouble.is_broken() && age > MAX_BROKEN_AGE) {
        bail!(GiveUp(format!("{} is in {trouble}; look at its events and log", Replica::of(new).pod.name)));
    }
    ensure!(new.is_ready(), "{} is not Ready; look at its events and log", Replica::of(new).pod);
    Ok(())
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
    let WithSelector { spec } = kube.get(workload).await?.with_context(|| format!("{workload} is gone"))?;
    Ok(Selector::try_from(spec.selector)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(workloads: &[(Kind, &str, usize)], pace: Pace) -> Vec<usize> {
        let replica = |kind: Kind, name| Replica {
            foreign_controller: None,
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
