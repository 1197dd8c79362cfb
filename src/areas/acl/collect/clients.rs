//! The tokens of client agents. Each one's log is read, and those that Consul's lists give reason to doubt are watched.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::UsableAgent;
use crate::areas::acl::collect::logins::tokens::IssuedTokens;
use crate::areas::acl::login_facts::{Clients, DeniedClient};
use crate::audit::{Observe, SAMPLE_EVERY};
use crate::client::clock::elapsed;
use crate::client::consul::{Agent, ConsulError};
use crate::client::kube::{Kube, Metadata};
use crate::client::{Cluster, repeat};
use crate::consul::acl::consumer::{AclConsumer, RunningClient};
use crate::consul::log::{Denial, EventKind, RawLog};
use crate::consul::timers::{COORDINATE_BATCH, update_period};
use crate::consul::{ClientMembers, Session};
use crate::model::text::{count, span};
use crate::model::{Problem, Reading};

struct Candidate<'a> {
    consumer: &'a AclConsumer,
    /// Its name in Consul, if its writes are to be watched.
    node: Option<&'a str>,
}

pub async fn read(
    session: &Session<'_>,
    agent: &UsableAgent<'_>,
    consumers: &[AclConsumer],
    issued: Option<&IssuedTokens>,
    observe: Observe,
) -> Result<Clients, Problem> {
    let running: Vec<(&AclConsumer, &RunningClient)> = consumers
        .iter()
        .filter(|one| !one.is_terminating)
        .filter_map(|one| Some((one, one.client.as_ref()?)))
        .collect();
    if running.is_empty() {
        return Ok(Clients::default());
    }
    let (agent, kube) = (agent.clone()?, &session.cluster.kube);
    let (members, nodes) =
        tokio::try_join!(agent.members(), agent.catalog_nodes()).map_err(|error| session.explain(error))?;
    let synced: BTreeSet<&String> =
        nodes.iter().filter(|node| node.has_synced()).map(|node| &node.name).collect();
    let (period, members) = (update_period(members.len()), ClientMembers::of(&members));
    let candidates = running.iter().map(|&(consumer, client)| {
        let member = members.alive_at(&client.hosts);
        let is_unsynced = member.is_some_and(|member| !synced.contains(&member.name));
        let has_lost_token = issued.is_some_and(|issued| issued.has_none_for(consumer));
        let is_watched = observe.prove
            || has_lost_token
            || (is_unsynced && elapsed(client.since, kube.clock().now()) > period);
        let node = member.filter(|_| is_watched).map(|member| member.name.as_str());
        Candidate { consumer, node }
    });
    let mut clients = Clients { running: running.len(), examined: running.len(), ..Clients::default() };

    let (window, mut watched) = (period + COORDINATE_BATCH, Vec::new());
    for (candidate, denial) in denials(kube, candidates.collect(), window).await {
        match (denial, candidate.node) {
            (Reading::Found(denial), _) => clients.denied.push(denied(candidate.consumer, denial)),
            (_, Some(_)) => watched.push(candidate),
            (Reading::Unreadable(problem), None) => {
                clients.undecided.push((candidate.consumer.replica.clone(), problem));
            }
            (_, None) => {}
        }
    }
    let limit = observe.limit.unwrap_or(period + 3 * COORDINATE_BATCH);
    let nodes = watched.iter().filter_map(|candidate| candidate.node).collect();
    let silent =
        silent_nodes(session.cluster, agent, nodes, limit).await.map_err(|error| session.explain(error))?;
    watched.retain(|candidate| candidate.node.is_some_and(|node| silent.contains(node)));
    for (Candidate { consumer, .. }, denial) in denials(kube, watched, window + limit).await {
        let reason =
            format!("Consul stored no write of this client in {}, and its log shows no denial", span(limit));
        match denial.known() {
            Ok(Some(denial)) => clients.denied.push(denied(consumer, denial.clone())),
            Ok(None) => clients.undecided.push((
                consumer.replica.clone(),
                Problem::new(reason, "run this again without --observe; if it stays, read its log"),
            )),
            Err(problem) => clients.undecided.push((consumer.replica.clone(), problem)),
        }
    }
    Ok(clients)
}

fn denied(consumer: &AclConsumer, denial: Denial) -> DeniedClient {
    DeniedClient {
        replica: consumer.replica.clone(),
        denial,
        logs_in: !consumer.methods.is_empty(),
        secret: consumer.secrets.keys().next().cloned(),
    }
}

/// Each client's denial, if that is the last thing that its log says of its token. A pod that has gone is left out.
async fn denials<'a>(
    kube: &Kube,
    candidates: Vec<Candidate<'a>>,
    window: Duration,
) -> Vec<(Candidate<'a>, Reading<Denial>)> {
    let read = candidates.into_iter().map(async |candidate| {
        let pod = &candidate.consumer.replica.pod;
        let last = RawLog::recent(kube, pod, window).await.map(|raw| {
            let events = raw.parse(kube.clock(), kube.clock()).events;
            match events.into_iter().rfind(|event| event.kind.bears_on_token())?.kind {
                EventKind::Denied(denial) => Some(denial),
                _ => None,
            }
        });
        // A client logs out as it stops, and is denied until it has.
        let is_live =
            |read: Option<Metadata>| read.is_some_and(|pod| pod.metadata.deletion_timestamp.is_none());
        let has_stopped = last != Ok(None) && kube.get(pod).await.is_ok_and(|read| !is_live(read));
        (!has_stopped).then(|| (candidate, Reading::from(last)))
    });
    join_all(read).await.into_iter().flatten().collect()
}

/// Those of `nodes` from which Consul stores no coordinate within the limit. It ends once all have written.
pub async fn silent_nodes<'a>(
    cluster: &Cluster,
    agent: &Agent,
    mut nodes: BTreeSet<&'a str>,
    limit: Duration,
) -> Result<BTreeSet<&'a str>, ConsulError> {
    if nodes.is_empty() || limit <= COORDINATE_BATCH {
        return Ok(nodes);
    }
    let _waiting = cluster
        .progress
        .waiting(&format!("Watching the next write of {}", count(nodes.len(), "client")), limit);
    let end = Instant::now() + limit;
    // A write from before the token broke may not be stored yet.
    tokio::time::sleep(COORDINATE_BATCH).await;
    let first: BTreeMap<String, String> = agent.positions().await?;
    let have_written = async || {
        let positions = agent.positions().await.ok()?;
        nodes.retain(|node| positions.get(*node).is_none_or(|position| first.get(*node) == Some(position)));
        nodes.is_empty().then_some(())
    };
    repeat(end, SAMPLE_EVERY, have_written).await;
    Ok(nodes)
}
