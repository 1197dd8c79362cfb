//! The least that `doctor` needs of Kubernetes, and what the safe repairs need besides.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde_json::{Value, json};

use crate::audit::{AnyArea, Needs, Permission, Reach, Registry, Selection};
use crate::model::merged;

/// The rights to find and reach Consul's servers, and to make the engine's own writes.
const SHARED: &[Permission] = &[
    Permission::audit("apps", "statefulsets", "get list"),
    Permission::audit("", "pods secrets", "get list"),
    Permission::audit("", "configmaps", "get"),
    Permission::audit("batch", "jobs", "get"),
    // To tell a misspelt namespace from an empty one. In a Role, this covers its own.
    Permission::audit("", "namespaces", "get"),
    // The upgrade is a GET, and from Kubernetes 1.35 it needs `create` too.
    Permission::audit("", "pods/portforward", "get create"),
    Permission::audit("coordination.k8s.io", "leases", "get"),
    Permission::repair("coordination.k8s.io", "leases", "create patch"),
    Permission::repair("", "events", "create"),
];

/// A ClusterRole, or with a namespace a Role, which leaves out the cluster-wide areas as `-n` does.
pub fn role(registry: Registry, selection: &Selection, name: &str, repairs: bool) -> Value {
    let needs = Needs::of(registry, selection);
    let namespace = selection.namespace.as_deref();
    // An area that is read only for the causes that it may hold gets no right to repair.
    let is_granted = |area: &dyn AnyArea, permission: &Permission| {
        if permission.is_for_repair {
            repairs && selection.wants_any(&area.codes())
        } else {
            needs.has_area(area)
        }
    };
    let areas = registry.areas().filter(|area| namespace.is_none() || area.reach() == Reach::Namespaced);
    let own = areas
        .flat_map(|area| area.permissions().iter().filter(move |permission| is_granted(area, permission)));
    let shared = SHARED.iter().filter(|permission| repairs || !permission.is_for_repair);
    let (kind, mut metadata) = match namespace {
        Some(namespace) => ("Role", json!({ "name": name, "namespace": namespace })),
        None => ("ClusterRole", json!({ "name": name })),
    };
    if repairs {
        let description =
            json!({ "annotations": { "kubernetes.io/description": power_of_repairs(namespace) } });
        metadata = merged(&metadata, &description);
    }
    json!({ "apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": metadata, "rules": rules(shared.chain(own)) })
}

pub fn power_of_repairs(namespace: Option<&str>) -> &'static str {
    match namespace {
        None => "This role is in effect cluster-admin. Bind it only to those who may have that.",
        Some(_) => {
            "This role can in effect act as any account in its namespace, and is cluster-admin if one of those is."
        }
    }
}

/// Lists each resource once, grouped with those that have the same verbs.
fn rules<'a>(permissions: impl Iterator<Item = &'a Permission>) -> Vec<PolicyRule> {
    let mut verbs_of = BTreeMap::<_, BTreeSet<&str>>::new();
    for Permission { group, resources, verbs, names, .. } in permissions {
        for resource in resources.split_whitespace() {
            verbs_of.entry((*group, *names, resource)).or_default().extend(verbs.split_whitespace());
        }
    }
    let mut resources_of = BTreeMap::<_, Vec<String>>::new();
    for ((group, names, resource), verbs) in verbs_of {
        resources_of.entry((group, names, verbs)).or_default().push(resource.to_owned());
    }
    let rule = |((group, names, verbs), resources): ((&str, &str, BTreeSet<&str>), _)| PolicyRule {
        api_groups: Some(vec![group.to_owned()]),
        resources: Some(resources),
        verbs: verbs.into_iter().map(str::to_owned).collect(),
        resource_names: (!names.is_empty()).then(|| names.split_whitespace().map(str::to_owned).collect()),
        ..PolicyRule::default()
    };
    resources_of.into_iter().map(rule).collect()
}
