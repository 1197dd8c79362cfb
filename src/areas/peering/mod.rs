//! Consul's cluster peerings: each resource against its Secret, Consul's record, and the far end.
//!
//! The acceptor issues a single-use token. The dialer spends it, and keeps a stream open.

mod checks;
mod collect;
mod controller;
mod facts;
#[cfg(test)]
mod fixture;
mod pairing;
mod repairs;
mod resource;
mod row;
mod token;

use checks::CHECKS;
pub use collect::collect;
pub use facts::Facts;
use pairing::Peering;
pub use pairing::join;
pub use token::defect_of;

use crate::audit::{Area, Check, Code, Findings, Selection};
use crate::model::Kind;

pub fn codes() -> Vec<&'static Code> {
    Check::codes_of(CHECKS)
}

pub fn is_in_scope(selection: &Selection) -> bool {
    let concerns = selection
        .subject
        .as_ref()
        .is_none_or(|subject| subject.kind.is_peering() || subject.kind == Kind::StatefulSet);
    selection.wants_area(Area::Peering) && concerns
}

/// `peerings` are those of all contexts, already paired.
pub fn judge(context: &str, facts: &Facts, peerings: &[Peering], out: &mut Findings<'_>) {
    out.enter(Area::Peering, None);
    for (index, mesh) in facts.meshes.iter().enumerate() {
        // Where it has resources, each says for itself what it could not be compared with.
        let is_told = facts.resources.items().any(|one| pairing::mesh_of(&facts.meshes, one) == Some(index));
        if let (Err(problem), false) = (mesh.records.known(), is_told) {
            out.unchecked(Some(mesh.installation.stateful_set()), problem);
        }
    }
    for problem in [facts.unread_resources(), facts.problem.clone()].into_iter().flatten() {
        out.unchecked(None, problem);
    }
    for peering in peerings.iter().filter(|peering| peering.end.context == context) {
        let end = &peering.end;
        if out
            .selection
            .namespace
            .as_ref()
            .is_some_and(|namespace| end.subject.namespace.as_ref() != Some(namespace))
        {
            continue;
        }
        // Under `--subject`, an installation's StatefulSet stands for its peerings.
        let set = end.mesh.as_ref().map(|mesh| mesh.installation.stateful_set());
        let by_set =
            set.filter(|set| out.selection.subject.as_ref().is_some_and(|subject| subject.matches(set)));
        out.enter(Area::Peering, Some(by_set.unwrap_or_else(|| end.subject.clone())));
        if out.covers(&end.subject) {
            out.peering(row::of(peering));
            if peering.peer.is_none() {
                out.note(format!(
                    "The far end of {} is not in this scope. Add its --context to check the pair.",
                    end.subject
                ));
            }
            out.run(CHECKS, peering);
        }
    }
}
