use std::collections::BTreeSet;
use std::time::Duration;

use super::{files, references, stuck};
use crate::areas::ordering::emqx::checks::{abandoned, ahead, behind};
use crate::areas::ordering::facts::{Inference, Previous, Set, SetPod};
use crate::areas::ordering::needs::STALLS;
use crate::areas::ordering::repairs::RollBack;
use crate::areas::ordering::stall::{Awaited, awaited, unmoved_for};
use crate::areas::shared::{QUORUM, ROLLOUTS, RUNNING};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::inventory::failure::{Failure, Halt};
use crate::inventory::timers::ROLLOUT_STEP;
use crate::model::text::{count, span};
use crate::model::{Command, Grace, Kind, ObjectRef, Problem, Quote, Reading, Speaker};

pub const CHECK: Check<Set> =
    Check::new(&[&STALLED], super::SUBJECTS, run).needs(&[STALLS]).observes(ROLLOUTS);

pub const STALLED: Code = Code {
    name: "ordering/rollout-stalled",
    meaning: "A StatefulSet's rollout has not moved for 2 minutes, or one of its pods has crashed for that long. The finding \
              names the pod that it waits for, and what that lacks. Where the pod's own error fits its Services, its start order, its volumes or a \
 changed password, it says so with \"probably\". It is a warning, and an error if no pod is Ready. An image that \
              is being pulled is movement, and so is the time that a pod's probes allow for its start.",
    symptom: "Waiting for 1 pods to be ready...\nCrashLoopBackOff",
    repair: "Opt-in where an earlier revision is seen to have run, and the new template is the cause: go back to it, the \
             broken pod first. Manual if an operator owns the set, or if a newer image may \
             have run, since it may have migrated the data.",
};

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    set.pods()?;
    let awaited = awaited(set);
    match awaited.as_ref().and_then(|awaited| finding(set, awaited)) {
        Some(finding) => out.find(finding),
        None => out.pass(&set.name),
    }
    match awaited {
        Some(Awaited::Pod(pod) | Awaited::Controller(pod)) => {
            out.awaits(format!("{} waits for {}", set.name, pod.name));
        }
        Some(Awaited::Missing(_)) => out.awaits(format!("{} lacks a pod", set.name)),
        None if set.revision.is_none() && set.name.kind == Kind::StatefulSet => {
            out.awaits(format!("the controller has yet to see {}", set.name));
        }
        None => out.seen(format!("{} has finished", set.name)),
    }
    // Without its Events, a pod that does not exist cannot be told from one that was deleted just now.
    let not_created = failure(set).filter(|failure| failure.halt == Halt::NotCreated);
    not_created.and_then(|failure| failure.unread.clone()).map_or(Ok(()), Err)
}

fn failure(set: &Set) -> Option<&Failure> {
    set.stall.as_ref().map(|stall| &stall.failure)
}

fn inference(set: &Set) -> Option<&Inference> {
    set.stall.as_ref()?.inference.as_ref()
}

fn is_crash(failure: &Failure) -> bool {
    matches!(failure.halt, Halt::Crash { .. } | Halt::Killed { .. } | Halt::OutOfMemory { .. })
}

/// For how long nothing has happened that should have.
fn overdue_for(set: &Set, awaited: &Awaited<'_>) -> Duration {
    match (awaited, failure(set)) {
        (Awaited::Pod(SetPod { deadline: Some(deadline), .. }), _) => set.age(*deadline),
        (Awaited::Pod(pod), None) if pod.is_terminating => Duration::ZERO,
        (_, Some(failure)) if is_crash(failure) => failure.stalled_for,
        (Awaited::Pod(pod), failure) => {
            let idle =
                unmoved_for(set).min(failure.map_or(set.age(pod.since), |failure| failure.stalled_for));
            if pod.trouble.is_none() { idle.saturating_sub(pod.start_allowance) } else { idle }
        }
        (Awaited::Missing(_), failure) => failure.map_or(Duration::ZERO, |failure| failure.stalled_for),
        (Awaited::Controller(_), _) => unmoved_for(set).saturating_sub(set.min_ready),
    }
}

fn finding(set: &Set, awaited: &Awaited<'_>) -> Option<Finding> {
    let (overdue, ready) = (
        overdue_for(set, awaited),
        set.pods.items().filter(|pod| pod.is_ready && !pod.is_terminating).count(),
    );
    let grace = Grace::new(
        overdue,
        failure(set).map_or(ROLLOUT_STEP, |failure| failure.halt.allowance().max(ROLLOUT_STEP)),
    );
    if grace.is_running() && !matches!(awaited, Awaited::Pod(pod) if pod.is_broken() && !pod.is_terminating) {
        return None;
    }
    let severity = if ready == 0 { Severity::Error } else { Severity::Warning };
    let (name, why) = match (awaited, &set.stall) {
        (_, Some(stall)) => (&stall.pod, stall.failure.halt.to_string()),
        (Awaited::Pod(pod), None) => (&pod.name, format!("it is {}", pod.state())),
        (Awaited::Controller(pod), None) => {
            (&pod.name, "the controller does not replace it, though every pod is Ready".to_owned())
        }
        (Awaited::Missing(_), None) => return None,
    };
    let pod = ObjectRef { kind: Kind::Pod, name: name.clone(), ..set.name.clone() };
    let message = format!(
        "{ready} of {} Ready. For {} the set has waited for {name}: {why}.",
        count(set.replicas, "pod"),
        span(overdue)
    );
    let quotes = failure(set).into_iter().flat_map(Failure::evidence);
    let probably = inference(set).map(|inference| format!(" Probably {}.", inference.cause));
    let others = set.stall.iter().flat_map(|stall| &stall.others).map(|(name, other)| {
        [format!("{name} is not Ready either: {}", other.halt)]
            .into_iter()
            .chain(other.evidence())
            .collect::<Vec<_>>()
            .join("; ")
    });
    let mut finding = STALLED
        .at(severity, set.name.clone(), message + &probably.unwrap_or_default())
        .evidence(quotes)
        .evidence(others)
        .evidence(writes_since_creation(set, awaited))
        .repair(remedy(set, awaited, &pod))
        .passing(grace, "the pod to recover");
    for cause in [&references::MISSING, &files::MISSING, &stuck::STUCK] {
        finding = finding.part_of(cause, &set.name);
    }
    if let Some(generation) = set.generation() {
        let resource = ObjectRef { kind: Kind::EMQX, name: generation.instance.clone(), ..set.name.clone() };
        finding = [&behind::BEHIND, &abandoned::ABANDONED, &ahead::AHEAD, &files::MISSING]
            .into_iter()
            .fold(finding, |finding, cause| finding.part_of(cause, &resource));
    }
    Some(Finding {
        also_about: vec![pod.clone()],
        ..finding.effect_of(RUNNING, &pod).effect_of(QUORUM, &set.name)
    })
}

/// For a crash: the ConfigMaps and Secrets that were written after the pod was made.
fn writes_since_creation(set: &Set, awaited: &Awaited<'_>) -> Vec<String> {
    let (Awaited::Pod(pod), Some(true)) = (awaited, failure(set).map(is_crash)) else { return Vec::new() };
    let sources: BTreeSet<&ObjectRef> = set.template_of(pod).layout.sources().collect();
    let line = |source: &ObjectRef| {
        let written = set.sources.written(source).filter(|written| *written > pod.created)?;
        Some(format!("{source} was written {} ago, after this pod was made", span(set.age(written))))
    };
    sources.into_iter().filter_map(line).collect()
}

/// Why the tool must not take this set back to an earlier template.
pub fn objection(set: &Set, newer_image: Option<&String>) -> Option<String> {
    let owner = set.operator.as_ref().map(|kind| format!("its {kind}")).or(set.sync_tool.clone());
    (owner.map(|owner| format!("{owner} owns this set, and would put the new template back: make the change there")))
        .or_else(|| newer_image.map(|image| format!("{image} may have run, and migrated the data: check that the older version can read it before you go back")))
}

/// What a corrected template leaves to do.
fn after_a_change(failure: &Failure, pod: &ObjectRef) -> Vec<String> {
    let own = failure.halt.is_of_the_template().then(|| {
        format!("If you change the template, delete {pod} afterwards: the controller may not replace a pod that is not Ready.")
    });
    // Anti-affinity works both ways, and the scheduler waits five minutes before it retries a pod that another's rule shut out.
    let is_kept_apart =
        |quote: &Quote| quote.is_by(Speaker::Scheduler) && quote.to_string().contains("anti-affinity");
    let neighbour = failure.quotes.iter().any(is_kept_apart).then(|| {
        format!(
            "If you drop the anti-affinity rule, the running pods still have it and keep {pod} out. Replace one of them when \
             you can spare it, and then delete {pod} again."
        )
    });
    own.into_iter().chain(neighbour).collect()
}

fn remedy(set: &Set, awaited: &Awaited<'_>, pod: &ObjectRef) -> Remedy {
    // In `Parallel`, the controller would first take a Ready pod of the new template, while the broken one is down.
    let is_undo_safe = set.is_ordered || !set.pods.items().any(|pod| pod.is_ready && !set.is_old(pod));
    let undo = |flags: &[&str]| {
        is_undo_safe.then(|| Command::kubectl(&["rollout", "undo"]).object(&set.name).args(flags))
    };
    let advice = failure(set)
        .map_or_else(|| "see in its Events and its log why it is not Ready".to_owned(), Failure::advice);
    let advice = inference(set).map_or(advice, |inference| inference.cure.clone());
    let replace = failure(set).map(|failure| after_a_change(failure, pod)).unwrap_or_default();
    let describe = |object| Command::kubectl(&["describe"]).object(object);
    match set.stall.as_ref().map(|stall| &stall.previous) {
        Some(Reading::Found(previous)) if previous.differs_only_in_checksum => Remedy::manual(
            "only the config has changed, and the earlier template would load the new config too: correct it, or use `helm rollback`",
        ),
        Some(Reading::Found(Previous { doubt: Some(doubt), .. })) => {
            Remedy::manual(format!("{advice}. Going back may not help, since {doubt}"))
                .steps(replace)
                .command(describe(pod))
        }
        Some(Reading::Found(previous)) => match objection(set, previous.newer_image.as_ref()) {
            Some(objection) if set.operator.is_some() || set.sync_tool.is_some() => Remedy::manual(objection),
            Some(objection) => {
                Remedy::manual(objection).commands(undo(&[&format!("--to-revision={}", previous.number)]))
            }
            None => {
                let action = RollBack { set: set.name.clone(), revision: previous.name.clone() };
                Remedy::opt_in(
                    format!("go back to revision {}, and wait until every pod is Ready", previous.number),
                    action,
                    "Every pod of the new template is replaced, the broken one first. Your manifests, and Helm's record, keep the new one.",
                )
            }
        },
        Some(Reading::Unreadable(problem)) => Remedy::manual(format!(
            "correct the template, or go back yourself; its revisions could not be read ({})",
            problem.reason
        ))
        .commands(undo(&[])),
        _ => match awaited {
            Awaited::Controller(_) => {
                Remedy::manual("check the controller manager").command(describe(&set.name))
            }
            Awaited::Missing(_) => Remedy::manual(advice).command(describe(&set.name)),
            Awaited::Pod(_) => Remedy::manual(advice).steps(replace).command(describe(pod)),
        },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::areas::ordering::facts::Stall;
    use crate::areas::ordering::fixture::*;

    /// Two pods of the present template, of which those in `waiting` were made so many seconds ago and are not Ready.
    fn objects(spec: &Value, waiting: &[(usize, &str, u64)]) -> Vec<Value> {
        let mut objects =
            running(&set("db", &pod_spec("main", &[]), 2).with(json!({ "spec": spec })), "Ready");
        for &(ordinal, state, age) in waiting {
            let mut pod = pod(&objects[0], ordinal, "new", &pod_spec("main", &[]), state);
            pod["metadata"]["creationTimestamp"] = json!(ago(age));
            if state == "running" {
                pod["status"]["containerStatuses"][0]["state"] =
                    json!({ "running": { "startedAt": ago(age) } });
            }
            objects[ordinal + 1] = pod;
        }
        objects
    }

    fn judged(objects: &[Value], change: impl FnOnce(&mut Set)) -> String {
        let mut facts = workloads(objects).facts();
        change(&mut found(&mut facts.sets)[0]);
        lines(&report(facts)).join(", ").replace(" ordering/rollout-stalled statefulset/db", "")
    }

    #[test]
    fn a_pod_that_does_not_start_is_a_warning_after_two_minutes_and_an_error_with_none_ready() {
        let of = |waiting: &[(usize, &str, u64)]| judged(&objects(&json!({}), waiting), |_| {});
        assert_eq!(of(&[(1, "ContainerCreating", 119)]), "");
        assert_eq!(of(&[(1, "ErrImagePull", 119)]), "info manual");
        assert_eq!(of(&[(1, "running", 120)]), "warning manual");
        assert_eq!(of(&[(0, "ErrImagePull", 300), (1, "ErrImagePull", 300)]), "error manual");
    }

    #[test]
    fn movement_a_slow_start_on_delete_and_no_replicas_are_no_stall() {
        assert_eq!(judged(&objects(&json!({}), &[(0, "running", 300), (1, "running", 60)]), |_| {}), "");
        let waiting = objects(&json!({}), &[(1, "running", 300)]);
        assert_eq!(
            judged(&waiting, |set| found(&mut set.pods)[1].start_allowance = Duration::from_secs(200)),
            ""
        );
        assert_eq!(
            judged(
                &objects(&json!({ "updateStrategy": { "type": "OnDelete" } }), &[(1, "running", 300)]),
                |_| {}
            ),
            ""
        );
        assert_eq!(judged(&waiting, |set| set.replicas = 0), "");
        let pulling = |set: &mut Set| set.stall = Some(stall(Halt::Pulling, 0, None));
        assert_eq!(judged(&objects(&json!({}), &[(1, "ContainerCreating", 900)]), pulling), "");
    }

    fn stall(halt: Halt, seconds: u64, previous: Option<Previous>) -> Stall {
        let failure =
            Failure { halt, stalled_for: Duration::from_secs(seconds), quotes: Vec::new(), unread: None };
        Stall {
            pod: "db-1".into(),
            failure,
            inference: None,
            others: Vec::new(),
            previous: previous.map_or(Reading::Absent, Reading::Found),
        }
    }

    #[test]
    fn going_back_is_offered_unless_an_operator_or_a_newer_image_forbids_it() {
        let crashing = objects(&json!({}), &[(1, "CrashLoopBackOff", 30)]);
        let grade = |previous, operator: Option<&str>| {
            judged(&crashing, |set| {
                set.stall =
                    Some(stall(Halt::Crash { container: "main".into(), exit_code: 1 }, 150, previous));
                set.operator = operator.map(str::to_owned);
            })
        };
        let ran = |image: Option<&str>| {
            Some(Previous {
                name: "old".into(),
                number: 1,
                newer_image: image.map(str::to_owned),
                differs_only_in_checksum: false,
                doubt: None,
            })
        };
        assert_eq!(grade(ran(None), None), "warning opt-in");
        for manual in [grade(None, None), grade(ran(Some("db:2")), None), grade(ran(None), Some("Cluster"))] {
            assert_eq!(manual, "warning manual");
        }
    }

    #[test]
    fn only_anti_affinity_asks_for_a_running_pod_to_be_replaced() {
        let steps = |said: &str| {
            let quotes = vec![Quote::new(Speaker::Scheduler, said, &crate::model::Hidden::nothing())];
            let failure = Failure { quotes, ..stall(Halt::Unscheduled, 300, None).failure };
            after_a_change(&failure, &Kind::Pod.named("shop", "db-1")).join(" ")
        };
        assert!(steps("1 node(s) didn't match pod anti-affinity rules").contains("Replace one of them"));
        assert!(steps("1 Insufficient memory").ends_with("a pod that is not Ready."));
    }

    #[test]
    fn a_secret_that_only_the_pods_need_is_the_cause() {
        let mut objects = objects(&json!({}), &[(1, "ContainerCreating", 300)]);
        objects[2]["spec"] = json!({ "volumes": [{ "name": "a", "secret": { "secretName": "injected" } }], "containers": [{ "name": "main", "volumeMounts": [{ "name": "a", "mountPath": "/a" }] }] });
        assert_eq!(judged(&objects, |_| {}), "error ordering/reference-missing statefulset/db manual");
    }

    #[test]
    fn a_pod_that_does_not_stop_counts_from_its_deadline() {
        let stopping = |deadline: u64| {
            let mut objects = objects(&json!({}), &[]);
            objects[1]["metadata"]["deletionTimestamp"] = json!(ago(deadline));
            judged(&objects, |_| {})
        };
        assert_eq!([stopping(10), stopping(130)], ["", "warning manual"]);
    }
}
