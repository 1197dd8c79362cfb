//! What keeps pods from logging in.

use serde_json::{Value, json};

use crate::support::{Lab, Mesh, User, mesh_namespace, upstream, wait_until};

const BROKEN: &str = "acl/component-login-broken";
const DENIED: &str = "acl/login-denied";
const METHOD: &str = "acl/auth-method/consul-k8s-auth-method";

#[test]
fn a_revoked_reviewer_token_is_replaced_and_one_of_another_cluster_is_not() {
    let (namespace, _lab) = mesh_namespace("reviewer");
    let (mesh, user) = (Mesh::install(&namespace), User::admin(&namespace));
    let consul = &mesh.consul;
    mesh.deploy("web", "web");
    mesh.await_login("web");
    assert_eq!(user.run("doctor --only acl -o json").exits(0).findings(), [""; 0]);

    let mut method = consul.get(METHOD);
    method["Description"] = json!("edited by its owner");
    let old = consul.put(METHOD, &method)["Config"]["ServiceAccountJWT"].as_str().unwrap().to_owned();
    let new = mesh.new_reviewer_token();
    let doctor = || user.run("doctor --only acl -o json").exits(1);
    assert_eq!(doctor().findings(), [format!("{BROKEN} consul-auth-method safe")]);

    // The API server remembers a token for 10 s.
    let bearer = json!({ "AuthMethod": "consul-k8s-auth-method", "BearerToken": mesh.apps.run("create token web").trim() });
    wait_until("logins to fail", || consul.request(0, "", "POST", "acl/login", &bearer).0 == 500);
    mesh.deploy("late", "late");
    assert_eq!(user.await_finding("--only acl", DENIED).says("reviewer-apps/late-").root_causes(), [BROKEN]);
    let repair = user.repairs_by_contract("--yes -n reviewer --only acl", || consul.get(METHOD)).exits(0);
    repair.says("has logged in");
    mesh.await_login("late");
    method["Config"]["ServiceAccountJWT"] = json!(new);
    let stored = consul.get(METHOD);
    assert_eq!([&stored["Config"], &stored["Description"]], [&method["Config"], &method["Description"]]);

    let other = Lab::start("other-issuer");
    let foreign = {
        let _stopping = other.stopping();
        other.namespace("reviewer").run("create token default").trim().to_owned()
    };
    method["Config"]["ServiceAccountJWT"] = json!(foreign);
    consul.put(METHOD, &method);
    assert_eq!(
        doctor().says("may be another cluster's").findings(),
        [format!("{BROKEN} consul-auth-method manual")]
    );
    user.run("snapshot").exits(0);
    assert!(
        ![old, new, foreign]
            .iter()
            .any(|token| user.transcript().contains(token.rsplit('.').next().unwrap()))
    );
    consul.assert_no_secret_in(&user.transcript());
}

#[test]
fn an_unselected_account_a_missing_rule_and_a_role_with_no_policy_are_each_named() {
    let (namespace, _lab) = mesh_namespace("bindings");
    let (mesh, user) = (Mesh::install(&namespace), User::admin(&namespace));
    let consul = &mesh.consul;
    mesh.deploy("plain", "default");
    let doctor = user.await_finding("--only acl", DENIED).exits(1).says("selects the ServiceAccount default");
    assert_eq!(doctor.findings(), [format!("{DENIED} plain manual")]);
    wait_until("its words", || user.run("doctor --only acl -o json").stdout.contains("Permission denied"));
    mesh.apps.run("delete deployment plain --cascade=foreground");

    let selector = r#"serviceaccount.name=="gateway" and serviceaccount.namespace=="edge""#;
    let gateway = json!({ "AuthMethod": "consul-k8s-auth-method", "Selector": selector, "BindType": "role", "BindName": "managed-gateway-acl-role" });
    consul.put("acl/binding-rule", &gateway);
    consul.delete("binding-rule", &mesh.mesh_rule().unwrap());
    user.run("doctor --only acl").exits(1).says("has no binding rule for the mesh's pods");
    mesh.deploy("web", "web");
    assert_eq!(user.await_finding("--only acl", DENIED).root_causes(), [BROKEN]);

    consul.delete("policy", &consul.get("acl/policy/name/connect-inject-policy"));
    let doctor = user
        .run("doctor --only acl -o json")
        .exits(1)
        .says("the role consul-connect-inject-acl-role has no policy");
    assert_eq!(doctor.finding(BROKEN)["repair"]["grade"], "opt-in");
    if upstream().is_none() {
        mesh.imitate_job();
    }
    let role = || consul.get("acl/role/name/consul-connect-inject-acl-role")["Policies"].take();
    user.repairs_by_contract(&format!("-n bindings --only {BROKEN} --allow {BROKEN}"), role).exits(0);
    assert_eq!(role()[0]["Name"], "connect-inject-policy");
    mesh.await_login("web");

    let mut policy = consul.get("acl/policy/name/connect-inject-policy");
    policy["Rules"] = Value::from(r#"service_prefix "" { policy = "read" }"#);
    consul.put(&format!("acl/policy/{}", policy["ID"].as_str().unwrap()), &policy);
    user.run("doctor --only acl").exits(1).says("grants service:write");
    consul.conclude(&user);
}
