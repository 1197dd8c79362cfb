//! What is the same on every server: the Raft peers, and the servers' tokens and policy.

use crate::areas::acl::facts::{AgentPolicy, Consul, ServerToken};
use crate::areas::acl::{naming, policy};
use crate::client::consul::{Agent, Policy, Token};
use crate::client::{Problem, Reading};
use crate::installation::Session;

pub async fn read(session: &Session<'_>, agent: Result<&Agent, Problem>, consul: &mut Consul) {
    let agent = match agent {
        Ok(agent) => agent,
        Err(problem) => {
            consul.tokens = Reading::Unreadable(problem.clone());
            consul.replication = Reading::Unreadable(problem.clone());
            consul.policy = Reading::Unreadable(problem);
            return;
        }
    };
    let explain = |error| session.explain(error);
    consul.raft = Reading::of(agent.raft_servers().await.map_err(explain));
    if consul.primary().is_some() {
        consul.replication = Reading::of(agent.replication().await.map_err(explain));
        return;
    }
    consul.tokens = Reading::of(agent.tokens().await.map_err(explain)).map(|tokens| server_tokens(&tokens));
    consul.policy =
        Reading::from(agent.policy(policy::NAME).await.map_err(explain)).map(|p| agent_policy(consul, &p));
}

fn server_tokens(tokens: &[Token]) -> Vec<ServerToken> {
    let tokens = tokens.iter().map(|token| ServerToken {
        accessor: token.accessor.clone(),
        made_for: naming::made_for(&token.description).map(str::to_owned),
        has_agent_policy: token.has_policy(policy::NAME),
    });
    tokens.filter(|token| token.made_for.is_some() || token.has_agent_policy).collect()
}

fn agent_policy(consul: &Consul, found: &Policy) -> AgentPolicy {
    let denied = consul.servers.iter().filter(|server| {
        server.agent.found().is_some_and(|agent| policy::denies(found, &agent.datacenter, &agent.node))
    });
    AgentPolicy { denies: denied.map(|server| server.name.clone()).collect() }
}
