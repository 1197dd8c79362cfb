//! `ordering/field-immutable` against the real API server, on seeded random changes of every field of a StatefulSet, and of the other kinds.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::{Namespace, User, feed};

const CASES: usize = 400;

/// Each field's path below `spec`, and its spellings. Null leaves the field out.
fn fields() -> Vec<(&'static str, Value)> {
    let (app, selecting) = (json!({ "app": "a" }), json!([{ "key": "app", "operator": "Exists" }]));
    let second = json!({ "metadata": { "name": "logs" }, "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } } });
    vec![
        ("selector/matchLabels", json!([app, { "app": "a", "tier": "b" }, { "tier": "b" }])),
        ("selector/matchExpressions", json!([null, [], selecting])),
        ("serviceName", json!([null, "", "a", "b"])),
        ("podManagementPolicy", json!([null, "OrderedReady", "Parallel"])),
        ("minReadySeconds", json!([null, 5])),
        ("revisionHistoryLimit", json!([null, 10, 3])),
        ("ordinals", json!([null, { "start": 1 }])),
        ("updateStrategy", json!([null, { "type": "OnDelete" }, { "rollingUpdate": { "partition": 0 } }])),
        ("persistentVolumeClaimRetentionPolicy", json!([null, { "whenDeleted": "Delete" }])),
        ("template/metadata/annotations", json!([null, app])),
        ("volumeClaimTemplates/0/apiVersion", json!([null, "v1"])),
        ("volumeClaimTemplates/0/kind", json!([null, "PersistentVolumeClaim"])),
        ("volumeClaimTemplates/0/status", json!([null, {}, { "phase": "Pending" }])),
        ("volumeClaimTemplates/0/metadata/name", json!(["data", "other"])),
        ("volumeClaimTemplates/0/metadata/labels", json!([null, {}, app, { "app": "" }])),
        ("volumeClaimTemplates/0/metadata/annotations", json!([null, {}, app])),
        (
            "volumeClaimTemplates/0/spec/accessModes",
            json!([["ReadWriteOnce"], ["ReadWriteOnce", "ReadOnlyMany"], ["ReadOnlyMany", "ReadWriteOnce"]]),
        ),
        (
            "volumeClaimTemplates/0/spec/resources/requests/storage",
            json!(["1Gi", "1024Mi", 1_073_741_824, "1G", "1e9", "1.5Gi", "1536Mi"]),
        ),
        (
            "volumeClaimTemplates/0/spec/resources/limits",
            json!([null, {}, { "storage": "2Gi" }, { "storage": "2048Mi" }]),
        ),
        ("volumeClaimTemplates/0/spec/storageClassName", json!([null, "", "fast", "slow"])),
        ("volumeClaimTemplates/0/spec/volumeAttributesClassName", json!([null, "gold"])),
        ("volumeClaimTemplates/0/spec/volumeMode", json!([null, "Filesystem", "Block"])),
        ("volumeClaimTemplates/0/spec/volumeName", json!([null, "", "a"])),
        ("volumeClaimTemplates/0/spec/selector", json!([null, {}, { "matchLabels": app }])),
        (
            "volumeClaimTemplates/0/spec/dataSource",
            json!([null, { "kind": "PersistentVolumeClaim", "name": "a" }]),
        ),
        ("volumeClaimTemplates/1", json!([null, second])),
    ]
}

fn put(object: &mut Value, path: &str, value: &Value) {
    let place = path.split('/').fold(object, |parent, key| match key.parse::<usize>() {
        Ok(index) => &mut parent[index],
        Err(_) => &mut parent[key],
    });
    value.clone_into(place);
}

fn set(name: &str, choices: &[Value]) -> Value {
    let pod = json!({ "containers": [{ "name": "main", "image": "lab/busybox:1" }] });
    let template = json!({ "metadata": { "labels": { "app": "a", "tier": "b" } }, "spec": pod });
    let mut spec = json!({ "replicas": 0, "template": template, "volumeClaimTemplates": [null, null] });
    for ((path, _), value) in fields().iter().zip(choices).filter(|(_, value)| !value.is_null()) {
        put(&mut spec, path, value);
    }
    spec["volumeClaimTemplates"].as_array_mut().unwrap().retain(|claim| !claim.is_null());
    json!({ "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": { "name": name }, "spec": spec })
}

#[test]
fn exactly_the_changes_that_the_api_server_refuses_are_errors() {
    let any = fields().into_iter().map(|(_, all)| prop::sample::select(all.as_array().unwrap().clone()));
    let any: Vec<_> = any.collect();
    let changes = (any.clone(), any.clone(), prop::collection::vec(0..any.len(), 1..3));
    let mut runner = TestRunner::deterministic();
    let (old, new): (Vec<Value>, Vec<Value>) = (0..CASES)
        .map(|case| {
            let (old, other, fields) = changes.new_tree(&mut runner).unwrap().current();
            let mut new = old.clone();
            for field in fields {
                new[field] = other[field].clone();
            }
            (set(&format!("s{case}"), &old), set(&format!("s{case}"), &new))
        })
        .unzip();

    let namespace = Namespace::new("immutable");
    let user = User::admin(&namespace);
    let [old_file, new_file] = [("old.json", &old), ("new.json", &new)].map(|(name, sets)| {
        user.file(name, &json!({ "apiVersion": "v1", "kind": "List", "items": sets }).to_string())
    });
    namespace.run(&format!("create -f {}", old_file.display()));
    // With no resourceVersion in it, a replace would race the controller's write of the status.
    crate::support::wait_until("the controller", || {
        !namespace.run("get sts -o custom-columns=A:status.observedGeneration").contains("<none>")
    });
    let mut replace = namespace.lab.kubectl();
    replace.args(["replace", "--dry-run=server", "-o", "name", "-n", &namespace.name, "-f"]).arg(new_file);
    let accepted = String::from_utf8(feed(&mut replace, "").stdout).unwrap();
    let accepted: BTreeSet<&str> = accepted.lines().map(|line| line.rsplit('/').next().unwrap()).collect();
    assert!((CASES / 4..CASES * 3 / 4).contains(&accepted.len()), "{}", accepted.len());

    for base in ["", "--base old.json"] {
        let found = user
            .run(&format!("doctor -f new.json {base} --only ordering/field-immutable -o json"))
            .findings();
        for (old, new) in old.iter().zip(&new) {
            let name = new["metadata"]["name"].as_str().unwrap();
            let is_found = found.contains(&format!("ordering/field-immutable {name} manual"));
            assert_eq!(is_found, !accepted.contains(name), "{base}\n{old}\n{new}");
        }
    }
    let lister = User::with_rules(&namespace, "lister", &["list *"]);
    lister.file("new.json", &new[0].to_string());
    lister
        .run("doctor -f new.json --only ordering/field-immutable")
        .exits(3)
        .says("forbidden: get statefulsets");
}

/// An object of each other kind that starts nothing, and the spellings of its fields.
fn other_kinds() -> Vec<(Value, Vec<(&'static str, Value)>)> {
    let object =
        |version: &str, kind: &str, spec: Value| json!({ "apiVersion": version, "kind": kind, "spec": spec });
    let pod = json!({ "nodeSelector": { "none": "none" }, "containers": [{ "name": "main", "image": "lab/busybox:1" }] });
    let template = json!({ "metadata": { "labels": { "app": "a", "tier": "b" } }, "spec": pod });
    let selectors = || {
        vec![
            ("spec/selector/matchLabels", json!([{ "app": "a" }, { "tier": "b" }])),
            ("spec/minReadySeconds", json!([null, 5])),
        ]
    };
    let mut job = object("batch/v1", "Job", json!({ "suspend": true, "template": { "spec": pod } }));
    job["spec"]["template"]["spec"]["restartPolicy"] = json!("Never");
    let data = || {
        vec![
            ("immutable", json!([null, false, true])),
            ("data/a", json!(["YQ==", "Yg=="])),
            ("metadata/labels/a", json!([null, "a"])),
        ]
    };
    vec![
        (object("apps/v1", "Deployment", json!({ "replicas": 0, "template": template })), selectors()),
        (object("apps/v1", "DaemonSet", json!({ "template": template })), selectors()),
        (
            job,
            vec![
                ("spec/template/spec/containers/0/args", json!([["a"], ["b"]])),
                ("spec/completions", json!([1, 2])),
                ("spec/backoffLimit", json!([null, 2])),
            ],
        ),
        (
            object("v1", "Service", json!({ "ports": [{ "port": 1 }] })),
            vec![("spec/clusterIP", json!([null, "None"])), ("spec/selector/a", json!(["a", "b"]))],
        ),
        (
            object("v1", "PersistentVolumeClaim", json!({})),
            vec![
                ("spec/accessModes", json!([["ReadWriteOnce"], ["ReadWriteMany"]])),
                ("spec/resources/requests/storage", json!(["1Gi", "1024Mi"])),
                ("spec/storageClassName", json!(["none", "other"])),
                ("spec/volumeMode", json!(["Filesystem", "Block"])),
                ("metadata/labels/a", json!([null, "a"])),
            ],
        ),
        (json!({ "apiVersion": "v1", "kind": "ConfigMap" }), data()),
        (
            json!({ "apiVersion": "v1", "kind": "Secret" }),
            [data(), vec![("type", json!(["Opaque", "example.com/own"]))]].concat(),
        ),
    ]
}

#[test]
fn the_same_holds_for_the_other_kinds() {
    let (mut runner, mut old, mut new) = (TestRunner::deterministic(), Vec::new(), Vec::new());
    for (base, fields) in other_kinds().iter().cycle().take(140) {
        let any: Vec<_> =
            fields.iter().map(|(_, all)| prop::sample::select(all.as_array().unwrap().clone())).collect();
        let (first, other, changed) =
            (any.clone(), any.clone(), 0..any.len()).new_tree(&mut runner).unwrap().current();
        let (mut second, name) = (first.clone(), format!("o{}", old.len()));
        second[changed] = other[changed].clone();
        for (objects, choices) in [(&mut old, first), (&mut new, second)] {
            let mut object = base.clone();
            object["metadata"]["name"] = json!(name);
            for ((path, _), value) in fields.iter().zip(&choices).filter(|(_, value)| !value.is_null()) {
                put(&mut object, path, value);
            }
            objects.push(object);
        }
    }
    let namespace = Namespace::new("immutable-others");
    let user = User::admin(&namespace);
    let [old_file, new_file] = [("old.json", &old), ("new.json", &new)].map(|(name, all)| {
        user.file(name, &json!({ "apiVersion": "v1", "kind": "List", "items": all }).to_string())
    });
    namespace.run(&format!("apply -f {}", old_file.display()));
    let mut apply = namespace.lab.kubectl();
    apply.args(["apply", "--dry-run=server", "-o", "name", "-n", &namespace.name, "-f"]).arg(new_file);
    let accepted = String::from_utf8(feed(&mut apply, "").stdout).unwrap();
    let accepted: BTreeSet<&str> = accepted.lines().map(|line| line.rsplit('/').next().unwrap()).collect();
    assert!((70..130).contains(&accepted.len()), "{}", accepted.len());
    for base in ["", "--base old.json"] {
        let found = user
            .run(&format!("doctor -f new.json {base} --only ordering/field-immutable -o json"))
            .findings();
        for (old, new) in old.iter().zip(&new) {
            let name = new["metadata"]["name"].as_str().unwrap();
            assert_eq!(
                found.contains(&format!("ordering/field-immutable {name} manual")),
                !accepted.contains(name),
                "{base}\n{old}\n{new}"
            );
        }
    }
}
