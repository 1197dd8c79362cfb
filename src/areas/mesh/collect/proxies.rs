//! Asks Envoy itself whether it is connected and takes its config: in each gateway, and in a sample of the sidecars.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use regex_lite::Regex;

use super::Extent;
use super::injectors::Injectors;
use super::members::Members;
use crate::areas::mesh::facts::{Part, ProxyFault, ProxyGroup, ProxyKind};
use crate::client::clock::elapsed;
use crate::client::envoy::{Envoy, Feed};
use crate::client::kube::{Kube, KubeError, LogPart, PodPort};
use crate::consul::log::complaint;
use crate::consul::pods::{ADMIN_PORT, MeshPod, Progress};
use crate::consul::{gateways, release};
use crate::inventory::workloads::pods_matching;
use crate::inventory::{PodState, Replica, secrets};
use crate::model::text::{regex, stamped_lines};
use crate::model::{ObjectRef, Problem, Quote, Speaker};

/// Each proxy that is asked takes a socket and a port-forward.
const AT_ONCE: usize = 32;
const LOG_LINES: usize = 500;

static CLOSED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"gRPC config stream.* closed(?: since (\d+)s ago)?"));

struct Proxy {
    replica: Replica,
    container: String,
    port: u16,
    kind: ProxyKind,
    /// A proxy that is not Ready has a finding of its own, and is asked only for the reason.
    is_ready: bool,
}

#[derive(Default)]
struct Faults {
    disconnected: Option<ProxyFault>,
    rejected: Option<ProxyFault>,
}

/// `wants_all`: every sidecar, and not only one of each workload and of each node.
pub(super) async fn read(
    kube: &Kube,
    extent: Extent<'_>,
    injectors: &Injectors,
    members: &Members,
    wants_all: bool,
) -> Part<ProxyGroup> {
    let (mut part, pods) = (members.part(false), members.own(injectors));
    let gateways = extent
        .read(&mut part, async |namespace| gateways_in(kube, namespace).await)
        .await
        .unwrap_or_default();
    let mut running: Vec<&MeshPod> =
        pods.iter().copied().filter(|pod| pod.progress == Progress::Running).collect();
    // A token or a connection goes stale in the oldest first.
    running.sort_by_key(|pod| pod.since);
    let (mut groups, mut chosen) = (BTreeMap::<ObjectRef, ProxyGroup>::new(), Vec::new());
    let mut add = |proxy: Proxy, is_chosen: bool| {
        let workload = proxy.replica.workload.clone();
        groups.entry(workload.clone()).or_insert_with(|| ProxyGroup::new(workload, proxy.kind)).total += 1;
        chosen.extend(is_chosen.then_some(proxy));
    };
    for proxy in gateways {
        add(proxy, true);
    }
    let (mut workloads, mut nodes) = (BTreeSet::new(), BTreeSet::new());
    for pod in running {
        let is_first = [workloads.insert(&pod.replica.workload), nodes.insert(&pod.node)].contains(&true);
        for (container, port) in pod.sidecars.iter().cloned() {
            add(
                Proxy {
                    replica: pod.replica.clone(),
                    container,
                    port,
                    kind: ProxyKind::Sidecar,
                    is_ready: true,
                },
                wants_all || is_first,
            );
        }
    }
    let asked = futures::stream::iter(&chosen)
        .map(async |proxy| (proxy, Box::pin(ask(kube, proxy)).await))
        .buffered(AT_ONCE);
    for (proxy, answer) in asked.collect::<Vec<_>>().await {
        match (groups.get_mut(&proxy.replica.workload), answer) {
            (Some(group), Ok(Some(Faults { disconnected, rejected }))) => {
                group.seen += 1;
                ProxyFault::join(&mut group.disconnected, disconnected);
                ProxyFault::join(&mut group.rejected, rejected);
            }
            (_, Err(problem)) if proxy.is_ready => extent.record_failure(&mut part, "A proxy", problem),
            _ => {}
        }
    }
    part.items = groups.into_values().collect();
    part
}

async fn gateways_in(kube: &Kube, namespace: Option<&str>) -> Result<Vec<Proxy>, KubeError> {
    let (mut workloads, api_gateways) =
        tokio::try_join!(release::workloads(kube, namespace), release::api_gateways(kube, namespace))?;
    workloads.retain(|one| one.component.ends_with("-gateway"));
    let of_each = workloads.iter().chain(&api_gateways).map(async |workload| {
        let runs_envoy = |words: &String| words.contains("envoy") || words.contains("consul-dataplane");
        let mut containers = workload.pod.containers.iter();
        let Some(container) =
            containers.find(|one| one.command.iter().chain(&one.args).flatten().any(runs_envoy))
        else {
            return Ok(Vec::new());
        };
        let kind = if workload.component == gateways::COMPONENT {
            ProxyKind::MeshGateway
        } else {
            ProxyKind::Gateway
        };
        let pods = pods_matching(
            kube,
            workload.name.namespace.as_deref().unwrap_or_default(),
            workload.selector.clone(),
        )
        .await?;
        let running =
            pods.iter().filter(|pod| pod.running_since(&container.name).is_some() && !pod.is_terminating());
        let proxy = |pod: &Pod| Proxy {
            replica: Replica::of(pod),
            container: container.name.clone(),
            port: ADMIN_PORT,
            kind,
            is_ready: pod.is_ready(),
        };
        Ok::<_, KubeError>(running.map(proxy).collect())
    });
    Ok(futures::future::try_join_all(of_each).await?.into_iter().flatten().collect())
}

pub(super) fn envoy_of(kube: &Kube, pod: &ObjectRef, port: u16) -> Result<Envoy, Problem> {
    Envoy::open(
        kube,
        PodPort { namespace: pod.namespace.clone().unwrap_or_default(), pod: pod.name.clone(), port },
    )
}

/// `None` if its pod has begun to stop since it was listed.
async fn ask(kube: &Kube, proxy: &Proxy) -> Result<Option<Faults>, Problem> {
    let name = &proxy.replica.pod;
    let feed = envoy_of(kube, name, proxy.port)?.feed().await;
    if matches!(feed, Ok(Feed { is_connected: true, accepted_despite_rejection: None })) {
        return Ok(Some(Faults::default()));
    }
    let Some(pod) = kube.get::<Pod>(name).await?.filter(|pod| !pod.is_terminating() && !pod.has_ended())
    else {
        return Ok(None);
    };
    let (feed, log) = (feed?, kube.log(name, &proxy.container, LogPart::End { lines: LOG_LINES }).await?);
    let (hidden, now) = (secrets::of_pod(kube, &pod).await, kube.clock().now());
    let fault = |(line, lasted): (Option<&str>, Option<Duration>)| ProxyFault {
        pods: vec![name.name.clone()],
        quote: line.map(|line| Quote::new(Speaker::Log, line, &hidden)),
        lasted,
    };
    Ok(Some(Faults {
        disconnected: (!feed.is_connected && proxy.is_ready).then(|| fault(disconnection(&log, now))),
        rejected: feed
            .accepted_despite_rejection
            .and_then(|accepted| rejection(&log, accepted, now))
            .map(fault),
    }))
}

/// The line that says why a proxy is disconnected, and for how long it has been. The dataplane says more than Envoy,
/// which sees only its stream close.
fn disconnection(log: &str, now: Timestamp) -> (Option<&str>, Option<Duration>) {
    let closed = stamped_lines(log).filter_map(|(at, line)| {
        let before = CLOSED.captures(line)?.get(1).and_then(|seconds| seconds.as_str().parse().ok());
        Some((line, elapsed(at, now).saturating_add(Duration::from_secs(before.unwrap_or(0)))))
    });
    let (closed, refused) =
        (closed.last(), complaint::current(log, now).map(|one| (one.line, elapsed(one.first, now))));
    (refused.or(closed).map(|(line, _)| line), refused.into_iter().chain(closed).map(|(_, time)| time).max())
}

/// Envoy's counters never go back, so a rejection counts only if no config of its kind was accepted after it.
fn rejection(log: &str, accepted: Timestamp, now: Timestamp) -> Option<(Option<&str>, Option<Duration>)> {
    let mut lines = stamped_lines(log).filter(|(at, line)| {
        *at > accepted && line.contains("config for type.") && line.contains(" rejected")
    });
    match lines.next() {
        Some((at, line)) => Some((Some(line), Some(elapsed(at, now)))),
        None => (accepted == Timestamp::UNIX_EPOCH).then_some((None, None)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ago;

    const REJECTED: &str = "[warning] envoy.config(14) delta config for type.googleapis.com/envoy.config.cluster.v3.Cluster rejected: x";

    #[test]
    fn a_rejection_that_a_later_config_has_ended_does_not_count() {
        let log = format!("{} {REJECTED}", ago(100));
        assert_eq!(rejection(&log, ago(200), ago(0)), Some((Some(REJECTED), Some(Duration::from_secs(100)))));
        assert_eq!(rejection(&log, ago(50), ago(0)), None);
        assert_eq!(rejection("", Timestamp::UNIX_EPOCH, ago(0)), Some((None, None)));
    }

    #[test]
    fn envoy_dates_a_closed_stream() {
        let line = "[warning] envoy.config(13) DeltaAggregatedResources gRPC config stream to consul-dataplane closed since 45s ago: 14, x";
        assert_eq!(
            disconnection(&format!("{} {line}", ago(5)), ago(0)),
            (Some(line), Some(Duration::from_secs(50)))
        );
        assert_eq!(disconnection("", ago(0)), (None, None));
    }
}
