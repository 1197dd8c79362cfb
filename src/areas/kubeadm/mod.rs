//! What `kubeadm init` leaves in the API, and what `kubeadm join` needs of it.

mod checks;
mod cluster_info;
mod collect;
mod config;
mod detect;
mod facts;
#[cfg(test)]
mod fixture;
mod grants;
mod lack;
mod phases;
mod repairs;
mod tokens;

use checks::CHECKS;
pub use collect::collect;
pub use facts::Facts;

use crate::audit::{Area, Check, Code, Findings, Selection};
use crate::model::{Kind, Reading};

const SYSTEM: &str = "kube-system";
const PUBLIC: &str = "kube-public";

pub fn codes() -> Vec<&'static Code> {
    Check::codes_of(CHECKS)
}

/// The area is cluster-wide, so `-n` leaves it out unless it is asked for by name or by subject.
pub fn is_in_scope(selection: &Selection) -> bool {
    let concerns = selection.subject.as_ref().map(|subject| match subject.kind {
        Kind::StatefulSet | Kind::ReplicaSet | Kind::EMQX | Kind::Pod | Kind::Job => false,
        Kind::Secret => subject.name.starts_with(tokens::PREFIX) || subject.name == tokens::CERTS,
        kind => !kind.is_peering(),
    });
    let in_namespace = selection.namespace.as_deref().is_none_or(|namespace| {
        selection.names_area(Area::Kubeadm) || (concerns.is_some() && [SYSTEM, PUBLIC].contains(&namespace))
    });
    selection.wants_area(Area::Kubeadm) && in_namespace && concerns != Some(false)
}

/// Says nothing about a cluster that kubeadm did not make.
pub fn judge(facts: &Facts, out: &mut Findings<'_>) {
    out.enter(Area::Kubeadm, None);
    match &facts.cluster {
        Reading::Found(cluster) => out.run(CHECKS, cluster),
        Reading::Unreadable(problem) => {
            if facts.caller_is_kubeadm_admin {
                out.find(checks::locked_out());
            }
            out.unchecked(None, problem.clone());
        }
        Reading::Absent | Reading::Skipped => {}
    }
}
