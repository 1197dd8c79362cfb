use jiff::Timestamp;

use super::names;
use super::restart::{self, Cause};
use crate::areas::ordering::facts::{Pod, Program, Set};
use crate::audit::{Check, Code, Remedy, Severity, Sheet};
use crate::client::Problem;
use crate::client::kube::ObjectRef;
use crate::term::text::span;
use crate::volumes::{Reference, Via};

pub const CHECK: Check<Set> = Check { codes: &[&CONFIG, &CERTIFICATE], run };

pub const CONFIG: Code = Code {
    name: "ordering/config-stale",
    meaning: "A ConfigMap or Secret was written after the pods started, and they cannot take it in: it is a variable, a \
              `subPath` mount, or config of Consul's servers. The API keeps only the time of a manager's last write, so \
              a new label or an unrelated key can look the same. It is a warning for Consul and EMQX, and otherwise \
              `info`, as it is once Consul has reloaded.",
    symptom: "",
    repair: "Opt-in: evict the pods one at a time. Consul's leader goes last, each step waits for a margin of quorum, \
             and nothing is restarted if the config could not boot.",
};

pub const CERTIFICATE: Code = Code {
    name: "ordering/certificate-stale",
    meaning: "The certificate of Consul's servers was written after they started. The chart issues a new one at every \
              upgrade and restarts nothing, so this is `info` until the old one nears its end.",
    symptom: "x509: certificate has expired or is not yet valid",
    repair: "Run `consul reload` on each server; or opt-in, a restart that keeps quorum.",
};

/// Something that a pod has read, and that has been written since.
pub struct Newer<'a> {
    pub source: &'a ObjectRef,
    pub written: Timestamp,
    pub need: Need,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Certificate,
    Reload,
    /// Consul has reloaded it, which leaves only keys that a reload does not take in.
    PerhapsRestart,
    Restart,
}

pub fn newer_sources<'a>(set: &'a Set, pod: &Pod) -> Vec<Newer<'a>> {
    if set.has_reloader || set.is_old(pod) || pod.is_terminating {
        return Vec::new();
    }
    let newer = set.template.layout.references.iter().filter_map(|reference| {
        let written = set.sources.get(&reference.source).ok()??.written?;
        let started = *pod.started.get(reference.container.as_ref()?)?;
        // The pod's creation is by the API server's clock, so a node whose clock is behind raises no alarm.
        let need = need(set, pod, reference).filter(|_| written > started.max(pod.created))?;
        Some(Newer { source: &reference.source, written, need })
    });
    newer.collect()
}

pub fn need(set: &Set, pod: &Pod, reference: &Reference) -> Option<Need> {
    let source = &reference.source;
    let is_pushed =
        set.generation().is_some_and(|generation| source.name == format!("{}-configs", generation.instance));
    if is_pushed || source.name == "kube-root-ca.crt" {
        return None;
    }
    if matches!(reference.via, Via::Env | Via::SubPath) {
        return Some(Need::Restart);
    }
    // A folder follows its source, and an unknown program may well watch it.
    let consul = set.consul().filter(|_| reference.via == Via::Folder)?;
    let has_reloaded = consul.reloaded.contains(&pod.name);
    match consul.config.loads.iter().find(|loaded| loaded.source == *source) {
        Some(loaded) if loaded.is_fixed || (loaded.needs_restart && !has_reloaded) => Some(Need::Restart),
        Some(loaded) if loaded.needs_restart => Some(Need::PerhapsRestart),
        _ if has_reloaded => None,
        Some(_) => Some(Need::Reload),
        None => consul.config.certificates.contains(source).then_some(Need::Certificate),
    }
}

/// The pods that have one of these needs.
pub fn pods<'a>(set: &'a Set, needs: &[Need]) -> Result<Vec<&'a Pod>, Problem> {
    Ok(set
        .pods()?
        .iter()
        .filter(|pod| newer_sources(set, pod).iter().any(|newer| needs.contains(&newer.need)))
        .collect())
}

fn run(set: &Set, sheet: &mut Sheet<'_>) -> Result<(), Problem> {
    let all = set.pods()?;
    let is_read = |reference: &&Reference| all.iter().any(|pod| need(set, pod, reference).is_some());
    let mut watched = set.template.layout.references.iter().filter(is_read);
    let unread = watched.try_for_each(|reference| set.sources.get(&reference.source).map(drop));
    let mut newer: Vec<Newer<'_>> = all.iter().flat_map(|pod| newer_sources(set, pod)).collect();
    newer.retain(|one| {
        sheet.selection.wants(if one.need == Need::Certificate { &CERTIFICATE } else { &CONFIG })
    });
    let Some(need) = newer.iter().map(|one| one.need).max() else {
        return unread.map(|()| sheet.pass(&set.name));
    };
    let stale = names(&pods(set, &[need])?);
    let known = if matches!(set.program, Program::Other) { Severity::Info } else { Severity::Warning };
    let (code, severity, message, remedy) = match need {
        Need::Restart => (
            &CONFIG,
            known,
            "The config is newer than the pods, which take it in only when they start",
            restart::remedy(set, Cause::Config),
        ),
        Need::PerhapsRestart => (
            &CONFIG,
            Severity::Info,
            "The servers have reloaded a newer config; a change of ports, TLS or ACL settings still needs a restart",
            restart::remedy(set, Cause::Config),
        ),
        Need::Reload => (
            &CONFIG,
            Severity::Info,
            "The config is newer than the servers, and a reload would take all of it in",
            Remedy::manual("run `consul reload` on each"),
        ),
        Need::Certificate => (
            &CERTIFICATE,
            Severity::Info,
            "The servers still present the certificate that they started with",
            restart::remedy(set, Cause::Certificate),
        ),
    };
    let evidence = newer
        .iter()
        .filter(|one| one.need == need)
        .map(|one| format!("{} was written {} ago", one.source, span(set.age(one.written))));
    let evidence: std::collections::BTreeSet<String> = evidence.collect();
    sheet.find(
        code.at(severity, set.name.clone(), format!("{message} ({stale})."))
            .evidence(evidence)
            .repair(remedy),
    );
    unread
}
