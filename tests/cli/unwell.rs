//! An API server that hangs, throttles, fails, or loses a list half-way. It is a double.

use serde_json::{Value, json};

use crate::api_double::{Fault, Reply, page, serve};
use crate::home::Home;

const ALL_SETS: &str = "/apis/apps/v1/statefulsets?limit=500";

/// It needs a ConfigMap or a Secret of its own name.
fn set(name: &str, source: &str) -> Value {
    let container = json!({ "name": "main", "envFrom": [{ source: { "name": name } }] });
    let spec = json!({ "selector": {}, "template": { "spec": { "containers": [container] } } });
    json!({ "metadata": { "name": name, "namespace": "a" }, "spec": spec })
}

/// The exit code, the subjects of the findings, and the report's unchecked entries.
fn doctor(home: &Home) -> (i32, Value, Vec<Value>) {
    let outcome = home.run("doctor -o json --request-timeout 2s");
    let report = outcome.json();
    let subjects =
        report["findings"].as_array().unwrap().iter().map(|finding| finding["subject"]["name"].clone());
    (outcome.exit, subjects.collect(), report["unchecked"].as_array().unwrap().clone())
}

const FAULTS: [Fault; 4] = [
    (|| Reply::Silence, "did not answer in 2 s"),
    (|| Reply::Status(429), "HTTP 429"),
    (|| Reply::Status(500), "HTTP 500"),
    (|| Reply::Status(503), "HTTP 503"),
];

fn all_say(unchecked: &[Value], cause: &str) -> bool {
    !unchecked.is_empty() && unchecked.iter().all(|entry| entry["reason"].as_str().unwrap().contains(cause))
}

#[test]
fn a_server_that_fails_everything_leaves_each_area_unchecked() {
    for (fault, cause) in FAULTS {
        let home = Home::new();
        serve(&home, move |_, _| fault());
        let started = std::time::Instant::now();
        let (exit, findings, unchecked) = doctor(&home);
        // It takes two timeouts, so this bound leaves room for three more.
        assert!(started.elapsed().as_secs() < 10);
        let mut areas: Vec<&Value> = unchecked.iter().map(|entry| &entry["area"]).collect();
        areas.dedup();
        assert_eq!(
            (exit, findings, json!(areas)),
            (3, json!([]), json!(["consul", "acl", "mesh", "helm", "peering", "ordering", "kubeadm"]))
        );
        assert!(all_say(&unchecked, cause), "{unchecked:?}");
    }
}

#[test]
fn a_server_that_fails_on_secrets_is_spared_and_the_rest_is_reported() {
    for (fault, cause) in FAULTS {
        let home = Home::new();
        let mut sets: Vec<Value> = (0..300).map(|n| set(&format!("s{n}"), "secretRef")).collect();
        sets.push(set("broken", "configMapRef"));
        let requests = serve(&home, move |path, _| match path {
            ALL_SETS => page(&sets, ""),
            _ if path.contains("/secrets/") => fault(),
            _ => Reply::Nothing,
        });
        let (_, findings, unchecked) = doctor(&home);
        assert_eq!((findings, unchecked.len()), (json!(["broken"]), 300));
        assert!(all_say(&unchecked, cause), "{unchecked:?}");
        // 32 are in flight at once, and a throttled one is sent twice in 2 s. The first 32 do not count as a stall if a
        // list of Secrets is answered meanwhile.
        let most = match fault() {
            Reply::Silence => 64,
            Reply::Status(429) => 128,
            _ => 300,
        };
        assert!(requests.count("/secrets/") <= most, "{cause}: {}", requests.count("/secrets/"));
    }
}

#[test]
fn a_moment_of_throttling_or_a_dropped_connection_costs_nothing() {
    let home = Home::new();
    let requests = serve(&home, |path, seen| match (path, seen.count(path)) {
        ("/apis/apps.emqx.io", 1) => Reply::HangUp,
        ("/apis/apps.emqx.io", 2) => Reply::Status(429),
        _ => Reply::Nothing,
    });
    assert_eq!((doctor(&home).2, requests.count("emqx")), (vec![], 3));
}

#[test]
fn a_list_that_expires_half_way_is_read_again_and_never_taken_for_whole() {
    for (expiries, expected) in [(1, json!(["first", "second"])), (usize::MAX, json!([]))] {
        let home = Home::new();
        serve(&home, move |path, seen| match path.strip_prefix(ALL_SETS) {
            Some("") => page(&[set("first", "secretRef")], "more"),
            Some("&continue=more") if seen.count(path) <= expiries => Reply::Status(410),
            Some("&continue=more") => page(&[set("second", "secretRef")], ""),
            _ => Reply::Nothing,
        });
        let (exit, findings, unchecked) = doctor(&home);
        assert_eq!(findings, expected);
        assert!(if expiries == 1 {
            unchecked.is_empty()
        } else {
            exit == 3 && all_say(&unchecked, "HTTP 410")
        });
    }
}
