//! Why a pod does not run, in the cluster's own words. Events and logs are read only for such a pod.

mod halt;
mod status;
#[cfg(test)]
mod tests;

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Pod};
use serde::{Deserialize, Serialize};

use super::events::{self, last_seen};
use super::timers::{CONTROLLER, SLOW_START};
use super::{PodState, secrets};
use crate::client::clock::elapsed;
use crate::client::kube::{Kube, LogPart};
use crate::model::text::{first_error, last_error};
use crate::model::{Grace, Hidden, Kind, ObjectRef, Problem, Quote, Speaker};

pub use halt::{Halt, advice};

const LOG_LINES: usize = 1_000;
/// A controller that cannot create a pod tries again after 1,000 s at the most.
const MAX_CREATE_BACKOFF: Duration = Duration::from_secs(1_100);
const UNBOUND: [&str; 3] = ["FailedBinding", "ProvisioningFailed", "ExternalProvisioning"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub halt: Halt,
    /// The time since its last progress.
    pub stalled_for: Duration,
    pub quotes: Vec<Quote>,
    /// Why the pod's Events or its log could not be quoted.
    pub unread: Option<Problem>,
}

/// A failure as the cluster words it. Its texts may hold secrets until `quoted` has made it a [`Failure`].
struct RawFailure {
    halt: Halt,
    stalled_for: Duration,
    said: Vec<(Speaker, String)>,
}

impl Failure {
    /// `None` if the container `main` runs.
    pub async fn read(kube: &Kube, name: &ObjectRef, pod: &Pod, main: &str) -> Option<Self> {
        let now = kube.clock().now();
        let mut failure = status::failure_of(pod, main, now)?;
        let unread = match failure.halt.clone() {
            Halt::Unscheduled => {
                let (claims, events) =
                    tokio::join!(failure.read_claims(kube, name, pod), events::about(kube, name));
                claims.and(
                    events.map(|events| failure.add_autoscaler_events(pod, &events)).map_err(Problem::from),
                )
            }
            Halt::Starting | Halt::ImagePull { .. } => {
                let events = events::about(kube, name).await;
                events.map(|events| failure.add_pod_events(pod, &events, now)).map_err(Problem::from)
            }
            Halt::Crash { container, .. }
            | Halt::InitRunning { container }
            | Halt::SidecarStarting { container } => {
                let has_ended = matches!(failure.halt, Halt::Crash { .. });
                let is_previous = has_ended && status::has_restarted(pod, &container);
                let error = read_error(
                    kube,
                    name,
                    &container,
                    is_previous,
                    if has_ended { first_error } else { last_error },
                );
                let (error, events) = tokio::join!(error, events::about(kube, name));
                let events = events.unwrap_or_default();
                failure.add_predecessors(pod, &events, now);
                failure.add_probe(pod, &container, &events);
                error.map(|error| failure.add(Speaker::Log, error.as_ref()))
            }
            _ => Ok(()),
        };
        Some(Self { unread: unread.err(), ..failure.quoted(secrets::of_pod(kube, pod)).await })
    }

    /// For a pod of any program that is not Ready, or is being deleted.
    pub async fn read_unready(kube: &Kube, name: &ObjectRef, pod: &Pod) -> Self {
        if let Some(gate) = status::unmet_gate(pod) {
            let stalled_for = status::elapsed_or_zero(pod.unready_since(), kube.clock().now());
            return Self { halt: gate, stalled_for, quotes: Vec::new(), unread: None };
        }
        let containers = || {
            let all = pod.spec.iter().flat_map(|spec| {
                spec.containers
                    .iter()
                    .chain(spec.init_containers.iter().flatten().filter(|init| init.restart_policy.is_some()))
            });
            all.map(|container| container.name.as_str())
        };
        let unready = || containers().filter(|name| !pod.container(name).is_some_and(|status| status.ready));
        let main = unready()
            .min_by_key(|name| pod.running_since(name).is_some())
            .or(containers().next())
            .unwrap_or_default();
        Self::read_container(kube, name, pod, main).await.naming_its_killer(pod)
    }

    /// A container that a probe has had killed did not crash, and its last words are about the signal.
    fn naming_its_killer(mut self, pod: &Pod) -> Self {
        let (Halt::Crash { container, .. } | Halt::NotReady { container }) = &self.halt else { return self };
        let probe = self.quotes.iter().find(|quote| quote.is_by(Speaker::Probe)).map(ToString::to_string);
        if let Some(killed) = probe.and_then(|said| status::killed_by(pod, container, &said)) {
            self.halt = killed;
        }
        self
    }

    /// For a container that is not ready, whether or not it runs.
    pub async fn read_container(kube: &Kube, name: &ObjectRef, pod: &Pod, main: &str) -> Self {
        if let Some(failure) = Self::read(kube, name, pod, main).await {
            return failure;
        }
        let has_restarted = pod.container(main).is_some_and(|status| status.restart_count > 0);
        let since = pod.unready_since().max(pod.running_since(main).filter(|_| !has_restarted));
        let stalled_for = status::elapsed_or_zero(since, kube.clock().now());
        let (error, events) =
            tokio::join!(read_error(kube, name, main, false, last_error), events::about(kube, name));
        let mut failure = RawFailure::new(Halt::NotReady { container: main.to_owned() }, stalled_for)
            .saying(Speaker::Log, error.as_ref().ok().and_then(Option::as_ref));
        failure.add_probe(pod, main, &events.unwrap_or_default());
        Self { unread: error.err(), ..failure.quoted(secrets::of_pod(kube, pod)).await }
    }

    /// For a pod that this StatefulSet lacks.
    pub async fn read_missing(kube: &Kube, set: &ObjectRef, pod: &str) -> Self {
        let events = events::about(kube, set).await;
        let failure = RawFailure::of_missing(pod, events.as_deref().unwrap_or_default(), kube.clock().now());
        Self {
            unread: events.err().map(Problem::from),
            ..failure.quoted(secrets::of_workload(kube, set)).await
        }
    }

    /// `limit` is for a pod that waits for nothing slow.
    pub fn grace(&self, limit: Duration) -> Grace {
        // Without its Events, a pod that is starting cannot be told from one that never will.
        let is_unknown = self.halt == Halt::Starting && self.unread.is_some();
        Grace::new(self.stalled_for, limit.max(if is_unknown { SLOW_START } else { self.halt.allowance() }))
    }

    /// Whether the cluster is still at work on starting the pod.
    pub fn is_on_its_way(&self) -> bool {
        let is_awaited = matches!(
            self.halt,
            Halt::Starting
                | Halt::Pulling
                | Halt::AwaitingNode
                | Halt::AwaitingVolume
                | Halt::InitRunning { .. }
                | Halt::SidecarStarting { .. }
        );
        is_awaited && self.grace(CONTROLLER).is_running()
    }

    /// Whether both have one cause, as far as can be seen.
    pub fn is_like(&self, other: &Self) -> bool {
        let says_the_same = self.quotes.len() == other.quotes.len()
            && self.quotes.iter().zip(&other.quotes).all(|(one, another)| one.is_like(another));
        match (&self.halt, &other.halt) {
            (Halt::UnboundClaim(_), Halt::UnboundClaim(_)) => says_the_same,
            (Halt::ImagePull { .. }, _) => self.halt == other.halt,
            (one, another) => one == another && says_the_same,
        }
    }

    /// What to do: by the table of known errors, or else by how the pod has halted.
    pub fn advice(&self) -> String {
        advice(&self.quotes, Some(&self.halt))
    }

    /// What the cluster says, and who says it.
    pub fn evidence(&self) -> impl Iterator<Item = String> {
        self.quotes.iter().map(Quote::attributed)
    }
}

impl RawFailure {
    fn new(halt: Halt, stalled_for: Duration) -> Self {
        Self { halt, stalled_for, said: Vec::new() }
    }

    /// Reads the pod's secrets, to hide them, unless only the scheduler or a claim has spoken: neither sees them.
    async fn quoted(self, secrets: impl Future<Output = Hidden>) -> Failure {
        let has_seen_secrets =
            self.said.iter().any(|(speaker, _)| !matches!(speaker, Speaker::Scheduler | Speaker::Claim));
        let hidden = if has_seen_secrets { Box::pin(secrets).await } else { Hidden::nothing() };
        let quotes = self.said.iter().map(|(speaker, text)| Quote::new(*speaker, text, &hidden)).collect();
        Failure { halt: self.halt, stalled_for: self.stalled_for, quotes, unread: None }
    }

    fn saying(mut self, speaker: Speaker, message: Option<&String>) -> Self {
        self.add(speaker, message);
        self
    }

    fn add(&mut self, speaker: Speaker, message: Option<&String>) {
        self.said.extend(message.filter(|text| !text.trim().is_empty()).map(|text| (speaker, text.clone())));
    }

    fn of_missing(pod: &str, events: &[Event], now: Timestamp) -> Self {
        let names_pod =
            |event: &&Event| event.message.iter().flat_map(|text| text.split(' ')).any(|word| word == pod);
        let is_current = |event: &&Event| {
            reason(event) == "FailedCreate"
                && last_seen(event).is_some_and(|at| elapsed(at, now) < MAX_CREATE_BACKOFF)
        };
        let Some(refusal) = events.iter().rfind(names_pod).filter(is_current) else {
            return Self::new(Halt::NotCreated, Duration::ZERO);
        };
        let since = refusal.first_timestamp.as_ref().map_or(now, |time| time.0);
        Self::new(Halt::NotCreated, elapsed(since, now)).saying(Speaker::Controller, refusal.message.as_ref())
    }

    async fn read_claims(&mut self, kube: &Kube, name: &ObjectRef, pod: &Pod) -> Result<(), Problem> {
        // With no message, the scheduler is still waiting for a volume to be made.
        if self.said.iter().any(|(_, text)| !text.to_lowercase().contains("volume")) {
            return Ok(());
        }
        let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        let claims =
            volumes.filter_map(|volume| volume.persistent_volume_claim.as_ref()).map(async |claim| {
                let claim = ObjectRef {
                    kind: Kind::PersistentVolumeClaim,
                    name: claim.claim_name.clone(),
                    ..name.clone()
                };
                events::about(kube, &claim).await.map(|events| (claim.name, events))
            });
        for read in join_all(claims).await {
            let (claim, events) = read?;
            self.add_claim_events(claim, &events);
        }
        Ok(())
    }

    /// The probe that has had the container killed; for one that runs, else the probe that keeps it from being ready.
    fn add_probe(&mut self, pod: &Pod, container: &str, events: &[Event]) {
        let last = |probes: &[&str]| {
            events.iter().rfind(|event| {
                let (object, message) =
                    (&event.involved_object, event.message.as_deref().unwrap_or_default());
                object.uid == pod.metadata.uid
                    && object
                        .field_path
                        .as_ref()
                        .is_some_and(|path| path.ends_with(&format!("{{{container}}}")))
                    && probes.iter().any(|probe| message.starts_with(probe))
            })
        };
        let was_killed = last(&[&format!("Container {container} failed")]).is_some();
        let killer = last(&["Liveness probe", "Startup probe"]).filter(|_| was_killed);
        let unready = || {
            last(&["Readiness probe", "Startup probe"])
                .filter(|_| matches!(self.halt, Halt::NotReady { .. } | Halt::SidecarStarting { .. }))
        };
        // A probe's message has the output of its command, so it is as free a text as a log.
        self.add(Speaker::Probe, killer.or_else(unready).and_then(|event| event.message.as_ref()));
    }

    fn add_autoscaler_events(&mut self, pod: &Pod, events: &[Event]) {
        let verdicts = ["TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp"];
        let last = events.iter().rfind(|event| {
            event.involved_object.uid == pod.metadata.uid && verdicts.contains(&reason(event))
        });
        if self.halt == Halt::Unscheduled
            && last.is_some_and(|event| matches!(reason(event), "TriggeredScaleUp" | "Nominated"))
        {
            self.halt = Halt::AwaitingNode;
        }
    }

    /// A StatefulSet's pod keeps its name. If the one before it was crashing too, the fault is as old as that.
    fn add_predecessors(&mut self, pod: &Pod, events: &[Event], now: Timestamp) {
        let Some(mut since) = pod.created().filter(|_| matches!(self.halt, Halt::Crash { .. })) else {
            return;
        };
        if elapsed(since, now).saturating_sub(self.stalled_for) > CONTROLLER {
            return;
        }
        for event in events
            .iter()
            .rev()
            .filter(|event| reason(event) == "BackOff" && event.involved_object.uid != pod.metadata.uid)
        {
            if last_seen(event).is_some_and(|at| elapsed(at, since) <= status::MAX_BACK_OFF) {
                since = event.first_timestamp.as_ref().map_or(since, |first| since.min(first.0));
                self.stalled_for = self.stalled_for.max(elapsed(since, now));
            }
        }
    }

    fn add_claim_events(&mut self, claim: String, events: &[Event]) {
        let is_taken =
            events.iter().any(|event| reason(event) == "Provisioning") && !events.iter().any(is_warning);
        if is_taken && !matches!(self.halt, Halt::UnboundClaim(_)) {
            self.halt = Halt::AwaitingVolume;
        } else if events.last().is_some_and(|last| UNBOUND.contains(&reason(last))) {
            // A provisioner's error says more than the controller's word that it still waits.
            let telling = events.iter().rfind(|event| is_warning(event)).or(events.last());
            self.add(Speaker::Claim, telling.and_then(|event| event.message.as_ref()));
            self.halt = Halt::UnboundClaim(claim);
        }
    }

    fn add_pod_events(&mut self, pod: &Pod, events: &[Event], now: Timestamp) {
        let own = || events.iter().filter(|event| event.involved_object.uid == pod.metadata.uid);
        if self.halt != Halt::Starting {
            let error = own()
                .rfind(|event| event.message.as_ref().is_some_and(|text| text.starts_with("Failed to pull")));
            if let Some(error) = error {
                self.said.clear();
                self.add(Speaker::Kubelet, error.message.as_ref());
            }
            return;
        }
        let count = |wanted| own().filter(|event| reason(event) == wanted).count();
        let progress = own().filter(|event| !is_warning(event)).filter_map(last_seen).max();
        self.stalled_for = progress.map_or(self.stalled_for, |at| self.stalled_for.min(elapsed(at, now)));
        let warning = own().rfind(|event| is_warning(event)).filter(|event| last_seen(event) >= progress);
        let is_pulling = own()
            .rfind(|event| matches!(reason(event), "Pulling" | "Pulled"))
            .is_some_and(|event| reason(event) == "Pulling");
        if is_pulling && count("Failed") == 0 {
            (self.halt, self.stalled_for) = (Halt::Pulling, Duration::ZERO);
        } else if let Some(warning) = warning {
            // The old node keeps a volume for up to six minutes.
            let is_moving = own().any(|event| {
                event.message.as_ref().is_some_and(|text| text.starts_with("Multi-Attach error"))
            }) && count("SuccessfulAttachVolume") == 0;
            self.halt = if is_moving { Halt::AwaitingVolume } else { Halt::SetUp };
            self.add(Speaker::Kubelet, warning.message.as_ref());
        }
    }
}

/// The last error in a log of this pod.
pub async fn quote_last_error(kube: &Kube, pod: &Pod, log: &str) -> Option<Quote> {
    Some(Quote::new(Speaker::Log, &last_error(log)?, &secrets::of_pod(kube, pod).await))
}

async fn read_error(
    kube: &Kube,
    pod: &ObjectRef,
    container: &str,
    of_previous_run: bool,
    choose: fn(&str) -> Option<String>,
) -> Result<Option<String>, Problem> {
    let part = if of_previous_run {
        LogPart::PreviousEnd { lines: LOG_LINES }
    } else {
        LogPart::End { lines: LOG_LINES }
    };
    Ok(choose(&kube.log(pod, container, part).await?))
}

fn reason(event: &Event) -> &str {
    event.reason.as_deref().unwrap_or_default()
}

fn is_warning(event: &Event) -> bool {
    event.type_.as_deref() == Some("Warning")
}
