//! The area's part of a snapshot. It holds no spec of a pod or of a resource.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::network::Network;
use crate::consul::Installation;
use crate::consul::wait::Stuck;
use crate::inventory::Replica;
use crate::model::{Grace, ObjectRef, Problem, Quote};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    /// The servers' StatefulSet, if the injector is in scope. The whole mesh is then judged, in every namespace.
    pub owner: Option<ObjectRef>,
    /// The installations whose catalog and config entries are compared.
    pub installations: Vec<Installation>,
    /// No controller of Consul's is left in the cluster.
    pub is_abandoned: bool,
    /// For how long the servers or the injector may still be why nothing is written to Consul.
    pub settling: Grace,
    pub admission: Part<Admission>,
    pub workloads: Part<MeshWorkload>,
    pub stale: Part<StaleService>,
    pub resources: Part<Resource>,
    pub proxies: Part<ProxyGroup>,
    pub networks: Part<Network>,
    /// The other clusters of the audit, by context.
    #[serde(skip)]
    pub others: Vec<(String, Facts)>,
}

/// The subjects of one check, and what kept some of them from being judged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part<T> {
    pub items: Vec<T>,
    pub unread: Vec<Problem>,
    /// Notes on what is outside the scope.
    pub notes: Vec<String>,
}

impl<T> Default for Part<T> {
    fn default() -> Self {
        Self { items: Vec::new(), unread: Vec::new(), notes: Vec::new() }
    }
}

/// The webhooks of one configuration that have one Service and one `caBundle`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Admission {
    pub configuration: ObjectRef,
    pub service: ObjectRef,
    /// The resources whose writes are refused while the webhook does not answer.
    pub refused: Vec<String>,
    /// The resources whose writes then pass without it.
    pub bypassed: Vec<String>,
    pub fault: Option<WebhookFault>,
    pub grace: Grace,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum WebhookFault {
    /// The injector runs, and nothing calls it.
    Unconfigured,
    NoService,
    NoEndpoint,
    /// `has_others`: some other endpoint is accepted.
    Certificate {
        pod: String,
        why: String,
        secret: Option<ObjectRef>,
        has_others: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MeshWorkload {
    pub name: ObjectRef,
    /// Its pods that have their sidecar, and are not seen to be missing from the catalog.
    pub joined: usize,
    /// Its pods that are too young to be judged.
    pub starting: usize,
    pub stuck: Vec<String>,
    /// Why the oldest of the stuck pods is stuck.
    pub why_stuck: Option<Stuck>,
    pub unregistered: Vec<String>,
    pub uninjected: Vec<Replica>,
    /// Some uninjected pods ask for the sidecar by their annotation, and not only by the injector's default.
    pub asks: bool,
    /// Read only if some pod is at fault.
    pub obstacle: Option<Obstacle>,
}

/// Why the controller cannot register a pod as its init container expects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Obstacle {
    NoService { account: String },
    SeveralServices(Vec<String>),
    OtherAccount { account: String, service: String },
}

/// The instances of one Kubernetes Service whose pods are gone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StaleService {
    pub service: ObjectRef,
    pub servers: ObjectRef,
    pub pods: Vec<String>,
    /// By node and ID.
    pub instances: Vec<(String, String)>,
    pub is_passing: bool,
    pub grace: Grace,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub name: ObjectRef,
    /// The name of its config entry.
    #[serde(default)]
    pub entry: String,
    pub state: ResourceState,
    /// Since its spec was last written, or its deletion began.
    pub unchanged_for: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ResourceState {
    /// `is_compared`: Consul is seen to have its entry.
    Synced {
        is_compared: bool,
    },
    /// With the controller's reason, if it has given one.
    Unsynced(Option<Quote>),
    /// It says that it is synced. `effects` is what its entry would allow, deny or reroute.
    Missing {
        entry: String,
        effects: Vec<String>,
    },
    /// It says that it is synced, and its entry differs in this field.
    Changed {
        field: String,
    },
    Deleting {
        finalizers: Vec<String>,
        reason: Option<Quote>,
    },
}

/// The Envoys of one workload.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProxyGroup {
    pub workload: ObjectRef,
    pub kind: ProxyKind,
    /// How many run, and how many of them have answered.
    pub total: usize,
    pub seen: usize,
    pub disconnected: Option<ProxyFault>,
    pub rejected: Option<ProxyFault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProxyKind {
    Sidecar,
    MeshGateway,
    Gateway,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProxyFault {
    pub pods: Vec<String>,
    /// From the first pod's log.
    pub quote: Option<Quote>,
    /// `None` if that log does not tell.
    pub lasted: Option<Duration>,
}

impl Admission {
    /// Whether pods are admitted with no sidecar while the webhook does not answer.
    pub fn lets_pods_pass(&self) -> bool {
        self.bypassed.iter().any(|kind| kind == "pods")
    }
}

impl ProxyGroup {
    pub fn new(workload: ObjectRef, kind: ProxyKind) -> Self {
        Self { workload, kind, total: 0, seen: 0, disconnected: None, rejected: None }
    }
}

impl ProxyFault {
    pub fn join(known: &mut Option<Self>, new: Option<Self>) {
        match (known.as_mut(), new) {
            (Some(known), Some(new)) => known.pods.extend(new.pods),
            (None, new) => *known = new,
            (Some(_), None) => {}
        }
    }
}

impl MeshWorkload {
    pub fn new(name: ObjectRef) -> Self {
        let (joined, starting, stuck, why_stuck, unregistered, uninjected, asks, obstacle) =
            Default::default();
        Self { name, joined, starting, stuck, why_stuck, unregistered, uninjected, asks, obstacle }
    }
}

impl Facts {
    /// Whether it has a fault that nothing dates, so that only a second look tells it from a change under way.
    pub fn may_show_a_race(&self) -> bool {
        self.admission.items.iter().any(|one| one.fault.is_some() && !one.grace.is_running())
            || self.workloads.items.iter().any(|one| !one.unregistered.is_empty())
            || self
                .proxies
                .items
                .iter()
                .any(|one| one.disconnected.as_ref().is_some_and(|fault| fault.lasted.is_none()))
            || self.stale.items.iter().any(|one| !one.grace.is_running())
            || self.resources.items.iter().any(|one| matches!(one.state, ResourceState::Missing { .. }))
    }
}
