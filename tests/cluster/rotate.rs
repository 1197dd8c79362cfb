//! `rotate`, for tokens. The gossip key's is in `gossip.rs`.

use expectrl::Expect;
use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Release, User, upstream};

const SECRET: &str = "consul-bootstrap-acl-token";

#[test]
fn the_bootstrap_token_is_replaced_once_wherever_the_run_is_killed() {
    let namespace = Namespace::new("rotate-boot");
    let (mut consul, user) = (Consul::install_by_helm(&namespace, Chart::lone()), User::admin(&namespace));
    consul.give_the_writer_a_token();
    let old = consul.token.clone();
    consul.token =
        consul.new_token("the test's", "global-management")["SecretID"].as_str().unwrap().to_owned();
    namespace.put_secret("copy", "env", &format!("CONSUL_HTTP_TOKEN={old}"));
    namespace.deploy("backup", &json!({ "envFrom": [{ "secretRef": { "name": "copy" } }] }));
    let before = consul.tokens().len();

    namespace.run(&format!("label secret {SECRET} argocd.argoproj.io/instance=consul"));
    user.run("rotate bootstrap-token --yes").exits(1).says("Argo CD");
    namespace.run(&format!("label secret {SECRET} argocd.argoproj.io/instance-"));
    let mut prompt = user.at_terminal("rotate bootstrap-token");
    for text in ["secret/copy", "Holders elsewhere", "There is no undo", "Name"] {
        prompt.expect(text).unwrap();
    }
    prompt.send_line("no").unwrap();
    prompt.expect("Nothing was written").unwrap();

    let store = format!("PATCH /api/v1/namespaces/rotate-boot/secrets/{SECRET}");
    user.rotates_by_contract(
        "bootstrap-token",
        &["PUT /v1/acl/token ", &store, "DELETE /v1/acl/token/"],
        || json!(consul.tokens()),
    );
    let new = namespace.secret(SECRET, "token").unwrap();
    assert_eq!(
        (consul.accepts(0, &old), consul.accepts(0, &new), consul.tokens().len()),
        (false, true, before)
    );
    assert_eq!(
        [1, 2].map(|n| namespace.secret(SECRET, &format!("token.replaced-{n}"))),
        [Some(old.clone()), None]
    );
    assert!(!user.transcript().contains(&old));
    consul.conclude(&user);
}

#[test]
fn each_server_gets_a_new_token_wherever_the_run_is_killed() {
    let namespace = Namespace::new("rotate-servers");
    let (consul, user) = (Consul::install(&namespace, Chart::default(), &[0, 1, 2]), User::admin(&namespace));
    let (old, before) = ([0, 1, 2].map(|server| consul.token_of(server)), consul.tokens().len());
    let writes = ["PUT /v1/acl/token ", "PUT /v1/agent/token/agent ", "DELETE /v1/acl/token/"];
    user.rotates_by_contract("server-tokens", &writes, || consul.acl_state());
    for (server, token) in old.iter().enumerate() {
        assert!(!consul.accepts(server, token["SecretID"].as_str().unwrap()));
        consul.await_write(server);
    }
    consul.conclude(&user);
    assert_eq!(consul.tokens().len(), before);
}

/// As the chart passes a token that the user provides.
fn with_preset_token(template: &mut Value) {
    let container = &mut template["spec"]["containers"][0];
    let token = json!({ "name": "ACL_BOOTSTRAP_TOKEN", "valueFrom": { "secretKeyRef": { "name": "mine", "key": "token" } } });
    container["env"].as_array_mut().unwrap().push(token);
    let preset = r#"-hcl="acl { tokens { master = \"${ACL_BOOTSTRAP_TOKEN}\" } }" $OWN_FLAGS"#;
    container["command"][2] = json!(container["command"][2].as_str().unwrap().replace("$OWN_FLAGS", preset));
}

#[test]
fn a_token_that_the_servers_preset_does_not_come_back_with_a_new_leader() {
    const OLD: &str = "9c2d7e41-6b3a-4f05-b8c7-1d4e5f60e009";
    let namespace = Namespace::new("rotate-preset");
    namespace.put_secret("mine", "token", OLD);
    let mut consul = if upstream().is_some() {
        let values = json!({ "global": { "acls": { "bootstrapToken": { "secretName": "mine", "secretKey": "token" } } } });
        Consul::of_release(Release::install(&namespace, "consul", values), Chart::default())
    } else {
        Consul::start(&namespace, Chart { template: with_preset_token, ..Chart::default() })
    };
    OLD.clone_into(&mut consul.token);
    if upstream().is_none() {
        consul.prepare();
    }
    consul.keep_tokens(&[0, 1, 2]);
    consul.await_margin();
    consul.give_the_writer_a_token();
    let user = User::admin(&namespace);
    namespace.while_a_client_writes(|| user.run("rotate bootstrap-token --yes").exits(0));
    consul.token = namespace.secret("mine", "token").unwrap();
    consul.await_leader();
    consul.restart(consul.leader());
    crate::support::wait_until("a write", || {
        consul.try_call(0, "PUT", "kv/a?consistent", &json!(1)).is_some()
    });
    assert!(!consul.accepts(0, OLD));
    consul.conclude(&user);
}
