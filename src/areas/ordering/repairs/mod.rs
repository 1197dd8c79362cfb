//! The repairs of sets.

mod reload;
mod restart;
mod roll_back;
mod stuck;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1 as core;
use serde::de::IgnoredAny;

use super::facts::Set;
use super::workloads::{RawSet, Workloads};
use super::{applied, collect};
use crate::client::Cluster;
use crate::client::kube::Kube;
use crate::consul::timers::STABILISATION;
use crate::consul::{CONTAINER, Installation, Session};
use crate::inventory::PodState;
use crate::model::ObjectRef;

pub use reload::Reload;
pub use restart::Restart;
pub use roll_back::{FinishRollBack, RollBack};
pub use stuck::EvictStuck;

/// A set of EMQX is read with its resource, which knows the config that its pods boot from.
async fn read_set(kube: &Kube, name: &ObjectRef) -> Result<Set> {
    let mut workloads = Workloads::around(kube, name).await?;
    let resource = workloads.sets().next().and_then(RawSet::resource);
    if let Some(resource) = resource
        && kube.get::<IgnoredAny>(&resource).await?.is_some()
    {
        workloads = Workloads::around(kube, &resource).await?;
    }
    let facts = workloads.facts();
    let mut sets = facts.sets.items().chain(facts.emqx_resources.items().flat_map(|emqx| emqx.sets.items()));
    sets.find(|set| set.name == *name).cloned().with_context(|| format!("{name} is gone"))
}

/// Adds what Consul's servers have applied, over new connections.
async fn with_applied(cluster: &Cluster, mut set: Set) -> Result<Set> {
    if set.consul().is_some() {
        let workloads = Workloads::around(&cluster.kube, &set.name).await?;
        let installation = installation_of(cluster, &set.name).await?;
        let session = Ok(Session::open(cluster, &installation).await);
        collect::read_key_state(&session, &mut set).await;
        applied::read(&cluster.kube, &session, &workloads, &mut set).await;
    }
    Ok(set)
}

async fn installation_of(cluster: &Cluster, set: &ObjectRef) -> Result<Installation> {
    crate::consul::of_servers(&cluster.kube, set).await?.context("Consul's servers are gone")
}

/// Ready says only that a server knows some leader, and autopilot may still describe its predecessor.
fn require_stable(set: &Set, successors: &[core::Pod]) -> Result<()> {
    let has_run = |pod: &core::Pod| {
        pod.running_since(CONTAINER).is_some_and(|started| set.age(started) >= STABILISATION)
    };
    ensure!(set.consul().is_none() || successors.iter().all(has_run), "Consul has only just started there");
    Ok(())
}

/// Completes "wait for POD to be …".
fn recovered(set: &Set) -> &'static str {
    if set.consul().is_some() { "a healthy voter" } else { "Ready" }
}
