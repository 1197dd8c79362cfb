//! Gives a component a new token under its existing policy.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use secrecy::ExposeSecret;

use super::{ensure_token, require, verify};
use crate::client::consul::Grant;
use crate::client::kube::{Kind, ObjectRef};
use crate::installation::{Installation, Session, read_token, token_secret};
use crate::repair::{Repair, Run};

const KEY: &str = "token";

#[derive(Debug)]
pub struct ReissueComponentToken {
    pub installation: Installation,
    pub secret: ObjectRef,
    pub policy: String,
    pub users: Vec<ObjectRef>,
}

impl ReissueComponentToken {
    /// Pods read the token once, at start. Restarting them is the user's to time.
    pub fn restarts(&self) -> Vec<String> {
        let restart = |user: &ObjectRef| match user.kind {
            Kind::Pod | Kind::Job => format!("kubectl delete {}  # and create it again", user.arguments()),
            _ => format!("kubectl rollout restart {}", user.arguments()),
        };
        self.users.iter().map(restart).collect()
    }
}

#[async_trait(?Send)]
impl Repair for ReissueComponentToken {
    async fn apply(&self, run: &Run) -> Result<()> {
        let session = Session::open(run.cluster(), &self.installation).await;
        let (_, agent) = session.reach_leader().await?;
        let dead = read_token(&run.cluster().kube, &self.secret, KEY).await.known()?.cloned().flatten();
        if dead.is_some() && agent.with_token(dead.clone()).token_has_rights().await? {
            return Ok(());
        }
        require(&session, &agent, Grant::write("acl", "")).await?;
        ensure!(agent.policy(&self.policy).await?.is_some(), "the policy {} is gone", self.policy);

        let occasion =
            format!("{}/{}", self.secret.in_full(), dead.as_ref().map_or("", ExposeSecret::expose_secret));
        let accessor = ensure_token(
            run,
            &self.installation,
            &agent,
            &occasion,
            &format!("{} Token", self.policy),
            &self.policy,
        )
        .await?;
        run.ensure(&self.secret, &token_secret(KEY, &agent.token_secret(&accessor).await?)).await?;
        for restart in self.restarts() {
            run.advise_running("needs a restart", run.cluster().aimed(&restart));
        }
        verify::secret_holds_token(run, &self.installation, &self.secret, KEY);
        Ok(())
    }
}
