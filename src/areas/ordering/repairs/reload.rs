//! Reloads Consul's servers one at a time, and stops at the first that does not apply the change.

use anyhow::{Context, Result, bail, ensure};

use super::{read_set, with_applied};
use crate::areas::ordering::applied::Applied;
use crate::areas::ordering::checks::reload::{self, ReloadReason};
use crate::areas::ordering::facts::{Set, SetPod};
use crate::client::Cluster;
use crate::model::ObjectRef;
use crate::model::text::count;
use crate::writes::{RELOAD_EFFECT, Reloads, Repair, Run, poll};

#[derive(Debug)]
pub struct Reload {
    pub set: ObjectRef,
    pub reason: ReloadReason,
}

#[async_trait::async_trait(?Send)]
impl Repair for Reload {
    async fn apply(&self, run: &Run) -> Result<()> {
        let cluster = run.cluster();
        let reloads = async || {
            let set = read_state(cluster, &self.set).await?;
            let due = reload::due(&set, self.reason)?.iter().map(|pod| pod.name.clone()).collect();
            Ok(Reloads { due, objection: reload::objection(&set) })
        };
        let is_applied = async |name: &str| {
            let set = read_state(cluster, &self.set).await?;
            let pod =
                set.pods()?.iter().find(|pod| pod.name == name).with_context(|| format!("{name} is gone"))?;
            require_applied(&set, pod, self.reason).map(|()| true)
        };
        let done = run.reload_servers(&self.set, effect(self.reason), reloads, is_applied).await?;
        if done.is_empty() {
            return Ok(());
        }
        let (cluster, name, reason) = (cluster.clone(), self.set.clone(), self.reason);
        run.verify(name.clone(), "that no server is left out", async move {
            let is_repaired = async || {
                let set = read_state(&cluster, &name).await?;
                set.pods()?.iter().try_for_each(|pod| require_applied(&set, pod, reason)).map(|()| true)
            };
            poll(&*cluster.progress, "proof of the reload", RELOAD_EFFECT, is_repaired).await?;
            Ok(format!("{} reloaded, and each is seen to {}", count(done.len(), "server"), effect(reason)))
        });
        Ok(())
    }
}

fn require_applied(set: &Set, pod: &SetPod, reason: ReloadReason) -> Result<()> {
    if let Some(problem) = set.applied(pod).and_then(Applied::unread) {
        bail!(problem.clone());
    }
    ensure!(
        reload::due(set, reason)?.iter().all(|due| due.name != pod.name),
        "{} still has the old one; if its kubelet is slow to update files, run this again later",
        pod.name
    );
    Ok(())
}

fn effect(reason: ReloadReason) -> &'static str {
    match reason {
        ReloadReason::Config => "have the new config",
        ReloadReason::Certificate => "serve the new certificate",
    }
}

async fn read_state(cluster: &Cluster, name: &ObjectRef) -> Result<Set> {
    with_applied(cluster, read_set(&cluster.kube, name).await?).await
}
