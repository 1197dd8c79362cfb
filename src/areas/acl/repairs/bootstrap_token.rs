//! Puts a working management token back into the bootstrap Secret.

use anyhow::{Result, bail};
use async_trait::async_trait;
use k8s_openapi::api::core::v1::Secret;
use secrecy::SecretString;

use super::{ensure_token, reset, verify};
use crate::areas::acl::collect::assess;
use crate::areas::acl::facts::TokenRights;
use crate::audit::Code;
use crate::client::consul::{Agent, MANAGEMENT_POLICY_ID};
use crate::consul::acl::directory::MANAGEMENT_POLICY;
use crate::consul::acl::holders::REPLACED;
use crate::consul::{Installation, Session, token_in, token_secret};
use crate::model::ObjectRef;
use crate::writes::{Repair, Run};

const MAX_LISTED: usize = 20;
const DESCRIPTION: &str = "Bootstrap Token (restored by kubectl-aclctl)";

#[derive(Debug)]
pub struct RestoreBootstrapToken {
    pub installation: Installation,
    pub secret: ObjectRef,
    pub key: String,
    /// The finding that this repairs.
    pub code: &'static Code,
    /// The user has agreed to a reset. Otherwise a token of theirs mints the new one.
    pub may_reset: bool,
    /// Consul is known to be bootstrapped.
    pub needs_reset: bool,
}

#[async_trait(?Send)]
impl Repair for RestoreBootstrapToken {
    async fn apply(&self, run: &Run) -> Result<()> {
        let purpose = reset::lease_purpose(&self.installation);
        run.exclusively(&self.installation.namespace, &purpose, self.restore(run)).await
    }
}

impl RestoreBootstrapToken {
    async fn restore(&self, run: &Run) -> Result<()> {
        let session = Session::open(run.cluster(), &self.installation).await;
        let (_, agent) = session.reach_leader().await?;
        let current = run.cluster().kube.get::<Secret>(&self.secret).await?;
        if let Some(token) = current.as_ref().and_then(|secret| token_in(secret, &self.key))
            && assess(&agent, &token).await? == TokenRights::Manages
        {
            return Ok(());
        }
        // Consul returns a bootstrap token only once, so first prove that the Secret can be written.
        let trial = keeping_old(&self.key, current.as_ref(), &uuid::Uuid::new_v4().to_string().into());
        run.prove_writable(&self.secret, &trial).await?;

        let (accessor, token) = if self.may_reset {
            reset::bootstrap(run, &session, self.code, self.needs_reset).await?
        } else {
            self.mint(run, &session, &agent).await?
        };
        run.ensure(&self.secret, &keeping_old(&self.key, current.as_ref(), &token)).await?;
        if self.may_reset {
            reset::unmark(run, &self.installation).await?;
        }
        // Unless this run has made both the token and its Secret, the Secret would be left with no token that works.
        if self.may_reset || current.is_some() {
            run.forget_undo();
        }
        if let Some(copy) = current.as_ref().and_then(|secret| copy_key(&self.key, secret)) {
            run.advise(format!(
                "the value that was replaced is kept in {}, under the key {copy}",
                self.secret
            ));
        }
        let in_use = agent.own_token().await.map(|token| token.accessor).unwrap_or_default();
        report_others(run, &self.installation, &agent.with_token(Some(token)), &[accessor, in_use]).await;
        verify::secret_holds_token(run, &self.installation, &self.secret, &self.key);
        Ok(())
    }

    /// The user's own token is never stored: it may be personal, or expire.
    async fn mint(&self, run: &Run, session: &Session<'_>, agent: &Agent) -> Result<(String, SecretString)> {
        let (token, source) = session.token()?;
        if !assess(agent, token).await?.can_mint() {
            bail!("the token from {source} can no longer make tokens");
        }
        let accessor = ensure_token(
            run,
            &self.installation,
            agent,
            &self.secret.in_full(),
            DESCRIPTION,
            MANAGEMENT_POLICY,
        )
        .await?;
        let secret = agent.token_secret(&accessor).await?;
        Ok((accessor, secret))
    }
}

/// The new token and a copy of the old value go in one write, so neither can land alone.
pub(super) fn keeping_old(key: &str, current: Option<&Secret>, token: &SecretString) -> Secret {
    let copy =
        current.and_then(|secret| Some((copy_key(key, secret)?, secret.data.as_ref()?.get(key)?.clone())));
    let mut secret = token_secret(key, token);
    secret.data.get_or_insert_default().extend(copy);
    secret
}

fn copy_key(key: &str, secret: &Secret) -> Option<String> {
    token_in(secret, key)?;
    Some(format!("{key}{REPLACED}{}", last_copy(key, secret).unwrap_or(0).checked_add(1)?))
}

/// The number of the newest copy of this key. The user may have deleted earlier ones.
pub(super) fn last_copy(key: &str, secret: &Secret) -> Option<u64> {
    let names = secret.data.iter().flat_map(|data| data.keys());
    names.filter_map(|name| name.strip_prefix(key)?.strip_prefix(REPLACED)?.parse().ok()).max()
}

/// Lists the other management tokens. The lost one stays valid, as does one made by a run that was killed before
/// storing it.
pub(super) async fn report_others(
    run: &Run,
    installation: &Installation,
    agent: &Agent,
    accounted_for: &[String],
) {
    let list = run.cluster().with_context(installation.consul_command(&["acl", "token", "list"]));
    let (Ok(mut tokens), Ok(roles)) = (agent.tokens().await, agent.roles_with(MANAGEMENT_POLICY_ID).await)
    else {
        return run.advise_running("look for left-over management tokens", &list);
    };
    tokens.retain(|token| token.manages(&roles) && !accounted_for.contains(&token.accessor));
    tokens.sort_by_key(|token| std::cmp::Reverse(token.create_index));
    for token in tokens.iter().take(MAX_LISTED) {
        let made = token
            .create_time
            .map(|time| format!(", made {}", time.strftime("%F %T UTC")))
            .unwrap_or_default();
        run.advise(format!(
            "another management token is still valid: accessor {}{made}; delete it if nobody holds it",
            token.accessor
        ));
    }
    if tokens.len() > MAX_LISTED {
        run.advise_running(&format!("so are {} older ones", tokens.len() - MAX_LISTED), &list);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_copy_follows_the_newest_whichever_were_deleted() {
        let mut secret = token_secret("token", &"old".into());
        assert_eq!(copy_key("token", &secret).as_deref(), Some("token.replaced-1"));
        secret.data.as_mut().unwrap().extend(token_secret("token.replaced-2", &"older".into()).data.unwrap());
        assert_eq!(copy_key("token", &secret).as_deref(), Some("token.replaced-3"));
    }
}
