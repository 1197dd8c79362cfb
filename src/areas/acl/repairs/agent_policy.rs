//! Creates the agent policy, or adds rules to it. No rule is ever removed.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;

use super::{ensure_policy, leader_for_acl_writes, require, verify};
use crate::client::consul::Grant;
use crate::consul::acl::policy;
use crate::consul::{Installation, Session};
use crate::model::{ConsulOperation, PolicyEntry};
use crate::writes::{Repair, Run};

#[derive(Debug)]
pub struct CreatePolicy(pub Installation);

#[async_trait(?Send)]
impl Repair for CreatePolicy {
    async fn apply(&self, run: &Run) -> Result<()> {
        let session = Session::open(run.cluster(), &self.0).await;
        let agent = leader_for_acl_writes(&session).await?;
        ensure_policy(run, &self.0, &agent, policy::stock()).await.map(drop)
    }
}

#[derive(Debug)]
pub struct WidenPolicy {
    pub installation: Installation,
    /// The pods that the policy denies, and whether each one's token is linked to the policy.
    pub servers: Vec<(String, bool)>,
}

#[async_trait(?Send)]
impl Repair for WidenPolicy {
    async fn apply(&self, run: &Run) -> Result<()> {
        let session = Session::open(run.cluster(), &self.installation).await;
        session.reach_any().await?;
        let mut agents = Vec::new();
        for pod in
            self.installation.servers.iter().filter(|pod| self.servers.iter().any(|(n, _)| *n == pod.name))
        {
            let agent = session.reach(pod).await?.agent;
            agents.push((agent.describe().await?, agent));
        }
        let (_, agent) = agents.first().context("no server is left to repair")?;
        require(&session, agent, Grant::write("acl", "")).await?;
        let Some(mut widened) = agent.policy(policy::NAME).await? else { return Ok(()) };

        let datacenters = widened.datacenters.clone().unwrap_or_default();
        let mut added = Vec::new();
        for (server, _) in &agents {
            let datacenters = widened.datacenters.get_or_insert_default();
            if !datacenters.is_empty() && !datacenters.contains(&server.datacenter) {
                datacenters.push(server.datacenter.clone());
                added.push(PolicyEntry::Datacenter(server.datacenter.clone()));
            }
            if policy::denies(&widened, &server.datacenter, &server.node) {
                let rule = format!("node {} {{ policy = \"write\" }}", serde_json::json!(server.node));
                widened.rules = format!("{}\n{rule}\n", widened.rules.trim_end());
                added.push(PolicyEntry::Rule(rule));
            }
            ensure!(
                policy::is_hcl(&widened) && !policy::denies(&widened, &server.datacenter, &server.node),
                "the policy is written in JSON, or denies node {} by name; edit it by hand",
                server.node
            );
        }
        if added.is_empty() {
            return Ok(());
        }
        let widen = ConsulOperation::WidenPolicy { name: widened.name.clone(), datacenters, entries: added };
        run.write(self.installation.change(widen), agent.put_policy(&widened)).await?;
        for (pod, _) in self.servers.iter().filter(|(_, holds_policy)| *holds_policy) {
            verify::writes_are_accepted(run, &self.installation, pod, false);
        }
        Ok(())
    }
}
