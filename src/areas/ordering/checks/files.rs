use super::{leave_to, references, report};
use crate::areas::ordering::facts::Set;
use crate::areas::ordering::faults::{self, Faults};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::model::{ObjectRef, Problem};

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
pub fn leave_to_references(out: &mut Findings<'_>, subject: &ObjectRef, faults: &mut Faults, gone: &Faults) {
    let before = faults.found.len();
    faults.drop_those_caused_by(gone);
    if faults.found.len() < before {
        leave_to(out, &references::MISSING, subject);
    }
}

fn of_set(set: &Set, out: &mut Findings<'_>) -> Result<(), Problem> {
    if set.consul().is_none() || set.replicas == 0 {
        return Ok(());
    }
    let mut faults = faults::files_of_set(set);
    let gone = faults::references(&set.template.layout, &set.sources, faults::is_used);
    leave_to_references(out, &set.name, &mut faults, &gone);
    report(out, &set.name, &faults, || missing(&set.name))
}
