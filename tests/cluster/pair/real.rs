//! Two linked labs, each with a release of the real chart. The scenarios take turns on them, and the last one to
//! end stops them.

use std::mem::ManuallyDrop;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde_json::{Value, json};

use super::{
    ACCEPTOR, DIALER, INJECTOR, Side, Stack, is_injector_ready, scale_injector_to_zero, set_webhook_policy,
};
use crate::support::{Chart, Consul, Lab, Namespace, Release, feed, stdout_of, wait_until};

/// Names two labs, `…-east` and `…-west`, that are started if need be, and left running.
const KEPT: &str = "ACLCTL_PAIR";
const SERVER: &str = "pod/consul-server-0";
/// On the acceptor's node. It stands in for a load balancer, and for a mesh gateway, which would need Envoy.
const FORWARDER: (&str, u16) = ("10.244.2.1", 8443);

struct Labs([Lab; 2]);

impl Labs {
    fn shared() -> Arc<Mutex<Self>> {
        static IN_USE: Mutex<Weak<Mutex<Labs>>> = Mutex::new(Weak::new());
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        let labs = in_use.upgrade().unwrap_or_else(|| Arc::new(Mutex::new(Self::start())));
        *in_use = Arc::downgrade(&labs);
        labs
    }

    fn start() -> Self {
        // The last pair may still be stopping.
        static STARTS: AtomicU32 = AtomicU32::new(0);
        let number = STARTS.fetch_add(1, Ordering::Relaxed);
        let prefix = std::env::var(KEPT)
            .unwrap_or_else(|_| format!("{}-pair{number}", Lab::shared().folder.display()));
        let labs =
            Self(Side::BOTH.map(|side| Lab { folder: format!("{prefix}-{}", side.datacenter()).into() }));
        if labs.0.iter().all(|lab| lab.folder.exists()) {
            return labs;
        }
        std::thread::scope(|scope| {
            for (side, lab) in Side::BOTH.into_iter().zip(&labs.0) {
                scope.spawn(move || {
                    stdout_of(lab.script("up").env("LAB_NET", (side as usize + 1).to_string()), "");
                    let namespace = ManuallyDrop::new(lab.namespace(side.datacenter()));
                    release(&namespace, side).upgrade(json!({}));
                });
            }
        });
        stdout_of(labs.0[0].script("link").arg(&labs.0[1].folder), "");
        labs
    }
}

impl Drop for Labs {
    fn drop(&mut self) {
        if std::env::var_os(KEPT).is_none() {
            self.0.iter().for_each(Lab::stop);
        }
    }
}

/// The chart insists on a mesh gateway, but the servers peer without one.
fn release(namespace: &Namespace, side: Side) -> Release<'_> {
    let values = json!({
        "global": { "datacenter": side.datacenter(), "tls": { "enabled": true }, "peering": { "enabled": true } },
        "server": { "replicas": 1 },
        "connectInject": { "enabled": true },
        "meshGateway": { "enabled": true, "replicas": 0, "service": { "type": "ClusterIP" } },
    });
    Release::new(namespace, "consul", values)
}

pub fn with_stack(run: impl FnOnce([&Namespace; 2], &dyn Stack)) {
    let labs = Labs::shared();
    let labs = labs.lock().unwrap_or_else(PoisonError::into_inner);
    let namespaces = Side::BOTH.map(|side| labs.0[side as usize].existing(side.datacenter()));
    let stack = Real(Side::BOTH.map(|side| {
        let chart = Chart { datacenter: side.datacenter(), tls: true, ..Chart::lone() };
        Consul::of_release(release(&namespaces[side as usize], side), chart)
    }));
    stack.reset();
    run(namespaces.each_ref(), &stack);
}

struct Real<'a>([Consul<'a>; 2]);

impl<'a> Real<'a> {
    fn consul(&self, side: Side) -> &Consul<'a> {
        &self.0[side as usize]
    }

    fn namespace(&self, side: Side) -> &'a Namespace {
        self.consul(side).namespace
    }

    /// Removes what the last scenario left, however that ended.
    fn reset(&self) {
        self.restore_injectors();
        self.await_rest();
        for (side, resource) in Side::BOTH.into_iter().zip([DIALER, ACCEPTOR]) {
            let made = "secret/copied secret/issued serviceaccount/operator serviceaccount/dialers \
                        rolebinding/operator rolebinding/dialers pod/forwarder";
            let binding = format!("clusterrolebinding/operator-{}", side.datacenter());
            self.namespace(side).run(&format!("delete --ignore-not-found {resource} {made} {binding}"));
        }
        for (side, name) in [(Side::East, "to-west"), (Side::West, "from-east")] {
            self.request(side, "DELETE", &format!("peering/{name}"), &Value::Null);
            wait_until("no peering", || self.request(side, "GET", "peerings", &Value::Null).1.trim() == "[]");
        }
        self.request(Side::West, "DELETE", "config/mesh/mesh", &Value::Null);
        self.consul(Side::West).put("catalog/deregister", &json!({ "Node": "edge" }));
        feed(self.namespace(Side::East).lab.enter("ip").args(["route", "flush", "type", "unreachable"]), "");
    }

    fn restore_injectors(&self) {
        for side in Side::BOTH {
            let namespace = self.namespace(side);
            if namespace.get(INJECTOR).unwrap()["spec"]["replicas"] == 0 {
                set_webhook_policy(namespace, &self.webhook(side), "Fail");
                namespace.run(&format!("scale {INJECTOR} --replicas 1"));
            }
        }
    }

    fn start_forwarder(&self) {
        let (west, server) = (self.namespace(Side::West), self.consul(Side::West).address(0));
        let command = json!(["nc", "-ll", "-p", FORWARDER.1.to_string(), "-e", "nc", server, "8502"]);
        west.apply(&[json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "forwarder" },
            "spec": {
                "hostNetwork": true, "terminationGracePeriodSeconds": 0,
                "containers": [{ "name": "forwarder", "image": "lab/busybox:1", "command": command }],
            },
        })]);
        west.run("wait --for condition=Ready pod/forwarder --timeout 240s");
    }
}

impl Stack for Real<'_> {
    fn request(&self, side: Side, method: &str, path: &str, body: &Value) -> (u16, String) {
        let (status, _, body) = self.consul(side).request(0, &self.consul(side).token, method, path, body);
        (status, body)
    }

    /// A controller logs each pass, and its start once it has the leader's lock.
    fn await_rest(&self) {
        let passes = |side| {
            let namespace = self.namespace(side);
            if namespace.get(INJECTOR).unwrap()["spec"]["replicas"] == 0 {
                return Some(0);
            }
            let log =
                namespace.try_run(&format!("logs {INJECTOR}")).filter(|_| is_injector_ready(namespace))?;
            let has_started =
                log.lines().any(|line| line.contains("Starting workers") && line.contains("peering"));
            has_started.then(|| log.matches("received request for Peering").count())
        };
        let mut before = [None; 2];
        wait_until("the controllers to rest", || {
            let now = Side::BOTH.map(passes);
            std::mem::replace(&mut before, now) == now && now.iter().all(Option::is_some)
        });
    }

    /// The acceptor is told, and then rolled back to before that.
    fn lose_dialer_record(&self) {
        self.await_rest();
        let peerings = |side| self.request(side, "GET", "peerings", &Value::Null).1;
        let snapshot = self.consul(Side::West).save_snapshot();
        assert_eq!(self.request(Side::East, "DELETE", "peering/to-west", &Value::Null).0, 200);
        wait_until("the deletion", || {
            peerings(Side::East).trim() == "[]" && peerings(Side::West).contains("TERMINATED")
        });
        self.consul(Side::West).restore_snapshot(snapshot);
        // A rollback leaves the server's memory as it is, where the peering's next stream may be marked as ended.
        let west = self.namespace(Side::West);
        let restarts = || west.get(SERVER).unwrap()["status"]["containerStatuses"][0]["restartCount"].clone();
        let before = restarts();
        west.try_run(&format!("exec {SERVER} -c consul -- kill 1"));
        wait_until("the restart", || restarts() != before);
        wait_until("the rollback", || peerings(Side::West).contains("PENDING"));
        self.await_rest();
    }

    fn replace_acceptor_server(&self) {
        let west = self.consul(Side::West);
        west.restart(0);
        wait_until("its new address in the catalog", || {
            let servers = west.try_call(0, "GET", "catalog/service/consul", &Value::Null);
            servers.is_some_and(|servers| servers[0]["Address"] == west.address(0))
        });
    }

    fn block_acceptor_server(&self) {
        let route = ["route", "add", "unreachable", &self.consul(Side::West).address(0)];
        stdout_of(self.namespace(Side::East).lab.enter("ip").args(route), "");
    }

    fn open_load_balancer(&self) -> String {
        self.start_forwarder();
        format!("{}:{}", FORWARDER.0, FORWARDER.1)
    }

    fn set_gateway(&self, is_up: bool) {
        let (west, (host, port)) = (self.consul(Side::West), FORWARDER);
        if is_up {
            self.start_forwarder();
        } else {
            west.namespace.run("delete pod forwarder");
        }
        let service = json!({
            "Kind": "mesh-gateway", "ID": "edge-7d9f", "Service": "edge", "Port": port,
            "TaggedAddresses": { "wan": { "Address": host, "Port": port } },
        });
        let status = if is_up { "passing" } else { "critical" };
        let check = json!({ "Name": "ready", "ServiceID": "edge-7d9f", "Status": status });
        west.put(
            "catalog/register",
            &json!({ "Node": "edge", "Address": host, "Service": service, "Check": check }),
        );
        west.put("config", &json!({ "Kind": "mesh", "Peering": { "PeerThroughMeshGateways": true } }));
    }

    fn stop_controllers(&self, side: Side) {
        scale_injector_to_zero(self.namespace(side));
    }

    fn webhook(&self, _: Side) -> String {
        "consul-connect-injector".to_owned()
    }

    fn upgrade(&self) {
        self.restore_injectors();
        let upgrades = self.0.each_ref().map(|consul| {
            let mut helm = consul.release.as_ref().unwrap().upgrade_command(json!({}));
            helm.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
        });
        for output in upgrades.map(|helm| helm.wait_with_output().unwrap()) {
            assert!(output.status.success(), "helm upgrade: {}", String::from_utf8_lossy(&output.stderr));
        }
        wait_until("the injectors", || {
            Side::BOTH.iter().all(|side| is_injector_ready(self.namespace(*side)))
        });
    }

    fn secrets(&self) -> Vec<String> {
        self.0.iter().map(|consul| consul.token.clone()).collect()
    }
}
