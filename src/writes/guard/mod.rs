//! The rules that no repair can leave out. Every write passes here, in the rehearsal and again before it is sent.
//!
//! A rule belongs to the operation, so it reads afresh and knows nothing of the finding.

mod budget;
mod consul;
mod quorum;
mod successor;
mod taken;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;
use taken::{Loss, Workload};

use super::{Run, poll};
use crate::inventory::{PodState, Replica};
use crate::model::{Change, ConsulOperation, Kind, ObjectRef};

/// Autopilot and disruption budgets lag behind the pod that was replaced last.
const MARGIN_TIMEOUT: Duration = Duration::from_secs(120);

/// A rehearsal replaces no pod, so it takes those of its earlier steps to have come back well.
#[derive(Default)]
pub(super) struct Assumed {
    /// The UIDs of the pods that were replaced.
    recovered: RefCell<BTreeSet<String>>,
    /// The pods that a StatefulSet lacked, and will get from a template that was patched.
    created: RefCell<BTreeSet<ObjectRef>>,
    /// The workloads whose next pod was found able to start.
    startable: RefCell<BTreeSet<ObjectRef>>,
}

impl Assumed {
    fn has_recovered(&self, pod: &Pod) -> bool {
        pod.metadata.uid.as_ref().is_some_and(|uid| self.recovered.borrow().contains(uid))
    }

    fn created_for(&self, workload: &Workload) -> Vec<String> {
        let is_own = |pod: &&ObjectRef| {
            pod.namespace == workload.name.namespace
                && pod.name.rsplit_once('-').is_some_and(|(set, _)| set == workload.name.name)
        };
        self.created.borrow().iter().filter(is_own).map(|pod| pod.name.clone()).collect()
    }

    fn serves(&self, pod: &Pod) -> bool {
        (pod.is_ready() && !pod.is_terminating()) || self.has_recovered(pod)
    }
}

impl Run {
    /// Fails if this change would do harm.
    pub(super) async fn clear(&self, change: &Change) -> Result<()> {
        use ConsulOperation::{InstallGossipKey, Reload, RemoveGossipKey, UseGossipKey};
        match change {
            Change::Delete { object, .. } if object.kind.runs_pods() => self.clear_deletion(object).await,
            Change::HangUp { pod } => consul::require_signal_reloads(self, pod).await,
            Change::Consul { servers, operation: Reload } => {
                consul::require_lossless_reload(self, servers).await
            }
            Change::Consul {
                servers,
                operation: InstallGossipKey { .. } | UseGossipKey { .. } | RemoveGossipKey { .. },
            } => consul::require_every_member(self, servers).await,
            Change::Evict { .. } | Change::Patch { .. } | Change::Revise { .. } => {
                bail!("it must go through the write that knows its pods; report this as a bug")
            }
            Change::Create { .. }
            | Change::Delete { .. }
            | Change::Disown { .. }
            | Change::RemoveFile { .. }
            | Change::Consul { .. } => Ok(()),
        }
    }

    /// The API server applies the disruption budgets of an eviction itself.
    pub(super) async fn clear_eviction(&self, name: &ObjectRef, uid: &str) -> Result<()> {
        let kube = &self.cluster().kube;
        let pod = kube.get::<Pod>(name).await?.filter(|pod| !pod.is_terminating());
        let Some(pod) = pod.filter(|pod| pod.metadata.uid.as_deref() == Some(uid)) else { return Ok(()) };
        let replica = Replica::of(&pod);
        let gone = || format!("{name} is left to you: {}", replica.how_to_replace());
        let workload = Workload::read(kube, &replica.workload)
            .await?
            .filter(|_| replica.is_replaceable())
            .with_context(gone)?;
        let loss = Loss { replaced: vec![&pod], ..Loss::default() };
        self.clear_loss(&workload, &workload.pods(kube).await?, &loss).await
    }

    pub(super) async fn clear_patch(&self, name: &ObjectRef, read: &Value, wanted: &Value) -> Result<()> {
        if !name.kind.runs_pods() || name.kind == Kind::Pod || read.get("spec") == wanted.get("spec") {
            return Ok(());
        }
        let (kube, before, after) =
            (&self.cluster().kube, Workload::of(name, read)?, Workload::of(name, wanted)?);
        let (pods, revisions) = (before.pods(kube).await?, after.revisions_if_it_rolls(kube, &before).await?);
        let loss = Loss::of_patch(&before, &after, &pods, revisions.as_ref(), &self.assumed);
        if after.replicas() > before.replicas() {
            successor::require_start(self, &after, &pods, None).await?;
        }
        self.clear_loss(&after, &pods, &loss).await?;
        if self.cluster().is_rehearsal() && before.template() != after.template() {
            self.assumed.created.borrow_mut().extend(after.missing(&pods));
        }
        Ok(())
    }

    async fn clear_deletion(&self, name: &ObjectRef) -> Result<()> {
        let kube = &self.cluster().kube;
        if name.kind == Kind::Pod {
            bail!("a pod is evicted, so that its disruption budget applies; report this as a bug");
        }
        let Some(workload) = Workload::read(kube, name).await? else { return Ok(()) };
        let pods = workload.pods(kube).await?;
        let at_once = pods.iter().filter(|pod| self.assumed.serves(pod)).count();
        self.clear_loss(
            &workload,
            &pods,
            &Loss { removed: pods.iter().collect(), at_once, ..Loss::default() },
        )
        .await
    }

    /// `workload` is as the change leaves it.
    async fn clear_loss(&self, workload: &Workload, pods: &[Pod], loss: &Loss<'_>) -> Result<()> {
        if loss.pods().next().is_none() {
            return Ok(());
        }
        let is_harmless = async || {
            for pod in &loss.replaced {
                successor::require_start(self, workload, pods, Some(pod)).await?;
            }
            quorum::require_kept(self, workload, pods, loss).await?;
            budget::require_kept(self, workload, loss).await.map(|()| true)
        };
        if self.cluster().is_rehearsal() {
            is_harmless().await?;
            let uids = loss.replaced.iter().filter_map(|pod| pod.metadata.uid.clone());
            self.assumed.recovered.borrow_mut().extend(uids);
        } else {
            poll(&*self.cluster().progress, "it to be safe", MARGIN_TIMEOUT, is_harmless).await?;
        }
        quorum::move_leader_away(self, workload, loss).await
    }
}
