//! The writes that repairs make to Kubernetes. Each reads first, and sends nothing if there is nothing to do.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ByHand, Run, ownership, poll};
use crate::client::kube::{KubeError, Metadata, Written, as_new};
use crate::inventory::rollout::Revision;
use crate::inventory::{flux, sync_tool};
use crate::model::{Change, FieldChange, ObjectRef, merged};

const MAX_ATTEMPTS: u32 = 5;
/// How long a deleted object may take to go.
const DELETION_TIMEOUT: Duration = Duration::from_secs(30);
/// How long to wait for a disruption budget, which lags behind the pod that was restarted last.
const DISRUPTION_BUDGET_TIMEOUT: Duration = Duration::from_secs(120);

/// The write that a fresh read of an object calls for.
enum Write {
    Nothing,
    Create(Value),
    Patch { change: Change, read: Value, wanted: Value },
    Delete(Value),
}

impl Write {
    fn patch(name: &ObjectRef, read: Value, wanted: Value) -> Self {
        if wanted == read {
            Self::Nothing
        } else {
            Self::Patch { change: Change::patch(name, &read, &wanted), read, wanted }
        }
    }
}

impl Run {
    /// Creates the object, or adds to it what it lacks.
    pub async fn ensure(&self, name: &ObjectRef, wanted: &impl Serialize) -> Result<()> {
        let wanted = json!(wanted);
        self.converge(name, |read| match read {
            Some(read) => addition(name, read, &wanted),
            None => Ok(Write::Create(wanted.clone())),
        })
        .await
    }

    /// Fails if `ensure` would. A repair asks this before an earlier write that cannot be taken back.
    pub async fn prove_writable(&self, name: &ObjectRef, wanted: &impl Serialize) -> Result<()> {
        self.trial()?.ensure(name, wanted).await
    }

    /// Like `prove_writable`, and it also fails if Helm owns the object, since the next upgrade would revert the value.
    pub async fn prove_own(&self, name: &ObjectRef, wanted: &impl Serialize) -> Result<()> {
        if let Some(release) = self.annotation(name, "meta.helm.sh/release-name").await? {
            bail!(ByHand(format!(
                "Helm's release {release} owns {name} and would revert this; change it there"
            )));
        }
        self.prove_writable(name, wanted).await
    }

    /// Adds to an object that must not be created.
    pub async fn amend(&self, name: &ObjectRef, wanted: &impl Serialize) -> Result<()> {
        let wanted = json!(wanted);
        self.converge(name, |read| read.map_or(Ok(Write::Nothing), |read| addition(name, read, &wanted)))
            .await
    }

    /// Changes an existing object in any way, its status or the rest. `change` sees a fresh read each time.
    pub async fn edit(&self, name: &ObjectRef, change: impl Fn(&mut Value) -> Result<()>) -> Result<()> {
        self.converge(name, |read| {
            let Some(read) = read else { return Ok(Write::Nothing) };
            let mut wanted = read.clone();
            change(&mut wanted)?;
            Ok(Write::patch(name, read, wanted))
        })
        .await
    }

    /// Gives a StatefulSet that has the template of `from` that of `to`, and makes `change` in the same write.
    pub async fn revise(
        &self,
        name: &ObjectRef,
        [from, to]: [&Revision; 2],
        change: impl Fn(&mut Value) -> Result<()>,
    ) -> Result<()> {
        self.converge(name, |read| {
            let Some(read) = read else { return Ok(Write::Nothing) };
            let mut wanted = read.clone();
            let Some(template) = wanted.pointer_mut("/spec/template").filter(|template| !to.has(template))
            else {
                return Ok(Write::Nothing);
            };
            ensure!(from.has(template), "the template of {name} has changed meanwhile, and is left as it is");
            *template = to.template_beside(template);
            change(&mut wanted)?;
            Ok(Write::Patch {
                change: Change::revise(name, [&from.name, &to.name], &read, &wanted),
                read,
                wanted,
            })
        })
        .await
    }

    /// Sets or removes one of this tool's own annotations on an existing object.
    pub async fn annotate(&self, name: &ObjectRef, key: &str, value: Option<&str>) -> Result<()> {
        self.edit(name, |object| {
            if let Some(value) = value {
                *object = merged(object, &json!({ "metadata": { "annotations": { key: value } } }));
            } else if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
                annotations.remove(key);
            }
            Ok(())
        })
        .await
    }

    pub async fn annotation(&self, name: &ObjectRef, key: &str) -> Result<Option<String>> {
        let object = self.cluster().kube.get::<Metadata>(name).await?;
        Ok(object.and_then(|object| object.metadata.annotations?.remove(key)))
    }

    /// Deletes the object if `still_due` says so of a fresh read, and only in that very state.
    pub async fn delete(&self, name: &ObjectRef, still_due: impl Fn(&Value) -> bool) -> Result<()> {
        self.converge(name, |read| Ok(read.filter(&still_due).map_or(Write::Nothing, Write::Delete))).await
    }

    /// Evicts this very pod, and never falls back to a delete. A pod that is gone already is no failure.
    ///
    /// If a budget makes it wait, `is_still_safe` must hold too: a budget opens as soon as another pod is Ready.
    pub async fn evict(
        &self,
        pod: &ObjectRef,
        uid: &str,
        is_still_safe: impl AsyncFn() -> Result<bool>,
    ) -> Result<()> {
        let kube = &self.cluster().kube;
        let evicted = async || match kube.evict(pod, uid).await {
            Err(error) if error.is_conflict() || error.is_not_found() => Ok(()),
            outcome => outcome,
        };
        let change = Change::Evict { pod: pod.clone() };
        self.guarded(&change, self.clear_eviction(pod, uid)).await?;
        match self.send(change.clone(), evicted()).await {
            Err(error)
                if error.downcast_ref().is_some_and(KubeError::is_over_budget)
                    && !self.cluster().is_rehearsal() =>
            {
                self.steps.retract_last();
                let trial = self.trial()?;
                let is_allowed = async || {
                    trial.cluster().kube.evict(pod, uid).await?;
                    is_still_safe().await
                };
                poll(
                    &*self.cluster().progress,
                    "the disruption budget",
                    DISRUPTION_BUDGET_TIMEOUT,
                    is_allowed,
                )
                .await?;
                self.guarded(&change, self.clear_eviction(pod, uid)).await?;
                self.send(change, evicted()).await
            }
            outcome => outcome,
        }
    }

    /// Like `ensure`, where an immutable field differs; for opt-in repairs only.
    ///
    /// A stand-in is made first and removed last. So the server has accepted the new object before the old
    /// one goes, and a run that is killed in between loses nothing.
    pub async fn replace(&self, name: &ObjectRef, wanted: &impl Serialize) -> Result<()> {
        let outcome = self.replace_through_stand_in(name, wanted).await;
        self.forget_undo();
        outcome
    }

    async fn replace_through_stand_in(&self, name: &ObjectRef, wanted: &impl Serialize) -> Result<()> {
        let (kube, stand_in, wanted) = (&self.cluster().kube, name.stand_in(), json!(wanted));
        let must_go = |read: &Value| immutable_difference(read, &merged(read, &wanted)).is_some();
        if let Some(old) = kube.get::<Value>(name).await?.filter(must_go) {
            self.ensure(&stand_in, &merged(&as_new(&old), &wanted)).await?;
            let is_copied = |read: &Value| {
                read.pointer("/metadata/resourceVersion") == old.pointer("/metadata/resourceVersion")
            };
            self.delete(name, is_copied).await?;
            let is_gone =
                async || kube.get::<Value>(name).await.map(|read| !read.as_ref().is_some_and(must_go));
            self.wait(&format!("{name} to go"), DELETION_TIMEOUT, is_gone).await?;
        }
        let Some(copy) = kube.get::<Value>(&stand_in).await? else { return self.ensure(name, &wanted).await };
        self.ensure(name, &as_new(&copy)).await?;
        self.delete(&stand_in, |_| true).await
    }

    /// Reads, decides and writes; and starts again if someone else was faster, or the reply was lost.
    async fn converge(
        &self,
        name: &ObjectRef,
        decide: impl Fn(Option<Value>) -> Result<Write>,
    ) -> Result<()> {
        let mut reply_was_lost = false;
        for attempt in 1.. {
            let write = decide(self.cluster().kube.get(name).await?)?;
            let existed = !matches!(write, Write::Create(_));
            match (&write, reply_was_lost) {
                (Write::Nothing, true) => self.steps.confirm_last(),
                (_, true) => self.steps.retract_last(),
                _ => {}
            }
            let Err(error) = self.make(name, write).await else { break };
            let cause = error.downcast_ref::<KubeError>().filter(|_| attempt < MAX_ATTEMPTS);
            reply_was_lost = cause.is_some_and(KubeError::is_inconclusive);
            if cause.is_some_and(|cause| cause.is_conflict() || (cause.is_not_found() && existed)) {
                self.steps.retract_last();
            } else if !reply_was_lost {
                return Err(error);
            }
        }
        Ok(())
    }

    /// The rehearsal comes through here too, so an owner is found before the repair's first real write.
    async fn check_owner(&self, name: &ObjectRef, read: &Value, change: &str) -> Result<()> {
        let metadata = Metadata::deserialize(read).map(|object| object.metadata).unwrap_or_default();
        let mut owner = sync_tool(&metadata);
        if let Some(release) = flux::release_of(&metadata).filter(|_| owner.is_none()) {
            if flux::reverts_changes(&self.cluster().kube, &release).await? {
                owner = Some(format!("Flux (HelmRelease {})", release.name));
            } else {
                self.advise(format!("Flux's next upgrade of {} takes this change of {name} back, unless you make it there too.", release.in_full()));
            }
        }
        match owner {
            Some(owner) => {
                bail!(ByHand(format!("{owner} owns {name} and would revert this; change it there: {change}")))
            }
            None => Ok(()),
        }
    }

    async fn make(&self, name: &ObjectRef, write: Write) -> Result<()> {
        let kube = &self.cluster().kube;
        let Written { unchecked, version } = match write {
            Write::Nothing => return Ok(()),
            Write::Create(wanted) => {
                self.write(Change::create(name, &wanted), kube.create(name, &wanted)).await?
            }
            Write::Patch { change, read, wanted } => {
                // A sync tool does not revert changes to an object that is being deleted.
                if can_be_reverted(&change) && read.pointer("/metadata/deletionTimestamp").is_none() {
                    self.check_owner(name, &read, &change.diff().join("; ")).await?;
                }
                self.guarded(&change, self.clear_patch(name, &read, &wanted)).await?;
                let wanted = ownership::stamped(name.kind, &read, &wanted, kube.clock().now());
                let written = self.send(change, kube.patch(name, &read, &wanted)).await;
                // A patch whose reply was lost may have landed.
                self.disown_after_patch(name, &read).await;
                written?
            }
            Write::Delete(read) => {
                self.check_owner(name, &read, "delete it").await?;
                // A rehearsed object has no version, and a uid that means nothing.
                let uid = read.pointer("/metadata/resourceVersion").and(read.pointer("/metadata/uid"));
                let change = Change::delete(name, uid.and_then(Value::as_str));
                self.write(change, kube.delete(name, &read)).await?
            }
        };
        self.steps.mark_last_not_rehearsed(unchecked);
        self.steps.note_version_of_last(version);
        Ok(())
    }
}

fn addition(name: &ObjectRef, read: Value, wanted: &Value) -> Result<Write> {
    ensure!(
        read.pointer("/metadata/deletionTimestamp").is_none(),
        "{name} is being deleted; look at its finalizers, and run this again once it is gone"
    );
    let wanted = merged(&read, wanted);
    if let Some(field) = immutable_difference(&read, &wanted) {
        bail!(ByHand(format!("the {field} of {name} cannot be changed, and this repair may not replace it")));
    }
    Ok(Write::patch(name, read, wanted))
}

/// No sync tool writes a status, or this tool's annotations.
fn can_be_reverted(change: &Change) -> bool {
    let is_unsynced = |field: &FieldChange| field.is_under(&["status"]) || field.is_own_annotation();
    !matches!(change, Change::Patch { fields, .. } if fields.iter().all(is_unsynced))
}

fn immutable_difference(read: &Value, wanted: &Value) -> Option<&'static str> {
    let frozen = read.get("immutable").is_some_and(|flag| flag == true);
    let fields = ["roleRef", "type"].into_iter().chain(frozen.then_some("data"));
    fields.into_iter().find(|field| read.get(field) != wanted.get(field))
}
