//! The states that one read cannot decide, and how long to watch them.

use std::time::Duration;

use super::controller::{Next, Reason};
use super::facts::{Controller, Facts, Role, State};
use super::pairing::{self, End};
use crate::consul::timers::FIRST_HEARTBEAT;

/// How long a running controller takes to use a fresh token.
const IN_FLIGHT: Duration = Duration::from_secs(6);

pub fn is_any_undecided(facts: &Facts) -> bool {
    facts.watched < FIRST_HEARTBEAT
        && pairing::join([("", facts)].into_iter()).iter().any(|one| is_undecided(&one.end))
}

/// Whether a second read may well give another verdict.
fn is_undecided(end: &End) -> bool {
    let has_work =
        matches!(end.next(), Some(Next::Establish(Reason::Drift | Reason::VersionAhead) | Next::Generate(_)));
    let has_failed = end.resource.as_ref().is_some_and(|resource| resource.status.error.is_some());
    let is_in_flight = has_work
        && !has_failed
        && end.controller().is_ok_and(Controller::is_running)
        && end.facts.watched < IN_FLIGHT;
    // A new leader knows nothing of a stream until it has opened again, and one that reopens keeps its old heartbeat.
    let awaits_heartbeat = end.record.found().is_some_and(|record| {
        let was_connected =
            record.state == State::Pending && record.role() == Role::Acceptor && record.remote.is_some();
        let is_opening =
            record.last_heartbeat.is_none() && (was_connected || record.state == State::Establishing);
        let is_unproven = record.state == State::Active && !end.is_healthy() && !record.is_deleting();
        record.has_heartbeats && (is_opening || is_unproven)
    });
    is_in_flight || awaits_heartbeat
}
