//! The printed commands, against a real Vault. Its injector does not run: the pods have its annotations, and get their
//! files from Secrets that the plugin does not know.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Lab, Namespace, User, feed, stdout_of, wait_until};

/// As the chart words them.
fn with_annotations(template: &mut Value) {
    let name = |part: &str| format!("vault.hashicorp.com/agent-inject-{part}");
    template["metadata"]["annotations"] = json!({
        name("secret-serverca.crt"): "consul-pki/cert/ca",
        name("secret-bootstrap-token-config.hcl"): "secret/data/consul/bootstrap",
        name("template-bootstrap-token-config.hcl"): "acl { tokens { initial_management = \"{{- .Data.data.root -}}\" }}",
    });
    template["spec"]["volumes"][1]["name"] = json!("injected");
    template["spec"]["containers"][0]["volumeMounts"][2]["name"] = json!("injected");
}

/// It listens on the loopback of the lab's own network.
struct Vault(Lab);

impl Drop for Vault {
    fn drop(&mut self) {
        feed(self.0.enter("pkill").args(["-x", "vault"]), "");
    }
}

#[test]
fn the_printed_commands_fetch_the_token_and_the_ca() {
    let namespace = Namespace::new("real-vault");
    let consul =
        Consul::install(&namespace, Chart { tls: true, template: with_annotations, ..Chart::lone() }, &[0]);
    namespace.run("delete secret consul-bootstrap-acl-token");
    let (user, vault) = (User::admin(&namespace), Vault(namespace.lab.clone()));
    let shell = |line: &str| {
        let mut shell = vault.0.enter("sh");
        shell.args(["-ec", &format!("cd \"$HOME\"; {line}")]).env("HOME", user.home.path());
        shell.envs([("VAULT_ADDR", "http://127.0.0.1:8200"), ("VAULT_TOKEN", "root"), ("NO_PROXY", "*")]);
        shell
    };
    let mut server = shell("exec vault server -dev -dev-root-token-id=root")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    user.file("stored", &consul.token);
    wait_until("Vault", || {
        feed(&mut shell("vault kv put secret/consul/bootstrap root=@stored"), "").status.success()
    });
    let secret = |name, key| namespace.secret(name, key).unwrap();
    user.file("bundle", &[secret("consul-ca-key", "tls.key"), secret("consul-ca-cert", "tls.crt")].concat());
    stdout_of(
        &mut shell(
            "vault secrets enable -path=consul-pki pki; vault write consul-pki/config/ca pem_bundle=@bundle",
        ),
        "",
    );

    let report = user.run("doctor --observe 0 -o json").exits(3).report();
    let commands: Vec<String> = serde_json::from_value(report["unchecked"][0]["commands"].clone()).unwrap();
    for command in &commands {
        stdout_of(&mut shell(command), "");
        user.run("doctor --observe 0").exits(3).says(command);
    }
    user.run("doctor --consul-ca-file consul-ca.pem --observe 0").exits(3).says(&commands[1]);
    let doctor =
        user.run("doctor --consul-ca-file consul-ca.pem --consul-token-file consul-token -o json").exits(0);
    assert_eq!(doctor.verdicts(), ["working"]);
    drop(vault);
    server.wait().unwrap();
}
