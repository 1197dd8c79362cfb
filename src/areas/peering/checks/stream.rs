//! The stream's state in Consul. A resource keeps `Synced=True` after its peering has died.

use super::causes::Curable;
use super::{
    LIVE_RECORD, QUIET_DIALER, SETUP, STREAM, as_cause_for_acceptor, causes, conclude, dialer, ends,
    failure_of, remedies, servers, site,
};
use crate::areas::peering::facts::{Record, Role, State};
use crate::areas::peering::pairing::{End, Peering};
use crate::areas::shared::{GATEWAY, MESH_ENTRY, PEERINGS};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity, Suspect};
use crate::client::clock::elapsed;
use crate::consul::timers::{FIRST_HEARTBEAT, HEARTBEAT_TIMEOUT};
use crate::model::text::span;
use crate::model::{Grace, Problem};

pub const CHECK: Check<Peering> = Check::new(
    &[&TERMINATED, &NEVER_CONNECTED, &DOWN, &SILENT, &MISMATCH, &CA_STALE, &ADDRESS_STALE],
    super::SUBJECTS,
    run,
)
.may_follow(&[Suspect::Loss(GATEWAY)]);

/// The codes whose repair is a rotation.
pub const ROTATED: &[&Code] = &[&TERMINATED, &NEVER_CONNECTED, &DOWN, &MISMATCH, &CA_STALE, &ADDRESS_STALE];

const TERMINATED: Code = Code {
    name: "peering/terminated",
    meaning: "The far end has deleted its side, perhaps on purpose. An acceptor in this state gives tokens that can never work.",
    symptom: "TERMINATED",
    repair: "Opt-in: delete an acceptor's dead record, then rotate.",
};

pub const NEVER_CONNECTED: Code = Code {
    name: "peering/never-connected",
    meaning: "No establish of this dialer has ever succeeded; or, as `info`, no dialer has used this acceptor's token yet.",
    symptom: "PENDING",
    repair: dialer::ROTATE,
};

const DOWN: Code = Code {
    name: "peering/stream-down",
    meaning: "The stream is not connected, and imported services go stale. The finding names the cause, if it sees \
              one: mesh gateways that are down, stale addresses, a stale CA or another ID. It is `info` for two minutes, unless \
              that cause cannot pass by itself. \
              A new CA is signed by the old one for seven days, so a dialer that has missed a rotation can come back by \
              itself.",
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
    meaning: "The dialer's stream still flows, but it trusts neither the acceptor's active root nor one that has cross-signed it, so \
              it cannot reconnect.",
    symptom: "x509: certificate signed by unknown authority",
    repair: dialer::ROTATE,
};

const ADDRESS_STALE: Code = Code {
    name: "peering/address-stale",
    meaning: "The dialer's stream still flows, but the acceptor's mesh gateways are no longer where it dials them, so it cannot reconnect.",
    symptom: "",
    repair: dialer::ROTATE,
};

fn run(peering: &Peering, out: &mut Findings) -> Result<(), Problem> {
    let end = &peering.end;
    let Some(record) = end.record.known()?.filter(|_| ends::is_judged(end)) else { return Ok(()) };
    if record.state == State::Active && !end.is_healthy() && end.facts.watched < FIRST_HEARTBEAT {
        return Err(Problem::new(
            "its stream is too new to have had a heartbeat",
            "run this again, with no --observe",
        ));
    }
    conclude(peering, out, fault(peering, record).map(|finding| with_causes(peering, finding)));
    // Without the acceptor's server name and root CA, a lost ID or a stale CA cannot be detected.
    if let Some(mesh) = peering.dialed().and_then(|peer| peer.end.mesh.as_ref()) {
        out.concerning(&[&CA_STALE, &MISMATCH], |_| failure_of(&mesh.identity));
    }
    Ok(())
}

fn with_causes(peering: &Peering, mut finding: Finding) -> Finding {
    let (end, own) = (&peering.end, &peering.end.subject);
    if end.role == Role::Acceptor && *finding.code == TERMINATED {
        return finding.takes_away(LIVE_RECORD, own);
    }
    if let Some(dialer) = peering.far_end().filter(|far| end.role == Role::Acceptor && !far.is_healthy()) {
        let of_stream =
            CHECK.info.codes.iter().fold(finding, |finding, code| finding.part_of(*code, site(dialer)));
        finding = of_stream.part_of(QUIET_DIALER, site(dialer));
    }
    finding.repair = finding.repair.map(|remedy| remedy.needs(SETUP, own));
    finding = finding.part_of(STREAM, own).effect_of(SETUP, own);
    for end in peering.ends().rev() {
        let suspect = if end.mesh.as_ref().is_some_and(|mesh| mesh.gateways.is_absent()) {
            MESH_ENTRY
        } else {
            GATEWAY
        };
        finding = servers(end).into_iter().fold(finding, |finding, site| finding.effect_of(suspect, site));
    }
    as_cause_for_acceptor(
        end,
        servers(end).iter().fold(finding, |finding, site| finding.takes_away(PEERINGS, &site.object)),
    )
}

fn fault(peering: &Peering, record: &Record) -> Option<Finding> {
    let end = &peering.end;
    let has_stale_ca = peering.far_end().and_then(|far| causes::has_stale_ca(end, far));
    let at = |code: &'static Code, severity, message: String| code.at(severity, end.subject.clone(), message);
    let never_connected = match end.role {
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
        State::Active if peering.dialed().is_some_and(|peer| !peer.by_id) => at(
            &MISMATCH,
            Severity::Error,
            "It holds an ID that its acceptor's cluster no longer has, so it cannot reconnect.".into(),
        ),
        State::Active if has_stale_ca == Some(true) => at(
            &CA_STALE,
            Severity::Warning,
            "It does not trust its acceptor's active root, so it cannot reconnect.".into(),
        ),
        State::Active => at(
            &ADDRESS_STALE,
            Severity::Warning,
            format!("It cannot reconnect: {}.", moved_gateways(peering)?),
        ),
        _ if never_connected && end.role == Role::Acceptor => {
            let finding = at(&NEVER_CONNECTED, Severity::Info, "No dialer has used its token yet.".into());
            return Some(
                finding.repair(remedies::hand_over(end, "hand the token in its Secret to the dialer")),
            );
        }
        _ if never_connected => {
            at(&NEVER_CONNECTED, Severity::Error, "No establish of this dialer has succeeded.".into())
                .evidence(causes::evidence(peering))
                .evidence(causes::address_difference(end))
        }
        state if reconnecting(end, record).is_running() && !causes::is_permanent(peering) => {
            let finding = at(
                &DOWN,
                Severity::Error,
                format!("Its stream is {state}, and may yet reconnect by itself."),
            )
            .passing(reconnecting(end, record), "it to reconnect");
            // Whoever passes a new token knows more than this end shows.
            let has_new_token = end.role == Role::Dialer && end.is_offered_another_token();
            let finding = if has_new_token && peering.peer.is_none() {
                finding.repair(remedies::rotate(peering))
            } else {
                finding
            };
            return Some(
                finding.evidence(causes::evidence(peering)).evidence(causes::address_difference(end)),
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
            let is_in_doubt =
                record.has_heartbeats && record.last_heartbeat.is_none() && !causes::is_permanent(peering);
            let doubt = is_in_doubt.then_some(
                "this leader has had no heartbeat; one that was just elected may need two minutes",
            );
            at(
                &DOWN,
                Severity::Error,
                format!("Its stream is {state}, so it learns of no change.{}", what_remains(record)),
            )
            .evidence(causes)
            .evidence(causes::address_difference(end))
            .evidence(doubt)
        }
    };
    Some(finding.repair(remedies::rotate(peering)))
}

fn what_remains(record: &Record) -> &'static str {
    if record.remote.is_some() {
        " The services that were imported stay as they were, and answer while their gateways and pods do."
    } else {
        ""
    }
}

/// Only a gateway's Service can move while the stream through it lives on.
fn moved_gateways(peering: &Peering) -> Option<Curable> {
    let acceptor = &peering.dialed()?.end;
    let gateways = causes::gateways(acceptor).ok()??;
    let is_up = gateways.iter().any(|gateway| gateway.is_up);
    causes::stale_addresses(&peering.end, acceptor).filter(|_| is_up).map(Curable::StaleAddresses)
}

/// The grace of a broken stream. It counts from the last heartbeat, or else from the setup or a server's restart.
fn reconnecting(end: &End, record: &Record) -> Grace {
    let set_up =
        end.resource.as_ref().map(|resource| resource.status.last_synced.unwrap_or(resource.created));
    let restarted = end.mesh.as_ref().and_then(|mesh| mesh.last_restart(end.now()));
    // Only a stream that this leader has seen fail is dated by its heartbeat alone.
    let is_undated = record.last_heartbeat.is_none() || record.state != State::Failing;
    let since = record.last_heartbeat.max(set_up.max(restarted).filter(|_| is_undated));
    since.map_or(Grace::NONE, |since| Grace::new(elapsed(since, end.now()), HEARTBEAT_TIMEOUT))
}
