use super::{leave_to, references, report};
use crate::areas::ordering::facts::Set;
use crate::areas::ordering::faults::{self, Faults};
use crate::audit::{Check, Code, Finding, Remedy, Severity, Sheet};
use crate::client::Problem;
use crate::client::kube::ObjectRef;

pub const OF_SET: Check<Set> = Check { codes: &[&MISSING], run: of_set };

pub const MISSING: Code = Code {
    name: "ordering/file-missing",
    meaning: "The config of EMQX or of Consul's servers names a file that the pods do not get. Running pods may carry \
              on, and fail at their next start. It is `info` where a new EMQX config names a file that may be in the \
              image or on a claim.",
    symptom: "Error loading from /consul/userconfig/…: no such file or directory\nFailed to load cert/key pair\n\
              config: Open failed on\nbad_ssl_config",
    repair: "Manual: add the mount, the object or the key, or correct the path. No server is restarted until then.",
};

pub fn missing(subject: &ObjectRef) -> Finding {
    let message =
        "The config names a file that the template does not provide. A pod that starts from it will fail.";
    MISSING
        .at(Severity::Error, subject.clone(), message)
        .repair(Remedy::manual("add the mount or the key, or correct the path"))
}

/// A file whose ConfigMap, Secret or key is gone is reported as that.
pub fn leave_to_references(sheet: &mut Sheet<'_>, subject: &ObjectRef, faults: &mut Faults, gone: &Faults) {
    let before = faults.found.len();
    faults.drop_those_caused_by(gone);
    if faults.found.len() < before {
        leave_to(sheet, &references::MISSING, subject);
    }
}

fn of_set(set: &Set, sheet: &mut Sheet<'_>) -> Result<(), Problem> {
    if set.consul().is_none() || set.replicas == 0 {
        return Ok(());
    }
    let mut faults = faults::files_of_set(set);
    let gone = faults::references(&set.template.layout, &set.sources, faults::is_used);
    leave_to_references(sheet, &set.name, &mut faults, &gone);
    report(sheet, &set.name, &faults, || missing(&set.name))
}
