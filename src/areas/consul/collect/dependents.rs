//! The release's other pods. A client's log is read here only if it is unready, or no member.

use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;

use super::{budgets, components};
use crate::areas::consul::facts::{Dependents, StrandedClient};
use crate::client::Cluster;
use crate::client::clock::elapsed;
use crate::client::consul::{Member, MemberStatus};
use crate::client::kube::{Kube, LogPart};
use crate::consul::{CONTAINER, ClientMembers, Installation, Round, Session, log};
use crate::inventory::{PodState, Replica, secrets};
use crate::model::{Problem, Quote, Reading, Speaker};

/// A client tries to reach a server at least every 30 s.
const RECENT_LOG: LogPart = LogPart::Recent { window: Duration::from_secs(45), lines: 200 };

pub async fn read(round: &Round, installation: &Installation) -> Result<Dependents, Problem> {
    let kube = &round.cluster.kube;
    let (pods, workloads, blocking_budgets) = tokio::join!(
        crate::consul::pods::beside(kube, installation),
        components::workloads(round, installation),
        budgets::read_blocking(kube, installation)
    );
    let mut pods = pods?;
    pods.retain(|pod| {
        installation.component_of(pod.metadata.labels.as_ref()).is_some_and(|component| component != "server")
            && !pod.has_ended()
            && !pod.is_terminating()
            && Replica::of(pod).is_replaceable()
    });
    let clients: Vec<&Pod> = pods
        .iter()
        .filter(|pod| installation.has_client(pod) && pod.running_since(CONTAINER).is_some())
        .collect();
    let (stranded, unread) = if clients.is_empty() {
        Default::default()
    } else {
        read_stranded(kube, &clients, &Reading::of(read_members(&round.session(installation).await).await))
            .await
    };
    let (unlisted, clients) = (workloads.as_ref().err().cloned(), clients.len());
    let is_stranded = |pod: &Pod| stranded.iter().any(|client| client.replica == Replica::of(pod));
    let components =
        components::read(kube, installation, workloads.unwrap_or_default(), pods, is_stranded).await;
    Ok(Dependents { clients, stranded, unread, unlisted, components, blocking_budgets })
}

/// For a repair: the release's other pods as they are now.
pub async fn read_afresh(cluster: &Cluster, installation: &Installation) -> Result<Dependents, Problem> {
    Box::pin(read(&Round::for_repair(cluster, installation), installation)).await
}

pub async fn read_members(session: &Session<'_>) -> Result<Vec<Member>, Problem> {
    session.reach_any().await?.1.members().await.map_err(|error| session.explain(error))
}

/// Also gives the reason why a client that is in doubt could not be judged.
async fn read_stranded(
    kube: &Kube,
    clients: &[&Pod],
    members: &Reading<Vec<Member>>,
) -> (Vec<StrandedClient>, Option<Problem>) {
    let members = members.as_ref().map(|members| ClientMembers::of(members));
    let read = clients.iter().map(async |pod| {
        let status = members.as_ref().and_then(|members| {
            members.at(&pod.hosts()).map_or(Reading::Absent, |member| Reading::Found(member.status))
        });
        read_client(kube, pod, status).await
    });
    let read = join_all(read).await;
    let unread = read.iter().find_map(|client| client.as_ref().err()).cloned();
    (read.into_iter().flatten().flatten().collect(), unread)
}

async fn read_client(
    kube: &Kube,
    pod: &Pod,
    status: Reading<MemberStatus>,
) -> Result<Option<StrandedClient>, Problem> {
    let is_outside = status.known().is_ok_and(|status| status != Some(&MemberStatus::Alive));
    if pod.is_ready() && !is_outside {
        return Ok(None);
    }
    // The chart's readiness probe asks for the leader. Without one, only the log tells.
    let (replica, is_proved) = (Replica::of(pod), is_outside && !pod.is_ready());
    let log = match kube.log(&replica.pod, CONTAINER, RECENT_LOG).await {
        Err(error) if !is_proved => return Err(error.into()),
        log => log.unwrap_or_default(),
    };
    let last = log::lines(&log).filter(|line| line.is_without_server() || line.is_server_found()).last();
    let quote = match last.filter(log::Entry::is_without_server) {
        Some(line) => Some(Quote::new(Speaker::Log, line.text, &secrets::of_pod(kube, pod).await)),
        None if is_proved => None,
        None => return Ok(None),
    };
    let since = pod.running_since(CONTAINER).max(pod.unready_since());
    Ok(since.map(|since| StrandedClient {
        replica,
        lasted_for: elapsed(since, kube.clock().now()),
        status,
        quote,
    }))
}
