//! The ways to install Consul. None of them is a fault.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, wait_until};

#[track_caller]
fn assert_quiet(user: &User<'_>, flags: &str, variables: &[(&str, &str)]) -> Value {
    let mut command =
        user.command(&format!("doctor --only acl -o json -v -n {} {flags}", user.namespace.name));
    let doctor = user.finish(command.envs(variables.iter().copied())).exits(0);
    assert_eq!(doctor.all_findings(), [""; 0]);
    doctor.report()
}

fn add_to_container(template: &mut Value, variable: &str, secret: &str, flag: &str) {
    let container = template.pointer_mut("/spec/containers/0").unwrap();
    let from = json!({ "name": variable, "valueFrom": { "secretKeyRef": { "name": secret, "key": "key" } } });
    container["env"].as_array_mut().unwrap().push(from);
    container["command"][2] =
        json!(format!("{} {flag}", container["command"][2].as_str().unwrap().trim_end()));
}

#[test]
fn a_provided_bootstrap_token_and_custom_ports() {
    let namespace = Namespace::new("provided");
    let token = "9c2d7e41-6b3a-4f05-b8c7-1d4e5f60e004";
    namespace.put_secret("mine", "key", &format!("{token}\n"));
    let template = |template: &mut Value| {
        add_to_container(
            template,
            "ACL_BOOTSTRAP_TOKEN",
            "mine",
            r#"-hcl="acl { tokens { master = \"$(echo $ACL_BOOTSTRAP_TOKEN)\" } }""#,
        );
    };
    // The container's port stays 8500, as in the chart.
    let mut consul = Consul::start(
        &namespace,
        Chart { template, extra_config: json!({ "ports": { "http": 9500 } }), ..Chart::lone() },
    );
    consul.token = token.to_owned();
    consul.prepare();
    consul.assign(0, &consul.server_token(0));

    let user = User::admin(&namespace);
    assert_eq!(assert_quiet(&user, "", &[])["installations"][0]["tokenSource"], "secret/mine");
    consul.assert_no_secret_in(&user.transcript());
}

#[test]
fn a_token_and_ca_in_vault_and_a_client_certificate_come_from_the_user() {
    let namespace = Namespace::new("vault");
    let template = |template: &mut Value| {
        let secret = "vault.hashicorp.com/agent-inject-secret";
        template["metadata"]["annotations"] = json!({ format!("{secret}-bootstrap-token-config.hcl"): "kv/a", format!("{secret}-serverca.crt"): "pki/ca" });
        // Vault's injector, not a Secret's volume, would bring the CA.
        *template = template
            .to_string()
            .replace("\"name\":\"consul-ca-cert\"}", "\"name\":\"injected\"}")
            .parse()
            .unwrap();
        template["spec"]["volumes"][1]["name"] = json!("injected");
    };
    let extra_config = json!({ "verify_incoming_https": true });
    let mut consul = Consul::apply(&namespace, Chart { tls: true, template, extra_config, ..Chart::lone() });
    let user = User::admin(&namespace);
    let save = |file, secret, key| {
        let pem = namespace.secret(secret, key).unwrap();
        user.file(file, &pem);
        pem
    };
    save("ca.pem", "consul-ca-cert", "tls.crt");
    consul.identity = Some(
        save("cert.pem", "consul-server-cert", "tls.crt") + &save("key.pem", "consul-server-cert", "tls.key"),
    );
    consul.await_leader();
    consul.bootstrap();
    consul.assign(0, &consul.server_token(0));
    namespace.run("delete secret consul-bootstrap-acl-token");
    user.file("token", &consul.token);

    let unaided = user.run("doctor -o json --observe 0").exits(3).says("their CA is kept in Vault");
    assert_eq!(unaided.all_findings(), [""; 0]);
    user.run("doctor --consul-ca-file ca.pem --observe 0")
        .exits(3)
        .says("set CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY");
    let identity = [("CONSUL_CLIENT_CERT", "cert.pem"), ("CONSUL_CLIENT_KEY", "key.pem")];
    assert_quiet(&user, "--consul-ca-file ca.pem --consul-token-file token", &identity);
    let variables = [
        ("CONSUL_CACERT", "ca.pem"),
        ("CONSUL_TLS_SERVER_NAME", "localhost"),
        ("CONSUL_HTTP_TOKEN_FILE", "token"),
        ("CONSUL_HTTP_TOKEN", "outranked"),
    ];
    let report = assert_quiet(&user, "", &[&identity[..], &variables].concat());
    assert_eq!(report["installations"][0]["tokenSource"], "CONSUL_HTTP_TOKEN_FILE");
    consul.assert_no_secret_in(&user.transcript());
}

#[test]
fn acls_off_acls_managed_by_hand_and_external_servers() {
    let namespace = Namespace::new("unmanaged");
    let user = User::admin(&namespace);
    namespace.deploy(
        "connect-injector",
        &json!({ "env": [{ "name": "CONSUL_ADDRESSES", "value": "consul.example.com" }] }),
    );
    user.run("doctor --only acl").exits(3).says("Nothing was checked").says("external servers");

    Consul::start(&namespace, Chart { prefix: "open", manage_acls: false, ..Chart::lone() });
    user.run("doctor --only acl").exits(3).says("ACLs turned off");

    let extra_config =
        json!({ "acl": { "enabled": true, "default_policy": "deny", "enable_token_persistence": true } });
    let consul = Consul::install(
        &namespace,
        Chart { prefix: "own", manage_acls: false, extra_config, ..Chart::lone() },
        &[],
    );
    consul.put("acl/policy", &json!({ "Name": "mine", "Rules": r#"node_prefix "" { policy = "write" }"# }));
    consul.delete("policy", &consul.get("acl/policy/name/agent-token"));
    consul.assign(0, &consul.new_token("by Terraform", "mine"));
    namespace.run("delete secret own-bootstrap-acl-token");
    user.file("token", &consul.token);

    let unaided = user.run("doctor -o json").exits(3).says("pass a Consul token with --consul-token-file");
    assert_eq!((unaided.all_findings(), unaided.verdicts()), (Vec::new(), vec!["working".to_owned()]));
    user.run("doctor --consul-token-file token").exits(2).says("choose one with -n or --subject");
    assert_quiet(&user, "--consul-token-file token --subject statefulset/own-server", &[]);
}

#[test]
fn a_federated_secondary_is_audited_with_its_replication_token_and_never_assigned_to() {
    let (first, second) = (Namespace::new("primary"), Namespace::new("secondary"));
    let primary = Consul::install(&first, Chart::lone(), &[0]);
    let rules = r#"acl = "write" operator = "write" agent_prefix "" { policy = "read" } node_prefix "" { policy = "write" } service_prefix "" { policy = "write" }"#;
    primary.put("acl/policy", &json!({ "Name": "acl-replication-token", "Rules": rules }));
    let replication = primary.new_token("acl-replication-token Token", "acl-replication-token");
    second.put_secret("federation", "key", replication["SecretID"].as_str().unwrap());
    let template = |template: &mut Value| {
        let flag = r#"-hcl="acl { tokens { agent = \"${ACL_REPLICATION_TOKEN}\", replication = \"${ACL_REPLICATION_TOKEN}\" } }""#;
        add_to_container(template, "ACL_REPLICATION_TOKEN", "federation", flag);
    };
    let extra_config = json!({
        "primary_datacenter": "dc1", "retry_join_wan": [primary.address(0)], "retry_interval_wan": "2s",
        "acl": { "enable_token_replication": true },
    });
    let mut secondary =
        Consul::start(&second, Chart { datacenter: "dc2", template, extra_config, ..Chart::lone() });
    secondary.token.clone_from(&primary.token);
    wait_until("replication", || {
        secondary
            .try_call(0, "GET", "acl/replication", &Value::Null)
            .is_some_and(|status| status["ReplicatedTokenIndex"] != 0)
    });
    secondary.await_write(0);
    let user = User::admin(&second);
    assert_eq!(assert_quiet(&user, "", &[])["installations"][0]["tokenSource"], "secret/federation");

    primary.delete("token", &replication);
    // A replication that is waiting for changes finds out only when there is one.
    wait_until("replication to be missed", || {
        primary.new_token("a change", "agent-token");
        user.run("repair --yes -o json")
            .all_findings()
            .contains(&"acl/replication-broken consul-server manual".to_owned())
    });
    assert!(!secondary.log(0).contains("Updated agent's ACL token"));
    primary.assert_no_secret_in(&user.transcript());
}
