//! The gossip key of the Secret against the keyring.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Release, Trap, User, upstream, wait_for, wait_until};

const MISMATCH: &str = "consul/gossip-key-mismatch";
const OLD_KEY: &str = "b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQtb2xkLW9sZC0=";
const NEW_KEY: &str = "bmV3LW5ldy1uZXctbmV3LW5ldy1uZXctbmV3LW5ldy0=";

/// As the chart passes it.
fn with_gossip_key(template: &mut Value) {
    let container = &mut template["spec"]["containers"][0];
    let key =
        json!({ "name": "GOSSIP_KEY", "valueFrom": { "secretKeyRef": { "name": "gossip", "key": "key" } } });
    container["env"].as_array_mut().unwrap().push(key);
    let script = container["command"][2].as_str().unwrap();
    container["command"][2] = json!(script.replace("$OWN_FLAGS", "-encrypt=\"${GOSSIP_KEY}\" $OWN_FLAGS"));
}

fn install(namespace: &Namespace, replicas: usize) -> Consul<'_> {
    namespace.put_secret("gossip", "key", OLD_KEY);
    let (chart, all) = (Chart { replicas, ..Chart::default() }, (0..replicas).collect::<Vec<_>>());
    if upstream().is_none() {
        return Consul::install(namespace, Chart { template: with_gossip_key, ..chart }, &all);
    }
    let mut values = chart.values().unwrap();
    values["global"]["gossipEncryption"] = json!({ "secretName": "gossip", "secretKey": "key" });
    let mut consul = Consul::of_release(Release::install(namespace, "consul", values), chart);
    consul.keep_tokens(&all);
    consul
}

fn keys(consul: &Consul<'_>) -> Value {
    let pools = wait_for("the keyring", || {
        consul.try_call(0, "GET", "operator/keyring?local-only=true", &Value::Null)
    });
    // Consul 1.7.3 lists the WAN's pool too.
    pools.as_array().unwrap().iter().find(|pool| pool["WAN"] == false).unwrap()["Keys"].clone()
}

/// An agent with no keyring of its own, as the chart's clients are.
fn start_client(consul: &Consul<'_>) {
    let script = format!(
        "exec consul agent -data-dir=/tmp/data -advertise=$(hostname -i) -retry-join={} -retry-interval=2s \
         -encrypt=$KEY -hcl=disable_update_check=true -hcl=leave_on_terminate=false",
        consul.address(0)
    );
    let key = json!({ "name": "KEY", "valueFrom": { "secretKeyRef": { "name": "gossip", "key": "key" } } });
    consul.namespace.apply(&[json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "client", "labels": { "component": "client", "release": "consul" } },
        "spec": { "containers": [{ "name": "consul", "image": "lab/consul:1", "command": ["sh", "-ec", script], "env": [key] }] },
    })]);
}

#[test]
fn a_new_key_restarts_nothing_and_is_rotated_in_until_the_client_joins() {
    let namespace = Namespace::new("gossip-key");
    let (consul, user) = (install(&namespace, 2), User::admin(&namespace));
    let healthy = user.run("doctor --only consul,ordering -o json").exits(0);
    assert_eq!(healthy.all_findings(), [""; 0]);

    let before = consul.uids();
    Namespace::await_next_second();
    namespace.put_secret("gossip", "key", NEW_KEY);
    let refused = user
        .run("repair --yes --only consul,ordering --allow ordering/config-stale --fail-on warning -o json")
        .exits(1);
    assert_eq!(refused.all_findings(), [format!("{MISMATCH} consul-server opt-in")]);
    user.file("token", consul.server_token(0)["SecretID"].as_str().unwrap());
    user.run("doctor --only consul --consul-token-file token").exits(3).says("keyring:read");

    start_client(&consul);
    wait_until("the client to be named", || user.run("doctor --only consul").exit == 1);
    user.run("doctor --only consul").exits(1).says("cannot join: client");
    let installed = || json!(keys(&consul).as_object().unwrap().keys().collect::<Vec<_>>());
    user.repairs_by_contract(&format!("-n gossip-key --only consul --allow {MISMATCH}"), installed).exits(0);
    wait_until("the client to join", || keys(&consul) == json!({ NEW_KEY: 3 }));
    assert_eq!(consul.uids(), before);
    user.run("snapshot").exits(0);
    assert!(![OLD_KEY, NEW_KEY].iter().any(|key| user.transcript().contains(key)));

    // A member that has failed would miss the next key.
    namespace.run("delete pod client");
    namespace.put_secret("gossip", "key", OLD_KEY);
    let manual = [format!("{MISMATCH} consul-server manual")];
    wait_until("a manual repair", || user.run("doctor --only consul -o json").findings() == manual);
    user.run(&format!("repair --only consul --allow {MISMATCH}")).says("client cannot be reached");
    assert_eq!(keys(&consul), json!({ NEW_KEY: 2 }));
}

#[test]
fn a_key_that_was_retired_by_hand_stays_retired_and_a_killed_rotation_is_finished() {
    let namespace = Namespace::new("keyring");
    let (consul, user) = (install(&namespace, 1), User::admin(&namespace));
    user.run("doctor --only consul --fail-on info").exits(0);

    for (method, key) in [("POST", NEW_KEY), ("PUT", NEW_KEY), ("DELETE", OLD_KEY)] {
        wait_for("the rotation", || consul.try_call(0, method, "operator/keyring", &json!({ "Key": key })));
    }
    let repair = format!("repair -n keyring --only consul --allow {MISMATCH}");
    // A restart forgets that any command has touched the keyring.
    consul.restart(0);
    user.await_finding("--only consul", MISMATCH).says("put the key that is in use into secret/gossip");
    user.finish(&mut user.command(&repair));
    assert_eq!(keys(&consul), json!({ NEW_KEY: 1 }));

    // The Secret follows, and is then changed on purpose.
    namespace.put_secret("gossip", "key", NEW_KEY);
    namespace.put_secret("gossip", "key", OLD_KEY);
    Trap::new(&user).kill_after(&repair, "PUT /v1/operator/keyring");
    assert_eq!(keys(&consul), json!({ OLD_KEY: 1, NEW_KEY: 1 }));
    user.finish(&mut user.command(&repair)).exits(0);
    assert_eq!(keys(&consul), json!({ OLD_KEY: 1 }));
    consul.conclude(&user);
}

#[test]
fn no_key_is_rotated_while_a_server_that_has_left_could_come_back() {
    let namespace = Namespace::new("keyring-away");
    let (consul, user) = (install(&namespace, 3), User::admin(&namespace));
    consul.await_margin();
    consul.try_call(2, "PUT", "agent/leave", &Value::Null);
    namespace.run("scale sts/consul-server --replicas 2");
    wait_until("the server to go", || consul.uids().len() == 2);
    namespace.put_secret("gossip", "key", NEW_KEY);

    let doctor = user.await_finding_with("--only consul", MISMATCH, "consul-server-2 cannot be reached");
    assert_eq!(doctor.finding(MISMATCH)["repair"]["grade"], "manual");
    user.run(&format!("repair --only consul --allow {MISMATCH}"));
    assert_eq!(keys(&consul), json!({ OLD_KEY: 2 }));
}

#[test]
fn rotate_makes_a_new_key_the_only_one_wherever_it_is_killed() {
    let namespace = Namespace::new("rotate-key");
    let (consul, user) = (install(&namespace, 2), User::admin(&namespace));
    start_client(&consul);
    wait_until("the client", || keys(&consul) == json!({ OLD_KEY: 3 }));
    namespace.run("label pod client release-");
    user.run("rotate gossip-key --yes").exits(3).says("may return with only the old key");
    namespace.run("label pod client release=consul");

    let secret = "PATCH /api/v1/namespaces/rotate-key/secrets/gossip";
    let writes = [
        secret,
        "POST /v1/operator/keyring",
        secret,
        "PUT /v1/operator/keyring",
        "DELETE /v1/operator/keyring",
    ];
    user.rotates_by_contract("gossip-key", &writes, || keys(&consul));
    let key = namespace.secret("gossip", "key").unwrap();
    assert_ne!(key, OLD_KEY);
    assert_eq!((keys(&consul), namespace.secret("gossip", "key.next")), (json!({ &key: 3 }), None));
    assert!(!user.transcript().contains(&key) && !user.transcript().contains(OLD_KEY));
    consul.conclude(&user);
}
