//! Releases of the chart whose servers run elsewhere. They are reported, and never dialled.

use serde::{Deserialize, Serialize};

use crate::client::kube::{Filter, Kube, Metadata};
use crate::model::Kind;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    pub namespace: String,
    pub name: String,
}

/// The chart's workloads in scope, by name. What cannot be listed is left out.
pub async fn workloads(kube: &Kube, namespace: Option<&str>) -> Vec<(Release, String)> {
    let chart = Filter::label("chart", "consul-helm");
    let lists =
        [Kind::Deployment, Kind::DaemonSet].map(|kind| kube.list::<Metadata>(kind, namespace, &chart));
    let workloads = futures::future::join_all(lists).await.into_iter().flatten().flatten();
    let named = |Metadata { metadata }| {
        Some((
            Release { namespace: metadata.namespace?, name: metadata.labels?.remove("release")? },
            metadata.name?,
        ))
    };
    workloads.filter_map(named).collect()
}

/// Every release that has a workload in scope.
pub async fn releases(kube: &Kube, namespace: Option<&str>) -> Vec<Release> {
    let mut releases: Vec<Release> =
        workloads(kube, namespace).await.into_iter().map(|(release, _)| release).collect();
    releases.sort();
    releases.dedup();
    releases
}
