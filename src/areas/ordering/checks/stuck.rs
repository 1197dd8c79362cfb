use super::{restart, rollout_grace};
use crate::areas::ordering::facts::{Set, SetPod};
use crate::areas::ordering::faults;
use crate::areas::ordering::repairs::EvictStuck;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::consul::CONTAINER;
use crate::model::Problem;
use crate::model::text::span;

pub const CHECK: Check<Set> = Check::new(&[&STUCK], super::SUBJECTS, run);

pub const STUCK: Code = Code {
    name: "ordering/rollout-stuck",
    meaning: "A StatefulSet's rollout waits for a broken pod of a template that has since been replaced. The controller \
              never replaces that pod, and its two revisions can even be equal. A pod that may only be slow is `info` \
              for 2 minutes. A set that an operator drives gets a warning.",
    symptom: "Waiting for 1 pods to be ready...",
    repair: "Opt-in: evict that pod, if the present template is sound. A disruption budget is respected, and the pod is \
             never deleted instead.",
};

/// The old pods that the rollout waits for.
pub fn pods(set: &Set) -> Result<Vec<&SetPod>, Problem> {
    let pods = set.pods()?;
    // With `Parallel` pod management the controller replaces a broken old pod itself, and waits only for new ones.
    let is_new = |pod: &SetPod| pod.is_terminating || (!set.is_old(pod) && !pod.is_ready);
    let waits_for_new = !set.is_ordered && (pods.len() < set.replicas || pods.iter().any(is_new));
    // A pod whose containers are Ready is not stuck: its node is lost, or a readiness gate holds it.
    Ok(pods
        .iter()
        .filter(|pod| set.rolls(pod) && !pod.containers_ready && !pod.is_terminating && !waits_for_new)
        .collect())
}

/// Why a pod of the present template would do no better.
pub fn objection(set: &Set) -> Option<String> {
    let broken = set.pods().ok()?.iter().find(|pod| !set.is_old(pod) && pod.is_broken());
    let voter =
        pods(set).ok()?.into_iter().find(|pod| set.consul().is_some() && pod.started.contains_key(CONTAINER));
    (restart::start_faults(set).objection())
        .or_else(|| {
            broken.map(|pod| format!("{} has the present template, and is in {}", pod.name, pod.state()))
        })
        .or_else(|| voter.map(|pod| format!("Consul is running in {}, and may be voting", pod.name)))
}

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    let stuck = pods(set)?;
    let Some(first) = stuck.first() else {
        out.pass(&set.name);
        return Ok(());
    };
    let severity = if set.operator.is_some() { Severity::Warning } else { Severity::Error };
    let cannot_recover = |pod: &&SetPod| {
        pod.is_broken() || (pod.trouble.is_some() && !faults::of_old_pod(set, pod).found.is_empty())
    };
    let grace = rollout_grace(set.age(set.changed.max(first.since)))
        .only_if(!set.is_ordered || !stuck.iter().any(cannot_recover));
    // Consul's servers are not Ready while they elect a leader, which every rollout makes them do.
    if grace.is_running() && set.consul().is_some() && stuck.iter().all(|pod| pod.trouble.is_none()) {
        out.pass(&set.name);
        return Ok(());
    }
    let remedy = if let Some(objection) = objection(set) {
        Remedy::manual(format!("no pod is evicted while {objection}"))
    } else {
        let cost = "The pod is replaced, and the rollout then goes on to any other old pods.";
        let action = EvictStuck(set.name.clone());
        restart::with_operator(set, Remedy::opt_in("evict it, and wait for its successor", action, cost))
    };
    let message =
        "The rollout waits for a pod of an earlier template that is not Ready, and so never replaces it.";
    let evidence = stuck
        .iter()
        .map(|pod| format!("{} is in {}, and {} old", pod.name, pod.state(), span(set.age(pod.created))));
    let also_about = stuck.iter().map(|pod| set.name_of(pod)).collect();
    out.find(Finding {
        also_about,
        ..STUCK
            .at(severity, set.name.clone(), message)
            .evidence(evidence)
            .passing(grace, "the pod to be Ready")
            .repair(remedy)
    });
    Ok(())
}
