use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::names;
use super::reload::{self, ReloadReason};
use super::restart::{self, RestartReason};
use super::unapplied::{instead_of_restart, newer_persisted, unread_sources};
use crate::areas::ordering::config::keys::AppliedBy;
use crate::areas::ordering::facts::{Program, Set, SetPod};
use crate::areas::ordering::needs::{APPLIED, QUORUM_IF_DUE};
use crate::areas::ordering::outdated::{
    Newer, RequiredAction, comparison, differences, is_left_to_the_program, is_seen, newer_sources,
    rewritten, stale_pods,
};
use crate::areas::ordering::persisted::Persisted;
use crate::areas::shared::{CONSUL, SOUND_CERTIFICATE};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::inventory::volumes::KUBELET_DELAY;
use crate::model::text::{some_of, span};
use crate::model::{Command, Grace, ObjectRef, Problem};

/// Helm writes a ConfigMap some moments before the StatefulSet that has its checksum.
const ROLLOUT_DELAY: Duration = Duration::from_secs(30);

pub const CHECK: Check<Set> =
    Check::new(&[&CONFIG, &CERTIFICATE], super::SUBJECTS, run).needs(&[CONSUL, APPLIED, QUORUM_IF_DUE]);

pub const CONFIG: Code = Code {
    name: "ordering/config-stale",
    meaning: "A ConfigMap or Secret was written after the pods started, and they have not taken it in: it is a variable, a \
              `subPath` mount, or config of Consul's servers. Those are judged by the config that they report. Otherwise \
              only the time of the write is known, so a new label or an unrelated key can look the same. It is a warning \
              where Consul or EMQX needs a restart, a reload has failed or a password may have changed, and otherwise `info`: \
 as for a mounted ConfigMap with no checksum or reloader, which the program may or may not reload. \
              Servers with `auto_reload_config` get 100 s, and a set with the chart's checksum 30 s. Before 1.14.10, 1.15.6 \
              and 1.16.2, Consul reports the config of its start, and from then on what its last reload read; a note names \
              what cannot be seen.",
    symptom: "",
    repair: "Opt-in: reload Consul's servers one at a time, where that is enough. Otherwise evict the pods one at a time. \
             Consul's leader goes last, each step waits for a margin of quorum, and nothing is restarted if a new pod might \
             not come back: as where a pod with claims takes a password from that Secret, or a server would lose \
             its token. Manual for what Consul keeps a copy of, which a restart does not apply: the gossip key, \
             persisted tokens, autopilot, bootstrap config entries and the Connect CA.",
};

pub const CERTIFICATE: Code = Code {
    name: "ordering/certificate-stale",
    meaning: "Consul's servers present another certificate than the one in their Secret, as the TLS handshake shows. The \
              chart issues a new one at every upgrade and reloads nothing, so this is `info`.",
    symptom: "x509: certificate has expired or is not yet valid",
    repair: "Opt-in: reload one server at a time, and check what it serves. A restart that keeps quorum where the config \
             needs one too, or the API does not use that certificate. Manual if the served one fails verification.",
};

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    let mut unread = unread_sources(set)?;
    unread.extend(restart::unread_log(set).cloned());
    let newer: Vec<Newer<'_>> = set.pods()?.iter().flat_map(|pod| newer_sources(set, pod)).collect();
    if let Some(finding) = newer_mounted_config(set).filter(|_| newer.is_empty()) {
        out.find(finding);
    } else if newer.is_empty() && unread.is_empty() {
        out.pass(&set.name);
    }
    for problem in unread {
        out.unchecked(Some(set.name.clone()), problem);
    }
    let (of_config, of_certificate): (BTreeSet<RequiredAction>, _) = newer
        .iter()
        .map(|one| one.required_action)
        .partition(|required_action| *required_action != RequiredAction::Certificate);
    if of_config.is_empty() {
        out.concerning(&[&CONFIG], |out| {
            note_unproved(set, out);
            Ok(())
        });
    }
    for &action in [of_config.last(), of_certificate.last()].into_iter().flatten() {
        let newer: Vec<&Newer<'_>> = newer.iter().filter(|one| one.required_action == action).collect();
        out.find(finding(set, action, &newer)?);
    }
    Ok(())
}

/// The finding for an unknown program, which may or may not have reloaded a mounted ConfigMap.
fn newer_mounted_config(set: &Set) -> Option<Finding> {
    let (mut pods, mut writes) = (BTreeSet::new(), BTreeSet::new());
    // During a rollout, the pods are being restarted anyway.
    for pod in set.pods.found().filter(|all| !all.iter().any(|pod| set.is_old(pod)))? {
        for (reference, written) in
            rewritten(set, pod).into_iter().filter(|(reference, _)| is_left_to_the_program(set, reference))
        {
            pods.insert(&pod.name);
            writes.insert(format!("{} was written {} ago", reference.source, span(set.age(written))));
        }
    }
    pods.first()?;
    let message = format!(
        "A mounted ConfigMap is newer than {}, and is in force only if the program reloads it.",
        some_of(pods)
    );
    let remedy = Remedy::manual("if it does not, restart the pods")
        .command(Command::kubectl(&["rollout", "restart"]).object(&set.name));
    Some(CONFIG.at(Severity::Info, set.name.clone(), message).evidence(writes).repair(remedy))
}

fn finding(set: &Set, action: RequiredAction, newer: &[&Newer<'_>]) -> Result<Finding, Problem> {
    let (pods, failed) = (stale_pods(set, &[action])?, restart::failed_reloads(set));
    let (code, severity, message, remedy) =
        verdict(set, action, pods.iter().all(|pod| is_seen(set, pod, action)));
    let age = newer.iter().map(|one| set.age(one.written)).max().unwrap_or_default();
    let has_failed = code == &CONFIG && !failed.is_empty();
    let severity = if has_failed { Severity::Warning } else { severity };
    let writes: BTreeSet<String> = newer
        .iter()
        .map(|one| format!("{} was written {} ago", one.source, span(set.age(one.written))))
        .collect();
    let failure =
        (!failed.is_empty()).then(|| format!("the log of {} shows a failed reload since", names(&failed)));
    let finding = code.at(severity, set.name.clone(), format!("{message} ({}).", names(&pods)));
    let finding = if code == &CERTIFICATE { finding.part_of(SOUND_CERTIFICATE, &set.name) } else { finding };
    Ok(finding
        .evidence(writes.into_iter().chain(observations(set, action, &pods)).chain(failure))
        .repair(remedy)
        .passing(
            on_its_way(set, action, age).only_if(!has_failed),
            "the servers to get a change that was just made",
        ))
}

/// The servers may yet get a write with no help: by Helm's rollout, or by their own reload.
fn on_its_way(set: &Set, action: RequiredAction, age: Duration) -> Grace {
    let Some(config) = set.consul().map(|consul| &consul.config) else { return Grace::NONE };
    let by_helm =
        Grace::new(age, ROLLOUT_DELAY).only_if(config.has_checksum && action != RequiredAction::Certificate);
    by_helm
        .or(Grace::new(age, KUBELET_DELAY).only_if(config.reloads_itself && action <= RequiredAction::Reload))
}

/// What the servers serve or report, or why that is not known. Servers that agree share a line.
fn observations(set: &Set, action: RequiredAction, pods: &[&SetPod]) -> Vec<String> {
    let observe = |pod: &SetPod| {
        let applied = set.applied(pod)?;
        if action == RequiredAction::Certificate && is_seen(set, pod, action) {
            let validity = applied.certificate.found()?.leaf.validity;
            return Some(format!(
                "the served one is valid from {} to {}",
                validity.not_before, validity.not_after
            ));
        }
        let Some(comparison) = applied.config.found().filter(|_| action != RequiredAction::Certificate)
        else {
            return Some(format!("not asked, since {}", applied.unread()?.reason));
        };
        let newer = newer_sources(set, pod);
        let (certain, unknown): (Vec<_>, Vec<_>) =
            newer.iter().flat_map(|one| differences(comparison, one.source)).partition(|one| one.is_certain);
        let lists = [("not in force", certain), ("not reported", unknown)].into_iter();
        let lists = lists.filter(|(_, list)| !list.is_empty()).map(|(label, list)| {
            format!("{label}: {}", some_of(list.iter().map(|one| &one.key).collect::<BTreeSet<_>>()))
        });
        Some(lists.collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
    };
    let mut by_text: BTreeMap<String, Vec<&SetPod>> = BTreeMap::new();
    for (pod, text) in pods.iter().filter_map(|pod| Some((pod, observe(pod)?))) {
        by_text.entry(text).or_default().push(pod);
    }
    by_text.into_iter().map(|(text, pods)| format!("{text} ({})", names(&pods))).collect()
}

/// Says what the servers' report cannot prove of a newer config that agrees with it.
fn note_unproved(set: &Set, out: &mut Findings) {
    let Some(consul) = set.consul() else { return };
    let (mut sources, mut keys, mut follows_reloads) =
        (BTreeSet::<&ObjectRef>::new(), BTreeSet::new(), false);
    for pod in set.pods.items() {
        let Some(comparison) = comparison(consul, pod) else { continue };
        let loads = rewritten(set, pod)
            .into_iter()
            .filter_map(|(reference, _)| consul.config.loaded(&reference.source));
        for loaded in loads {
            let unknown = differences(comparison, &loaded.source).filter(|one| {
                !one.is_certain
                    && (one.applied_by != AppliedBy::Reload || !consul.reloaded.contains(&pod.name))
            });
            keys.extend(unknown.map(|one| &one.key));
            sources.insert(&loaded.source);
            follows_reloads |= comparison.follows_reloads && loaded.needs_restart && !loaded.is_fixed;
        }
    }
    if sources.is_empty() {
        return;
    }
    let gaps = [
        (!keys.is_empty()).then(|| format!("whether they have applied {}", some_of(keys))),
        follows_reloads.then(|| "a setting that a reload has read and only a restart applies".to_owned()),
        Some("most settings that were removed".to_owned()),
    ];
    out.note(format!(
        "The servers of {} are older than {}, and report no difference. Their report does not show {}.",
        set.name.in_full(),
        some_of(sources.iter().map(ToString::to_string)),
        gaps.into_iter().flatten().collect::<Vec<_>>().join(", nor ")
    ));
}

fn verdict(
    set: &Set,
    action: RequiredAction,
    is_seen: bool,
) -> (&'static Code, Severity, &'static str, Remedy) {
    match action {
        RequiredAction::Restart => (
            &CONFIG,
            if matches!(set.program, Program::Other) && restart::changed_password(set).is_none() {
                Severity::Info
            } else {
                Severity::Warning
            },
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
            "The config is newer than the servers, and a setting that only a restart applies may have changed",
            restart::remedy(set, RestartReason::Config),
        ),
        RequiredAction::Reload => (
            &CONFIG,
            Severity::Info,
            "The config is newer than the servers, and a reload would take it in",
            reload::remedy(set, ReloadReason::Config),
        ),
        RequiredAction::Certificate => (
            &CERTIFICATE,
            Severity::Info,
            if is_seen {
                "The servers present another certificate than the one in their Secret"
            } else {
                "The certificate is newer than the servers, which may still present the one that they started with"
            },
            reload::remedy(set, ReloadReason::Certificate),
        ),
    }
}
