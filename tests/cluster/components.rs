//! The tokens and logins of the chart's other workloads.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, new_ca, wait_until};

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
    namespace.run("wait deployment --all --for condition=Available --timeout 240s");
    Namespace::await_next_second();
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
    // Only the pod whose token was deleted is restarted: the client's is still valid.
    let client = namespace.live_pods("component=client");
    let flags = "--yes --allow acl/component-token-invalid -n components --subject secret/consul-catalog-sync-acl-token";
    assert_eq!(user.repairs_by_contract(flags, || consul.acl_state()).exits(0).repairs().len(), 2);
    assert_eq!(
        user.repairs_by_contract("--yes -n components", || consul.acl_state()).exits(1).repairs().len(),
        1
    );
    assert_eq!(namespace.live_pods("component=client"), client);
    for component in ["catalog-sync", "client"] {
        let token = namespace.secret(&format!("consul-{component}-acl-token"), "token").unwrap();
        let (status, _, body) = consul.request(0, &token, "GET", "acl/token/self", &Value::Null);
        assert!(status == 200 && body.contains(&format!("\"{component}-token\"")), "{status} {body}");
    }
    assert_eq!(consul.get("acl/policies"), policies, "rules were invented");
    consul.conclude(&user);
}

#[test]
fn a_login_needs_its_method_its_rule_and_its_role() {
    let namespace = Namespace::new("logins");
    let consul = Consul::install(&namespace, Chart::lone(), &[0]);
    let method = "consul-k8s-component-auth-method";
    // The real init Job makes it.
    consul.try_call(0, "DELETE", &format!("acl/auth-method/{method}"), &Value::Null);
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
    let role = consul.put("acl/role", &json!({ "Name": "sync-acl-role" }));
    doctor().exits(1).says("the role sync-acl-role has no policy");
    let linked = json!({ "Name": "sync-acl-role", "Policies": [{ "Name": "agent-token" }] });
    consul.put(&format!("acl/role/{}", role["ID"].as_str().unwrap()), &linked);
    doctor().exits(0);
    assert!(!user.transcript().contains(jwt.trim()));
}

/// Two real client agents, which read their token from the Secret as they start.
fn start_clients(namespace: &Namespace) {
    let script = r#"exec consul agent -data-dir=/tmp/data -advertise="$POD_IP" -retry-join=consul-server-0.consul-server \
        -hcl="disable_update_check = true primary_datacenter = \"dc1\" acl { enabled = true tokens { agent = \"$TOKEN\" } }""#;
    let labels = json!({ "chart": "consul-helm", "release": "consul", "component": "client" });
    let env = json!([
        { "name": "POD_IP", "valueFrom": { "fieldRef": { "fieldPath": "status.podIP" } } },
        { "name": "TOKEN", "valueFrom": { "secretKeyRef": { "name": "consul-client-acl-token", "key": "token" } } },
        { "name": "SITE", "valueFrom": { "secretKeyRef": { "name": "site", "key": "name" } } },
    ]);
    namespace.put_secret("site", "name", "a");
    namespace.apply(&[json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "client", "labels": labels },
        "spec": { "replicas": 2, "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": {
            "terminationGracePeriodSeconds": 2,
            "containers": [{ "name": "consul", "image": "lab/consul:1", "command": ["sh", "-ec", script], "env": env }],
        }}},
    })]);
    namespace.run("wait deployment/client --for jsonpath={.status.readyReplicas}=2 --timeout 240s");
    Namespace::await_next_second();
}

#[test]
fn the_finding_stays_until_the_clients_hold_the_new_token() {
    const SECRET: &str = "consul-client-acl-token";
    let namespace = Namespace::new("clients");
    let consul = Consul::install(&namespace, Chart::lone(), &[0]);
    consul.put(
        "acl/policy",
        &json!({ "Name": "client-token", "Rules": r#"node_prefix "" { policy = "write" }"# }),
    );
    let issue = || {
        let token = consul.new_token("client-token Token", "client-token");
        namespace.put_secret(SECRET, "token", token["SecretID"].as_str().unwrap());
        token
    };
    let first = issue();
    start_clients(&namespace);
    let pods = || namespace.live_pods("component=client");
    let held = || {
        pods()
            .iter()
            .map(|pod| namespace.run(&format!("exec {pod} -- sh -c 'echo $TOKEN'")).trim().to_owned())
            .collect::<Vec<_>>()
    };
    let user = User::admin(&namespace);
    let (only, finding) =
        ("--only acl/component-token-invalid", format!("acl/component-token-invalid {SECRET}"));
    let doctor = || user.run(&format!("doctor {only} -o json"));

    // A rotation leaves the old token valid. Once that is deleted, only the clients' logs tell.
    let second = issue();
    doctor().exits(0);
    consul.delete("token", &first);
    wait_until("a denial", || doctor().findings() == [format!("{finding} opt-in")]);

    consul.delete("token", &second);
    let before = pods();
    assert_eq!(user.run(&format!("repair --yes {only} --dry-run")).exit, 1);
    let safe = user.run(&format!("repair --yes {only} -o json")).exits(1);
    assert_eq!(safe.repairs(), [format!("{finding} partly-repaired"), format!("{finding} needs-consent")]);
    assert_eq!(doctor().exits(1).findings(), [format!("{finding} opt-in")]);

    let restart = format!("--allow acl/component-token-invalid {only}");
    namespace.run("delete secret site");
    user.run(&format!("repair {restart}")).exits(3).says("could not start: secret/site does not exist");
    assert_eq!(pods(), before);
    namespace.put_secret("site", "name", "a");

    user.repairs_by_contract(&format!("{restart} -n clients"), || json!(pods())).exits(0);
    let stored = namespace.secret(SECRET, "token").unwrap();
    assert!(consul.accepts(0, &stored));
    assert_eq!(held(), [stored.as_str(); 2]);
    consul.conclude(&user);
}
