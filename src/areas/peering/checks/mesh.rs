//! Faults that affect all of an installation's peering resources. Each is reported once, on the first resource.

use super::ends::is_unavailable;
use crate::areas::peering::facts::{Controller, Resource};
use crate::areas::peering::pairing::{End, Peering};
use crate::areas::shared::INJECTOR;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::model::{ObjectRef, Problem};

pub const CHECK: Check<Peering> = Check::new(&[&UNAVAILABLE, &CONTROLLER_ABSENT], super::SUBJECTS, run);

const UNAVAILABLE: Code = Code {
    name: "peering/unavailable",
    meaning: "There are peering resources, but this Consul has no peering: it is older than 1.13, or has it turned off.",
    symptom: "peering must be enabled to use this endpoint",
    repair: "Manual: upgrade Consul, or set `global.peering.enabled`.",
};

const CONTROLLER_ABSENT: Code = Code {
    name: "peering/controller-absent",
    meaning: "There are peering resources, but no ready connect injector runs with `-enable-peering=true`. Nothing acts on \
              them, and its webhook refuses every edit. It is `info` while a pod starts or restarts, for up to three minutes.",
    symptom: "failed calling webhook \"consul-mutate-peeringdialers.consul.hashicorp.com\"",
    repair: "Manual: restore the injector. Other repairs call Consul directly meanwhile.",
};

/// What a controller would destroy as soon as it runs.
fn pending_deletions(end: &End) -> Vec<String> {
    let deleted = end.siblings().filter(|one| one.deleted.is_some() && one.has_finalizer);
    let records = || end.mesh.iter().flat_map(|mesh| mesh.records.items());
    let live = deleted
        .filter(|one| records().any(|record| record.name == one.object.name && record.is_healthy(end.now())));
    let warning = |resource: &Resource| {
        format!(
            "{} is being deleted, and its peering is live. Restoring the controller finishes that deletion, and traffic stops.",
            resource.object.in_full()
        )
    };
    live.map(warning).collect()
}

fn run(Peering { end, .. }: &Peering, out: &mut Findings) -> Result<(), Problem> {
    if end.resource.is_none() {
        return Ok(());
    }
    if end.mesh.is_none() {
        return end.record.known().map(drop);
    }
    let siblings: Vec<&ObjectRef> = end.siblings().map(|other| &other.object).collect();
    // Report on the first resource of each namespace, so that `-n` never hides the finding.
    let in_namespace: Vec<ObjectRef> =
        siblings.iter().filter(|other| other.namespace == end.subject.namespace).copied().cloned().collect();
    let Some(&first) = siblings.first().filter(|_| in_namespace.first() == Some(&end.subject)) else {
        return Ok(());
    };
    let shared = |code: &'static Code, severity, message, remedy| {
        let finding = code
            .at(severity, end.subject.clone(), message)
            .repair(Remedy::manual(remedy))
            .part_of(code, first);
        Finding { also_about: in_namespace.clone(), ..finding }
    };
    if is_unavailable(end) {
        let (message, remedy) = (
            "Consul has no peering, so no peering resource can work.",
            "upgrade Consul to 1.13 or later, or set global.peering.enabled",
        );
        out.find(shared(&UNAVAILABLE, Severity::Error, message, remedy));
        return Ok(());
    }
    out.concerning(&[&UNAVAILABLE], |_| end.record.known().map(drop));
    let (severity, message, remedy) = match end.controller()? {
        Controller::Ready | Controller::Electing => {
            out.pass(&end.subject);
            return Ok(());
        }
        Controller::Starting => {
            (Severity::Info, "The peering controller is starting.", "wait for the connect injector")
        }
        Controller::Down => (
            Severity::Error,
            "No peering controller is running, so nothing acts on this or any other peering resource.",
            "restore the connect injector, with -enable-peering=true",
        ),
    };
    let finding = shared(&CONTROLLER_ABSENT, severity, message, remedy);
    let mut finding = end
        .mesh
        .iter()
        .fold(finding, |finding, mesh| finding.effect_of(INJECTOR, &mesh.installation.stateful_set()));
    finding.repair.iter_mut().for_each(|remedy| remedy.costs.extend(pending_deletions(end)));
    out.find(finding);
    Ok(())
}
