use base64::Engine;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn quote(line: &str) -> String {
    Quote::new(Speaker::Log, line, &Hidden::nothing()).to_string()
}

fn quote_hiding(line: &str, add: impl FnOnce(&mut Hidden)) -> String {
    let mut hidden = Hidden::nothing();
    add(&mut hidden);
    Quote::new(Speaker::Log, line, &hidden).to_string()
}

#[test]
fn no_case_leaks() {
    for case in include_str!("../../../tests/cases/quotes.jsonl").lines() {
        let case: Value = case.parse().unwrap();
        let shown = quote(case["line"].as_str().unwrap());
        assert!(!shown.contains(case["secret"].as_str().unwrap()), "{}: {shown}", case["shape"]);
    }
}

#[test]
fn a_credential_is_hidden_to_the_end_of_its_line() {
    for line in [
        "login failed: password=swordfish user=bob",
        r#"bad config {"encrypt": "swordfish", "a": 1}"#,
        r#"error="cannot parse \"token\": \"swordfish\"""#,
        "exec: run --db-password swordfish",
        "exec: run --api-token swordfish",
        "wrong password swordfish",
        "the password for user app is swordfish",
        "cannot set password to 'swordfish'",
        "password: sesame swordfish",
        "Authorization: Bearer swordfish",
        "AWS_SECRET_ACCESS_KEY = 'x swordfish'",
        "SECRET_KEY_BASE=swordfish",
        "PGPASSWORD=swordfish psql",
        "GET /v1/kv?token=swordfish&recurse",
        "denied for eyJhbGciOi.swordfish.c2ln",
        "denied for hvs.swordfishaaaaaaaaaaaaaaaaaaaa",
        "got -----BEGIN EC PRIVATE KEY----- swordfish",
        "amqp://guest:1a/swordfish@rabbit:5672/ refused",
        "dial app:swordfish@db:3306/app",
        "https://swordfishswordfish@git.example/repo.git",
        "jdbc:oracle:thin:app/swordfish@//db:1521/x",
        "redis-cli -h db -a swordfish ping",
        "curl -sf -u admin:swordfish http://db",
        "ldapsearch -D cn=admin -w swordfish",
        "ALTER ROLE app WITH PASSWORD 'swordfish'",
        "bad masterauth swordfish1",
        "{Name:DB_PASSWORD Value:swordfish}",
        r#"{"value":"swordfish","name":"DB_PASSWORD"}"#,
        "Config(user=app, dbPass=swordfish)",
        "setPassword(swordfish)",
        "[{password,swordfish}]",
        r#"<add key="a" password="swordfish"/>"#,
        "map[password:swordfish user:app]",
        "sasl.jaas.config.password = swordfish",
        ".stringData.code: expected string, got swordfish",
    ] {
        assert!(!quote(line).contains("swordfish"), "{}", quote(line));
    }
}

#[test]
fn ordinary_errors_stay_whole() {
    for line in [
        "==> failed to load cert/key pair: tls: failed to find any PEM data in certificate input",
        "open /consul/userconfig/certificates/tls.key: no such file or directory",
        r#"CreateContainerConfigError: secret "consul-gossip-encryption-key" not found"#,
        r#"MountVolume.SetUp failed for volume "acl-token" : secret "consul-1-token" not found"#,
        "couldn't find key password in Secret default/db",
        "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.",
        "encrypt has invalid key: illegal base64 data at input byte 3",
        "Failure: PUT /v1/acl/bootstrap/replication/status",
        r#"FATAL:  password authentication failed for user "replicator""#,
        "Access denied for user 'root'@'10.0.0.1' (using password: YES)",
        "WRONGPASS invalid username-password pair or user is disabled.",
        "a password is required",
        r#"ACL auth method login failed: error="rpc error: code = PermissionDenied desc = Permission denied""#,
        "Permission denied: token with AccessorID 'primary' lacks permission 'key:write'",
        r#"Failed to pull image "registry:5000/team/db:1.2": not found"#,
        "dial tcp consul-connect-injector-7d9f8b6c5-x2x4z:8080: connection refused",
    ] {
        assert_eq!(quote(&format!("2026-01-01T08:00:00.1Z 2026-01-01T08:00:00.000Z {line}")), line);
    }
}

#[test]
fn a_known_error_survives_in_the_part_that_is_hidden() {
    assert_eq!(
        quote("open app:pw@tcp(db)/app: connection refused"),
        "open app:<hidden> (connection refused)"
    );
}

#[test]
fn a_value_is_hidden_wherever_the_program_got_it() {
    let secret = |text: &'static str| move |hidden: &mut Hidden| hidden.add_secret(text);
    let line = "cannot use swordfish here";
    for file in [
        "swordfish\n",
        "user: app\npassword: swordfish # old",
        "db:5432:*:app:swordfish",
        "u = pg://a:sword%66ish@db",
    ] {
        assert_eq!(quote_hiding(line, secret(file)), "cannot use <hidden> here", "{file}");
    }
    for document in [
        json!({ "env": [{ "name": "DB_PASS", "value": "swordfish" }] }),
        json!({ "env": [{ "name": "URL", "value": "pg://app:swordfish@db" }] }),
        json!({ "args": ["--password", "swordfish", "--fast"] }),
        json!({ "auth": { "rootPassword": "swordfish" } }),
        json!({ "kind": "Secret", "data": { "a": "c3dvcmRmaXNo" } }),
    ] {
        assert_eq!(quote_hiding(line, |hidden| hidden.add_document(&document)), "cannot use <hidden> here");
    }
    let number = json!({ "password": 12_345_678 });
    assert_eq!(quote_hiding("got 12345678", |hidden| hidden.add_document(&number)), "got <hidden>");
    let harmless = json!({ "env": [{ "name": "HOST", "value": "swordfish" }] });
    assert_eq!(quote_hiding(line, |hidden| hidden.add_document(&harmless)), line);
}

#[test]
fn nothing_but_known_errors_is_kept_where_the_secrets_are_not_known() {
    let shown = Quote::new(Speaker::Log, "swordfish: Connection refused", &Hidden::unknown()).to_string();
    assert!(shown.starts_with("connection refused") && !shown.contains("swordfish"), "{shown}");
}

#[test]
fn free_text_is_stored_only_on_request_and_likeness_always() {
    let of = |speaker, text| Quote::new(speaker, text, &Hidden::nothing());
    let quotes = [
        of(Speaker::Log, "swordfish 1: no such host"),
        of(Speaker::Log, "swordfish 2: no such host"),
        of(Speaker::Log, "other swordfish: no such host"),
        of(Speaker::Helm, "swordfish"),
    ];
    let stored = json!(quotes);
    assert!(!stored.to_string().contains("swordfish"));
    let read: Vec<Quote> = serde_json::from_value(stored).unwrap();
    assert!(read[0].is_like(&read[1]) && !read[0].is_like(&read[2]));
    assert!(read[0].attributed().starts_with("its log: no such host"));
    let whole = Quote::storing_free_text(|| json!(quotes));
    assert_eq!(serde_json::from_value::<Vec<Quote>>(whole).unwrap(), quotes);
    assert!(json!(of(Speaker::Scheduler, "no node fits")).to_string().contains("no node fits"));
}

#[test]
fn the_plain_text_of_an_earlier_snapshot_is_shown_as_it_was() {
    let read: Quote = serde_json::from_value(json!("its log: boom")).unwrap();
    assert_eq!(read.attributed(), "its log: boom");
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn no_gossip_key_is_quoted(bytes: [u8; 32], length in prop::sample::select(vec![16, 24, 32])) {
        let key = base64::engine::general_purpose::STANDARD.encode(&bytes[..length]);
        prop_assert_eq!(quote(&format!("cannot use {key} here")), "cannot use <hidden> here");
    }

    #[test]
    fn no_escaping_reveals_a_secret(secret in "[q-z]{2}[ -/:-@\\\\é]{1,3}[q-z]{2}[\"&<]?") {
        let in_json = |text: &str| json!(text).to_string().trim_start_matches('"').strip_suffix('"').unwrap().to_owned();
        let by_go = in_json(&secret).replace('&', r"\u0026").replace('<', r"\u003c");
        let in_url = utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string();
        for form in [in_json(&secret), in_json(&in_json(&secret)), by_go, in_url.replace("%20", "+"), in_url] {
            let shown = quote_hiding(&format!("bad {form}"), |hidden| hidden.add_secret(&secret));
            prop_assert!(!shown.contains(|c| ('q'..='z').contains(&c)), "{}", shown);
        }
    }

    #[test]
    fn a_quote_is_one_short_line(line in "(?s).{0,600}") {
        let quoted = quote(&line);
        prop_assert!(quoted.len() < 320 && !quoted.contains('\n'));
    }
}
