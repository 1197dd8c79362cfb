//! Raft's configuration, and what explains its differences from the pods.

use futures::future::join_all;

use super::{Raft, Servers};
use crate::client::consul::{Agent, ConsulError, RaftServer};
use crate::consul::leaders::Agreement;
use crate::consul::timers::LEADERLESS_ANSWER;
use crate::consul::{Session, claims, read_pod};
use crate::model::{Problem, Reading};

pub async fn read(session: &Session<'_>, facts: &Servers, agents: &[Option<Agent>]) -> Reading<Raft> {
    let full = |peers| Raft { peers, is_tokenless: false };
    match (facts.agreement(), follower(facts, agents)) {
        (Agreement::SeveralLeaders, _) => Reading::Skipped,
        (_, Some(agent)) => Reading::of(match agent.raft_servers().await {
            Err(error) if error.is_refusal() => agent.raft_peers().await.map(tokenless),
            peers => peers.map(full),
        }),
        (_, None) => {
            let of_each = join_all(
                agents.iter().flatten().map(async |agent| Some((agent.raft_peers().await.ok()?, agent))),
            );
            let Some((addresses, agent)) =
                of_each.await.into_iter().flatten().max_by_key(|(peers, _)| peers.len())
            else {
                return Reading::Skipped;
            };
            let peers = unless_stalled(session, agent.uncached().own_raft_servers()).await;
            Reading::Found(peers.map_or_else(|_| tokenless(addresses), full))
        }
    }
}

pub async fn add_details(
    session: &Session<'_>,
    agents: &[Option<Agent>],
    namespace: Option<&str>,
    facts: &mut Servers,
) {
    let (kube, agreement) = (&session.cluster.kube, facts.agreement());
    facts.token_source =
        session.token().ok().map(|(_, source)| source).filter(|_| agreement == Agreement::SeveralLeaders);
    if agreement != Agreement::Full {
        let has_token = facts.token_source.is_some();
        let details = facts.servers.iter_mut().zip(agents).map(async |(server, agent)| {
            let Some(agent) = agent else { return };
            server.peers = Reading::of(agent.raft_peers().await);
            if agreement != Agreement::SeveralLeaders || server.leader.found().is_none() {
                return;
            }
            server.services = agent.count_services().await.map_or(Reading::Skipped, Reading::Found);
            if has_token {
                server.knows_token = Reading::of(agent.knows_token().await);
            }
        });
        join_all(details).await;
    }
    if facts.raft.found().is_none() {
        return;
    }
    let outsiders = facts.servers.iter().filter(|server| {
        server.leader.known().is_ok() && !facts.peer_of(server).is_some_and(|peer| peer.voter)
    });
    let outsiders: Vec<_> = outsiders.map(|server| facts.name_of(server)).collect();
    if outsiders.is_empty() && facts.other_peers().next().is_none() && agreement != Agreement::NoLeader {
        return;
    }
    let members = match (follower(facts, agents), agents.iter().flatten().next()) {
        (Some(agent), _) => agent.members().await.map_err(|error| session.explain(error)),
        (None, Some(agent)) => unless_stalled(session, agent.uncached().members()).await,
        (None, None) => return,
    };
    facts.gossip_servers =
        Reading::of(members).map(|all| all.into_iter().filter(|one| one.is_server).collect());
    if agreement == Agreement::NoLeader {
        let spare = claims::list(kube, namespace).await.map(|claims| {
            let has_claim = |ordinal: &usize| {
                claims.iter().any(|claim| claim.is_of(&facts.set()) && claim.ordinal == *ordinal)
            };
            let last =
                facts.servers.last().and_then(|server| server.name.rsplit('-').next()?.parse::<usize>().ok());
            (last.unwrap_or(0) + 1..).take(claims.len()).take_while(has_claim).count()
        });
        facts.spare_claims = Reading::of(spare);
        return;
    }
    // A server that is told to stop may leave Raft, after the pods were listed.
    for now in join_all(outsiders.iter().map(|name| read_pod(kube, name))).await {
        let before = facts.installation.servers.iter_mut().find(|before| before.name == now.name);
        if let Some(before) = before.filter(|_| now.pod.known().is_ok()) {
            *before = now;
        }
    }
}

/// The first server that has a leader.
fn follower<'a>(facts: &Servers, agents: &'a [Option<Agent>]) -> Option<&'a Agent> {
    facts.servers.iter().zip(agents).find_map(|(server, agent)| server.leader.found().and(agent.as_ref()))
}

fn tokenless(addresses: Vec<String>) -> Raft {
    let peer = |address| RaftServer { address, voter: true, ..RaftServer::default() };
    Raft { peers: addresses.into_iter().map(peer).collect(), is_tokenless: true }
}

async fn unless_stalled<T>(
    session: &Session<'_>,
    request: impl Future<Output = Result<T, ConsulError>>,
) -> Result<T, Problem> {
    let answer = tokio::time::timeout(LEADERLESS_ANSWER, request).await;
    answer.unwrap_or(Err(ConsulError::NoLeader)).map_err(|error| session.explain(error))
}
