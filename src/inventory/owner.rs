//! Sync tools, which would revert a repair of an object that they own.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

/// The tool, and what in it owns the object. Only its `HelmRelease` says whether Flux reverts an object of a chart.
pub fn sync_tool(object: &ObjectMeta) -> Option<String> {
    argo_cd(object).or_else(|| flux(object)).or_else(|| secret_store(object))
}

fn mark<'a>(object: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    [&object.labels, &object.annotations]
        .into_iter()
        .flatten()
        .find_map(|marks| marks.get(key))
        .map(String::as_str)
}

/// `app.kubernetes.io/instance` is no evidence: most Helm charts set it.
fn argo_cd(object: &ObjectMeta) -> Option<String> {
    let tracked = mark(object, "argocd.argoproj.io/tracking-id").and_then(|id| id.split(':').next());
    if let Some(application) = tracked.or_else(|| mark(object, "argocd.argoproj.io/instance")) {
        return Some(format!("Argo CD (application {application})"));
    }
    let mut managers = object.managed_fields.iter().flatten().filter_map(|entry| entry.manager.as_deref());
    managers
        .any(|name| matches!(name, "argocd-controller" | "argocd-application-controller"))
        .then(|| "Argo CD".into())
}

fn flux(object: &ObjectMeta) -> Option<String> {
    let is_set = |key, values: &[&str]| {
        mark(object, key).is_some_and(|set| values.iter().any(|v| set.eq_ignore_ascii_case(v)))
    };
    if is_set("kustomize.toolkit.fluxcd.io/reconcile", &["disabled"])
        || is_set("kustomize.toolkit.fluxcd.io/ssa", &["Ignore", "IfNotPresent"])
    {
        return None;
    }
    Some(format!("Flux (Kustomization {})", mark(object, "kustomize.toolkit.fluxcd.io/name")?))
}

fn secret_store(object: &ObjectMeta) -> Option<String> {
    let by_reference = object.owner_references.iter().flatten().find_map(|owner| {
        let tool = match owner.kind.as_str() {
            "ExternalSecret" => "External Secrets",
            "SealedSecret" => "Sealed Secrets",
            "VaultStaticSecret" | "VaultDynamicSecret" => "the Vault Secrets Operator",
            _ => return None,
        };
        Some(format!("{tool} ({} {})", owner.kind, owner.name))
    });
    let marks =
        ["managed", "created-by", "data-hash"].map(|name| format!("reconcile.external-secrets.io/{name}"));
    by_reference.or_else(|| marks.iter().find_map(|key| mark(object, key)).map(|_| "External Secrets".into()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn owner(metadata: Value) -> Option<String> {
        super::sync_tool(&serde_json::from_value(metadata).unwrap())
    }

    #[test]
    fn each_tool_is_named() {
        let external = json!({ "apiVersion": "v1", "kind": "ExternalSecret", "name": "consul", "uid": "1" });
        for (metadata, expected) in [
            (
                json!({ "annotations": { "argocd.argoproj.io/tracking-id": "base:/ConfigMap:a/b" } }),
                "Argo CD (application base)",
            ),
            (json!({ "managedFields": [{ "manager": "argocd-controller" }] }), "Argo CD"),
            (
                json!({ "labels": { "kustomize.toolkit.fluxcd.io/name": "rbac" } }),
                "Flux (Kustomization rbac)",
            ),
            (json!({ "ownerReferences": [external] }), "External Secrets (ExternalSecret consul)"),
        ] {
            assert_eq!(owner(metadata).as_deref(), Some(expected));
        }
    }

    #[test]
    fn helm_and_an_object_that_flux_leaves_alone_have_no_owner() {
        let helm = json!({ "app.kubernetes.io/instance": "consul", "app.kubernetes.io/managed-by": "Helm" });
        assert_eq!(owner(json!({ "labels": helm })), None);
        let paused = json!({
            "labels": { "kustomize.toolkit.fluxcd.io/name": "rbac" },
            "annotations": { "kustomize.toolkit.fluxcd.io/reconcile": "disabled" },
        });
        assert_eq!(owner(paused), None);
    }
}
