use serde_json::{Value, json};

use crate::areas::ordering::emqx::fixture::brokers;
use crate::areas::ordering::facts::{ConsulState, Facts, Program};
use crate::areas::ordering::fixture::*;
use crate::consul::quorum::Quorum;
use crate::inventory::certificates::fixture::{P256, Pair};
use crate::model::{Kind, Reading};

/// The fixtures are hours old, so a rollout that has not ended has stalled too.
const STALLED: &str = "warning rollout-stalled manual";

fn app(mounts: &[(&str, &str)]) -> Value {
    pod_spec("main", mounts)
}

fn with_env(variable: &Value) -> Value {
    json!({ "containers": [{ "name": "main", "env": [{ "name": "A", "valueFrom": variable }] }] })
}

fn settings(written: u64) -> Value {
    config_map("settings", &json!({ "a": "s3cret" }), written)
}

/// Pod 0 is of an earlier template, and pod 1 of the present one.
fn half_rolled(set: &Value, old_spec: &Value, old_state: &str) -> Vec<Value> {
    let mut objects = running(set, "Ready");
    objects[1] = pod(set, 0, "old", old_spec, old_state);
    objects
}

fn partitioned(set: &Value) -> Value {
    set.with(json!({ "spec": { "updateStrategy": { "rollingUpdate": { "partition": 1 } } } }))
}

fn just_changed(mut objects: Vec<Value>) -> Vec<Value> {
    objects[0]["metadata"]["managedFields"][0]["time"] = json!(ago(5));
    objects
}

fn servers(config: &Value, written: u64, mounts: &[(&str, &str)]) -> Vec<Value> {
    [running(&consul(&consul_spec(mounts)), "Ready"), vec![config_map("config", config, written)]].concat()
}

fn server_config(more: Value) -> Value {
    json!({ "server.json": json!({ "server": true, "acl_master_token": "s3cret" }).with(more).to_string() })
}

/// The facts after Consul has reported this many healthy voters.
fn asked(objects: &[Value], voters: usize, change: impl Fn(&mut ConsulState)) -> Facts {
    let mut facts = workloads(objects).facts();
    let Program::Consul(consul) = &mut found(&mut facts.sets)[0].program else { panic!("not Consul") };
    let names = (0..voters).map(|n| format!("consul-server-{n}")).collect();
    consul.quorum =
        Reading::Found(Quorum { is_healthy: true, failure_tolerance: 1, voters: names, ..Quorum::default() });
    change(consul);
    facts
}

fn healthy_quorum(objects: &[Value]) -> Vec<String> {
    brief(&report(asked(objects, 3, |_| {})))
}

#[test]
fn each_way_of_referring_to_what_is_gone_is_found_unless_it_is_optional() {
    for optional in [false, true] {
        let (gone, key) = (
            json!({ "name": "gone", "optional": optional }),
            json!({ "name": "settings", "key": "b", "optional": optional }),
        );
        let volume = |volume: Value| json!({ "volumes": [volume.with(json!({ "name": "v" }))], "containers": [{ "name": "main", "volumeMounts": [{ "name": "v", "mountPath": "/v" }] }] });
        let mut by_sub_path = volume(json!({ "configMap": { "name": "settings", "optional": optional } }));
        by_sub_path["containers"][0]["volumeMounts"][0]["subPath"] = json!("b");
        for spec in [
            volume(json!({ "configMap": gone })),
            volume(json!({ "secret": { "secretName": "gone", "optional": optional } })),
            volume(json!({ "projected": { "sources": [{ "secret": gone }] } })),
            volume(json!({ "configMap": key.with(json!({ "items": [{ "key": "b", "path": "b" }] })) })),
            by_sub_path,
            with_env(&json!({ "configMapKeyRef": key })),
            json!({ "initContainers": [{ "name": "init", "envFrom": [{ "secretRef": gone }] }], "containers": [{ "name": "main" }] }),
        ] {
            let expected = if optional { vec![] } else { vec!["warning reference-missing manual"] };
            assert_eq!(
                findings(&[running(&set("app", &spec, 1), "Ready"), vec![settings(2 * HOUR)]].concat()),
                expected,
                "{spec}"
            );
        }
    }
}

#[test]
fn a_missing_reference_is_graded_by_its_effect() {
    let spec = with_env(&json!({ "secretKeyRef": { "name": "gone", "key": "a" } }));
    let waiting = running(&set("app", &spec, 1), "CreateContainerConfigError");
    assert_eq!(findings(&waiting), ["error reference-missing manual"]);
    assert_eq!(findings(&just_changed(waiting.clone())), ["info reference-missing manual"]);
    assert_eq!(findings(&[set("app", &spec, 0)]), NONE);
    let mut unmounted = app(&[("gone", "/a")]);
    unmounted["containers"][0]["volumeMounts"] = json!([]);
    assert_eq!(findings(&running(&set("app", &unmounted, 1), "Ready")), ["info reference-missing manual"]);

    let mut forbidden = workloads(&waiting);
    forbidden.contents.insert(Kind::Secret.named("a", "gone"), Reading::Unreadable(problem("forbidden")));
    let report = report(forbidden.facts());
    assert_eq!(
        (lines(&report).len(), unchecked_lines(&report)),
        (1, vec!["statefulset/app: forbidden".to_owned()]),
        "only the stall is known"
    );
}

#[test]
fn a_broken_pod_of_a_reverted_template_is_evicted_only_for_a_sound_one() {
    let sound = set("app", &app(&[]), 2);
    let stuck = half_rolled(&sound, &app(&[]), "ImagePullBackOff");
    assert_eq!(findings(&just_changed(stuck.clone())), ["error rollout-stuck opt-in"]);
    let unmountable = half_rolled(&sound, &app(&[("gone", "/a")]), "ContainerCreating");
    assert_eq!(findings(&just_changed(unmountable)), ["error rollout-stuck opt-in"]);

    let unsound =
        half_rolled(&set("app", &app(&[("gone", "/a")]), 2), &app(&[("gone", "/a")]), "ImagePullBackOff");
    assert_eq!(findings(&unsound), ["error reference-missing manual", "error rollout-stuck manual"]);
    let mut both = stuck.clone();
    both[2] = pod(&sound, 1, "new", &app(&[]), "CrashLoopBackOff");
    assert_eq!(findings(&both), ["error rollout-stuck manual"]);

    let mut parallel = stuck;
    parallel[0]["spec"]["podManagementPolicy"] = json!("Parallel");
    assert_eq!(findings(&parallel), ["error rollout-stuck opt-in"]);
    assert_eq!(findings(&just_changed(parallel)), ["info rollout-stuck opt-in"]);
}

#[test]
fn a_rollout_in_progress_a_slow_start_and_a_lost_node_are_not_stuck() {
    let (spec, mounted) = (app(&[]), set("app", &app(&[("settings", "/a")]), 2));
    let mut rolling =
        [just_changed(half_rolled(&mounted, &spec, "Ready")), vec![settings(2 * HOUR)]].concat();
    rolling[2] = pod(&mounted, 1, "new", &spec, "ContainerCreating");
    assert_eq!(findings(&rolling), NONE);

    let plain = set("app", &spec, 2);
    assert_eq!(findings(&running(&plain, "CrashLoopBackOff")), ["error rollout-stalled manual"]);
    assert_eq!(
        findings(&just_changed(half_rolled(&plain, &spec, "ContainerCreating"))),
        ["info rollout-stuck opt-in"]
    );
    let mut lost = half_rolled(&plain, &spec, "Ready");
    lost[1]["status"]["conditions"] =
        json!([{ "type": "Ready", "status": "False" }, { "type": "ContainersReady", "status": "True" }]);
    assert_eq!(findings(&lost), [STALLED]);
    let mut unseen = half_rolled(&plain, &spec, "ImagePullBackOff");
    unseen[0]["metadata"]["generation"] = json!(2);
    assert_eq!(findings(&unseen), [STALLED]);
}

#[test]
fn a_server_that_is_not_ready_for_an_election_is_not_stuck() {
    let mut rolling = servers(&server_config(json!({})), 2 * HOUR, &[]);
    rolling[0]["spec"]["podManagementPolicy"] = json!("Parallel");
    rolling[1] = pod(&rolling[0], 0, "old", &consul_spec(&[]), "Ready");
    rolling[1]["status"]["conditions"][0]["status"] = json!("False");
    assert_eq!(findings(&rolling), ["error rollout-stuck manual"]);
    assert_eq!(findings(&just_changed(rolling.clone())), NONE);
    rolling.remove(3);
    assert_eq!(findings(&rolling), [STALLED], "the controller waits for the pod that it has just deleted");
}

#[test]
fn a_partition_or_on_delete_counts_only_while_it_holds_a_pod_back() {
    let spec = app(&[]);
    let (held, on_delete) = (
        partitioned(&set("app", &spec, 2)),
        set("app", &spec, 2).with(json!({ "spec": { "updateStrategy": { "type": "OnDelete" } } })),
    );
    assert_eq!(findings(&half_rolled(&held, &spec, "Ready")), ["warning partition-held opt-in"]);
    assert_eq!(findings(&just_changed(half_rolled(&held, &spec, "Ready"))), ["info partition-held opt-in"]);
    assert_eq!(findings(&half_rolled(&on_delete, &spec, "Ready")), ["info update-pending opt-in"]);
    assert_eq!(findings(&running(&held, "Ready")), NONE);
    assert_eq!(findings(&running(&on_delete, "Ready")), NONE);

    let with =
        |metadata: Value| findings(&half_rolled(&held.with(json!({ "metadata": metadata })), &spec, "Ready"));
    assert_eq!(
        with(json!({ "ownerReferences": [{ "kind": "Db", "controller": true }] })),
        ["info partition-held opt-in"]
    );
    assert_eq!(
        with(json!({ "labels": { "kustomize.toolkit.fluxcd.io/name": "a" } })),
        ["warning partition-held manual"]
    );
}

#[test]
fn a_mount_that_old_pods_lack_is_an_error_once_their_config_names_a_file_in_it() {
    let (old, new) = (app(&[("main", "/etc/app")]), app(&[("main", "/etc/app"), ("settings", "/etc/more")]));
    let with = |text: &str, written| {
        [
            half_rolled(&set("app", &new, 2), &old, "Ready"),
            vec![settings(2 * HOUR), config_map("main", &json!({ "app.conf": text }), written)],
        ]
        .concat()
    };
    assert_eq!(findings(&with("include /etc/more/a", 600)), ["error mount-pending manual", STALLED]);
    assert_eq!(findings(&just_changed(with("include /etc/more/a", 5))), ["info mount-pending manual"]);
    assert_eq!(
        findings(&with("include /etc/more/a", 2 * HOUR)),
        ["info mount-pending manual", STALLED],
        "the pod started with it"
    );
    assert_eq!(findings(&with("other", 600)), ["info mount-pending manual", STALLED]);
}

#[test]
fn newer_config_matters_where_nothing_is_known_to_take_it_in() {
    let by_env = set("app", &with_env(&json!({ "configMapKeyRef": { "name": "settings", "key": "a" } })), 2);
    let with = |set: &Value, map| findings(&[running(set, "Ready"), vec![map]].concat());
    assert_eq!(with(&by_env, settings(600)), ["info config-stale opt-in"]);
    assert_eq!(with(&by_env, settings(2 * HOUR)), NONE);
    let mounting = set("app", &app(&[("settings", "/a")]), 2);
    assert_eq!(with(&mounting, settings(600)), ["info config-stale manual"]);
    let summed =
        json!({ "spec": { "template": { "metadata": { "annotations": { "checksum/config": "a" } } } } });
    assert_eq!(with(&mounting.with(summed), settings(600)), NONE);
    assert_eq!(
        with(
            &by_env.with(json!({ "metadata": { "annotations": { "reloader.stakater.com/auto": "true" } } })),
            settings(600)
        ),
        NONE
    );
    let label = json!({ "metadata": { "managedFields": [{ "manager": "kubectl-label", "time": ago(5), "fieldsV1": { "f:metadata": {} } }] } });
    assert_eq!(with(&by_env, settings(2 * HOUR).with(label)), NONE);

    let mut skewed = [running(&by_env, "Ready"), vec![settings(HOUR + 30)]].concat();
    skewed[1]["status"]["containerStatuses"][0]["state"]["running"]["startedAt"] = json!(ago(HOUR + 60));
    assert_eq!(findings(&skewed), NONE);
}

#[test]
fn the_config_that_emqx_operator_pushes_is_never_stale() {
    let with = |name: &str| {
        let mut objects = brokers("core", "old", &[(name, "/opt/emqx/etc/emqx.conf")], "Ready");
        objects[0]["spec"]["template"]["spec"]["containers"][0]["volumeMounts"][0]["subPath"] = json!("a");
        findings(&[objects, vec![config_map(name, &json!({ "a": "" }), 600)]].concat())
    };
    assert_eq!(with("mq-configs"), NONE);
    assert_eq!(with("other"), ["warning config-stale opt-in"]);
}

#[test]
fn consul_files_are_found_in_json_hcl_flags_and_variables() {
    let missing = ["error file-missing manual"];
    let with = |config: Value| findings(&servers(&config, 2 * HOUR, &[]));
    assert_eq!(with(server_config(json!({ "ca_file": "/consul/tls/ca/tls.crt" }))), missing);
    assert_eq!(
        with(json!({ "a.hcl": "tls { defaults { ca_path = \"/consul/userconfig/cas\" } }" })),
        missing
    );
    assert_eq!(with(server_config(json!({ "key_file": "/consul/config/absent.pem" }))), missing);
    assert_eq!(
        with(server_config(json!({ "ca_file": "/vault/secrets/ca.crt", "log_file": "/consul/tls/log" }))),
        NONE
    );
    assert_eq!(
        with(
            json!({ "a.json": r#"{"ca_file": "/consul/tls/a"}"#, "b.hcl": "ca_file = \"/consul/config/ca\"", "ca": Pair::root(P256).certificate })
        ),
        NONE
    );
    assert_eq!(with(json!({ "notes.txt": "ca_file = \"/consul/tls/a\"" })), NONE);

    let started = |more: Value| {
        let mut spec = consul_spec(&[("settings", "/consul/license")]);
        spec["containers"][0] = spec["containers"][0].with(more);
        findings(
            &[
                running(&consul(&spec), "Ready"),
                vec![config_map("config", &json!({}), 2 * HOUR), settings(2 * HOUR)],
            ]
            .concat(),
        )
    };
    let licence = |path: &str| json!({ "env": [{ "name": "CONSUL_LICENSE_PATH", "value": path }] });
    assert_eq!(started(json!({ "args": ["-config-dir=/consul/userconfig/more"] })), missing);
    assert_eq!(started(json!({ "args": ["-hcl", "cert_file = \"/consul/tls/a\""] })), missing);
    assert_eq!(started(json!({ "args": ["-hcl", "cert_file = \"/consul/tls/${NAME}\""] })), NONE);
    assert_eq!(started(licence("/consul/license/b")), missing);
    assert_eq!(started(licence("/consul/license/a")), NONE);
}

#[test]
fn a_file_whose_secret_is_gone_is_one_finding_and_old_servers_count_too() {
    let (config, licence) = (
        server_config(json!({ "license_path": "/consul/userconfig/licence/a" })),
        [("settings", "/consul/userconfig/licence")],
    );
    assert_eq!(findings(&servers(&config, 2 * HOUR, &licence)), ["warning reference-missing manual"]);
    let mut objects = [servers(&config, 2 * HOUR, &licence), vec![settings(2 * HOUR)]].concat();
    assert_eq!(findings(&objects), NONE);
    objects[1] = pod(&objects[0], 0, "old", &consul_spec(&[]), "Ready");
    assert_eq!(findings(&objects), ["error file-missing manual"]);
}

#[test]
fn consul_is_restarted_only_with_a_margin_and_a_config_that_boots() {
    let stale = servers(&server_config(json!({})), 600, &[]);
    assert_eq!(healthy_quorum(&stale), ["warning config-stale opt-in"]);
    assert_eq!(
        brief(&report(asked(&stale, 2, |_| {}))),
        ["warning config-stale manual", "warning quorum-margin-missing manual"]
    );
    assert_eq!(
        brief(&report(asked(&stale, 3, |consul| consul.quorum = Reading::Unreadable(problem("denied"))))),
        ["warning config-stale manual"]
    );
    let unbootable = servers(&server_config(json!({ "ca_file": "/consul/tls/a" })), 600, &[]);
    assert_eq!(healthy_quorum(&unbootable), ["error file-missing manual", "warning config-stale manual"]);
    let garbled =
        report(asked(&servers(&json!({ "a.json": "{\"encrypt\": \"s3cret\"" }), 600, &[]), 3, |_| {}));
    assert!(garbled.findings.iter().all(|finding| finding.repair.as_ref().unwrap().action().is_none()));
    assert_eq!(garbled.unchecked.len(), 1);

    let mut lone = stale;
    lone[0]["spec"]["replicas"] = json!(1);
    lone.drain(2..4);
    assert_eq!(brief(&report(asked(&lone, 1, |_| {}))), ["warning config-stale manual"]);
}

#[test]
fn a_reload_or_a_new_certificate_is_no_warning() {
    let reloaded =
        |consul: &mut ConsulState| consul.reloaded = (0..3).map(|n| format!("consul-server-{n}")).collect();
    assert_eq!(
        brief(&report(asked(&servers(&server_config(json!({})), 600, &[]), 3, reloaded))),
        ["info config-stale opt-in"]
    );
    let reloadable = servers(&json!({ "a.hcl": "log_level = \"debug\"" }), 600, &[]);
    assert_eq!(healthy_quorum(&reloadable), ["info config-stale manual"]);
    assert_eq!(brief(&report(asked(&reloadable, 3, reloaded))), NONE);

    let config = server_config(json!({ "cert_file": "/consul/tls/server/a" }));
    let renewed =
        [servers(&config, 2 * HOUR, &[("settings", "/consul/tls/server")]), vec![settings(600)]].concat();
    assert_eq!(healthy_quorum(&renewed), ["info certificate-stale opt-in"]);
}

#[test]
fn a_partition_leaves_out_the_init_job_only_where_the_chart_manages_the_acls() {
    let with = |file: &str| {
        let mut objects = servers(&json!({ file: "{}" }), 2 * HOUR, &[]);
        objects[0] = partitioned(&objects[0]);
        objects
    };
    assert_eq!(findings(&with("acl-config.json")), ["warning acl-init-omitted manual"]);
    assert_eq!(findings(&just_changed(with("acl-config.json"))), ["info acl-init-omitted manual"]);
    assert_eq!(findings(&with("own-acls.json")), NONE);
}
