//! Asks each server for its leader, and the leader for its peers. All else is read only where those show a fault.

mod certificates;
pub mod dependents;
mod gossip;
mod raft;

use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use kube::core::Selector;

use super::facts::{Facts, RaftCluster, Server};
use super::needs::{DEPENDENTS, KEYRING};
use crate::audit::CollectContext;
use crate::client::Cluster;
use crate::client::consul::Agent;
use crate::client::kube::last_write;
use crate::inventory::Inventory;
use crate::inventory::failure::{self, Failure};
use crate::inventory::installation::leaders::{self, Agreement, ELECTION};
use crate::inventory::installation::startup::Startup;
use crate::inventory::installation::{self, Authority, CONTAINER, Installation, ServerPod, Session};
use crate::model::{Kind, ObjectRef, Problem, Reading};

/// How far to read.
#[derive(Clone, Copy)]
pub struct Depth<'a> {
    /// How long to wait for an election.
    pub patience: Duration,
    pub keyring: KeyringRead,
    /// Where to list claims, so that the other areas share that list. `None` for everywhere.
    pub namespace: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyringRead {
    Never,
    Always,
}

pub async fn collect(context: CollectContext<'_>) -> Facts {
    let keyring = if context.needs.has(KEYRING) { KeyringRead::Always } else { KeyringRead::Never };
    let patience = context.observe.limit.map_or(ELECTION, |limit| limit.min(ELECTION));
    let depth = Depth { patience, keyring, namespace: context.scope.namespace.as_deref() };
    let installations = &context.inventory.installations;
    let read = join_all(installations.items().map(async |one| {
        let dependents =
            context.needs.has(DEPENDENTS).then(|| Box::pin(dependents::read(context.inventory, one)));
        let (servers, dependents) =
            tokio::join!(read_installation(context.inventory, one, depth), OptionFuture::from(dependents));
        RaftCluster { dependents: dependents.map_or(Reading::Skipped, Reading::of), ..servers }
    }))
    .await;
    Facts { installations: installations.as_ref().map(|_| read) }
}

/// For a repair: the servers as they are now, over new connections.
pub async fn read_afresh(
    cluster: &Cluster,
    set: &ObjectRef,
    keyring: KeyringRead,
) -> Result<RaftCluster, Problem> {
    let (namespace, inventory) = (set.namespace.as_deref(), Inventory::new(cluster.clone()));
    let found = installation::of_servers(&cluster.kube, set).await?;
    let installation =
        found.as_ref().ok_or_else(|| Problem::new(format!("{set} is gone"), "run doctor again"))?;
    let depth = Depth { patience: Duration::ZERO, keyring, namespace };
    Ok(Box::pin(read_installation(&inventory, installation, depth)).await)
}

async fn read_installation(
    inventory: &Inventory,
    installation: &Installation,
    depth: Depth<'_>,
) -> RaftCluster {
    let kube = &inventory.cluster.kube;
    let mut facts = RaftCluster { installation: installation.clone(), ..RaftCluster::default() };
    if installation.servers.is_empty() {
        return facts;
    }
    let workload = async {
        let (set, pods) = read_workload(inventory, installation).await.unwrap_or_default();
        (Startup::read(kube, &set).await, set, pods)
    };
    let first_look = async {
        let session = inventory.session(installation).await;
        (ask_all(&session).await, session)
    };
    let ((startup, set, pods), ((servers, mut agents), session)) = tokio::join!(workload, first_look);
    facts.servers = servers;
    let is_electing = facts.agreement() == Agreement::SeveralLeaders
        || (facts.agreement() == Agreement::NoLeader
            && agents.iter().flatten().count() > installation.servers.len() / 2);
    if is_electing {
        let answering: Vec<_> = agents.iter().flatten().collect();
        if leaders::await_one(&*inventory.cluster.progress, &answering, depth.patience).await {
            (facts.servers, agents) = ask_all(&inventory.next_round().session(installation).await).await;
        } else {
            facts.outlasted_election = depth.patience == ELECTION;
        }
    }
    facts.read_at = kube.clock().now();
    facts.scaled_at = last_write(&set.metadata, "/f:spec/f:replicas").map(|write| write.at);
    facts.bootstrap_expect = startup.bootstrap_expect;
    facts.tls = certificates::stored(&startup, &set, session.authority().await.as_ref());

    let mut servers = facts.servers.clone();
    let explained = join_all(servers.iter_mut().map(|server| explain(&session, &pods, server)));
    let gossip = (depth.keyring != KeyringRead::Never)
        .then(|| Box::pin(gossip::read(inventory, &session, &facts, &startup, &set, depth)));
    let (_, gossip, raft) =
        tokio::join!(explained, OptionFuture::from(gossip), raft::read(&session, &facts, &agents));
    (facts.servers, facts.gossip, facts.raft) = (servers, gossip.flatten(), raft);
    raft::add_details(&session, &agents, depth.namespace, &mut facts).await;
    facts
}

/// Discovery has made the same requests, so a failure here is reported with each pod.
async fn read_workload(
    inventory: &Inventory,
    installation: &Installation,
) -> Option<(StatefulSet, Vec<Pod>)> {
    let is_own = |set: &StatefulSet| {
        set.metadata.name.as_ref() == Some(&installation.name)
            && set.metadata.namespace.as_ref() == Some(&installation.namespace)
    };
    let set = match inventory.installations {
        Reading::Skipped => inventory.cluster.kube.get(&installation.stateful_set()).await.ok()??,
        _ => inventory.workloads.stateful_sets("component", "server").await.ok()?.into_iter().find(is_own)?,
    };
    let selector = Selector::try_from(set.spec.as_ref()?.selector.clone()).unwrap_or_default();
    let pods = inventory.workloads.pods_of(&installation.namespace, selector).await.unwrap_or_default();
    Some((set, pods))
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
    server.certificate = attempt.served.and_then(|served| certificates::served(session, &served, authority));
    (server, agent)
}

/// Adds why a server does not run, or what it last complained of.
async fn explain(session: &Session<'_>, pods: &[Pod], server: &mut Server) {
    let (kube, installation) = (&session.cluster.kube, session.installation);
    let name = installation.object(Kind::Pod, &server.name);
    let Some(pod) = pods.iter().find(|pod| pod.metadata.name.as_ref() == Some(&server.name)) else {
        if server.leader == Reading::Skipped {
            server.failure =
                Some(Failure::read_missing(kube, &installation.stateful_set(), &server.name).await);
        }
        return;
    };
    if server.leader.is_absent() {
        server.last_error = failure::quote_last_error(kube, &name, pod, CONTAINER).await.ok().flatten();
    }
    if server.leader.found().is_none() {
        server.failure = Failure::read(kube, &name, pod, CONTAINER).await;
    }
}
