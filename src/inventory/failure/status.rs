//! What a pod's own status says about why it does not run.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::halt::Probe;
use super::{Halt, RawFailure};
use crate::client::clock::elapsed;
use crate::inventory::{PodState, all_containers, last_ended_run, probe_budget};
use crate::model::Speaker;
use crate::model::text::duration;

const IMAGE_ERRORS: [&str; 5] =
    ["ErrImageNeverPull", "ErrImagePull", "ImageInspectError", "ImagePullBackOff", "InvalidImageName"];
/// A run that ends sooner was a failed start.
const SHORT_RUN: Duration = Duration::from_secs(60);
/// The kubelet waits this long before the second restart, and twice as long before each next one.
const FIRST_BACK_OFF: Duration = Duration::from_secs(10);

pub(super) const MAX_BACK_OFF: Duration = Duration::from_secs(300);

pub(super) fn failure_of(pod: &Pod, main: &str, now: Timestamp) -> Option<RawFailure> {
    let since = |time| elapsed_or_zero(time, now);
    if let Some(deadline) = &pod.metadata.deletion_timestamp {
        let finalizers = pod.metadata.finalizers.clone().unwrap_or_default();
        return Some(RawFailure::new(Halt::Terminating { finalizers }, since(Some(deadline.0))));
    }
    let spec = pod.spec.as_ref()?;
    let Some(node) = &spec.node_name else {
        let message = pod.condition("PodScheduled").and_then(|condition| condition.message.as_ref());
        return Some(
            RawFailure::new(Halt::Unscheduled, since(pod.created())).saying(Speaker::Scheduler, message),
        );
    };
    let unready_for = since(pod.changed_at("Ready").filter(|_| !pod.is_ready()));
    let inits = || pod.status.iter().flat_map(|status| status.init_container_statuses.iter().flatten());
    let finished = inits().filter_map(|init| time(&ended(init)?.finished_at));
    let waiting_for = since(finished.chain(pod.created()).chain(pod.changed_at("PodScheduled")).max());
    let is_sidecar = |status: &ContainerStatus| {
        spec.init_containers
            .iter()
            .flatten()
            .any(|init| init.name == status.name && init.restart_policy.is_some())
    };
    let is_done = |init: &&ContainerStatus| {
        ended(init).is_some_and(|end| end.exit_code == 0) || (is_sidecar(init) && init.started == Some(true))
    };
    let main = pod.container(main);
    let blocking_init = inits().find(|init| !is_done(init)).filter(|_| main.and_then(started).is_none());
    let Some(container) = blocking_init.or(main) else {
        let message = pod.status.as_ref().and_then(|status| status.message.as_ref());
        return Some(RawFailure::new(Halt::Starting, waiting_for).saying(Speaker::Kubelet, message));
    };
    let waiting = container.state.as_ref().and_then(|state| state.waiting.as_ref());
    let said = |halt| {
        RawFailure::new(halt, waiting_for.min(unready_for))
            .saying(Speaker::Kubelet, waiting.and_then(|one| one.message.as_ref()))
    };
    match waiting.and_then(|waiting| waiting.reason.as_deref()) {
        Some(reason) if IMAGE_ERRORS.contains(&reason) => {
            return Some(said(Halt::ImagePull { image: container.image.clone() }));
        }
        Some("ContainerCreating" | "PodInitializing") => return Some(said(Halt::Starting)),
        Some("CrashLoopBackOff" | "RunContainerError") | None => {}
        Some(_) => return Some(said(Halt::SetUp)),
    }
    if let Some(crash) = crash(container, unready_for, since(pod.created()), now) {
        return Some(crash);
    }
    let Some(started) = started(container) else { return Some(said(Halt::Starting)) };
    if let Some(init) = blocking_init {
        let container = init.name.clone();
        let halt = if is_sidecar(init) {
            Halt::SidecarStarting { container }
        } else {
            Halt::InitRunning { container }
        };
        return Some(RawFailure::new(halt, since(Some(started))));
    }
    // Only the node's controller unsets Ready and leaves the containers as they were.
    let is_lost = !pod.is_ready() && pod.holds("ContainersReady") && unmet_gate(pod).is_none();
    is_lost.then(|| RawFailure::new(Halt::NodeLost { node: node.clone() }, unready_for))
}

pub(super) fn unmet_gate(pod: &Pod) -> Option<Halt> {
    let mut gates = pod
        .spec
        .as_ref()
        .filter(|_| pod.holds("ContainersReady") && !pod.is_terminating())?
        .readiness_gates
        .iter()
        .flatten();
    let condition = gates.find(|gate| !pod.holds(&gate.condition_type))?.condition_type.clone();
    Some(Halt::Gate { is_set: pod.condition(&condition).is_some(), condition })
}

/// `said` is a probe's Event, which may be of an earlier trouble. So the last run must also have ended as after a signal.
pub(super) fn killed_by(pod: &Pod, name: &str, said: &str) -> Option<Halt> {
    let container = all_containers(pod.spec.as_ref()?).find(|one| one.name == name)?;
    let (probe, settings) = match said.split(' ').next()? {
        "Liveness" => (Probe::Liveness, container.liveness_probe.as_ref()?),
        "Startup" => (Probe::Startup, container.startup_probe.as_ref()?),
        _ => return None,
    };
    let (allowed, end) = (probe_budget(settings), last_ended_run(pod.container(name)?)?);
    let ran_for = elapsed(time(&end.started_at)?, time(&end.finished_at)?);
    ([0, 137, 143].contains(&end.exit_code) || ran_for >= allowed / 2).then(|| Halt::Killed {
        container: name.to_owned(),
        probe,
        allowed,
    })
}

/// Whether this container runs again, so that its crash is in the log of the run before.
pub(super) fn has_restarted(pod: &Pod, container: &str) -> bool {
    pod.container(container).is_some_and(|status| started(status).is_some() && status.restart_count > 0)
}

fn crash(
    container: &ContainerStatus,
    unready_for: Duration,
    age: Duration,
    now: Timestamp,
) -> Option<RawFailure> {
    let end = last_ended_run(container)?;
    let ran_for = time(&end.started_at).zip(time(&end.finished_at)).map(|(start, end)| elapsed(start, end));
    let ran_for = ran_for.filter(|_| end.reason.as_deref() != Some("StartError")).unwrap_or_default();
    // A long run was a failed start too, if it was not the first and never made the pod Ready.
    let was_never_ready = container.restart_count > 1
        && time(&end.started_at).is_some_and(|start| unready_for >= elapsed(start, now));
    // Outliving the last run is progress.
    let has_recovered = |started| {
        container.ready
            || (ran_for >= SHORT_RUN && !was_never_ready)
            || elapsed(started, now) > ran_for + Duration::from_secs(2)
    };
    if started(container).is_some_and(has_recovered) {
        return None;
    }
    let stalled_for = match container.restart_count {
        ..2 => unready_for.min(elapsed_or_zero(time(&end.finished_at), now)),
        // With no readiness probe, each start makes the pod Ready for a moment.
        _ => unready_for.max(looped_for(
            container,
            ran_for,
            elapsed_or_zero(started(container).or(time(&end.finished_at)), now),
            age,
        )),
    };
    let (name, exit_code) = (container.name.clone(), end.exit_code);
    let halt = match end.reason.as_deref() {
        Some("OOMKilled") => Halt::OutOfMemory { container: name },
        _ => Halt::Crash { container: name, exit_code },
    };
    // Any other message is the container's own, and may be its whole log.
    let message = end
        .message
        .as_ref()
        .filter(|_| matches!(end.reason.as_deref(), Some("StartError" | "ContainerCannotRun")));
    Some(RawFailure::new(halt, stalled_for).saying(Speaker::Kubelet, message))
}

/// How long a crash loop has lasted: its earlier runs and pauses, and the `present` one. The count of restarts includes
/// those of earlier troubles. So the kubelet's present back-off, where it shows, bounds it; otherwise the count must fit
/// the pod's age, or be high.
fn looped_for(container: &ContainerStatus, ran_for: Duration, present: Duration, age: Duration) -> Duration {
    let pause = |restart: u32| FIRST_BACK_OFF.saturating_mul(1 << restart.min(5)).min(MAX_BACK_OFF);
    let total = |restarts: u32| {
        (0..restarts.saturating_sub(1)).map(pause).sum::<Duration>() + ran_for * (restarts + 1)
    };
    let count = container.restart_count.clamp(0, 10_000).unsigned_abs();
    let message = container.state.as_ref().and_then(|state| state.waiting.as_ref()?.message.as_deref());
    let stated =
        message.and_then(|message| duration(message.strip_prefix("back-off ")?.split(' ').next()?).ok());
    let restarts = match stated {
        // The kubelet forgets the earlier crashes after such a run.
        _ if ran_for >= 2 * MAX_BACK_OFF => 0,
        Some(stated) if stated < MAX_BACK_OFF => {
            (0..count).take_while(|restart| pause(*restart) <= stated).last().map_or(0, |last| last + 1)
        }
        None if total(count) + MAX_BACK_OFF.min(total(count)) < age
            && (count < 4 || ran_for >= SHORT_RUN) =>
        {
            0
        }
        _ => count,
    };
    if restarts == 0 {
        return Duration::ZERO;
    }
    // The kubelet may be this late with each restart, so a pod that has looped all its life is as old as its fault.
    let (looped_for, lateness) = (total(restarts) + present, FIRST_BACK_OFF * restarts);
    if age <= looped_for + lateness { age } else { looped_for }
}

pub(super) fn elapsed_or_zero(since: Option<Timestamp>, now: Timestamp) -> Duration {
    since.map_or(Duration::ZERO, |since| elapsed(since, now))
}

fn started(container: &ContainerStatus) -> Option<Timestamp> {
    time(&container.state.as_ref()?.running.as_ref()?.started_at)
}

fn ended(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

#[expect(clippy::ref_option, reason = "the type of the API's fields")]
fn time(field: &Option<Time>) -> Option<Timestamp> {
    field.as_ref().map(|time| time.0)
}
