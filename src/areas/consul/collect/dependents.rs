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
use crate::inventory::failure::{Failure, Halt};
use crate::inventory::installation::wait::{Runs, Wait};
use crate::inventory::installation::{CONTAINER, ClientMembers, Installation, Session};
use crate::inventory::{Inventory, PodState, Replica};
use crate::model::text::quote_log;
use crate::model::{Kind, ObjectRef, Problem, Reading};

const INJECTOR: &str = "connect-injector";
const NO_SERVER: [&str; 2] = ["No known Consul servers", "No servers available"];
/// A client tries to reach a server at least every 30 s.
const RECENT_LOG: LogPart = LogPart::Recent { window: Duration::from_secs(45), lines: 200 };

pub async fn read(inventory: &Inventory, installation: &Installation) -> Result<Dependents, Problem> {
    let kube = &inventory.cluster.kube;
    let (pods, without_pods) =
        tokio::join!(inventory.workloads.pods_in(&installation.namespace), read_refused(kube, installation));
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
    let stranded = if clients.is_empty() {
        Vec::new()
    } else {
        read_stranded(
            kube,
            &clients,
            &Reading::of(read_members(&inventory.session(installation).await).await),
        )
        .await
    };
    let mut workloads = BTreeMap::<ObjectRef, Vec<&Pod>>::new();
    for pod in &pods {
        let replica = Replica::of(pod);
        if !stranded.iter().any(|client| client.replica == replica) {
            workloads.entry(replica.workload).or_default().push(pod);
        }
    }
    let refused = without_pods
        .into_iter()
        .filter(|refused| !workloads.contains_key(&refused.workload))
        .collect::<Vec<_>>();
    let mut components = join_all(
        workloads.into_iter().map(|(workload, pods)| read_component(kube, installation, workload, pods)),
    )
    .await;
    components.extend(refused);
    Ok(Dependents { clients: clients.len(), stranded, components })
}

pub async fn read_members(session: &Session<'_>) -> Result<Vec<Member>, Problem> {
    session.reach_any().await?.1.members().await.map_err(|error| session.explain(error))
}

async fn read_stranded(kube: &Kube, clients: &[&Pod], members: &Reading<Vec<Member>>) -> Vec<StrandedClient> {
    let members = members.as_ref().map(|members| ClientMembers::of(members));
    let read = clients.iter().map(async |pod| {
        let status = members.as_ref().and_then(|members| {
            members.at(&pod.hosts()).map_or(Reading::Absent, |member| Reading::Found(member.status))
        });
        let is_outside = status.known().is_ok_and(|status| status != Some(&MemberStatus::Alive));
        if pod.is_ready() && !is_outside {
            return None;
        }
        let replica = Replica::of(pod);
        let log = kube.log(&replica.pod, CONTAINER, RECENT_LOG).await.unwrap_or_default();
        let since_joining = log.rsplit("adding server").next().unwrap_or_default();
        let line = since_joining.lines().rfind(|line| NO_SERVER.iter().any(|words| line.contains(words)));
        // The chart's readiness probe asks for the leader. Without one, only the log tells.
        if line.is_none() && (pod.is_ready() || !is_outside) {
            return None;
        }
        let since = pod.running_since(CONTAINER).max(pod.unready_since())?;
        let quote = line.map(|line| quote_log(line, &[]));
        Some(StrandedClient { replica, lasted_for: elapsed(since, kube.clock().now()), status, quote })
    });
    join_all(read).await.into_iter().flatten().collect()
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
    let (stalled_for, quotes, wait) = match unready.first() {
        Some(pod) => explain(kube, installation, pod).await,
        None => Default::default(),
    };
    let unready = unready.iter().filter_map(|pod| pod.metadata.name.clone()).collect();
    Component { workload, is_injector, ready: ready.len(), unready, stalled_for, quotes, wait }
}

/// For how long an unready pod has made no progress, and why.
async fn explain(
    kube: &Kube,
    installation: &Installation,
    pod: &Pod,
) -> (Duration, Vec<String>, Option<Wait>) {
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
    (stalled_for, [halt.to_string()].into_iter().chain(quotes).collect(), wait)
}

/// The Deployments that may not create a pod. Without the right to list them, only their pods are judged.
async fn read_refused(kube: &Kube, installation: &Installation) -> Vec<Component> {
    let Some(release) = &installation.release else { return Vec::new() };
    let filter = Filter::label("release", release);
    let deployments: Vec<Deployment> =
        kube.list(Kind::Deployment, Some(&installation.namespace), &filter).await.unwrap_or_default();
    let refused = |deployment: &Deployment| {
        let mut conditions = deployment.status.as_ref()?.conditions.iter().flatten();
        let refusal =
            conditions.find(|condition| condition.type_ == "ReplicaFailure" && condition.status == "True")?;
        Some(Component {
            workload: installation.object(Kind::Deployment, deployment.metadata.name.as_ref()?),
            is_injector: installation.component_of(deployment.metadata.labels.as_ref())? == INJECTOR,
            ready: 0,
            unready: Vec::new(),
            stalled_for: elapsed(refusal.last_transition_time.as_ref()?.0, kube.clock().now()),
            quotes: vec![format!("the controller: {}", quote_log(refusal.message.as_ref()?, &[]))],
            wait: None,
        })
    };
    deployments.iter().filter_map(refused).collect()
}
