//! Takes a stalled StatefulSet back to a template that ran.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::apps::v1::ControllerRevision;
use serde_json::Value;

use super::{RESTART, read_set};
use crate::areas::ordering::checks::stalled;
use crate::areas::ordering::workloads::RawSet;
use crate::areas::ordering::{faults, stall};
use crate::client::kube::Kube;
use crate::inventory::volumes::{self, Sources};
use crate::model::ObjectRef;
use crate::model::text::count;
use crate::writes::{ByHand, Repair, Run, poll};

#[derive(Debug)]
pub struct RollBack {
    pub set: ObjectRef,
    pub revision: String,
}

#[async_trait::async_trait(?Send)]
impl Repair for RollBack {
    async fn apply(&self, run: &Run) -> Result<()> {
        let kube = run.cluster().kube.clone();
        let read: Value = kube.get(&self.set).await?.with_context(|| format!("{} is gone", self.set))?;
        let set = read_set(&kube, &self.set).await?;
        if set.revision.as_ref() == Some(&self.revision) || stall::awaited(&set).is_none() {
            return Ok(());
        }
        let previous =
            stall::read_previous(&kube, &set).await?.filter(|previous| previous.name == self.revision);
        let previous = previous.context("the set's revisions have changed; run doctor again")?;
        if let Some(objection) = stalled::objection(&set, previous.newer_image.as_ref()) {
            bail!(ByHand(objection));
        }
        let revision: Option<ControllerRevision> = kube.get(&stall::revision_object(&set, &previous)).await?;
        let template = revision.as_ref().and_then(stall::template_of).context("that revision is gone")?;
        let go_back = |object: &mut Value| {
            ensure!(
                object.get("spec") == read.get("spec"),
                "the set has changed meanwhile; run doctor again"
            );
            object
                .pointer_mut("/spec/template")
                .into_iter()
                .for_each(|present| present.clone_from(&template));
            Ok(())
        };
        let mut wanted = read.clone();
        go_back(&mut wanted)?;
        require_references(&kube, serde_json::from_value(wanted)?).await?;
        run.edit(&self.set, go_back).await?;

        // In order, the controller never replaces a pod that is not Ready.
        let has_gone_back =
            async || anyhow::Ok(read_set(&kube, &self.set).await?.revision.as_ref() == Some(&self.revision));
        run.wait("the controller to see that template", RESTART, has_gone_back).await?;
        for pod in set.pods()?.iter().filter(|pod| set.is_ordered && !set.is_old(pod) && !pod.is_ready) {
            run.evict(&set.name_of(pod), &pod.uid, async || Ok(true)).await?;
        }
        run.advise("The next apply or Helm upgrade brings the new template back: correct it there too.");
        let (progress, name, number) = (run.cluster().progress.clone(), self.set.clone(), previous.number);
        run.verify(name.clone(), "that every pod is Ready with that template", async move {
            let is_done = async || {
                let now = read_set(&kube, &name).await?;
                match now.pods()?.iter().find(|pod| !pod.is_ready || pod.is_terminating || now.rolls(pod)) {
                    Some(pod) => bail!("{} is {}", pod.name, pod.state()),
                    None => Ok(now.pods()?.len() >= now.replicas),
                }
            };
            poll(&*progress, "the pods to be Ready", RESTART, is_done).await?;
            Ok(format!("{} Ready, with the template of revision {number}", count(set.replicas, "pod")))
        });
        Ok(())
    }
}

/// The upgrade may have deleted what the old template needs.
async fn require_references(kube: &Kube, old: RawSet) -> Result<()> {
    let layout = &old.spec.layout;
    let sources = Sources::of(layout.sources(), &volumes::fetch(kube, layout.sources()).await);
    match faults::references(layout, &sources, faults::is_used).objection() {
        Some(objection) => bail!(ByHand(format!("the earlier template could not start either: {objection}"))),
        None => Ok(()),
    }
}
