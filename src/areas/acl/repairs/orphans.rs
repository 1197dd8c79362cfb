//! Deletes login tokens that no pod can hold.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;

use super::leader_for_acl_writes;
use crate::areas::acl::collect::logins::orphans;
use crate::areas::acl::collect::logins::tokens::IssuedTokens;
use crate::consul::pods::read_afresh;
use crate::consul::{Installation, Session};
use crate::model::ConsulOperation;
use crate::model::text::count;
use crate::writes::{Repair, Run};

/// Each deletion is a write to Raft.
pub const DELETIONS_PER_SECOND: u32 = 20;

#[derive(Debug)]
pub struct DeleteOrphans {
    pub installation: Installation,
    /// No other token is deleted.
    pub accessors: BTreeSet<String>,
}

#[async_trait(?Send)]
impl Repair for DeleteOrphans {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (installation, cluster) = (self.installation.clone(), run.cluster().clone());
        let session = Session::open(run.cluster(), &self.installation).await;
        let agent = leader_for_acl_writes(&session).await?;
        let issued = IssuedTokens::read(&session, &agent).await?;
        let pods = read_afresh(&cluster, &installation).await?.pods;
        let mut due = Box::pin(orphans::read(&session, &agent, &issued, &pods)).await?.deletable();
        due.retain(|accessor| self.accessors.contains(accessor));
        if due.is_empty() {
            return Ok(());
        }
        let pause = Duration::from_secs(1) / DELETIONS_PER_SECOND;
        let what = format!("Deleting {}", count(due.len(), "token"));
        let delete = run.paced(&what, &due, pause, async |index, accessor| {
            agent.delete_token(accessor).await.with_context(|| format!("after {index} of them"))
        });
        run.write(installation.change(ConsulOperation::DeleteLoginTokens { accessors: due.clone() }), delete)
            .await?;
        run.verify(installation.stateful_set(), "that Consul lists them no more", async move {
            let session = Session::open(&cluster, &installation).await;
            let issued = IssuedTokens::read(&session, &session.reach_leader().await?.1).await?;
            let deleted: BTreeSet<&String> = due.iter().collect();
            let left = issued.all().filter(|token| deleted.contains(&token.accessor)).count();
            ensure!(left == 0, "Consul still lists {left} of them");
            Ok(format!(
                "{} deleted; {} left",
                count(due.len(), "token"),
                count(issued.all().count(), "login token")
            ))
        });
        Ok(())
    }
}
