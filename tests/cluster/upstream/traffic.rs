//! Real sidecars and gateways, where real traffic is the judge. Only nodes and load balancers are routed between two labs.

use serde_json::{Value, json};

use crate::support::{Lab, Namespace, Outcome, Release, User, stdout_of, upstream, wait_for, wait_until};

const BOTH: &str = "--context east --context west";
const GATEWAY: &str = "deployment/consul-mesh-gateway";
/// The ports of frontend's upstreams.
const NEAR: u16 = 1234;
const FAR: u16 = 1235;

/// One cluster. Consul and the applications share a namespace, which also names the context.
struct Site {
    namespace: Namespace,
    net: u8,
    _stopping: Box<dyn Send + Sync>,
}

impl Site {
    fn start(test: &str, name: &str, net: u8) -> Self {
        let lab = Lab::up(&format!("{test}-{name}"), &[("LAB_NET", &net.to_string()), ("LAB_PROXY", "1")]);
        let (stopping, programs) = (Box::new(lab.stopping()), upstream().unwrap());
        let mut dataplane = lab.script("image");
        dataplane.arg("lab/dataplane:1").args(["consul-dataplane", "envoy"].map(|name| programs.join(name)));
        stdout_of(dataplane.env("LAB_ENTRYPOINT", "consul-dataplane"), "");
        let mut control_plane = lab.script("image");
        control_plane.arg("lab/control-plane:1").arg(programs.join("consul-k8s-control-plane"));
        stdout_of(control_plane.args(["/usr/sbin/iptables", "/usr/lib/x86_64-linux-gnu/xtables"]), "");
        lab.existing("default").run(&format!("create namespace {name}"));
        Self { namespace: lab.existing(name), net, _stopping: stopping }
    }

    fn pair(test: &str) -> [Self; 2] {
        let [east, west] = [("east", 21), ("west", 22)].map(|(name, net)| Self::start(test, name, net));
        stdout_of(east.namespace.lab.script("border").arg(&west.namespace.lab.folder), "");
        [east, west]
    }

    fn install(&self, values: Value) {
        let mesh = json!({
            "global": { "imageConsulDataplane": "lab/dataplane:1", "tls": { "enabled": true }, "gossipEncryption": { "autoGenerate": true } },
            "connectInject": { "enabled": true },
            "meshGateway": { "enabled": true, "resources": null },
        });
        let release = Release::new(&self.namespace, "consul", mesh);
        let mut helm = release.upgrade_command(values).stdout(std::process::Stdio::null()).spawn().unwrap();
        // A primary's install waits for its gateway, and that for an address.
        wait_until("the gateway's Service", || self.namespace.get("service/consul-mesh-gateway").is_some());
        self.balance(1);
        assert!(helm.wait().unwrap().success());
        self.run("rollout status deployment/consul-connect-injector --timeout 5m");
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.namespace.run(line)
    }

    fn balance(&self, host: u8) {
        let status = json!({ "status": { "loadBalancer": { "ingress": [{ "ip": format!("10.246.{}.{host}", self.net) }] } } });
        self.run(&format!(
            "patch service consul-mesh-gateway --subresource status --type merge -p '{status}'"
        ));
    }

    fn scale_gateway(&self, replicas: usize) {
        self.run(&format!("scale {GATEWAY} --replicas {replicas}"));
        wait_until("the gateway's pods", || {
            self.namespace.names("pods -l component=mesh-gateway").len() == replicas
        });
    }

    /// The webhook may not answer yet.
    fn resource(&self, kind: &str, name: &str, spec: &Value) {
        let object = json!({ "apiVersion": "consul.hashicorp.com/v1alpha1", "kind": kind, "metadata": { "name": name }, "spec": spec });
        let file = self.namespace.lab.folder.join("resource.json");
        std::fs::write(&file, object.to_string()).unwrap();
        wait_until(kind, || self.namespace.try_run(&format!("apply -f {}", file.display())).is_some());
        self.run(&format!("wait {kind}/{name} --for condition=Synced --timeout 5m"));
    }

    /// It answers with its pod's name.
    fn deploy(&self, name: &str, annotation: &str, value: &str) {
        let (labels, serve) =
            (json!({ "app": name }), "hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp");
        let annotations = json!({ "consul.hashicorp.com/connect-inject": "true", format!("consul.hashicorp.com/{annotation}"): value });
        let container = json!({ "name": "app", "image": "lab/consul:1", "command": ["sh", "-c", serve], "ports": [{ "containerPort": 8080 }] });
        self.run(&format!("create serviceaccount {name}"));
        self.run(&format!("create service clusterip {name} --tcp 8080"));
        self.namespace.apply(&[json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name },
            "spec": { "selector": { "matchLabels": labels }, "template": {
                "metadata": { "labels": labels, "annotations": annotations },
                "spec": { "serviceAccountName": name, "terminationGracePeriodSeconds": 5, "containers": [container] },
            }},
        })]);
    }

    fn copy_secret(&self, name: &str, to: &Self) {
        wait_until(name, || self.namespace.get(&format!("secret/{name}")).is_some());
        let data = self.namespace.get(&format!("secret/{name}")).unwrap()["data"].take();
        to.namespace.apply(&[
            json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "data": data }),
        ]);
    }

    fn consul(&self, path: &str, curl_flags: &str) -> Value {
        let token = self.namespace.secret("consul-bootstrap-acl-token", "token").unwrap();
        let curl =
            format!("curl -fsSk -H 'X-Consul-Token: {token}' https://127.0.0.1:8501/v1/{path} {curl_flags}");
        self.run(&format!("exec consul-server-0 -c consul -- {curl}")).parse().unwrap_or_default()
    }

    fn delete_token(&self, is_it: impl Fn(&str) -> bool) {
        let tokens = self.consul("acl/tokens", "");
        let token = tokens.as_array().unwrap().iter().find(|token| is_it(&token.to_string())).unwrap();
        self.consul(&format!("acl/token/{}", token["AccessorID"].as_str().unwrap()), "-X DELETE");
    }

    #[track_caller]
    fn await_traffic(&self, from: &str, to: &str, passes: bool) {
        let call = format!("exec deployment/{from} -c app -- curl -fsS -m 4 {to}");
        wait_until(&format!("{from} -> {to} passing: {passes}"), || {
            self.namespace.try_run(&call).is_some() == passes
        });
    }

    #[track_caller]
    fn await_calls(&self, port: u16, pass: bool) {
        self.await_traffic("frontend", &format!("localhost:{port}"), pass);
    }
}

fn user_of<'a>(east: &'a Site, west: &'a Site) -> User<'a> {
    let mut user = User::admin(&east.namespace);
    user.add_context(&User::admin(&west.namespace));
    user
}

#[track_caller]
fn audit_until(user: &User<'_>, code: &str) -> Outcome {
    wait_for(code, || {
        let audit = user.finish(&mut user.command(&format!("doctor {BOTH} --observe 0 -o json")));
        audit.findings().iter().any(|line| line.starts_with(code)).then_some(audit)
    })
}

#[track_caller]
fn await_health(user: &User<'_>) {
    user.finish(&mut user.command(&format!("doctor {BOTH} --wait 6m"))).exits(0);
}

/// Pastes the report's last line, with consent to one opt-in repair.
#[track_caller]
fn follow_next(user: &User<'_>, allowed: &str) -> Outcome {
    let report = user.finish(&mut user.command(&format!("doctor {BOTH}"))).stdout;
    let next = report
        .lines()
        .find_map(|line| line.strip_prefix("Next: kubectl aclctl "))
        .unwrap_or_else(|| panic!("{report}"));
    user.finish(&mut user.command(&format!("{next} --yes --allow {}", allowed.replace(' ', " --allow "))))
}

#[test]
fn sidecars_and_a_peering_through_gateways() {
    let [east, west] = &Site::pair("peers");
    std::thread::scope(|scope| {
        for site in [east, west] {
            scope.spawn(move || {
                site.install(json!({ "global": { "datacenter": site.namespace.name, "peering": { "enabled": true } } }));
                site.resource("Mesh", "mesh", &json!({ "peering": { "peerThroughMeshGateways": true } }));
                site.resource("ProxyDefaults", "global", &json!({ "meshGateway": { "mode": "local" } }));
                site.deploy("backend", "transparent-proxy", "false");
            });
        }
    });
    let secret =
        json!({ "peer": { "secret": { "name": "peering-token", "key": "data", "backend": "kubernetes" } } });
    west.run(&format!("rollout status {GATEWAY} --timeout 5m"));
    west.resource("PeeringAcceptor", "east", &secret);
    west.copy_secret("peering-token", east);
    east.resource("PeeringDialer", "west", &secret);
    east.deploy("frontend", "connect-service-upstreams", "backend.svc:1234,backend.svc.west.peer:1235");
    east.deploy("clear", "transparent-proxy", "true");
    let user = &user_of(east, west);
    // The real init Job may skip a server.
    user.finish(&mut user.command(&format!("repair {BOTH} --only acl --yes")));

    // Each printed resource opens one more hop.
    for (fault, port) in
        [("no intention allows frontend", NEAR), ("is not exported to east", FAR), ("peer", FAR)]
    {
        east.await_calls(port, false);
        user.shell(
            &audit_until(user, "mesh/upstream-unreachable").says(fault).commands("mesh/upstream-unreachable")
                [0],
        );
    }
    for port in [NEAR, FAR] {
        east.await_calls(port, true);
    }
    let source =
        json!([{ "op": "add", "path": "/spec/sources/-", "value": { "name": "clear", "action": "allow" } }]);
    east.run(&format!("patch serviceintentions backend --type json -p '{source}'"));
    east.await_traffic("clear", "backend:8080", true);
    await_health(user);

    east.delete_token(|token| token.contains("east/clear-") && token.contains("pod-uid"));
    east.run("delete pod -l app=backend");
    east.await_traffic("clear", "backend:8080", false);
    assert_eq!(
        audit_until(user, "mesh/proxy-disconnected").finding("mesh/proxy-disconnected")["causedBy"]["code"],
        "acl/login-token-gone"
    );
    follow_next(user, "acl/login-token-gone").says("repaired");
    east.await_traffic("clear", "backend:8080", true);

    west.balance(2);
    east.await_calls(FAR, false);
    audit_until(user, "mesh/gateway-address-stale");
    follow_next(user, "mesh/gateway-address-stale").says("repaired");
    east.await_calls(FAR, true);
    await_health(user);

    west.scale_gateway(0);
    east.await_calls(FAR, false);
    audit_until(user, "peering/stream-down").says("the peer west has no mesh gateway that is up");
    west.balance(3);
    west.scale_gateway(1);
    west.run(&format!("rollout status {GATEWAY} --timeout 5m"));
    wait_until("a rotation", || {
        user.finish(&mut user.command(&format!("repair {BOTH} --only peering --yes")))
            .stdout
            .contains("repaired")
    });
    east.await_calls(FAR, true);

    west.run("delete mesh mesh");
    wait_until("the dialer to learn of it", || east.consul("peering/west", "").to_string().contains(":8502"));
    west.run("delete pod -l component=mesh-gateway");
    audit_until(user, "peering/stream-down").says("peerThroughMeshGateways");
    west.resource("Mesh", "mesh", &json!({ "peering": { "peerThroughMeshGateways": true } }));
    follow_next(user, "peering/stream-down").says("repaired");
    await_health(user);
    east.await_calls(FAR, true);
}

#[test]
fn a_federation_through_gateways() {
    let [east, west] = &Site::pair("federation");
    east.install(json!({
        "global": { "datacenter": "dc1", "federation": { "enabled": true, "createFederationSecret": true }, "acls": { "createReplicationToken": true } },
        "server": { "replicas": 1 },
    }));
    east.resource("ProxyDefaults", "global", &json!({ "meshGateway": { "mode": "local" } }));
    east.resource("ServiceIntentions", "backend", &json!({ "destination": { "name": "backend" }, "sources": [{ "name": "frontend", "action": "allow" }] }));
    east.deploy("backend", "transparent-proxy", "false");
    east.copy_secret("consul-federation", west);
    let from = |key: &str| json!({ "secretName": "consul-federation", "secretKey": key });
    let items = json!([{ "key": "serverConfigJSON", "path": "config.json" }]);
    west.install(json!({
        "global": {
            "datacenter": "dc2", "tls": { "caCert": from("caCert"), "caKey": from("caKey") }, "acls": { "replicationToken": from("replicationToken") },
            "gossipEncryption": { "autoGenerate": false, "secretName": "consul-federation", "secretKey": "gossipEncryptionKey" },
            "federation": { "enabled": true, "primaryDatacenter": "dc1", "k8sAuthMethodHost": "https://10.244.22.1:6443" },
        },
        "server": { "extraVolumes": [{ "type": "secret", "name": "consul-federation", "load": true, "items": items }] },
    }));
    west.deploy("frontend", "connect-service-upstreams", "backend.svc.dc1.dc:1235");
    west.await_calls(FAR, true);
    let user = &user_of(east, west);
    await_health(user);

    west.scale_gateway(0);
    west.await_calls(FAR, false);
    let down = audit_until(user, "consul/datacenter-unreachable").says("dc2 has no mesh gateway that is up");
    assert_eq!(down.finding("consul/datacenter-unreachable")["causedBy"]["code"], "consul/component-down");
    west.scale_gateway(1);
    await_health(user);

    east.delete_token(|token| token.contains("acl-replication-token"));
    let dead = audit_until(user, "acl/replication-broken");
    assert_eq!(dead.finding("acl/replication-broken")["causedBy"]["code"], "acl/component-token-invalid");
    follow_next(user, "acl/component-token-invalid acl/replication-broken")
        .says("it copies the primary's ACLs again");
    let token = east.namespace.secret("consul-acl-replication-acl-token", "token");
    assert_eq!(
        [east, west].map(|site| site.namespace.secret("consul-federation", "replicationToken")),
        [token.clone(), token.clone()]
    );
    await_health(user);

    let bootstrap = east.namespace.secret("consul-bootstrap-acl-token", "token").unwrap();
    let clear = format!(
        r#"curl -fsSk -X PUT -H 'X-Consul-Token: {bootstrap}' -d '{{"Token": ""}}' https://127.0.0.1:8501/v1/agent/token/agent"#
    );
    west.run(&format!("exec consul-server-1 -c consul -- {clear}"));
    audit_until(user, "acl/server-token-missing");
    follow_next(user, "acl/server-token-missing").says("repaired");
    west.await_calls(FAR, true);
    assert!(!user.transcript().contains(&token.unwrap()));
}
