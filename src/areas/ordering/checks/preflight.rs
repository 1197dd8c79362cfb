use super::loading::{self, load_faults};
use super::{files, gossip, references, report};
use crate::areas::ordering::facts::Set;
use crate::areas::ordering::faults;
use crate::areas::shared::CONSUL;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::Problem;

pub const CHECK: Check<Set> = Check::new(&[&WOULD_FAIL], super::SUBJECTS, run).needs(&[CONSUL]);

pub const WOULD_FAIL: Code = Code {
    name: "ordering/restart-would-fail",
    meaning: "A Consul server that restarts would not start, or could not rejoin: its config does not parse, its \
              certificate does not fit its key, its CA, its name or the date, or the others could not read its gossip. \
              The running servers carry on, so nothing shows until a pod is evicted. A file that is not there at all is \
              `ordering/file-missing`. \
              Name constraints are not judged. A note says so for what cannot be proved: files that Vault injects, P-521, \
              ECDSA with SHA-512, and RSA keys outside 2048 to 4096 bits.",
    symptom: "x509: certificate signed by unknown authority\ntls: private key does not match public key\n\
              tls: bad certificate\nencrypt has invalid key\nNo installed keys could decrypt the message",
    repair: "Manual: correct the ConfigMap or Secret. Until then, drain no node and do not reload; this tool restarts no \
             server.",
};

pub fn remedy() -> Remedy {
    Remedy::manual("correct it before any server restarts or reloads")
}

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    let Some(preflight) = loading::of(set).filter(|_| set.replicas > 0) else { return Ok(()) };
    for problem in &preflight.unread {
        out.unchecked(Some(set.name.clone()), problem.clone());
    }
    if !preflight.unproved.is_empty() {
        let doubts = preflight.unproved.iter().map(String::as_str).collect::<Vec<_>>().join("; ");
        out.note(format!("Not proved for a restart of {}: {doubts}.", set.name.in_full()));
    }
    let (mut faults, missing) =
        (load_faults(set, Some(set.read_at)).and(gossip::join_faults(set)), faults::of_set(set));
    let message = "A server that restarts would not come back. Those that are running carry on until then.";
    let finding = WOULD_FAIL.at(Severity::Error, set.name.clone(), message).repair(remedy());
    if faults.found.is_empty() && !missing.found.is_empty() {
        return report(out, &set.name, &missing, || {
            finding.part_of(&references::MISSING, &set.name).part_of(&files::MISSING, &set.name)
        });
    }
    faults.unread = faults.unread.or(missing.unread);
    report(out, &set.name, &faults, || finding)
}
