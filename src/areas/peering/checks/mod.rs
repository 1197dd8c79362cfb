//! The area's checks. A peering's ends have at most one repair between them: that of its first finding.

mod acceptor;
mod acceptor_setup;
mod causes;
mod deletion;
mod dialer;
mod ends;
mod external_addresses;
mod host_names;
mod hygiene;
mod mesh;
mod remedies;
mod resource;
mod stream;

use super::facts::{Controller, Resource, Role};
use super::pairing::{End, Peering};
use crate::audit::{Check, Finding, Findings, Prerequisite, Severity, Site};
use crate::client::clock::elapsed;
use crate::inventory::timers::CONTROLLER;
use crate::model::{Kind, Problem, Reading};

pub const CHECKS: &[Check<Peering>] = &[
    mesh::CHECK,
    deletion::CHECK,
    resource::CHECK,
    acceptor::CHECK,
    dialer::CHECK,
    stream::CHECK,
    host_names::CHECK,
    hygiene::CHECK,
];

const SUBJECTS: &[Kind] = &[Kind::PeeringAcceptor, Kind::PeeringDialer, Kind::Peering, Kind::StatefulSet];

// The prerequisites that a finding on one end can take away.
/// The end's resource is written so that a rotation can work.
const VALID_RESOURCE: Prerequisite = Prerequisite("a valid peering resource");
/// The end's Secret, status and record agree.
const SETUP: Prerequisite = Prerequisite("a peering's setup");
/// The stream can exist. When a finding takes this away, a dead stream is its effect.
const STREAM: Prerequisite = Prerequisite("a peering's stream");
/// An acceptor's record that is not terminated.
const LIVE_RECORD: Prerequisite = Prerequisite("a live peering record");
/// The dialer has no finding. If it has one, the acceptor's stream finding is folded into it.
const QUIET_DIALER: Prerequisite = Prerequisite("a dialer with no finding");
/// The dialer has no finding above `info`. If it has one, its repair runs first and rotates both ends.
const WORKING_DIALER: Prerequisite = Prerequisite("a working dialer");

/// Whether a resource that was never set up may yet be, with nobody's help.
fn awaits_setup(end: &End, resource: &Resource) -> bool {
    let is_young = elapsed(resource.created, end.now()) < CONTROLLER;
    resource.status.secret.is_none()
        && match end.controller() {
            Ok(Controller::Down) => false,
            Ok(Controller::Electing | Controller::Starting) => true,
            Ok(Controller::Ready) | Err(_) => is_young,
        }
}

/// Reports the findings, or a pass if there are none.
fn conclude(peering: &Peering, out: &mut Findings, findings: impl IntoIterator<Item = Finding>) {
    let mut findings = findings.into_iter().peekable();
    if findings.peek().is_none() {
        out.pass(&peering.end.subject);
    }
    findings.for_each(|finding| report(peering, out, finding));
}

/// Reports the finding with the far end as its counterpart, since a repair works on both ends.
fn report(peering: &Peering, out: &mut Findings, finding: Finding) {
    out.find(Finding { counterpart: peering.far_end().map(site), ..finding });
}

fn site(end: &End) -> Site {
    Site { context: Some(end.context.clone()), object: end.subject.clone() }
}

fn servers(end: &End) -> Option<Site> {
    Some(Site { context: Some(end.context.clone()), object: end.mesh.as_ref()?.installation.stateful_set() })
}

/// Makes a fault in a dialer's setup or stream the cause of what its acceptor sees.
fn as_cause_for_acceptor(end: &End, finding: Finding) -> Finding {
    match (end.role, finding.severity) {
        (Role::Acceptor, _) => finding,
        (Role::Dialer, Severity::Info) => finding.takes_away(QUIET_DIALER, &end.subject),
        (Role::Dialer, _) => {
            finding.takes_away(QUIET_DIALER, &end.subject).takes_away(WORKING_DIALER, &end.subject)
        }
    }
}

/// Fails only for an unreadable value. One that was skipped, since the records could not be read, is reported with them.
fn failure_of<T>(reading: &Reading<T>) -> Result<(), Problem> {
    match reading {
        Reading::Unreadable(problem) => Err(problem.clone()),
        _ => Ok(()),
    }
}

/// Fails unless both the end's Secret and its record could be read.
fn require_read(end: &End) -> Result<(), Problem> {
    end.resource.as_ref().map(|resource| resource.secret.known()).transpose()?;
    end.record.known().map(drop)
}

#[cfg(test)]
mod tests;
