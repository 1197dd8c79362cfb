use std::collections::BTreeSet;

use super::names;
use super::restart::{self, RestartReason};
use crate::areas::ordering::facts::{Pod, Program, Set};
use crate::areas::ordering::needs::QUORUM_IF_DUE;
use crate::areas::ordering::outdated::{
    Newer, RequiredAction, newer_sources, required_action, stale_pods, unapplied,
};
use crate::areas::ordering::persisted::Persisted;
use crate::audit::{CONSUL, Check, Code, Findings, Remedy, Severity};
use crate::inventory::volumes::Reference;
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
    let is_read =
        |reference: &&Reference| pods.iter().any(|pod| required_action(set, pod, reference).is_some());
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
    let (of_config, of_certificate): (BTreeSet<RequiredAction>, _) = newer
        .iter()
        .map(|one| one.required_action)
        .partition(|required_action| *required_action != RequiredAction::Certificate);
    for &required_action in [of_config.last(), of_certificate.last()].into_iter().flatten() {
        let written = newer.iter().filter(|one| one.required_action == required_action);
        let evidence: BTreeSet<String> = written
            .map(|one| format!("{} was written {} ago", one.source, span(set.age(one.written))))
            .collect();
        let (code, severity, message, remedy) = verdict(set, required_action);
        let message = format!("{message} ({}).", names(&stale_pods(set, &[required_action])?));
        out.find(code.at(severity, set.name.clone(), message).evidence(evidence).repair(remedy));
    }
    Ok(())
}

fn verdict(set: &Set, required_action: RequiredAction) -> (&'static Code, Severity, &'static str, Remedy) {
    match required_action {
        RequiredAction::Restart => (
            &CONFIG,
            if matches!(set.program, Program::Other) { Severity::Info } else { Severity::Warning },
            "The config is newer than the pods, which take it in only when they start",
            restart::remedy(set, RestartReason::Config),
        ),
        RequiredAction::Api => {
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
        RequiredAction::PerhapsRestart => (
            &CONFIG,
            Severity::Info,
            "The servers have reloaded a newer config; a change of ports, TLS or ACL settings still needs a restart",
            restart::remedy(set, RestartReason::Config),
        ),
        RequiredAction::Reload => (
            &CONFIG,
            Severity::Info,
            "The config is newer than the servers, and a reload would take it in",
            reload(set),
        ),
        RequiredAction::Certificate => (
            &CERTIFICATE,
            Severity::Info,
            "The servers still present the certificate that they started with",
            restart::remedy(set, RestartReason::Certificate),
        ),
    }
}
