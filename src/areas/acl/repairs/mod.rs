//! The area's repairs.

mod agent_policy;
mod bootstrap_token;
mod component_restart;
mod component_token;
mod federation;
mod init_job;
mod login_restart;
mod logins;
mod node_id;
mod orphans;
mod reset;
mod reviewer;
mod revoke;
mod rotate_bootstrap;
mod rotate_servers;
mod server_token;
mod verify;

use anyhow::{Result, ensure};
use uuid::Uuid;

use crate::client::consul::{Agent, ConsulError, Grant, Policy, Token};
use crate::consul::{Installation, Session};
use crate::model::ConsulOperation;
use crate::writes::Run;

pub use agent_policy::{CreatePolicy, WidenPolicy};
pub use bootstrap_token::RestoreBootstrapToken;
pub use component_restart::RestartTokenHolders;
pub use component_token::ReissueComponentToken;
pub use federation::{RenewFederationSecret, RestartServer, ResumeReplication, can_spare_a_server};
pub use init_job::RerunInitJob;
pub use login_restart::{RestartClients, RestartForLogin};
pub use logins::RestoreLogins;
pub use node_id::DeregisterOldNode;
pub use orphans::{DELETIONS_PER_SECOND, DeleteOrphans};
pub use reset::{RemoveResetFile, reset_file};
pub use reviewer::ReplaceReviewer;
pub use rotate_bootstrap::RotateBootstrapToken;
pub use rotate_servers::RotateServerTokens;
pub use server_token::IssueServerToken;

/// A follower learns of a new token within milliseconds, unless it is far behind.
const FOLLOWER_LAG: std::time::Duration = std::time::Duration::from_secs(30);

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

/// A connection to the leader. Fails unless the token in use has `acl:write`.
async fn leader_for_acl_writes(session: &Session<'_>) -> Result<Agent> {
    let (_, agent) = session.reach_leader().await?;
    require(session, &agent, Grant::write("acl", "")).await?;
    Ok(agent)
}

/// The purpose of the Lease under which an installation's tokens are made.
fn token_lease(installation: &Installation) -> String {
    format!("tokens-{}", installation.name)
}

/// The init job's own test for reusing a token.
fn is_reusable(token: &Token, description: &str, policy: &str) -> bool {
    token.description == description && token.grants_only(policy)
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

/// Returns the accessor of a token with only this policy, and makes one unless an earlier run has for this `purpose`.
async fn ensure_token(
    run: &Run,
    installation: &Installation,
    agent: &Agent,
    purpose: &str,
    description: &str,
    policy: &str,
) -> Result<String> {
    let find_or_create = async {
        let (index, purpose) = (agent.token_index().await?, format!("{purpose}/{description}"));
        let is_earlier =
            |token: &Token| is_derived(&token.accessor, &purpose) && is_reusable(token, description, policy);
        if let Some(token) = agent.tokens().await?.into_iter().find(is_earlier) {
            return Ok(token.accessor);
        }
        let accessor = derive_accessor(&purpose, index);
        let token = Token::new(accessor.clone(), description, policy);
        let create = ConsulOperation::CreateToken {
            accessor: accessor.clone(),
            description: description.to_owned(),
            policy: policy.to_owned(),
        };
        run.write(installation.change(create), async {
            match agent.create_token(&token).await {
                // Only the reply may have been lost.
                Err(error) => agent.token(&accessor).await.ok().flatten().map(drop).ok_or(error),
                Ok(()) => Ok(()),
            }
        })
        .await?;
        Ok(accessor)
    };
    Box::pin(run.exclusively(&installation.namespace, &token_lease(installation), Box::pin(find_or_create)))
        .await
}

/// The accessor's last group comes from the purpose alone, by which a later run knows it. The rest also comes from the index of Consul's
/// tokens, which each deletion raises. So the accessor of a revoked token never comes back.
fn derive_accessor(purpose: &str, index: u64) -> String {
    const LAST_GROUP: u128 = (1 << 48) - 1;
    let digest = |text: String| {
        Uuid::new_v5(&Uuid::NAMESPACE_URL, format!("kubectl-aclctl/{text}").as_bytes()).as_u128()
    };
    Uuid::from_u128(
        digest(format!("{purpose}/{index}")) & !LAST_GROUP | digest(purpose.to_owned()) & LAST_GROUP,
    )
    .to_string()
}

fn is_derived(accessor: &str, purpose: &str) -> bool {
    accessor.rsplit('-').next() == derive_accessor(purpose, 0).rsplit('-').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_accessor_tells_its_purpose_and_differs_after_any_deletion() {
        let [first, second] = [7, 8].map(|index| derive_accessor("a", index));
        assert_ne!(first.get(..8), second.get(..8));
        assert!(is_derived(&first, "a") && is_derived(&second, "a") && !is_derived(&first, "b"));
    }
}
