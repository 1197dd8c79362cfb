//! Asks each server for its leader. Raft peers and the token are read only if the answers differ.

use futures::future::join_all;

use super::facts::{Facts, RaftCluster, Server};
use crate::audit::CollectContext;
use crate::client::consul::Agent;
use crate::inventory::installation::leaders::{self, Agreement, ELECTION};
use crate::inventory::installation::{Installation, ServerPod, Session};
use crate::model::{Kind, Reading};

pub async fn collect(context: CollectContext<'_>) -> Facts {
    let installations = &context.inventory.installations;
    let read =
        join_all(installations.items().map(|installation| read_installation(context, installation))).await;
    Facts { installations: installations.as_ref().map(|_| read) }
}

async fn read_installation(context: CollectContext<'_>, installation: &Installation) -> RaftCluster {
    let mut facts = RaftCluster {
        set: installation.stateful_set(),
        servers: Vec::new(),
        outlasted_election: false,
        token_source: None,
    };
    if installation.servers.len() < 2 {
        return facts;
    }
    let session = context.inventory.session(installation).await;
    let mut agents;
    (facts.servers, agents) = ask_all(&session).await;
    if facts.agreement() != Agreement::SeveralLeaders {
        return facts;
    }
    let timeout = context.observe.limit.map_or(ELECTION, |limit| limit.min(ELECTION));
    if leaders::await_one(
        &*context.inventory.cluster.progress,
        &agents.iter().flatten().collect::<Vec<_>>(),
        timeout,
    )
    .await
    {
        (facts.servers, agents) = ask_all(&context.inventory.next_round().session(installation).await).await;
    } else {
        facts.outlasted_election = timeout == ELECTION;
    }
    facts.token_source = session.token().ok().map(|(_, source)| source);
    let has_token = facts.token_source.is_some();
    let details = facts.servers.iter_mut().zip(&agents).map(async |(server, agent)| {
        let Some(agent) = agent.as_ref().filter(|_| server.leader.found().is_some()) else { return };
        server.peers = Reading::of(agent.uncached().raft_peers().await);
        if has_token {
            server.knows_token = Reading::of(agent.knows_token().await);
        }
    });
    join_all(details).await;
    facts
}

async fn ask_all(session: &Session<'_>) -> (Vec<Server>, Vec<Option<Agent>>) {
    let asked = session.installation.servers.iter().map(|server| ask(session, server));
    join_all(asked).await.into_iter().unzip()
}

async fn ask(session: &Session<'_>, server: &ServerPod) -> (Server, Option<Agent>) {
    let contact = session.reach(server).await;
    let agent = contact.as_ref().ok().map(|contact| contact.agent.clone());
    let is_stopped = server.pod.known().is_ok() && server.running().is_err();
    let leader =
        if is_stopped { Reading::Skipped } else { Reading::from(contact.map(|contact| contact.leader)) };
    let leader_pod = leader.found().and_then(|address| session.installation.server_at(address));
    let server = Server {
        pod: session.installation.object(Kind::Pod, &server.name),
        leader_pod: leader_pod.map(|pod| pod.name.clone()),
        leader,
        peers: Reading::Skipped,
        knows_token: Reading::Skipped,
    };
    (server, agent)
}
