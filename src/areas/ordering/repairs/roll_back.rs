//! Takes a stalled StatefulSet back to a template that ran.
//!
//! The controller would start with the highest pod, also while a lower one is down. So the write that restores the
//! template also stops the rollout, and the pods are evicted here, the broken ones first.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec};
use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{read_set, recovered, require_stable, under_restart_lease, with_quorum};
use crate::areas::ordering::checks::stalled;
use crate::areas::ordering::facts::{Leftover, Set, SetPod, Strategy};
use crate::areas::ordering::quorum::quorum_of;
use crate::areas::ordering::stall;
use crate::areas::ordering::workloads::RawSet;
use crate::client::kube::Kube;
use crate::consul::quorum::{Quorum, TokenlessFallback};
use crate::documents::typed;
use crate::inventory::Replica;
use crate::inventory::rollout::{HOLD_ANNOTATION, Revisions, rolls_from};
use crate::model::text::{count, some_of};
use crate::model::{ObjectRef, merged};
use crate::writes::{ByHand, NEW_POD, Repair, Run, poll};

#[derive(Debug)]
pub struct RollBack {
    pub set: ObjectRef,
    pub revision: String,
}

/// Finishes a rollback that was cut short.
#[derive(Debug)]
pub struct FinishRollBack(pub ObjectRef);

#[async_trait::async_trait(?Send)]
impl Repair for RollBack {
    async fn apply(&self, run: &Run) -> Result<()> {
        under_restart_lease(run, &self.set, self.go_back(run)).await
    }
}

#[async_trait::async_trait(?Send)]
impl Repair for FinishRollBack {
    async fn apply(&self, run: &Run) -> Result<()> {
        if run.annotation(&self.0, HOLD_ANNOTATION).await?.is_some() {
            return under_restart_lease(run, &self.0, replace_pods(run, &self.0, |_| false)).await;
        }
        run.disown(&self.0).await?;
        let (kube, name) = (run.cluster().kube.clone(), self.0.clone());
        run.verify(name.clone(), "that this tool owns no field", async move {
            ensure!(read_set(&kube, &name).await?.leftover.is_none(), "it still owns some");
            Ok("this tool owns none of its fields".to_owned())
        });
        Ok(())
    }
}

impl RollBack {
    async fn go_back(&self, run: &Run) -> Result<()> {
        let kube = &run.cluster().kube;
        let (object, revisions) = read_revisions(kube, &self.set).await?;
        let set = read_set(kube, &self.set).await?;
        let stall = stall::read(kube, &typed::<RawSet>(&object)?, &set).await;
        let Some(stall) = stall.filter(|_| set.leftover != Some(Leftover::HeldRollout)) else {
            return Ok(());
        };
        let Some(previous) = stall.previous.known()? else { return Ok(()) };
        ensure!(
            previous.name == self.revision && previous.doubt.is_none() && !previous.differs_only_in_checksum,
            "the stall has changed; run doctor again"
        );
        if let Some(objection) = stalled::objection(&set, previous.newer_image.as_ref()) {
            bail!(ByHand(objection));
        }
        let from = set.revision.as_deref().and_then(|name| revisions.get(name));
        let (from, to) = from.zip(revisions.get(&previous.name)).context("that revision is gone")?;
        let hold = |object: &mut Value| {
            let strategy =
                object.pointer_mut("/spec/updateStrategy").filter(|_| set.strategy != Strategy::OnDelete);
            if let Some(own) =
                strategy.map(|strategy| std::mem::replace(strategy, json!({ "type": "OnDelete" })))
            {
                *object = merged(
                    object,
                    &json!({ "metadata": { "annotations": { HOLD_ANNOTATION: own.to_string() } } }),
                );
            }
            Ok(())
        };
        run.revise(&self.set, [from, to], hold).await?;
        run.advise("The next apply or Helm upgrade brings the new template back: correct it there too.");
        replace_pods(run, &self.set, |pod| pod.revision.as_ref() == Some(&from.name)).await
    }
}

async fn read_revisions(kube: &Kube, name: &ObjectRef) -> Result<(Value, Revisions)> {
    let object: Value = kube.get(name).await?.with_context(|| format!("{name} is gone"))?;
    let revisions =
        Revisions::read(kube, &typed::<StatefulSet>(&object).ok().context("it is malformed")?).await?;
    Ok((object, revisions))
}

/// The update strategy that the hold has set aside.
fn held_strategy(object: &Value) -> Result<Option<Value>> {
    let stored = object.pointer("/metadata/annotations").and_then(|all| all.get(HOLD_ANNOTATION)?.as_str());
    stored
        .map(|text| text.parse().with_context(|| format!("its annotation {HOLD_ANNOTATION} is damaged")))
        .transpose()
}

/// Replaces the pods that are `due`, and those that the controller would replace once the hold is lifted.
async fn replace_pods(run: &Run, name: &ObjectRef, is_due: impl Fn(&SetPod) -> bool) -> Result<()> {
    let kube = &run.cluster().kube;
    let has_seen_it = async || anyhow::Ok(read_set(kube, name).await?.revision.is_some());
    run.wait("the controller to see that template", NEW_POD, has_seen_it).await?;
    let ((object, revisions), set) = (read_revisions(kube, name).await?, read_set(kube, name).await?);
    let partition = held_strategy(&object)?.and_then(|strategy| {
        rolls_from(&StatefulSetSpec {
            update_strategy: Deserialize::deserialize(strategy).ok(),
            ..StatefulSetSpec::default()
        })
    });
    let template = object.pointer("/spec/template").unwrap_or(&Value::Null);
    let is_outdated =
        |pod: &SetPod| !revisions.is_current(pod.revision.as_deref().unwrap_or_default(), template);
    let would_roll = |pod: &SetPod| partition.is_some_and(|lowest| pod.index >= lowest);
    let due = set.pods()?.iter().rev().filter(|pod| is_outdated(pod) && (is_due(pod) || would_roll(pod)));
    let (ready, broken): (Vec<&SetPod>, Vec<&SetPod>) = due.partition(|pod| pod.is_ready);
    // A run that was cut short leaves a pod starting.
    if broken.is_empty() {
        run.wait("its other pods to be Ready", NEW_POD, async || is_whole(&read_set(kube, name).await?))
            .await?;
    }
    for pods in [broken.as_slice()].into_iter().chain(ready.chunks(1)).filter(|pods| !pods.is_empty()) {
        let old: Vec<Replica> = pods.iter().map(|pod| set.replica(pod)).collect();
        let awaited = format!("{} to be {}", some_of(pods.iter().map(|pod| &pod.name)), recovered(&set));
        let evict = async |old: &Replica| run.evict(&old.pod, &old.uid, async || Ok(true)).await;
        run.replace_pods(&old.iter().collect::<Vec<_>>(), &awaited, evict, async |new| {
            require_voting(run, name, new).await
        })
        .await?;
    }
    run.edit(name, lift_hold).await?;
    let (cluster, name) = (run.cluster().clone(), name.clone());
    run.verify(name.clone(), "that every pod is Ready", async move {
        let is_done = async || is_whole(&read_set(&cluster.kube, &name).await?);
        poll(&*cluster.progress, "the pods to be Ready", NEW_POD, is_done).await?;
        Ok(format!("{} Ready, and the rollout waits for none", count(set.replicas, "pod")))
    });
    Ok(())
}

/// A strategy that someone has set meanwhile stays.
fn lift_hold(object: &mut Value) -> Result<()> {
    let Some(own) = held_strategy(object)? else { return Ok(()) };
    let is_held = |strategy: &&mut Value| strategy.get("type").is_some_and(|kind| kind == "OnDelete");
    if let Some(strategy) = object.pointer_mut("/spec/updateStrategy").filter(is_held) {
        *strategy = own;
    }
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.remove(HOLD_ANNOTATION);
    }
    Ok(())
}

async fn require_voting(run: &Run, name: &ObjectRef, new: &[core::Pod]) -> Result<()> {
    let set = read_set(&run.cluster().kube, name).await?;
    require_stable(&set, new)?;
    let set = with_quorum(run.cluster(), set, TokenlessFallback::Always).await?;
    set.consul().map(|consul| consul.quorum.known()).transpose()?;
    let are_voters = |quorum: &Quorum| new.iter().all(|pod| quorum.voters.contains(&pod.name_any()));
    ensure!(quorum_of(&set).is_none_or(are_voters), "it does not vote yet");
    Ok(())
}

fn is_whole(set: &Set) -> Result<bool> {
    match set.pods()?.iter().find(|pod| !pod.is_ready || pod.is_terminating || set.rolls(pod)) {
        Some(pod) => bail!("{} is {}", pod.name, pod.state()),
        None => Ok(set.revision.is_some() && set.pods()?.len() >= set.replicas),
    }
}
