//! The repairs of sets.

mod restart;
mod stuck;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub use restart::Restart;
use serde::de::IgnoredAny;
pub use stuck::EvictStuck;

use super::facts::{Pod, Set};
use super::workloads::{RawSet, Workloads};
use crate::client::kube::Kube;
use crate::model::{Kind, ObjectRef};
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

fn name_of(set: &Set, pod: &Pod) -> ObjectRef {
    ObjectRef { kind: Kind::Pod, name: pod.name.clone(), ..set.name.clone() }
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
