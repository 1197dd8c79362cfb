//! The area's repairs.

mod agent_policy;
mod server_token;
mod verify;

pub use agent_policy::WidenPolicy;
use anyhow::{Result, ensure};
pub use server_token::IssueServerToken;

use crate::client::consul::{Agent, ConsulError, Grant, Policy};
use crate::installation::Session;
use crate::repair::{Run, Step};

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

/// Creates the policy unless one of its name exists, and gives back the one that counts.
async fn ensure_policy(run: &Run, agent: &Agent, wanted: Policy) -> Result<Policy> {
    if let Some(policy) = agent.policy(&wanted.name).await? {
        return Ok(policy);
    }
    let step = Step::new("create", format!("consul policy {}", wanted.name))
        .diff(wanted.rules.lines().map(|rule| format!("+ {rule}")))
        .undo(format!("consul acl policy delete -name {}", wanted.name));
    run.write(step, async {
        let created = agent.put_policy(&wanted).await;
        // Another run may have been first, or only the reply was lost.
        match created {
            Err(error) => agent.policy(&wanted.name).await.ok().flatten().ok_or(error),
            Ok(()) => Ok(wanted.clone()),
        }
    })
    .await
}
