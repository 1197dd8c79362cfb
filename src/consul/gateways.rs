//! An installation's mesh gateways: where Consul says that they are, and where their Services have put them.

use std::net::IpAddr;
use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{Pod, Service};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::Session;
use super::timers::RECONNECT;
use crate::client::clock::elapsed;
use crate::client::consul::{Agent, ServiceInstance};
use crate::client::kube::{Kube, KubeError};
use crate::inventory::{PodState, Replica};
use crate::model::text::some_of;
use crate::model::{Grace, Kind, Problem};

pub const COMPONENT: &str = "mesh-gateway";
const ADDRESS_SOURCE: &str = "consul.hashicorp.com/gateway-wan-address-source";

/// One instance of a mesh gateway.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Gateway {
    pub service: String,
    /// On Kubernetes, the name of its pod.
    pub id: String,
    pub is_up: bool,
    /// The host that Consul tells the other side.
    pub address: String,
    /// The hosts that its Service has now. Empty unless `address` was taken from there.
    pub exposed: Vec<String>,
    /// `None` if it is no pod of this cluster.
    pub replica: Option<Replica>,
    /// The time since its pod last became Ready, or ceased to be.
    pub unchanged_for: Option<Duration>,
}

pub async fn read(session: &Session<'_>, agent: &Agent) -> Result<Vec<Gateway>, Problem> {
    let instances = agent.mesh_gateways().await.map_err(|error| session.explain(error))?;
    Ok(try_join_all(instances.into_iter().map(|one| with_pod(&session.cluster.kube, one))).await?)
}

async fn with_pod(kube: &Kube, instance: ServiceInstance) -> Result<Gateway, KubeError> {
    let ServiceInstance { service, id, wan, is_critical, meta, .. } = instance;
    let gateway = Gateway { service, id, is_up: !is_critical, address: wan, ..Gateway::default() };
    let [Some(namespace), Some(pod), Some(service)] =
        ["k8s-namespace", "pod-name", "k8s-service-name"].map(|key| meta.get(key))
    else {
        return Ok(gateway);
    };
    let (pod, service) = (Kind::Pod.named(namespace, pod), Kind::Service.named(namespace, service));
    let (pod, service) = tokio::try_join!(kube.get::<Pod>(&pod), kube.get::<Service>(&service))?;
    let Some(pod) = pod else { return Ok(gateway) };
    let is_from_service = pod.annotations().get(ADDRESS_SOURCE).is_some_and(|source| source == "Service");
    Ok(Gateway {
        is_up: gateway.is_up && !pod.is_terminating(),
        exposed: service.filter(|_| is_from_service).map(hosts_of).unwrap_or_default(),
        replica: Some(Replica::of(&pod)),
        unchanged_for: pod.changed_at("Ready").map(|at| elapsed(at, kube.clock().now())),
        ..gateway
    })
}

/// A Service's hosts, as the endpoints controller chooses them. It gives a gateway behind a node port the address of its node.
fn hosts_of(Service { spec, status, .. }: Service) -> Vec<String> {
    let spec = spec.unwrap_or_default();
    let ingress = status.and_then(|status| status.load_balancer?.ingress).into_iter().flatten();
    match spec.type_.as_deref() {
        Some("LoadBalancer") => ingress.flat_map(|one| [one.ip, one.hostname]).flatten().collect(),
        Some("ClusterIP") => spec.cluster_ip.into_iter().collect(),
        _ => Vec::new(),
    }
}

impl Gateway {
    /// Its Service has moved since it was registered.
    pub fn is_stale(&self) -> bool {
        self.is_up && !self.exposed.is_empty() && !self.exposed.contains(&self.address)
    }

    /// Where it can be dialled.
    pub fn hosts(&self) -> &[String] {
        if self.exposed.is_empty() { std::slice::from_ref(&self.address) } else { &self.exposed }
    }
}

/// Why a caller that dials these hosts reaches none of these gateways. With no hosts, it only asks whether one is up.
pub fn fault(gateways: &[Gateway], dialled: &[String]) -> Option<Fault> {
    let hosts: Vec<&String> = gateways.iter().filter(|one| one.is_up).flat_map(Gateway::hosts).collect();
    // A name may lead to any address.
    let may_lead_there =
        |host: &String| hosts.iter().any(|own| *own == host || is_name(own) != is_name(host));
    if hosts.is_empty() {
        Some(Fault::Down)
    } else {
        let is_moved = !dialled.is_empty() && !dialled.iter().any(may_lead_there);
        is_moved.then(|| Fault::Moved { from: listed(dialled.iter()), to: listed(hosts.into_iter()) })
    }
}

#[derive(Debug, PartialEq)]
pub enum Fault {
    Down,
    Moved { from: String, to: String },
}

impl Fault {
    /// `whose` is a place, as in "the peer west".
    pub fn describe(&self, whose: &str) -> String {
        match self {
            Self::Down => format!("{whose} has no mesh gateway that is up"),
            Self::Moved { from, to } => {
                format!("the mesh gateway of {whose} is at {to}, and is dialled at {from}")
            }
        }
    }
}

/// The other side needs a moment to learn of a gateway that has come or gone.
pub fn settling(gateways: &[Gateway]) -> Grace {
    gateways
        .iter()
        .filter_map(|one| one.unchanged_for)
        .min()
        .map_or(Grace::NONE, |time| Grace::new(time, RECONNECT))
}

pub fn is_name(host: &str) -> bool {
    host.parse::<IpAddr>().is_err()
}

fn listed<'a>(hosts: impl Iterator<Item = &'a String>) -> String {
    some_of(hosts.collect::<std::collections::BTreeSet<_>>())
}

#[cfg(test)]
impl Gateway {
    /// Registered at `address`, from a Service that has `exposed`.
    pub fn at(address: &str, exposed: &str) -> Self {
        let (pod, workload) =
            (Kind::Pod.named("consul", "gateway-1"), Kind::Deployment.named("consul", "gateway"));
        let replica = Some(Replica { foreign_controller: None, pod, uid: "1".into(), workload });
        Self {
            is_up: true,
            address: address.into(),
            exposed: vec![exposed.into()],
            replica,
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gateway_is_reached_only_where_its_service_is() {
        let (moved, dial) = ([Gateway::at("10.0.0.1", "10.0.0.2")], |host: &str| [host.to_owned()]);
        assert!(moved[0].is_stale() && !Gateway::at("10.0.0.1", "10.0.0.1").is_stale());
        assert_eq!(
            fault(&moved, &dial("10.0.0.1")),
            Some(Fault::Moved { from: "10.0.0.1".into(), to: "10.0.0.2".into() })
        );
        assert_eq!(
            [fault(&moved, &dial("10.0.0.2")), fault(&moved, &dial("lb.example")), fault(&moved, &[])],
            [None, None, None]
        );
        assert_eq!(fault(&[Gateway { is_up: false, ..moved[0].clone() }], &[]), Some(Fault::Down));
    }
}
