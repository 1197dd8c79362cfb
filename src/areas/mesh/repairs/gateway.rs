use anyhow::Result;

use crate::client::Cluster;
use crate::consul::gateways::{self, Gateway};
use crate::consul::{Installation, Session};
use crate::model::ObjectRef;
use crate::model::text::some_of;
use crate::writes::{Repair, Run, STEADILY, poll};

/// Restarts a mesh gateway, so that the controller registers it at its Service's present address.
#[derive(Clone, Debug)]
pub struct Reregister {
    pub installation: Installation,
    pub workload: ObjectRef,
}

#[async_trait::async_trait(?Send)]
impl Repair for Reregister {
    async fn apply(&self, run: &Run) -> Result<()> {
        let restart = async {
            let stale = self.gateways(run.cluster()).await?.into_iter().filter(Gateway::is_stale);
            let due: Vec<_> = stale.filter_map(|one| one.replica).collect();
            run.restart_workload(&due, async |_| Ok(())).await
        };
        run.exclusively(&self.installation.namespace, &self.installation.restart_lease(), restart).await?;
        let (repair, cluster) = (self.clone(), run.cluster().clone());
        run.verify(self.workload.clone(), "that Consul has the address of its Service", async move {
            let has_moved = async || {
                repair
                    .gateways(&cluster)
                    .await
                    .map(|all| !all.is_empty() && !all.iter().any(Gateway::is_stale))
            };
            poll(&*cluster.progress, "the controller to register it", STEADILY, has_moved).await?;
            Ok(format!(
                "Consul has it at {}",
                some_of(repair.gateways(&cluster).await?.iter().take(1).map(|one| &one.address))
            ))
        });
        Ok(())
    }
}

impl Reregister {
    /// The workload's gateways that are up.
    async fn gateways(&self, cluster: &Cluster) -> Result<Vec<Gateway>> {
        let session = Session::open(cluster, &self.installation).await;
        let mut all = gateways::read(&session, &session.reach_any().await?.1).await?;
        all.retain(|one| {
            one.is_up && one.replica.as_ref().is_some_and(|replica| replica.workload == self.workload)
        });
        Ok(all)
    }
}
