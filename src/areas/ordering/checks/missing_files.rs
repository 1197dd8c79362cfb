//! The finding for files that a config names and a pod lacks.

use super::files::MISSING;
use super::references;
use crate::areas::ordering::faults::Faults;
use crate::audit::{Finding, Remedy, Severity};
use crate::model::ObjectRef;

pub fn missing(subject: &ObjectRef) -> Finding {
    let message =
        "The config names a file that the template does not provide. A pod that starts from it will fail.";
    MISSING
        .at(Severity::Error, subject.clone(), message)
        .repair(Remedy::manual("add the mount or the key, or correct the path"))
}

/// The missing files that a missing ConfigMap, Secret or key (`gone`) does not explain, and their finding. If `gone`
/// explains all, the finding is part of that one.
pub fn apart_from_references(subject: &ObjectRef, faults: Faults, gone: &Faults) -> (Faults, Finding) {
    let mut own = faults.clone();
    own.drop_those_caused_by(gone);
    if own.found.is_empty() {
        (faults, missing(subject).part_of(&references::MISSING, subject))
    } else {
        (own, missing(subject))
    }
}
