//! What both rotations of tokens need: every server at hand, and the proof that each refuses the old token.

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::batch::v1::Job;
use secrecy::SecretString;

use super::{FOLLOWER_LAG, require};
use crate::client::consul::{Agent, ConsulError, Grant};
use crate::consul::{Session, TokenRole};
use crate::model::ConsulOperation;
use crate::writes::{ByHand, Run};

/// A connection to each server, if tokens may be rotated now.
pub async fn every_server(session: &Session<'_>) -> Result<Vec<Agent>> {
    let installation = session.installation;
    if installation.token_role == TokenRole::Replication {
        bail!(ByHand("this is a secondary datacenter, whose tokens come from the primary".to_owned()));
    }
    let job = session.cluster.kube.get::<Job>(&installation.init_job()).await?;
    ensure!(
        job.and_then(|job| job.status?.active).unwrap_or(0) == 0,
        "the init Job is running with the present tokens; let it end"
    );
    session.require_agreement().await?;
    let reach = installation.servers.iter().map(async |server| {
        let contact = session
            .reach(server)
            .await
            .map_err(|problem| anyhow::anyhow!("{} must answer first: {problem}", server.name))?;
        require(session, &contact.agent, Grant::write("acl", "")).await.map(|()| contact.agent)
    });
    try_join_all(reach).await
}

/// Deletes the tokens, and waits until every server refuses them. `agent` must not be using one of them.
pub async fn revoke(
    run: &Run,
    session: &Session<'_>,
    agent: &Agent,
    tokens: &[(String, SecretString)],
) -> Result<()> {
    for (accessor, _) in tokens {
        if agent.token(accessor).await?.is_some() {
            let delete = ConsulOperation::DeleteToken { accessor: accessor.clone() };
            run.write(session.installation.change(delete), agent.delete_token(accessor)).await?;
        }
    }
    let is_refused = async || {
        for server in &session.installation.servers {
            // One that knows no leader calls every token unknown.
            let contact = session.reach(server).await?;
            for (_, secret) in tokens {
                let answer = contact.agent.with_token(Some(secret.clone())).own_token().await;
                if contact.leader.is_none() || answer.err() != Some(ConsulError::UnknownToken) {
                    return Ok(false);
                }
            }
        }
        anyhow::Ok(true)
    };
    run.wait("every server to refuse what was revoked", FOLLOWER_LAG, is_refused).await
}
