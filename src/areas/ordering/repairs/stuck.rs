use anyhow::{Result, bail};

use super::{RESTART, read_set, successor};
use crate::areas::ordering::checks::stuck;
use crate::model::ObjectRef;
use crate::writes::{GiveUp, Repair, Run, poll};

/// Evicts the broken pods that a StatefulSet's rollout waits for.
#[derive(Debug)]
pub struct EvictStuck(pub ObjectRef);

#[async_trait::async_trait(?Send)]
impl Repair for EvictStuck {
    async fn apply(&self, run: &Run) -> Result<()> {
        let kube = run.cluster().kube.clone();
        let set = read_set(&kube, &self.0).await?;
        let pods: Vec<_> = stuck::pods(&set)?.into_iter().cloned().collect();
        if pods.is_empty() {
            return Ok(());
        }
        // No Lease is needed: evictions are conditional on the pod's uid, and none of these pods serves traffic.
        let is_safe = async || match stuck::objection(&read_set(&kube, &self.0).await?) {
            Some(objection) => bail!(GiveUp(format!("no pod is evicted while {objection}"))),
            None => Ok(true),
        };
        for pod in &pods {
            is_safe().await?;
            run.evict(&set.name_of(pod), &pod.uid, &is_safe).await?;
        }
        let progress = run.cluster().progress.clone();
        run.verify(self.0.clone(), "that a Ready pod of the present template takes its place", async move {
            let is_replaced = async || {
                let now = read_set(&kube, &set.name).await?;
                pods.iter().try_fold(true, |all, old| anyhow::Ok(all && !now.is_old(successor(&now, old)?)))
            };
            poll(&*progress, "the new pod to be Ready", RESTART, is_replaced).await?;
            Ok("a pod of the present template has taken its place, and is Ready".to_owned())
        });
        Ok(())
    }
}
