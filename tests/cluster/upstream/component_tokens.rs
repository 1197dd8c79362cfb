//! The tokens and logins that the real init Job makes for the chart's other workloads.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Release, User};

fn install<'a>(namespace: &'a Namespace, prefix: &'static str, mut values: Value) -> Consul<'a> {
    values["server"]["replicas"] = json!(1);
    Consul::of_release(Release::install(namespace, prefix, values), Chart { prefix, ..Chart::lone() })
}

#[test]
fn a_dead_replication_token_outlives_the_job_and_is_reissued_with_consent() {
    const SECRET: &str = "primary-acl-replication-acl-token";
    let namespace = Namespace::new("replication-token");
    let consul =
        install(&namespace, "primary", json!({ "global": { "acls": { "createReplicationToken": true } } }));
    let stored = || namespace.secret(SECRET, "token").unwrap();
    consul.delete(
        "token",
        &consul.request(0, &stored(), "GET", "acl/token/self", &Value::Null).2.parse().unwrap(),
    );
    consul.release.as_ref().unwrap().upgrade(json!({}));
    assert!(!consul.accepts(0, &stored()));
    let user = User::admin(&namespace);

    assert_eq!(
        user.run("doctor -o json").findings(),
        [format!("acl/component-token-invalid {SECRET} opt-in")]
    );
    let repair = user.run("repair --allow acl/component-token-invalid -o json").exits(0);
    assert_eq!(repair.repairs(), [format!("acl/component-token-invalid {SECRET} handed-over")]);
    consul.conclude(&user);
    assert!(consul.accepts(0, &stored()));
}

#[test]
fn a_deleted_role_is_found_and_the_next_job_brings_it_back() {
    let namespace = Namespace::new("login-role");
    let sync = json!({ "enabled": true, "resources": null, "toK8S": false, "default": false });
    let consul = install(&namespace, "login", json!({ "syncCatalog": sync }));
    let user = User::admin(&namespace);
    let doctor = || user.run("doctor --only acl/component-login-broken");
    doctor().exits(0);

    consul.delete("role", &consul.get("acl/role/name/login-sync-catalog-acl-role"));
    let found = doctor().exits(1).says("the role login-sync-catalog-acl-role does not exist");
    found.says("run the ACL init job again");
    consul.conclude(&user);
    doctor().exits(0);
}
