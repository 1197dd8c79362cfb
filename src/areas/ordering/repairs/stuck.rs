use anyhow::{Result, bail, ensure};

use super::read_set;
use crate::areas::ordering::checks::stuck;
use crate::areas::ordering::facts::SetPod;
use crate::inventory::Replica;
use crate::model::ObjectRef;
use crate::writes::{GiveUp, Repair, Run};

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
        let evict = async |old: &Replica| {
            is_safe().await?;
            run.evict(&old.pod, &old.uid, &is_safe).await
        };
        let old: Vec<Replica> = pods.iter().map(|pod| set.replica(pod)).collect();
        run.replace_pods(&old.iter().collect::<Vec<_>>(), "the new pod to be Ready", evict, async |_| Ok(()))
            .await?;
        run.verify(self.0.clone(), "that a Ready pod of the present template takes its place", async move {
            let now = read_set(&kube, &set.name).await?;
            let is_left = |pod: &SetPod| now.is_old(pod) && pods.iter().any(|old| old.name == pod.name);
            ensure!(!now.pods()?.iter().any(is_left), "the new pod has an earlier template too");
            Ok("a pod of the present template has taken its place, and is Ready".to_owned())
        });
        Ok(())
    }
}
