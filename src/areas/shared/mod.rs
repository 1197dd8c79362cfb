//! What areas share without knowing each other: the reads of Consul, and what one's findings take from another's.

pub mod charts;
mod migrate;

use std::any::Any;
use std::time::Duration;

use crate::audit::{Aim, CollectContext, Groundwork, Laid, Need, Needs, Observe, Prerequisite, Scope};
use crate::client::kube::KubeError;
use crate::client::{Cluster, Fleet};
use crate::consul::{self, Installation, Round};
use crate::model::{Problem, Reading};

/// Consul's installations, found from their StatefulSets.
pub const CONSUL: Need = Need("Consul's installations");

/// The Consul servers of a StatefulSet have one leader, with a majority.
pub const QUORUM: Prerequisite = Prerequisite("a quorum");
/// This tool has a token that can manage the ACLs of a StatefulSet's Consul.
pub const MANAGEMENT_TOKEN: Prerequisite = Prerequisite("a management token");

/// The Consul servers of a StatefulSet present a certificate that fits, and is not about to expire.
pub const SOUND_CERTIFICATE: Prerequisite = Prerequisite("a sound certificate");
/// The ACL init Job of a StatefulSet's Consul has succeeded, or is on its way there.
pub const INIT_JOB: Prerequisite = Prerequisite("an init job that can end");

/// The pods of a workload can get a Consul token that works.
pub const WORKLOAD_TOKEN: Prerequisite = Prerequisite("a token for its pods");
/// The connect injector of a StatefulSet's Consul has a Ready pod.
pub const INJECTOR: Prerequisite = Prerequisite("a connect injector");

/// A pod runs.
pub const RUNNING: Prerequisite = Prerequisite("a running pod");

/// A workload of the release has a Ready pod.
pub const READY_POD: Prerequisite = Prerequisite("a Ready pod");

/// Other datacenters and peers can reach a StatefulSet's Consul through its mesh gateways.
pub const GATEWAY: Prerequisite = Prerequisite("a mesh gateway that works");
/// A StatefulSet's Consul has the config entry `mesh` that a resource stands for.
pub const MESH_ENTRY: Prerequisite = Prerequisite("the entry mesh");
/// The servers of a StatefulSet reach every other datacenter.
pub const FEDERATION: Prerequisite = Prerequisite("the other datacenters");
/// A StatefulSet's Consul learns of the changes of its peers.
pub const PEERINGS: Prerequisite = Prerequisite("peerings that are connected");

pub const SERVERS: Aim = Aim { rank: 0, name: "servers", noun: "installation" };
pub const AGENTS: Aim = Aim { rank: 1, name: "agents", noun: "installation" };
pub const RELEASE_COMPONENTS: Aim = Aim { rank: 2, name: "components", noun: "installation" };
pub const ADMISSION: Aim = Aim { rank: 3, name: "admission", noun: "configuration" };
pub const MESH_PODS: Aim = Aim { rank: 4, name: "mesh pods", noun: "workload" };
pub const RESOURCES: Aim = Aim { rank: 5, name: "resources", noun: "resource" };
pub const PROXIES: Aim = Aim { rank: 6, name: "proxies", noun: "installation" };
pub const UPSTREAMS: Aim = Aim { rank: 7, name: "upstreams", noun: "installation" };
pub const DATACENTERS: Aim = Aim { rank: 8, name: "datacenters", noun: "installation" };
pub const RELEASES: Aim = Aim { rank: 9, name: "releases", noun: "release" };
pub const ROLLOUTS: Aim = Aim { rank: 10, name: "rollouts", noun: "StatefulSet" };

/// What each finding of a missing leader waits for, so that `repair` waits once.
pub const A_LEADER: &str = "Consul to elect a leader";

pub struct Installations;

#[async_trait::async_trait(?Send)]
impl Groundwork for Installations {
    async fn lay(&self, cluster: &Cluster, scope: &Scope, needs: &Needs, observe: Observe) -> Laid {
        let namespace = scope.namespace.as_deref();
        let found =
            consul::discover(&cluster.kube, namespace, |set| needs.has(CONSUL) && scope.may_concern(set))
                .await;
        let (is_empty, is_forbidden) =
            (matches!(found.as_deref(), Ok([])), found.as_ref().is_err_and(KubeError::is_forbidden));
        let is_chosen = |one: &Installation| {
            scope.subject.as_ref().is_none_or(|subject| one.may_own(subject.kind, &subject.name))
        };
        let installations = Reading::of(found).map(|all| all.into_iter().filter(is_chosen).collect());
        let round =
            Round::new(cluster.clone(), namespace, installations, observe.limit.unwrap_or(Duration::MAX));
        Laid { shared: Box::new(round), is_empty, is_forbidden }
    }

    /// No token of the user's is sent before its recipient is known to be the only one.
    fn check(&self, fleet: &Fleet, shared: &[&dyn Any]) -> Result<Vec<String>, Problem> {
        let rounds = shared.iter().filter_map(|one| one.downcast_ref::<Round>());
        let everywhere =
            rounds.flat_map(|round| round.installations.items().map(|one| (&round.cluster, one)));
        consul::check_supplied(fleet, &everywhere.collect::<Vec<_>>())
    }

    fn migrate(&self, cluster: &mut serde_json::Value) {
        migrate::from_version_1(cluster);
    }
}

pub trait ConsulContext<'a> {
    fn consul(self) -> &'a Round;
}

impl<'a> ConsulContext<'a> for CollectContext<'a> {
    fn consul(self) -> &'a Round {
        self.shared
            .downcast_ref()
            .unwrap_or_else(|| unreachable!("a namespaced area gets what `Installations` has laid"))
    }
}
