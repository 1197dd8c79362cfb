//! Faults in how a resource is written. They come before any rotation, which they would spoil.

use super::{VALID_RESOURCE, conclude, deletion, remedies};
use crate::areas::peering::controller;
use crate::areas::peering::facts::{Resource, Role};
use crate::areas::peering::pairing::{End, Peering, mesh_of};
use crate::areas::peering::repairs::ClearVersion;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::model::{Hidden, Problem, Quote, Speaker};

pub const CHECK: Check<Peering> = Check::new(
    &[&SPEC_INVALID, &NAME_INVALID, &ROLE_CONFLICT, &SECRET_SHARED, &SECRET_FROZEN, &VERSION_INVALID],
    super::SUBJECTS,
    run,
);

const SPEC_INVALID: Code = Code {
    name: "peering/spec-invalid",
    meaning: "`spec.peer.secret` is missing, or lacks its name or key, or its backend is not `kubernetes`.",
    symptom: "secret must be specified",
    repair: "Manual: complete it.",
};

const NAME_INVALID: Code = Code {
    name: "peering/name-invalid",
    meaning: "The resource's name is no valid peer name: Consul takes no dots, and at most 63 characters.",
    symptom: "is not a valid peer name",
    repair: "Manual: create it again under another name.",
};

const ROLE_CONFLICT: Code = Code {
    name: "peering/role-conflict",
    meaning: "Consul's record of this name has the other role, or another resource has the same name. A namespace is no \
              part of that name, so both drive one record, and deleting either deletes it.",
    symptom: "cannot create peering with name: there is an existing peering expecting to be dialed",
    repair: "Manual: there is no safe way to drop one resource and keep the record.",
};

const SECRET_SHARED: Code = Code {
    name: "peering/secret-shared",
    meaning: "Two resources name one Secret. An acceptor replaces it whole, and any write to it makes a dialer replay its token.",
    symptom: "",
    repair: "Manual: give each its own Secret. Fill a dialer's new one with a fresh token before you point it there.",
};

const SECRET_FROZEN: Code = Code {
    name: "peering/secret-frozen",
    meaning: "An acceptor's Secret is immutable or of another type. The controller generates before it writes, so each retry \
              cancels the token that the Secret holds. It is a warning until that has begun.",
    symptom: "field is immutable when `immutable` is set",
    repair: "Manual: delete the Secret; the controller makes a new one.",
};

const VERSION_INVALID: Code = Code {
    name: "peering/version-invalid",
    meaning: "The annotation `consul.hashicorp.com/peering-version` is not a plain number below 2^63. The controller can record no \
              success, so a dialer spends a fresh token and then replays it.",
    symptom: "strconv.ParseUint: parsing \"v2\": invalid syntax",
    repair: "Opt-in: remove the annotation.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(peering: &Peering, out: &mut Findings) -> Result<(), Problem> {
    let end = &peering.end;
    let Some(resource) = end.resource.as_ref().filter(|_| !deletion::is_being_deleted(end)) else {
        return Ok(());
    };
    conclude(
        peering,
        out,
        faults(end).into_iter().map(|fault| fault.takes_away(VALID_RESOURCE, &end.subject)),
    );
    if end.role == Role::Acceptor {
        out.concerning(&[&SECRET_FROZEN], |_| resource.secret.known().map(drop));
    }
    out.concerning(&[&ROLE_CONFLICT], |_| end.record.known().map(drop));
    Ok(())
}

fn faults(end: &End) -> Vec<Finding> {
    let Some(resource) = &end.resource else { return Vec::new() };
    let error = |code: &'static Code, message: String, advice: &str| {
        code.at(Severity::Error, end.subject.clone(), message).repair(Remedy::manual(advice))
    };
    let mut faults = Vec::new();
    if resource.spec.as_ref().is_none_or(|spec| spec.backend != "kubernetes") {
        faults.push(error(
            &SPEC_INVALID,
            "spec.peer.secret does not name a Kubernetes Secret and a key.".into(),
            "set its name, its key, and the backend kubernetes",
        ));
    }
    if end.subject.name.len() > 63 || end.subject.name.contains('.') {
        faults.push(error(
            &NAME_INVALID,
            "Consul refuses this name for a peer.".into(),
            "create it again, with no dot and at most 63 characters",
        ));
    }
    faults.extend(conflict(end).map(|message| {
        error(&ROLE_CONFLICT, message, "decide which one is meant; beware that deleting either resource deletes the record, working or not")
    }));
    faults.extend(sharer(end).map(|other| {
        error(
            &SECRET_SHARED,
            format!("{} names the same Secret.", other.object),
            "give each resource its own Secret",
        )
    }));
    if end.role == Role::Acceptor && resource.secret.found().is_some_and(|secret| secret.is_frozen) {
        let finding = error(
            &SECRET_FROZEN,
            "The controller cannot replace its Secret.".into(),
            "delete the Secret; the controller makes a new one",
        );
        let is_retrying = matches!(end.next(), Some(controller::Next::Generate(_)));
        faults.push(Finding {
            severity: if is_retrying { Severity::Error } else { Severity::Warning },
            ..finding
        });
    }
    if let (Err(()), Some(text)) = (controller::version(resource), &resource.version) {
        let remedy = Remedy::safe("remove the annotation", ClearVersion(end.subject.clone(), text.clone()))
            .opt_in("It removes what someone has set, and wakes the controller.");
        let message = format!(
            "Its peering-version, \"{}\", is not a plain number below 2^63, so the controller can record no success.",
            Quote::new(Speaker::Reply, text, &Hidden::nothing())
        );
        let remedy = remedies::through_webhook(end, remedy);
        faults.push(VERSION_INVALID.at(Severity::Error, end.subject.clone(), message).repair(remedy));
    }
    faults
}

/// Whether the resource cannot be compared with its Secret and its record at all.
pub fn is_unusable(end: &End) -> bool {
    faults(end).iter().any(|fault| [&SPEC_INVALID, &NAME_INVALID, &ROLE_CONFLICT].contains(&fault.code))
}

pub fn conflict(end: &End) -> Option<String> {
    if let Some(record) = end.record.found().filter(|_| end.has_role_conflict()) {
        return Some(format!("Consul's peering of this name is its {}.", record.role().name()));
    }
    let (meshes, resource) = (&end.facts.meshes, end.resource.as_ref()?);
    // A resource of the same name with the wrong role gets its own finding, and is no conflict for this one.
    let is_conflicting = |other: &&Resource| {
        let is_wrong = end.record.found().is_some_and(|record| record.role() != other.role());
        other.object.name == end.subject.name
            && mesh_of(meshes, other) == mesh_of(meshes, resource)
            && (!is_wrong || resource.deleted.is_some())
    };
    end.neighbours()
        .find(is_conflicting)
        .map(|other| format!("{} has the same name, so both drive one peering.", other.object.in_full()))
}

pub fn sharer(end: &End) -> Option<&Resource> {
    let secret = end.resource.as_ref()?.secret_object()?;
    end.neighbours().find(|other| other.secret_object().as_ref() == Some(&secret))
}
