//! Restarts the pods that hold a dead token, one at a time, and stops at the first that does not come back.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use k8s_openapi::api::core::v1::Secret;

use crate::areas::acl::collect::stale_holders;
use crate::client::Cluster;
use crate::consul::pods::read_afresh;
use crate::consul::{Installation, Session, token_in};
use crate::inventory::Replica;
use crate::model::ObjectRef;
use crate::model::text::count;
use crate::writes::{Pace, Repair, Run};

#[derive(Debug)]
pub struct RestartTokenHolders {
    pub installation: Installation,
    pub secret: ObjectRef,
}

#[async_trait(?Send)]
impl Repair for RestartTokenHolders {
    async fn apply(&self, run: &Run) -> Result<()> {
        let purpose = self.installation.restart_lease();
        let restarted =
            run.exclusively(&self.installation.namespace, &purpose, self.restart_all(run)).await?;
        let (cluster, installation, secret) =
            (run.cluster().clone(), self.installation.clone(), self.secret.clone());
        run.verify(secret.clone(), "that the pods hold the token that Consul accepts", async move {
            let left = due(&cluster, &installation, &secret).await?;
            ensure!(left.is_empty(), "the dead token is still in {}", count(left.len(), "pod"));
            Ok(format!("{} restarted and Ready, with the token in {secret}", count(restarted, "pod")))
        });
        Ok(())
    }
}

impl RestartTokenHolders {
    async fn restart_all(&self, run: &Run) -> Result<usize> {
        let due = due(run.cluster(), &self.installation, &self.secret).await?;
        run.restart(&due, Pace::OneAtATime, async |_| Ok(())).await?;
        Ok(due.len())
    }
}

/// The pods to restart. Fails unless the Secret's token works, since a restart would not help then.
async fn due(cluster: &Cluster, installation: &Installation, name: &ObjectRef) -> Result<Vec<Replica>> {
    let (kube, session) = (&cluster.kube, Session::open(cluster, installation).await);
    let secret = kube.get::<Secret>(name).await?.with_context(|| format!("{name} is gone"))?;
    let stored = token_in(&secret, "token").with_context(|| format!("{name} holds no token"))?;
    let agent = session.reach_any().await?.1.with_token(Some(stored));
    let token = agent
        .token_with_rights()
        .await?
        .with_context(|| format!("Consul does not accept the token in {name}"))?;
    let issued = token.create_time.map(|time| kube.clock().translate(time, agent.clock()));
    let pods = read_afresh(cluster, installation).await?.pods;
    let mut due = stale_holders::stale(kube, &pods, &secret, issued).await?;
    due.retain(|holder| stale_holders::can_be_restarted(holder, installation));
    Ok(due)
}
