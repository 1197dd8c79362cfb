//! The stream, by Consul's word. `Synced=True` survives a peering that is dead.

use super::{MAX_WATCH, acceptor, causes, conclude, dialer, failure_of, remedies};
use crate::areas::peering::facts::{Record, Role, SILENCE, State};
use crate::areas::peering::pairing::{End, Peering};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::model::Problem;
use crate::model::text::span;

pub const CHECK: Check<Peering> =
    Check { codes: &[&TERMINATED, &NEVER_CONNECTED, &DOWN, &SILENT, &MISMATCH, &CA_STALE], run };

const TERMINATED: Code = Code {
    name: "peering/terminated",
    meaning: "The far end has deleted its side, perhaps on purpose. An acceptor in this state gives tokens that can never work.",
    symptom: "TERMINATED",
    repair: "Opt-in: delete an acceptor's dead record, then rotate.",
};

const NEVER_CONNECTED: Code = Code {
    name: "peering/never-connected",
    meaning: "No establish of this dialer has ever succeeded; or, as `info`, no dialer has used this acceptor's token yet.",
    symptom: "PENDING",
    repair: dialer::ROTATE,
};

const DOWN: Code = Code {
    name: "peering/stream-down",
    meaning: "The stream is not connected, and imported services go stale. The finding names the cause, if it sees \
              one: mesh gateways that are down, stale addresses, a stale CA or another ID. It is `info` for two minutes.",
    symptom: "FAILING",
    repair: dialer::ROTATE,
};

const SILENT: Code = Code {
    name: "peering/stream-silent",
    meaning: "The peering is ACTIVE, but no heartbeat has come for two minutes, or none at all in 20 s of watching.",
    symptom: "",
    repair: "Manual: look at both leaders' logs and load. A new token does not restart a connected stream.",
};

const MISMATCH: Code = Code {
    name: "peering/ends-mismatch",
    meaning: "The dialer's stream still flows, but it holds an ID that its acceptor's cluster no longer has, so it cannot reconnect.",
    symptom: "initial subscription for unknown PeerID",
    repair: dialer::ROTATE,
};

const CA_STALE: Code = Code {
    name: "peering/ca-stale",
    meaning: "The dialer's stream still flows, but it does not trust the acceptor's active root, so it cannot reconnect.",
    symptom: "x509: certificate signed by unknown authority",
    repair: dialer::ROTATE,
};

fn run(peering: &Peering, out: &mut Findings<'_>) -> Result<(), Problem> {
    let end = &peering.end;
    let Some(record) = end.record.known()?.filter(|_| dialer::is_judged(end)) else { return Ok(()) };
    if record.state == State::Active
        && !end.is_healthy()
        && record.last_heartbeat.is_none()
        && end.facts.watched < MAX_WATCH
    {
        return Err(Problem::new(
            "its stream is too new to have had a heartbeat",
            "run this again, with no --observe",
        ));
    }
    let own = if end.role == Role::Dialer { dialer::fault(peering) } else { acceptor::fault(peering) };
    // A pair's stream is told by its dialer, unless `--subject` leaves that out.
    let of_dialer: Vec<Finding> = peering
        .flipped()
        .filter(|_| end.role == Role::Acceptor && record.state != State::Terminated)
        .filter(|flipped| out.selection.subject.is_none() && !flipped.end.is_healthy())
        .map(|flipped| dialer::fault(&flipped).into_iter().chain(fault(&flipped)).collect())
        .unwrap_or_default();
    match (fault(peering), own, of_dialer.first()) {
        (Some(finding), _, Some(first)) => {
            if !of_dialer.iter().any(|one| out.selection.wants(one.code)) {
                leave_to(out, first, &finding)?;
            }
        }
        // The command that began a rotation also finishes it.
        (Some(finding), Some(own), _)
            if *own.code == dialer::UNFINISHED && !out.selection.wants(own.code) =>
        {
            out.find(Finding { repair: own.repair, ..finding });
        }
        (Some(finding), Some(own), _) if finding.code != &TERMINATED || end.role == Role::Dialer => {
            if own.severity < Severity::Error {
                out.find(finding.repair(remedies::after(&own)));
            } else {
                leave_to(out, &own, &finding)?;
            }
        }
        (finding, ..) => conclude(peering, out, finding),
    }
    // Without the acceptor's name and root, neither an ID that it has lost nor a stale CA shows.
    let acceptor = peering.peer.as_ref().filter(|_| end.role == Role::Dialer);
    match acceptor.and_then(|peer| peer.end.mesh.as_ref()) {
        Some(mesh) if out.selection.wants_any(&[&CA_STALE, &MISMATCH]) => failure_of(&mesh.identity),
        _ => Ok(()),
    }
}

/// One cause gives one finding, whatever is selected. If its code is left out, its effect must not pass for healthy.
fn leave_to(out: &Findings<'_>, cause: &Finding, effect: &Finding) -> Result<(), Problem> {
    if out.selection.wants(effect.code)
        && !out.selection.wants(cause.code)
        && effect.severity > Severity::Info
    {
        let reason = format!("a fault that is reported as {} comes first", cause.code.name);
        return Err(Problem::new(reason, "select that code too"));
    }
    Ok(())
}

pub fn fault(peering: &Peering) -> Option<Finding> {
    let end = &peering.end;
    let record = end.record.found().filter(|_| dialer::is_judged(end))?;
    let at = |code: &'static Code, severity, message: String| code.at(severity, end.subject.clone(), message);
    let never = match end.role {
        Role::Dialer => record.state == State::Pending,
        // Consul 1.13 does not say whether it once worked.
        Role::Acceptor => record.state == State::Pending && record.remote.is_none(),
    };
    let finding = match record.state {
        State::Terminated => {
            at(&TERMINATED, Severity::Error, "The far end has deleted its side of this peering.".into())
        }
        State::Active if !end.is_healthy() => {
            let since = record
                .last_heartbeat
                .map_or("at all".to_owned(), |last| format!("for {}", span(elapsed(last, end.now()))));
            let remedy = Remedy::manual(
                "look at both leaders' logs and load; a new token does not restart a connected stream",
            );
            return Some(
                at(&SILENT, Severity::Error, format!("It is ACTIVE, but has had no heartbeat {since}."))
                    .repair(remedy),
            );
        }
        State::Active
            if end.role == Role::Dialer && peering.peer.as_ref().is_some_and(|peer| !peer.by_id) =>
        {
            at(
                &MISMATCH,
                Severity::Error,
                "It holds an ID that its acceptor's cluster no longer has, so it cannot reconnect.".into(),
            )
        }
        State::Active if has_stale_ca(peering) == Some(true) => at(
            &CA_STALE,
            Severity::Warning,
            "It does not trust its acceptor's active root, so it cannot reconnect.".into(),
        ),
        State::Active => return None,
        _ if never && end.role == Role::Acceptor => {
            let finding = at(&NEVER_CONNECTED, Severity::Info, "No dialer has used its token yet.".into());
            return Some(
                finding.repair(remedies::hand_over(end, "hand the token in its Secret to the dialer")),
            );
        }
        _ if never => {
            at(&NEVER_CONNECTED, Severity::Error, "No establish of this dialer has succeeded.".into())
                .evidence(causes::evidence(peering))
        }
        state if is_recent(end, record) => {
            let finding =
                at(&DOWN, Severity::Info, format!("Its stream is {state}, and may yet reconnect by itself."));
            return Some(
                finding
                    .evidence(causes::evidence(peering))
                    .repair(Remedy::manual("look again in two minutes")),
            );
        }
        state => {
            let causes = Some(causes::evidence(peering)).filter(|causes| !causes.is_empty());
            let causes = causes.unwrap_or_else(|| {
                vec![
                    "no stale address, CA or ID was seen; look at the network, and at both leaders' logs"
                        .into(),
                ]
            });
            let doubt = (record.has_heartbeats && record.last_heartbeat.is_none()).then_some(
                "this leader has had no heartbeat; one that was just elected may need two minutes",
            );
            at(&DOWN, Severity::Error, format!("Its stream is {state}, so nothing is exchanged."))
                .evidence(causes)
                .evidence(doubt)
        }
    };
    Some(finding.repair(remedies::rotate(peering)))
}

/// By its last heartbeat; where the leader knows of none, by when it was last set up.
fn is_recent(end: &End, record: &Record) -> bool {
    let set_up =
        end.resource.as_ref().map(|resource| resource.status.last_synced.unwrap_or(resource.created));
    let since = record
        .last_heartbeat
        .max(set_up.filter(|_| record.last_heartbeat.is_none() || record.state != State::Failing));
    since.is_some_and(|since| elapsed(since, end.now()) < SILENCE)
}

pub fn has_stale_ca(Peering { end, peer }: &Peering) -> Option<bool> {
    causes::has_stale_ca(end, &peer.as_ref()?.end)
}
