//! Config and mounts that are out of step: in EMQX's operator, in Consul's servers, and in any StatefulSet.

mod applied;
mod checks;
mod claims;
mod collect;
mod config;
mod emqx;
mod facts;
mod faults;
#[cfg(test)]
pub(super) mod fixture;
mod inference;
mod needs;
mod outdated;
mod persisted;
mod preview;
mod previous;
mod quorum;
mod repairs;
mod server_log;
mod stall;
mod table;
mod workloads;

use crate::audit::{
    Area, Check, CheckInfo, CollectContext, Findings, Judged, Permission, Preview, Scope, Table, TableContext,
};
use crate::model::{Problem, Reading};
use checks::SET_CHECKS;
use emqx::checks::EMQX_CHECKS;
use facts::Facts;

pub struct OrderingArea;

impl Area for OrderingArea {
    const NAME: &'static str = "ordering";
    const COVERS: &'static str = "rollouts";
    const PERMISSIONS: &'static [Permission] = &[
        Permission::audit("", "persistentvolumeclaims pods/log services", "get"),
        Permission::audit("", "events persistentvolumeclaims", "list"),
        Permission::audit("apps", "controllerrevisions", "list"),
        Permission::audit("apps", "daemonsets deployments replicasets", "get list"),
        Permission::audit("apps.emqx.io", "emqxes", "get list"),
        Permission::repair("apps.emqx.io", "emqxes", "patch"),
    ];
    const MANIFEST_KINDS: &'static [&'static str] = preview::KINDS;
    type Facts = Facts;

    fn checks() -> Vec<CheckInfo> {
        [
            Check::infos(EMQX_CHECKS),
            Check::infos(SET_CHECKS),
            Check::infos(preview::CHECKS),
            Check::infos(preview::OBJECT_CHECKS),
        ]
        .concat()
    }

    async fn collect(context: CollectContext<'_>) -> Facts {
        collect::collect(context).await
    }

    #[cfg(test)]
    fn forget_unneeded(facts: &mut Facts, needs: &crate::audit::Needs) {
        fixture::forget_unneeded(facts, needs);
    }

    fn judge(clusters: Vec<Judged<'_, Facts>>, _: &Scope) {
        for Judged { facts, out, .. } in clusters {
            judge_cluster(facts, out);
        }
    }

    fn tables(clusters: &[(&str, &Facts)], context: &TableContext<'_>) -> Vec<Table> {
        vec![table::table(clusters, context)]
    }

    async fn preview(preview: &Preview<'_>, scope: &Scope, out: &mut Findings) -> Result<(), Problem> {
        preview::run(preview, scope.namespace.as_deref(), out).await
    }
}

fn judge_cluster(facts: &Facts, out: &mut Findings) {
    for reading in [facts.sets.as_ref().map(drop), facts.emqx_resources.as_ref().map(drop)] {
        if let Reading::Unreadable(problem) = reading {
            out.unchecked(None, problem);
        }
    }
    let judge_set =
        |out: &mut Findings, set: &facts::Set| out.within(&set.name, |out| out.run(SET_CHECKS, set));
    for emqx in facts.emqx_resources.items() {
        out.within(&emqx.name, |out| {
            out.run(EMQX_CHECKS, emqx);
            emqx.stateful_sets().for_each(|set| judge_set(out, set));
        });
    }
    facts.sets.items().for_each(|set| judge_set(out, set));
}
