//! Kubeconfigs that cannot be used. Those that can are compared with kubectl, in `tests/cluster/connection.rs`.

use serde_json::{Value, json};

use crate::home::{Home, NOWHERE, SECRET};

fn plugin_giving(status: &Value) -> Value {
    json!({ "exec": { "command": "/bin/echo", "args": [json!({ "status": status }).to_string()] } })
}

#[test]
fn a_user_that_cannot_be_sent_is_refused_and_costs_only_its_own_context() {
    let home = Home::new();
    let two_lines = format!("{SECRET}\n{SECRET}\n");
    home.file("two-lines", &two_lines);
    home.file("blank", "\n");
    let gcp = json!({ "name": "gcp", "config": { "id-token": two_lines } });
    for (user, cause) in [
        (json!({ "token": two_lines }), "has a token that is not one line of ASCII"),
        (json!({ "token": format!("{SECRET}é") }), "has a token that is not one line of ASCII"),
        (json!({ "token": format!("{SECRET}\0") }), "has a token that is not one line of ASCII"),
        (json!({ "tokenFile": "two-lines" }), "two-lines, that holds more than a token"),
        (json!({ "tokenFile": "blank" }), "blank, that is empty"),
        (json!({ "tokenFile": "absent" }), "absent, that cannot be read"),
        (json!({ "tokenFile": "/dev/zero" }), "larger than 16 MiB"),
        (json!({ "token": SECRET, "username": "a" }), "both a token and a username"),
        (json!({ "client-certificate": "blank" }), "a client certificate without its key"),
        (json!({ "as": "a\nb" }), "which no header can carry"),
        (json!({ "as-user-extra": { "a": ["b"] } }), "without --as"),
        (json!({ "auth-provider": gcp }), "needs a credential plugin"),
        (plugin_giving(&json!({ "token": two_lines })), "gave a token that is not one line of ASCII"),
        (plugin_giving(&json!({ "token": "" })), "gave no token or certificate"),
        (plugin_giving(&json!({ "clientKeyData": SECRET })), "only one of a certificate and its key"),
    ] {
        let context = |user: &str| json!({ "name": user, "context": { "cluster": "c", "user": user } });
        let config = json!({
            "clusters": [{ "name": "c", "cluster": { "server": NOWHERE, "insecure-skip-tls-verify": true } }],
            "users": [{ "name": "bad", "user": user }, { "name": "good", "user": { "token": SECRET } }],
            "contexts": [context("bad"), context("good")],
        });
        home.file("config", config.to_string());
        home.refuses("doctor --context bad", cause);

        let outcome = home.run("doctor --all-contexts -o json");
        let unchecked = outcome.json()["unchecked"].to_string();
        assert!(
            outcome.exit == 3 && unchecked.contains(cause) && unchecked.contains("cannot reach"),
            "{unchecked}"
        );
    }
}

#[test]
fn flags_that_no_request_can_carry_are_refused() {
    let home = Home::new();
    home.kubeconfig(NOWHERE, &json!({}));
    home.refuses(&format!("doctor --token {SECRET}\n{SECRET}"), "not one line of ASCII");
    home.refuses("doctor --as a --as-group b\rc", "which no header can carry");
    home.refuses(&format!("doctor --server {NOWHERE}/{}", "a".repeat(65_500)), "a server that is no URL");
}

#[test]
fn a_file_that_kubectl_refuses_is_refused_with_the_cause() {
    let home = Home::new();
    for (text, cause) in [
        (
            format!("users: [{{name: a, user: {{token: [{SECRET}]}}}}]"),
            "users[0].user.token has a value of the wrong type",
        ),
        ("clusters: [{name: a}, {name: a}]".to_owned(), "two clusters are named \"a\""),
        ("kind: Secret".to_owned(), "no object of the kind Config"),
        (SECRET.to_owned(), "no object of the kind Config"),
    ] {
        home.file("config", text);
        home.refuses("doctor", cause);
    }
}
