//! A double of EMQX's operator, for the resource `mq`. It drives real sets, whose pods run `emqx-broker`.

use std::any::Any;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::{Value, json};

use super::api::Api;
use super::brokers::Operator;
use crate::support::{Lab, Namespace, wait_until};

pub const ACCEPTED: &str = "apps.emqx.io/last-emqx-configuration";
const PORT: &str = "dashboard.listeners.http.bind";
const SERVING: &str = "apps.emqx.io/on-serving";
const OURS: &str = "labelSelector=apps.emqx.io%2Finstance%3Dmq";

/// The order of an operator's steps. As an [`Operator`], it is the double that takes them in this order.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Up to 2.2.18.
    ConfigFirst,
    /// 2.2.19 to 2.2.29.
    WorkloadsFirst,
    /// 2.3, which writes the ConfigMap before the brokers have accepted it.
    MapBeforePush,
    /// Later sources of 2.3, which do so under the key `base.hocon`.
    BaseBeforePush,
}

impl Operator for Order {
    fn order(&self) -> Order {
        *self
    }

    fn start(&self, namespace: &Namespace) -> Box<dyn Any> {
        install_resource(namespace);
        let (api, lab, order) = (Api::new(namespace), namespace.lab.clone(), *self);
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let mut pause = Duration::ZERO;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let resource = api.call("GET", "emqxes/mq", &Value::Null);
                let is_done =
                    resource.and_then(|resource| Pass { api: &api, lab: &lab, order, resource }.run());
                pause = Duration::from_secs(if is_done.is_some() { 1 } else { 3 });
            }
        });
        Box::new(Running { stop, thread: Some(thread) })
    }
}

struct Running {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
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
    fn run(&mut self) -> Option<()> {
        let pods = self.api.list(&format!("pods?{OURS}"))?;
        self.status(&pods)?;
        match self.order {
            Order::ConfigFirst | Order::MapBeforePush => self.config(&pods)?,
            Order::BaseBeforePush => self.base_config(&pods)?,
            Order::WorkloadsFirst => {}
        }
        self.workload("core")?;
        if self.roles().len() > 1 && self.holds("CoreNodesReady") {
            self.workload("replicant")?;
        }
        self.gates(&pods);
        if self.order == Order::WorkloadsFirst {
            self.config(&pods)?;
        }
        if self.holds("Available") { self.retire(&pods) } else { Some(()) }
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
        if matches!(self.order, Order::MapBeforePush | Order::BaseBeforePush) {
            status["dsReplication"] = json!({});
        }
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

    fn config(&self, pods: &[Value]) -> Option<()> {
        let wanted = self.resource["spec"]["config"]["data"].as_str()?;
        let map = json!({ "metadata": { "name": "mq-configs" }, "data": { "emqx.conf": format!("listeners.tcp.default.bind = 1883\n\n{wanted}") } });
        let accepted = &self.resource["metadata"]["annotations"][ACCEPTED];
        if accepted.is_null() {
            self.api.call("POST", "configmaps", &map);
            return self.record(wanted);
        }
        if self.order == Order::MapBeforePush {
            self.api.call("PUT", "configmaps/mq-configs", &map)?;
        }
        if accepted == wanted || !self.holds("CoreNodesReady") {
            return Some(());
        }
        self.push(pods, wanted)?;
        self.api.call("PUT", "configmaps/mq-configs", &map)?;
        self.record(wanted)
    }

    /// An empty annotation counts as none, and a change of the dashboard's port is left out.
    fn base_config(&self, pods: &[Value]) -> Option<()> {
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
            Some(_) => self.push(pods, &wanted).and_then(|()| self.record(&wanted)),
            None => self.record(&wanted),
        }
    }

    fn record(&self, config: &str) -> Option<()> {
        self.api
            .call("PATCH", "emqxes/mq", &json!({ "metadata": { "annotations": { ACCEPTED: config } } }))
            .map(drop)
    }

    fn push(&self, pods: &[Value], wanted: &str) -> Option<()> {
        let cores = pods.iter().filter(|pod| label(pod, "db-role") == "core" && is(pod, "ContainersReady"));
        let cores = cores.filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        let oldest = cores.min_by_key(|pod| pod["metadata"]["creationTimestamp"].as_str())?;
        let url = format!(
            "http://{}:18083/api/v5/configs?mode=merge&ignore_readonly=true",
            oldest["status"]["podIP"].as_str()?
        );
        let mut body = tempfile::NamedTempFile::new().unwrap();
        body.write_all(wanted.as_bytes()).unwrap();
        let mut curl = self.lab.enter("curl");
        curl.args(["-sS", "--noproxy", "*", "--max-time", "60", "-H", "Expect:", "-T"]);
        let reply = curl.arg(body.path()).arg(&url).output().ok().filter(|reply| reply.status.success())?;
        if reply.stdout.is_empty() {
            return Some(());
        }
        let step = match self.order {
            Order::ConfigFirst | Order::WorkloadsFirst => "",
            Order::MapBeforePush | Order::BaseBeforePush => {
                "reconcile failed at step syncConfig, reason: failed to update emqx config through API: "
            }
        };
        let body = String::from_utf8_lossy(&reply.stdout);
        let message = format!("{step}failed to put API {url}, status : 400 Bad Request, body: {body}");
        self.report("Warning", "ReconcilerFailed", &message);
        None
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
            ["emqx.conf"].into_iter().chain((self.order == Order::BaseBeforePush).then_some("base.hocon"));
        let mounts: Value = files
            .map(|file| json!({ "name": "bootstrap-config", "mountPath": format!("/opt/emqx/etc/{file}"), "subPath": file }))
            .chain([json!({ "name": data, "mountPath": "/opt/emqx/data" })])
            .collect();
        let host = if role == "core" { "metadata.name" } else { "status.podIP" };
        let env = json!([
            { "name": "EMQX_HOST", "valueFrom": { "fieldRef": { "fieldPath": host } } },
            { "name": "EMQX_NODE__ROLE", "value": role },
        ]);
        let owner = json!({ "apiVersion": "apps.emqx.io/v2beta1", "kind": "EMQX", "name": "mq", "uid": self.resource["metadata"]["uid"], "controller": true });
        json!({
            "metadata": { "name": format!("mq-{role}-{hash}"), "labels": labels, "ownerReferences": [owner] },
            "spec": {
                "replicas": self.template(role)["replicas"], "podManagementPolicy": "Parallel", "selector": { "matchLabels": labels },
                "template": { "metadata": { "labels": labels }, "spec": {
                    "terminationGracePeriodSeconds": 1, "readinessGates": [{ "conditionType": SERVING }],
                    "volumes": with_extras(volumes, "extraVolumes"),
                    "containers": [{
                        "name": "emqx", "image": self.resource["spec"]["image"], "command": self.template(role)["command"], "env": env,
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

    /// One pod at a time, replicants first, and only of the current revision.
    fn retire(&self, pods: &[Value]) -> Option<()> {
        for role in self.roles().into_iter().rev() {
            let current = self.revision(role, "currentRevision");
            if current != self.revision(role, "updateRevision") {
                let own = pods.iter().filter(|pod| {
                    label(pod, "db-role") == role && label(pod, "pod-template-hash") == current
                });
                let fewer = own.count().checked_sub(1)?;
                let path = format!("{}/mq-{role}-{}", plural(role), current.as_str()?);
                return self.api.call("PATCH", &path, &json!({ "spec": { "replicas": fewer } })).map(drop);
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
