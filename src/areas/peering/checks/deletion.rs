use super::{ends, remedies};
use crate::areas::peering::facts::{Controller, Role};
use crate::areas::peering::pairing::{End, Peering};
use crate::areas::peering::repairs::ReleaseFinalizer;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::inventory::timers::BACKGROUND_WORK;
use crate::model::text::span;
use crate::model::{Grace, Problem};

pub const CHECK: Check<Peering> = Check::new(&[&STUCK], super::SUBJECTS, run);

const STUCK: Code = Code {
    name: "peering/deletion-stuck",
    meaning: "A deleted resource is held by a finalizer, or Consul has not finished deleting a record. It is `info` \
              for the first five minutes, unless it waits for a controller that is down.",
    symptom: "",
    repair: "Opt-in for a resource: delete its record and an acceptor's Secret, then remove that one finalizer. Manual if \
             another resource uses the record or the Secret, for another's finalizer, and for a record alone.",
};

fn run(Peering { end, .. }: &Peering, out: &mut Findings) -> Result<(), Problem> {
    let held = end.resource.as_ref().and_then(|resource| Some((resource.deleted?, resource.has_finalizer)));
    let (since, what, remedy) = match (held, end.record.found().filter(|record| record.is_deleting())) {
        (Some((since, true)), _) => {
            (since, "The controller's finalizer has held this resource", release(end))
        }
        (Some((since, false)), _) => (
            since,
            "A finalizer that is not the controller's has held this resource",
            Remedy::manual(
                "have its owner release it; until then the controller may create the record again",
            ),
        ),
        (None, Some(record)) => (
            record.deleted.unwrap_or(end.now()),
            "Consul has been deleting this peering",
            Remedy::manual("wait, since large imports take time; then look at the leader's log"),
        ),
        (None, None) => return end.record.known().map(drop),
    };
    let age = elapsed(since, end.now());
    let is_abandoned = matches!(held, Some((_, true))) && end.controller() == Ok(Controller::Down);
    let finding = STUCK.at(Severity::Warning, end.subject.clone(), format!("{what} for {}.", span(age)));
    out.find(
        finding
            .passing(Grace::new(age, BACKGROUND_WORK).only_if(!is_abandoned), "the deletion to end")
            .repair(remedy),
    );
    end.record.known().map(drop)
}

fn release(end: &End) -> Remedy {
    if ends::conflict(end).is_some() || (end.role == Role::Acceptor && ends::sharer(end).is_some()) {
        return Remedy::manual(
            "something else uses its record or its Secret, and the deletion would take that along; sort that out first",
        );
    }
    if let Some(problem) = end.record.known().err().or(end.facts.unread_resources()) {
        return remedies::unread(end, &problem);
    }
    let cost = match end.record.found() {
        Some(_) => {
            "It deletes the peering, and all that was imported through it. Traffic stops in both directions."
        }
        None => "It completes the deletion.",
    };
    let remedy =
        Remedy::opt_in("finish the deletion, and remove the finalizer", ReleaseFinalizer(end.clone()), cost);
    remedies::through_webhook(end, remedy)
}
