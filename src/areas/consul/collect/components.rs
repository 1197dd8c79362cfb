//! Each workload of the release: whether it has its pods, and what those that are Ready keep logging.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use crate::areas::consul::facts::{Component, CutOff, Lag};
use crate::client::clock::elapsed;
use crate::client::kube::{Kube, LogPart};
use crate::consul::gateways;
use crate::consul::log::complaint::{self, Complaint};
use crate::consul::release::{self, INJECTOR, Workload};
use crate::consul::timers::COMPONENT_LOG;
use crate::consul::wait::{self, Stuck};
use crate::consul::{Installation, Round, Source};
use crate::inventory::certificates::Bundle;
use crate::inventory::failure::Failure;
use crate::inventory::timers::{CONTROLLER, ROLLOUT_STEP};
use crate::inventory::volumes::{self, Layout};
use crate::inventory::workloads::pods_matching;
use crate::inventory::{PodState, Replica, events, secrets};
use crate::model::{Effect, Kind, KnownError, ObjectRef, Problem, Quote, Speaker};

const LOG_LINES: usize = 200;
const LOG_START_BYTES: usize = 64 << 10;
/// Of a workload with more pods, the oldest stand for the rest: a token or a CA goes stale there first.
const MAX_LOGS: usize = 10;

/// With the API gateways in scope that dial these servers.
pub async fn workloads(round: &Round, installation: &Installation) -> Result<Vec<Workload>, Problem> {
    let (kube, namespace) = (&round.cluster.kube, round.namespace.as_deref());
    let mut all = release::workloads(kube, namespace).await?;
    all.retain(|one| one.is_of(installation));
    if let Some(address) = all
        .iter()
        .find(|one| one.component == INJECTOR)
        .map(|one| one.variable("CONSUL_ADDRESSES").map(str::to_owned))
    {
        let gateways = release::api_gateways(kube, namespace).await?;
        all.extend(gateways.into_iter().filter(|one| one.variable("CONSUL_ADDRESSES") == address.as_deref()));
    }
    Ok(all)
}

/// `pods` are those that have the release's labels. A stranded client has a finding of its own.
pub async fn read(
    kube: &Kube,
    installation: &Installation,
    workloads: Vec<Workload>,
    pods: Vec<Pod>,
    is_stranded: impl Fn(&Pod) -> bool,
) -> Vec<Component> {
    let mut all = BTreeMap::<ObjectRef, (Option<Workload>, Vec<Pod>)>::new();
    for pod in pods {
        all.entry(Replica::of(&pod).workload).or_default().1.push(pod);
    }
    for workload in workloads {
        let name = workload.name.clone();
        all.entry(name).or_default().0 = Some(workload);
    }
    let read = all.into_iter().map(async |(name, (workload, mut pods))| {
        let mut unread = None;
        // A gateway or the CNI may be in another namespace, and without those labels.
        if let Some(workload) = workload.as_ref().filter(|one| pods.is_empty() && one.desired > 0) {
            match pods_matching(
                kube,
                name.namespace.as_deref().unwrap_or_default(),
                workload.selector.clone(),
            )
            .await
            {
                Ok(own) => pods = own,
                Err(error) => unread = Some(error.into()),
            }
            pods.retain(|pod| !pod.has_ended() && !pod.is_terminating());
        }
        let present = pods.len();
        pods.retain(|pod| !is_stranded(pod));
        let component = Box::pin(read_one(kube, installation, name, workload.as_ref(), &pods, present)).await;
        (present == 0 || !pods.is_empty())
            .then_some(Component { unread: unread.or(component.unread), ..component })
    });
    join_all(read).await.into_iter().flatten().collect()
}

async fn read_one(
    kube: &Kube,
    installation: &Installation,
    name: ObjectRef,
    workload: Option<&Workload>,
    pods: &[Pod],
    present: usize,
) -> Component {
    let is_injector = workload.is_some_and(|one| one.component == INJECTOR)
        || pods.iter().any(|pod| installation.component_of(pod.metadata.labels.as_ref()) == Some(INJECTOR));
    let (mut ready, mut unready): (Vec<&Pod>, Vec<&Pod>) = pods.iter().partition(|pod| pod.is_ready());
    unready.sort_by_key(|pod| pod.unready_since());
    ready.sort_by_key(|pod| pod.created());
    let mut component = Component::new(name, is_injector, ready.len());
    component.is_mesh_gateway = workload.is_some_and(|one| one.component == gateways::COMPONENT);
    component.unready = unready.iter().filter_map(|pod| pod.metadata.name.clone()).collect();
    if let Some(pod) = unready.first() {
        let failure = Failure::read_unready(kube, &Replica::of(pod).pod, pod).await;
        let Stuck { failure, wait } = Stuck::of(kube, Some(installation), pod, failure).await;
        (component.stalled_for, component.halt, component.quotes, component.wait) =
            (failure.stalled_for, Some(failure.halt), failure.quotes, wait);
    } else if let Some(workload) = workload {
        add_lag(kube, workload, pods, present, &mut component).await;
    }
    match read_cut_off(kube, installation, &ready).await {
        Ok(cut_off) => Component { cut_off, ..component },
        Err(problem) => Component { unread: Some(problem), ..component },
    }
}

async fn add_lag(kube: &Kube, workload: &Workload, pods: &[Pod], present: usize, component: &mut Component) {
    let now = kube.clock().now();
    if present < workload.desired || workload.refusal.is_some() {
        let refusal =
            OptionFuture::from(workload.refusal.is_none().then(|| refusal_in_events(kube, workload))).await;
        if let Some((since, message)) = workload.refusal.clone().or(refusal.flatten()) {
            let hidden = secrets::of_spec(
                kube,
                workload.name.namespace.as_deref().unwrap_or_default(),
                Some(&workload.pod),
            )
            .await;
            component.quotes = vec![Quote::new(Speaker::Controller, &message, &hidden)];
            // The controller does not try again soon, so a refusal gets only a controller's time.
            component.stalled_for = elapsed(since, now) + ROLLOUT_STEP.saturating_sub(CONTROLLER);
        }
        // With no refusal, a pod has gone a moment ago.
        component.lag = Some(Lag::MissingPods(workload.desired.saturating_sub(present).max(1)));
    } else if !workload.is_rolled_out {
        let moves = pods.iter().filter_map(|pod| pod.changed_at("Ready"));
        (component.lag, component.stalled_for) =
            (Some(Lag::Rollout), elapsed(moves.fold(workload.changed(), Timestamp::max), now));
    } else if workload.desired == 0 && workload.name.kind == Kind::Deployment {
        component.lag = Some(Lag::ScaledToZero);
    }
}

async fn refusal_in_events(kube: &Kube, workload: &Workload) -> Option<(Timestamp, String)> {
    let last = events::about(kube, &workload.name)
        .await
        .ok()?
        .pop()
        .filter(|event| event.reason.as_deref() == Some("FailedCreate"))?;
    Some((last.first_timestamp?.0, last.message?))
}

/// The area `acl` reads the clients' logs.
async fn read_cut_off(
    kube: &Kube,
    installation: &Installation,
    ready: &[&Pod],
) -> Result<Option<CutOff>, Problem> {
    let logged = ready.iter().filter(|pod| !installation.has_client(pod)).take(MAX_LOGS);
    let complaints = join_all(logged.map(async |pod| (*pod, read_complaint(kube, installation, pod).await)));
    let (complaints, (new_ca, mut pods)) = tokio::join!(complaints, with_old_ca(kube, installation, ready));
    let mut worst: Option<Complaint> = None;
    for (pod, complaint) in complaints {
        let Some(complaint) = complaint? else { continue };
        pods.extend(Some(Replica::of(pod)).filter(|pod| !pods.contains(pod)));
        worst = worst.into_iter().chain([complaint]).max_by_key(|one| one.lasted);
    }
    Ok((!pods.is_empty()).then_some(CutOff { pods, complaint: worst, new_ca }))
}

async fn read_complaint(
    kube: &Kube,
    installation: &Installation,
    pod: &Pod,
) -> Result<Option<Complaint>, Problem> {
    let (name, window) = (Replica::of(pod).pod, COMPONENT_LOG);
    for container in pod.spec.iter().flat_map(|spec| &spec.containers) {
        let log = match kube.log(&name, &container.name, LogPart::Recent { window, lines: LOG_LINES }).await {
            // The pod has gone since it was listed.
            Err(error) if error.is_not_found() => return Ok(None),
            log => log?,
        };
        let now = kube.clock().now();
        if complaint::repetition(&log, Timestamp::MIN, now).is_none() && !is_flooded(&log) {
            continue;
        }
        // What it logged while Consul was away is no fault of its own.
        let has_all_servers =
            installation.servers.iter().all(|server| server.running().is_ok_and(|pod| pod.ready));
        let Some(since) = wait::up_since(kube, installation)
            .await
            .or(installation.servers.is_empty().then_some(Timestamp::MIN))
        else {
            return Ok(None);
        };
        let start =
            OptionFuture::from(is_flooded(&log).then(|| {
                kube.log(&name, &container.name, LogPart::Since { window, bytes: LOG_START_BYTES })
            }))
            .await;
        let start = start.transpose()?.unwrap_or_default();
        let Some(found) = complaint::in_parts(&start, &log, since, now) else { continue };
        if has_all_servers || KnownError::of(found.line).is_none_or(|error| error.effect != Effect::Network) {
            let quote = Quote::new(Speaker::Log, found.line, &secrets::of_pod(kube, pod).await);
            return Ok(Some(Complaint {
                quote,
                is_churn: found.is_churn,
                lasted: elapsed(found.first, found.last),
            }));
        }
    }
    Ok(None)
}

fn is_flooded(log: &str) -> bool {
    log.lines().count() >= LOG_LINES && complaint::first_refusal(log, Timestamp::MIN).is_some()
}

/// A program loads its CA once. Its open connections outlive a new one, and its next connection fails.
async fn with_old_ca(
    kube: &Kube,
    installation: &Installation,
    ready: &[&Pod],
) -> (Option<ObjectRef>, Vec<Replica>) {
    /// A new certificate is dated back, against clocks that differ.
    const BACKDATING: Duration = Duration::from_secs(120);
    let Source::Secret { name, key } = &installation.ca else { return Default::default() };
    let secret = installation.object(Kind::Secret, name);
    let contents = volumes::fetch(kube, [&secret]).await;
    let Some((written, text)) =
        contents.values().find_map(|one| one.found()?.written.zip(one.found()?.texts.get(key)))
    else {
        return Default::default();
    };
    let issued = Bundle::from_pem(text).certificates().iter().map(|one| one.validity().not_before).min();
    let is_old = |pod: &&&Pod| {
        let Some(spec) = &pod.spec else { return false };
        let started = spec.containers.iter().filter_map(|container| pod.running_since(&container.name)).min();
        // A write long after the CA was issued is of another key of the Secret.
        let arrived = |issued| if elapsed(issued, written) < BACKDATING { written } else { issued };
        started.zip(issued).is_some_and(|(started, issued)| started < arrived(issued))
            && Layout::of(&installation.namespace, spec, &[]).sources().any(|source| *source == secret)
    };
    let pods: Vec<Replica> = ready.iter().filter(is_old).map(|pod| Replica::of(pod)).collect();
    ((!pods.is_empty()).then_some(secret), pods)
}
