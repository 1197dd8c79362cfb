//! The first read of one server: its log, and its agent's own state.

use futures::future::OptionFuture;

use crate::areas::acl::facts::{AclServer, CatalogEntry, Probe, Tokenless};
use crate::client::clock::elapsed;
use crate::client::consul::{Agent, ConsulError, Grant};
use crate::consul::log::{Denial, Event, EventKind, RawLog};
use crate::consul::timers::TWO_UPDATES;
use crate::consul::{Contact, ServerPod, Session};
use crate::model::{Kind, Reading};

pub async fn read_server(
    session: &Session<'_>,
    pod: &ServerPod,
    with_log: bool,
) -> (AclServer, Option<Agent>) {
    let kube = &session.cluster.kube;
    let object = session.installation.object(Kind::Pod, &pod.name);
    let log = async {
        if with_log && pod.running().is_ok() {
            Reading::of(RawLog::first(kube, &object).await)
        } else {
            Reading::Skipped
        }
    };
    let ((mut server, agent), log) = tokio::join!(ask_server(session, pod), log);
    let node_clock = agent.as_ref().map(Agent::clock).cloned().unwrap_or_default();
    server.log = log.map(|raw| raw.parse(kube.clock(), &node_clock));
    if let (Reading::Found(log), Some(agent), Some(facts)) = (&mut server.log, &agent, server.agent.found())
        && let Some(Event { at, kind: EventKind::Denied(denial) }) =
            log.events.iter().rfind(|event| event.kind.bears_on_token())
        && elapsed(*at, log.to) <= TWO_UPDATES / 2
        && may_write_node_now(agent, denial, &facts.node).await
    {
        log.record(Event { at: log.to, kind: EventKind::TokenChanged });
    }
    (server, agent)
}

/// Whether the token that was denied may write the node by now. Linking a policy leaves no trace in the log.
pub async fn may_write_node_now(agent: &Agent, denial: &Denial, node: &str) -> bool {
    let secret = match denial {
        Denial::Anonymous => None,
        Denial::UnknownToken => return false,
        Denial::Insufficient { accessor } => match agent.token_secret(accessor).await {
            Ok(secret) => Some(secret),
            Err(_) => return false,
        },
    };
    agent.with_token(secret).may(Grant::write("node", node)).await == Ok(true)
}

async fn ask_server(session: &Session<'_>, pod: &ServerPod) -> (AclServer, Option<Agent>) {
    let mut server = AclServer { name: pod.name.clone(), ..AclServer::default() };
    let Contact { agent, leader } = match session.reach(pod).await {
        Ok(contact) => contact,
        Err(problem) => {
            server.agent = Reading::Unreadable(problem.clone());
            return (AclServer { leader: Reading::Unreadable(problem), ..server }, None);
        }
    };
    server.leader = leader.map_or(Reading::Absent, Reading::Found);
    // With no leader, a server stalls on every token and then reports even a valid one as unknown.
    let described = OptionFuture::from(
        server.leader.found().map(async |_| tokio::join!(probe(&agent), agent.describe())),
    )
    .await;
    let (probe, described) = described.unzip();
    server.probe = probe.map_or(Reading::Skipped, Reading::of);
    if let Some(problem) = server.obstacle() {
        return (AclServer { agent: Reading::Unreadable(problem), ..server }, Some(agent));
    }
    server.agent = described
        .map_or(Reading::Skipped, |facts| Reading::of(facts.map_err(|error| session.explain(error))));
    let (node, anonymous) = (server.agent.found().map(|facts| facts.node.as_str()), agent.with_token(None));
    let (catalog, tokenless) = tokio::join!(
        OptionFuture::from(node.map(|node| agent.catalog_node(node))),
        tokenless(&anonymous, node.unwrap_or(&pod.name))
    );
    server.catalog = (catalog.map_or(Reading::Skipped, Reading::from))
        .map(|node| CatalogEntry { ever_synced: node.has_synced(), node_id: node.id });
    server.tokenless = Reading::of(tokenless);
    (server, Some(agent))
}

async fn tokenless(agent: &Agent, node: &str) -> Result<Tokenless, ConsulError> {
    Ok(if !agent.may(Grant::write("node", node)).await? {
        Tokenless::Denied
    } else if agent.may(Grant::write("acl", "")).await? {
        Tokenless::Manages
    } else {
        Tokenless::WritesNode
    })
}

async fn probe(agent: &Agent) -> Result<Probe, ConsulError> {
    match agent.own_token().await {
        Ok(_) => Ok(Probe::Accepted),
        Err(ConsulError::UnknownToken | ConsulError::Denied(_)) => Ok(Probe::UnknownToken),
        Err(ConsulError::NotBootstrapped) => Ok(Probe::NotBootstrapped),
        Err(ConsulError::LegacyMode) => Ok(Probe::LegacyMode),
        Err(ConsulError::AclsDisabled) => Ok(Probe::AclsDisabled),
        Err(error) => Err(error),
    }
}
