//! The new config and the accepted one, each against the new template and the running pods.

use std::collections::BTreeSet;

use super::{WorkloadChange, WorkloadFacts, fields, immutable};
use crate::areas::ordering::checks::{
    SUBJECTS, files, held, loading, missing_files, preflight, references, report, stale, unapplied,
};
use crate::areas::ordering::emqx::checks::files::unknown;
use crate::areas::ordering::emqx::checks::{ahead, behind, stall, unpushed};
use crate::areas::ordering::emqx::faults::{files_of_emqx, unknown_files};
use crate::areas::ordering::facts::{Program, Set, Strategy};
use crate::areas::ordering::faults::{self, Fault, Faults};
use crate::areas::ordering::outdated::{self, RequiredAction};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::inventory::volumes::{Absence, ROOT_CA};
use crate::model::{Kind, Problem, ProblemKind};

pub const CHECKS: &[Check<WorkloadChange>] = &[
    Check::new(&[&references::MISSING], SUBJECTS, references),
    Check::new(&[&VOLUME_MISSING], SUBJECTS, volumes),
    Check::new(&[&files::MISSING], SUBJECTS, files),
    Check::new(&[&preflight::WOULD_FAIL], SUBJECTS, would_not_load),
    Check::new(&[&ahead::AHEAD], SUBJECTS, ahead),
    Check::new(&[&behind::BEHIND], SUBJECTS, behind),
    Check::new(&[&unpushed::NOT_PUSHED], SUBJECTS, not_pushed),
    Check::new(&[&PASSWORD], SUBJECTS, password),
    Check::new(&[&stale::CONFIG], SUBJECTS, not_rolled_out),
    Check::new(&[&held::PARTITION, &held::ON_DELETE], SUBJECTS, held_back),
    Check::new(&[&held::INIT_OMITTED], SUBJECTS, init_omitted),
    Check::new(&[&immutable::IMMUTABLE], SUBJECTS, immutable::run),
    Check::new(&[&fields::EXPORTED], SUBJECTS, fields::exported),
];

const VOLUME_MISSING: Code = Code {
    name: "ordering/volume-missing",
    meaning: "With `doctor -f`: a mount names no volume. The API server accepts that in an EMQX resource, and its operator \
              then fails to make the set.",
    symptom: "volumeMounts[0].name: Not found",
    repair: "Manual: add the volume, or correct the name.",
};

const PASSWORD: Code = Code {
    name: "ordering/password-changed",
    meaning: "With `doctor -f`: a password changes that a StatefulSet with claims takes from a Secret. Most databases keep their first one \
              in their data, so the pods fail at their next start. A chart that makes a random password gives a new one in each render.",
    symptom: "password authentication failed for user",
    repair: "Manual: keep the password, by a fixed value or an existing Secret; or change it in the application first.",
};

fn password(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let found = change.passwords.iter().map(|(secret, key)| {
        Fault::new(key, Some(secret.clone()), format!("the key {key} of {secret} changes"))
    });
    let finding = change.finding(
        &PASSWORD,
        Severity::Warning,
        "A password of a set with claims changes, and its data may keep the old one.",
    );
    change.report(out, &Faults { found: found.collect(), unread: None }, || {
        finding.repair(Remedy::manual("keep the password, or change it in the application first"))
    })
}

fn safe_order() -> Remedy {
    Remedy::manual("apply it in this order").steps([
        "ConfigMaps and Secrets, additions only.",
        "The template, with the old mounts and the new, and the config unchanged.",
        "Wait until no old pod is left.",
        "The config. Confirm that it is accepted, or reload or restart.",
        "Remove the old mounts, and then the old objects.",
    ])
}

impl WorkloadChange {
    /// The faults after the apply. With `--base`, those that the base has too are left out.
    fn brought_in(&self, find: impl Fn(&WorkloadFacts) -> Faults) -> Faults {
        let old = self.before.as_ref().filter(|_| self.is_offline).map(&find).unwrap_or_default();
        without(find(&self.after), &old)
    }

    pub(super) fn report(
        &self,
        out: &mut Findings,
        faults: &Faults,
        finding: impl FnOnce() -> Finding,
    ) -> Result<(), Problem> {
        let location =
            faults.found.first().and_then(|fault| self.locate(fault.source.as_ref(), &fault.about));
        report(out, &self.name, faults, || Finding { location, ..finding() })
    }

    pub(super) fn finding(&self, code: &'static Code, severity: Severity, message: &str) -> Finding {
        code.at(severity, self.name.clone(), message)
    }

    fn sets(&self) -> Option<(&Set, &Set)> {
        match (&self.before, &self.after) {
            (Some(WorkloadFacts::Set(before)), WorkloadFacts::Set(after)) => Some((before, after)),
            _ => None,
        }
    }
}

/// The faults in `new` that `old` does not have too.
fn without(mut new: Faults, old: &Faults) -> Faults {
    new.found.retain(|fault| {
        !old.found.iter().any(|known| (&known.about, &known.source) == (&fault.about, &fault.source))
    });
    // A document that could not be parsed before may now fail at another line.
    let is_known = |problem: &Problem| {
        old.unread.as_ref().is_some_and(|old| {
            old == problem || (matches!(old.kind, ProblemKind::Unparsed(_)) && old.kind == problem.kind)
        })
    };
    Faults { unread: new.unread.filter(|problem| !is_known(problem)), ..new }
}

fn missing_references(workload: &WorkloadFacts) -> Faults {
    workload.layouts().map(|layout| faults::required_references(layout, workload.sources())).collect()
}

fn references(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let faults = change.brought_in(missing_references);
    if !faults.found.is_empty() {
        let remedy = Remedy::manual("add it to the apply, or keep it until nothing uses it");
        let may_be_made = |fault: &Fault| matches!(&fault.absence, Some(Absence::Source(secret)) if change.apply.hooks.may_make(secret));
        let (severity, message) = if faults.found.iter().all(may_be_made) {
            (
                Severity::Warning,
                "The template needs a Secret that does not exist. Unless a hook of this apply makes it, no new pod could start.",
            )
        } else {
            (
                Severity::Error,
                "The template would need something that does not exist, so no new pod could start.",
            )
        };
        return change
            .report(out, &faults, || change.finding(&references::MISSING, severity, message).repair(remedy));
    }
    let lost =
        without(lost_to_pods(&change.after), &change.before.as_ref().map(lost_to_pods).unwrap_or_default());
    if !lost.found.is_empty() {
        let message = "The apply takes away what the running pods use. One that restarts before it is replaced would fail.";
        let finding = change.finding(&references::MISSING, Severity::Warning, message).repair(safe_order());
        change.report(out, &lost, || finding.part_of(&behind::BEHIND, &change.name))?;
        if dropped(change).found.is_empty() {
            return Ok(());
        }
    }
    let empty = change.brought_in(|workload| {
        workload.layouts().map(|layout| faults::sub_path_keys(layout, workload.sources())).collect()
    });
    if !empty.found.is_empty() {
        let finding = change.finding(
            &references::MISSING,
            Severity::Warning,
            "A subPath would name no key, and give an empty folder in place of that file.",
        );
        return change
            .report(out, &empty, || finding.repair(Remedy::manual("add the key, or correct the subPath")));
    }
    let message = "The template needs a ConfigMap that is in neither render. Unless it is made elsewhere, no new pod could start.";
    let finding = || {
        change
            .finding(&references::MISSING, Severity::Warning, message)
            .repair(Remedy::manual("check its name"))
    };
    change.report(out, &faults.and(change.brought_in(|workload| unseen(change, workload))), finding)
}

/// What the running pods refer to and does not exist.
fn lost_to_pods(workload: &WorkloadFacts) -> Faults {
    let sets = match workload {
        WorkloadFacts::Set(set) => std::slice::from_ref(set.as_ref()),
        WorkloadFacts::Emqx(emqx) => emqx.sets().unwrap_or_default(),
    };
    let pods = sets.iter().flat_map(|set| set.pods.items().map(move |pod| (set, pod)));
    pods.map(|(set, pod)| faults::required_references(&set.template_of(pod).layout, &set.sources)).collect()
}

/// The required ConfigMaps that are in neither render. Secrets are not reported, since they are often made elsewhere.
fn unseen(change: &WorkloadChange, workload: &WorkloadFacts) -> Faults {
    let required =
        workload.layouts().flat_map(|layout| &layout.references).filter(|reference| !reference.optional);
    let maps = required
        .map(|reference| &reference.source)
        .filter(|source| source.kind == Kind::ConfigMap && source.name != ROOT_CA);
    let unseen = maps.filter(|map| change.is_offline && change.apply.manifest(map).is_none());
    unseen.map(|map| Faults::single(&map.name, format!("{map} is not among the manifests"))).collect()
}

fn volumes(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let faults =
        change.brought_in(|workload| workload.layouts().map(faults::mounts_without_volume).collect());
    let finding =
        change.finding(&VOLUME_MISSING, Severity::Error, "A mount names no volume, so no pod could be made.");
    change.report(out, &faults, || finding.repair(Remedy::manual("add the volume, or correct the name")))
}

fn files(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let faults = change.brought_in(|workload| match workload {
        WorkloadFacts::Set(set) => faults::files_of_set(set),
        WorkloadFacts::Emqx(emqx) => files_of_emqx(emqx),
    });
    // Where the program is known, its own keys have named the file already.
    let mut lost = change.lost_files.missing.clone();
    lost.found.retain(|lost| faults.found.iter().all(|known| known.about != lost.about));
    let faults = faults.and(lost);
    match &change.after {
        WorkloadFacts::Set(_) if faults.found.is_empty() => {
            let message = "The config names a file that nothing would mount. Unless the image holds it, a new pod will fail.";
            let finding = change.finding(&files::MISSING, Severity::Warning, message);
            change.report(out, &faults.and(change.lost_files.unmounted.clone()), || {
                finding.repair(Remedy::manual("mount it, or take it out of the config"))
            })
        }
        WorkloadFacts::Emqx(emqx) if faults.objection().is_none() => {
            change.report(out, &unknown_files(emqx), || unknown(&change.name))
        }
        after => {
            let (faults, finding) =
                missing_files::apart_from_references(&change.name, faults, &missing_references(after));
            change.report(out, &faults, || finding)
        }
    }
}

fn would_not_load(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    if !matches!(&change.after, WorkloadFacts::Set(set) if set.consul().is_some() && set.replicas > 0) {
        return Ok(());
    }
    let faults = change.brought_in(|workload| match workload {
        // With no cluster there is no clock, and the verdict on a change must not depend on the day.
        WorkloadFacts::Set(set) => loading::load_faults(set, (!change.is_offline).then_some(set.read_at)),
        WorkloadFacts::Emqx(_) => Faults::default(),
    });
    let message = "After this apply, a server that restarts would not come back.";
    let finding = change.finding(&preflight::WOULD_FAIL, Severity::Error, message);
    let faults = Faults { unread: faults.unread.clone().filter(|_| faults.found.is_empty()), ..faults };
    change.report(out, &faults, || finding.repair(preflight::remedy()))
}

fn ahead(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let of_pods = |workload: &WorkloadFacts| match workload {
        WorkloadFacts::Set(set) => Ok(set.pods()?.iter().map(|pod| faults::ahead_of_pod(set, pod)).collect()),
        WorkloadFacts::Emqx(emqx) => stall::blocking_files(emqx),
    };
    let mut faults = of_pods(&change.after)?;
    let (severity, message) = match &change.after {
        WorkloadFacts::Emqx(_) => (
            Severity::Error,
            "This would add a mount and name a file in it at once. The running brokers would refuse the config, and the \
             operator would then never replace them.",
        ),
        WorkloadFacts::Set(set) => {
            // Leave out paths that the old config names too: the pods run with those, so they have the file.
            faults = without(
                faults,
                &change.template_alone.as_ref().map(of_pods).transpose()?.unwrap_or_default(),
            );
            let severity =
                if outdated::held_pods(set)?.is_empty() { Severity::Warning } else { Severity::Error };
            (
                severity,
                "The config would reach the running pods before the mount does. One that restarts or reloads before it is replaced would fail.",
            )
        }
    };
    change.report(out, &faults, || change.finding(&ahead::AHEAD, severity, message).repair(safe_order()))
}

fn dropped(change: &WorkloadChange) -> Faults {
    let (Some(WorkloadFacts::Emqx(before)), WorkloadFacts::Emqx(after)) = (&change.before, &change.after)
    else {
        return Faults::default();
    };
    // Leave out files that the new config names too: those are missing whatever the order.
    without(behind::dropped_by_template(before, after), &Faults { unread: None, ..files_of_emqx(after) })
}

fn behind(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    if change.name.kind != Kind::EMQX {
        return Ok(());
    }
    let faults = dropped(change);
    let message = "This would drop a file that the accepted config needs. New pods boot from that config, and would crash.";
    change.report(out, &faults, || {
        change.finding(&behind::BEHIND, Severity::Error, message).repair(safe_order())
    })
}

fn not_pushed(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let WorkloadFacts::Emqx(emqx) = &change.after else { return Ok(()) };
    match unpushed::finding(emqx)? {
        Some(finding) => out.find(Finding { location: change.locate(None, "config"), ..finding }),
        None => out.pass(&change.name),
    }
    Ok(())
}

fn not_rolled_out(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let Some((before, set)) = change.sets().filter(|(_, set)| !set.has_reloader) else { return Ok(()) };
    let was_there = |source| matches!(before.sources.get(source), Ok(Some(_)));
    let (mut faults, mut persisted, mut needs_restart) = (Faults::default(), BTreeSet::new(), false);
    let mut is_certain = false;
    for pod in set.pods()?.iter().filter(|pod| !set.is_old(pod)) {
        for reference in &set.template.layout.references {
            let source = &reference.source;
            let found = set.sources.get(source).unwrap_or_else(|problem| {
                faults.note_unread(problem);
                None
            });
            let required_action = outdated::required_action(set, pod, reference);
            if found.is_some_and(|found| found.written == Some(set.read_at))
                && (required_action > Some(RequiredAction::Reload)
                    || (was_there(source) && outdated::is_left_to_the_program(set, reference)))
            {
                is_certain |= required_action.is_some();
                needs_restart |= required_action != Some(RequiredAction::Api);
                persisted.extend(
                    set.consul().into_iter().flat_map(|consul| outdated::unapplied(consul, pod, source)),
                );
                faults.add(Fault::new(
                    &source.name,
                    Some(source.clone()),
                    format!("{source} changes, and the template does not"),
                ));
            }
        }
    }
    let severity = if matches!(set.program, Program::Other) { Severity::Info } else { Severity::Warning };
    let finding = change.finding(
        &stale::CONFIG,
        severity,
        if is_certain {
            "Nothing would roll this change out, and the running pods cannot take it in."
        } else {
            "Nothing would roll this change out, so it is in force only if the program reloads it."
        },
    );
    change.report(out, &faults, || {
        finding.part_of(&PASSWORD, &change.name).repair(if needs_restart {
            Remedy::manual("restart the pods afterwards, or put a checksum of the config in the template")
                .steps(persisted.iter().map(|setting| setting.instead()))
        } else {
            unapplied::instead_of_restart(set, &persisted)
        })
    })
}

fn init_omitted(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let (None, WorkloadFacts::Set(set)) = (&change.before, &change.after) else { return Ok(()) };
    let (Strategy::Rolling { partition }, Some(true)) =
        (set.strategy, set.consul().map(|consul| consul.config.manages_acls))
    else {
        return Ok(());
    };
    let faults = if partition > 0 {
        Faults::single("partition", held::OMITS_JOB.to_owned())
    } else {
        Faults::default()
    };
    let message = format!(
        "These servers are new and their partition is {partition}, so Consul's ACLs would never be bootstrapped."
    );
    let finding = change.finding(&held::INIT_OMITTED, Severity::Warning, &message);
    change.report(out, &faults, || {
        finding
            .repair(Remedy::manual("install with server.updatePartition=0, and raise it only for an upgrade"))
    })
}

fn held_back(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let Some((_, set)) = change.sets() else { return Ok(()) };
    let (code, severity, word, text) = match set.strategy {
        Strategy::OnDelete => {
            (&held::ON_DELETE, Severity::Info, "OnDelete", "the strategy is OnDelete".to_owned())
        }
        Strategy::Rolling { partition } => {
            (&held::PARTITION, Severity::Warning, "partition", format!("the partition is {partition}"))
        }
    };
    let faults =
        if outdated::held_pods(set)?.is_empty() { Faults::default() } else { Faults::single(word, text) };
    let finding = change.finding(code, severity, "Some pods would stay on their old template.");
    change.report(out, &faults, || finding.repair(Remedy::manual("see the rollout to its end afterwards")))
}
