//! The common ways to install the real chart. None of them is a fault.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Release, User};

/// A lone server, which the init Job cannot skip.
fn install<'a>(namespace: &'a Namespace, name: &str, mut values: Value) -> Release<'a> {
    values["server"]["replicas"] = json!(1);
    let release = Release::install(namespace, name, values);
    namespace.run(&format!("rollout status sts/{name}-server --timeout 240s"));
    release
}

#[track_caller]
fn assert_quiet(namespace: &Namespace) -> Value {
    let doctor = User::admin(namespace).run("doctor --fail-on info -o json").exits(0);
    assert_eq!(doctor.all_findings(), [""; 0]);
    doctor.report()
}

#[test]
fn the_defaults_with_no_acls_and_no_tls() {
    let namespace = Namespace::new("open");
    install(&namespace, "open", json!({ "global": { "acls": { "manageSystemACLs": false } } }));
    assert!(assert_quiet(&namespace)["notes"].to_string().contains("ACLs turned off"));
}

#[test]
fn client_agents_with_auto_encrypt_and_catalog_sync() {
    let namespace = Namespace::new("agents");
    let values = json!({
        "global": {
            "tls": { "enabled": true, "enableAutoEncrypt": true }, "gossipEncryption": { "autoGenerate": true },
            "acls": { "createReplicationToken": true },
        },
        "client": { "enabled": true },
        "syncCatalog": { "enabled": true, "resources": null, "toK8S": false, "default": false },
    });
    install(&namespace, "agents", values);
    for workload in ["daemonset/agents-client", "deployment/agents-sync-catalog"] {
        namespace.run(&format!("rollout status {workload} --timeout 240s"));
    }
    assert_eq!(assert_quiet(&namespace)["servers"][0]["token"], "working");
}

#[test]
fn a_provided_bootstrap_token_and_gossip_key_another_domain_and_logs_in_json() {
    let namespace = Namespace::new("own-secrets");
    namespace.put_secret("mine", "key", "9c2d7e41-6b3a-4f05-b8c7-1d4e5f60e009");
    namespace.put_secret("gossip", "key", "b3duLW93bi1vd24tb3duLW93bi1vd24tb3duLW93bi0=");
    let values = json!({ "global": {
        "datacenter": "east", "domain": "corp", "logJSON": true, "tls": { "enabled": true, "httpsOnly": false },
        "acls": { "bootstrapToken": { "secretName": "mine", "secretKey": "key" } },
        "gossipEncryption": { "secretName": "gossip", "secretKey": "key" },
    }});
    install(&namespace, "mesh", values);
    assert_eq!(assert_quiet(&namespace)["installations"][0]["tokenSource"], "secret/mine");
}

#[test]
fn external_servers() {
    let (home, away) = (Namespace::new("external-home"), Namespace::new("external-away"));
    let servers = Consul::install(&home, Chart { prefix: "home", ..Chart::lone() }, &[0]);
    away.put_secret("mine", "token", &servers.token);
    let values = json!({
        "global": { "acls": { "bootstrapToken": { "secretName": "mine", "secretKey": "token" } } },
        "server": { "enabled": false },
        "externalServers": {
            "enabled": true, "hosts": [servers.address(0)], "httpsPort": 8500,
            "k8sAuthMethodHost": "https://kubernetes.default.svc",
        },
        "syncCatalog": { "enabled": true, "resources": null, "toK8S": false, "default": false },
    });
    Release::install(&away, "away", values);
    assert!(assert_quiet(&away)["notes"].to_string().contains("external servers"));
    assert_quiet(&home);
}
