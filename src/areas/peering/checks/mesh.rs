//! What all of an installation's resources share. Each is told once, on the first of them.

use crate::areas::peering::facts::Controller;
use crate::areas::peering::pairing::{End, Peering, mesh_of};
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::Problem;

pub const CHECK: Check<Peering> = Check { codes: &[&UNAVAILABLE, &CONTROLLER_ABSENT], run };

const UNAVAILABLE: Code = Code {
    name: "peering/unavailable",
    meaning: "There are peering resources, but this Consul has no peering: it is older than 1.13, or has it turned off.",
    symptom: "peering must be enabled to use this endpoint",
    repair: "Manual: upgrade Consul, or set `global.peering.enabled`.",
};

const CONTROLLER_ABSENT: Code = Code {
    name: "peering/controller-absent",
    meaning: "There are peering resources, but no ready connect injector runs with `-enable-peering=true`. Nothing acts on \
              them, and its webhook refuses every edit. It is `info` while a pod is under 90 s old.",
    symptom: "failed calling webhook \"consul-mutate-peeringdialers.consul.hashicorp.com\"",
    repair: "Manual: restore the injector. Other repairs call Consul directly meanwhile.",
};

/// Whether Consul itself has no peering, which explains every missing record.
pub fn is_unavailable(end: &End) -> bool {
    end.mesh.as_ref().is_some_and(|mesh| mesh.records.is_absent())
}

fn run(Peering { end, .. }: &Peering, out: &mut Findings<'_>) -> Result<(), Problem> {
    let Some(resource) = &end.resource else { return Ok(()) };
    let meshes = &end.facts.meshes;
    let mut siblings =
        end.facts.resources.items().filter(|other| mesh_of(meshes, other) == mesh_of(meshes, resource));
    if end.mesh.is_none() {
        return end.record.known().map(drop);
    }
    if siblings
        .find(|other| out.covers(&other.object) && is_chosen(out, other, end))
        .is_some_and(|first| first.object != end.subject)
    {
        return Ok(());
    }
    let subject = end.subject.clone();
    if is_unavailable(end) {
        let remedy = Remedy::manual("upgrade Consul to 1.13 or later, or set global.peering.enabled");
        out.find(
            UNAVAILABLE
                .at(Severity::Error, subject, "Consul has no peering, so no peering resource can work.")
                .repair(remedy),
        );
        return Ok(());
    }
    let unread = end.record.known().err().filter(|_| out.selection.wants(&UNAVAILABLE));
    let (severity, message) = match end.controller()? {
        Controller::Ready => {
            out.pass(&subject);
            return unread.map_or(Ok(()), Err);
        }
        Controller::Starting => (Severity::Info, "The peering controller is starting."),
        Controller::Down => (
            Severity::Error,
            "No peering controller is running, so nothing acts on this or any other peering resource.",
        ),
    };
    let remedy = Remedy::manual("restore the connect injector, with -enable-peering=true");
    out.find(CONTROLLER_ABSENT.at(severity, subject, message).repair(remedy));
    unread.map_or(Ok(()), Err)
}

/// Under `--subject` for one resource, that one is the first.
fn is_chosen(out: &Findings<'_>, other: &crate::areas::peering::facts::Resource, end: &End) -> bool {
    other.object == end.subject
        || !out.selection.subject.as_ref().is_some_and(|subject| subject.kind.is_peering())
}
