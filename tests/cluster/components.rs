//! The tokens and logins of the chart's other workloads.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, new_ca};

fn from_secret(name: &str) -> Value {
    json!({ "env": [{ "name": "CONSUL_HTTP_TOKEN", "valueFrom": { "secretKeyRef": { "name": name, "key": "token" } } }] })
}

#[test]
fn dead_and_absent_component_tokens_are_reissued_where_their_policies_exist() {
    let namespace = Namespace::new("components");
    let consul = Consul::install(&namespace, Chart::lone(), &[0]);
    let issue = |component: &str| {
        let policy = format!("{component}-token");
        consul.put(
            "acl/policy",
            &json!({ "Name": policy, "Rules": r#"service_prefix "" { policy = "read" }"# }),
        );
        let token = consul.new_token(&format!("{policy} Token"), &policy);
        namespace.put_secret(
            &format!("consul-{component}-acl-token"),
            "token",
            token["SecretID"].as_str().unwrap(),
        );
        token
    };
    let [dead, _, _, unused, _] =
        ["catalog-sync", "client", "controller", "mesh-gateway", "connect-inject"].map(issue);
    for component in ["catalog-sync", "controller", "connect-inject"] {
        namespace.deploy(component, &from_secret(&format!("consul-{component}-acl-token")));
    }
    namespace.deploy(
        "client",
        &json!({ "command": ["sh", "-c", "sleep 3600 # acl-init -secret-name=\"consul-client-acl-token\""] }),
    );
    namespace.put_secret("consul-esm-acl-token", "CONSUL_HTTP_TOKEN", "somebody's own");
    namespace.deploy("esm", &json!({ "envFrom": [{ "secretRef": { "name": "consul-esm-acl-token" } }] }));
    let user = User::admin(&namespace);
    assert_eq!(user.run("doctor -o json").exits(0).all_findings(), [""; 0]);

    for token in [&dead, &unused] {
        consul.delete("token", token);
    }
    consul.delete("policy", &consul.get("acl/policy/name/controller-token"));
    namespace.run("delete secret consul-client-acl-token");
    let doctor = user
        .run("doctor -o json")
        .exits(1)
        .says("helm --kube-context=lab upgrade consul hashicorp/consul -n components");
    let expected = [
        "acl/component-token-invalid consul-catalog-sync-acl-token safe",
        "acl/component-token-missing consul-client-acl-token safe",
        "acl/component-token-invalid consul-controller-acl-token manual",
        "acl/component-token-invalid consul-mesh-gateway-acl-token opt-in",
    ];
    assert_eq!(doctor.all_findings(), expected);

    let policies = consul.get("acl/policies");
    let repair = user.repairs_by_contract("--yes -n components", || consul.acl_state()).exits(1);
    assert_eq!(repair.says("rollout restart deployment/catalog-sync -n components").repairs().len(), 2);
    for component in ["catalog-sync", "client"] {
        let token = namespace.secret(&format!("consul-{component}-acl-token"), "token").unwrap();
        let (status, _, body) = consul.request(0, &token, "GET", "acl/token/self", &Value::Null);
        assert!(status == 200 && body.contains(&format!("\"{component}-token\"")), "{status} {body}");
    }
    assert_eq!(consul.get("acl/policies"), policies, "rules were invented");
    consul.assert_no_secret_in(&user.transcript());
}

#[test]
fn a_login_needs_its_method_its_rule_and_its_role() {
    let namespace = Namespace::new("logins");
    let consul = Consul::install(&namespace, Chart::lone(), &[0]);
    let method = "consul-k8s-component-auth-method";
    namespace.deploy("sync", &json!({ "env": [{ "name": "CONSUL_LOGIN_AUTH_METHOD", "value": method }] }));
    let user = User::admin(&namespace);
    let doctor = || user.run("doctor --only acl/component-login-broken");

    doctor()
        .exits(1)
        .says("deployment/sync: the auth method consul-k8s-component-auth-method does not exist");
    let jwt = namespace.run("create token sync");
    let config = json!({ "Host": "https://127.0.0.1", "CACert": new_ca(user.home.path(), "consul"), "ServiceAccountJWT": jwt.trim() });
    consul.put("acl/auth-method", &json!({ "Name": method, "Type": "kubernetes", "Config": config }));
    let bind = |account: &str| {
        let selector = format!("serviceaccount.name==\"{account}\"");
        consul.put("acl/binding-rule", &json!({ "AuthMethod": method, "Selector": selector, "BindType": "role", "BindName": "sync-acl-role" }));
    };
    bind("other");
    doctor().exits(1).says("has no binding rule for it");
    bind("sync");
    doctor().exits(1).says("the role sync-acl-role does not exist");
    consul.put("acl/role", &json!({ "Name": "sync-acl-role" }));
    doctor().exits(0);
    assert!(!user.transcript().contains(jwt.trim()));
}
