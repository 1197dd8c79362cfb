//! The pod that a StatefulSet waits for, and why it is not Ready.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;

use super::facts::{Set, SetPod, Stall, Strategy};
use super::workloads::RawSet;
use super::{inference, previous};
use crate::client::kube::Kube;
use crate::inventory::failure::Failure;
use crate::inventory::timers::ROLLOUT_STEP;
use crate::model::Reading;

/// The pods of one set mostly fail alike.
const MAX_OTHERS: usize = 4;

pub enum Awaited<'a> {
    /// It is not Ready, or does not stop.
    Pod(&'a SetPod),
    /// The ordinal, from the set's first, of a pod that does not exist.
    Missing(usize),
    /// Every pod is Ready, and the controller does not replace this old one.
    Controller(&'a SetPod),
}

/// `None` if the set waits for nothing, or on purpose.
pub fn awaited(set: &Set) -> Option<Awaited<'_>> {
    let pods = set.pods.found().filter(|_| set.replicas > 0)?;
    let is_rolling = pods.iter().any(|pod| set.rolls(pod));
    // A pod that runs may be unready by design, as a standby is. It counts where a rollout waits for it, or none is Ready.
    let is_waited_for = |pod: &SetPod| {
        let was_never_ready = pod.started.values().all(|started| pod.since <= *started);
        set.strategy != Strategy::OnDelete
            && (is_rolling || was_never_ready || !pods.iter().any(|pod| pod.is_ready))
    };
    let blocking = pods
        .iter()
        .filter(|pod| pod.is_terminating || (!pod.is_ready && (pod.trouble.is_some() || is_waited_for(pod))));
    let oldest = blocking.min_by_key(|pod| (!pod.is_broken(), pod.deadline.unwrap_or(pod.since)));
    let missing = || (0..set.replicas).find(|index| !pods.iter().any(|pod| pod.index == *index));
    (oldest.map(Awaited::Pod))
        .or_else(|| {
            missing().filter(|_| pods.iter().all(|pod| pod.is_ready) || !set.is_ordered).map(Awaited::Missing)
        })
        .or_else(|| pods.iter().rfind(|pod| set.rolls(pod)).map(Awaited::Controller))
}

/// The time since the spec changed, a pod was made, or one became Ready.
pub fn unmoved_for(set: &Set) -> Duration {
    let moves =
        set.pods.items().flat_map(|pod| [Some(pod.created), pod.is_ready.then_some(pod.since)]).flatten();
    set.age(moves.fold(set.changed, Timestamp::max))
}

/// Whether the set has waited for long enough, or its pod is broken enough, to be worth further reads.
pub fn is_suspect(set: &Set) -> bool {
    match awaited(set) {
        Some(Awaited::Pod(SetPod { deadline: Some(deadline), .. })) => set.age(*deadline) >= ROLLOUT_STEP,
        Some(Awaited::Pod(pod)) => pod.is_broken() || unmoved_for(set) >= ROLLOUT_STEP,
        Some(Awaited::Missing(_)) => unmoved_for(set) >= ROLLOUT_STEP,
        Some(Awaited::Controller(_)) | None => false,
    }
}

/// `None` if the pod has gone or recovered meanwhile.
pub async fn read(kube: &Kube, raw: &RawSet, set: &Set) -> Option<Stall> {
    let pod = match awaited(set)? {
        Awaited::Pod(pod) => pod,
        Awaited::Missing(index) => {
            let pod = raw.pod_name(index);
            let failure = Failure::read_missing(kube, &set.name, &pod).await;
            let previous = previous::read(kube, set, None, &failure.halt).await.into();
            return Some(Stall { pod, failure, previous, inference: None, others: Vec::new() });
        }
        Awaited::Controller(_) => return None,
    };
    let name = set.name_of(pod);
    let object: core::Pod = kube.get(&name).await.ok()??;
    let failure = Failure::read_unready(kube, &name, &object).await;
    let previous = if set.is_old(pod) || pod.is_terminating {
        Reading::Absent
    } else {
        previous::read(kube, set, Some(pod), &failure.halt).await.into()
    };
    let (inference, others) = tokio::join!(
        inference::infer(kube, raw, set, pod, &object, &failure),
        others(kube, set, pod, &failure)
    );
    Some(Stall { pod: pod.name.clone(), failure, previous, inference, others })
}

/// The other pods that are not Ready: one for each further cause.
async fn others(kube: &Kube, set: &Set, awaited: &SetPod, known: &Failure) -> Vec<(String, Failure)> {
    let unready =
        set.pods.items().filter(|pod| !pod.is_ready && !pod.is_terminating && pod.name != awaited.name);
    let read = unready.take(MAX_OTHERS).map(async |pod| {
        let name = set.name_of(pod);
        Some((pod.name.clone(), Failure::read_unready(kube, &name, &kube.get(&name).await.ok()??).await))
    });
    let mut others: Vec<(String, Failure)> = Vec::new();
    for (name, failure) in futures::future::join_all(read).await.into_iter().flatten() {
        if !failure.is_like(known) && !others.iter().any(|(_, other)| other.is_like(&failure)) {
            others.push((name, failure));
        }
    }
    others
}
