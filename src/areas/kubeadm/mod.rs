//! What `kubeadm init` leaves in the API, and what `kubeadm join` needs of it.

mod checks;
mod cluster_info;
mod collect;
mod config;
mod detect;
mod facts;
#[cfg(test)]
mod fixture;
mod grants;
mod lack;
mod needs;
mod phases;
mod repairs;
mod sockets;
mod tokens;

use checks::CHECKS;
use facts::Facts;
use grants::RBAC;

use crate::audit::{Area, Check, CheckInfo, CollectContext, Judged, Permission, Reach, Scope, SubjectFilter};
use crate::model::{Kind, Reading};

const SYSTEM: &str = "kube-system";
const PUBLIC: &str = "kube-public";

const OWN_ROLES: &str = "kubeadm:kubelet-config kubeadm:nodes-kubeadm-config kube-proxy";

pub struct KubeadmArea;

impl Area for KubeadmArea {
    const NAME: &'static str = "kubeadm";
    const COVERS: &'static str = "kubeadm";
    const REACH: Reach = Reach::ClusterWide(&[SYSTEM, PUBLIC]);
    const PERMISSIONS: &'static [Permission] = &[
        Permission::audit("", "nodes pods/log serviceaccounts", "get"),
        Permission::audit("", "services", "list"),
        Permission::audit("apps", "daemonsets deployments", "get"),
        // An access review stores nothing.
        Permission::audit("authorization.k8s.io", "subjectaccessreviews", "create"),
        Permission::audit("certificates.k8s.io", "certificatesigningrequests", "list"),
        Permission::audit(RBAC, "clusterrolebindings clusterroles rolebindings roles", "get"),
        Permission::repair("", "configmaps serviceaccounts", "create"),
        Permission::repair("", "configmaps", "patch").named("cluster-info"),
        Permission::audit("", "nodes", "list"),
        Permission::repair("", "nodes", "patch"),
        // RBAC cannot limit `create` by name, so a new role may hold only what its creator holds.
        Permission::repair(RBAC, "clusterrolebindings clusterroles rolebindings roles", "create"),
        Permission::repair(RBAC, "roles", "bind escalate patch").named(OWN_ROLES),
        Permission::repair(RBAC, "rolebindings", "patch").named(OWN_ROLES),
        Permission::repair(RBAC, "clusterroles", "bind escalate patch")
            .named("kubeadm:get-nodes system:coredns"),
        Permission::repair(RBAC, "clusterroles", "bind").named("system:node-proxier"),
        Permission::repair(RBAC, "clusterrolebindings", "patch")
            .named("kubeadm:get-nodes kubeadm:node-proxier system:coredns"),
        // What CoreDNS's role holds.
        Permission::repair("", "endpoints namespaces pods services", "list watch"),
        Permission::repair("discovery.k8s.io", "endpointslices", "list watch"),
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

    /// Says nothing about a cluster that kubeadm did not make.
    fn judge(clusters: Vec<Judged<'_, Facts>>, _: &Scope) {
        for Judged { facts, out, .. } in clusters {
            match &facts.cluster {
                Reading::Found(cluster) => out.run(CHECKS, cluster),
                Reading::Unreadable(problem) => {
                    if facts.caller_is_kubeadm_admin {
                        out.find(checks::locked_out());
                    }
                    out.unchecked(None, problem.clone());
                }
                Reading::Absent | Reading::Skipped => {}
            }
        }
    }

    fn may_have(subject: &SubjectFilter) -> bool {
        subject.kind != Kind::Secret
            || subject.name.starts_with(tokens::PREFIX)
            || subject.name == tokens::CERTS
    }

    fn matters_when_confined(facts: &Facts) -> bool {
        facts.caller_is_kubeadm_admin
    }
}
