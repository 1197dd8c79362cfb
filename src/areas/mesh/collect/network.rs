//! Follows each upstream through its discovery chain to the instances that would take its calls.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use futures::future::{join_all, try_join_all};

use super::injectors::Injectors;
use super::members::Members;
use super::{Extent, proxies};
use crate::areas::mesh::facts::Part;
use crate::areas::mesh::network::{Caller, Destination, Instances, Network, Peer, Upstream, name_in};
use crate::client::clock::elapsed;
use crate::client::consul::{
    self, Agent, ConsulError, Instance, Place, ServiceInstance, Sidecar, Target, Via,
};
use crate::client::kube::Kube;
use crate::consul::federation::Datacenter;
use crate::consul::pods::{MeshPod, Progress};
use crate::consul::{Installation, Round, Session, gateways, release};
use crate::inventory::timers::{CONTROLLER, ROLLOUT_STEP};
use crate::model::{Grace, Problem, Reading};

const AT_ONCE: usize = 32;

/// An upstream as a sidecar has it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Wanted {
    service: String,
    place: Place,
    via: Option<Via>,
}

struct Reader<'a> {
    session: Session<'a>,
    agent: Agent,
    pods: &'a [&'a MeshPod],
}

pub(super) async fn read(
    round: &Round,
    extent: Extent<'_>,
    injectors: &Injectors,
    members: &Members,
) -> Part<Network> {
    let pods = &members.own(injectors);
    // Pods with no sidecar call nothing through the mesh.
    let mut part = members.part(pods.iter().any(|pod| !pod.sidecars.is_empty()));
    let of_each = injectors.installations().filter_map(|installation| {
        let (_, instances) =
            members.catalogs.as_ref()?.iter().find(|(set, _)| *set == installation.stateful_set())?;
        Some(read_one(round, installation, pods, instances))
    });
    for network in join_all(of_each).await {
        match network {
            Ok(network) => part.items.extend(network),
            Err(problem) => extent.record_failure(&mut part, "The way to the upstreams", problem),
        }
    }
    part
}

/// `None` if nothing calls, and nothing can be called from elsewhere.
async fn read_one(
    round: &Round,
    installation: &Installation,
    pods: &[&MeshPod],
    instances: &[Instance],
) -> Result<Option<Network>, Problem> {
    let (kube, own) = (&round.cluster.kube, installation.settings.own_datacenter());
    let callers = futures::stream::iter(sidecars(pods, instances)).map(async |(pod, sidecar)| {
        (pod, sidecar, declared(sidecar, own), inferred(kube, pod, sidecar, own).await)
    });
    let mut callers = callers.buffered(AT_ONCE).collect::<Vec<_>>().await;
    callers.retain(|(_, sidecar, declared, _)| !declared.is_empty() || sidecar.is_transparent());
    let workloads = release::workloads(kube, round.namespace.as_deref()).await?;
    let has_gateways =
        workloads.iter().any(|one| one.component == gateways::COMPONENT && one.is_of(installation));
    if callers.is_empty() && !has_gateways {
        return Ok(None);
    }
    let all: BTreeSet<&Wanted> =
        callers.iter().flat_map(|(.., declared, inferred)| declared.iter().chain(inferred)).collect();
    let all: Vec<&Wanted> = all.into_iter().collect();
    let session = round.after_election(installation).await.session(installation).await;
    let reader = Reader { agent: session.reach_any().await?.1, session, pods };
    let (upstreams, agent, intentions) = tokio::try_join!(
        try_join_all(all.iter().map(|wanted| reader.upstream(wanted))),
        reader.agent.describe(),
        reader.agent.intentions()
    )
    .map_err(|error| reader.session.explain(error))?;
    let indexes =
        |wanted: &BTreeSet<Wanted>| wanted.iter().filter_map(|one| all.binary_search(&one).ok()).collect();
    let callers = callers.iter().map(|(pod, sidecar, declared, inferred)| Caller {
        workload: pod.replica.workload.clone(),
        service: sidecar.service.clone(),
        declared: indexes(declared),
        inferred: indexes(&(inferred - declared)),
        is_transparent: sidecar.is_transparent(),
        grace: Grace::new(elapsed(pod.since, kube.clock().now()), CONTROLLER),
    });
    let network = Network {
        installation: installation.clone(),
        is_open: agent.allows_calls,
        intentions,
        callers: callers.collect(),
        upstreams,
        ..Network::default()
    };
    let crosses = network
        .upstreams
        .iter()
        .flat_map(|one| &one.routes)
        .flatten()
        .any(|one| one.target.place != Place::Here);
    Ok(Some(if crosses || has_gateways { reader.with_border(network).await? } else { network }))
}

/// The oldest running pod of each workload and service.
fn sidecars<'a>(pods: &[&'a MeshPod], instances: &'a [Instance]) -> Vec<(&'a MeshPod, &'a Sidecar)> {
    let running = pods.iter().filter(|pod| pod.progress == Progress::Running);
    let by_name: BTreeMap<_, _> =
        running.map(|pod| ((pod.replica.pod.namespace.as_deref(), &pod.replica.pod.name), *pod)).collect();
    let pairs = instances
        .iter()
        .filter_map(|one| Some((*by_name.get(&(Some(&one.namespace), &one.pod))?, one.sidecar.as_deref()?)));
    let mut pairs: Vec<(&MeshPod, &Sidecar)> = pairs.collect();
    pairs.sort_by_key(|(pod, sidecar)| (&pod.replica.workload, &sidecar.service, pod.since));
    pairs.dedup_by_key(|(pod, sidecar)| (&pod.replica.workload, &sidecar.service));
    pairs
}

fn declared(sidecar: &Sidecar, own: &str) -> BTreeSet<Wanted> {
    let wanted = |one: &consul::Upstream| Wanted {
        service: one.destination_name.clone(),
        place: match (one.destination_peer.as_str(), one.datacenter.as_str()) {
            ("", name) if name.is_empty() || name == own => Place::Here,
            ("", name) => Place::Datacenter(name.to_owned()),
            (peer, _) => Place::Peer(peer.to_owned()),
        },
        via: one.mesh_gateway.via().or(sidecar.mesh_gateway.via()),
    };
    sidecar
        .upstreams
        .iter()
        .flatten()
        .filter(|one| one.destination_type != "prepared_query")
        .map(wanted)
        .collect()
}

/// The upstreams that a transparent proxy's Envoy has. The check of proxies reports an Envoy that does not answer.
async fn inferred(kube: &Kube, pod: &MeshPod, sidecar: &Sidecar, own: &str) -> BTreeSet<Wanted> {
    let Some((_, port)) = pod.sidecars.first().filter(|_| sidecar.is_transparent()) else {
        return BTreeSet::new();
    };
    let names = async { proxies::envoy_of(kube, &pod.replica.pod, *port)?.cluster_names().await };
    names.await.unwrap_or_default().iter().filter_map(|name| of_cluster(name, own)).collect()
}

/// Consul names a cluster `[HASH~][SUBSET.]SERVICE.NAMESPACE.PLACE.internal.DOMAIN.consul`, or `external` for a peer. The
/// target of a failover need not work while another does.
fn of_cluster(name: &str, own: &str) -> Option<Wanted> {
    let (prefix, name) = name.rsplit_once('~').unwrap_or(("", name));
    let (service, place) = match *name.rsplit('.').collect::<Vec<_>>().as_slice() {
        _ if prefix.contains("passthrough")
            || prefix.contains("failover")
            || name.starts_with("destination.") =>
        {
            return None;
        }
        ["consul", _, "internal", place, _, service, ..] if place == own => (service, Place::Here),
        ["consul", _, "internal", place, _, service, ..] => (service, Place::Datacenter(place.to_owned())),
        ["consul", _, "external", peer, _, service] => (service, Place::Peer(peer.to_owned())),
        _ => return None,
    };
    Some(Wanted { service: service.to_owned(), place, via: None })
}

impl Reader<'_> {
    async fn upstream(&self, Wanted { service, place, via }: &Wanted) -> Result<Upstream, ConsulError> {
        let own = self.session.installation.settings.own_datacenter();
        let datacenter = if let Place::Datacenter(name) = place { name } else { own };
        let mut routes = self.agent.routes(service, datacenter, own).await?;
        if let Place::Peer(_) = place {
            // The peer follows its own chain. This side's gives only the default for gateways.
            let default = routes.iter().flatten().next().map_or(Via::NoGateway, |target| target.via);
            routes = vec![vec![Target {
                service: service.clone(),
                place: place.clone(),
                via: default,
                subset: None,
            }]];
        }
        let destination =
            |target: Target| self.destination(Target { via: via.unwrap_or(target.via), ..target });
        let routes =
            join_all(routes.into_iter().map(|route| join_all(route.into_iter().map(destination)))).await;
        Ok(Upstream { name: name_in(service, place), routes })
    }

    async fn destination(&self, target: Target) -> Destination {
        let instances = self.agent.instances_of(&target).await.map_err(|error| self.session.explain(error));
        let is_its = |pod: &&&MeshPod| {
            let name = &pod.replica.pod.name;
            name.contains(&target.service)
                || instances.iter().flatten().any(|one| one.meta.get("pod-name") == Some(name))
        };
        let is_served = instances.iter().flatten().any(|one| !one.is_critical);
        let youngest = self
            .pods
            .iter()
            .filter(|_| !is_served && target.place == Place::Here)
            .filter(is_its)
            .map(|pod| pod.since)
            .max();
        let grace = youngest.map_or(Grace::NONE, |since| {
            Grace::new(elapsed(since, self.session.cluster.kube.clock().now()), ROLLOUT_STEP)
        });
        let summary = |all: Vec<ServiceInstance>| Instances {
            total: all.len(),
            passing: all.iter().filter(|one| !one.is_critical).count(),
            hosts: all
                .into_iter()
                .filter(|_| matches!(target.place, Place::Peer(_)))
                .map(|one| one.wan)
                .collect(),
        };
        Destination { instances: Reading::of(instances.map(summary)), target, grace }
    }

    /// Adds what calls from and to other places depend on.
    async fn with_border(&self, network: Network) -> Result<Network, Problem> {
        let Self { session, agent, .. } = self;
        let peerings = async {
            match agent.peerings().await {
                Err(ConsulError::NotFound | ConsulError::PeeringDisabled) => Ok((Vec::new(), Vec::new())),
                peerings => Ok((peerings?, agent.exports().await?)),
            }
        };
        let of_consul = async {
            tokio::try_join!(peerings, agent.federated_gateways()).map_err(|error| session.explain(error))
        };
        let (gateways, of_consul, datacenter) = tokio::join!(
            gateways::read(session, agent),
            of_consul,
            Datacenter::read(session.installation, agent)
        );
        let ((peerings, exports), far) = of_consul?;
        let peer = |one: consul::Peering| Peer {
            id: if one.peer_server_addresses.is_some_and(|all| !all.is_empty()) {
                one.peer_id
            } else {
                one.id
            },
            is_connected: one.state == "ACTIVE",
            name: one.name,
        };
        let hosts = |all: Vec<ServiceInstance>| {
            all.into_iter().filter(|one| !one.is_critical).map(|one| one.wan).collect()
        };
        let far_gateways = far.into_iter().map(|(name, all)| (name, hosts(all))).collect();
        Ok(Network {
            gateways: gateways?,
            datacenter,
            exports,
            peers: peerings.into_iter().map(peer).collect(),
            far_gateways,
            ..network
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_clusters_of_services_are_upstreams() {
        let named = |name: &str| {
            of_cluster(&name.replace("TD", "1c05.consul"), "dc1").map(|one| name_in(&one.service, &one.place))
        };
        for (name, expected) in [
            ("backend.default.dc1.internal.TD", "backend"),
            ("f8f8f8f8~v1.backend.default.dc1.internal.TD", "backend"),
            ("backend.default.dc2.internal.TD", "backend in dc2"),
            ("backend.default.west.external.TD", "backend of the peer west"),
        ] {
            assert_eq!(named(name).as_deref(), Some(expected));
        }
        for name in [
            "local_app",
            "original-destination",
            "passthrough~a.default.dc1.internal.TD",
            "failover-target~0~a.default.dc2.internal.TD",
            "destination.example-com.a.default.dc1.internal.TD",
        ] {
            assert_eq!(named(name), None, "{name}");
        }
    }
}
