//! Exit 0 means that something was seen to work.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, wait_until};

/// Like catalog sync, it gets a token as it starts, and only logs a refusal.
const SYNC: &str = r#"api=http://consul-server:8500/v1
token=$(curl -sS -X PUT -H "X-Consul-Token: $MAKER" -d '{"Description": "sync"}' $api/acl/token | sed -n 's/.*"SecretID":"\([^"]*\)".*/\1/p')
echo "[ERROR] a benign error: the object has been modified"
while sleep 3; do curl -s -H "X-Consul-Token: $token" $api/acl/token/self | sed -n 's/^ACL not found/[WARN] cannot register: 403 (&)\n/p'; done"#;

#[test]
fn nothing_passes_by_default() {
    let namespace = Namespace::new("nothing");
    let user = User::admin(&namespace);
    user.run("doctor").exits(3).says("Nothing was checked");
    user.run("doctor --wait 1s").exits(3);

    let labels = json!({ "app.kubernetes.io/name": "consul" });
    let pod = json!({ "containers": [{ "name": "consul", "image": "lab/busybox:1" }] });
    namespace.apply(&[json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": { "name": "other", "labels": labels },
        "spec": { "replicas": 0, "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": pod } },
    })]);
    user.run("doctor").exits(3).says("not of HashiCorp's chart, and are not supported");
}

#[test]
fn a_component_that_is_cut_off_is_restarted_and_servers_that_are_gone_are_missed() {
    let namespace = Namespace::new("cut-off");
    let (consul, user) = (Consul::install(&namespace, Chart::lone(), &[0]), User::admin(&namespace));
    namespace.put_secret("maker", "token", &consul.token);
    let env = json!([
        { "name": "MAKER", "valueFrom": { "secretKeyRef": { "name": "maker", "key": "token" } } },
        { "name": "CONSUL_ADDRESSES", "value": "consul-server.cut-off.svc" },
    ]);
    namespace.deploy(
        "consul-sync",
        &json!({ "image": "lab/consul:1", "command": ["sh", "-c", SYNC], "env": env }),
    );
    let own =
        || consul.tokens().into_iter().filter(|token| token["Description"] == "sync").collect::<Vec<_>>();
    wait_until("its token", || !own().is_empty());
    let healthy = user.run("doctor --wait 4m -o json").exits(0);
    assert!(healthy.outcomes().contains(&"components working".to_owned()), "{}", healthy.stdout);

    consul.delete("token", &own()[0]);
    user.await_finding("", "consul/component-failing").exits(1).says("403 (ACL not found)");
    let flags = "-n cut-off --only consul --allow consul/component-failing";
    let repair = user.repairs_by_contract(flags, || Value::Null).exits(0);
    assert!(repair.outcomes().contains(&"rollouts working".to_owned()), "{}", repair.stdout);
    assert_eq!(own().len(), 1);

    // The old pod still serves, so that is no error; but the upgrade has not worked.
    let broken = json!([{ "op": "add", "path": "/spec/template/spec/containers/0/readinessProbe", "value": { "tcpSocket": { "port": 1 } } }]);
    namespace.run(&format!("patch deployment consul-sync --type json -p '{broken}'"));
    assert_ne!(user.run("doctor --wait 1s").says("components").exit, 0);

    namespace.run("delete statefulset consul-server --cascade=foreground");
    let gone = user.await_finding("", "consul/servers-missing").exits(1);
    assert_eq!(gone.root_causes()[0], "consul/servers-missing");
    assert!(!gone.stdout.contains("external"), "{}", gone.stdout);
}
