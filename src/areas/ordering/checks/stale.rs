use std::collections::BTreeSet;

use jiff::Timestamp;

use super::names;
use super::restart::{self, Cause};
use crate::areas::ordering::facts::{Consul, Pod, Program, Set};
use crate::areas::ordering::gossip::KeyState;
use crate::areas::ordering::needs::QUORUM_IF_DUE;
use crate::areas::ordering::persisted::Persisted;
use crate::audit::{CONSUL, Check, Code, Findings, Remedy, Severity};
use crate::inventory::installation::CONTAINER;
use crate::inventory::volumes::{Reference, Via};
use crate::model::text::span;
use crate::model::{Command, Kind, ObjectRef, Problem, consul_command_in};

pub const CHECK: Check<Set> =
    Check::new(&[&CONFIG, &CERTIFICATE], super::SUBJECTS, run).needs(&[CONSUL, QUORUM_IF_DUE]);

pub const CONFIG: Code = Code {
    name: "ordering/config-stale",
    meaning: "A ConfigMap or Secret was written after the pods started, and they cannot take it in: it is a variable, a \
              `subPath` mount, or config of Consul's servers. The API keeps only the time of a manager's last write, so \
              a new label or an unrelated key can look the same. It is a warning for Consul and EMQX, and otherwise \
              `info`, as it is once Consul has reloaded.",
    symptom: "",
    repair: "Opt-in: evict the pods one at a time. Consul's leader goes last, each step waits for a margin of quorum, \
             and nothing is restarted if a new pod might not come back. Manual for what Consul keeps a copy of, which a \
             restart does not apply: the gossip key, persisted tokens, autopilot, bootstrap config entries and the \
             Connect CA.",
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
    /// Consul prefers its own copy of all that the source gives it, so no restart helps.
    Api,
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
    if let Some(consul) = set.consul().filter(|_| is_consul_config(set, reference)) {
        let is_key = consul.config.gossip_key.as_ref().is_some_and(|key| key.source == *source);
        let is_all_persisted =
            consul.config.persisted.iter().any(|one| one.source == *source && !one.is_mixed);
        match consul.key_state.found().filter(|_| is_key) {
            // There is no keyring yet to win over the key.
            Some(KeyState::NotEncrypted) => return Some(Need::Restart),
            // The new key explains the write, and has a finding of its own.
            Some(KeyState::Missing | KeyState::NotPrimary) => return None,
            _ if is_all_persisted => return unapplied(consul, pod, source).next().map(|_| Need::Api),
            _ => {}
        }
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

fn is_consul_config(set: &Set, reference: &Reference) -> bool {
    let mut loads = set.consul().into_iter().flat_map(|consul| &consul.config.loads);
    reference.container.as_deref() == Some(CONTAINER)
        && (reference.via == Via::Env || loads.any(|loaded| loaded.source == reference.source))
}

/// The persisted settings in this source, but for those that the server is known to have taken in.
pub fn unapplied(consul: &Consul, pod: &Pod, source: &ObjectRef) -> impl Iterator<Item = Persisted> {
    let sources = consul.config.persisted.iter().filter(move |one| one.source == *source);
    sources.flat_map(|one| one.settings.iter().copied()).filter(|setting| match setting {
        Persisted::GossipKey => matches!(consul.key_state.found(), None | Some(KeyState::Denied)),
        Persisted::AgentToken => !consul.token_assigned.contains(&pod.name),
        Persisted::Autopilot | Persisted::ConfigEntries | Persisted::ConnectCa => true,
    })
}

/// The persisted settings that may have changed since the servers started.
pub fn newer_persisted(set: &Set) -> BTreeSet<Persisted> {
    let Some(consul) = set.consul() else { return BTreeSet::new() };
    let of_pod =
        |pod| newer_sources(set, pod).into_iter().flat_map(move |newer| unapplied(consul, pod, newer.source));
    set.pods().unwrap_or_default().iter().flat_map(of_pod).collect()
}

pub fn instead_of_restart(set: &Set, settings: &BTreeSet<Persisted>) -> Remedy {
    let commands =
        settings.iter().filter_map(|setting| Some(consul_command_in(&set.name, setting.show_arguments()?)));
    let remedy = Remedy::manual("make the change through Consul's API, since a restart would not apply it");
    commands.fold(remedy.steps(settings.iter().map(|setting| setting.instead())), Remedy::command)
}

fn on_each_server(set: &Set, arguments: &[&str]) -> Vec<Command> {
    let name = |pod: &Pod| ObjectRef { kind: Kind::Pod, name: pod.name.clone(), ..set.name.clone() };
    set.pods().unwrap_or_default().iter().map(|pod| consul_command_in(&name(pod), arguments)).collect()
}

/// A reload also loads the certificate, so it has the same preconditions as a restart.
fn reload(set: &Set) -> Remedy {
    if let Some(fault) = restart::start_faults(set).lines().next() {
        return Remedy::manual(format!("do not reload while {fault}"));
    }
    let remedy = Remedy::manual("reload each server").steps(restart::left_unapplied(set));
    on_each_server(set, &["reload"]).into_iter().fold(remedy, Remedy::command)
}

/// The errors of the sources that could not be read, and so may be newer than the pods.
pub fn unread_sources(set: &Set) -> Result<Vec<Problem>, Problem> {
    let pods = set.pods()?;
    let is_read = |reference: &&Reference| pods.iter().any(|pod| need(set, pod, reference).is_some());
    let watched = set.template.layout.references.iter().filter(is_read);
    Ok(watched.filter_map(|reference| set.sources.get(&reference.source).err()).collect())
}

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    let unread = unread_sources(set)?;
    let newer: Vec<Newer<'_>> = set.pods()?.iter().flat_map(|pod| newer_sources(set, pod)).collect();
    if newer.is_empty() && unread.is_empty() {
        out.pass(&set.name);
    }
    for problem in unread {
        out.unchecked(Some(set.name.clone()), problem);
    }
    let (of_config, of_certificate): (BTreeSet<Need>, _) =
        newer.iter().map(|one| one.need).partition(|need| *need != Need::Certificate);
    for &need in [of_config.last(), of_certificate.last()].into_iter().flatten() {
        let written = newer.iter().filter(|one| one.need == need);
        let evidence: BTreeSet<String> = written
            .map(|one| format!("{} was written {} ago", one.source, span(set.age(one.written))))
            .collect();
        let (code, severity, message, remedy) = verdict(set, need);
        let message = format!("{message} ({}).", names(&pods(set, &[need])?));
        out.find(code.at(severity, set.name.clone(), message).evidence(evidence).repair(remedy));
    }
    Ok(())
}

fn verdict(set: &Set, need: Need) -> (&'static Code, Severity, &'static str, Remedy) {
    match need {
        Need::Restart => (
            &CONFIG,
            if matches!(set.program, Program::Other) { Severity::Info } else { Severity::Warning },
            "The config is newer than the pods, which take it in only when they start",
            restart::remedy(set, Cause::Config),
        ),
        Need::Api => {
            let settings = newer_persisted(set);
            // For the other settings nothing shows that they were applied, so a warning could never be cleared.
            let can_end =
                settings.contains(&Persisted::GossipKey) || settings.contains(&Persisted::AgentToken);
            (
                &CONFIG,
                if can_end { Severity::Warning } else { Severity::Info },
                "The config is newer than the servers, which prefer their own copy of these settings",
                instead_of_restart(set, &settings),
            )
        }
        Need::PerhapsRestart => (
            &CONFIG,
            Severity::Info,
            "The servers have reloaded a newer config; a change of ports, TLS or ACL settings still needs a restart",
            restart::remedy(set, Cause::Config),
        ),
        Need::Reload => (
            &CONFIG,
            Severity::Info,
            "The config is newer than the servers, and a reload would take it in",
            reload(set),
        ),
        Need::Certificate => (
            &CERTIFICATE,
            Severity::Info,
            "The servers still present the certificate that they started with",
            restart::remedy(set, Cause::Certificate),
        ),
    }
}
