//! Asks each server for its leader, and the leader for its peers. All else is read only where those show a fault.

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;

use super::{ServedCertificate, Server, Servers, raft};
use crate::client::consul::Agent;
use crate::consul::log::RawLog;
use crate::consul::timers::INSTALL;
use crate::consul::{Authority, CONTAINER, ServerPod, Session};
use crate::inventory::failure::{self, Failure};
use crate::model::{Kind, Reading};

impl Servers {
    /// `namespace` is where to list claims, so that the other areas share that list.
    pub(in crate::consul) async fn read(
        session: &Session<'_>,
        pods: &[Pod],
        namespace: Option<&str>,
    ) -> Self {
        let (mut servers, agents) = ask_all(session).await;
        let mut facts = Self {
            installation: session.installation.clone(),
            read_at: session.cluster.kube.clock().now(),
            servers: servers.clone(),
            ..Self::default()
        };
        let explained = servers
            .iter_mut()
            .zip(&agents)
            .map(|(server, agent)| explain(session, pods, server, agent.as_ref()));
        let (_, raft) = tokio::join!(join_all(explained), raft::read(session, &facts, &agents));
        (facts.servers, facts.raft) = (servers, raft);
        raft::add_details(session, &agents, namespace, &mut facts).await;
        facts
    }
}

async fn ask_all(session: &Session<'_>) -> (Vec<Server>, Vec<Option<Agent>>) {
    let authority = session.authority().await;
    let asked = session.installation.servers.iter().map(|server| ask(session, server, authority.as_ref()));
    join_all(asked).await.into_iter().unzip()
}

async fn ask(
    session: &Session<'_>,
    pod: &ServerPod,
    authority: Option<&Authority>,
) -> (Server, Option<Agent>) {
    let mut server = Server { name: pod.name.clone(), ..Server::default() };
    if pod.pod.known().is_ok() && pod.running().is_err() {
        return (server, None);
    }
    let attempt = session.attempt(pod).await;
    let agent = attempt.contact.as_ref().ok().map(|contact| contact.agent.clone());
    server.leader = Reading::from(attempt.contact.map(|contact| contact.leader));
    server.certificate = attempt.served.and_then(|served| ServedCertificate::of(session, &served, authority));
    (server, agent)
}

/// Adds why a server does not run, or what it last complained of.
async fn explain(session: &Session<'_>, pods: &[Pod], server: &mut Server, agent: Option<&Agent>) {
    let (kube, installation) = (&session.cluster.kube, session.installation);
    let name = installation.object(Kind::Pod, &server.name);
    let Some(pod) = pods.iter().find(|pod| pod.metadata.name.as_ref() == Some(&server.name)) else {
        if server.leader == Reading::Skipped {
            server.failure =
                Some(Failure::read_missing(kube, &installation.stateful_set(), &server.name).await);
        }
        return;
    };
    if let Some(agent) = agent.filter(|_| server.leader.is_absent())
        && let Ok(log) = RawLog::recent(kube, &name, INSTALL).await
    {
        server.leaderless_since = log.parse(kube.clock(), agent.clock()).failing_since();
        server.last_error = failure::quote_last_error(kube, pod, log.text()).await;
    }
    if server.leader.found().is_none() {
        server.failure = Failure::read(kube, &name, pod, CONTAINER).await;
    }
}
