//! The audit: collect a [`Snapshot`], then judge it with pure checks.

mod collect;
mod finding;
mod findings;
pub mod ignore;
pub mod preview;
pub mod registry;
mod selection;
mod snapshot;

pub use collect::{CollectContext, Observe, Request, collect};
pub use finding::{Code, Finding, Grade, Hold, Remedy, Severity};
pub use findings::Findings;
pub use registry::{Area, Check};
pub use selection::{Filter, Selection, SubjectFilter};
#[cfg(test)]
pub use snapshot::ClusterSnapshot;
pub use snapshot::Snapshot;

use crate::areas::{acl, consul, kubeadm, ordering, peering};
use crate::audit::Report;

/// Needs no cluster and no clock: the same snapshot always gives the same report.
pub fn judge(snapshot: &Snapshot, selection: &Selection) -> Report {
    let mut report = Report { taken_at: snapshot.taken_at, ..Report::default() };
    let peerings = peering::join(
        snapshot
            .clusters
            .iter()
            .filter_map(|cluster| Some((cluster.context.as_str(), cluster.peering.as_ref()?))),
    );
    let mut matched = false;
    for (index, cluster) in snapshot.clusters.iter().enumerate() {
        let mut out = Findings::new(&mut report, &cluster.context, !cluster.unreached, selection);
        cluster.notes.iter().for_each(|note| out.note(note));
        if let Some(namespace) = &cluster.confined_to {
            out.note(format!(
                "You may not list StatefulSets in every namespace, so only namespace {namespace} was audited."
            ));
        }
        if let Some(facts) = cluster.acl.as_ref().filter(|_| acl::is_in_scope(selection)) {
            acl::judge(facts, &mut out);
        }
        if let Some(facts) = cluster.consul.as_ref().filter(|_| consul::is_in_scope(selection)) {
            consul::judge(facts, &mut out);
        }
        if let Some(facts) = cluster.peering.as_ref().filter(|_| peering::is_in_scope(selection)) {
            peering::judge(&cluster.context, facts, &peerings, &mut out);
        }
        if let Some(facts) = cluster.ordering.as_ref().filter(|_| ordering::is_in_scope(selection)) {
            ordering::judge(facts, &mut out);
        }
        if let Some(facts) = cluster.kubeadm.as_ref().filter(|_| kubeadm::is_in_scope(selection)) {
            kubeadm::judge(facts, &mut out);
        }
        matched |= out.record(cluster.problem.as_ref());
        if !matched && index + 1 == snapshot.clusters.len() {
            // Only the cluster could have said that another namespace is empty, and not misspelt or left out.
            out.nothing_matched(
                selection.namespace_flag().is_some_and(|flag| !snapshot.scope.contains(&flag)),
            );
        }
    }
    report
}
