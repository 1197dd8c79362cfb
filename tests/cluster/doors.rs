//! Rights that more have than should, and a node that is in a server's way.

use serde_json::json;

use crate::support::{Chart, Consul, Mesh, Namespace, User, mesh_namespace};

#[test]
fn each_open_door_is_found_beside_a_harmless_look_alike() {
    let (namespace, _lab) = mesh_namespace("doors");
    let (mesh, user) = (Mesh::install(&namespace), User::admin(&namespace));
    let consul = &mesh.consul;
    let doctor = || {
        user.run("doctor --only acl/anonymous-writes,acl/binding-rule-manages,acl/management-token-unheld,acl/default-allow -o json")
    };
    let give_anonymous = |name: &str, rules: &str| {
        consul.put("acl/policy", &json!({ "Name": name, "Rules": rules }));
        consul.put(
            "acl/token/00000000-0000-0000-0000-000000000002",
            &json!({ "Description": "Anonymous Token", "Policies": [{ "Name": name }] }),
        );
    };
    let bind = |selector: &str| {
        consul.put("acl/binding-rule", &json!({ "AuthMethod": "consul-k8s-auth-method", "Selector": selector, "BindType": "role", "BindName": "admin" }))
    };
    give_anonymous("dns", r#"node_prefix "" { policy = "read" } key "a" { policy = "deny" }"#);
    consul.put("acl/role", &json!({ "Name": "admin", "Policies": [{ "Name": "global-management" }] }));
    bind("serviceaccount.namespace==ops and serviceaccount.name==backup");
    let held = consul.new_token("backups", "global-management");
    mesh.apps.put_secret("backups", "config", &format!("token: {}", held["SecretID"]));
    mesh.apps.run("create cronjob backups --image lab/busybox:1 --schedule '0 0 30 2 *'");
    mesh.apps.run("set env cronjob/backups --from secret/backups");
    assert_eq!(doctor().exits(0).all_findings(), [""; 0]);

    let unreadable = bind("serviceaccount.uid != none");
    user.run("doctor --only acl/binding-rule-manages").exits(3).says("cannot evaluate the binding rule");
    consul.delete("binding-rule", &unreadable);

    give_anonymous("convenience", r#"key_prefix "" { policy = "write" } keyring = "read""#);
    assert_eq!(consul.request(0, "", "PUT", "kv/probe", &json!(1)).0, 200);
    bind("serviceaccount.namespace==ops");
    let stray = consul.new_token("", "global-management");
    let found =
        doctor().exits(1).says("in policy convenience").says("keyring:read").says("the namespace ops");
    assert_eq!(found.all_findings().len(), 3);
    let unheld = found.finding("acl/management-token-unheld");
    assert_eq!(unheld["evidence"][0], format!("accessor {}", stray["AccessorID"].as_str().unwrap()));
    consul.assert_no_secret_in(&user.transcript());
}

#[test]
fn a_node_that_has_a_servers_name_is_deregistered_with_consent() {
    let namespace = Namespace::new("node-id");
    let (consul, user) = (Consul::install(&namespace, Chart::lone(), &[0]), User::admin(&namespace));
    let id = || consul.get("catalog/node/consul-server-0")["Node"]["ID"].take();
    let own = consul.get("agent/self")["Config"]["NodeID"].take();
    let passing = json!({ "CheckID": "serfHealth", "Name": "Serf Health Status", "Status": "passing" });
    let old = json!({ "ID": "5e0e7a1c-0000-4000-8000-000000000001", "Node": "consul-server-0", "Address": "192.0.2.1", "Check": passing });
    crate::support::wait_until("the old node", || {
        consul.put("catalog/deregister", &json!({ "Node": "consul-server-0" }));
        consul.try_call(0, "PUT", "catalog/register", &old).is_some()
    });
    user.await_finding("--only acl", "acl/node-id-conflict");
    user.repairs_by_contract("-n node-id --only acl/node-id-conflict --allow acl/node-id-conflict", id)
        .exits(0);
    assert_eq!(id(), own);
}
