//! What EMQX's real operators wrote, cut to the fields that are read. The brokers were doubles, so the body of a
//! refusal is not EMQX's own.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{AHEAD, judged};
use crate::areas::ordering::emqx::events::Events;
use crate::areas::ordering::fixture::*;
use crate::areas::ordering::workloads::Workloads;

/// The scene under 2.2.29, and under 2.3 at the commit 37ea6322.
macro_rules! recorded {
    ($scene:literal) => {
        [
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/recorded/emqx-operator-2.2.29/",
                $scene,
                ".json"
            )),
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/recorded/emqx-operator-2.3-37ea6322/",
                $scene,
                ".json"
            )),
        ]
        .map(read)
    };
}

#[derive(Deserialize)]
struct Recording {
    time: Timestamp,
    objects: Vec<Value>,
}

fn read(text: &str) -> Workloads {
    let Recording { time, mut objects } = serde_json::from_str(text).unwrap();
    // The operator's Secret was not recorded.
    let metadata = json!({ "name": "mq-bootstrap-api-key", "creationTimestamp": ago(0) });
    objects.push(json!({ "kind": "Secret", "metadata": metadata, "data": { "bootstrap_api_key": "" } }));
    let events = objects.iter().filter(|object| object["kind"] == "Event");
    let events: Vec<_> = events.map(|event| Deserialize::deserialize(event).unwrap()).collect();
    let mut workloads = Workloads { now: time, ..workloads(&objects) };
    found(&mut workloads.emqx_resources)[0].events = Events::of(&events);
    workloads
}

fn five_minutes_later(workloads: Workloads) -> Workloads {
    Workloads { now: workloads.now + SignedDuration::from_mins(5), ..workloads }
}

#[test]
fn a_ready_resource_is_quiet() {
    for workloads in recorded!("ready") {
        assert_eq!(judged(&workloads), NONE);
    }
}

#[test]
fn the_deadlock_is_an_error_that_gives_the_reason_from_the_event() {
    let [two_sets, one_set] = recorded!("deadlock").map(|workloads| report(workloads.facts()));
    for (report, lines) in [(&two_sets, 2), (&one_set, 3)] {
        assert_eq!(brief(report), AHEAD);
        let evidence = &report.findings[0].evidence;
        assert!(evidence[1].contains("failed_to_read_acl_file at authorization.sources.1.path"));
        assert_eq!(evidence.len(), lines);
    }
    assert!(one_set.findings[0].evidence[2].contains("the ConfigMap names it already"));
}

#[test]
fn the_deadlock_is_found_with_neither_the_events_nor_the_version_of_the_operator() {
    for mut workloads in recorded!("deadlock") {
        found(&mut workloads.emqx_resources)[0].events = Events::default();
        assert_eq!(judged(&five_minutes_later(workloads)), AHEAD);
    }
}

#[test]
fn a_set_that_never_came_up_is_info_while_the_operator_may_yet_retire_it() {
    for workloads in recorded!("superseded") {
        assert_eq!(judged(&workloads), ["info set-abandoned opt-in"]);
        let later = report(five_minutes_later(workloads).facts());
        assert_eq!(brief(&later), ["warning set-abandoned opt-in"]);
        assert_eq!(crate::testing::table(&later, "workloads")[0]["updated"], 1);
    }
}
