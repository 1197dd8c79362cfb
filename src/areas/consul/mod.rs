//! Consul's servers as one cluster, whether or not it has ACLs.

mod checks;
mod collect;
mod facts;

use checks::CHECKS;
use facts::Facts;

use crate::audit::{Area, CONSUL, Check, CheckInfo, CollectContext, Judged, Need, Scope};
use crate::model::Reading;

pub struct ConsulArea;

impl Area for ConsulArea {
    const NAME: &'static str = "consul";
    const NEEDS: &'static [Need] = &[CONSUL];
    type Facts = Facts;

    fn checks() -> Vec<CheckInfo> {
        Check::infos(CHECKS)
    }

    async fn collect(context: CollectContext<'_>) -> Facts {
        collect::collect(context).await
    }

    fn judge(clusters: Vec<Judged<'_, Facts>>, _: &Scope) {
        for Judged { facts, out, .. } in clusters {
            if let Reading::Unreadable(problem) = &facts.installations {
                out.unchecked(None, problem.clone());
            }
            for servers in facts.installations.items() {
                out.within(&servers.set, |out| out.run(CHECKS, servers));
            }
        }
    }
}
