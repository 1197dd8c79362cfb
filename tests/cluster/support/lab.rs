//! Kubernetes, as its administrator sees it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use base64::prelude::*;
use serde_json::{Value, json};

use super::api::{collection, plural};
use super::writer::Writer;
use super::{feed, stdout_of, wait_until};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/lab");

#[derive(Clone)]
pub struct Lab {
    pub folder: PathBuf,
}

impl Lab {
    /// The cluster that all tests share.
    pub fn shared() -> Self {
        Self { folder: std::env::var_os("ACLCTL_LAB").expect("run these tests with tests/run").into() }
    }

    /// Another cluster, with no node, for a test that changes what is cluster-wide. It must be stopped.
    pub fn start(name: &str) -> Self {
        Self::up(name, &[("LAB_PODS", "0")])
    }

    /// The same, with a kubelet.
    pub fn start_with_node(name: &str) -> Self {
        Self::up(name, &[])
    }

    /// `settings` are variables for `scripts/lab up`.
    pub fn up(name: &str, settings: &[(&str, &str)]) -> Self {
        let shared = Self::shared().folder;
        let lab = Self { folder: format!("{}-{name}", shared.display()).into() };
        stdout_of(Command::new(SCRIPT).arg("up").arg(&lab.folder).envs(settings.iter().copied()), "");
        lab
    }

    pub fn stop(&self) {
        feed(&mut self.script("down"), "");
    }

    /// `scripts/lab VERB`, for this lab.
    pub fn script(&self, verb: &str) -> Command {
        let mut script = Command::new(SCRIPT);
        script.arg(verb).arg(&self.folder);
        script
    }

    /// Stops it when dropped, also if the test fails.
    pub fn stopping(&self) -> impl Drop + use<> {
        struct Stopping(Lab);
        impl Drop for Stopping {
            fn drop(&mut self) {
                self.0.stop();
            }
        }
        Stopping(self.clone())
    }

    /// Gives the node an image of the built plugin, and returns its name.
    pub fn import_plugin(&self) -> &'static str {
        stdout_of(self.script("plugin").arg(super::plugin_path()), "");
        "lab/aclctl:1"
    }

    /// Gives the node an image of this name, with busybox, curl and the program.
    pub fn import_image(&self, name: &str, program: &str) {
        stdout_of(Command::new(SCRIPT).arg("image").arg(&self.folder).args([name, program]), "");
    }

    pub fn kubectl(&self) -> Command {
        let mut kubectl = Command::new("kubectl");
        kubectl
            .env("KUBECONFIG", self.folder.join("kubeconfig"))
            .env("KUBECACHEDIR", self.folder.join("cache"));
        kubectl
    }

    /// The ID of the process whose namespaces are the lab's.
    pub(super) fn first_process(&self) -> String {
        let read = |path: PathBuf| std::fs::read_to_string(path).unwrap_or_default().trim().to_owned();
        let parent = read(self.folder.join("lab.pid"));
        read(format!("/proc/{parent}/task/{parent}/children").into())
    }

    /// Runs a program inside the lab's network, where pod addresses exist.
    pub fn enter(&self, program: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["-t", &self.first_process(), "-n", "-m", "-u", "-p", program]);
        command.env("KUBECONFIG", "/etc/kubernetes/super-admin.conf");
        command
    }

    pub fn existing(&self, name: &str) -> Namespace {
        Namespace { lab: self.clone(), name: name.to_owned(), writer: Mutex::default(), is_own: false }
    }

    pub fn namespace(&self, name: &str) -> Namespace {
        let (mut namespace, object) = (self.existing(name), format!("namespaces/{name}"));
        namespace.is_own = true;
        // A lab that is kept between runs may still hold the last one.
        namespace.delete(&object);
        wait_until("the old namespace to go", || namespace.get(&object).is_none());
        namespace.call("POST", "namespaces", &json!({ "metadata": { "name": name } }));
        wait_until("the default ServiceAccount", || namespace.get("serviceaccount/default").is_some());
        namespace
    }
}

pub struct Namespace {
    pub lab: Lab,
    pub name: String,
    /// Set once a Consul runs in it.
    pub(super) writer: Mutex<Option<Writer>>,
    /// The test has made it, so its workloads are deleted when it is dropped.
    is_own: bool,
}

impl Namespace {
    pub fn new(name: &str) -> Self {
        Lab::shared().namespace(name)
    }

    fn kubectl(&self, line: &str) -> Command {
        let mut kubectl = self.lab.kubectl();
        kubectl.args(["-n", &self.name]).args(shlex::split(line).unwrap());
        kubectl
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        stdout_of(&mut self.kubectl(line), "")
    }

    pub fn try_run(&self, line: &str) -> Option<String> {
        let output = feed(&mut self.kubectl(line), "");
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    /// `KIND/NAME`, `KIND` or `KIND -l SELECTOR`. Like kubectl, it leaves out an object's managers.
    #[track_caller]
    pub fn get(&self, what: &str) -> Option<Value> {
        let (kind, rest) = what.split_at(what.find(['/', ' ']).unwrap_or(what.len()));
        let path = plural(kind) + &rest.replace(" -l ", "?labelSelector=");
        let mut object = self.call("GET", &path, &Value::Null)?;
        object["metadata"].as_object_mut().unwrap().remove("managedFields");
        Some(object)
    }

    /// The names of the objects that `get` lists.
    pub fn names(&self, what: &str) -> Vec<String> {
        let items = self.get(what).unwrap()["items"].take();
        items.as_array().unwrap().iter().map(|one| one["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    /// The names of the pods with these labels. One that has been replaced may be stopping for a while, and is left out.
    pub fn live_pods(&self, labels: &str) -> Vec<String> {
        let pods = self.get(&format!("pods -l {labels}")).unwrap();
        let all = pods["items"].as_array().unwrap().iter().map(|pod| &pod["metadata"]);
        all.filter(|pod| pod["deletionTimestamp"].is_null())
            .map(|pod| pod["name"].as_str().unwrap().into())
            .collect()
    }

    /// Whether the JSON of what `get` gives has this text.
    pub fn shows(&self, what: &str, text: &str) -> bool {
        self.get(what).is_some_and(|found| found.to_string().contains(text))
    }

    /// Empty if the pod has none yet. `query` is for the API, as `timestamps=true`.
    pub fn log(&self, pod: &str, query: &str) -> String {
        let line = format!("GET {}", self.url(&format!("pods/{pod}/log?{query}")));
        let reply = self.lab.request("kubectl", &line, "json", &Value::Null);
        reply.filter(|(status, _)| *status == 200).unwrap_or_default().1
    }

    /// As `kubectl apply --server-side --force-conflicts`.
    #[track_caller]
    pub fn apply(&self, objects: &[Value]) {
        for object in objects {
            let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str);
            let version = text("/apiVersion").unwrap();
            let group = format!("{}/{version}", if version == "v1" { "api" } else { "apis" });
            let namespace = text("/metadata/namespace").unwrap_or(&self.name);
            let objects = collection(&group, namespace, &plural(text("/kind").unwrap()));
            let query = "fieldManager=kubectl&force=true&fieldValidation=Strict";
            let line = format!("PATCH {objects}/{}?{query}", text("/metadata/name").unwrap());
            let (status, reply) = self.lab.request("kubectl", &line, "apply-patch+yaml", object).unwrap();
            assert!(status < 300, "{line}: {reply}");
        }
    }

    /// `path` starts with a kind's plural. A lab that has stopped needs no deletion, so nothing is asserted.
    fn delete(&self, path: &str) {
        self.lab.request("kubectl", &format!("DELETE {}", self.url(path)), "json", &Value::Null);
    }

    /// The API keeps times in whole seconds, so only a write after this is seen to be later.
    pub fn await_next_second() {
        let now = jiff::Timestamp::now().as_second();
        wait_until("the next second", || jiff::Timestamp::now().as_second() > now);
    }

    /// An audit lists Helm's records from the API server's cache, which a write reaches a moment later.
    pub fn await_cached_secrets(&self) {
        let versions = |path: &str| -> std::collections::BTreeSet<String> {
            let items = self.call("GET", path, &Value::Null).unwrap()["items"].take();
            items
                .as_array()
                .unwrap()
                .iter()
                .map(|one| one["metadata"]["resourceVersion"].to_string())
                .collect()
        };
        wait_until("the cache", || versions("secrets?resourceVersion=0") == versions("secrets"));
    }

    pub fn put_secret(&self, name: &str, key: &str, value: &str) {
        self.apply(&[json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": { key: value },
        })]);
    }

    pub fn secret(&self, name: &str, key: &str) -> Option<String> {
        let encoded = self.get(&format!("secret/{name}"))?["data"][key].take();
        String::from_utf8(BASE64_STANDARD.decode(encoded.as_str()?).unwrap()).ok()
    }

    /// A Deployment of one idle pod, with these fields in its container.
    pub fn deploy(&self, name: &str, container: &Value) {
        let mut container = container.clone();
        container["name"] = json!("main");
        container["image"] = json!(container["image"].as_str().unwrap_or("lab/busybox:1"));
        let labels = json!({ "chart": "consul-helm", "release": "consul", "component": name });
        self.run(&format!("create serviceaccount {name}"));
        self.apply(&[json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name, "labels": labels },
            "spec": { "selector": { "matchLabels": labels }, "template": {
                "metadata": { "labels": labels },
                "spec": { "serviceAccountName": name, "terminationGracePeriodSeconds": 0, "containers": [container] },
            }},
        })]);
        wait_until("its pod", || !self.names(&format!("pods -l component={name}")).is_empty());
    }

    /// A Job that runs until `finish_job`.
    pub fn start_job(&self, name: &str) {
        let script = "until [ -e /tmp/done ]; do sleep 1; done";
        self.apply(&[json!({
            "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": name },
            "spec": { "template": { "spec": {
                "restartPolicy": "Never", "terminationGracePeriodSeconds": 0,
                "containers": [{ "name": "job", "image": "lab/busybox:1", "command": ["sh", "-c", script] }],
            }}},
        })]);
    }

    pub fn finish_job(&self, name: &str) {
        wait_until("the job's pod", || {
            self.try_run(&format!("exec job/{name} -- touch /tmp/done")).is_some()
        });
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // Deleting the namespace itself would take over 150 requests, and only what runs is a burden.
        if self.is_own {
            for kind in
                ["cronjobs", "jobs", "daemonsets", "deployments", "replicasets", "statefulsets", "pods"]
            {
                self.delete(kind);
            }
        }
    }
}
