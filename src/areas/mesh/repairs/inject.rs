use anyhow::{Result, bail, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::areas::mesh::collect::pods::read_obstacle;
use crate::consul::pods::INJECTED_LABEL;
use crate::inventory::{PodState, Replica};
use crate::model::text::count;
use crate::writes::{GiveUp, Repair, Run};

/// Restarts the pods of one workload that the injector has missed.
#[derive(Debug)]
pub struct Inject {
    pub pods: Vec<Replica>,
    pub has_acls: bool,
}

#[async_trait::async_trait(?Send)]
impl Repair for Inject {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (kube, mut due) = (run.cluster().kube.clone(), Vec::new());
        for replica in &self.pods {
            let pod = kube
                .get::<Pod>(&replica.pod)
                .await?
                .filter(|pod| Replica::of(pod) == *replica && !pod.is_terminating());
            let Some(pod) = pod else { continue };
            if due.is_empty() && read_obstacle(&kube, &pod, self.has_acls).await?.is_some() {
                bail!("a new pod of {} could not join the mesh; run doctor again", replica.workload);
            }
            due.push(replica.clone());
        }
        let Some(workload) = due.first().map(|pod| pod.workload.clone()) else { return Ok(()) };
        let are_injected =
            async |pods: &[Pod]| match pods.iter().find(|pod| !pod.labels().contains_key(INJECTED_LABEL)) {
                Some(pod) => bail!(GiveUp(format!(
                    "the new pod {} has no sidecar either; read the injector's log",
                    pod.name_any()
                ))),
                None => Ok(()),
            };
        run.restart_workload(&due, are_injected).await?;
        run.verify(workload, "that none of the old pods is left", async move {
            for old in &due {
                ensure!(
                    kube.get::<Pod>(&old.pod)
                        .await?
                        .is_none_or(|pod| Replica::of(&pod) != *old || pod.is_terminating()),
                    "{} still runs",
                    old.pod
                );
            }
            Ok(format!("{} replaced by Ready ones, each with its sidecar", count(due.len(), "pod")))
        });
        Ok(())
    }
}
