//! Kubernetes, as its administrator sees it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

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
        let plugin = env!("CARGO_BIN_EXE_kubectl-aclctl");
        stdout_of(Command::new(SCRIPT).arg("plugin").arg(&self.folder).arg(plugin), "");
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

    /// Runs a program inside the lab's network, where pod addresses exist.
    pub fn enter(&self, program: &str) -> Command {
        let mut command = Command::new(SCRIPT);
        command.arg("enter").arg(&self.folder).arg(program);
        command
    }

    pub fn existing(&self, name: &str) -> Namespace {
        Namespace { lab: self.clone(), name: name.to_owned(), writer: Mutex::default() }
    }

    pub fn namespace(&self, name: &str) -> Namespace {
        let namespace = self.existing(name);
        // A lab that is kept between runs may still hold the last one.
        namespace.run(&format!("delete namespace {name} --ignore-not-found"));
        namespace.run(&format!("create namespace {name}"));
        wait_until("the default ServiceAccount", || namespace.get("serviceaccount/default").is_some());
        namespace
    }
}

/// Deleted when dropped.
pub struct Namespace {
    pub lab: Lab,
    pub name: String,
    /// Set once a Consul runs in it.
    pub(super) writer: Mutex<Option<Writer>>,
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

    pub fn get(&self, object: &str) -> Option<Value> {
        serde_json::from_str(&self.run(&format!("get {object} --ignore-not-found -o json"))).ok()
    }

    #[track_caller]
    pub fn apply(&self, objects: &[Value]) {
        let list = json!({ "apiVersion": "v1", "kind": "List", "items": objects });
        stdout_of(&mut self.kubectl("apply --server-side --force-conflicts -f -"), &list.to_string());
    }

    /// The API keeps times in whole seconds, so only a write after this is seen to be later.
    pub fn await_next_second() {
        let now = jiff::Timestamp::now().as_second();
        wait_until("the next second", || jiff::Timestamp::now().as_second() > now);
    }

    pub fn put_secret(&self, name: &str, key: &str, value: &str) {
        self.apply(&[json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": { key: value },
        })]);
    }

    pub fn secret(&self, name: &str, key: &str) -> Option<String> {
        self.try_run(&format!(
            "get secret {name} -o 'go-template={{{{index .data \"{key}\" | base64decode}}}}'"
        ))
    }

    /// A Deployment of one idle pod, with these fields in its container.
    pub fn deploy(&self, name: &str, container: &Value) {
        let mut container = container.clone();
        (container["name"], container["image"]) = (json!("main"), json!("lab/busybox:1"));
        let labels = json!({ "chart": "consul-helm", "release": "consul", "component": name });
        self.run(&format!("create serviceaccount {name}"));
        self.apply(&[json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name, "labels": labels },
            "spec": { "selector": { "matchLabels": labels }, "template": {
                "metadata": { "labels": labels },
                "spec": { "serviceAccountName": name, "terminationGracePeriodSeconds": 0, "containers": [container] },
            }},
        })]);
        wait_until("its pod", || !self.run(&format!("get pods -l component={name} -o name")).is_empty());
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
        self.try_run(&format!("delete namespace {} --wait=false", self.name));
    }
}
