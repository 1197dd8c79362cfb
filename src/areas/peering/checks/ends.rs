//! Which ends of a peering can be judged at all.

use super::remedies;
use super::resource::{
    NAME_INVALID, ROLE_CONFLICT, SECRET_FROZEN, SECRET_SHARED, SPEC_INVALID, VERSION_INVALID,
};
use crate::areas::peering::controller;
use crate::areas::peering::facts::{Record, Resource, Role};
use crate::areas::peering::pairing::End;
use crate::areas::peering::repairs::ClearVersion;
use crate::audit::{Code, Finding, Remedy, Severity};
use crate::model::{Hidden, Quote, Speaker};

/// Whether Consul itself has no peering, which explains every missing record.
pub fn is_unavailable(end: &End) -> bool {
    end.mesh.as_ref().is_some_and(|mesh| mesh.records.is_absent())
}

/// Whether the resource or the record is being deleted. No other check judges such an end.
pub fn is_being_deleted(end: &End) -> bool {
    end.resource.as_ref().is_some_and(|resource| resource.deleted.is_some())
        || end.record.found().is_some_and(Record::is_deleting)
}

pub fn faults(end: &End) -> Vec<Finding> {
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
        let remedy = Remedy::opt_in(
            "remove the annotation",
            ClearVersion(end.subject.clone(), text.clone()),
            "It removes what someone has set, and wakes the controller.",
        );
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
fn is_unusable(end: &End) -> bool {
    faults(end).iter().any(|fault| [&SPEC_INVALID, &NAME_INVALID, &ROLE_CONFLICT].contains(&fault.code))
}

pub fn conflict(end: &End) -> Option<String> {
    if let Some(record) = end.record.found().filter(|_| end.has_role_conflict()) {
        return Some(format!("Consul's peering of this name is its {}.", record.role().name()));
    }
    let resource = end.resource.as_ref()?;
    // A resource of the same name with the wrong role gets its own finding, and is no conflict for this one.
    let is_conflicting = |other: &&Resource| {
        let is_wrong = end.record.found().is_some_and(|record| record.role() != other.role());
        other.object != end.subject
            && other.object.name == end.subject.name
            && (!is_wrong || resource.deleted.is_some())
    };
    end.siblings()
        .find(is_conflicting)
        .map(|other| format!("{} has the same name, so both drive one peering.", other.object.in_full()))
}

/// Another resource that names the same Secret.
pub fn sharer(end: &End) -> Option<&Resource> {
    let secret = end.resource.as_ref()?.secret_object()?;
    end.neighbours().find(|other| other.secret_object().as_ref() == Some(&secret))
}

pub fn is_judged(end: &End) -> bool {
    !is_being_deleted(end) && !is_unavailable(end) && !is_unusable(end)
}
