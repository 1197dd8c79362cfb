//! `tokens`, `why` and `who-can`.

use serde_json::{Value, json};

use crate::support::{Mesh, User, feed, mesh_namespace, wait_until};

#[test]
fn a_denial_is_traced_to_its_holder_and_its_rule_and_the_printed_rule_ends_it() {
    let (namespace, _lab) = mesh_namespace("questions");
    let (mesh, user) = (Mesh::install(&namespace), User::admin(&namespace));
    let (consul, apps) = (&mesh.consul, &mesh.apps);
    mesh.deploy("web", "web");
    mesh.await_login("web");
    let mut policy = consul
        .put("acl/policy", &json!({ "Name": "app", "Rules": r#"key_prefix "app/" { policy = "read" }"# }));
    let token = consul.new_token("for the shop", "app");
    let (accessor, secret) = (token["AccessorID"].as_str().unwrap(), token["SecretID"].as_str().unwrap());
    apps.put_secret("shop-token", "token", &format!("{secret}\n"));
    apps.deploy("shop", &json!({ "envFrom": [{ "secretRef": { "name": "shop-token" } }] }));
    let ask = |line: &str| -> Value { user.run(&format!("{line} -o json")).exits(0).stdout.parse().unwrap() };

    let ((), requests) = user.recorded(|| {
        let stored = format!("secret/shop-token in {}, key token, used by deployment/shop", apps.name);
        let list = user.run("tokens").exits(0).says(&stored).says("server consul-server-0");
        list.says("daemonset/consul-client in questions").says("secret/consul-bootstrap-acl-token");
        user.run(&format!("tokens {}", accessor.get(..8).unwrap()))
            .exits(0)
            .says(r#"key_prefix "app/" { policy = "read" } # policy app"#);
        let web = format!("{}/web", apps.name);
        assert_eq!(ask(&format!("why sa/{web} service:write web"))["answers"][0]["verdict"], "allowed");
        let pod = apps.names("pods").into_iter().find(|name| name.contains("web")).unwrap();
        user.run(&format!("why {} key:read a", pod.trim_start_matches("pod/")))
            .exits(0)
            .says("denied")
            .says("add a binding rule");
        user.run(&format!("why sa/{}/default node:read a", apps.name)).exits(0).says("it cannot log in");
        let writers = user
            .run("who-can service:write web")
            .exits(0)
            .says(&format!("serviceaccount/web in {}", apps.name));
        assert!(!writers.says("a new one named web, in any namespace").stdout.contains(accessor));
    });
    assert!(requests.iter().all(|request| !request.is_write()));

    // Consul 1.7.3 says only "Permission denied".
    let write = || consul.request(0, secret, "PUT", "kv/app/config", &json!(1));
    let modern = format!(
        r#"Permission denied: token with AccessorID '{accessor}' lacks permission 'key:write' on "app/config""#
    );
    let line = Some(write().2).filter(|line| line.contains("lacks")).unwrap_or(modern);
    let why = feed(&mut user.command("why - -n questions -o json"), &format!("\u{feff}{line}\r\n")).stdout;
    let answer = serde_json::from_slice::<Value>(&why).unwrap()["answers"][0].take();
    assert_eq!(
        [&answer["verdict"], &answer["source"]["policy"], &answer["token"]["holders"][0]["name"]],
        ["denied", "app", "shop-token"]
    );
    policy["Rules"] =
        json!(format!("{}\n{}", policy["Rules"].as_str().unwrap(), answer["smallestRule"].as_str().unwrap()));
    consul.put(&format!("acl/policy/{}", policy["ID"].as_str().unwrap()), &policy);
    wait_until("the write to pass", || write().0 == 200);
    assert_eq!(consul.request(0, secret, "PUT", "kv/app/other", &json!(1)).0, 403);

    consul.put("acl/policy", &json!({ "Name": "reader", "Rules": r#"acl = "read""# }));
    user.file("token", consul.new_token("", "reader")["SecretID"].as_str().unwrap());
    assert!(
        ask("who-can key:write app/config --consul-token-file token")["tokens"]
            .to_string()
            .contains(accessor)
    );
    user.run("tokens --consul-token-file token")
        .exits(0)
        .says("secret/consul-bootstrap-acl-token")
        .says("takes acl:write");
    user.run(&format!("why {secret} key:read a")).exits(2).says("never a SecretID");
    consul.assert_no_secret_in(&user.transcript());
}
