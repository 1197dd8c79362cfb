//! EMQX resources and their operator's sets, as the API gives them.

use serde_json::{Value, json};

use super::resource::ACCEPTED;
use crate::areas::ordering::fixture::{HOUR, Patch, config_map, metadata, pod_spec, running, set};

pub const ACL_FOLDER: &str = "/opt/emqx/data/authz/acl";
pub const PLAIN: &str = "log.console.level = info\ndashboard.default_password = s3cret\n";

pub fn with_acl(folder: &str) -> String {
    format!("{PLAIN}authorization.sources = [{{ type = file, path = \"{folder}/acl.conf\" }}]\n")
}

pub fn node_template(mounts: &[(&str, &str)]) -> Value {
    let spec = pod_spec("emqx", mounts);
    json!({ "spec": { "replicas": 1, "extraVolumes": spec["volumes"], "extraVolumeMounts": spec["containers"][0]["volumeMounts"] } })
}

/// Ready, at the revision `old`.
pub fn emqx(wanted: &str, accepted: &str, mounts: &[(&str, &str)]) -> Value {
    let conditions = ["Ready", "CoreNodesReady"].map(|name| json!({ "type": name, "status": "True" }));
    json!({
        "kind": "EMQX",
        "metadata": metadata("mq", &json!({ "f:spec": { "f:config": { "f:data": {} } } }), HOUR).with(json!({ "annotations": { ACCEPTED: accepted } })),
        "spec": { "config": { "data": wanted }, "coreTemplate": node_template(mounts) },
        "status": { "conditions": conditions, "coreNodesStatus": { "currentRevision": "old", "updateRevision": "old" } },
    })
}

/// One of the operator's sets, with its pod.
pub fn brokers(role: &str, hash: &str, mounts: &[(&str, &str)], state: &str) -> Vec<Value> {
    let mut spec = pod_spec("emqx", &[mounts, &[("data", "/opt/emqx/data")]].concat());
    spec["volumes"][mounts.len()] = json!({ "name": "data", "emptyDir": {} });
    let labels = json!({ "apps.emqx.io/instance": "mq", "apps.emqx.io/db-role": role, "apps.emqx.io/pod-template-hash": hash });
    let kind = if role == "core" { "StatefulSet" } else { "ReplicaSet" };
    running(
        &set(&format!("mq-{role}-{hash}"), &spec, 1)
            .with(json!({ "kind": kind, "metadata": { "labels": labels } })),
        state,
    )
}

pub fn acl_map(name: &str) -> Value {
    config_map(name, &json!({ "acl.conf": "{allow, all}." }), 2 * HOUR)
}
