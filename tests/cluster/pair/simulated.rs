//! Two namespaces, each with a real Consul behind the double of its peering API, and the controllers' double.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::{ACCEPTOR, DIALER, INJECTOR, Side, Stack, is_injector_ready, scale_injector_to_zero};
use crate::doubles::{Controllers, PeeringServer, World};
use crate::support::{Chart, Consul, Namespace, wait_until};

pub fn with_stack(prefix: &str, run: impl FnOnce([&Namespace; 2], &dyn Stack)) {
    let namespaces = Side::BOTH.map(|side| Namespace::new(&format!("{prefix}{}", side.datacenter())));
    let world = Arc::<Mutex<World>>::default();
    let consuls = Side::BOTH.map(|side| {
        let extra_config = json!({ "ports": { "http": 9500 } });
        let chart = Chart { datacenter: side.datacenter(), extra_config, ..Chart::lone() };
        Consul::apply(&namespaces[side as usize], chart)
    });
    let clusters = consuls.map(|mut consul| {
        consul.await_leader();
        consul.bootstrap();
        consul.assign(0, &consul.server_token(0));
        let api = PeeringServer::start(&consul, Arc::clone(&world));
        let controllers = Controllers::start(consul.namespace, consul.chart.datacenter, Arc::clone(&world));
        Cluster { namespace: consul.namespace, token: consul.token, controllers, _api: api }
    });
    let stack = Simulated { clusters, world };
    stack.await_injectors();
    run(namespaces.each_ref(), &stack);
}

struct Cluster<'a> {
    namespace: &'a Namespace,
    token: String,
    controllers: Controllers,
    _api: PeeringServer,
}

impl Cluster<'_> {
    fn webhook(&self) -> String {
        format!("{}-connect-injector", self.namespace.name)
    }

    fn remove_webhook(&self) {
        self.namespace.try_run(&format!("delete mutatingwebhookconfiguration {}", self.webhook()));
    }

    fn refuses_edits(&self) -> bool {
        let edit = "annotate peeringacceptors,peeringdialers --all probe=yes --dry-run=server";
        self.namespace.try_run(edit).is_none()
    }
}

impl Drop for Cluster<'_> {
    /// With no controller left, its finalizers would keep the namespace for ever.
    fn drop(&mut self) {
        self.controllers.pause();
        self.remove_webhook();
        for resource in [DIALER, ACCEPTOR] {
            let patch = json!({ "metadata": { "finalizers": null } });
            self.namespace.try_run(&format!("patch {resource} --type merge -p '{patch}'"));
        }
    }
}

struct Simulated<'a> {
    clusters: [Cluster<'a>; 2],
    world: Arc<Mutex<World>>,
}

impl Simulated<'_> {
    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    fn await_injectors(&self) {
        wait_until("the injectors", || {
            self.clusters.iter().all(|cluster| is_injector_ready(cluster.namespace))
        });
    }
}

impl Stack for Simulated<'_> {
    fn request(&self, side: Side, method: &str, path: &str, body: &Value) -> (u16, String) {
        let answer = self.world().answer(side.datacenter(), method, &format!("/v1/{path}"), body).unwrap();
        answer.map_or_else(|refusal| refusal, |value| (200, value.to_string()))
    }

    fn await_rest(&self) {
        self.clusters.iter().for_each(|cluster| cluster.controllers.await_rest());
    }

    fn lose_dialer_record(&self) {
        self.await_rest();
        self.world().records.remove(&("east".to_owned(), "to-west".to_owned()));
    }

    fn replace_acceptor_server(&self) {
        self.world().replace_server("west");
    }

    fn block_acceptor_server(&self) {
        let server = self.world().servers["west"].clone();
        self.world().unreachable.push(server);
    }

    fn open_load_balancer(&self) -> String {
        "peering.example:443".to_owned()
    }

    fn set_gateway(&self, is_up: bool) {
        self.world().gateways.insert("west".into(), is_up);
    }

    /// The chart's webhook is registered only from here on, since the double serves none.
    fn stop_controllers(&self, side: Side) {
        let cluster = &self.clusters[side as usize];
        cluster.controllers.pause();
        scale_injector_to_zero(cluster.namespace);
        let rule = json!({
            "apiGroups": ["consul.hashicorp.com"], "apiVersions": ["v1alpha1"], "operations": ["CREATE", "UPDATE"],
            "resources": ["peeringacceptors", "peeringdialers"],
        });
        cluster.namespace.apply(&[json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": { "name": cluster.webhook() },
            "webhooks": [{
                "name": "peering.consul.hashicorp.com", "rules": [rule], "failurePolicy": "Fail",
                "sideEffects": "None", "admissionReviewVersions": ["v1"],
                "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": cluster.namespace.name } },
                "clientConfig": { "service": { "name": "consul-connect-injector", "namespace": cluster.namespace.name } },
            }],
        })]);
        wait_until("the webhook", || cluster.refuses_edits());
    }

    fn webhook(&self, side: Side) -> String {
        self.clusters[side as usize].webhook()
    }

    fn upgrade(&self) {
        for cluster in self.clusters.iter().filter(|cluster| cluster.controllers.is_paused()) {
            cluster.remove_webhook();
            wait_until("the webhook to go", || !cluster.refuses_edits());
            cluster.controllers.resume();
            cluster.namespace.run(&format!("scale {INJECTOR} --replicas 1"));
        }
        self.await_injectors();
    }

    fn secrets(&self) -> Vec<String> {
        self.world()
            .secrets
            .iter()
            .chain(self.clusters.iter().map(|cluster| &cluster.token))
            .cloned()
            .collect()
    }
}
