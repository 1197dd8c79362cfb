//! What a pod needs of an installation's ACLs, as far as its spec shows.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;

use crate::client::kube::{Kind, ObjectRef};
use crate::installation::Installation;
use crate::volumes::Layout;

pub const COMPONENT_METHOD: &str = "k8s-component-auth-method";
const MESH_METHOD: &str = "k8s-auth-method";

#[derive(Debug)]
pub struct Needs {
    pub workload: ObjectRef,
    pub service_account: String,
    pub secrets: BTreeSet<String>,
    /// Auth methods. One that ends in a datacenter's name lives in the primary, and is not among them.
    pub methods: BTreeSet<String>,
}

/// `None` for a pod that has ended, or that belongs to another release of the chart.
pub fn needs(installation: &Installation, pod: &Pod) -> Option<Needs> {
    let label = |name| pod.metadata.labels.as_ref()?.get(name);
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let is_foreign = label("chart").is_some_and(|chart| chart == "consul-helm")
        && label("release") != installation.release.as_ref();
    if is_foreign || matches!(phase, Some("Succeeded" | "Failed")) {
        return None;
    }
    let spec = pod.spec.as_ref()?;
    let containers = || spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let variables = || containers().flat_map(|container| container.env.iter().flatten());
    let references = Layout::of(&installation.namespace, spec, &[]).references.into_iter();
    let required =
        references.filter(|reference| reference.source.kind == Kind::Secret && !reference.optional);
    let named = required.map(|reference| reference.source.name);

    // Up to chart 0.41, an init container fetches the Secret that one of its flags names.
    let scripts =
        containers().flat_map(|container| container.command.iter().chain(&container.args).flatten());
    let texts = scripts.chain(variables().filter_map(|env| env.value.as_ref()));
    let words: Vec<&str> = texts
        .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c)))
        .filter(|word| !word.is_empty())
        .collect();
    let fetched = words.windows(2).filter_map(|pair| match pair {
        ["-secret-name", name] => Some((*name).to_owned()),
        _ => None,
    });
    let is_method = |word: &&&str| {
        installation.own_part(word).is_some_and(|part| [COMPONENT_METHOD, MESH_METHOD].contains(&part))
    };
    Some(Needs {
        workload: workload(installation, pod)?,
        service_account: spec.service_account_name.clone().unwrap_or_else(|| "default".to_owned()),
        secrets: named.chain(fetched).filter(|name| name.ends_with("-acl-token")).collect(),
        methods: words.iter().filter(is_method).map(|word| (*word).to_owned()).collect(),
    })
}

/// What to restart in order to restart this pod.
fn workload(installation: &Installation, pod: &Pod) -> Option<ObjectRef> {
    let owner = pod.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
    let controller = owner.and_then(|owner| match owner.kind.as_str() {
        "ReplicaSet" => {
            let hash = pod.metadata.labels.as_ref()?.get("pod-template-hash")?;
            Some(installation.object(Kind::Deployment, owner.name.strip_suffix(hash)?.strip_suffix('-')?))
        }
        kind => Some(installation.object(Kind::parse(kind)?, &owner.name)),
    });
    controller.or_else(|| Some(installation.object(Kind::Pod, pod.metadata.name.as_ref()?)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::areas::acl::fixture::healthy;

    fn of(labels: &Value, container: &Value) -> Option<Needs> {
        let owner = json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "sync-5d9", "uid": "1", "controller": true });
        let pod = json!({ "metadata": { "name": "a", "labels": labels, "ownerReferences": [owner] }, "spec": { "containers": [container] } });
        let installation =
            Installation { longer_prefixes: vec!["consul-blue".into()], ..healthy().installation };
        needs(&installation, &serde_json::from_value(pod).unwrap())
    }

    #[test]
    fn secrets_and_methods_are_found_in_references_and_in_scripts() {
        let reference = |name, optional| json!({ "name": "T", "valueFrom": { "secretKeyRef": { "name": name, "key": "token", "optional": optional } } });
        let script = "acl-init \\\n  -secret-name=\"consul-client-acl-token\" -token-sink-file=/consul/my-acl-token \\\n  \
                      -a=consul-k8s-component-auth-method -b=consul-k8s-component-auth-method-dc2 -c=consul-blue-k8s-auth-method";
        let env = [reference("consul-sync-acl-token", false), reference("consul-spare-acl-token", true)];
        let needs = of(
            &json!({ "pod-template-hash": "5d9" }),
            &json!({ "name": "a", "command": ["sh", script], "env": env }),
        )
        .unwrap();
        assert_eq!(needs.workload.to_string(), "deployment/sync");
        assert_eq!(Vec::from_iter(needs.secrets), ["consul-client-acl-token", "consul-sync-acl-token"]);
        assert_eq!(Vec::from_iter(needs.methods), ["consul-k8s-component-auth-method"]);
    }

    #[test]
    fn another_release_s_pod_needs_nothing_of_this_one() {
        assert!(
            of(&json!({ "chart": "consul-helm", "release": "other" }), &json!({ "name": "a" })).is_none()
        );
    }
}
