//! `ordering/field-immutable` against the real API server, on seeded random changes of every field of a StatefulSet.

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

fn set(name: &str, choices: &[Value]) -> Value {
    let pod = json!({ "containers": [{ "name": "main", "image": "lab/busybox:1" }] });
    let template = json!({ "metadata": { "labels": { "app": "a", "tier": "b" } }, "spec": pod });
    let mut spec = json!({ "replicas": 0, "template": template, "volumeClaimTemplates": [null, null] });
    for ((path, _), value) in fields().iter().zip(choices).filter(|(_, value)| !value.is_null()) {
        let place = path.split('/').fold(&mut spec, |parent, key| match key.parse::<usize>() {
            Ok(index) => &mut parent[index],
            Err(_) => &mut parent[key],
        });
        value.clone_into(place);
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
}
