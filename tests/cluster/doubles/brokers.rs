//! An EMQX resource whose brokers are the double `emqx-broker`, under a real operator or its double.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Once;

use serde_json::{Value, json};

use super::emqx::{ACCEPTED, Order};
use crate::support::{Namespace, wait_until};

const IMAGE: &str = "lab/emqx:1";
const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/doubles/emqx-broker");

pub trait Operator: 'static {
    fn order(&self) -> Order;

    /// It watches this namespace until the result is dropped.
    fn start(&self, namespace: &Namespace) -> Box<dyn Any>;
}

pub struct Brokers<'a> {
    pub namespace: &'a Namespace,
    running: RefCell<Option<Box<dyn Any>>>,
    operator: Box<dyn Operator>,
    roles: &'static [&'static str],
}

impl<'a> Brokers<'a> {
    pub const PASSWORD: &'static str = "emqx-password-not-to-print";
    pub const ACL: &'static str = "/opt/emqx/data/authz/acl";

    /// Ready, with one pod for each role, and this folder mounted and named.
    pub fn start(
        namespace: &'a Namespace,
        operator: impl Operator,
        roles: &'static [&'static str],
        folder: Option<&str>,
    ) -> Self {
        let brokers = Self::new(namespace, operator, roles);
        namespace.apply(&brokers.manifests(&Self::config(folder), folder.as_slice()));
        brokers.await_rest();
        brokers
    }

    /// Ready, with an empty config.
    pub fn start_empty(namespace: &'a Namespace, operator: impl Operator) -> Self {
        let brokers = Self::new(namespace, operator, &["core"]);
        brokers.apply_until_recorded("");
        brokers.await_rest();
        brokers
    }

    fn new(namespace: &'a Namespace, operator: impl Operator, roles: &'static [&'static str]) -> Self {
        static IMPORT: Once = Once::new();
        IMPORT.call_once(|| namespace.lab.import_image(IMAGE, PROGRAM));
        // The brokers find each other by it.
        namespace.apply(&[json!({
            "apiVersion": "v1", "kind": "Service", "metadata": { "name": "brokers" },
            "spec": { "clusterIP": "None", "publishNotReadyAddresses": true, "selector": { "apps.emqx.io/instance": "mq" } },
        })]);
        Self {
            namespace,
            running: Some(operator.start(namespace)).into(),
            operator: Box::new(operator),
            roles,
        }
    }

    pub fn order(&self) -> Order {
        self.operator.order()
    }

    /// Stops the operator for the time of `action`.
    pub fn without_operator(&self, action: impl FnOnce()) {
        self.running.take();
        action();
        self.running.replace(Some(self.operator.start(self.namespace)));
    }

    pub fn apply_until_recorded(&self, config: &str) {
        self.namespace.apply(&self.manifests(config, &[]));
        wait_until("the operator's record", || {
            self.resource()["metadata"]["annotations"][ACCEPTED] == config
        });
    }

    /// With a comment and odd spacing, which a repair must keep.
    pub fn config(folder: Option<&str>) -> String {
        let sources = folder.map(|folder| {
            format!("authorization.sources = [{{ type = file, path = \"{folder}/acl.conf\" }}]  \r\n")
        });
        format!("# é\ndashboard.default_password = \"{}\"\n{}", Self::PASSWORD, sources.unwrap_or_default())
    }

    pub fn manifests(&self, config: &str, folders: &[&str]) -> Vec<Value> {
        let name = |folder: &str| folder.rsplit('/').next().unwrap().to_owned();
        let mut spec = json!({ "image": IMAGE, "config": { "data": config } });
        // Quicker to start than the default, and patient with a busy node.
        let probe = json!({ "httpGet": { "path": "/status", "port": 18083 }, "periodSeconds": 2, "timeoutSeconds": 30, "failureThreshold": 30 });
        for role in self.roles {
            spec[format!("{role}Template")] = json!({ "spec": {
                "replicas": 1, "command": ["emqx-broker"], "readinessProbe": probe,
                "extraVolumes": folders.iter().map(|f| json!({ "name": name(f), "configMap": { "name": "rules" } })).collect::<Value>(),
                "extraVolumeMounts": folders.iter().map(|f| json!({ "name": name(f), "mountPath": f })).collect::<Value>(),
            }});
        }
        vec![
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "rules" }, "data": { "acl.conf": "{deny, all}." } }),
            json!({ "apiVersion": "apps.emqx.io/v2beta1", "kind": "EMQX", "metadata": { "name": "mq" }, "spec": spec }),
        ]
    }

    pub fn resource(&self) -> Value {
        self.namespace.get("emqx/mq").unwrap()
    }

    pub fn condition(&self) -> Value {
        self.resource()["status"]["conditions"][0]["type"].clone()
    }

    pub fn pods(&self) -> Vec<String> {
        self.namespace.names("pods -l apps.emqx.io/instance=mq")
    }

    pub fn await_rest(&self) {
        wait_until("the brokers to rest", || {
            self.condition() == "Ready" && self.pods().len() == self.roles.len()
        });
    }

    /// Applies a mount and its config at once, and returns when the operator has failed on it and makes no more pods.
    pub fn stall(&self, config: &str) {
        self.namespace.apply(&self.manifests(config, &[Self::ACL]));
        self.await_refusal();
        let (condition, sets) =
            if self.order() == Order::WorkloadsFirst { ("Available", 2) } else { ("Ready", 1) };
        wait_until("the operator to stall", || {
            self.condition() == condition && self.pods().len() == sets * self.roles.len()
        });
    }

    pub fn await_refusal(&self) {
        wait_until("a refused push", || self.namespace.shows("events", "failed_to_read_acl_file"));
    }

    /// What this broker has booted with, or has accepted since.
    pub fn config_in(&self, pod: &str) -> String {
        self.namespace.run(&format!("exec {pod} -- cat /tmp/in-force.conf"))
    }

    /// By asking the resource and each broker.
    #[track_caller]
    pub fn assert_in_force(&self, config: &str, folder: &str) {
        let mut resource = self.resource();
        resource["metadata"]["annotations"].as_object_mut().unwrap().remove("aclctl/written");
        assert!(resource["spec"]["config"]["data"] == config);
        assert!(resource["metadata"]["annotations"] == json!({ ACCEPTED: config }), "the journal is left");
        assert_eq!(self.pods().len(), self.roles.len());
        for pod in self.pods() {
            assert!(self.config_in(&pod).contains(&format!("{folder}/acl.conf")), "{pod} has another config");
            assert_eq!(self.namespace.run(&format!("exec {pod} -- cat {folder}/acl.conf")), "{deny, all}.");
        }
    }
}
