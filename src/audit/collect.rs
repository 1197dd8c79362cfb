//! Does all the reading for an audit, and only what the selected checks need.

use std::time::Duration;

use futures::future::OptionFuture;
use serde::de::IgnoredAny;

use super::snapshot::ClusterSnapshot;
use super::{Area, Selection, Snapshot};
use crate::areas::{acl, kubeadm};
use crate::client::kube::Kind;
use crate::client::{Cluster, Problem, Reading};
use crate::installation::{self, Installation};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub selection: Selection,
    /// `-A` was given, so a narrower audit will not do.
    pub all_namespaces: bool,
    pub observe: Observe,
}

/// How long to watch what a first look leaves undecided.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observe {
    /// `None`: as long as the evidence needs.
    pub limit: Option<Duration>,
}

/// What an area's collector works with.
#[derive(Clone, Copy)]
pub struct Survey<'a> {
    pub cluster: &'a Cluster,
    pub selection: &'a Selection,
    pub observe: Observe,
}

pub async fn collect(cluster: &Cluster, request: &Request) -> Snapshot {
    let survey = Survey { cluster, selection: &request.selection, observe: request.observe };
    let mut snapshot = ClusterSnapshot { context: cluster.context.clone(), ..ClusterSnapshot::default() };
    let acl = async {
        if request.selection.wants_area(Area::Acl) {
            let installations = find_installations(cluster, request, &mut snapshot).await;
            snapshot.acl = Some(acl::collect(survey, installations).await);
        }
    };
    let kubeadm =
        OptionFuture::from(kubeadm::is_in_scope(&request.selection).then(|| kubeadm::collect(survey)));
    let ((), kubeadm) = tokio::join!(acl, kubeadm);
    // An audit that fell back to one namespace leaves out what is cluster-wide, as `-n` does.
    let is_confined = snapshot.confined_to.is_some() && !request.selection.names_area(Area::Kubeadm);
    snapshot.kubeadm = kubeadm.filter(|facts| !is_confined || facts.caller_is_kubeadm_admin);
    Snapshot::new(vec![snapshot])
}

async fn find_installations(
    cluster: &Cluster,
    request: &Request,
    snapshot: &mut ClusterSnapshot,
) -> Reading<Vec<Installation>> {
    let discover = |namespace| {
        installation::discover(&cluster.kube, namespace, |set| request.selection.may_concern(set))
    };
    let namespace = request.selection.namespace.as_deref();
    let found = match discover(namespace).await {
        Err(error) if error.is_forbidden() && namespace.is_none() && !request.all_namespaces => {
            snapshot.confined_to = Some(cluster.namespace.clone());
            discover(Some(&cluster.namespace)).await
        }
        found => found,
    };
    // A list in a misspelt namespace is empty too, and must not pass for healthy.
    if let (Some(namespace), Ok([])) = (namespace, found.as_deref())
        && let Ok(None) = cluster.kube.get::<IgnoredAny>(&Kind::Namespace.cluster_wide(namespace)).await
    {
        snapshot.problem = Some(Problem::new(format!("namespace {namespace} does not exist"), "check -n"));
    }
    Reading::of(found)
}
