//! Audits and repairs of Consul with only what `manifest` prints: the roles, the policies and the scheduled audit.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Scope, User, wait_for};

/// The secret of a token that has only what `manifest consul-policy FLAGS` prints.
fn token_with_policy(consul: &Consul<'_>, user: &User<'_>, name: &str, flags: &str) -> String {
    let rules = user.run(&format!("manifest consul-policy {flags}")).exits(0).stdout;
    consul.put("acl/policy", &json!({ "Name": name, "Rules": rules }));
    consul.new_token(name, name)["SecretID"].as_str().unwrap().to_owned()
}

#[test]
fn the_roles_and_policies_suffice_for_consul_acls() {
    let namespace = Namespace::new("rights-acl");
    let consul = Consul::install(&namespace, Chart { tls: true, ..Chart::lone() }, &[]);
    consul.put(
        "acl/policy",
        &json!({ "Name": "client-token", "Rules": r#"node_prefix "" { policy = "read" }"# }),
    );
    let script = "sleep 3600 # acl-init -secret-name=\"consul-client-acl-token\"";
    namespace.deploy("client", &json!({ "command": ["sh", "-c", script] }));
    namespace.run("rollout status deployment/client");
    let user = User::admin(&namespace);
    user.file("reader", &token_with_policy(&consul, &user, "reader", ""));
    user.file("writer", &token_with_policy(&consul, &user, "writer", "--repair"));
    consul.await_denial(0);

    let expected = [
        "acl/server-token-missing consul-server-0 safe",
        "acl/component-token-missing consul-client-acl-token safe",
    ];
    assert_eq!(user.audits_with_roles("-n rights-acl", &[Scope::Cluster, Scope::Namespace]), expected);
    let by_policy = user.run("doctor --consul-token-file reader -o json").exits(1);
    assert_eq!(by_policy.report()["unchecked"], json!([]));
    assert_eq!(by_policy.all_findings(), expected);

    user.take_repair_role(Scope::Namespace);
    let before = consul.acl_state();
    assert_ne!(user.run("repair --yes --consul-token-file reader").exit, 0);
    assert_eq!(consul.acl_state(), before, "the read-only policy allowed a write");
    let (repair, requests) = user.recorded(|| user.run("repair --yes --consul-token-file writer -o json"));
    assert_eq!(repair.exits(0).repairs(), expected.map(|finding| finding.replace("safe", "repaired")));
    assert!(requests.iter().all(|request| !request.is_refused()), "{requests:?}");
    assert!(consul.accepts(0, &namespace.secret("consul-client-acl-token", "token").unwrap()));

    // A healthy server is judged by other reads than a faulty one.
    let healthy = user.run("doctor --prove --consul-token-file reader -o json").exits(0);
    assert_eq!(healthy.verdicts(), ["working"]);
}

#[test]
fn the_scheduled_audit_runs_in_a_pod() {
    let namespace = Namespace::new("scheduled");
    let image = namespace.lab.import_plugin();
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    let user = User::new(&namespace, "author");
    namespace.put_secret("auditor", "token", &token_with_policy(&consul, &user, "auditor", ""));
    // So that only the supplied token can open Consul.
    namespace.run("delete secret consul-bootstrap-acl-token");
    user.apply_manifest("rbac -n scheduled");
    user.apply_manifest(&format!(
        "cronjob -n scheduled --image {image} --consul-token-secret auditor --schedule '0 0 29 2 *'"
    ));
    let spec = &namespace.get("cronjob/aclctl").unwrap()["spec"];
    let job = &spec["jobTemplate"]["spec"];
    assert_eq!(
        json!([spec["concurrencyPolicy"], job["backoffLimit"], job["activeDeadlineSeconds"]]),
        json!(["Forbid", 0, 600])
    );

    consul.await_denial(0);
    let account = ["system:serviceaccount:scheduled:aclctl".to_owned()];
    let (status, mut requests) = namespace.recorded(&account, || {
        namespace.run("create job now --from cronjob/aclctl");
        wait_for("the Job's end", || {
            Some(namespace.get("job/now")?["status"].take()).filter(|status| status["conditions"].is_array())
        })
    });
    let log = namespace.run("logs job/now");
    let pods: Value = namespace.get("pods -l job-name=now").unwrap();
    let pods = pods["items"].as_array().unwrap();
    assert_eq!(
        (pods.len(), &status["conditions"][0]["reason"]),
        (1, &json!("BackoffLimitExceeded")),
        "{log}"
    );
    assert_eq!(pods[0]["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"], 1, "{log}");
    for expected in ["acl/server-token-missing", "acl/bootstrap-token-missing", " 0 not checked"] {
        assert!(log.contains(expected), "{log}");
    }
    requests.retain(|request| account.contains(&request.user));
    assert!(requests.iter().any(|request| request.resource == "pods/portforward"), "{requests:?}");
    assert!(requests.iter().all(|request| !request.is_refused() && !request.is_write()), "{requests:?}");
    consul.assert_no_secret_in(&log);
}

/// The role and the policy that the first release printed. They are never recorded again.
#[test]
fn the_released_role_and_policy_leave_unchecked_what_takes_a_newer_right() {
    const POLICY: &str = r#"acl = "read" operator = "read" agent_prefix "" { policy = "read" }
        node_prefix "" { policy = "read" } service_prefix "" { policy = "read" }"#;
    let namespace = Namespace::new("released-role");
    let extra_config = json!({ "encrypt": "b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQtb2xkLW9sZC0=" });
    let consul = Consul::install(&namespace, Chart { tls: true, extra_config, ..Chart::lone() }, &[0]);
    let rights =
        include_str!("../snapshots/v1-audit-role.txt").lines().map(|right| right.split('.').next().unwrap());
    let user = User::with_rules(&namespace, "released", &rights.collect::<Vec<_>>());
    consul.put("acl/policy", &json!({ "Name": "released", "Rules": POLICY }));
    user.file("token", consul.new_token("released", "released")["SecretID"].as_str().unwrap());
    user.run("doctor --consul-token-file token")
        .exits(3)
        .says("list persistentvolumeclaims")
        .says("keyring:read");
}
