//! `rotate server-tokens`.

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;
use secrecy::SecretString;

use super::revoke::{every_server, revoke};
use super::server_token::{assign, await_acceptance};
use super::{ensure_token, require, token_lease, verify};
use crate::client::Cluster;
use crate::client::consul::{Agent, Grant, Token};
use crate::consul::acl::{naming, policy};
use crate::consul::quorum::{self, TokenlessFallback};
use crate::consul::{Copies, Credential, Installation, Session};
use crate::model::text::{count, some_of};
use crate::model::{Change, ConsulOperation, Kind};
use crate::writes::{ByHand, Repair, Run, STEADILY};

#[derive(Debug)]
pub struct RotateServerTokens(pub Installation);

/// Whether the init job has made the token for a server. Nothing says which of those a server holds, so all are revoked.
fn is_for_a_server(token: &Token) -> bool {
    naming::made_for(&token.description).is_some() && token.has_policy(policy::NAME)
}

async fn with_secrets(
    agent: &Agent,
    tokens: impl Iterator<Item = &Token>,
) -> Result<Vec<(String, SecretString)>> {
    Ok(agent
        .token_secrets(&tokens.map(|token| token.accessor.as_str()).collect())
        .await?
        .into_iter()
        .collect())
}

/// The name of each server's node. Fails unless every voter can be given a token that lets it write that.
async fn nodes_of(session: &Session<'_>, servers: &[Agent], agent: &Agent) -> Result<Vec<String>> {
    let (installation, set) = (session.installation, session.installation.stateful_set());
    let mut outsiders = quorum::read(session, TokenlessFallback::Always).await?.voters;
    outsiders.retain(|name| installation.servers.iter().all(|server| server.name != *name));
    ensure!(
        outsiders.is_empty(),
        "{} votes and is no pod of {set}, so it could not be given a new token",
        some_of(&outsiders)
    );
    let agent_policy = agent
        .policy(policy::NAME)
        .await?
        .with_context(|| format!("the policy {} is gone; run doctor first", policy::NAME))?;
    let mut nodes = Vec::new();
    for server in servers {
        let facts = server.describe().await.map_err(|error| session.explain(error))?;
        require(session, server, Grant::write("agent", &facts.node)).await?;
        ensure!(
            !policy::denies(&agent_policy, &facts.datacenter, &facts.node),
            "the policy {} does not let {} write its node; run doctor first",
            policy::NAME,
            facts.node
        );
        nodes.push(facts.node);
    }

    Ok(nodes)
}

impl RotateServerTokens {
    pub async fn copies(&self, cluster: &Cluster) -> Result<Copies> {
        let session = Session::open(cluster, &self.0).await;
        let (_, agent) = session.reach_any().await?;
        let tokens = agent.tokens().await.map_err(|error| session.explain(error))?;
        let secrets = with_secrets(&agent, tokens.iter().filter(|token| is_for_a_server(token))).await?;
        Ok(Copies::of(
            &cluster.kube,
            &self.0,
            &secrets.into_iter().map(|(_, secret)| secret).collect::<Vec<_>>(),
        )
        .await?)
    }

    async fn rotate(&self, run: &Run) -> Result<()> {
        let (cluster, installation, set, mark) =
            (run.cluster(), &self.0, self.0.stateful_set(), Credential::ServerTokens.annotation());
        if let Some(place) = &installation.settings.agent_token_from {
            bail!(ByHand(format!("the servers take their token from {place}; change it there")));
        }
        installation.settings.unread.clone().map_or(Ok(()), Err)?;
        let session = Session::open(cluster, installation).await;
        let servers = every_server(&session).await?;
        let agent = servers.first().context("there is no server")?;
        let nodes = nodes_of(&session, &servers, agent).await?;

        let tokens = agent.tokens().await?;
        let newest = tokens
            .iter()
            .filter(|token| is_for_a_server(token))
            .map(|token| token.create_index)
            .max()
            .unwrap_or_default();
        let last_old =
            run.annotation(&set, &mark).await?.and_then(|index| index.parse().ok()).unwrap_or(newest);
        let old = with_secrets(
            agent,
            tokens.iter().filter(|token| is_for_a_server(token) && token.create_index <= last_old),
        )
        .await?;
        run.annotate(&set, &mark, Some(&last_old.to_string())).await?;
        for ((pod, server), node) in installation.servers.iter().zip(&servers).zip(&nodes) {
            let (object, description) =
                (installation.object(Kind::Pod, &pod.name), naming::description(installation, pod, &tokens));
            let accessor = ensure_token(
                run,
                installation,
                server,
                &format!("{object} after {last_old}"),
                &description,
                policy::NAME,
            )
            .await?;
            let secret = server.token_secret(&accessor).await?;
            await_acceptance(run, server, &object, node, &secret).await?;
            let operation = ConsulOperation::AssignAgentToken { accessor, replaces: true };
            run.write(Change::Consul { servers: object, operation }, assign(server, &secret)).await?;
        }
        let assigned_at = cluster.kube.clock().now();
        let watches = || {
            installation
                .servers
                .iter()
                .map(|pod| verify::watch(cluster, installation.clone(), &pod.name, assigned_at, false))
        };
        run.wait("Consul to accept a write from each server", STEADILY, async || {
            try_join_all(watches()).await.map(|_| true)
        })
        .await?;
        revoke(run, &session, agent, &old).await?;
        run.annotate(&set, &mark, None).await?;

        let handmade: Vec<&String> = tokens
            .iter()
            .filter(|token| token.has_policy(policy::NAME) && !is_for_a_server(token))
            .map(|token| &token.accessor)
            .collect();
        if !handmade.is_empty() {
            run.advise(format!(
                "the init Job has not made these tokens with the policy {}, and they are still valid: {}",
                policy::NAME,
                some_of(handmade)
            ));
        }
        let (agent, revoked): (_, Vec<String>) =
            (agent.clone(), old.into_iter().map(|(accessor, _)| accessor).collect());
        let renewed = count(servers.len(), "server");
        run.verify(set, "that no old token is left", async move {
            ensure!(
                agent.tokens().await?.iter().all(|token| !revoked.contains(&token.accessor)),
                "Consul still lists an old token"
            );
            Ok(format!(
                "{renewed} wrote with a new token; {} revoked and refused",
                count(revoked.len(), "old token")
            ))
        });
        Ok(())
    }
}

#[async_trait::async_trait(?Send)]
impl Repair for RotateServerTokens {
    async fn apply(&self, run: &Run) -> Result<()> {
        run.forget_undo();
        run.exclusively(&self.0.namespace, &token_lease(&self.0), Box::pin(self.rotate(run))).await
    }
}
