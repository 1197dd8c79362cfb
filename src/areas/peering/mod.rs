//! Consul's cluster peerings: each resource against its Secret, Consul's record, and the far end.
//!
//! The acceptor issues a single-use token. The dialer spends it, and keeps a stream open.

mod checks;
mod collect;
mod controller;
mod facts;
#[cfg(test)]
mod fixture;
mod injector;
mod pairing;
#[cfg(test)]
mod recorded;
mod repairs;
mod resource;
mod table;
mod token;
mod undecided;

use crate::areas::shared::{CONSUL, ConsulContext};
use crate::audit::{
    Area, Check, CheckInfo, CollectContext, Findings, Judged, Need, Permission, Scope, Table, TableContext,
};
use crate::model::{CustomKind, ObjectRef};
use checks::CHECKS;
use facts::Facts;
use pairing::Peering;

pub use token::defect_of;

pub struct PeeringArea;

impl Area for PeeringArea {
    const NAME: &'static str = "peering";
    const COVERS: &'static str = "peerings";
    const NEEDS: &'static [Need] = &[CONSUL];
    const PERMISSIONS: &'static [Permission] = &[
        Permission::audit(CustomKind::GROUP, "peeringacceptors peeringdialers", "get list"),
        Permission::audit("", "services", "get"),
        Permission::audit("apps", "daemonsets deployments", "list"),
        Permission::repair(
            CustomKind::GROUP,
            "peeringacceptors peeringacceptors/status peeringdialers peeringdialers/status",
            "patch",
        ),
        Permission::repair("", "secrets", "create patch"),
    ];
    type Facts = Facts;

    fn checks() -> Vec<CheckInfo> {
        Check::infos(CHECKS)
    }

    async fn collect(context: CollectContext<'_>) -> Facts {
        collect::read(context.consul()).await
    }

    fn is_undecided(_: CollectContext<'_>, facts: &Facts) -> bool {
        undecided::is_any_undecided(facts)
    }

    async fn observe(context: CollectContext<'_>, facts: &mut Facts) {
        collect::observe(context, facts).await;
    }

    fn judge(clusters: Vec<Judged<'_, Facts>>, scope: &Scope) {
        let peerings = pairing::join(clusters.iter().map(|cluster| (cluster.context, cluster.facts)));
        for Judged { context, facts, out } in clusters {
            report_unread(facts, out);
            for peering in peerings.iter().filter(|peering| peering.end.context == context) {
                match chosen_installation(peering, scope) {
                    Some(set) => out.within(&set, |out| judge_peering(peering, out)),
                    None => judge_peering(peering, out),
                }
            }
        }
    }

    fn tables(clusters: &[(&str, &Facts)], context: &TableContext<'_>) -> Vec<Table> {
        let scope = context.scope;
        let mut peerings = pairing::join(clusters.iter().copied());
        peerings.retain(|peering| {
            let subject = &peering.end.subject;
            (scope.has_namespace_of(subject) && scope.chooses(subject))
                || chosen_installation(peering, scope).is_some()
        });
        vec![table::table(&peerings, context)]
    }
}

fn report_unread(facts: &Facts, out: &mut Findings) {
    for (index, mesh) in facts.meshes.iter().enumerate() {
        // If the installation has resources, each of them reports this problem itself.
        let has_resources =
            facts.resources.items().any(|one| pairing::mesh_of(&facts.meshes, one) == Some(index));
        if let (Err(problem), false) = (mesh.records.known(), has_resources) {
            out.unchecked(Some(mesh.installation.stateful_set()), problem);
        }
    }
    for problem in [facts.unread_resources(), facts.problem.clone()].into_iter().flatten() {
        out.unchecked(None, problem);
    }
}

/// The installation's StatefulSet, if `--subject` names it. That selects all its peerings.
fn chosen_installation(Peering { end, .. }: &Peering, scope: &Scope) -> Option<ObjectRef> {
    let set = end.mesh.as_ref()?.installation.stateful_set();
    (scope.subject.is_some() && scope.chooses(&set) && scope.has_namespace_of(&end.subject)).then_some(set)
}

fn judge_peering(peering: &Peering, out: &mut Findings) {
    let subject = &peering.end.subject;
    out.within(subject, |out| {
        if peering.peer.is_none() && peering.acceptor_missing_in.is_none() {
            out.note_about(
                subject,
                format!(
                    "The far end of {subject} is not in this scope. Add its --context to check the pair."
                ),
            );
        }
        out.run(CHECKS, peering);
    });
}
