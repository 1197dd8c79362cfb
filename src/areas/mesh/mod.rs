//! What the injector's controllers are there for: pods are admitted, join the mesh and leave it, resources are in force, and calls get through.

mod checks;
mod collect;
mod facts;
#[cfg(test)]
mod fixture;
mod network;
mod repairs;

use crate::areas::shared::{CONSUL, ConsulContext};
use crate::audit::{Area, Check, CheckInfo, CollectContext, Judged, Need, Permission, SAMPLE_EVERY, Scope};
use crate::model::CustomKind;
use checks::CHECKS;
use facts::Facts;

const WEBHOOKS: Need = Need("the endpoints of Consul's webhooks, and the certificates that they serve");
const PODS: Need = Need("the mesh's pods, and the catalog");
const ENVOYS: Need = Need("the state of the proxies' Envoys");
const ROUTES: Need = Need("the upstreams, intentions, exports and mesh gateways");
const CUSTOM_RESOURCES: Need = Need("Consul's custom resources, and its config entries");

pub struct MeshArea;

impl Area for MeshArea {
    const NAME: &'static str = "mesh";
    const COVERS: &'static str = "the mesh";
    const NEEDS: &'static [Need] = &[CONSUL];
    const PERMISSIONS: &'static [Permission] = &[
        Permission::audit(
            "admissionregistration.k8s.io",
            "mutatingwebhookconfigurations validatingwebhookconfigurations",
            "list",
        ),
        Permission::audit("discovery.k8s.io", "endpointslices", "list"),
        Permission::audit("apps", "daemonsets deployments", "list"),
        Permission::audit("", "events services", "list"),
        Permission::audit("", "nodes pods/log services", "get"),
        Permission::audit(CustomKind::GROUP, "*", "list"),
    ];

    type Facts = Facts;

    fn checks() -> Vec<CheckInfo> {
        Check::infos(CHECKS)
    }

    async fn collect(context: CollectContext<'_>) -> Facts {
        collect::collect(context.consul(), context).await
    }

    #[cfg(test)]
    fn forget_unneeded(facts: &mut Facts, needs: &crate::audit::Needs) {
        fixture::forget_unneeded(facts, needs);
    }

    fn is_undecided(_: CollectContext<'_>, facts: &Facts) -> bool {
        facts.may_show_a_race()
    }

    /// Kubernetes and Consul are not read at one instant, and a controller takes a moment.
    async fn observe(context: CollectContext<'_>, facts: &mut Facts) {
        tokio::time::sleep(context.observe.limit.map_or(SAMPLE_EVERY, |limit| limit.min(SAMPLE_EVERY))).await;
        *facts = Box::pin(collect::collect(&context.consul().next(), context)).await;
    }

    fn judge(clusters: Vec<Judged<'_, Facts>>, _: &Scope) {
        let with_calls = clusters.iter().filter(|one| !one.facts.networks.items.is_empty());
        let all: Vec<(&str, &Facts)> = with_calls.map(|one| (one.context, one.facts)).collect();
        for Judged { context, facts, out } in clusters {
            let others = all.iter().filter(|(other, _)| *other != context);
            let others: Vec<_> =
                others.map(|(other, facts)| ((*other).to_owned(), (*facts).clone())).collect();
            let joined = (!others.is_empty()).then(|| Facts { others, ..facts.clone() });
            let facts = joined.as_ref().unwrap_or(facts);
            match &facts.owner {
                Some(servers) => out.within(servers, |out| out.run(CHECKS, facts)),
                None => out.run(CHECKS, facts),
            }
        }
    }
}
