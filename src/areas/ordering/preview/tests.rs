use std::rc::Rc;

use futures::FutureExt;
use serde_json::{Value, json};

use super::Baseline;
use crate::areas::ALL;
use crate::areas::ordering::emqx::fixture::*;
use crate::areas::ordering::emqx::resource::ACCEPTED;
use crate::areas::ordering::fixture::*;
use crate::audit::{Findings, Preview, PreviewBase, Report, Selection, preview, report_of};
use crate::documents::{self, Manifest};

const MOUNT: &[(&str, &str)] = &[("acl", ACL_FOLDER)];

fn manifests(objects: &[Value]) -> Vec<Rc<Manifest>> {
    let texts: Vec<String> = objects.iter().map(|object| format!("{object:#}")).collect();
    documents::parse("new.json", &texts.join("\n")).unwrap().into_iter().map(Rc::new).collect()
}

fn compared(base: &[Value], new: &[Value]) -> Report {
    let apply = Preview { manifests: manifests(new), base: PreviewBase::Manifests(manifests(base)) };
    let report = preview(ALL, &apply, &Selection::default()).now_or_never().unwrap().unwrap();
    assert!(!json!(crate::render::audit_json(&report)).to_string().contains("s3cret"));
    report
}

fn offline(base: &[Value], new: &[Value]) -> Vec<String> {
    brief(&compared(base, new))
}

fn resource(config: &str, mounts: &[(&str, &str)]) -> Value {
    json!({ "kind": "EMQX", "metadata": { "name": "mq" }, "spec": { "config": { "data": config }, "coreTemplate": node_template(mounts) } })
}

#[test]
fn a_mount_and_its_config_at_once_are_refused_and_each_step_of_the_safe_order_passes() {
    let acl = with_acl(ACL_FOLDER);
    let steps = [
        vec![resource(PLAIN, &[])],
        vec![resource(PLAIN, MOUNT), acl_map("acl")],
        vec![resource(&acl, MOUNT), acl_map("acl")],
    ];
    let at_once = compared(&steps[0], &steps[2]);
    assert_eq!(brief(&at_once), ["error config-ahead manual"]);
    assert_eq!(at_once.findings[0].location.as_ref().unwrap().to_string(), "new.json:8");
    assert_eq!(offline(&steps[2], &steps[0]), ["error config-behind manual"]);
    for (from, to) in [(0, 1), (1, 2), (2, 2), (2, 1)] {
        assert_eq!(offline(&steps[from], &steps[to]), NONE, "{from} to {to}");
    }
    assert_eq!(offline(&[], &steps[2]), NONE, "a new resource is safe in one step");
}

#[test]
fn a_secret_in_neither_render_is_made_elsewhere_and_a_config_map_may_be() {
    let with_secret = |config: &str| {
        let mut object = resource(config, MOUNT);
        object["spec"]["coreTemplate"]["spec"]["extraVolumes"] =
            json!([{ "name": "acl", "secret": { "secretName": "acl" } }]);
        [object]
    };
    let plain = [resource(PLAIN, &[])];
    assert_eq!(offline(&plain, &with_secret(PLAIN)), NONE);
    assert_eq!(offline(&plain, &with_secret(&with_acl(ACL_FOLDER))), ["error config-ahead manual"]);
    assert_eq!(offline(&plain, &[resource(PLAIN, MOUNT)]), ["warning reference-missing manual"]);
    assert_eq!(
        offline(&[resource(PLAIN, MOUNT), acl_map("acl")], &[resource(PLAIN, MOUNT)]),
        ["error reference-missing manual"]
    );
}

#[test]
fn only_what_the_change_brings_in_fails_it() {
    let servers = |config: Value| {
        [
            consul(&consul_spec(&[("elsewhere", "/a")])),
            config_map("config", &json!({ "a.json": config.to_string() }), 0),
        ]
    };
    let broken = servers(json!({ "ca_file": "/consul/tls/a" }));
    assert_eq!(offline(&broken, &broken), NONE);
    let worse =
        compared(&broken, &servers(json!({ "ca_file": "/consul/tls/a", "key_file": "/consul/tls/b" })));
    assert_eq!(brief(&worse), ["error file-missing manual", "warning config-stale manual"]);
    assert_eq!(worse.findings[0].evidence, ["key_file names /consul/tls/b, but nothing is mounted there"]);

    let garbled = [resource("a { b = s3cret", &[])];
    assert_eq!(offline(&garbled, &garbled), NONE);
    for base in [PLAIN, "include \"a\""] {
        assert_eq!(compared(&[resource(base, &[])], &garbled).unchecked.len(), 1);
    }
}

#[test]
fn an_emqx_manifest_own_slips_are_named() {
    let plain = [resource(PLAIN, &[])];
    let mut no_volume = resource(PLAIN, MOUNT);
    no_volume["spec"]["coreTemplate"]["spec"]["extraVolumes"] = json!([]);
    assert_eq!(offline(&plain, &[no_volume]), ["error volume-missing manual"]);
    let cores_only = resource(&with_acl(ACL_FOLDER), MOUNT)
        .with(json!({ "spec": { "replicantTemplate": { "spec": { "replicas": 2 } } } }));
    assert_eq!(offline(&[], &[cores_only, acl_map("acl")]), ["error file-missing manual"]);
    let exported = plain[0].with(json!({ "metadata": { "annotations": { ACCEPTED: "a = s3cret" } } }));
    assert_eq!(offline(&plain, &[exported]), ["error annotation-exported manual"]);
    let first = |text: &str| {
        [json!({ "kind": "EMQX", "metadata": { "name": "mq" }, "spec": { "bootstrapConfig": text } })]
    };
    assert_eq!(offline(&first("a = 1"), &first("a = 2")), ["error field-immutable manual"]);
}

#[test]
fn a_stateful_set_old_pods_are_thought_of() {
    let main = |text: &str| config_map("main", &json!({ "app.conf": text }), 0);
    let plain = set("app", &pod_spec("main", &[("main", "/etc/app")]), 2);
    let mounted = set("app", &pod_spec("main", &[("main", "/etc/app"), ("acl", "/etc/acl")]), 2);
    let (before, naming) = ([plain.clone(), main("")], main("include /etc/acl/acl.conf"));
    assert_eq!(
        offline(&before, &[mounted.clone(), naming.clone(), acl_map("acl")]),
        ["warning config-ahead manual"]
    );
    assert_eq!(offline(&before, &[mounted.clone(), main(""), acl_map("acl")]), NONE);
    assert_eq!(
        offline(&[plain.clone(), naming.clone()], &[mounted.clone(), naming.clone(), acl_map("acl")]),
        NONE
    );
    assert_eq!(
        offline(&[mounted.clone(), main(""), acl_map("acl")], &before),
        ["warning reference-missing manual"]
    );

    let held = mounted.with(json!({ "spec": { "updateStrategy": { "rollingUpdate": { "partition": 1 } } } }));
    assert_eq!(
        offline(&before, &[held, naming, acl_map("acl")]),
        ["error config-ahead manual", "warning partition-held manual"]
    );
    let renamed = |service: &str| [plain.with(json!({ "spec": { "serviceName": service } })), main("")];
    assert_eq!(offline(&renamed("a"), &renamed("b")), ["error field-immutable manual"]);
}

#[test]
fn over_a_cluster_a_fault_that_stays_is_told_and_one_that_the_apply_ends_is_not() {
    let live = |objects: &[Value], new: &[Value]| {
        let baseline = Baseline { workloads: workloads(objects), objects: [].into(), is_offline: false };
        let mut out = Findings::new("lab");
        out.begin("ordering");
        super::judge(
            &baseline,
            &Rc::new(super::Objects::of(&manifests(new), "a").unwrap().whole().unwrap()),
            &mut out,
        );
        brief(&report_of(ALL, out, &Selection::default()))
    };
    let acl = with_acl(ACL_FOLDER);
    let stalled =
        [vec![emqx(&acl, PLAIN, MOUNT), acl_map("acl")], brokers("core", "old", &[], "Ready")].concat();
    assert_eq!(live(&stalled, &[resource(&acl, MOUNT)]), ["error config-ahead manual"]);
    assert_eq!(live(&stalled, &[resource(PLAIN, MOUNT)]), NONE);

    let latent = running(&set("app", &pod_spec("main", &[("acl", "/a")]), 1), "Ready");
    assert_eq!(live(&latent, &latent[..1]), ["error reference-missing manual"]);
    assert_eq!(live(&latent, &[acl_map("acl")]), NONE);
}

#[test]
fn a_driver_volume_counts_as_the_mount_and_a_renamed_config_map_as_the_same_one() {
    let (acl, plain) = (with_acl(ACL_FOLDER), [resource(PLAIN, &[])]);
    let mut by_driver = resource(&acl, MOUNT);
    by_driver["spec"]["coreTemplate"]["spec"]["extraVolumes"] =
        json!([{ "name": "acl", "csi": { "driver": "vault" } }]);
    let by_driver = [by_driver];
    assert_eq!(offline(&plain, &by_driver), ["error config-ahead manual"]);
    assert_eq!(offline(&by_driver, &plain), ["error config-behind manual"]);
    assert_eq!(offline(&by_driver, &by_driver), NONE);

    let renamed = [resource(&format!("{acl}a = 1"), &[("acl-2", ACL_FOLDER)]), acl_map("acl-2")];
    assert_eq!(
        offline(&[resource(&acl, MOUNT), acl_map("acl")], &renamed),
        ["warning reference-missing manual"]
    );
}

#[test]
fn an_emptied_config_map_is_a_fault_and_a_secret_that_a_controller_takes_over_is_not() {
    let using = resource(&with_acl(ACL_FOLDER), MOUNT);
    let emptied = [using.clone(), config_map("acl", &Value::Null, 0)];
    assert_eq!(offline(&[using, acl_map("acl")], &emptied), ["error file-missing manual"]);
    assert_eq!(offline(&emptied, &emptied), NONE);

    let app = set(
        "app",
        &json!({ "containers": [{ "name": "main", "envFrom": [{ "secretRef": { "name": "t" } }] }] }),
        1,
    );
    let secret = |kind: &str| {
        [app.clone(), json!({ "kind": kind, "metadata": { "name": "t" }, "data": { "a": "czNj\ncmV0\n" } })]
    };
    assert_eq!(offline(&secret("Secret"), &secret("ExternalSecret")), NONE);
}

#[test]
fn a_claim_may_be_spelt_anew_but_not_resized() {
    let sized = |size: &str| {
        let claim = json!({ "metadata": { "name": "data" }, "spec": { "resources": { "requests": { "storage": size } } } });
        [set("app", &pod_spec("main", &[]), 1).with(json!({ "spec": { "volumeClaimTemplates": [claim] } }))]
    };
    assert_eq!(offline(&sized("1.5Gi"), &sized("1536Mi")), NONE);
    assert_eq!(offline(&sized("1Gi"), &sized("1G")), ["error field-immutable manual"]);
}

#[test]
fn a_change_that_consul_could_not_load_fails_and_one_that_it_would_ignore_is_told() {
    let with = |text: &str| [consul(&consul_spec(&[])), config_map("config", &json!({ "a.json": text }), 0)];
    let (sound, garbled) = (with("{}"), with(r#"{"log_level": "s3cret",}"#));
    assert_eq!(offline(&sound, &garbled), ["error restart-would-fail manual"]);
    assert_eq!(offline(&garbled, &garbled), NONE);
    let mut autopilot = compared(&sound, &with(r#"{"autopilot": {"min_quorum": 3}}"#));
    assert!(autopilot.findings.remove(0).repair.unwrap().summary.contains("a restart would not apply it"));
}

#[test]
fn a_path_that_the_old_version_provided_is_missed_by_any_program() {
    let version = |key: &str, mounts: &[(&str, &str)], text: &str| {
        [
            set("app", &pod_spec("main", &[&[("main", "/etc/app")], mounts].concat()), 1),
            config_map("main", &json!({ "app.conf": text }), 0),
            config_map("tls", &json!({ key: "s3cret" }), 0),
        ]
    };
    let (mount, naming) = (&[("tls", "/tls")], "cert /tls/tls.crt");
    let old = version("tls.crt", mount, naming);
    let worst = |new: &[Value]| offline(&old, new).into_iter().find(|line| line.contains("file-missing"));
    assert_eq!(worst(&version("server.crt", mount, naming)).unwrap(), "error file-missing manual");
    assert_eq!(worst(&version("tls.crt", &[], naming)).unwrap(), "warning file-missing manual");
    assert_eq!(worst(&version("server.crt", mount, "cert /tls/server.crt")), None);
    assert_eq!(worst(&version("tls.crt", &[], "# cert /tls/tls.crt")), None);

    let mut unmounted = version("tls.crt", mount, naming);
    unmounted[0]["spec"]["template"]["spec"]["containers"][0]["volumeMounts"].as_array_mut().unwrap().pop();
    assert_eq!(offline(&[], &unmounted), ["warning file-missing manual"]);
    assert_eq!(offline(&unmounted, &unmounted), NONE);
}

#[test]
fn a_variable_or_an_argument_names_a_path_too() {
    for naming in
        [json!({ "args": ["--cert=/tls/a.crt"] }), json!({ "env": [{ "name": "C", "value": "/tls/a.crt" }] })]
    {
        let version = |key: &str| {
            let mut spec = pod_spec("main", &[("tls", "/tls")]);
            spec["containers"][0] = spec["containers"][0].with(naming.clone());
            [set("app", &spec, 1), config_map("tls", &json!({ key: "x" }), 0)]
        };
        assert_eq!(offline(&version("a.crt"), &version("b.crt"))[0], "error file-missing manual");
    }
}

fn with_secret_at(container: &Value, path: &str) -> Value {
    let container = container.with(json!({ "volumeMounts": [{ "name": "tls", "mountPath": path }] }));
    let volume = json!({ "name": "tls", "secret": { "secretName": "db-tls" } });
    set("app", &json!({ "containers": [container], "volumes": [volume] }), 1)
}

#[test]
fn a_mount_may_run_behind_its_config_though_its_secret_is_made_elsewhere() {
    let main = |text: &str| config_map("main", &json!({ "app.conf": text }), 0);
    let plain = pod_spec("main", &[("main", "/etc/app")]);
    let mut mounted = with_secret_at(&plain["containers"][0], "/tls");
    mounted["spec"]["template"]["spec"]["volumes"].as_array_mut().unwrap().push(plain["volumes"][0].clone());
    let old = [set("app", &plain, 1), main("")];
    assert_eq!(offline(&old, &[mounted.clone(), main("cert /tls/tls.crt")]), ["warning config-ahead manual"]);
    assert_eq!(offline(&old, &[mounted, main("")]), NONE);
}

#[test]
fn the_variables_of_emqx_with_no_operator_name_files() {
    let version = |image: &str, key: &str| {
        let variable =
            json!({ "name": "EMQX_LISTENERS__SSL__DEFAULT__SSL_OPTIONS__CERTFILE", "value": "/ssl/tls.crt" });
        [
            with_secret_at(&json!({ "name": "main", "image": image, "env": [variable] }), "/ssl"),
            json!({ "kind": "Secret", "metadata": { "name": "db-tls" }, "stringData": { key: "s3cret" } }),
        ]
    };
    assert_eq!(offline(&[], &version("emqx/emqx:5.8.0", "other.crt")), ["error file-missing manual"]);
    assert_eq!(offline(&[], &version("emqx/emqx:5.8.0", "tls.crt")), NONE);
    assert_eq!(offline(&[], &version("emqx-exporter:1", "other.crt")), NONE);
    let mut with_agent = version("emqx/emqx:5.8.0", "other.crt");
    let containers = with_agent[0]["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap();
    containers.push(json!({ "name": "consul" }));
    assert_eq!(offline(&[], &with_agent), ["error file-missing manual"]);
}

#[test]
fn a_secret_that_the_apply_itself_makes_is_not_missing_from_an_empty_namespace() {
    let variable = json!({ "name": "A", "valueFrom": { "secretKeyRef": { "name": "db-tls", "key": "a" } } });
    let app = set("app", &json!({ "containers": [{ "name": "main", "env": [variable] }] }), 1);
    let beside = |kind: &str, name: &str, more: Value| {
        let maker = json!({ "kind": kind, "metadata": { "name": name } }).with(more);
        let mut workloads = workloads(&[]);
        workloads
            .contents
            .insert(crate::model::Kind::Secret.named("a", "db-tls"), crate::model::Reading::Absent);
        let apply = super::Objects::of(&manifests(&[app.clone(), maker]), "a").unwrap().whole().unwrap();
        let mut out = Findings::new("lab");
        out.begin("ordering");
        super::judge(
            &Baseline { workloads, objects: [].into(), is_offline: false },
            &Rc::new(apply),
            &mut out,
        );
        brief(&report_of(ALL, out, &Selection::default())).join(", ")
    };
    let job = |hook: &str, argument: &str| {
        let pod = json!({ "spec": { "containers": [{ "args": [argument] }] } });
        json!({ "metadata": { "annotations": { "helm.sh/hook": hook } }, "spec": { "template": pod } })
    };
    let external = |key: &str| json!({ "spec": { "data": [{ "secretKey": key }] } });
    let missing = "error reference-missing manual";
    for (kind, name, more, expected) in [
        ("Certificate", "c", json!({ "spec": { "secretName": "db-tls" } }), ""),
        ("Certificate", "c", json!({ "spec": { "secretName": "other" } }), missing),
        ("ExternalSecret", "db-tls", external("a"), ""),
        ("ExternalSecret", "db-tls", external("b"), missing),
        (
            "ExternalSecret",
            "db-tls",
            external("b").with(json!({ "spec": { "dataFrom": [{ "extract": 1 }] } })),
            "",
        ),
        ("SealedSecret", "db-tls", json!({ "spec": { "encryptedData": { "a": "x" } } }), ""),
        ("SealedSecret", "db-tls", json!({ "spec": { "encryptedData": { "b": "x" } } }), missing),
        ("Job", "j", job("pre-install,pre-upgrade", "--secret=db-tls"), ""),
        ("Job", "j", job("pre-install", "generate"), "warning reference-missing manual"),
        ("Job", "j", job("test", "--secret=db-tls"), missing),
    ] {
        assert_eq!(beside(kind, name, more.clone()), expected, "{kind} {more}");
    }
}

#[test]
fn an_empty_label_matches_its_selector() {
    let version = |replicas: usize, labels: Value| {
        let spec = json!({
            "replicas": replicas, "selector": { "matchLabels": { "app": "a", "tier": "" } },
            "template": { "metadata": { "labels": labels } },
        });
        [
            json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "web" }, "spec": spec }),
        ]
    };
    let both = json!({ "app": "a", "tier": "" });
    let old = version(1, both.clone());
    assert_eq!(offline(&old, &version(2, both)), NONE);
    assert_eq!(offline(&old, &version(2, json!({ "app": "a" }))), ["error field-immutable manual"]);
}

#[test]
fn a_field_that_is_dropped_or_added_is_changed_unless_it_is_the_default() {
    let version = |more: Value| {
        let labels = json!({ "app": "a", "tier": "b" });
        let spec = json!({ "selector": { "matchLabels": { "app": "a" } }, "template": { "metadata": { "labels": labels } } });
        [set("app", &pod_spec("main", &[]), 1).with(json!({ "spec": spec.with(more) }))]
    };
    let claim = |spec: Value| {
        version(json!({ "volumeClaimTemplates": [{ "metadata": { "name": "d" }, "spec": spec }] }))
    };
    for (one, other, is_refused) in [
        (version(json!({})), version(json!({ "selector": { "matchLabels": { "tier": "b" } } })), true),
        (version(json!({})), version(json!({ "podManagementPolicy": "Parallel" })), true),
        (version(json!({})), version(json!({ "podManagementPolicy": "OrderedReady" })), false),
        (claim(json!({})), claim(json!({ "storageClassName": "fast" })), true),
        (claim(json!({})), claim(json!({ "storageClassName": "" })), true),
        (claim(json!({})), claim(json!({ "volumeMode": "Filesystem" })), false),
    ] {
        let expected = Vec::from_iter(is_refused.then_some("error field-immutable manual"));
        assert_eq!(offline(&one, &other), expected);
        assert_eq!(offline(&other, &one), expected);
    }
}

#[test]
fn a_partition_on_a_first_install_omits_the_init_job() {
    let servers = |partition: u8| {
        let config = json!({ "acl-config.json": r#"{"acl": {"enabled": true}}"# });
        let strategy =
            json!({ "spec": { "updateStrategy": { "rollingUpdate": { "partition": partition } } } });
        [consul(&consul_spec(&[])).with(strategy), config_map("config", &config, 0)]
    };
    assert_eq!(offline(&[], &servers(1)), ["warning acl-init-omitted manual"]);
    assert_eq!(offline(&[], &servers(0)), NONE);
}

fn with_claims(name: &str, replicas: usize, policy: &Value) -> Value {
    let password =
        json!({ "name": "PASSWORD", "valueFrom": { "secretKeyRef": { "name": "db", "key": "a" } } });
    let pod = json!({ "containers": [{ "name": "main", "env": [password], "volumeMounts": [{ "name": "data", "mountPath": "/data" }] }] });
    let claims = json!({ "volumeClaimTemplates": [{ "metadata": { "name": "data" } }], "persistentVolumeClaimRetentionPolicy": policy });
    set(name, &pod, replicas).with(json!({ "spec": claims }))
}

#[test]
fn a_change_that_leaves_deletes_or_locks_out_the_data_is_a_warning() {
    let (keeping, deleting) = (json!({}), json!({ "whenDeleted": "Delete", "whenScaled": "Delete" }));
    let secret = |password, other| json!({ "kind": "Secret", "metadata": { "name": "db", "namespace": "a" }, "stringData": { "a": password, "tls.key": other } });
    let claim = json!({ "kind": "PersistentVolumeClaim", "metadata": { "name": "files", "namespace": "a" } });
    let db = with_claims("db", 2, &keeping);
    for (old, new, expected) in [
        (vec![db.clone()], vec![with_claims("db2", 2, &keeping)], &["warning claims-left manual"][..]),
        (vec![db.clone()], vec![db.clone(), with_claims("db2", 2, &keeping)], &[]),
        (vec![db.clone()], vec![with_claims("db", 1, &keeping)], &[]),
        (
            vec![with_claims("db", 2, &deleting)],
            vec![with_claims("db", 1, &deleting)],
            &["warning data-deleted manual"],
        ),
        (vec![db.clone(), claim], vec![db.clone()], &["warning data-deleted manual"]),
        (
            vec![db.clone(), secret("s3cret", "a")],
            vec![db.clone(), secret("s3cret2", "a")],
            &["warning password-changed manual"],
        ),
        (
            vec![db.clone(), secret("s3cret", "a")],
            vec![db.clone(), secret("s3cret", "b")],
            &["info config-stale manual"],
        ),
    ] {
        assert_eq!(offline(&old, &new), expected, "{new:?}");
    }
}

#[test]
fn a_changed_job_is_excused_where_it_will_be_gone() {
    let job = |name: &str, command: &str, more: Value| {
        let template =
            json!({ "spec": { "containers": [{ "name": "main", "command": ["sh", "-c", command] }] } });
        json!({ "kind": "Job", "metadata": { "name": name }, "spec": { "template": template } }).with(more)
    };
    let hook = |phase: &str| json!({ "metadata": { "annotations": { "helm.sh/hook": phase } } });
    let of = |more: Value, beside: &[Value]| {
        let [old, new] = ["a", "b"].map(|command| [&[job("init", command, more.clone())], beside].concat());
        offline(&old, &new)
    };
    assert_eq!(
        of(json!({}), &[job("other", "echo init", hook("pre-upgrade"))]),
        ["warning field-immutable manual"]
    );
    assert_eq!(of(hook("post-install"), &[]), NONE);
    assert_eq!(of(json!({ "spec": { "ttlSecondsAfterFinished": 0 } }), &[]), NONE);
    assert_eq!(of(json!({}), &[job("before", "kubectl delete job/init", hook("pre-upgrade"))]), NONE);
    assert_eq!(
        of(json!({}), &[job("after", "tool delete-completed-job init", hook("post-install,post-upgrade"))]),
        NONE
    );
}
