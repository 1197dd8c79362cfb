//! Helm's releases, and what a removed installation of Consul leaves behind.

mod checks;
mod collect;
mod facts;
#[cfg(test)]
mod fixture;
mod rollback;

use crate::audit::{Area, Check, CheckInfo, CollectContext, Judged, Need, Permission, Scope};
use checks::CHECKS;
use facts::Facts;

const RECORDS: Need = Need("the labels of Helm's records, and the records that are not deployed");
const REMAINS: Need = Need("the claims and Secrets that outlive Consul's chart");

pub struct HelmArea;

impl Area for HelmArea {
    const NAME: &'static str = "helm";
    const COVERS: &'static str = "Helm releases";
    const PERMISSIONS: &'static [Permission] = &[
        Permission::audit("", "persistentvolumeclaims", "list"),
        Permission::audit("helm.toolkit.fluxcd.io", "helmreleases", "get"),
    ];
    type Facts = Facts;

    fn checks() -> Vec<CheckInfo> {
        Check::infos(CHECKS)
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
            out.run(CHECKS, facts);
        }
    }
}
