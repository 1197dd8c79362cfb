//! A scheduled `doctor`, with its account and the binding to the role of `manifest rbac`.

use serde_json::{Value, json};

use super::NAME;

/// An audit waits for about two minutes at the most.
const DEADLINE_SECONDS: u32 = 600;
const TOKEN_FOLDER: &str = "/var/run/secrets/consul";

pub struct Schedule<'a> {
    pub image: &'a str,
    pub cron: &'a str,
    pub role: &'a str,
    /// Where it runs; `None` makes a namespace for it.
    pub namespace: Option<&'a str>,
    /// It audits that namespace alone.
    pub is_confined: bool,
    pub token_secret: Option<&'a str>,
    /// Further flags of `doctor`.
    pub flags: Vec<String>,
}

pub fn cronjob(schedule: &Schedule<'_>) -> Vec<Value> {
    let namespace = schedule.namespace.unwrap_or(NAME);
    let metadata = json!({ "name": NAME, "namespace": namespace });
    let (role, binding) = if schedule.is_confined {
        ("Role", metadata.clone())
    } else {
        ("ClusterRole", json!({ "name": format!("{NAME}:{namespace}") }))
    };
    let own_namespace = schedule
        .namespace
        .is_none()
        .then(|| json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": NAME } }));
    let objects = [
        json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata }),
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": format!("{role}Binding"), "metadata": binding,
            "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": role, "name": schedule.role },
            "subjects": [{ "kind": "ServiceAccount", "name": NAME, "namespace": namespace }],
        }),
        json!({
            "apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata,
            "spec": {
                "schedule": schedule.cron, "concurrencyPolicy": "Forbid", "startingDeadlineSeconds": DEADLINE_SECONDS,
                // A finding fails the Job, and a second try would only find it again.
                "jobTemplate": { "spec": { "activeDeadlineSeconds": DEADLINE_SECONDS, "backoffLimit": 0, "template": { "spec": pod(schedule, namespace) } } },
            },
        }),
    ];
    own_namespace.into_iter().chain(objects).collect()
}

fn pod(schedule: &Schedule<'_>, namespace: &str) -> Value {
    let scope =
        if schedule.is_confined { format!("--namespace={namespace}") } else { "--all-namespaces".to_owned() };
    let mut arguments = [&["doctor".to_owned(), scope], schedule.flags.as_slice()].concat();
    // The tunnels' sockets need a folder.
    let mut volumes = vec![json!({ "name": "tmp", "emptyDir": {} })];
    let mut mounts = vec![json!({ "name": "tmp", "mountPath": "/tmp" })];
    if let Some(secret) = schedule.token_secret {
        arguments.push(format!("--consul-token-file={TOKEN_FOLDER}/token"));
        volumes.push(json!({ "name": "consul", "secret": { "secretName": secret, "items": [{ "key": "token", "path": "token" }] } }));
        mounts.push(json!({ "name": "consul", "mountPath": TOKEN_FOLDER, "readOnly": true }));
    }
    json!({
        "serviceAccountName": NAME, "restartPolicy": "Never", "volumes": volumes,
        "securityContext": { "runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": { "type": "RuntimeDefault" } },
        "containers": [{
            "name": "doctor", "image": schedule.image, "command": ["kubectl-aclctl"], "args": arguments, "volumeMounts": mounts,
            "resources": { "requests": { "cpu": "50m", "memory": "64Mi" }, "limits": { "memory": "512Mi" } },
            "securityContext": { "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": { "drop": ["ALL"] } },
        }],
    })
}
