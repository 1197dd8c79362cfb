//! A dialer against its Secret and its record. The first thing that is wrong is its one finding.

use super::ends::is_judged;
use super::{
    SETUP, STREAM, acceptor_setup, as_cause_for_acceptor, awaits_setup, causes, conclude, failure_of,
    remedies, require_read, stream,
};
use crate::areas::peering::controller::{self, Next, Reason};
use crate::areas::peering::facts::{Resource, Role, State};
use crate::areas::peering::pairing::{End, Peering};
use crate::areas::peering::token::Defect;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::model::Problem;

pub const CHECK: Check<Peering> = Check::new(
    &[
        &SECRET_MISSING,
        &TOKEN_MALFORMED,
        &TOKEN_OWN,
        &UNFINISHED,
        &MISSING_IN_CONSUL,
        &TOKEN_SPENT,
        &DRIFT,
        &VERSION_AHEAD,
    ],
    super::SUBJECTS,
    run,
);

pub const ROTATE: &str = "Rotate: have the acceptor issue a token, and carry it to the dialer. The token keeps the last one's \
                          external addresses. With both contexts that is safe if the peering is down for a cause that a token \
                          cures: a spent token, a stale CA or stale addresses. It is manual while the acceptor's gateways \
                          are down or it cannot be reached, and otherwise opt-in. With one context, each team does its \
                          half, opt-in.";
const ADOPT_OR_ROTATE: &str = "Where the stream is healthy and the token is spent, adopt: bring the status in line, and spend \
                               nothing. That is safe with both contexts, and opt-in with one. Otherwise rotate.";

pub const SECRET_MISSING: Code = Code {
    name: "peering/secret-missing",
    meaning: "The resource's Secret does not exist, or a dialer's holds nothing under its key. It is a warning while the stream \
              is healthy. Do not restore a dialer's old Secret: its token is spent.",
    symptom: "PeeringDialer spec.peer.secret does not exist",
    repair: ROTATE,
};

const TOKEN_MALFORMED: Code = Code {
    name: "peering/token-malformed",
    meaning: "The token in a dialer's Secret is not base64, is encoded twice, or lacks a part. A line break is no fault.",
    symptom: "failed to decode token: illegal base64 data",
    repair: ROTATE,
};

const TOKEN_OWN: Code = Code {
    name: "peering/token-own",
    meaning: "The token in a dialer's Secret was issued by its own cluster.",
    symptom: "cannot create a peering within the same cluster",
    repair: ROTATE,
};

pub const UNFINISHED: Code = Code {
    name: "peering/rotation-unfinished",
    meaning: "A rotation wrote a new token to the dialer's Secret, and was cut short before the status recorded it.",
    symptom: "",
    repair: "Safe: rotate again. With one context, pass the same `--peering-token-file`.",
};

pub const MISSING_IN_CONSUL: Code = Code {
    name: "peering/missing-in-consul",
    meaning: "Consul has no record of this peering, as after lost or restored data. The resource still says Synced, because \
              nothing in Consul wakes the controller. It is `info` for a new resource's first minute, and while its \
              controller starts.",
    symptom: "Peering not found for",
    repair: ROTATE,
};

const TOKEN_SPENT: Code = Code {
    name: "peering/token-spent",
    meaning: "The controller keeps replaying a single-use token. Each try overwrites the peering's CA and addresses with old \
              ones, so a stream that still works may not survive its next reconnect. The 403 is no ACL fault.",
    symptom: "a new peering token must be generated: invalid peering establishment secret",
    repair: ADOPT_OR_ROTATE,
};

const DRIFT: Code = Code {
    name: "peering/secret-version-drift",
    meaning: "The dialer's Secret is not the version that its status names, or its status is gone. Any edit does that, even a \
              label. When the controller next wakes, it will establish with whatever token is there.",
    symptom: "",
    repair: ADOPT_OR_ROTATE,
};

pub const VERSION_AHEAD: Code = Code {
    name: "peering/version-ahead",
    meaning: "The annotation `peering-version` is ahead of `latestPeeringVersion`. A dialer will replay its token; the \
              annotation is of use on the acceptor only. An acceptor has been asked for a token, and has not made one.",
    symptom: "",
    repair: "For a dialer, adopt or rotate. For an acceptor, manual: its controller's log says why it fails.",
};

fn run(peering: &Peering, out: &mut Findings) -> Result<(), Problem> {
    let end = &peering.end;
    if end.resource.is_none() || !is_judged(end) {
        return Ok(());
    }
    let finding = match end.role {
        Role::Dialer => fault(peering),
        Role::Acceptor => acceptor_setup::fault(peering),
    };
    let read = require_read(end);
    let own_name = end
        .mesh
        .as_ref()
        .filter(|_| end.role == Role::Dialer)
        .map_or(Ok(()), |mesh| failure_of(&mesh.identity));
    if finding.is_some() || (read.is_ok() && own_name.is_ok()) {
        conclude(peering, out, finding.map(|finding| with_effects(end, finding)));
    }
    read?;
    out.concerning(&[&TOKEN_OWN], |_| own_name);
    Ok(())
}

fn with_effects(end: &End, mut finding: Finding) -> Finding {
    if *finding.code == UNFINISHED {
        finding = finding.resuming(stream::ROTATED);
    }
    if finding.severity == Severity::Error {
        finding = finding.takes_away(STREAM, &end.subject);
    }
    as_cause_for_acceptor(end, finding.takes_away(SETUP, &end.subject))
}

fn fault(peering: &Peering) -> Option<Finding> {
    let end = &peering.end;
    let resource = end.resource.as_ref()?;
    let token = resource.secret.found().map(|secret| &secret.token);
    // A token may still be on its way, but a bad one stays bad.
    let has_bad_token = token.is_some_and(|token| match token {
        Ok(token) => end.has_issued(token),
        Err(defect) => *defect != Defect::Empty,
    });
    let is_new = awaits_setup(end, resource) && end.record.is_absent() && !has_bad_token;
    let severity = match (is_new, end.is_healthy() || end.record.known().is_err()) {
        (true, _) => Severity::Info,
        (_, true) => Severity::Warning,
        _ => Severity::Error,
    };
    let rotate = |code: &'static Code, severity, message: String| {
        let remedy = if is_new {
            Remedy::manual("give it its token, and wait for the controller")
        } else {
            remedies::rotate(peering)
        };
        code.at(severity, end.subject.clone(), message).repair(remedy)
    };
    let secret = resource.secret_object()?;
    let finding = match token {
        None if resource.secret.is_absent() => {
            rotate(&SECRET_MISSING, severity, format!("Its {secret} does not exist."))
        }
        Some(Err(Defect::Empty)) => {
            rotate(&SECRET_MISSING, severity, format!("Its {secret} holds nothing under its key."))
        }
        Some(Err(defect)) => {
            rotate(&TOKEN_MALFORMED, severity, format!("The token in its {secret} {defect}."))
        }
        Some(Ok(token)) if end.has_issued(token) => rotate(
            &TOKEN_OWN,
            Severity::Error,
            format!("The token in its {secret} was issued by this very cluster."),
        ),
        Some(Ok(_)) if resource.has_unfinished_rotation() => {
            rotate(&UNFINISHED, severity, "A rotation of this peering was cut short.".into())
        }
        _ if end.record.is_absent() => {
            rotate(&MISSING_IN_CONSUL, severity, "Consul has no record of this peering.".into())
        }
        Some(Ok(_)) => pending_establish(peering, resource, severity)?,
        None => return None,
    };
    Some(finding.evidence(resource.status.evidence()))
}

/// The controller is about to establish, or keeps trying to.
fn pending_establish(peering: &Peering, resource: &Resource, severity_if_spent: Severity) -> Option<Finding> {
    let end = &peering.end;
    // Assume that the record exists, so that this works when Consul cannot be read.
    let Next::Establish(reason) = controller::next(resource, true) else {
        return None;
    };
    // Its first establish keeps failing. That is not drift, and the stream check reports it.
    if end.is_in(State::Pending) && resource.status.secret.is_none() && causes::is_unreachable(end) {
        return None;
    }
    let is_refused = resource.status.is_refused();
    let versions = format!(
        "the Secret is at version {}, and the status names {}",
        resource.secret.found()?.resource_version,
        resource.status.secret_version.as_deref().unwrap_or("none")
    );
    let (code, severity, message) = match reason {
        _ if is_refused => (
            &TOKEN_SPENT,
            severity_if_spent,
            "The controller keeps replaying a spent token, and each try overwrites the peering's CA and addresses.",
        ),
        Reason::VersionAhead => (
            &VERSION_AHEAD,
            Severity::Warning,
            "Its peering-version is ahead, so the controller will replay the token.",
        ),
        _ => (
            &DRIFT,
            Severity::Warning,
            "Its Secret has changed, so the controller will establish with the token that is there.",
        ),
    };
    let finding = code
        .at(severity, end.subject.clone(), message)
        .evidence((reason == Reason::Drift).then_some(versions));
    Some(finding.repair(remedies::adopt_or_rotate(peering, is_refused)))
}
