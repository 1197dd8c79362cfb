//! The area's repairs.

mod agent_policy;
mod bootstrap_token;
mod component_restart;
mod component_token;
mod federation;
mod init_job;
mod login_restart;
mod logins;
mod orphans;
mod reset;
mod reviewer;
mod server_token;
mod verify;

pub use agent_policy::{CreatePolicy, WidenPolicy};
pub use federation::{RenewFederationSecret, RestartServer, ResumeReplication, can_spare_a_server};

use anyhow::{Result, bail, ensure};
use uuid::Uuid;

use crate::client::consul::{Agent, ConsulError, Grant, Policy, Token};
use crate::consul::{Installation, Session};
use crate::model::ConsulOperation;
use crate::writes::Run;

pub use bootstrap_token::RestoreBootstrapToken;
pub use component_restart::RestartTokenHolders;
pub use component_token::ReissueComponentToken;
pub use init_job::RerunInitJob;
pub use login_restart::{RestartClients, RestartForLogin};
pub use logins::RestoreLogins;
pub use orphans::{DELETIONS_PER_SECOND, DeleteOrphans};
pub use reset::{RemoveResetFile, reset_file};
pub use reviewer::ReplaceReviewer;
pub use server_token::IssueServerToken;

/// How many accessors to try, if earlier ones belong to tokens that were changed since.
const MAX_GENERATIONS: u32 = 64;
/// A follower learns of a new token within milliseconds, unless it is far behind.
const REPLICATION: std::time::Duration = std::time::Duration::from_secs(30);

/// Consul has no dry run, so rights are asked for before the first write.
async fn require(session: &Session<'_>, agent: &Agent, grant: Grant<'_>) -> Result<()> {
    match agent.may(grant).await {
        // The endpoint is internal; if a version drops it, the write itself will tell.
        Err(ConsulError::NotFound) => {}
        Err(error) => return Err(session.explain(error).into()),
        Ok(allowed) => {
            let right = if grant.resource == "acl" { "acl:write" } else { "agent:write" };
            ensure!(allowed, session.explain(ConsulError::Denied(right)));
        }
    }
    Ok(())
}

/// Creates the policy unless one of that name exists, and returns the one that Consul has.
async fn ensure_policy(
    run: &Run,
    installation: &Installation,
    agent: &Agent,
    wanted: Policy,
) -> Result<Policy> {
    if let Some(policy) = agent.policy(&wanted.name).await? {
        return Ok(policy);
    }
    let create = ConsulOperation::CreatePolicy { name: wanted.name.clone(), rules: wanted.rules.clone() };
    run.write(installation.change(create), async {
        let created = agent.put_policy(&wanted).await;
        // Another run may have been first, or only the reply was lost.
        match created {
            Err(error) => agent.policy(&wanted.name).await.ok().flatten().ok_or(error),
            Ok(()) => Ok(wanted.clone()),
        }
    })
    .await
}

/// Returns the accessor of a token with only this policy. The accessor is derived from `idempotency_key`, so repeated
/// or concurrent runs ask for the same token and Consul creates it once.
async fn ensure_token(
    run: &Run,
    installation: &Installation,
    agent: &Agent,
    idempotency_key: &str,
    description: &str,
    policy: &str,
) -> Result<String> {
    let work = Box::pin(find_or_create_token(run, installation, agent, idempotency_key, description, policy));
    if agent.describe().await.is_ok_and(|agent| agent.keeps_accessors_unique()) {
        return work.await;
    }
    let purpose = format!("tokens-{}", installation.name);
    Box::pin(run.exclusively(&installation.namespace, &purpose, work)).await
}

async fn find_or_create_token(
    run: &Run,
    installation: &Installation,
    agent: &Agent,
    idempotency_key: &str,
    description: &str,
    policy: &str,
) -> Result<String> {
    for generation in 0..MAX_GENERATIONS {
        let seed = format!("kubectl-aclctl/{idempotency_key}/{description}/{generation}");
        let accessor = Uuid::new_v5(&Uuid::NAMESPACE_URL, seed.as_bytes()).to_string();
        match agent.token(&accessor).await? {
            Some(token) if token.description == description && token.grants_only(policy) => {
                return Ok(accessor);
            }
            Some(_) => continue,
            None => {}
        }
        let token = Token::new(accessor.clone(), description, policy);
        let create = ConsulOperation::CreateToken {
            accessor: accessor.clone(),
            description: description.to_owned(),
            policy: policy.to_owned(),
        };
        run.write(installation.change(create), async {
            match agent.create_token(&token).await {
                // Another run may have been first, or only the reply was lost.
                Err(error) => agent.token(&accessor).await.ok().flatten().map(drop).ok_or(error),
                Ok(()) => Ok(()),
            }
        })
        .await?;
        return Ok(accessor);
    }
    bail!(
        "{MAX_GENERATIONS} tokens made for this purpose were changed afterwards; find out what changes them"
    )
}
