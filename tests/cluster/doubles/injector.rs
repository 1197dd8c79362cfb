//! The connect injector's pod and its controllers. The pod only speaks TLS, so its webhook is one that may be ignored; a
//! test's pods carry the injector's label in their template.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::api::Api;
use crate::support::{Consul, Namespace, stdout_of, wait_until};

pub const NAME: &str = "consul-connect-injector";
pub const INJECTED: &str = "consul.hashicorp.com/connect-inject-status";
const FINALIZER: &str = "finalizers.consul.hashicorp.com";

pub struct Injector<'a> {
    consul: &'a Consul<'a>,
    apps: Api,
    /// The CA of the certificate that its pod serves.
    pub ca: String,
    is_stopped: AtomicBool,
}

impl<'a> Injector<'a> {
    pub fn install(consul: &'a Consul<'a>, apps: &Namespace) -> Self {
        let (namespace, folder) = (consul.namespace, tempfile::tempdir().unwrap());
        let ca = crate::support::new_ca(folder.path(), "consul");
        let host = format!("-additional-dnsname={NAME}.{}.svc", namespace.name);
        let mut create = std::process::Command::new("consul");
        stdout_of(create.args(["tls", "cert", "create", "-server", &host]).current_dir(folder.path()), "");
        let files = folder.path().join("dc1-server-consul-0").display().to_string();
        namespace.run(&format!("create secret tls webhook-cert --cert {files}.pem --key {files}-key.pem"));

        let labels = json!({ "chart": "consul-helm", "release": "consul", "component": "connect-injector" });
        let script = r#"exec consul agent -dev -client 0.0.0.0 -hcl 'disable_update_check = true ports { https = 8080 }
            cert_file = "/certs/tls.crt" key_file = "/certs/tls.key"' # inject-connect -allow-k8s-namespace="*" -acl-auth-method=a"#;
        let container = json!({
            "name": "injector", "image": "lab/consul:1", "command": ["sh", "-c", script],
            "readinessProbe": { "tcpSocket": { "port": 8080 }, "periodSeconds": 1 },
            "volumeMounts": [{ "name": "certs", "mountPath": "/certs" }],
        });
        let pod = json!({
            "terminationGracePeriodSeconds": 0, "containers": [container],
            "volumes": [{ "name": "certs", "secret": { "secretName": "webhook-cert" } }],
        });
        let (metadata, schema) = (
            json!({ "name": NAME, "labels": labels }),
            json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true }),
        );
        namespace.apply(&[
            json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
                "spec": { "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": pod } } }),
            json!({ "apiVersion": "v1", "kind": "Service", "metadata": metadata,
                "spec": { "selector": labels, "ports": [{ "port": 443, "targetPort": 8080 }] } }),
            json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "metadata": { "name": "servicedefaults.consul.hashicorp.com" },
                "spec": {
                    "group": "consul.hashicorp.com", "scope": "Namespaced", "names": { "kind": "ServiceDefaults", "plural": "servicedefaults" },
                    "versions": [{ "name": "v1alpha1", "served": true, "storage": true, "subresources": { "status": {} }, "schema": { "openAPIV3Schema": schema } }],
                } }),
        ]);
        namespace.run(&format!("rollout status deployment/{NAME} --timeout 240s"));
        wait_until("the definition", || apps.try_run("get servicedefaults").is_some());
        let injector = Self { consul, apps: Api::new(apps), ca, is_stopped: AtomicBool::new(false) };
        injector.trust(&injector.ca);
        injector
    }

    /// Gives the webhook this `caBundle`.
    pub fn trust(&self, ca: &str) {
        let service = json!({ "name": NAME, "namespace": self.consul.namespace.name });
        self.consul.namespace.apply(&[json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": { "name": NAME, "labels": { "chart": "consul-helm", "release": "consul" } },
            "webhooks": [{
                "name": format!("{NAME}.consul.hashicorp.com"), "failurePolicy": "Ignore", "timeoutSeconds": 1, "sideEffects": "None",
                "admissionReviewVersions": ["v1"], "clientConfig": { "service": service, "caBundle": BASE64_STANDARD.encode(ca) },
                "rules": [{ "operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"] }],
            }],
        })]);
    }

    /// Does `work` while the controllers run. They register pods and never deregister one, and write a resource's entry
    /// only when the resource changes.
    pub fn running<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Stopping<'a>(&'a AtomicBool);
        impl Drop for Stopping<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let (apps, is_stopped) = (&self.apps, &self.is_stopped);
        let (api, address, token) = (self.consul.api(), self.consul.address(0), self.consul.token.clone());
        let put = move |path: &str, body: &Value| {
            String::from_utf8(api.send(&address, &token, "PUT", path, body.to_string().into()).body).unwrap()
        };
        is_stopped.store(false, Ordering::Relaxed);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut seen = BTreeMap::new();
                while !is_stopped.load(Ordering::Relaxed) {
                    register(apps, &put, &mut seen);
                    sync(apps, &put, &mut seen);
                    std::thread::sleep(Duration::from_secs(1));
                }
            });
            let _stopping = Stopping(is_stopped);
            work()
        })
    }
}

type Seen = BTreeMap<String, Value>;

fn register(apps: &Api, put: &impl Fn(&str, &Value) -> String, seen: &mut Seen) {
    for pod in apps.list(&format!("pods?labelSelector={INJECTED}")).unwrap_or_default() {
        let (metadata, status) = (&pod["metadata"], &pod["status"]);
        let (name, app) = (metadata["name"].as_str().unwrap(), metadata["labels"]["app"].as_str().unwrap());
        if status["podIP"].is_string() && seen.insert(name.to_owned(), Value::Null).is_none() {
            let meta = json!({
                "pod-name": name, "pod-uid": metadata["uid"], "k8s-namespace": apps.namespace, "k8s-service-name": app,
                "managed-by": "consul-k8s-endpoints-controller",
            });
            put(
                "catalog/register",
                &json!({
                    "Node": format!("{}-virtual", pod["spec"]["nodeName"].as_str().unwrap()), "Address": status["hostIP"],
                    "NodeMeta": { "synthetic-node": "true" },
                    "Service": { "ID": format!("{name}-{app}"), "Service": app, "Address": status["podIP"], "Meta": meta },
                }),
            );
        }
    }
}

fn sync(apps: &Api, put: &impl Fn(&str, &Value) -> String, seen: &mut Seen) {
    for resource in apps.list("servicedefaults").unwrap_or_default() {
        let (metadata, name) = (&resource["metadata"], resource["metadata"]["name"].as_str().unwrap());
        let version = json!([metadata["generation"], metadata["annotations"]]);
        if seen.insert(format!("resource {name}"), version.clone()) == Some(version) {
            continue;
        }
        let mut entry = resource["spec"].clone();
        (entry["Kind"], entry["Name"]) = (json!("service-defaults"), json!(name));
        let reply = put("config", &entry);
        let condition = match reply.trim() {
            "true" => json!({ "type": "Synced", "status": "True" }),
            error => {
                json!({ "type": "Synced", "status": "False", "reason": "ConsulAgentError", "message": error })
            }
        };
        apps.call(
            "PATCH",
            &format!("servicedefaults/{name}"),
            &json!({ "metadata": { "finalizers": [FINALIZER] } }),
        );
        apps.call(
            "PATCH",
            &format!("servicedefaults/{name}/status"),
            &json!({ "status": { "conditions": [condition] } }),
        );
    }
}
