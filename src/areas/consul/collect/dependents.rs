//! The release's clients and components. A log or an Event is read only for a pod that is unready, or no member.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;

use crate::areas::consul::facts::{Component, Dependents, StrandedClient};
use crate::client::clock::elapsed;
use crate::client::consul::{Member, MemberStatus};
use crate::client::kube::{Filter, Kube, LogPart};
use crate::consul::wait::{Runs, Wait};
use crate::consul::{CONTAINER, ClientMembers, Installation, Round, Session};
use crate::inventory::failure::{Failure, Halt};
use crate::inventory::{PodState, Replica, secrets};
use crate::model::{Kind, ObjectRef, Problem, Quote, Reading, Speaker};

const INJECTOR: &str = "connect-injector";
/// A client tries to reach a server at least every 30 s.
const RECENT_LOG: LogPart = LogPart::Recent { window: Duration::from_secs(45), lines: 200 };

pub async fn read(round: &Round, installation: &Installation) -> Result<Dependents, Problem> {
    let kube = &round.cluster.kube;
    let (pods, without_pods) =
        tokio::join!(crate::consul::pods::beside(kube, installation), read_refused(kube, installation));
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
    let mut workloads = BTreeMap::<ObjectRef, Vec<&Pod>>::new();
    for pod in &pods {
        let replica = Replica::of(pod);
        if !stranded.iter().any(|client| client.replica == replica) {
            workloads.entry(replica.workload).or_default().push(pod);
        }
    }
    let unlisted = without_pods.as_ref().err().cloned();
    let refused = without_pods
        .into_iter()
        .flatten()
        .filter(|refused| !workloads.contains_key(&refused.workload))
        .collect::<Vec<_>>();
    let mut components = join_all(
        workloads.into_iter().map(|(workload, pods)| read_component(kube, installation, workload, pods)),
    )
    .await;
    components.extend(refused);
    Ok(Dependents { clients: clients.len(), stranded, unread, components, unlisted })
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
    let last = crate::consul::log::lines(&log)
        .filter(|line| line.is_without_server() || line.is_server_found())
        .last();
    let quote = match last.filter(crate::consul::log::Entry::is_without_server) {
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

async fn read_component(
    kube: &Kube,
    installation: &Installation,
    workload: ObjectRef,
    pods: Vec<&Pod>,
) -> Component {
    let is_injector =
        pods.iter().any(|pod| installation.component_of(pod.metadata.labels.as_ref()) == Some(INJECTOR));
    let (ready, mut unready): (Vec<&Pod>, Vec<&Pod>) = pods.into_iter().partition(|pod| pod.is_ready());
    unready.sort_by_key(|pod| pod.unready_since());
    let names = unready.iter().filter_map(|pod| pod.metadata.name.clone()).collect();
    let (stalled_for, halt, quotes, wait) = Default::default();
    let component = Component {
        workload,
        is_injector,
        ready: ready.len(),
        unready: names,
        stalled_for,
        halt,
        quotes,
        wait,
    };
    match unready.first() {
        Some(pod) => explain(kube, installation, pod, component).await,
        None => component,
    }
}

/// Adds for how long its unready pod has made no progress, and why.
async fn explain(kube: &Kube, installation: &Installation, pod: &Pod, component: Component) -> Component {
    let Failure { halt, stalled_for, quotes, .. } =
        Failure::read_unready(kube, &Replica::of(pod).pod, pod).await;
    let unready_for = pod.unready_since().map_or(Duration::ZERO, |since| elapsed(since, kube.clock().now()));
    // A container that waits a minute for Consul, ends and starts again, has made no progress.
    let stalled_for =
        if matches!(halt, Halt::Crash { .. }) { unready_for.max(stalled_for) } else { stalled_for };
    let wait = match &halt {
        Halt::Crash { container, .. } | Halt::InitRunning { container } | Halt::NotReady { container } => {
            Some(Wait::read(kube, installation, Runs::of(pod, container)).await)
        }
        _ => None,
    };
    Component { stalled_for, halt: Some(halt), quotes, wait, ..component }
}

/// The Deployments that may not create a pod.
async fn read_refused(kube: &Kube, installation: &Installation) -> Result<Vec<Component>, Problem> {
    let Some(release) = &installation.release else { return Ok(Vec::new()) };
    let filter = Filter::label("release", release);
    let deployments: Vec<Deployment> =
        kube.list(Kind::Deployment, Some(&installation.namespace), &filter).await?;
    let refused = async |deployment: &Deployment| {
        let mut conditions = deployment.status.as_ref()?.conditions.iter().flatten();
        let refusal =
            conditions.find(|condition| condition.type_ == "ReplicaFailure" && condition.status == "True")?;
        let hidden =
            secrets::of_spec(kube, &installation.namespace, deployment.spec.as_ref()?.template.spec.as_ref())
                .await;
        Some(Component {
            workload: installation.object(Kind::Deployment, deployment.metadata.name.as_ref()?),
            is_injector: installation.component_of(deployment.metadata.labels.as_ref())? == INJECTOR,
            ready: 0,
            unready: Vec::new(),
            stalled_for: elapsed(refusal.last_transition_time.as_ref()?.0, kube.clock().now()),
            halt: None,
            quotes: vec![Quote::new(Speaker::Controller, refusal.message.as_ref()?, &hidden)],
            wait: None,
        })
    };
    Ok(join_all(deployments.iter().map(refused)).await.into_iter().flatten().collect())
}
