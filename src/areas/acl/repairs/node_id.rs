//! Takes a server's name away from the node that had it before.

use anyhow::{Result, ensure};

use crate::client::consul::{Grant, MemberStatus};
use crate::consul::{Installation, Session, read_pod};
use crate::model::{ConsulOperation, ObjectRef};
use crate::writes::{Repair, Run, STEADILY, poll, require_right};

#[derive(Debug)]
pub struct DeregisterOldNode {
    pub installation: Installation,
    pub pod: ObjectRef,
}

#[async_trait::async_trait(?Send)]
impl Repair for DeregisterOldNode {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (session, server) = tokio::join!(
            Session::open(run.cluster(), &self.installation),
            read_pod(&run.cluster().kube, &self.pod)
        );
        session.reach_any().await?;
        let agent = session.reach(&server).await?.agent;
        let own = agent.describe().await.map_err(|error| session.explain(error))?;
        let Some(old) =
            agent.catalog_node(&own.node).await?.filter(|node| !node.id.is_empty() && node.id != own.node_id)
        else {
            return Ok(());
        };
        let is_alive = agent
            .members()
            .await?
            .iter()
            .any(|member| member.id == old.id && member.status == MemberStatus::Alive);
        ensure!(
            !is_alive,
            "the agent with the ID {} is alive: two agents have one name, and one must be renamed",
            old.id
        );
        require_right(&session, "node:write", agent.may(Grant::write("node", &own.node)).await)?;
        let deregister = ConsulOperation::DeregisterNode { node: own.node.clone() };
        run.write(self.installation.change(deregister), agent.deregister_node(&own.node)).await?;

        let progress = run.cluster().progress.clone();
        run.verify(self.pod.clone(), "that the catalog has the server under its own ID", async move {
            let has_own_id = async || {
                agent
                    .catalog_node(&own.node)
                    .await
                    .map(|node| node.is_some_and(|node| node.id == own.node_id))
            };
            poll(&*progress, "the leader to register the server", STEADILY, has_own_id).await?;
            Ok(format!("the catalog has {} under its own ID", own.node))
        });
        Ok(())
    }
}
