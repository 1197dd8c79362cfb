use anyhow::{Result, ensure};

use crate::areas::mesh::collect::catalog;
use crate::client::consul::Grant;
use crate::consul::{Installation, Round, Session};
use crate::model::text::count;
use crate::model::{ConsulOperation, ObjectRef};
use crate::writes::{Repair, Run, require_right};

/// Takes the instances of pods that are gone out of the catalog.
#[derive(Debug)]
pub struct Deregister {
    pub installation: Installation,
    pub service: ObjectRef,
    /// The instances that were judged stale, by node and ID. No other is deregistered.
    pub instances: Vec<(String, String)>,
}

#[async_trait::async_trait(?Send)]
impl Repair for Deregister {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (cluster, installation, namespace) =
            (run.cluster().clone(), self.installation.clone(), self.service.namespace.as_deref());
        let session = Session::open(run.cluster(), &self.installation).await;
        let (_, agent) = session.reach_any().await?;
        require_right(&session, "service:write", agent.may(Grant::write("service", "")).await)?;
        let catalogs = [(
            installation.stateful_set(),
            agent.pod_instances().await.map_err(|error| session.explain(error))?,
        )];
        let round = Round::for_repair(&cluster, &installation);
        let pods = match round.mesh_pods(None).await {
            Err(error) if error.is_forbidden() => round.mesh_pods(namespace).await,
            everywhere => everywhere,
        };
        let stale = catalog::stale(&cluster.kube, &catalogs, &pods?, namespace).await;
        stale.unread.into_iter().next().map_or(Ok(()), Err)?;
        let overdue =
            stale.items.into_iter().filter(|one| !one.grace.is_running()).flat_map(|one| one.instances);
        let due: Vec<(String, String)> =
            overdue.filter(|instance| self.instances.contains(instance)).collect();
        if due.is_empty() {
            return Ok(());
        }
        let instances = due.iter().map(|(node, id)| format!("{node}/{id}")).collect();
        let deregister = async {
            for (node, id) in &due {
                agent.deregister(node, id).await.map_err(|error| session.explain(error))?;
            }
            anyhow::Ok(())
        };
        run.write(installation.change(ConsulOperation::DeregisterInstances { instances }), deregister)
            .await?;
        run.verify(self.service.clone(), "that the catalog has them no more", async move {
            let all =
                Session::open(&cluster, &installation).await.reach_any().await?.1.pod_instances().await?;
            let left =
                all.into_iter().filter(|one| due.contains(&(one.node.clone(), one.id.clone()))).count();
            ensure!(left == 0, "the catalog still has {left} of them");
            Ok(format!("{} deregistered", count(due.len(), "instance")))
        });
        Ok(())
    }
}
