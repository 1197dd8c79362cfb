//! The least that `doctor` needs of Kubernetes, and what the safe repairs need besides.

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde_json::{Value, json};

use super::NAME;

/// An API group, then resources, verbs and names, each divided by spaces.
type Rule = (&'static str, &'static str, &'static str, &'static str);

const RBAC: &str = "rbac.authorization.k8s.io";
const PEERINGS: &str = "peeringacceptors peeringdialers";

const READS: &[Rule] = &[
    ("", "pods secrets", "get list", ""),
    ("", "configmaps pods/log", "get", ""),
    // To tell a misspelt namespace from an empty one. In a Role, this covers its own.
    ("", "namespaces", "get", ""),
    // The upgrade is a GET, and from Kubernetes 1.35 it needs `create` too.
    ("", "pods/portforward", "get create", ""),
    ("", "events", "list", ""),
    ("apps", "daemonsets deployments replicasets statefulsets", "get list", ""),
    ("apps.emqx.io", "emqxes", "get list", ""),
    ("batch", "jobs", "get", ""),
    ("consul.hashicorp.com", PEERINGS, "get list", ""),
    ("coordination.k8s.io", "leases", "get", ""),
];

const CLUSTER_READS: &[Rule] = &[
    ("", "nodes serviceaccounts", "get", ""),
    ("", "services", "list", ""),
    // A review is a question, and stores nothing.
    ("authorization.k8s.io", "subjectaccessreviews", "create", ""),
    ("certificates.k8s.io", "certificatesigningrequests", "list", ""),
    (RBAC, "clusterrolebindings clusterroles rolebindings roles", "get", ""),
];

const WRITES: &[Rule] = &[
    ("", "secrets", "create patch", ""),
    ("", "events", "create", ""),
    ("apps.emqx.io", "emqxes", "patch", ""),
    (
        "consul.hashicorp.com",
        "peeringacceptors peeringacceptors/status peeringdialers peeringdialers/status",
        "patch",
        "",
    ),
    ("coordination.k8s.io", "leases", "create patch", ""),
];

const KUBEADM_ROLES: &str = "kubeadm:kubelet-config kubeadm:nodes-kubeadm-config kube-proxy";

/// RBAC cannot limit `create` by name, so a new role may hold only what its creator holds.
const CLUSTER_WRITES: &[Rule] = &[
    ("", "configmaps serviceaccounts", "create", ""),
    ("", "configmaps", "patch", "cluster-info"),
    ("", "nodes", "patch", ""),
    (RBAC, "clusterrolebindings clusterroles rolebindings roles", "create", ""),
    (RBAC, "roles", "bind escalate patch", KUBEADM_ROLES),
    (RBAC, "rolebindings", "patch", KUBEADM_ROLES),
    (RBAC, "clusterroles", "bind escalate patch", "kubeadm:get-nodes system:coredns"),
    (RBAC, "clusterroles", "bind", "system:node-proxier"),
    (RBAC, "clusterrolebindings", "patch", "kubeadm:get-nodes kubeadm:node-proxier system:coredns"),
    // What CoreDNS's role holds.
    ("", "endpoints namespaces pods services", "list watch", ""),
    ("discovery.k8s.io", "endpointslices", "list watch", ""),
];

/// A Role leaves out the area `kubeadm`, as `-n` does.
pub fn role(namespace: Option<&str>, repairs: bool) -> Value {
    let is_wide = namespace.is_none();
    let parts =
        [(READS, true), (CLUSTER_READS, is_wide), (WRITES, repairs), (CLUSTER_WRITES, repairs && is_wide)];
    let rules: Vec<PolicyRule> =
        parts.into_iter().filter(|(_, applies)| *applies).flat_map(|(rules, _)| rules).map(rule).collect();
    let (kind, metadata) = match namespace {
        Some(namespace) => ("Role", json!({ "name": NAME, "namespace": namespace })),
        None => ("ClusterRole", json!({ "name": NAME })),
    };
    json!({ "apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata, "rules": rules })
}

fn rule((group, resources, verbs, names): &Rule) -> PolicyRule {
    let list = |words: &str| words.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    PolicyRule {
        api_groups: Some(vec![(*group).to_owned()]),
        resources: Some(list(resources)),
        verbs: list(verbs),
        resource_names: Some(list(names)).filter(|names| !names.is_empty()),
        ..PolicyRule::default()
    }
}
