//! Whether Consul itself is up, and will stay up, with or without ACLs.

mod checks;
mod collect;
mod facts;
#[cfg(test)]
pub(super) mod fixture;
mod needs;
mod repairs;
mod table;
mod upgrade;

use crate::areas::shared::CONSUL;
use crate::audit::{
    Area, Check, CheckInfo, CollectContext, Findings, Judged, Need, Permission, Preview, Scope, Table,
    TableContext,
};
use crate::model::{Problem, Reading};
use checks::CHECKS;
use facts::Facts;
use futures::future::join_all;

pub use checks::ROTATION;
pub use repairs::ReplaceGossipKey;

pub struct ConsulArea;

impl Area for ConsulArea {
    const NAME: &'static str = "consul";
    const COVERS: &'static str = "Consul servers";
    const NEEDS: &'static [Need] = &[CONSUL];
    const PERMISSIONS: &'static [Permission] = &[
        Permission::audit("", "pods/log services", "get"),
        Permission::audit("apps", "daemonsets deployments", "list"),
        Permission::audit("", "events persistentvolumeclaims services", "list"),
        Permission::audit("policy", "poddisruptionbudgets", "list"),
    ];
    const MANIFEST_KINDS: &'static [&'static str] = upgrade::KINDS;
    type Facts = Facts;

    fn checks() -> Vec<CheckInfo> {
        [Check::infos(CHECKS), Check::infos(upgrade::CHECKS)].concat()
    }

    async fn collect(context: CollectContext<'_>) -> Facts {
        collect::collect(context).await
    }

    #[cfg(test)]
    fn forget_unneeded(facts: &mut Facts, needs: &crate::audit::Needs) {
        fixture::forget_unneeded(facts, needs);
    }

    fn is_undecided(_: CollectContext<'_>, facts: &Facts) -> bool {
        facts.installations.items().any(collect::federation::has_silence)
    }

    async fn observe(context: CollectContext<'_>, facts: &mut Facts) {
        join_all(facts.installations.items_mut().map(|one| collect::federation::watch(context, one))).await;
    }

    fn judge(clusters: Vec<Judged<'_, Facts>>, _: &Scope) {
        let all: Vec<_> = clusters
            .iter()
            .flat_map(|one| one.facts.installations.items().map(|own| (one.context, own)))
            .collect();
        for Judged { facts, out, .. } in clusters {
            if let Reading::Unreadable(problem) = &facts.installations {
                out.unchecked(None, problem.clone());
            }
            facts.unlisted.iter().for_each(|problem| out.unchecked(None, problem.clone()));
            for set in &facts.unsupported {
                let reason = "these Consul servers are not of HashiCorp's chart, and are not supported";
                out.within(set, |out| {
                    out.unchecked(
                        Some(set.clone()),
                        Problem::new(reason, "use --skip consul to judge the rest"),
                    );
                });
            }
            for servers in facts.installations.items() {
                let checks = if servers.servers.is_empty() { checks::WITHOUT_SERVERS } else { CHECKS };
                out.within(&servers.set(), |out| out.run(checks, &servers.among(&all)));
            }
        }
    }

    fn tables(clusters: &[(&str, &Facts)], context: &TableContext<'_>) -> Vec<Table> {
        vec![table::certificates(clusters, context)]
    }

    async fn preview(preview: &Preview<'_>, scope: &Scope, out: &mut Findings) -> Result<(), Problem> {
        upgrade::run(preview, scope.namespace.as_deref(), out).await
    }
}
