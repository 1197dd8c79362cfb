use std::time::Duration;

use jiff::Timestamp;

use super::{files, gossip, references, report};
use crate::areas::ordering::facts::{Pod, Set};
use crate::areas::ordering::faults::{self, Fault, Faults};
use crate::audit::{CONSUL, Check, Code, Findings, Remedy, Severity};
use crate::inventory::certificates::Validity;
use crate::inventory::installation::CONTAINER;
use crate::inventory::installation::startup::{Defect, File, Preflight, RpcCertificate};
use crate::model::{Problem, Reading};

/// A certificate that was issued just now may seem to start a moment after the snapshot.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(60);

pub const CHECK: Check<Set> = Check::new(&[&WOULD_FAIL], super::SUBJECTS, run).needs(&[CONSUL]);

pub const WOULD_FAIL: Code = Code {
    name: "ordering/restart-would-fail",
    meaning: "A Consul server that restarts would not start, or could not rejoin: its config does not parse, its \
              certificate does not fit its key, its CA, its name or the date, or the others could not read its gossip. \
              The running servers carry on, so nothing shows until a pod is evicted. A file that is not there at all is \
              `ordering/file-missing`.",
    symptom: "x509: certificate signed by unknown authority\ntls: private key does not match public key\n\
              tls: bad certificate\nencrypt has invalid key\nNo installed keys could decrypt the message",
    repair: "Manual: correct the ConfigMap or Secret. Until then, drain no node and do not reload; this tool restarts no \
             server.",
};

pub fn remedy() -> Remedy {
    Remedy::manual("correct it before any server restarts or reloads")
}

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    let Some(consul) = set.consul().filter(|_| set.replicas > 0) else { return Ok(()) };
    let Some(preflight) = &consul.config.preflight else {
        // The snapshot is older than this check.
        Reading::<()>::Skipped.known().err().into_iter().for_each(|problem| out.unchecked_if_named(problem));
        return Ok(());
    };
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

/// What is wrong in the files that a new server would load. With no `now`, dates are not judged.
pub fn load_faults(set: &Set, now: Option<Timestamp>) -> Faults {
    let Some(preflight) = of(set) else { return Faults::default() };
    let mut faults = Faults { unread: preflight.unread.first().cloned(), ..Faults::default() };
    let mut add = |file: &File, text| faults.add(Fault::new(&file.name, file.source.clone(), text));
    let pods = set.pods().unwrap_or_default();
    // Servers that verify no peers rejoin with any certificate, but their clients do verify. So there a bad
    // certificate counts only if it changed after the servers started.
    let is_tolerated = |files: &[&File]| {
        !preflight.verifies_peers && !pods.is_empty() && pods.iter().all(|pod| runs_with(set, pod, files))
    };
    for error in &preflight.errors {
        let is_harmless = match &error.defect {
            // If a server runs with this file, Consul can parse it even though this tool cannot.
            Defect::InvalidHcl { .. } => pods.iter().any(|pod| runs_with(set, pod, &[&error.file])),
            Defect::Untrusted(ca) => is_tolerated(&[&error.file, ca]),
            _ => false,
        };
        if !is_harmless {
            add(&error.file, error.to_string());
        }
    }
    if let Some((certificate, now)) = preflight.certificate.as_ref().zip(now)
        && let Some(text) = date_fault(certificate, now)
        && !is_tolerated(&[&certificate.file].into_iter().chain(&certificate.ca).collect::<Vec<_>>())
    {
        add(&certificate.file, text);
    }
    faults
}

/// The running servers that cannot have loaded the CA of the certificate: it was made after they started.
pub fn without_new_ca(set: &Set) -> Vec<&Pod> {
    let lacks = |pod: &Pod| {
        let certificate = of(set).filter(|preflight| preflight.verifies_peers)?.certificate.as_ref()?;
        let made = certificate.chains.iter().map(|chain| chain.root_not_before).min()?;
        let loaded = made.min(written(set, certificate.ca.as_ref()?)?);
        let consul = set.consul()?;
        let has_reloaded =
            consul.reloaded.contains(&pod.name) || consul.serves_current_certificate(pod) == Some(true);
        Some(loaded > pod.created.max(*pod.started.get(CONTAINER)?) && !has_reloaded)
    };
    set.pods().unwrap_or_default().iter().filter(|pod| lacks(pod) == Some(true)).collect()
}

pub fn of(set: &Set) -> Option<&Preflight> {
    set.consul()?.config.preflight.as_ref()
}

fn written(set: &Set, file: &File) -> Option<Timestamp> {
    set.sources.get(file.source.as_ref()?).ok()??.written
}

/// Whether the pod is Ready, and started after these files were last written.
fn runs_with(set: &Set, pod: &Pod, files: &[&File]) -> bool {
    let started = pod.started.get(CONTAINER).map_or(pod.created, |started| pod.created.max(*started));
    pod.is_ready && !set.is_old(pod) && files.iter().all(|file| written(set, file) <= Some(started))
}

fn date_fault(certificate: &RpcCertificate, now: Timestamp) -> Option<String> {
    let fault = |validity: Validity| {
        if validity.not_after < now {
            Some(format!("expired at {}", validity.not_after))
        } else {
            let is_early = validity.not_before.duration_since(now).unsigned_abs() > MAX_CLOCK_SKEW;
            (validity.not_before > now && is_early)
                .then(|| format!("is not valid before {}", validity.not_before))
        }
    };
    let file = &certificate.file;
    fault(certificate.validity).map(|fault| format!("{file} {fault}")).or_else(|| {
        let of_each: Option<Vec<String>> =
            certificate.chains.iter().map(|chain| fault(chain.validity)).collect();
        Some(format!("a CA of {file} {}", of_each?.first()?))
    })
}
