mod operator_2_3;
mod recorded;

use serde_json::{Value, json};

use crate::areas::ordering::emqx::facts::{Operator, Refusal};
use crate::areas::ordering::emqx::fixture::*;
use crate::areas::ordering::emqx::journal::{ANNOTATION, Record};
use crate::areas::ordering::emqx::resource::ACCEPTED;
use crate::areas::ordering::fixture::*;
use crate::areas::ordering::workloads::Workloads;
use crate::audit::{Remedy, Selection};
use crate::model::{Kind, Reading};

const MOUNT: &[(&str, &str)] = &[("acl", ACL_FOLDER)];
const MOVED: &[(&str, &str)] = &[("acl2", "/opt/emqx/data/moved")];
const AHEAD: [&str; 1] = ["error config-ahead opt-in"];

fn scene(resource: Value, sets: &[Vec<Value>]) -> Vec<Value> {
    [vec![resource, acl_map("acl"), acl_map("acl2")], sets.concat()].concat()
}

fn one_set() -> Vec<Value> {
    scene(emqx(&with_acl(ACL_FOLDER), PLAIN, MOUNT), &[brokers("core", "old", &[], "Ready")])
}

fn moving_to(resource: &Value, hash: &str) -> Value {
    resource.with(json!({ "status": { "coreNodesStatus": { "updateRevision": hash } } }))
}

fn two_sets() -> Vec<Value> {
    let mut objects = [one_set(), brokers("core", "next", MOUNT, "Ready")].concat();
    objects[0] = moving_to(&objects[0], "next");
    objects
}

fn just_changed(objects: &mut [Value]) {
    objects[0]["metadata"]["managedFields"][0]["time"] = json!(ago(5));
}

fn refused(objects: &[Value], seconds_ago: u64) -> Workloads {
    let mut workloads = workloads(objects);
    found(&mut workloads.emqx_resources)[0].events.refusal =
        Some(Refusal { at: ago(seconds_ago), reason: "bad_value".into(), key: None });
    workloads
}

fn run_by(objects: &[Value], version: &str, is_running: bool) -> Workloads {
    Workloads { operator: Some(Operator { version: Some(version.into()), is_running }), ..workloads(objects) }
}

fn judged(workloads: &Workloads) -> Vec<String> {
    brief(&report(workloads.facts()))
}

fn findings(objects: &[Value]) -> Vec<String> {
    judged(&workloads(objects))
}

fn remedy(workloads: &Workloads) -> Remedy {
    report(workloads.facts()).findings.remove(0).repair.unwrap()
}

#[test]
fn with_one_set_it_is_an_error_at_once_though_the_data_folder_covers_the_file() {
    let mut objects = one_set();
    just_changed(&mut objects);
    let report = report(workloads(&objects).facts());
    assert_eq!(brief(&report), AHEAD);
    let expected = format!(
        "authorization.sources.1.path (line 3) names {ACL_FOLDER}/acl.conf, which the pods of statefulset/mq-core-old lack"
    );
    assert_eq!(report.findings[0].evidence, [expected]);
    let row = &crate::testing::table(&report, "workloads")[0];
    assert_eq!((&row["ready"], &row["updated"]), (&json!(1), &json!(0)));
}

#[test]
fn an_accepted_config_the_mount_alone_and_old_empty_sets_are_quiet() {
    let config = with_acl(ACL_FOLDER);
    let mut empty = brokers("core", "older", &[("gone", "/gone")], "Ready");
    empty.truncate(1);
    empty[0]["spec"]["replicas"] = json!(0);
    assert_eq!(
        findings(&scene(emqx(&config, &config, MOUNT), &[brokers("core", "old", MOUNT, "Ready"), empty])),
        NONE
    );
    let mut rolling = two_sets();
    rolling[0]["spec"]["config"]["data"] = json!(PLAIN);
    assert_eq!(findings(&rolling), NONE);
    for path in ["/opt/emqx/etc", "/opt/emqx/data/on-a-claim"] {
        let config = with_acl(path);
        assert_eq!(
            findings(&scene(emqx(&config, &config, &[]), &[brokers("core", "old", &[], "Ready")])),
            NONE
        );
    }
}

#[test]
fn with_two_sets_it_is_info_until_a_push_fails_or_the_hand_over_is_overdue() {
    let mut objects = two_sets();
    assert_eq!(findings(&objects), AHEAD);
    just_changed(&mut objects);
    assert_eq!(findings(&objects), ["info config-ahead opt-in"]);
    assert_eq!(judged(&refused(&objects, 60)), ["info config-ahead opt-in"]);
    assert_eq!(judged(&refused(&objects, 2)), AHEAD);
}

#[test]
fn every_way_of_recording_the_accepted_config_is_understood() {
    let reprinted = |rest: &str| {
        format!(
            "{{dashboard:{{default_password:s3cret}}, listeners:{{tcp:{{default:{{bind:1883}}}}}}, log:{{console:{{level:info}}}}{rest}}}"
        )
    };
    let acl = format!(", authorization:{{sources:[{{path:\"{ACL_FOLDER}/acl.conf\", type:file}}]}}");
    let stored = |key: &str, text: &str| vec![config_map("mq-configs", &json!({ key: text }), 10)];
    let with = |accepted: &str, mounts, more| {
        let mut objects = [
            scene(emqx(&with_acl(ACL_FOLDER), accepted, MOUNT), &[brokers("core", "old", mounts, "Ready")]),
            more,
        ]
        .concat();
        if accepted == "absent" {
            objects[0]["metadata"]["annotations"] = json!({});
        }
        objects
    };
    assert_eq!(findings(&with(&reprinted(&acl), MOUNT, vec![])), NONE);
    assert_eq!(findings(&with(&reprinted(""), &[], vec![])), AHEAD);
    assert_eq!(findings(&with("", &[], vec![])), AHEAD);
    assert_eq!(findings(&with("absent", &[], stored("emqx.conf", &reprinted("")))), AHEAD);

    let leftover = with("a = 1", MOUNT, stored("emqx.conf", &reprinted(&acl)));
    assert_eq!(judged(&run_by(&leftover, "2.2.7", true)), NONE);
    assert_eq!(report(workloads(&leftover).facts()).unchecked.len(), 1);
    assert_eq!(judged(&run_by(&leftover, "2.2.18", true)), ["error config-refused manual"]);

    let early =
        report(run_by(&with(PLAIN, &[], stored("base.hocon", &with_acl(ACL_FOLDER))), "9.9.9", true).facts());
    assert_eq!(brief(&early), AHEAD);
    assert!(early.findings[0].evidence[1].contains("may not boot"));
}

#[test]
fn the_two_phases_are_refused_wherever_they_could_do_harm() {
    let mut owned = one_set();
    owned[0]["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"] = json!("mq:x");
    let commits = remedy(&workloads(&owned));
    assert!(
        commits.summary.contains("Argo CD")
            && commits.steps[0].starts_with("First commit")
            && commits.steps[2].starts_with("Second commit")
    );

    let changed = |pointer: &str, value: Value| {
        let mut objects = one_set();
        *objects[0].pointer_mut(pointer).unwrap() = value;
        workloads(&objects)
    };
    let annotation = format!("/metadata/annotations/{}", ACCEPTED.replace('/', "~1"));
    for (workloads, why) in [
        (run_by(&one_set(), "2.2.0", true), "2.2.0"),
        (run_by(&one_set(), "2.2.18", false), "no running pod"),
        (Workloads { unknown_api: Some("v3beta1".into()), ..workloads(&one_set()) }, "v3beta1"),
        (changed(&annotation, json!("a {")), "cannot be checked"),
        (changed(&annotation, json!("dashboard.listeners.http.bind = 1")), "ports differ"),
        (
            changed("/spec/coreTemplate", node_template(&[MOUNT[0], ("gone", "/b")])),
            "configmap/gone does not exist",
        ),
    ] {
        let remedy = remedy(&workloads);
        assert!(remedy.action().is_none() && remedy.summary.contains(why), "{}", remedy.summary);
    }
}

#[test]
fn a_dropped_mount_that_the_accepted_config_needs_is_the_mirror_image() {
    let resource = moving_to(&emqx(&with_acl(MOVED[0].1), &with_acl(ACL_FOLDER), MOVED), "next");
    let with = |mounts: &[(&str, &str)], state| {
        scene(
            resource.clone(),
            &[brokers("core", "old", MOUNT, "Ready"), brokers("core", "next", mounts, state)],
        )
    };
    let crashing = workloads(&with(MOVED, "CrashLoopBackOff"));
    assert_eq!(judged(&crashing), ["error config-behind manual"]);
    assert!(
        remedy(&crashing).commands[0]
            .to_string()
            .contains(&format!(r#"{{"mountPath":"{ACL_FOLDER}","name":"acl"}}"#))
    );

    let mut other_cause = with(&[MOUNT[0], MOVED[0]], "ImagePullBackOff");
    other_cause[0]["spec"]["coreTemplate"] = node_template(&[MOUNT[0], MOVED[0]]);
    assert_eq!(findings(&other_cause), AHEAD);

    let same_path: &[(&str, &str)] = &[("empty", ACL_FOLDER)];
    let mut objects =
        [with(same_path, "CrashLoopBackOff"), vec![config_map("empty", &json!({}), HOUR)]].concat();
    objects[0]["spec"] = json!({ "config": { "data": PLAIN }, "coreTemplate": node_template(same_path) });
    assert!(remedy(&workloads(&objects)).summary.contains("cannot stand beside it"));
}

#[test]
fn a_config_that_no_mount_explains_is_graded_by_what_it_guards() {
    let with = |wanted: &str| scene(emqx(wanted, PLAIN, &[]), &[brokers("core", "old", &[], "Ready")]);
    assert_eq!(findings(&with("authentication = [{ password = s3cret2 }]")), ["error config-refused manual"]);
    assert_eq!(findings(&with(&format!("# only a comment\n{PLAIN}"))), NONE);
    let mut objects = with("log.console.level = loud");
    assert_eq!(findings(&objects), ["warning config-refused manual"]);
    just_changed(&mut objects);
    assert_eq!(findings(&objects), ["info config-refused manual"]);
    assert_eq!(judged(&refused(&objects, 1)), ["warning config-refused manual"]);
    assert_eq!(judged(&run_by(&objects, "2.2.18", false)), ["warning config-refused manual"]);
}

#[test]
fn a_file_must_be_in_the_template_of_each_role() {
    let config = with_acl(ACL_FOLDER);
    let mut objects = scene(emqx(&config, &config, MOUNT), &[brokers("core", "old", MOUNT, "Ready")]);
    objects[0]["spec"]["replicantTemplate"] = node_template(&[]);
    assert_eq!(findings(&objects), ["error file-missing manual"]);
    objects[0]["spec"]["replicantTemplate"]["spec"]["replicas"] = json!(0);
    assert_eq!(findings(&objects), NONE);
    objects[1]["data"] = json!({ "other": "" });
    assert_eq!(findings(&objects), ["error file-missing manual"]);

    let mut unmounted = scene(emqx(&config, PLAIN, &[]), &[brokers("core", "old", &[], "Ready")]);
    just_changed(&mut unmounted);
    assert_eq!(findings(&unmounted), ["info config-refused manual", "info file-missing manual"]);
}

#[test]
fn replicants_that_lack_the_file_are_ahead_too() {
    let mut objects = scene(
        emqx(&with_acl(ACL_FOLDER), PLAIN, MOUNT),
        &[brokers("core", "old", MOUNT, "Ready"), brokers("replicant", "old", &[], "Ready")],
    );
    objects[0]["spec"]["replicantTemplate"] = node_template(MOUNT);
    objects[0]["status"]["replicantNodesStatus"] = objects[0]["status"]["coreNodesStatus"].clone();
    assert_eq!(findings(&objects), AHEAD);
}

#[test]
fn what_cannot_be_read_is_not_checked() {
    let broken = "a { password = s3cret";
    let report_of = |workloads: &Workloads| unchecked_lines(&report(workloads.facts()));
    let objects = scene(emqx(broken, broken, &[]), &[]);
    assert_eq!(
        report_of(&workloads(&objects)),
        ["emqx/mq: spec.config.data has an unclosed brace at line 1"]
    );
    let mut forbidden = workloads(&one_set());
    forbidden.contents.insert(Kind::ConfigMap.named("a", "acl"), Reading::Unreadable(problem("forbidden")));
    assert_eq!(report_of(&forbidden), ["emqx/mq: forbidden"]);
}

#[test]
fn a_superseded_set_is_abandoned_only_if_it_never_came_up_and_the_newest_has() {
    let with = |middle, newest| {
        let sets = [brokers("core", "middle", &[], middle), brokers("core", "old", &[], newest)];
        findings(&scene(emqx(PLAIN, PLAIN, &[]), &sets))
    };
    assert_eq!(with("CrashLoopBackOff", "Ready"), ["warning set-abandoned opt-in"]);
    assert_eq!(with("Ready", "Ready"), NONE);
    assert_eq!(with("ContainerCreating", "Ready"), ["warning set-abandoned opt-in"]);
    assert_eq!(with("CrashLoopBackOff", "CrashLoopBackOff"), ["error rollout-stalled manual"; 2]);
}

fn with_journal(mut objects: Vec<Value>, config: &str) -> Vec<Value> {
    let record = Record::new(&serde_json::from_value(objects[0].clone()).unwrap(), PLAIN, ago(1));
    objects[0]["metadata"]["annotations"][ANNOTATION] = json!(json!(record).to_string());
    objects[0]["spec"]["config"]["data"] = json!(config);
    objects
}

#[test]
fn a_journal_is_an_error_at_once_and_only_our_own_state_is_resumed() {
    let wanted = with_acl(ACL_FOLDER);
    let aside = with_journal(one_set(), PLAIN);
    assert_eq!(findings(&aside), ["error repair-unfinished safe"]);
    let only = Selection { only: vec!["ordering/config-ahead".parse().unwrap()], ..Selection::default() };
    assert_eq!(brief(&report_for(workloads(&aside).facts(), &only)), ["error repair-unfinished safe"]);

    let mut replaced = scene(emqx(&wanted, &wanted, MOUNT), &[brokers("core", "old", MOUNT, "Ready")]);
    replaced = with_journal(replaced, &wanted);
    assert_eq!(findings(&replaced), ["error repair-unfinished safe"]);
    replaced[0]["metadata"]["uid"] = json!("another");
    assert_eq!(findings(&replaced), ["error repair-unfinished manual"]);

    let reverted = report(workloads(&with_journal(one_set(), &wanted)).facts());
    assert_eq!(brief(&reverted), ["error repair-unfinished manual"]);
    assert!(reverted.findings[0].message.contains("helm has put it back"));
    assert!(
        remedy(&workloads(&with_journal(one_set(), "a = 1"))).commands[0]
            .to_string()
            .ends_with("jq -j .wanted")
    );
}

/// This journal is as a released version wrote it. Never regenerate it.
#[test]
fn a_journal_of_version_1_is_resumed() {
    let stored = r#"{"version":1,"uid":"mq","started":"2026-01-01T11:00:00Z","wanted":"b","secret":null,
        "wantedSha256":"PiPoFgA5WUoziU9lZOGxNIu9egCI1CxKy3PurtWcAJ0=","interimSha256":"47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="}"#;
    let mut objects = scene(emqx("", "", &[]), &[]);
    objects[0]["metadata"]["annotations"][ANNOTATION] = json!(stored);
    assert_eq!(findings(&objects), ["error repair-unfinished safe"]);
    let record = Record::of(&serde_json::from_value(objects[0].clone()).unwrap()).unwrap();
    assert_eq!(
        record.stage(record.wanted.as_ref().unwrap()),
        crate::areas::ordering::emqx::facts::Stage::Restored
    );
}

#[test]
fn what_cannot_be_read_hides_no_other_finding() {
    let outputs = |workloads: &Workloads| {
        let report = report(workloads.facts());
        assert_eq!(unchecked_lines(&report)[0], "emqx/mq: forbidden");
        lines(&report)
    };
    let mut replicants = workloads(&one_set());
    found(&mut replicants.emqx_resources)[0].unread = Some(problem("forbidden"));
    assert_eq!(outputs(&replicants), ["error ordering/config-ahead emqx/mq manual"]);

    let no_pods = |objects: &[Value]| Workloads {
        pods: Reading::Unreadable(problem("forbidden")),
        ..workloads(objects)
    };
    assert_eq!(outputs(&no_pods(&one_set())), ["error ordering/config-refused emqx/mq manual"]);
    let restored = with_journal(one_set(), &with_acl(ACL_FOLDER));
    assert_eq!(outputs(&no_pods(&restored))[0], "error ordering/repair-unfinished emqx/mq manual");
}

#[test]
fn a_refusal_that_is_asked_for_alone_names_its_cause() {
    let only = Selection { only: vec!["ordering/config-refused".parse().unwrap()], ..Selection::default() };
    let report = report_for(workloads(&one_set()).facts(), &only);
    assert_eq!(report.findings[0].caused_by.as_ref().unwrap().code.name, "ordering/config-ahead");
}
