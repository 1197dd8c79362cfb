//! The repairs of sets.

mod reload;
mod restart;
mod roll_back;
mod stuck;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1 as core;
use serde::de::IgnoredAny;

use super::facts::{Program, Set};
use super::workloads::{RawSet, Workloads};
use super::{applied, collect};
use crate::client::Cluster;
use crate::client::kube::Kube;
use crate::consul::quorum::{self, TokenlessFallback};
use crate::consul::timers::STABILISATION;
use crate::consul::{CONTAINER, Installation, Session};
use crate::inventory::PodState;
use crate::model::{ObjectRef, Reading};
use crate::writes::Run;

pub use reload::Reload;
pub use restart::Restart;
pub use roll_back::{FinishRollBack, RollBack};
pub use stuck::EvictStuck;

/// Does the work under the Lease that every restart of this set takes.
async fn under_restart_lease<T>(
    run: &Run,
    set: &ObjectRef,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    run.exclusively(set.namespace.as_deref().unwrap_or_default(), &format!("restart-{}", set.name), work)
        .await
}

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

/// Adds the quorum of Consul's servers.
async fn with_quorum(cluster: &Cluster, mut set: Set, tokenless: TokenlessFallback) -> Result<Set> {
    if let Program::Consul(consul) = &mut set.program {
        let installation = installation_of(cluster, &set.name).await?;
        consul.quorum =
            Reading::of(quorum::read(&Session::open(cluster, &installation).await, tokenless).await);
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
