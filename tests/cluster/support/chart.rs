//! Consul's servers: as values for HashiCorp's chart, or rendered by a double of it, with its names, labels and mounts.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{Release, stdout_of};

#[derive(Clone)]
pub struct Chart {
    pub prefix: &'static str,
    pub replicas: usize,
    pub tls: bool,
    pub datacenter: &'static str,
    pub domain: &'static str,
    pub manage_acls: bool,
    /// The value `server.extraConfig`.
    pub extra_config: Value,
    /// Further changes to the pod template.
    pub template: fn(&mut Value),
}

impl Default for Chart {
    fn default() -> Self {
        Self {
            prefix: "consul",
            replicas: 3,
            tls: false,
            datacenter: "dc1",
            domain: "consul",
            manage_acls: true,
            extra_config: json!({}),
            template: |_| {},
        }
    }
}

impl Chart {
    pub fn lone() -> Self {
        Self { replicas: 1, ..Self::default() }
    }

    pub fn port(&self) -> u64 {
        let (name, default) = if self.tls { ("https", 8501) } else { ("http", 8500) };
        self.extra_config["ports"][name].as_u64().unwrap_or(default)
    }

    pub fn render(&self, namespace: &str) -> Vec<Value> {
        let mut objects = if self.tls { self.certificates() } else { Vec::new() };
        objects.push(self.config_map());
        objects.push(json!({
            "apiVersion": "v1", "kind": "Service", "metadata": { "name": self.name("server") },
            "spec": { "clusterIP": "None", "publishNotReadyAddresses": true, "selector": self.labels() },
        }));
        let mut set = self.stateful_set(namespace);
        (self.template)(&mut set["spec"]["template"]);
        objects.push(set);
        objects
    }

    /// The real chart's values for the same servers. It has none for a changed pod template, and its init Job would
    /// override a configured token.
    pub fn values(&self) -> Option<Value> {
        let stock = self.stateful_set("any")["spec"]["template"].take();
        let mut template = stock.clone();
        (self.template)(&mut template);
        (template == stock && self.extra_config["acl"]["tokens"]["agent"].is_null()).then(|| {
            json!({
                "global": {
                    "datacenter": self.datacenter, "domain": self.domain, "tls": { "enabled": self.tls },
                    "acls": { "manageSystemACLs": self.manage_acls },
                },
                "server": { "replicas": self.replicas, "extraConfig": Release::config(self.extra_config.clone()) },
            })
        })
    }

    /// A chart for real Helm. Its init Job only tests the bootstrap token, if there is one, and logs as the real one does.
    /// Its hook takes a moment.
    pub fn write_for_helm(&self, namespace: &str, folder: &Path) {
        let script = format!(
            "until [ -z \"$TOKEN\" ] || reply=$(curl -sS --fail-with-body -H \"X-Consul-Token: $TOKEN\" {}:8500/v1/acl/policies); do\n\
             echo \"[ERROR] Failure: creating agent policy: err=\\\"$reply\\\"\"; sleep 1; done",
            self.name("server")
        );
        let secret = json!({ "name": self.name("bootstrap-acl-token"), "key": "token", "optional": true });
        let job = |part: &str, script: &str, annotations: Value| {
            json!({
                "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": self.name(part), "annotations": annotations },
                "spec": { "ttlSecondsAfterFinished": 30, "template": { "spec": {
                    "restartPolicy": "Never", "terminationGracePeriodSeconds": 0,
                    "containers": [{
                        "name": "job", "image": "lab/consul:1", "command": ["sh", "-c", script],
                        "env": [{ "name": "TOKEN", "valueFrom": { "secretKeyRef": secret } }],
                    }],
                }}},
            })
        };
        let hook =
            job("server-acl-init-cleanup", "sleep 2", json!({ "helm.sh/hook": "post-install,post-upgrade" }));
        std::fs::create_dir_all(folder.join("templates")).unwrap();
        std::fs::write(folder.join("Chart.yaml"), "{apiVersion: v2, name: consul, version: 0.0.1}").unwrap();
        for (index, object) in self
            .render(namespace)
            .into_iter()
            .chain([job("server-acl-init", &script, json!({})), hook])
            .enumerate()
        {
            std::fs::write(folder.join(format!("templates/{index}.yaml")), format!("{object:#}")).unwrap();
        }
    }

    pub fn name(&self, part: &str) -> String {
        format!("{}-{part}", self.prefix)
    }

    fn labels(&self) -> Value {
        json!({ "app": "consul", "chart": "consul-helm", "release": self.prefix, "component": "server", "hasDNS": "true" })
    }

    fn config_map(&self) -> Value {
        let mut server = json!({
            "server": true, "bootstrap_expect": self.replicas, "client_addr": "0.0.0.0", "data_dir": "/consul/data",
            "datacenter": self.datacenter, "domain": self.domain, "disable_update_check": true, "retry_interval": "2s",
        });
        if self.tls {
            server["ca_file"] = json!("/consul/tls/ca/tls.crt");
            server["cert_file"] = json!("/consul/tls/server/tls.crt");
            server["key_file"] = json!("/consul/tls/server/tls.key");
            server["ports"] = json!({ "http": -1, "https": 8501 });
        }
        // Consul loads the files in the order of their names, and the user's must come last.
        let mut data = json!({ "base.json": server.to_string(), "extra-from-values.json": self.extra_config.to_string() });
        if self.manage_acls {
            let acl = json!({ "acl": {
                "enabled": true, "default_policy": "deny", "down_policy": "extend-cache", "enable_token_persistence": true,
            }});
            data["acl-config.json"] = json!(acl.to_string());
        }
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": self.name("server-config") }, "data": data })
    }

    fn stateful_set(&self, namespace: &str) -> Value {
        let set = self.name("server");
        let joins: Vec<String> =
            (0..self.replicas).map(|n| format!("-retry-join={set}-{n}.{set}.{namespace}.svc")).collect();
        // A test can give one server flags of its own, by leaving them on that server's volume.
        let script = format!(
            "OWN_FLAGS=$(cat /consul/data/flags 2>/dev/null || true)\n\
             exec consul agent -advertise=\"${{POD_IP}}\" \\\n  -config-dir=/consul/config {} $OWN_FLAGS\n",
            joins.join(" ")
        );
        let data = format!("data-{namespace}");
        let mut volumes =
            vec![json!({ "name": "config", "configMap": { "name": self.name("server-config") } })];
        let mut mounts = vec![
            json!({ "name": data, "mountPath": "/consul/data" }),
            json!({ "name": "config", "mountPath": "/consul/config" }),
        ];
        let mut port = json!({ "name": "http", "containerPort": 8500 });
        if self.tls {
            let items = json!([{ "key": "tls.crt", "path": "tls.crt" }]);
            volumes.push(json!({ "name": "consul-ca-cert", "secret": { "secretName": self.name("ca-cert"), "items": items } }));
            volumes.push(
                json!({ "name": "consul-server-cert", "secret": { "secretName": self.name("server-cert") } }),
            );
            mounts.push(json!({ "name": "consul-ca-cert", "mountPath": "/consul/tls/ca/" }));
            mounts.push(json!({ "name": "consul-server-cert", "mountPath": "/consul/tls/server" }));
            port = json!({ "name": "https", "containerPort": 8501 });
        }
        json!({
            "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": { "name": set, "labels": self.labels() },
            "spec": {
                "serviceName": set, "replicas": self.replicas, "podManagementPolicy": "Parallel",
                "selector": { "matchLabels": self.labels() },
                "template": { "metadata": { "labels": self.labels() }, "spec": {
                    "terminationGracePeriodSeconds": 2, "automountServiceAccountToken": false, "volumes": volumes,
                    "containers": [{
                        "name": "consul", "image": "lab/consul:1", "command": ["/bin/sh", "-ec", script],
                        "env": [{ "name": "POD_IP", "valueFrom": { "fieldRef": { "fieldPath": "status.podIP" } } }],
                        "ports": [port], "volumeMounts": mounts,
                    }],
                }},
                "volumeClaimTemplates": [{
                    "metadata": { "name": data },
                    "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } },
                }],
            },
        })
    }

    fn certificates(&self) -> Vec<Value> {
        let folder = tempfile::tempdir().unwrap();
        let ca = new_ca(folder.path(), self.domain);
        let arguments = ["tls", "cert", "create", "-server", "-dc", self.datacenter, "-domain", self.domain];
        stdout_of(Command::new("consul").args(arguments).current_dir(&folder), "");
        let read = |ending: &str| {
            let name = format!("{}-server-{}-0{ending}.pem", self.datacenter, self.domain);
            std::fs::read_to_string(folder.path().join(name)).unwrap()
        };
        let ca_key =
            std::fs::read_to_string(folder.path().join(format!("{}-agent-ca-key.pem", self.domain))).unwrap();
        let secret = |part: &str, data: Value| json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": self.name(part) }, "stringData": data });
        vec![
            secret("ca-cert", json!({ "tls.crt": ca })),
            secret("ca-key", json!({ "tls.key": ca_key })),
            secret("server-cert", json!({ "tls.crt": read(""), "tls.key": read("-key") })),
        ]
    }
}

pub fn new_ca(folder: &Path, domain: &str) -> String {
    stdout_of(
        Command::new("consul").args(["tls", "ca", "create", "-domain", domain]).current_dir(folder),
        "",
    );
    std::fs::read_to_string(folder.join(format!("{domain}-agent-ca.pem"))).unwrap()
}
