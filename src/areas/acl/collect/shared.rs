//! What is the same on every server: replication, and the servers' tokens and policy.

use super::UsableAgent;
use crate::areas::acl::facts::{Acls, AgentPolicy, ServerToken};
use crate::client::consul::{Agent, ConsulError, Policy, Replication, Token};
use crate::consul::Session;
use crate::consul::acl::{naming, policy};
use crate::model::Reading;

pub async fn replication(
    session: &Session<'_>,
    agent: &UsableAgent<'_>,
    consul: &Acls,
) -> Reading<Replication> {
    ask(session, agent, consul.primary().is_some(), async |agent| agent.replication().await.map(Some)).await
}

pub async fn tokens(
    session: &Session<'_>,
    agent: &UsableAgent<'_>,
    consul: &Acls,
) -> Reading<Vec<ServerToken>> {
    let read = async |agent: &Agent| {
        let mut tokens = Vec::new();
        agent.each_token(|token| tokens.extend(server_token(token))).await.map(|()| Some(tokens))
    };
    ask(session, agent, consul.primary().is_none(), read).await
}

pub async fn agent_policy(
    session: &Session<'_>,
    agent: &UsableAgent<'_>,
    consul: &Acls,
) -> Reading<AgentPolicy> {
    let policy =
        ask(session, agent, consul.primary().is_none(), async |agent| agent.policy(policy::NAME).await);
    policy.await.map(|policy| denials(consul, &policy))
}

async fn ask<T>(
    session: &Session<'_>,
    agent: &UsableAgent<'_>,
    applies: bool,
    read: impl AsyncFnOnce(&Agent) -> Result<Option<T>, ConsulError>,
) -> Reading<T> {
    match agent {
        Err(problem) => Reading::Unreadable(problem.clone()),
        Ok(agent) if applies => read(agent).await.map_err(|error| session.explain(error)).into(),
        Ok(_) => Reading::Skipped,
    }
}

fn server_token(token: Token) -> Option<ServerToken> {
    let made_for = naming::made_for(&token.description).map(str::to_owned);
    let has_agent_policy = token.has_policy(policy::NAME);
    (made_for.is_some() || has_agent_policy).then_some(ServerToken {
        accessor: token.accessor,
        made_for,
        has_agent_policy,
    })
}

fn denials(consul: &Acls, found: &Policy) -> AgentPolicy {
    let denied = consul.servers.iter().filter(|server| {
        server.agent.found().is_some_and(|agent| policy::denies(found, &agent.datacenter, &agent.node))
    });
    AgentPolicy { denies: denied.map(|server| server.name.clone()).collect() }
}
