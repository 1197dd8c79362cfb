//! Gives a component a new token under its existing policy.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use secrecy::ExposeSecret;

use super::{ensure_token, require, verify};
use crate::areas::acl::collect::stale_holders::REPLACED_ANNOTATION;
use crate::client::consul::Grant;
use crate::consul::{Installation, Session, read_token, token_secret};
use crate::model::ObjectRef;
use crate::writes::{Repair, Run};

const KEY: &str = "token";

#[derive(Debug)]
pub struct ReissueComponentToken {
    pub installation: Installation,
    pub secret: ObjectRef,
    pub policy: String,
    /// Its users are in other clusters, which must be given the new token.
    pub is_for_other_clusters: bool,
}

#[async_trait(?Send)]
impl Repair for ReissueComponentToken {
    async fn apply(&self, run: &Run) -> Result<()> {
        let session = Session::open(run.cluster(), &self.installation).await;
        let (_, agent) = session.reach_leader().await?;
        let dead = read_token(&run.cluster().kube, &self.secret, KEY).await.known()?.cloned().flatten();
        if dead.is_some() && agent.with_token(dead.clone()).token_with_rights().await?.is_some() {
            return Ok(());
        }
        require(&session, &agent, Grant::write("acl", "")).await?;
        ensure!(agent.policy(&self.policy).await?.is_some(), "the policy {} is gone", self.policy);

        let idempotency_key =
            format!("{}/{}", self.secret.in_full(), dead.as_ref().map_or("", ExposeSecret::expose_secret));
        let accessor = ensure_token(
            run,
            &self.installation,
            &agent,
            &idempotency_key,
            &format!("{} Token", self.policy),
            &self.policy,
        )
        .await?;
        let mut content = token_secret(KEY, &agent.token_secret(&accessor).await?);
        // In the same write, so that no later audit can miss the pods that hold the dead token.
        let now = run.cluster().kube.clock().now().to_string();
        content.metadata.annotations = dead.map(|_| [(REPLACED_ANNOTATION.to_owned(), now)].into());
        run.ensure(&self.secret, &content).await?;
        if self.is_for_other_clusters {
            run.advise(format!(
                "copy the token in {} to each cluster that uses it, and restart the pods that read it there; for a secondary \
 datacenter, `repair` does that if it has both contexts",
                self.secret
            ));
            run.hand_over();
        } else {
            verify::secret_holds_token(run, &self.installation, &self.secret, KEY);
        }
        Ok(())
    }
}
