//! The audit: collect a [`Snapshot`], then judge it with pure checks.

mod collect;
mod finding;
pub mod registry;
mod selection;
mod sheet;
mod snapshot;

pub use collect::{Observe, Request, Survey, collect};
pub use finding::{Code, Finding, Grade, Hold, Remedy, Severity};
pub use registry::{Area, Check};
pub use selection::{Filter, Selection, SubjectFilter};
pub use sheet::Sheet;
#[cfg(test)]
pub use snapshot::ClusterSnapshot;
pub use snapshot::Snapshot;

use crate::areas::{acl, kubeadm};
use crate::report::Report;

/// Needs no cluster and no clock: the same snapshot always gives the same report.
pub fn judge(snapshot: &Snapshot, selection: &Selection) -> Report {
    let mut report = Report::default();
    for cluster in &snapshot.clusters {
        let mut sheet = Sheet::new(&mut report, &cluster.context, selection);
        cluster.notes.iter().for_each(|note| sheet.note(note));
        if let Some(namespace) = &cluster.confined_to {
            sheet.note(format!(
                "You may not list StatefulSets in every namespace, so only namespace {namespace} was audited."
            ));
        }
        if let Some(facts) = cluster.acl.as_ref().filter(|_| selection.wants_area(Area::Acl)) {
            acl::judge(facts, &mut sheet);
        }
        if let Some(facts) = cluster.kubeadm.as_ref().filter(|_| kubeadm::is_in_scope(selection)) {
            kubeadm::judge(facts, &mut sheet);
        }
        sheet.close(cluster.problem.as_ref());
    }
    report
}
