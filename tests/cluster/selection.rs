//! What the flags leave out, and what a dry run cannot know, changes no verdict.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, wait_until};

#[test]
fn each_code_alone_gives_what_the_full_run_gives() {
    let namespace = Namespace::new("only");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    consul.put("acl/policy", &json!({ "Name": "sync-token", "Rules": r#"operator = "read""# }));
    let token = consul.new_token("sync-token Token", "sync-token");
    namespace.put_secret("consul-sync-acl-token", "token", token["SecretID"].as_str().unwrap());
    namespace.deploy("sync", &json!({ "envFrom": [{ "secretRef": { "name": "consul-sync-acl-token" } }] }));
    // Only the component's token shows that Consul is bootstrapped, and so that this is no first install.
    namespace.run("delete secret consul-bootstrap-acl-token");
    let user = User::admin(&namespace);
    wait_until("a denial", || user.run("doctor --observe 0 -o json").verdicts() == ["missing"]);

    user.run("doctor --only acl/bootstrap-token-missing").exits(1).says("Consul is bootstrapped");
    user.assert_each_code_agrees_with_the_full_run("-n only", &["acl", "consul"]);
}

#[test]
fn a_dry_run_exits_as_the_real_one_where_servers_never_started() {
    let namespace = Namespace::new("dry-exit");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    let template = |template: &mut Value| template["spec"]["nodeSelector"] = json!({ "no": "such-node" });
    Consul::apply(&namespace, Chart { prefix: "pending", template, ..Chart::lone() });
    let user = User::admin(&namespace);

    let repair = user.repairs_by_contract("--yes -n dry-exit --only acl", || consul.acl_state()).exits(3);
    assert_eq!(repair.all_findings(), [""; 0]);
    assert!(!repair.stdout.contains("backup") && !repair.stdout.contains("reset"), "{}", repair.stdout);
}
