//! A double of EMQX's operator, for the resource `mq`. It drives real sets, whose pods stand in for brokers: they
//! crash if their config names a file that they lack. Whether a push is accepted is asked of the real pod.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::api::Api;
use crate::support::{Lab, Namespace, wait_until};

pub const ACCEPTED: &str = "apps.emqx.io/last-emqx-configuration";
const PORT: &str = "dashboard.listeners.http.bind";
const SERVING: &str = "apps.emqx.io/on-serving";
const OURS: &str = "labelSelector=apps.emqx.io%2Finstance%3Dmq";
const BOOT: &str = r#"for file in $(cat /opt/emqx/etc/* | grep -o '"/opt/[^"]*"' | tr -d '"'); do test -f $file || exit 1; done
exec httpd -f -p 18083"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Up to 2.2.18.
    ConfigFirst,
    /// 2.2.19 to 2.2.29.
    WorkloadsFirst,
    /// 2.3, which writes the ConfigMap before the brokers have accepted it.
    MapBeforePush,
}

pub struct Operator {
    /// The last config that a broker has taken.
    pub in_force: Arc<Mutex<String>>,
    /// While set, no old pod is retired.
    pub lingers: Arc<AtomicBool>,
    ended: Arc<AtomicBool>,
}

impl Operator {
    pub fn start(namespace: &Namespace, order: Order) -> Self {
        install_resource(namespace);
        let operator = Self { in_force: Arc::default(), lingers: Arc::default(), ended: Arc::default() };
        let (in_force, lingers, ended) =
            (operator.in_force.clone(), operator.lingers.clone(), operator.ended.clone());
        let (api, lab) = (Api::new(namespace), namespace.lab.clone());
        std::thread::spawn(move || {
            while !ended.load(Ordering::Relaxed) {
                let pass = api.call("GET", "emqxes/mq", &Value::Null).map(|resource| Pass {
                    api: &api,
                    lab: &lab,
                    order,
                    resource,
                });
                let is_done = pass.and_then(|mut pass| pass.run(&in_force, lingers.load(Ordering::Relaxed)));
                std::thread::sleep(Duration::from_secs(if is_done.is_some() { 1 } else { 3 }));
            }
        });
        operator
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.ended.store(true, Ordering::Relaxed);
    }
}

struct Pass<'a> {
    api: &'a Api,
    lab: &'a Lab,
    order: Order,
    resource: Value,
}

impl Pass<'_> {
    /// The first error ends the pass.
    fn run(&mut self, in_force: &Mutex<String>, lingers: bool) -> Option<()> {
        let pods = self.api.list(&format!("pods?{OURS}"))?;
        self.status(&pods)?;
        match self.order {
            Order::ConfigFirst => self.config(&pods, in_force)?,
            Order::MapBeforePush => self.base_config(&pods, in_force)?,
            Order::WorkloadsFirst => {}
        }
        self.workload("core")?;
        if self.roles().len() > 1 && self.holds("CoreNodesReady") {
            self.workload("replicant")?;
        }
        self.gates(&pods);
        if self.order == Order::WorkloadsFirst {
            self.config(&pods, in_force)?;
        }
        if self.holds("Available") && !lingers { self.retire(&pods) } else { Some(()) }
    }

    fn roles(&self) -> Vec<&'static str> {
        ["core", "replicant"].into_iter().filter(|role| self.template(role).is_object()).collect()
    }

    fn template(&self, role: &str) -> &Value {
        &self.resource["spec"][format!("{role}Template")]["spec"]
    }

    fn revision(&self, role: &str, which: &str) -> &Value {
        &self.resource["status"][format!("{role}NodesStatus")][which]
    }

    fn holds(&self, condition: &str) -> bool {
        self.resource["status"]["conditions"]
            .as_array()
            .is_some_and(|all| all.iter().any(|one| one["type"] == condition))
    }

    /// Conditions are only ever true, and lower rungs stay.
    fn write_status(&mut self, mut status: Value, rungs: usize) -> Option<()> {
        let ladder = ["CoreNodesProgressing", "CoreNodesReady", "Available", "Ready"];
        status["conditions"] =
            ladder[..rungs].iter().rev().map(|name| json!({ "type": name, "status": "True" })).collect();
        if status != self.resource["status"] {
            self.resource["status"] =
                self.api.call("PATCH", "emqxes/mq/status", &json!({ "status": status }))?["status"].clone();
        }
        Some(())
    }

    fn rung(&self) -> usize {
        self.resource["status"]["conditions"].as_array().map_or(1, Vec::len)
    }

    fn status(&mut self, pods: &[Value]) -> Option<()> {
        let mut status = self.resource["status"].clone();
        let (mut whole, mut arrived) = (Vec::new(), true);
        for role in self.roles() {
            let (current, update) =
                (self.revision(role, "currentRevision"), self.revision(role, "updateRevision"));
            let own: Vec<&Value> = pods.iter().filter(|pod| label(pod, "db-role") == role).collect();
            let hashes = || own.iter().map(|pod| label(pod, "pod-template-hash"));
            let current = hashes()
                .find(|hash| *hash == current)
                .or(hashes().find(|hash| *hash != update))
                .unwrap_or(update);
            if !current.is_null() {
                status[format!("{role}NodesStatus")]["currentRevision"] = current.clone();
            }
            let ready =
                own.iter().filter(|pod| label(pod, "pod-template-hash") == update && is(pod, "Ready"));
            whole.push(self.template(role)["replicas"] == ready.count());
            arrived &= current == update;
        }
        let earned =
            1 + [whole[0], whole.iter().all(|is| *is), arrived].into_iter().take_while(|is| *is).count();
        self.write_status(status, earned.min(self.rung() + 1))
    }

    fn config(&self, pods: &[Value], in_force: &Mutex<String>) -> Option<()> {
        let wanted = self.resource["spec"]["config"]["data"].as_str()?;
        let map = json!({ "metadata": { "name": "mq-configs" }, "data": { "emqx.conf": format!("listeners.tcp.default.bind = 1883\n\n{wanted}") } });
        let accepted = &self.resource["metadata"]["annotations"][ACCEPTED];
        if accepted.is_null() {
            self.api.call("POST", "configmaps", &map);
            return self.record(wanted);
        }
        if accepted == wanted || !self.holds("CoreNodesReady") {
            return Some(());
        }
        self.push(pods, wanted, in_force)?;
        self.api.call("PUT", "configmaps/mq-configs", &map)?;
        self.record(wanted)
    }

    /// An empty annotation counts as none, and a change of the dashboard's port is left out.
    fn base_config(&self, pods: &[Value], in_force: &Mutex<String>) -> Option<()> {
        let spec = self.resource["spec"]["config"]["data"].as_str().unwrap_or_default();
        let last =
            self.resource["metadata"]["annotations"][ACCEPTED].as_str().filter(|last| !last.is_empty());
        let port = |text: &str| text.lines().rfind(|line| line.starts_with(PORT)).map(str::to_owned);
        let default = format!("{PORT} = 18083");
        let stripped =
            port(spec).filter(|new| last.is_some_and(|last| *new != port(last).unwrap_or(default.clone())));
        let wanted = stripped.as_ref().map_or(spec.to_owned(), |line| spec.replace(line, ""));

        let data = json!({ "base.hocon": format!("{default}\n{wanted}"), "emqx.conf": "" });
        let map = json!({ "metadata": { "name": "mq-configs" }, "data": data });
        match self.api.call("GET", "configmaps/mq-configs", &Value::Null) {
            None => return self.api.call("POST", "configmaps", &map).map(drop),
            Some(present) if present["data"] == data => {}
            Some(_) => {
                self.api.call("PUT", "configmaps/mq-configs", &map)?;
                if stripped.is_some() {
                    self.report(
                        "Normal",
                        "PartialConfigUpdate",
                        &format!("Skipped unchangeable entries: [{PORT}]"),
                    );
                }
            }
        }
        match last {
            Some(last) if last == wanted || !self.holds("CoreNodesReady") => Some(()),
            Some(_) => self.push(pods, &wanted, in_force).and_then(|()| self.record(&wanted)),
            None => self.record(&wanted),
        }
    }

    fn record(&self, config: &str) -> Option<()> {
        self.api
            .call("PATCH", "emqxes/mq", &json!({ "metadata": { "annotations": { ACCEPTED: config } } }))
            .map(drop)
    }

    fn push(&self, pods: &[Value], wanted: &str, in_force: &Mutex<String>) -> Option<()> {
        let cores = pods.iter().filter(|pod| label(pod, "db-role") == "core" && is(pod, "ContainersReady"));
        let cores = cores.filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        let target =
            cores.min_by_key(|pod| pod["metadata"]["creationTimestamp"].as_str())?["metadata"]["name"]
                .as_str()?;
        for file in wanted.split('"').filter(|word| word.starts_with("/opt/")) {
            let script = format!("test -f {file} || echo lacks");
            let answer = self
                .lab
                .kubectl()
                .args(["-n", &self.api.namespace, "exec", target, "--", "sh", "-c", &script])
                .output()
                .ok()?;
            answer.status.success().then_some(())?;
            if !answer.stdout.is_empty() {
                self.report_refusal(wanted);
                return None;
            }
        }
        wanted.clone_into(&mut in_force.lock().unwrap());
        Some(())
    }

    /// As EMQX's reply can, this one echoes the config.
    fn report_refusal(&self, config: &str) {
        let echo: String = config.chars().take(200).collect();
        let body = json!({ "authorization": { "reason": "failed_to_read_acl_file", "path": "authorization.sources.1.path", "value": echo } });
        let request = "http://10.0.0.1:18083/api/v5/configs?mode=merge";
        self.report(
            "Warning",
            "ReconcilerFailed",
            &format!("failed to put API {request}, status : 400 Bad Request, body: {body}"),
        );
    }

    fn report(&self, level: &str, reason: &str, message: &str) {
        let metadata = &self.resource["metadata"];
        self.api.call("POST", "events", &json!({
            "metadata": { "name": format!("mq.{}.{}", metadata["generation"], level.to_lowercase()) }, "type": level, "reason": reason,
            "involvedObject": { "kind": "EMQX", "name": "mq", "namespace": metadata["namespace"], "uid": metadata["uid"] },
            "message": message,
        }));
    }

    fn workload(&mut self, role: &str) -> Option<()> {
        let mut hasher = DefaultHasher::new();
        self.template(role).to_string().hash(&mut hasher);
        let hash = format!("{:x}", hasher.finish() >> 40);
        if self.revision(role, "updateRevision") == &hash {
            return Some(());
        }
        let (set, sets) = (self.set(role, &hash), plural(role));
        let again = || {
            self.api.call(
                "PATCH",
                &format!("{sets}/mq-{role}-{hash}"),
                &json!({ "spec": { "replicas": set["spec"]["replicas"] } }),
            )
        };
        self.api.call("POST", sets, &set).or_else(again)?;
        let mut status = self.resource["status"].clone();
        status[format!("{role}NodesStatus")]["updateRevision"] = json!(hash);
        self.write_status(status, if role == "core" { 1 } else { 2 })
    }

    fn set(&self, role: &str, hash: &str) -> Value {
        let labels = json!({
            "apps.emqx.io/instance": "mq", "apps.emqx.io/managed-by": "emqx-operator",
            "apps.emqx.io/db-role": role, "apps.emqx.io/pod-template-hash": hash,
        });
        let data = format!("mq-{role}-data");
        let with_extras = |own: Value, list: &str| -> Vec<Value> {
            [&own, &self.template(role)[list]]
                .into_iter()
                .filter_map(Value::as_array)
                .flatten()
                .cloned()
                .collect()
        };
        let volumes = json!([{ "name": "bootstrap-config", "configMap": { "name": "mq-configs" } }, { "name": data, "emptyDir": {} }]);
        let files =
            ["emqx.conf"].into_iter().chain((self.order == Order::MapBeforePush).then_some("base.hocon"));
        let mounts: Value = files
            .map(|file| json!({ "name": "bootstrap-config", "mountPath": format!("/opt/emqx/etc/{file}"), "subPath": file }))
            .chain([json!({ "name": data, "mountPath": "/opt/emqx/data" })])
            .collect();
        let owner = json!({ "apiVersion": "apps.emqx.io/v2beta1", "kind": "EMQX", "name": "mq", "uid": self.resource["metadata"]["uid"], "controller": true });
        json!({
            "metadata": { "name": format!("mq-{role}-{hash}"), "labels": labels, "ownerReferences": [owner] },
            "spec": {
                "replicas": self.template(role)["replicas"], "podManagementPolicy": "Parallel", "selector": { "matchLabels": labels },
                "template": { "metadata": { "labels": labels }, "spec": {
                    "terminationGracePeriodSeconds": 1, "readinessGates": [{ "conditionType": SERVING }],
                    "volumes": with_extras(volumes, "extraVolumes"),
                    "containers": [{
                        "name": "emqx", "image": "lab/busybox:1", "command": ["sh", "-c", BOOT],
                        "startupProbe": { "tcpSocket": { "port": 18083 }, "periodSeconds": 1, "failureThreshold": 100 },
                        "volumeMounts": with_extras(mounts, "extraVolumeMounts"),
                    }],
                }},
            },
        })
    }

    fn is_new(&self, pod: &Value) -> bool {
        label(pod, "pod-template-hash")
            == self.revision(label(pod, "db-role").as_str().unwrap(), "updateRevision")
    }

    fn gates(&self, pods: &[Value]) {
        for pod in pods {
            let serves = if self.is_new(pod) {
                is(pod, "ContainersReady")
            } else {
                is(pod, SERVING) && !self.holds("Available")
            };
            if serves != is(pod, SERVING) {
                let condition = json!({ "type": SERVING, "status": if serves { "True" } else { "False" } });
                let path = format!("pods/{}/status", pod["metadata"]["name"].as_str().unwrap());
                self.api.call("PATCH", &path, &json!({ "status": { "conditions": [condition] } }));
            }
        }
    }

    /// One pod at a time, replicants first. As upstream's, it gets no further than a set that never came up.
    fn retire(&self, pods: &[Value]) -> Option<()> {
        for role in self.roles().into_iter().rev() {
            let current = self.revision(role, "currentRevision");
            if current != self.revision(role, "updateRevision") {
                let own = pods.iter().filter(|pod| {
                    label(pod, "db-role") == role && label(pod, "pod-template-hash") == current
                });
                let joined = own.filter(|pod| is(pod, "ContainersReady")).count().checked_sub(1)?;
                let path = format!("{}/mq-{role}-{}", plural(role), current.as_str()?);
                return self.api.call("PATCH", &path, &json!({ "spec": { "replicas": joined } })).map(drop);
            }
        }
        Some(())
    }
}

fn plural(role: &str) -> &'static str {
    if role == "core" { "statefulsets" } else { "replicasets" }
}

fn label<'a>(pod: &'a Value, name: &str) -> &'a Value {
    &pod["metadata"]["labels"][format!("apps.emqx.io/{name}")]
}

fn is(pod: &Value, condition: &str) -> bool {
    pod["status"]["conditions"]
        .as_array()
        .is_some_and(|all| all.iter().any(|one| one["type"] == condition && one["status"] == "True"))
}

/// Our own definition, which takes any field.
fn install_resource(namespace: &Namespace) {
    let schema =
        json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    namespace.apply(&[json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": "emqxes.apps.emqx.io" },
        "spec": {
            "group": "apps.emqx.io", "scope": "Namespaced", "names": { "kind": "EMQX", "plural": "emqxes", "singular": "emqx" },
            "versions": [{ "name": "v2beta1", "served": true, "storage": true, "subresources": { "status": {} }, "schema": schema }],
        },
    })]);
    wait_until("the definition", || namespace.try_run("get emqxes.apps.emqx.io").is_some());
}
