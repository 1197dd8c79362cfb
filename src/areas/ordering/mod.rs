//! Config and mounts that are out of step: in EMQX's operator, in Consul's servers, and in any StatefulSet.

mod checks;
mod collect;
mod config;
mod emqx;
mod facts;
mod faults;
#[cfg(test)]
mod fixture;
mod gossip;
mod persisted;
mod preflight;
pub mod preview;
mod quorum;
mod repairs;
mod row;
mod workloads;

use checks::SET_CHECKS;
pub use collect::collect;
use emqx::checks::EMQX_CHECKS;
pub use facts::Facts;

use crate::audit::{Area, Check, Code, Findings, Selection};
use crate::model::{Kind, ObjectRef, Reading};

/// How long a state that may pass by itself counts as `info`.
const GRACE: std::time::Duration = std::time::Duration::from_secs(120);

pub fn codes() -> Vec<&'static Code> {
    // Some faults have one code for several kinds of workload.
    let mut all =
        [Check::codes_of(EMQX_CHECKS), Check::codes_of(SET_CHECKS), Check::codes_of(preview::CHECKS)]
            .concat();
    let mut seen = std::collections::BTreeSet::new();
    all.retain(|code| seen.insert(code.name));
    all
}

pub fn is_in_scope(selection: &Selection) -> bool {
    let kinds = [Kind::EMQX, Kind::Pod, Kind::ReplicaSet, Kind::StatefulSet];
    selection.wants_area(Area::Ordering)
        && selection.subject.as_ref().is_none_or(|one| kinds.contains(&one.kind))
}

/// Whether Consul's servers may have to be asked about their quorum or their keyring.
pub fn needs_consul(selection: &Selection) -> bool {
    is_in_scope(selection)
        && (selection.wants_any(checks::NEED_QUORUM) || selection.wants_any(checks::NEED_KEYRING))
}

pub fn judge(facts: &Facts, out: &mut Findings<'_>) {
    let selection = out.selection;
    out.enter(Area::Ordering, None);
    let unread = [facts.sets.as_ref().map(drop), facts.brokers.as_ref().map(drop)];
    for reading in unread {
        if let Reading::Unreadable(problem) = reading {
            out.unchecked(None, problem);
        }
    }
    let in_namespace =
        |name: &ObjectRef| selection.namespace.is_none() || selection.namespace == name.namespace;
    for emqx in facts.brokers.items().filter(|emqx| in_namespace(&emqx.name)) {
        out.enter(Area::Ordering, Some(emqx.name.clone()));
        out.run_with_row(EMQX_CHECKS, emqx, emqx::row::of_emqx);
        for set in emqx.sets.items().filter(|set| set.name.kind == Kind::StatefulSet) {
            out.run_with_row(SET_CHECKS, set, row::of_set);
        }
    }
    for set in facts.sets.items().filter(|set| in_namespace(&set.name)) {
        out.enter(Area::Ordering, Some(set.name.clone()));
        out.run_with_row(SET_CHECKS, set, row::of_set);
    }
}
