//! The stream, by Consul's word. `Synced=True` survives a peering that is dead.

use std::net::IpAddr;

use super::{LONGEST_WATCH, acceptor, conclude, dialer, remedies};
use crate::areas::peering::facts::{Record, Role, SILENCE, State};
use crate::areas::peering::pairing::{End, Peering};
use crate::audit::{Check, Code, Finding, Remedy, Severity, Sheet};
use crate::client::Problem;
use crate::client::clock::elapsed;
use crate::term::text::span;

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
    meaning: "The stream is not connected, and imported services go stale. The finding names a cause that a new token cures, if \
              it sees one: stale addresses, a stale CA, another ID or another token. It is `info` for two minutes.",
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

fn run(peering: &Peering, sheet: &mut Sheet<'_>) -> Result<(), Problem> {
    let end = &peering.end;
    let Some(record) = end.record.known()?.filter(|_| dialer::is_judged(end)) else { return Ok(()) };
    if record.state == State::Active
        && !end.is_healthy()
        && record.last_heartbeat.is_none()
        && end.facts.watched < LONGEST_WATCH
    {
        return Err(Problem::new(
            "its stream is too new to have had a heartbeat",
            "run this again, with no --observe",
        ));
    }
    let is_shown = |finding: &Finding| sheet.shows(finding.code, &finding.subject);
    let own = if end.role == Role::Dialer { dialer::fault(peering) } else { acceptor::fault(peering) }
        .filter(is_shown);
    // A pair's stream is told by its dialer, where that is shown.
    let by_dialer = peering
        .flipped()
        .filter(|_| end.role == Role::Acceptor && record.state != State::Terminated)
        .is_some_and(|flipped| {
            let shown = |finding: Finding| {
                sheet.selection.subject.is_none()
                    && sheet.selection.wants(finding.code)
                    && !flipped.end.is_healthy()
            };
            dialer::fault(&flipped).into_iter().chain(fault(&flipped)).any(shown)
        });
    match (fault(peering), own) {
        (Some(_), _) if by_dialer => {}
        (Some(finding), Some(own)) if finding.code != &TERMINATED || end.role == Role::Dialer => {
            if own.severity < Severity::Error {
                sheet.find(finding.repair(remedies::after(&own)));
            }
        }
        (finding, _) => conclude(peering, sheet, finding),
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
        }
        state if is_recent(end, record) => {
            let finding =
                at(&DOWN, Severity::Info, format!("Its stream is {state}, and may yet reconnect by itself."));
            return Some(
                finding.evidence(causes(peering)).repair(Remedy::manual("look again in two minutes")),
            );
        }
        state => {
            let causes = Some(causes(peering)).filter(|causes| !causes.is_empty());
            let causes = causes.unwrap_or_else(|| {
                vec![
                    "no stale address, CA or ID was seen; if a new token fails too, look at the network"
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

/// `None` if it cannot be told. Consul 1.13 peers under its agents' CA, which the API does not show.
pub fn has_stale_ca(Peering { end, peer }: &Peering) -> Option<bool> {
    let record = end.record.found().filter(|_| end.role == Role::Dialer)?;
    let acceptor = &peer.as_ref()?.end;
    if !record.has_heartbeats {
        return Some(false);
    }
    Some(!record.peer_cas.contains(acceptor.mesh.as_ref()?.identity.found()?.root.as_ref()?))
}

fn causes(peering: &Peering) -> Vec<String> {
    let (end, Some(peer)) =
        (&peering.end, peering.peer.as_ref().filter(|_| peering.end.role == Role::Dialer))
    else {
        return Vec::new();
    };
    let dialed = end.record.found().into_iter().flat_map(|record| &record.peer_addresses);
    let hosts: Vec<&str> = dialed.filter_map(|address| crate::installation::host_of(address)).collect();
    let listed =
        peer.end.mesh.as_ref().and_then(|mesh| mesh.addresses.found()).filter(|listed| !listed.is_empty());
    // A name may be a load balancer's, and then proves nothing.
    let is_stale = |listed: &Vec<String>| {
        hosts.iter().all(|host| host.parse::<IpAddr>().is_ok() && !listed.iter().any(|known| known == host))
    };
    let tokens_differ = end.token().zip(peer.end.token()).is_some_and(|(ours, theirs)| ours != theirs);
    [
        (!peer.by_id).then(|| "it holds an ID that the acceptor's cluster no longer has".to_owned()),
        listed
            .is_some_and(is_stale)
            .then(|| format!("it dials {}, where the acceptor lists no server or gateway", hosts.join(", "))),
        (has_stale_ca(peering) == Some(true))
            .then(|| "it does not trust the acceptor's active root".to_owned()),
        tokens_differ.then(|| "the two Secrets hold different tokens".to_owned()),
    ]
    .into_iter()
    .flatten()
    .collect()
}
