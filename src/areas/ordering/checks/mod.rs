//! The checks of sets. A repair runs after those of the checks above it.

pub mod claims;
pub mod files;
pub mod gossip;
pub mod held;
pub mod loading;
pub mod missing_files;
mod mounts;
pub mod preflight;
mod quorum;
pub mod references;
pub mod reload;
pub mod restart;
pub mod stale;
pub mod stalled;
pub mod stuck;
#[cfg(test)]
mod tests;
pub mod unapplied;
mod unfinished;

use std::time::Duration;

use jiff::Timestamp;

use super::facts::{Set, SetPod};
use super::faults::Faults;
use crate::audit::{Check, Finding, Findings};
use crate::inventory::timers::ROLLOUT_STEP;
use crate::model::text::some_of;
use crate::model::{Grace, Kind, ObjectRef, Problem};

pub const SET_CHECKS: &[Check<Set>] = &[
    references::CHECK,
    files::CHECK,
    mounts::CHECK,
    preflight::CHECK,
    unfinished::CHECK,
    stuck::CHECK,
    stalled::CHECK,
    held::CHECK,
    stale::CHECK,
    claims::CHECK,
    quorum::CHECK,
];

/// As a `--subject`, an EMQX resource includes its sets, and a set its pods.
pub const SUBJECTS: &[Kind] = &[Kind::StatefulSet, Kind::Pod, Kind::EMQX];

/// The grace of a state that one step of a rollout may end.
pub fn rollout_grace(age: Duration) -> Grace {
    Grace::new(age, ROLLOUT_STEP)
}

/// Reports the faults as one finding, or passes. Returns an error if something could not be read.
pub fn report(
    out: &mut Findings,
    subject: &ObjectRef,
    faults: &Faults,
    finding: impl FnOnce() -> Finding,
) -> Result<(), Problem> {
    if !faults.found.is_empty() {
        let finding = finding();
        let evidence = faults.lines().map(str::to_owned).chain(finding.evidence.clone()).collect();
        out.find(Finding { evidence, ..finding });
    } else if faults.unread.is_none() {
        out.pass(subject);
    }
    faults.unread.clone().map_or(Ok(()), Err)
}

/// The time since the set's spec changed or one of its pods was created.
fn idle_for(set: &Set, pods: &[SetPod]) -> Duration {
    set.age(pods.iter().map(|pod| pod.created).fold(set.changed, Timestamp::max))
}

fn names(pods: &[&SetPod]) -> String {
    some_of(pods.iter().map(|pod| &pod.name))
}
