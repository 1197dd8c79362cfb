//! What would keep a Consul server from loading its files.

use jiff::Timestamp;

use crate::areas::ordering::facts::{Set, SetPod};
use crate::areas::ordering::faults::{Fault, Faults};
use crate::consul::CONTAINER;
use crate::consul::config::{Defect, File, Preflight, RpcCertificate};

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
pub fn without_new_ca(set: &Set) -> Vec<&SetPod> {
    let lacks = |pod: &SetPod| {
        let certificate = of(set).filter(|preflight| preflight.verifies_peers)?.certificate.as_ref()?;
        let made = certificate.chains.iter().map(|chain| chain.root_not_before).min()?;
        let loaded = made.min(written(set, certificate.ca.as_ref()?)?);
        let consul = set.consul()?;
        let has_reloaded =
            consul.reloaded.contains(&pod.name) || consul.serves_current_certificate(pod) == Some(true);
        Some(loaded > pod.created.max(*pod.started.get(CONTAINER)?) && !has_reloaded)
    };
    set.pods.items().filter(|pod| lacks(pod) == Some(true)).collect()
}

pub fn of(set: &Set) -> Option<&Preflight> {
    set.consul()?.config.preflight.as_ref()
}

fn written(set: &Set, file: &File) -> Option<Timestamp> {
    set.sources.written(file.source.as_ref()?)
}

/// Whether the pod is Ready, and started after these files were last written.
fn runs_with(set: &Set, pod: &SetPod, files: &[&File]) -> bool {
    let started = pod.last_start(CONTAINER);
    pod.is_ready && !set.is_old(pod) && files.iter().all(|file| written(set, file) <= Some(started))
}

fn date_fault(certificate: &RpcCertificate, now: Timestamp) -> Option<String> {
    let file = &certificate.file;
    certificate.validity.fault(now).map(|fault| format!("{file} {fault}")).or_else(|| {
        let of_each: Option<Vec<String>> =
            certificate.chains.iter().map(|chain| chain.validity.fault(now)).collect();
        Some(format!("a CA of {file} {}", of_each?.first()?))
    })
}
