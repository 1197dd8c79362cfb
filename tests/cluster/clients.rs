//! Client agents: their tokens, and their way to the servers.

use serde_json::{Value, json};

use crate::support::{Mesh, User, mesh_namespace, stdout_of, wait_until};

const INVALID: &str = "acl/client-token-invalid";
const STRANDED: &str = "consul/client-stranded";

fn assign(mesh: &Mesh<'_>, token: &str) {
    let mut exec = mesh.apps.lab.kubectl();
    exec.args([
        "exec",
        "-i",
        "-n",
        &mesh.consul.namespace.name,
        &mesh.pod_name("client"),
        "-c",
        "consul",
        "--",
    ]);
    let header = format!("X-Consul-Token: {}", mesh.consul.token);
    exec.args([
        "curl",
        "-sSf",
        "-X",
        "PUT",
        "-H",
        &header,
        "-d",
        "@-",
        "127.0.0.1:8500/v1/agent/token/agent",
    ]);
    stdout_of(&mut exec, &json!({ "Token": token }).to_string());
}

fn await_write(mesh: &Mesh<'_>) {
    let coordinate = || mesh.consul.try_call(0, "GET", "coordinate/node/lab-node", &Value::Null);
    let before = coordinate();
    wait_until("a write of the client", || coordinate() != before);
}

#[test]
fn a_deleted_login_token_and_a_token_that_only_the_agent_holds_are_found() {
    let (namespace, _lab) = mesh_namespace("client-tokens");
    let (mesh, user) = (Mesh::install(&namespace), User::admin(&namespace));
    let (consul, client) = (&mesh.consul, mesh.pod_name("client"));
    await_write(&mesh);
    let (healthy, requests) = user.recorded(|| user.run("doctor -o json").exits(0));
    assert_eq!(healthy.findings(), [""; 0]);
    assert!(
        requests.iter().all(|request| request.name != client || request.resource == "pods/log"),
        "{requests:?}"
    );
    user.run(&format!("doctor --only {INVALID} --prove")).exits(0);

    mesh.tokens_of(&client).iter().for_each(|token| consul.delete("token", token));
    let doctor = user.run("doctor --only acl -o json").exits(1).says(&client);
    assert_eq!(doctor.findings(), [format!("{INVALID} consul-server opt-in")]);
    let restart = format!("-n client-tokens --only {INVALID} --allow {INVALID}");
    user.repairs_by_contract(&restart, || json!(mesh.pod_name("client"))).exits(0);
    await_write(&mesh);

    let weak = consul.put("acl/token", &json!({ "ServiceIdentities": [{ "ServiceName": "web" }] }));
    for (token, fault) in [
        ("0c5e0c5e-0000-4000-8000-000000000001", "invalid"),
        ("", "missing"),
        // A client of Consul 1.7.3 logs no accessor with a denial.
        (
            weak["SecretID"].as_str().unwrap(),
            if crate::support::upstream().is_some() { "weak" } else { "missing" },
        ),
    ] {
        assign(&mesh, token);
        let code = format!("acl/client-token-{fault}");
        assert_eq!(
            user.await_finding(&format!("--only {code}"), &code).findings(),
            [format!("{code} consul-server opt-in")]
        );
    }
    consul.conclude(&user);
}

#[test]
fn a_client_that_has_lost_the_servers_is_restarted() {
    let (namespace, _lab) = mesh_namespace("stranded");
    let (mesh, user) = (Mesh::install(&namespace), User::admin(&namespace));
    let consul = &mesh.consul;
    assert_eq!(user.run("doctor --only consul -o json").exits(0).all_findings(), [""; 0]);

    // A server that remembers its clients would find them from its new address.
    namespace.run("exec consul-server-0 -c consul -- rm /consul/data/serf/local.snapshot");
    consul.restart(0);
    let doctor = user.await_finding("--only consul", STRANDED).exits(1).says(&mesh.pod_name("client"));
    assert_eq!(doctor.root_causes(), [STRANDED]);

    let (client, rules) = (mesh.pod_name("client"), consul.get("acl/binding-rules"));
    let rule = rules
        .as_array()
        .unwrap()
        .iter()
        .find(|rule| rule["Selector"].as_str().unwrap().contains("client"))
        .unwrap();
    consul.delete("binding-rule", rule);
    user.run(&format!("repair --only {STRANDED} --allow {STRANDED}")).says("could not log in");
    assert_eq!(mesh.pod_name("client"), client);
    let mut restored = rule.clone();
    restored["ID"] = json!("");
    consul.put("acl/binding-rule", &restored);

    let members = || {
        json!(
            consul
                .get("agent/members")
                .as_array()
                .unwrap()
                .iter()
                .filter(|member| member["Status"] == 1)
                .count()
        )
    };
    user.repairs_by_contract(&format!("-n stranded --only {STRANDED} --allow {STRANDED}"), members).exits(0);
    assert_eq!(members(), 2);
    consul.conclude(&user);
}
