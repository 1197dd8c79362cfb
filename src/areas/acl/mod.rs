//! Consul's ACL state: above all, whether each server holds an agent token that works.

mod checks;
mod collect;
mod facts;
#[cfg(test)]
mod fixture;
mod holders;
mod log;
mod naming;
mod policy;
mod repairs;
mod row;
mod verdict;
mod watch;
mod workloads;

use checks::{CHECKS, UNCONDITIONAL};
pub use collect::collect;
pub use facts::Facts;

use crate::audit::{Area, Check, Code, Findings, Selection};
use crate::model::{Kind, Reading};

pub fn codes() -> Vec<&'static Code> {
    [Check::codes_of(UNCONDITIONAL), Check::codes_of(CHECKS)].concat()
}

pub fn is_in_scope(selection: &Selection) -> bool {
    selection.wants_area(Area::Acl)
        && !selection
            .subject
            .as_ref()
            .is_some_and(|subject| subject.kind.is_peering() || subject.kind == Kind::EMQX)
}

pub fn judge(facts: &Facts, out: &mut Findings<'_>) {
    out.enter(Area::Acl, None);
    let installations = match &facts.installations {
        Reading::Found(installations) => installations.as_slice(),
        Reading::Unreadable(problem) => return out.unchecked(None, problem.clone()),
        Reading::Absent | Reading::Skipped => &[],
    };
    for release in facts
        .external
        .iter()
        .filter(|release| out.selection.namespace.as_ref().is_none_or(|n| *n == release.namespace))
        .collect::<Vec<_>>()
    {
        out.out_of_scope(format!(
            "Consul {}/{} uses external servers, or those of another partition. They are not audited.",
            release.namespace, release.name
        ));
    }
    if installations.is_empty() && facts.external.is_empty() && out.selection.subject.is_none() {
        out.note("No Consul servers were found in this scope.");
    }
    for consul in installations {
        let set = consul.installation.stateful_set();
        if !out.selection.may_concern(&set) {
            continue;
        }
        out.enter(Area::Acl, Some(set));
        out.run(UNCONDITIONAL, consul);
        let name = format!("{}/{}", consul.installation.namespace, consul.installation.prefix());
        if consul.servers.is_empty() {
            out.note(format!("Consul {name} is scaled to no servers."));
        } else if consul.acls_are_off() {
            out.note(format!("Consul {name} has ACLs turned off, so it needs no tokens."));
        } else {
            out.overview(row::overview(consul, out));
            out.run(CHECKS, consul);
        }
    }
}
