//! `doctor --wait` while the API server restarts, and a report with nothing in scope. The API server is a double.

use serde_json::json;

use crate::api_double::{Reply, page, serve};
use crate::home::Home;

const ALL_SETS: &str = "/apis/apps/v1/statefulsets?limit=500";

#[test]
fn a_wait_outlasts_the_api_server_and_shows_each_change_once() {
    let home = Home::new();
    let container = json!({ "name": "main", "envFrom": [{ "configMapRef": { "name": "late" } }] });
    let spec = json!({ "selector": {}, "template": { "spec": { "containers": [container] } } });
    let set = json!({ "metadata": { "name": "db", "namespace": "a" }, "spec": spec });
    serve(&home, move |path, seen| match (path, seen.count(ALL_SETS)) {
        (ALL_SETS, 3 | 4) => Reply::HangUp,
        (ALL_SETS, 5) => Reply::Status(503),
        (ALL_SETS, _) => page(std::slice::from_ref(&set), ""),
        (_, 7..) if path.contains("/configmaps/late") => {
            Reply::Body(json!({ "metadata": { "name": "late", "namespace": "a" } }).to_string())
        }
        _ => Reply::Nothing,
    });
    let outcome = home.run("doctor --wait 5m --only ordering/reference-missing --fail-on warning -o json");
    assert_eq!((outcome.exit, &outcome.json()["findings"]), (0, &json!([])), "{}", outcome.stderr);
    let headings = outcome.stderr.lines().filter(|line| line.contains("ordering"));
    let kinds: Vec<&str> = headings.filter_map(|line| line.split("  ").next()).collect();
    assert_eq!(kinds[1..], ["not checked", "gone"], "{}", outcome.stderr);
}

#[test]
fn a_wait_that_runs_out_exits_as_its_last_audit() {
    let home = Home::new();
    serve(&home, |_, _| Reply::Status(503));
    assert_eq!(home.run("doctor --wait 1s").exit, 3);
}

#[test]
fn an_empty_cluster_is_not_called_healthy() {
    let home = Home::new();
    serve(&home, |_, _| Reply::Nothing);
    let report = home.run("doctor").stdout;
    assert!(report.starts_with("Nothing was checked") && !report.contains("Covered"), "{report}");
}
