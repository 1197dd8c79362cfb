//! Consul's ACL state: whether each server, client, component and pod of the mesh holds a token that works.

mod bootstrap;
mod checks;
mod collect;
mod door_facts;
mod facts;
#[cfg(test)]
pub mod fixture;
mod login_facts;
mod needs;
mod repairs;
mod table;
#[cfg(test)]
mod tests;
mod verdict;

use futures::future::join_all;

use crate::areas::shared::CONSUL;
use crate::audit::{
    Area, Check, CheckInfo, CollectContext, Findings, Judged, Need, Permission, Scope, Table, TableContext,
};
use crate::model::Reading;
use checks::{BEFORE_ACLS_LOAD, CHECKS, UNCONDITIONAL};
use facts::{Acls, Facts};

pub use repairs::{RotateBootstrapToken, RotateServerTokens};

pub struct AclArea;

impl Area for AclArea {
    const NAME: &'static str = "acl";
    const COVERS: &'static str = "ACL tokens";
    const NEEDS: &'static [Need] = &[CONSUL];
    const PERMISSIONS: &'static [Permission] = &[
        Permission::audit("", "pods/log", "get"),
        Permission::audit("apps", "daemonsets deployments", "get list"),
        Permission::audit("batch", "cronjobs", "list"),
        Permission::audit("", "serviceaccounts", "list"),
        Permission::repair("", "secrets", "create patch"),
    ];
    type Facts = Facts;

    fn checks() -> Vec<CheckInfo> {
        [Check::infos(UNCONDITIONAL), Check::infos(CHECKS)].concat()
    }

    async fn collect(context: CollectContext<'_>) -> Facts {
        collect::collect(context).await
    }

    #[cfg(test)]
    fn forget_unneeded(facts: &mut Facts, needs: &crate::audit::Needs) {
        fixture::forget_unneeded(facts, needs);
    }

    fn is_undecided(context: CollectContext<'_>, facts: &Facts) -> bool {
        facts.installations.items().any(|consul| collect::observe::is_undecided(context, consul))
    }

    async fn observe(context: CollectContext<'_>, facts: &mut Facts) {
        join_all(facts.installations.items_mut().map(|consul| collect::observe::watch(context, consul)))
            .await;
    }

    fn judge(clusters: Vec<Judged<'_, Facts>>, scope: &Scope) {
        let all: Vec<_> = clusters
            .iter()
            .flat_map(|one| one.facts.installations.items().map(|own| (one.context, own)))
            .collect();
        for Judged { facts, out, .. } in clusters {
            judge_cluster(facts, &all, scope, out);
        }
    }

    fn tables(clusters: &[(&str, &Facts)], context: &TableContext<'_>) -> Vec<Table> {
        table::tables(clusters, context)
    }
}

fn judge_cluster(facts: &Facts, all: &[(&str, &Acls)], scope: &Scope, out: &mut Findings) {
    if let Reading::Unreadable(problem) = &facts.installations {
        return out.unchecked(None, problem.clone());
    }
    for release in facts
        .external
        .iter()
        .filter(|release| scope.namespace.as_ref().is_none_or(|n| *n == release.namespace))
    {
        out.out_of_scope(format!(
            "Consul {}/{} uses external servers, or those of another partition. They are not audited.",
            release.namespace, release.name
        ));
    }
    if facts.installations.items().len() == 0 && facts.external.is_empty() && scope.subject.is_none() {
        out.note("No Consul servers were found in this scope.");
    }
    for consul in facts.installations.items() {
        let set = consul.set();
        if scope.may_concern(&set) {
            out.within(&set, |out| judge_installation(&consul.among(all), out));
        }
    }
}

fn judge_installation(consul: &Acls, out: &mut Findings) {
    out.run(UNCONDITIONAL, consul);
    let name = format!("{}/{}", consul.installation.namespace, consul.installation.prefix());
    if consul.servers.is_empty() {
        out.note(format!("Consul {name} is scaled to no servers."));
    } else if consul.acls_are_off() && consul.installation.settings.acls_enabled {
        out.note(format!(
            "Consul {name} enforces no ACLs: they are turned on in config that its servers have not loaded."
        ));
        out.run(BEFORE_ACLS_LOAD, consul);
    } else if consul.acls_are_off() {
        out.note(format!("Consul {name} has ACLs turned off, so it needs no tokens."));
    } else {
        out.run(CHECKS, consul);
    }
}
