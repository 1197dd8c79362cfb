//! The repairs of sets.

mod reload;
mod restart;
mod roll_back;
mod stuck;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub use reload::Reload;
pub use restart::Restart;
pub use roll_back::{FinishRollBack, RollBack};
use serde::de::IgnoredAny;
pub use stuck::EvictStuck;

use super::facts::{Pod, Set};
use super::workloads::{RawSet, Workloads};
use super::{applied, collect};
use crate::client::Cluster;
use crate::client::kube::Kube;
use crate::inventory::installation::{self, Installation, Session};
use crate::model::ObjectRef;
use crate::writes::GiveUp;

/// How long a pod may take to stop, and its successor to pull its image and start.
pub const RESTART: Duration = Duration::from_secs(600);
/// A new pod that still crashes or cannot be scheduled after this long is not waited for.
const MAX_BROKEN_AGE: Duration = Duration::from_secs(90);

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
    installation::of_servers(&cluster.kube, set).await?.context("Consul's servers are gone")
}

/// The pod that has taken the place of `old`, once it is Ready.
fn successor<'a>(set: &'a Set, old: &Pod) -> Result<&'a Pod> {
    let pod = set.pods()?.iter().find(|pod| pod.name == old.name && pod.uid != old.uid);
    let pod = pod.with_context(|| format!("{} has not been replaced", old.name))?;
    if pod.is_broken() && set.age(pod.created) > MAX_BROKEN_AGE {
        bail!(GiveUp(format!("{} is in {}; look at its events and log", pod.name, pod.state())));
    }
    ensure!(pod.is_ready, "{} is {}; look at its events and log", pod.name, pod.state());
    Ok(pod)
}
