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

pub struct ConsulArea;

impl Area for ConsulArea {
    const NAME: &'static str = "consul";
    const COVERS: &'static str = "Consul servers";
    const NEEDS: &'static [Need] = &[CONSUL];
    const PERMISSIONS: &'static [Permission] = &[
        Permission::audit("", "pods/log", "get"),
        Permission::audit("apps", "deployments", "list"),
        Permission::audit("", "events persistentvolumeclaims", "list"),
    ];
    const MANIFEST_KINDS: &'static [&'static str] = upgrade::KINDS;
    type Facts = Facts;

    fn checks() -> Vec<CheckInfo> {
        [Check::infos(CHECKS), Check::infos(upgrade::CHECKS)].concat()
    }

    async fn collect(context: CollectContext<'_>) -> Facts {
        collect::collect(context).await
    }

    fn judge(clusters: Vec<Judged<'_, Facts>>, _: &Scope) {
        for Judged { facts, out, .. } in clusters {
            if let Reading::Unreadable(problem) = &facts.installations {
                out.unchecked(None, problem.clone());
            }
            for servers in facts.installations.items().filter(|one| !one.servers.is_empty()) {
                out.within(&servers.set(), |out| out.run(CHECKS, servers));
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
