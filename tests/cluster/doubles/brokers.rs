//! An EMQX resource under the operator's double.

use serde_json::{Value, json};

use super::emqx::{ACCEPTED, Operator, Order};
use crate::support::{Namespace, wait_until};

pub struct Brokers<'a> {
    pub namespace: &'a Namespace,
    pub operator: Operator,
    roles: &'static [&'static str],
}

impl<'a> Brokers<'a> {
    pub const PASSWORD: &'static str = "emqx-password-not-to-print";
    pub const ACL: &'static str = "/opt/emqx/data/authz/acl";

    /// Ready, with one pod for each role, and this folder mounted and named.
    pub fn start(
        namespace: &'a Namespace,
        order: Order,
        roles: &'static [&'static str],
        folder: Option<&str>,
    ) -> Self {
        let brokers = Self { namespace, operator: Operator::start(namespace, order), roles };
        namespace.apply(&brokers.manifests(&Self::config(folder), folder.as_slice()));
        brokers.await_rest();
        brokers
    }

    /// Ready, under operator 2.3, with an empty config.
    pub fn start_empty(namespace: &'a Namespace) -> Self {
        let brokers =
            Self { namespace, operator: Operator::start(namespace, Order::MapBeforePush), roles: &["core"] };
        brokers.apply_until_recorded("");
        brokers.await_rest();
        brokers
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
        let mut spec = json!({ "image": "emqx:5", "config": { "data": config } });
        for role in self.roles {
            spec[format!("{role}Template")] = json!({ "spec": {
                "replicas": 1,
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
        self.namespace
            .run("get pods -l apps.emqx.io/instance=mq -o name")
            .lines()
            .map(str::to_owned)
            .collect()
    }

    pub fn await_rest(&self) {
        wait_until("the brokers to rest", || {
            self.condition() == "Ready" && self.pods().len() == self.roles.len()
        });
    }

    /// Applies a mount and its config at once, and returns when the operator has failed on it.
    pub fn stall(&self, config: &str) {
        self.namespace.apply(&self.manifests(config, &[Self::ACL]));
        wait_until("a refused push", || {
            self.namespace.run("get events --field-selector reason=ReconcilerFailed").contains("mq")
        });
    }

    /// By asking the operator's double, the resource and each pod.
    #[track_caller]
    pub fn assert_in_force(&self, config: &str, folder: &str) {
        let resource = self.resource();
        assert!(
            *self.operator.in_force.lock().unwrap() == config && resource["spec"]["config"]["data"] == config
        );
        assert!(resource["metadata"]["annotations"] == json!({ ACCEPTED: config }), "the journal is left");
        assert_eq!(self.pods().len(), self.roles.len());
        for pod in self.pods() {
            assert_eq!(self.namespace.run(&format!("exec {pod} -- cat {folder}/acl.conf")), "{deny, all}.");
        }
    }
}
