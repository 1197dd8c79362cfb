//! Restarts a component that is cut off, so that it logs in again and loads the present CA.

use anyhow::{Result, ensure};
use async_trait::async_trait;

use crate::areas::consul::collect::dependents;
use crate::client::Cluster;
use crate::consul::Installation;
use crate::inventory::Replica;
use crate::model::text::count;
use crate::writes::{Repair, Run};

#[derive(Clone, Debug)]
pub struct RestartComponent {
    pub installation: Installation,
    /// The pods are of one workload. Nothing is restarted unless one of them is still cut off.
    pub pods: Vec<Replica>,
}

#[async_trait(?Send)]
impl Repair for RestartComponent {
    async fn apply(&self, run: &Run) -> Result<()> {
        let restart = async {
            let mut due = self.cut_off(run.cluster()).await?;
            due.retain(|pod| self.pods.contains(pod));
            run.restart_workload(&due, async |_| Ok(())).await.map(|()| due)
        };
        let due = run
            .exclusively(&self.installation.namespace, &self.installation.restart_lease(), restart)
            .await?;
        let Some(first) = due.first() else { return Ok(()) };
        let (repair, cluster, restarted) = (self.clone(), run.cluster().clone(), due.len());
        run.verify(first.workload.clone(), "that no pod of it is cut off", async move {
            let left = repair.cut_off(&cluster).await?;
            ensure!(left.is_empty(), "still cut off: {}", Replica::names(&left));
            Ok(format!(
                "{} replaced by Ready ones, whose logs show no lasting refusal",
                count(restarted, "pod")
            ))
        });
        Ok(())
    }
}

impl RestartComponent {
    async fn cut_off(&self, cluster: &Cluster) -> Result<Vec<Replica>> {
        let components = dependents::read_afresh(cluster, &self.installation).await?.components;
        let own = components.into_iter().find(|one| self.pods.iter().any(|pod| pod.workload == one.workload));
        match own.map(|one| (one.cut_off, one.unread)) {
            Some((Some(cut_off), _)) => Ok(cut_off.pods),
            Some((None, Some(unread))) => Err(unread.into()),
            _ => Ok(Vec::new()),
        }
    }
}
