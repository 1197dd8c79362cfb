//! `doctor -f` on renders of the real chart.

use serde_json::{Value, json};

use crate::support::{Namespace, Release, User};

fn tls(verify: bool) -> Value {
    json!({ "global": { "tls": { "enabled": true, "verify": verify, "httpsOnly": verify } } })
}

#[test]
fn each_upgrade_that_loses_data_or_quorum_is_refused_and_the_safe_ones_pass() {
    let namespace = Namespace::new("renders");
    let user = User::admin(&namespace);
    let render = |file: &str, values: &Value| {
        user.file(file, &Release::new(&namespace, "consul", values.clone()).render());
    };
    let global = |values: Value| json!({ "global": values });
    let server = |values: Value| json!({ "server": values });
    let gossip =
        |name: &str| global(json!({ "gossipEncryption": { "secretName": name, "secretKey": "key" } }));
    let image = |tag: &str| global(json!({ "image": format!("hashicorp/consul:{tag}") }));
    let config = |text: &str| server(json!({ "extraConfig": text }));
    let same = json!({});
    for (old, new, expected) in [
        (&same, json!({ "fullnameOverride": "mesh" }), "consul/upgrade-renamed"),
        (&same, global(json!({ "datacenter": "east" })), "consul/upgrade-datacenter"),
        (&gossip("a"), gossip("b"), "consul/upgrade-gossip-key"),
        (&same, server(json!({ "replicas": 1 })), "consul/upgrade-quorum"),
        (&same, server(json!({ "replicas": 2 })), "consul/upgrade-quorum"),
        (&server(json!({ "replicas": 5 })), json!({}), "consul/upgrade-quorum"),
        (&same, server(json!({ "replicas": 2, "bootstrapExpect": 3 })), ""),
        (&same, tls(true), "consul/upgrade-tls"),
        (&tls(true), json!({}), "consul/upgrade-tls"),
        (&image("1.16.2"), image("1.14.0"), "consul/upgrade-downgrade"),
        (
            &same,
            config(r#"{"acl": {"enable_token_persistence": false}}"#),
            "consul/upgrade-token-persistence",
        ),
        (&same, server(json!({ "enabled": false })), "consul/upgrade-servers-removed"),
        (&same, config(r#"{"log_level": "debug",}"#), "ordering/restart-would-fail"),
        (&same, json!({}), ""),
        (&same, server(json!({ "replicas": 5 })), ""),
        (&same, tls(false), ""),
        (&tls(false), tls(true), ""),
        (&image("1.15.4"), image("1.16.2"), ""),
    ] {
        render("old.yaml", old);
        render("new.yaml", &new);
        let doctor =
            user.run("doctor -f new.yaml --base old.yaml -o json").exits((!expected.is_empty()).into());
        if !expected.is_empty() {
            let finding = doctor.finding(expected);
            assert!(
                finding["severity"] == "error" && finding["location"]["line"].is_u64(),
                "{new}: {finding}"
            );
        }
    }

    // A first install, in an empty namespace. Its hooks make the Secrets of TLS and gossip.
    let mut secure = tls(true);
    secure["global"]["gossipEncryption"] = json!({ "autoGenerate": true });
    render("new.yaml", &secure);
    assert_eq!(user.run("doctor -f new.yaml -o json").exits(0).findings(), [""; 0]);
    render("new.yaml", &server(json!({ "updatePartition": 1 })));
    assert_eq!(
        user.run("doctor -f new.yaml -o json").findings(),
        ["ordering/acl-init-omitted consul-server manual"]
    );
}
