//! A double of consul-k8s's PeeringDialer and PeeringAcceptor controllers.
//!
//! As upstream's, they wake for a changed resource, for a changed Secret that has the label, and to retry an
//! error; never for a change in Consul.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::World;
use super::api::Api;
use crate::support::{Namespace, wait_until};

const LABEL: &str = "consul.hashicorp.com/peering-token";
const FINALIZER: &str = "finalizers.consul.hashicorp.com";
const POLL_EVERY: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(3);

pub struct Controllers {
    running: Arc<Mutex<bool>>,
    ended: Arc<AtomicBool>,
    /// How many passes in a row have found nothing to do.
    idle_passes: Arc<AtomicU64>,
}

impl Controllers {
    /// With an idle pod in the connect injector's place, which is how a running controller shows.
    pub fn start(namespace: &Namespace, datacenter: &'static str, world: Arc<Mutex<World>>) -> Self {
        install_definitions(namespace);
        let labels = json!({ "chart": "consul-helm", "release": "consul", "component": "connect-injector" });
        let container = json!({
            "name": "injector", "image": "lab/busybox:1",
            "command": ["sh", "-c", "trap exit TERM; sleep 3600 & wait # -enable-peering=true"],
            // The real one is first probed after 30 s.
            "startupProbe": { "exec": { "command": ["true"] }, "initialDelaySeconds": 8, "periodSeconds": 1, "timeoutSeconds": 30 },
        });
        namespace.apply(&[json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "consul-connect-injector", "labels": labels },
            "spec": {
                "selector": { "matchLabels": labels },
                "template": { "metadata": { "labels": labels }, "spec": { "containers": [container] } },
            },
        })]);
        let mut reconciler =
            Reconciler { api: Api::new(namespace), datacenter, world, seen: BTreeMap::new() };
        let controllers =
            Self { running: Arc::new(Mutex::new(true)), ended: Arc::default(), idle_passes: Arc::default() };
        let idle_passes = Arc::clone(&controllers.idle_passes);
        let (running, ended) = (Arc::clone(&controllers.running), Arc::clone(&controllers.ended));
        std::thread::spawn(move || {
            while !ended.load(Ordering::Relaxed) {
                // Held for the whole pass, so that `pause` returns only between two.
                let running = running.lock().unwrap();
                let before = reconciler.seen.clone();
                if *running {
                    reconciler.pass();
                } else {
                    reconciler.seen.clear();
                }
                let idle =
                    if reconciler.seen == before { idle_passes.load(Ordering::Relaxed) + 1 } else { 0 };
                idle_passes.store(idle, Ordering::Relaxed);
                drop(running);
                std::thread::sleep(POLL_EVERY);
            }
        });
        controllers
    }

    /// A controller's own write wakes it once more. A change in Consul goes unnoticed only after that pass.
    pub fn await_rest(&self) {
        let between_passes = self.running.lock().unwrap();
        self.idle_passes.store(0, Ordering::Relaxed);
        drop(between_passes);
        wait_until("the controllers to rest", || self.idle_passes.load(Ordering::Relaxed) > 0);
    }

    pub fn pause(&self) {
        *self.running.lock().unwrap_or_else(PoisonError::into_inner) = false;
    }

    pub fn is_paused(&self) -> bool {
        !*self.running.lock().unwrap()
    }

    /// Every resource is looked at again, as after any start.
    pub fn resume(&self) {
        *self.running.lock().unwrap() = true;
    }
}

impl Drop for Controllers {
    fn drop(&mut self) {
        self.ended.store(true, Ordering::Relaxed);
    }
}

struct Reconciler {
    api: Api,
    datacenter: &'static str,
    world: Arc<Mutex<World>>,
    /// For each resource: the versions that last woke it, and when it last failed.
    seen: BTreeMap<String, (Value, Option<Instant>)>,
}

impl Reconciler {
    fn pass(&mut self) {
        for plural in ["peeringacceptors", "peeringdialers"] {
            let list = self.api.call("GET", plural, &Value::Null).unwrap_or_default();
            for resource in list["items"].as_array().into_iter().flatten() {
                let path = format!("{plural}/{}", resource["metadata"]["name"].as_str().unwrap());
                let secret_path =
                    format!("secrets/{}", resource["spec"]["peer"]["secret"]["name"].as_str().unwrap());
                let secret = self.api.call("GET", &secret_path, &Value::Null);
                let (before, failed) = self.seen.get(&path).cloned().unwrap_or_default();
                let is_heard =
                    secret.as_ref().is_none_or(|secret| secret["metadata"]["labels"][LABEL] == "true");
                let secret_version = if is_heard {
                    secret.as_ref().map(|s| s["metadata"]["resourceVersion"].clone())
                } else {
                    before.get(1).cloned()
                };
                let versions = json!([resource["metadata"]["resourceVersion"], secret_version]);
                if versions != before || failed.is_some_and(|at| at.elapsed() > RETRY_AFTER) {
                    let outcome = self.reconcile(&path, resource, &secret_path, secret);
                    if let Err(message) = &outcome {
                        // The new time wakes the resource again, and conflicts with other writers.
                        let is_from_consul = message.starts_with("Unexpected response code");
                        let reason = if is_from_consul { "consulAgentError" } else { "internalError" };
                        let condition = json!({
                            "type": "Synced", "status": "False", "reason": reason, "message": message,
                            "lastTransitionTime": now(),
                        });
                        self.write_status(&path, resource, &json!({ "conditions": [condition] }));
                    }
                    self.seen.insert(path, (versions, outcome.err().map(|_| Instant::now())));
                }
            }
        }
    }

    /// On condition of the version that was read, as upstream's update is.
    fn write_status(&self, path: &str, read: &Value, status: &Value) {
        let metadata = json!({ "resourceVersion": read["metadata"]["resourceVersion"] });
        self.api.call("PATCH", &format!("{path}/status"), &json!({ "metadata": metadata, "status": status }));
    }

    fn reconcile(
        &self,
        path: &str,
        resource: &Value,
        secret_path: &str,
        secret: Option<Value>,
    ) -> Result<(), String> {
        let (name, spec, status) = (
            resource["metadata"]["name"].as_str().unwrap(),
            &resource["spec"]["peer"]["secret"],
            &resource["status"],
        );
        let (key, is_dialer) = (spec["key"].as_str().unwrap(), resource["kind"] == "PeeringDialer");
        if resource["metadata"]["deletionTimestamp"].is_string() {
            self.world.lock().unwrap().delete(self.datacenter, name);
            (!is_dialer).then(|| self.api.call("DELETE", secret_path, &Value::Null));
            self.api.call("PATCH", path, &json!({ "metadata": { "finalizers": null } }));
            return Ok(());
        }
        if resource["metadata"]["finalizers"].is_null() {
            self.api.call("PATCH", path, &json!({ "metadata": { "finalizers": [FINALIZER] } }));
            return Ok(());
        }
        let has_record = self.world.lock().unwrap().record(self.datacenter, name).is_some();
        let annotation = resource["metadata"]["annotations"]["consul.hashicorp.com/peering-version"].as_str();
        let version = annotation
            .map(|text| {
                text.parse::<u64>()
                    .map_err(|_| format!("strconv.ParseUint: parsing \"{text}\": invalid syntax"))
            })
            .transpose();
        let is_ahead = || version.clone().map(|version| version > status["latestPeeringVersion"].as_u64());
        let has_moved = ["name", "key", "backend"].iter().any(|field| status["secret"][field] != spec[field]);
        let consul_error = |(code, body)| format!("Unexpected response code: {code} ({body})");

        let mut recorded = spec.clone();
        if is_dialer {
            let secret = secret.ok_or("PeeringDialer spec.peer.secret does not exist")?;
            recorded["resourceVersion"] = secret["metadata"]["resourceVersion"].clone();
            if has_record
                && !has_moved
                && status["secret"]["resourceVersion"] == recorded["resourceVersion"]
                && !is_ahead()?
            {
                return Ok(());
            }
            let token =
                String::from_utf8(STANDARD.decode(secret["data"][key].as_str().unwrap_or_default()).unwrap())
                    .unwrap();
            self.world
                .lock()
                .unwrap()
                .establish(self.datacenter, name, &token, &Value::Null)
                .map_err(consul_error)?;
        } else {
            let is_asked = !status["secret"].is_null() && (has_moved || is_ahead()?);
            if has_record && !is_asked && secret.is_some() {
                return Ok(());
            }
            let token = self
                .world
                .lock()
                .unwrap()
                .generate(self.datacenter, name, &Value::Null)
                .map_err(consul_error)?;
            let whole = json!({ "metadata": { "name": spec["name"], "labels": { LABEL: "true" } }, "stringData": { key: token } });
            let (method, target) = if secret.is_some() { ("PUT", secret_path) } else { ("POST", "secrets") };
            self.api.call(method, target, &whole).ok_or("the Secret cannot be written")?;
        }
        let latest = version?.max(status["latestPeeringVersion"].as_u64());
        let synced = json!({ "secret": recorded, "latestPeeringVersion": latest, "lastSyncedTime": now(), "conditions": [{ "type": "Synced", "status": "True", "lastTransitionTime": now() }] });
        self.api.call("PATCH", &format!("{path}/status"), &json!({ "status": synced }));
        Ok(())
    }
}

fn now() -> String {
    jiff::Timestamp::now().strftime("%FT%TZ").to_string()
}

/// Our own definitions. They have upstream's fields, types and required lists, so the API server prunes and
/// refuses what it would in a real cluster.
fn install_definitions(namespace: &Namespace) {
    let (text, time) = (json!({ "type": "string" }), json!({ "type": "string", "format": "date-time" }));
    let object = |properties: Value, required: &[&str]| json!({ "type": "object", "properties": properties, "required": required });
    let secret = json!({ "name": text, "key": text, "backend": text });
    let mut versioned = secret.clone();
    versioned["resourceVersion"] = text.clone();
    let condition =
        json!({ "type": text, "status": text, "reason": text, "message": text, "lastTransitionTime": time });
    let status = json!({
        "secret": object(versioned, &[]), "lastSyncedTime": time, "latestPeeringVersion": { "type": "integer", "format": "int64" },
        "conditions": { "type": "array", "items": object(condition, &["status", "type"]) },
    });
    let spec = object(json!({ "peer": object(json!({ "secret": object(secret, &[]) }), &[]) }), &["peer"]);
    let schema = object(json!({ "spec": spec, "status": object(status, &[]) }), &[]);
    for kind in ["PeeringAcceptor", "PeeringDialer"] {
        let plural = format!("{}s", kind.to_lowercase());
        let name = format!("{plural}.consul.hashicorp.com");
        namespace.apply(&[json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": name },
            "spec": {
                "group": "consul.hashicorp.com", "scope": "Namespaced", "names": { "kind": kind, "plural": plural },
                "versions": [{
                    "name": "v1alpha1", "served": true, "storage": true, "subresources": { "status": {} },
                    "schema": { "openAPIV3Schema": schema },
                }],
            },
        })]);
        wait_until("the definition", || namespace.try_run(&format!("get {name}")).is_some());
    }
}
