//! Where operator 2.3 differs from 2.2, each beside the same scene under 2.2.

use serde_json::{Value, json};

use super::{judged, one_set, remedy, scene, two_sets};
use crate::areas::ordering::emqx::checks::unpushed;
use crate::areas::ordering::emqx::events::Events;
use crate::areas::ordering::emqx::fixture::*;
use crate::areas::ordering::emqx::resource::ACCEPTED;
use crate::areas::ordering::fixture::*;
use crate::audit::Severity;

const PORT: &str = "dashboard.listeners.http.bind = 18084\n";

fn under_2_3(objects: &[Value]) -> Vec<Value> {
    [objects, &[config_map("mq-configs", &json!({ "base.hocon": "", "emqx.conf": "" }), HOUR)]].concat()
}

fn at_rest(wanted: &str, accepted: &str) -> Vec<Value> {
    scene(emqx(wanted, accepted, &[]), &[brokers("core", "old", &[], "Ready")])
}

fn unpushed(objects: &[Value]) -> Option<Severity> {
    let emqx = found(&mut workloads(objects).facts().emqx_resources).remove(0);
    unpushed::finding(&emqx).unwrap().map(|finding| finding.severity)
}

#[test]
fn the_first_config_after_an_empty_one_is_never_pushed() {
    let mut first = at_rest(PLAIN, "");
    assert_eq!((unpushed(&first), unpushed(&under_2_3(&first))), (None, Some(Severity::Warning)));
    first[0]["apiVersion"] = json!("apps.emqx.io/v2");
    assert!(report(workloads(&first).facts()).findings[0].evidence[2].contains("never push"));

    assert_eq!(unpushed(&under_2_3(&at_rest("authorization.no_match = deny", ""))), Some(Severity::Error));
    assert_eq!(unpushed(&under_2_3(&at_rest(PLAIN, "# no settings"))), None);
    assert_eq!(unpushed(&under_2_3(&at_rest("# no settings", ""))), None);
}

#[test]
fn what_is_never_pushed_is_no_deadlock_and_new_pods_boot_with_it() {
    let mut objects = one_set();
    objects[0]["metadata"]["annotations"][ACCEPTED] = json!("");
    objects[0]["metadata"]["managedFields"][0]["time"] = json!(ago(1));
    assert_eq!(judged(&workloads(&objects)), ["error config-ahead opt-in"]);
    assert_eq!(judged(&workloads(&under_2_3(&objects))), ["info config-refused manual"]);
    assert_eq!(unpushed(&under_2_3(&objects)), None);
}

#[test]
fn a_stripped_port_is_explained_by_its_event_and_after_that_has_expired() {
    let objects = at_rest(&format!("{PLAIN}{PORT}"), PLAIN);
    let finding = |workloads| {
        report(crate::areas::ordering::workloads::Workloads::facts(&workloads)).findings.remove(0)
    };
    assert!(finding(workloads(&objects)).evidence[1].contains("no Event says why"));
    assert!(finding(workloads(&under_2_3(&objects))).message.contains("dashboard's port"));

    let mut outputs = workloads(&objects);
    let event = json!({ "metadata": {}, "reason": "PartialConfigUpdate", "lastTimestamp": ago(30) });
    found(&mut outputs.emqx_resources)[0].events = Events::of(&[serde_json::from_value(event).unwrap()]);
    assert_eq!(judged(&outputs), ["warning config-refused manual"]);
    assert!(finding(outputs).evidence[1].contains("PartialConfigUpdate, 30 s ago"));

    let more = under_2_3(&at_rest(&format!("{PLAIN}{PORT}mqtt.max_inflight = 1"), PLAIN));
    assert!(!finding(workloads(&more)).message.contains("in force"));
    assert_eq!(
        judged(&workloads(&under_2_3(&at_rest(&format!("{PLAIN}{}", PORT.replace("84", "83")), PLAIN)))),
        NONE
    );
}

#[test]
fn no_repair_waits_for_a_port_that_will_never_be_accepted() {
    let mut objects = under_2_3(&one_set());
    objects[0]["spec"]["config"]["data"] = json!(with_acl(ACL_FOLDER) + PORT);
    assert!(remedy(&workloads(&objects)).summary.starts_with("first set dashboard.listeners.http.bind back"));
}

#[test]
fn the_wait_for_load_balancers_is_part_of_the_hand_over() {
    let after_five_minutes = |wait: u64| {
        let mut objects = two_sets();
        objects[0]["metadata"]["managedFields"][0]["time"] = json!(ago(300));
        objects[0]["spec"]["updateStrategy"] = json!({ "evacuationStrategy": { "waitHealthCheck": wait } });
        judged(&workloads(&objects))
    };
    assert_eq!(after_five_minutes(60), ["error config-ahead opt-in"]);
    assert_eq!(after_five_minutes(240), ["info config-ahead opt-in"]);
}
