//! A true verdict, whatever a server logs and however few rights the caller has.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, wait_until};

#[test]
fn a_server_that_logs_only_errors_in_json_is_judged_and_repaired() {
    let namespace = Namespace::new("silent");
    let extra_config = json!({ "log_level": "ERR", "log_json": true });
    let consul = Consul::install(&namespace, Chart { extra_config, ..Chart::default() }, &[0, 1]);
    let user = User::admin(&namespace);
    consul.await_write(1);
    consul.delete("token", &consul.token_of(1));

    assert_eq!(user.run("doctor --observe 0 -o json").verdicts()[0], "unknown", "a silent log is not health");
    let doctor = user.run("doctor -o json").exits(1);
    assert_eq!(doctor.verdicts(), ["working", "invalid", "missing"]);
    let frozen = [1, 2].map(|server| consul.last_write(server));
    user.run("repair --yes").exits(0);
    assert!(consul.last_write(1) != frozen[0] && consul.last_write(2) != frozen[1]);
    consul.conclude(&user);
}

#[test]
fn a_lone_server_with_a_configured_token_is_proven() {
    let namespace = Namespace::new("proven");
    let secret = "5a0c3e9b-1f47-4b6e-a2d8-93c1e7f0e003";
    let extra_config = json!({ "log_level": "WARN", "acl": { "tokens": { "agent": secret } } });
    let consul = Consul::install(&namespace, Chart { extra_config, ..Chart::lone() }, &[]);
    let user = User::admin(&namespace);
    assert_eq!(user.run("doctor -o json").exits(1).verdicts(), ["invalid"]);

    // The denial is still in the log, and nothing there shows the change.
    consul.put("acl/token", &json!({ "SecretID": secret, "Policies": [{ "Name": "agent-token" }] }));
    let doctor = user.run("doctor --prove -o json").exits(0);
    assert_eq!(
        (doctor.report()["servers"][0]["proven"].as_bool(), doctor.all_findings()),
        (Some(true), Vec::new())
    );
}

#[test]
fn a_replaced_volume_is_found_with_the_view_role_and_healed() {
    let namespace = Namespace::new("new-volume");
    let consul = Consul::install(&namespace, Chart::default(), &[0, 1, 2]);
    let victim = if consul.leader() == 2 { 1 } else { 2 };
    consul.await_write(victim);
    namespace.run(&format!("delete pvc data-new-volume-{} --wait=false", consul.pod(victim)));
    consul.restart(victim);
    let (admin, viewer) = (User::admin(&namespace), User::new(&namespace, "viewer"));
    namespace.run(&format!("create rolebinding viewer --clusterrole view --user {}", viewer.name));

    let missing = format!("acl/server-token-missing {}", consul.pod(victim));
    consul.await_denial(victim);
    wait_until("a denial that is not about the election", || {
        viewer.run("doctor -o json").findings() == [format!("{missing} manual")]
    });
    let doctor = viewer
        .run("doctor -o json")
        .exits(1)
        .says("forbidden: get secrets")
        .says("forbidden: get and create pods/portforward");
    assert_eq!(doctor.verdicts().iter().filter(|verdict| *verdict == "unknown").count(), 2);

    let tokens = consul.tokens();
    let is_reusable = tokens.iter().any(|token| token["Description"] == consul.description(victim));
    assert_eq!(admin.run("repair --yes -o json").exits(0).repairs(), [format!("{missing} repaired")]);
    // From chart 1.0, the old token is named after an address that the server no longer has.
    assert_eq!(consul.tokens().len(), tokens.len() + usize::from(!is_reusable));
    consul.await_write(victim);
    consul.conclude(&admin);
}

#[test]
fn with_no_coordinates_a_token_is_issued_on_request_and_proven_by_the_catalog() {
    let namespace = Namespace::new("no-coordinates");
    let extra_config = json!({ "disable_coordinates": true });
    // The catalog proves only a server's first token, so no init Job may have given it one.
    let mut consul = Consul::start(&namespace, Chart { extra_config, ..Chart::lone() });
    consul.bootstrap();
    let user = User::admin(&namespace);
    let before = consul.acl_state();
    user.run("repair --yes").says("Nothing was written");
    assert_eq!(consul.acl_state(), before);

    let repair = user.run("repair --allow acl/server-token-unknown,acl/server-token-missing").exits(3);
    repair.says("Consul accepted the node of pod/consul-server-0").says("coordinates are disabled");
    assert!(consul.get("catalog/node/consul-server-0")["Node"]["TaggedAddresses"].is_object());
    consul.conclude(&user);
}

#[test]
fn a_server_that_works_by_other_means_is_a_warning() {
    let namespace = Namespace::new("other-means");
    let extra_config = json!({ "acl": { "default_policy": "allow", "enable_token_persistence": false } });
    let consul = Consul::install(&namespace, Chart { extra_config, ..Chart::lone() }, &[]);
    consul.server_token(0);
    consul.delete("policy", &consul.get("acl/policy/name/agent-token"));
    let user = User::admin(&namespace);

    let expected = [
        "acl/agent-policy-missing consul-server safe",
        "acl/token-not-persisted consul-server manual",
        "acl/default-allow consul-server manual",
        "acl/server-without-own-token consul-server-0 opt-in",
    ];
    assert_eq!(user.run("doctor -o json").exits(0).findings(), expected);
    user.repairs_by_contract("--yes -n other-means", || consul.acl_state()).exits(0);
    user.repairs_by_contract("--allow acl/server-without-own-token -n other-means", || consul.acl_state())
        .exits(0);
    assert_eq!(consul.token_of(0)["Policies"][0]["Name"], Value::from("agent-token"));
    consul.conclude(&user);
}
