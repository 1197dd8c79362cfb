//! Test doubles for what cannot be installed here: Consul's peering API, consul-k8s's two peering controllers,
//! and EMQX's operator. They follow upstream's documented behaviour, and share no code with the product.

mod api;
mod brokers;
mod controllers;
pub mod emqx;
mod peering_api;

use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

pub use brokers::Brokers;
pub use controllers::Controllers;
pub use peering_api::World;
use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, wait_until};

pub const DIALER: &str = "peeringdialer/to-west";
pub const ACCEPTOR: &str = "peeringacceptor/from-east";

/// A helper process, ended when dropped.
pub struct Helper(Child);

impl Helper {
    fn spawn(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// One cluster: a namespace with a real Consul behind the API's double, and the controllers' double.
pub struct Site<'a> {
    pub namespace: &'a Namespace,
    pub controllers: Controllers,
    _api: peering_api::Server,
}

impl Drop for Site<'_> {
    /// With no controller left, its finalizers would keep the namespace for ever.
    fn drop(&mut self) {
        self.controllers.pause();
        for resource in [DIALER, ACCEPTOR] {
            self.namespace.try_run(&format!(
                r#"patch {resource} --type merge -p '{{"metadata": {{"finalizers": null}}}}'"#
            ));
        }
    }
}

/// `east` dials `west`.
pub struct Pair<'a> {
    pub east: Site<'a>,
    pub west: Site<'a>,
    pub world: Arc<Mutex<World>>,
    /// With a context for each site, in which it may see only that namespace.
    pub user: User<'a>,
}

impl<'a> Pair<'a> {
    /// Peered as people do it: the token is copied by hand, under another name and key.
    pub fn peered(east: &'a Namespace, west: &'a Namespace) -> Self {
        let world = Arc::<Mutex<World>>::default();
        install_resources(east);
        let charts = ["east", "west"].map(|datacenter| Chart {
            datacenter,
            extra_config: json!({ "ports": { "http": 9500 } }),
            ..Chart::lone()
        });
        let consuls = [(east, &charts[0]), (west, &charts[1])]
            .map(|(namespace, chart)| Consul::apply(namespace, chart.clone()));
        let [east, west] = consuls.map(|mut consul| {
            consul.await_leader();
            consul.bootstrap();
            consul.assign(0, &consul.server_token(0));
            let api = peering_api::Server::start(&consul, Arc::clone(&world));
            let controllers =
                Controllers::start(consul.namespace, consul.chart.datacenter, Arc::clone(&world));
            Site { namespace: consul.namespace, controllers, _api: api }
        });
        let [user, other] = [&east, &west].map(|site| User::with_rules(site.namespace, "operator", &["* *"]));
        user.add_context(&other);

        west.namespace.apply(&[resource("PeeringAcceptor", "from-east", "issued", "data")]);
        let token = crate::support::wait_for("the first token", || west.namespace.secret("issued", "data"));
        east.namespace.apply(&[json!({
            "apiVersion": "v1", "kind": "Secret", "stringData": { "token": format!("{token}\n") },
            "metadata": { "name": "copied", "labels": { "consul.hashicorp.com/peering-token": "true" } },
        })]);
        east.namespace.apply(&[resource("PeeringDialer", "to-west", "copied", "token")]);
        let pair = Self { east, west, world, user };
        wait_until("the first stream", || pair.is_connected() && pair.dialer_is_synced());
        pair.await_rest();
        pair
    }

    pub fn await_rest(&self) {
        self.east.controllers.await_rest();
        self.west.controllers.await_rest();
    }

    pub fn world(&self) -> std::sync::MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn is_connected(&self) -> bool {
        self.world().is_connected("east", "to-west")
    }

    /// Synced, with the version that its Secret has now.
    pub fn dialer_is_synced(&self) -> bool {
        let (dialer, secret) = (
            self.east.namespace.get(DIALER).unwrap(),
            self.east.namespace.get("secret/copied").unwrap_or_default(),
        );
        dialer["status"]["conditions"][0]["status"] == "True"
            && dialer["status"]["secret"]["resourceVersion"] == secret["metadata"]["resourceVersion"]
    }

    /// The flags for both contexts.
    pub fn both(&self) -> String {
        format!(
            "--only peering --context {} --context {}",
            self.east.namespace.name, self.west.namespace.name
        )
    }
}

fn resource(kind: &str, name: &str, secret: &str, key: &str) -> Value {
    json!({
        "apiVersion": "consul.hashicorp.com/v1alpha1", "kind": kind, "metadata": { "name": name },
        "spec": { "peer": { "secret": { "name": secret, "key": key, "backend": "kubernetes" } } },
    })
}

/// Our own definitions. They have upstream's fields, types and required lists, so the API server prunes and
/// refuses what it would in a real cluster.
fn install_resources(namespace: &Namespace) {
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
