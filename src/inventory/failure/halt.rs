//! The ways in which a pod is kept from being Ready, and what to do about each.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::inventory::timers::SLOW_START;
use crate::model::text::span;
use crate::model::{Effect, KnownError, Quote, Speaker};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Halt {
    NotCreated,
    Terminating {
        finalizers: Vec<String>,
    },
    UnboundClaim(String),
    Unscheduled,
    /// An autoscaler is adding a node for it.
    AwaitingNode,
    /// Its volume is being made, or moved from another node.
    AwaitingVolume,
    /// The kubelet has yet to start a container, and reports no error.
    Starting,
    /// Its image is being pulled. That counts as progress, however long it takes.
    Pulling,
    ImagePull {
        image: String,
    },
    /// The kubelet cannot set up a volume, the sandbox, or a container's variables.
    SetUp,
    InitRunning {
        container: String,
    },
    OutOfMemory {
        container: String,
    },
    Crash {
        container: String,
        exit_code: i32,
    },
    /// The kubelet stops it, since this probe fails for longer than it allows.
    Killed {
        container: String,
        probe: Probe,
        allowed: Duration,
    },
    /// The other containers wait until this native sidecar has passed its startup probe.
    SidecarStarting {
        container: String,
    },
    /// The containers are ready, and this readiness gate's condition is not true.
    Gate {
        condition: String,
        is_set: bool,
    },
    NodeLost {
        node: String,
    },
    /// It runs, and fails its readiness probe.
    NotReady {
        container: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Probe {
    Liveness,
    Startup,
}

impl Halt {
    /// The container that has run, and whose log may say why.
    pub fn container(&self) -> Option<&str> {
        match self {
            Self::Crash { container, .. }
            | Self::Killed { container, .. }
            | Self::InitRunning { container }
            | Self::SidecarStarting { container }
            | Self::NotReady { container } => Some(container),
            _ => None,
        }
    }

    /// Whether its cure is mostly a change of the pod's template.
    pub fn is_of_the_template(&self) -> bool {
        self.container().is_some()
            || matches!(
                self,
                Self::Unscheduled | Self::ImagePull { .. } | Self::OutOfMemory { .. } | Self::Gate { .. }
            )
    }

    /// How long it may last because of what the pod waits for.
    pub fn allowance(&self) -> Duration {
        if matches!(self, Self::AwaitingNode | Self::AwaitingVolume) { SLOW_START } else { Duration::ZERO }
    }
}

/// Completes "The pod is down: …".
impl std::fmt::Display for Halt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotCreated => f.write_str("its pod does not exist"),
            Self::Terminating { finalizers } if finalizers.is_empty() => {
                f.write_str("its pod is being stopped")
            }
            Self::Terminating { finalizers } => {
                write!(f, "its old pod is held by the finalizer {}", finalizers.join(", "))
            }
            Self::UnboundClaim(claim) => write!(f, "its claim {claim} is not bound to a volume"),
            Self::Unscheduled => f.write_str("no node has taken its pod"),
            Self::AwaitingNode => f.write_str("it waits for the node that an autoscaler is adding"),
            Self::AwaitingVolume => f.write_str("it waits for its volume to be made or moved"),
            Self::Starting => f.write_str("the kubelet has not started it"),
            Self::Pulling => f.write_str("its image is being pulled"),
            Self::ImagePull { image } => write!(f, "the image {image} cannot be pulled"),
            Self::SetUp => f.write_str("the kubelet cannot set up its pod"),
            Self::InitRunning { container } => write!(f, "the init container {container} has not ended"),
            Self::OutOfMemory { container } => {
                write!(f, "the container {container} was OOMKilled, for want of memory")
            }
            Self::Crash { container, exit_code } => {
                write!(f, "the container {container} exits with code {exit_code}")
            }
            Self::Killed { container, probe, allowed } => write!(
                f,
                "the kubelet stops the container {container}, since its {probe} probe does not pass within {}",
                span(*allowed)
            ),
            Self::SidecarStarting { container } => write!(
                f,
                "the sidecar {container} has not passed its startup probe, and the other containers wait for that"
            ),
            Self::Gate { condition, is_set: true } => {
                write!(f, "its containers are ready, and its readiness gate {condition} is not True")
            }
            Self::Gate { condition, .. } => {
                write!(f, "its containers are ready, and nobody has set its readiness gate {condition}")
            }
            Self::NodeLost { node } => write!(f, "its node {node} is not ready"),
            Self::NotReady { container } => {
                write!(f, "the container {container} runs, and the pod is not Ready")
            }
        }
    }
}

/// `halt` is `None` for a pod that could not be created.
pub fn advice(quotes: &[Quote], halt: Option<&Halt>) -> String {
    let is_only_the_probes = |error: &KnownError| {
        error.effect == Effect::Network && quotes.iter().all(|quote| quote.is_by(Speaker::Probe))
    };
    // A probe that reaches nothing says less than the log of the program that does not listen.
    if let Some(error) = quotes
        .iter()
        .filter(|_| !matches!(halt, Some(Halt::Killed { .. } | Halt::SidecarStarting { .. })))
        .filter_map(Quote::known_error)
        .filter(|error| !is_only_the_probes(error))
        .min_by_key(|error| error.effect == Effect::Network)
    {
        return error.advice();
    }
    let has_probe = quotes.iter().any(|quote| quote.is_by(Speaker::Probe));
    match halt.unwrap_or(&Halt::NotCreated) {
        Halt::NotCreated => "see in its controller's Events what refuses the pod; the controller then tries again by itself",
        Halt::Terminating { finalizers } if !finalizers.is_empty() => "have the owner of that finalizer release it",
        Halt::Terminating { .. } | Halt::NodeLost { .. } => "bring its node back, or delete that node so that the pod can move",
        Halt::UnboundClaim(_) | Halt::AwaitingVolume => "give its claim a volume: look at the claim, and at its storage's driver",
        Halt::Unscheduled | Halt::AwaitingNode => "add a node that fits, or change the pod's resources, affinity or tolerations",
        Halt::Starting | Halt::Pulling => "look at the kubelet and the container runtime of its node",
        Halt::ImagePull { .. } => "correct the image, or the node's access to its registry",
        Halt::SetUp => "provide what the kubelet names; it then tries again by itself",
        Halt::Killed { probe: Probe::Liveness, .. } => "it is probably slow to start: add a startupProbe that allows for that. Otherwise correct the probe's port or path",
        Halt::Killed { .. } | Halt::SidecarStarting { .. } => "raise that startup probe's failureThreshold if the start is slow. Otherwise correct its port or path",
        Halt::Gate { .. } => "look at the controller or operator that should set this condition; if there is none any more, take the gate out of the template",
        Halt::OutOfMemory { .. } => "raise that container's memory limit",
        Halt::Crash { .. } | Halt::NotReady { .. } if has_probe => "make that probe pass: correct its port or path, or give a slow start more time",
        Halt::InitRunning { .. } | Halt::NotReady { .. } => "read that container's log for what it waits for",
        Halt::Crash { .. } => "read that container's whole log, and undo the last change to its image or config; deleting the pod then skips its back-off",
    }
    .to_owned()
}
