//! Flags and kubeconfigs, right and wrong.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::home::{Home, NOWHERE, SAMPLE, SECRET};

#[test]
fn the_selection_decides_the_exit_code() {
    let home = Home::new();
    home.file("sample.json", SAMPLE);
    for (flags, exit) in [
        ("--only acl", 1),
        ("--only acl/server-token-invalid", 0),
        ("--skip acl/server-token-missing", 0),
        ("--subject pod/consul-server-0", 0),
        ("--subject sts/consul-server", 1),
        ("--subject pod/stranger-0", 3),
        ("-n elsewhere --only acl", 3),
        ("-n elsewhere -A", 1),
        ("--only acl/typo", 2),
        ("--subject consul-server-0", 2),
        ("--observe soon", 2),
        ("-o xml", 2),
    ] {
        assert_eq!(home.run(&format!("doctor --from sample.json {flags}")).exit, exit, "{flags}");
    }
}

#[test]
fn consent_needs_a_scope_that_fits() {
    Home::new().refuses("repair --yes", "add -n, -A, --only or --subject");
    Home::new().refuses("repair --only acl --allow kubeadm/rbac-missing", "left out by --only");
}

#[test]
fn a_missing_or_broken_kubeconfig_is_named_and_never_quoted() {
    let home = Home::new();
    home.refuses("doctor", "no kubeconfig found; pass --kubeconfig");
    home.refuses("doctor --kubeconfig absent", "cannot read the kubeconfig absent");
    home.file("config", format!("users:\n- name: a\n  user: {{token: {SECRET}\n  : ["));
    home.refuses("doctor", "the kubeconfig config is malformed at line");
    home.kubeconfig(NOWHERE, &json!({ "token": SECRET }));
    home.refuses("doctor --context other", "no context \"other\"");
}

#[test]
fn a_token_file_that_will_not_do_is_named_and_never_quoted() {
    let home = Home::new();
    home.kubeconfig(NOWHERE, &json!({}));
    home.file("empty", "\r\n");
    home.file("pasted", format!("AccessorID: 1\nSecretID: {SECRET}\n"));
    home.refuses("doctor --consul-token-file absent", "cannot read absent");
    home.refuses("doctor --consul-token-file test/consul=empty", "empty is empty");
    home.refuses("doctor --consul-token-file pasted", "pasted holds more than a token");
    home.refuses(
        "doctor --consul-token-file 3f1c9a52-7b1e-4c7d-9d55-0a6b2f9e8c11",
        "takes a file, not a token",
    );
    home.refuses("doctor --consul-ca-file pasted", "pasted is not in PEM form");
    home.refuses(&format!("repair --peering-token-file {}", SECRET.repeat(10)), "looks like its content");
    let help = home.command("doctor --help").env("CONSUL_HTTP_TOKEN", SECRET).output().unwrap();
    assert!(!String::from_utf8(help.stdout).unwrap().contains(SECRET));
}

#[test]
fn a_credential_plugin_that_fails_is_not_quoted_and_one_that_hangs_is_ended() {
    let home = Home::new();
    let script = format!("echo {SECRET}; exit 1");
    let exec = json!({ "apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script] });
    home.kubeconfig(NOWHERE, &json!({ "exec": exec }));
    home.refuses("doctor -v", "the credential plugin failed");

    let exec =
        json!({ "apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sleep", "args": ["3600"] });
    home.kubeconfig(NOWHERE, &json!({ "exec": exec }));
    home.refuses("doctor --request-timeout 50ms", "the credential plugin did not end in 300 ms");
}

#[test]
fn a_cluster_that_refuses_or_never_answers_is_not_healthy() {
    let home = Home::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    home.kubeconfig(&format!("https://{}", silent.local_addr().unwrap()), &json!({ "token": SECRET }));
    let assert_unchecked = |cause: &str| {
        let outcome = home.run("doctor -v -o json --request-timeout 300ms");
        let report: Value = outcome.stdout.parse().unwrap();
        assert_eq!(outcome.exit, 3);
        assert!(report["unchecked"][0]["reason"].as_str().unwrap().contains(cause), "{report}");
    };
    assert_unchecked("did not answer in 300 ms");
    drop(silent);
    assert_unchecked("cannot reach the API server at 127.0.0.1");
    assert_eq!(home.run("repair --yes -A").exit, 3);
}

#[test]
fn one_unusable_context_costs_only_its_own_part() {
    let home = Home::new();
    let context =
        |name: &str, user: &str| json!({ "name": name, "context": { "cluster": "c", "user": user } });
    let config = json!({
        "clusters": [{ "name": "c", "cluster": { "server": "http://127.0.0.1:1" } }],
        "contexts": [context("a", "undefined"), context("b", "")],
    });
    home.file("config", config.to_string());
    for flags in ["--all-contexts", "--context a --context b"] {
        let outcome = home.run(&format!("doctor -o json {flags}"));
        let unchecked = outcome.stdout.parse::<Value>().unwrap()["unchecked"].to_string();
        assert_eq!(outcome.exit, 3);
        assert!(
            unchecked.contains("which is not defined") && unchecked.contains("cannot reach"),
            "{unchecked}"
        );
    }
    home.refuses("repair --all-contexts", "name each cluster with --context");
    home.file("twice", "ZXlKaElqb3hmUT09");
    home.refuses("repair --context b --peering-token-file twice", "is base64-encoded twice");
}

#[test]
fn a_closed_stdout_keeps_the_verdict() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Home::new().command("doctor --demo").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(1), 0));
}

#[test]
fn a_scheduled_audit_takes_over_its_flags_or_refuses_them() {
    let home = Home::new();
    let job = home.run("manifest cronjob --image a -n b --subject sts/c --prove").stdout;
    assert!(
        ["--namespace=b", "--subject=statefulset/c", "--prove"]
            .iter()
            .all(|flag| job.matches(flag).count() == 1)
    );
    home.refuses("manifest cronjob --image a --ignore-file d", "cannot read your files");
}

#[test]
fn what_is_no_question_gets_an_example_of_each_form_and_is_not_repeated() {
    for line in ["why", "why hunter2", "why a hunter2", "why a acl:read hunter2", "who-can hunter2"] {
        let outcome = Home::new().run(line);
        assert_eq!(outcome.exit, 2, "{line}");
        assert!(
            outcome.stderr.contains("key:write app/config") && !outcome.stderr.contains("hunter2"),
            "{}",
            outcome.stderr
        );
    }
}
