//! What the areas share during one round of an audit.

use super::installation::{self, Contacts, Installation, Session};
use super::workloads::WorkloadLists;
use crate::client::Cluster;
use crate::client::kube::KubeError;
use crate::model::{ObjectRef, Reading};

/// The reads that a round will certainly make, and so may prefetch.
#[derive(Clone, Copy, Default)]
pub struct Expected {
    /// Every StatefulSet in scope, and their pods.
    pub workloads: bool,
    /// Several requests to each of Consul's servers.
    pub servers: bool,
}

/// One cluster in one round. Whoever asks, each object and list is read once, and each server is contacted once.
pub struct Inventory {
    pub cluster: Cluster,
    pub workloads: WorkloadLists,
    pub installations: Reading<Vec<Installation>>,
    contacts: Contacts,
}

impl Inventory {
    pub fn new(cluster: Cluster) -> Self {
        let workloads = WorkloadLists::new(&cluster.kube, None, false);
        Self { cluster, workloads, installations: Reading::Skipped, contacts: Contacts::default() }
    }

    /// Sets the scope, and finds the installations in it that `wanted` accepts by StatefulSet.
    pub async fn discover(
        &mut self,
        namespace: Option<&str>,
        expected: Expected,
        wanted: impl Fn(&ObjectRef) -> bool,
    ) -> Result<Vec<Installation>, KubeError> {
        self.workloads = WorkloadLists::new(&self.cluster.kube, namespace, expected.workloads);
        let found = installation::discover_in(&self.workloads, expected.servers, wanted);
        tokio::join!(found, self.workloads.read_ahead()).0
    }

    pub async fn session<'a>(&'a self, installation: &'a Installation) -> Session<'a> {
        Session::open(&self.cluster, installation).await.sharing(&self.contacts)
    }

    /// For a watch: the same installations, with nothing else read yet. Tunnels that are open stay in use.
    pub fn next_round(&self) -> Self {
        Self { installations: self.installations.clone(), ..Self::new(self.cluster.new_round()) }
    }
}
