//! Consul's servers as one cluster, whether or not it has ACLs.

mod checks;
mod collect;
mod facts;

use checks::CHECKS;
pub use collect::collect;
pub use facts::Facts;

use crate::audit::{Area, Check, Code, Findings, Selection};
use crate::model::{Kind, Reading};

pub fn codes() -> Vec<&'static Code> {
    Check::codes_of(CHECKS)
}

pub fn is_in_scope(selection: &Selection) -> bool {
    selection.wants_area(Area::Consul)
        && selection
            .subject
            .as_ref()
            .is_none_or(|subject| matches!(subject.kind, Kind::StatefulSet | Kind::Pod))
}

pub fn judge(facts: &Facts, out: &mut Findings<'_>) {
    out.enter(Area::Consul, None);
    if let Reading::Unreadable(problem) = &facts.installations {
        out.unchecked(None, problem.clone());
    }
    for servers in facts.installations.items() {
        if out.selection.may_concern(&servers.set) {
            out.enter(Area::Consul, Some(servers.set.clone()));
            out.run(CHECKS, servers);
        }
    }
}
