//! Objects as the API gives them, so that each test also covers how they are reduced to facts.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::emqx::resource::EmqxResource;
use super::facts::{Facts, Program};
use super::workloads::{RawSet, Workloads};
use crate::audit::{Report, Selection};
use crate::model::{Kind, Reading, merged};

pub use crate::testing::{NONE, ago, found, lines, problem, unchecked_lines};

pub const HOUR: u64 = 3_600;

pub trait Patch {
    /// Maps are merged, and lists are appended.
    fn with(&self, more: Value) -> Value;
}

impl Patch for Value {
    fn with(&self, more: Value) -> Value {
        merged(self, &more)
    }
}

/// `field` was written so many seconds ago.
pub fn metadata(name: &str, field: &Value, written: u64) -> Value {
    let entry = json!({ "manager": "helm", "time": ago(written), "fieldsV1": field });
    json!({ "name": name, "namespace": "a", "uid": name, "creationTimestamp": ago(2 * HOUR), "managedFields": [entry] })
}

pub fn config_map(name: &str, data: &Value, written: u64) -> Value {
    json!({ "kind": "ConfigMap", "metadata": metadata(name, &json!({ "f:data": {} }), written), "data": data })
}

/// A container that mounts each ConfigMap at its path.
pub fn pod_spec(container: &str, mounts: &[(&str, &str)]) -> Value {
    let volumes: Vec<Value> =
        mounts.iter().map(|(map, _)| json!({ "name": map, "configMap": { "name": map } })).collect();
    let mounts: Vec<Value> =
        mounts.iter().map(|(map, path)| json!({ "name": map, "mountPath": path })).collect();
    json!({ "volumes": volumes, "containers": [{ "name": container, "volumeMounts": mounts }] })
}

/// At the revision `new`.
pub fn set(name: &str, spec: &Value, replicas: usize) -> Value {
    json!({
        "kind": "StatefulSet", "metadata": metadata(name, &json!({ "f:spec": {} }), HOUR),
        "spec": { "replicas": replicas, "template": { "spec": spec } },
        "status": { "updateRevision": "new", "currentRevision": "stale" },
    })
}

/// `state` is `Ready`, or the reason for which its container waits.
pub fn pod(set: &Value, ordinal: usize, revision: &str, spec: &Value, state: &str) -> Value {
    let (owner, is_ready) = (&set["metadata"]["name"], state == "Ready");
    let state = if is_ready {
        json!({ "running": { "startedAt": ago(HOUR) } })
    } else {
        json!({ "waiting": { "reason": state } })
    };
    json!({
        "kind": "Pod", "spec": spec,
        "metadata": {
            "name": format!("{}-{ordinal}", owner.as_str().unwrap()), "namespace": "a", "creationTimestamp": ago(HOUR),
            "labels": { "controller-revision-hash": revision },
            "ownerReferences": [{ "kind": set["kind"], "name": owner, "controller": true }],
        },
        "status": {
            "conditions": [{ "type": "Ready", "status": if is_ready { "True" } else { "False" } }],
            "containerStatuses": [{ "name": spec["containers"][0]["name"], "ready": is_ready, "state": state }],
        },
    })
}

/// The set with all its pods, of the present template.
pub fn running(set: &Value, state: &str) -> Vec<Value> {
    let count = usize::try_from(set["spec"]["replicas"].as_u64().unwrap()).unwrap();
    let pods = (0..count).map(|n| pod(set, n, "new", &set["spec"]["template"]["spec"], state));
    [set.clone()].into_iter().chain(pods).collect()
}

pub fn consul_spec(mounts: &[(&str, &str)]) -> Value {
    let mut spec = pod_spec("consul", &[&[("config", "/consul/config")], mounts].concat());
    spec["containers"][0]["command"] =
        json!(["/bin/sh", "-ec", "exec consul agent -config-dir=/consul/config"]);
    spec
}

pub fn consul(spec: &Value) -> Value {
    let labels = json!({ "labels": { "component": "server", "hasDNS": "true" } });
    set("consul-server", spec, 3)
        .with(json!({ "metadata": labels, "spec": { "template": { "metadata": labels } } }))
}

pub fn workloads(objects: &[Value]) -> Workloads {
    fn all<T: DeserializeOwned>(objects: &[Value], kind: &str) -> Vec<T> {
        objects
            .iter()
            .filter(|object| object["kind"] == kind)
            .map(|object| T::deserialize(object).unwrap())
            .collect()
    }
    let mut sets: Vec<RawSet> = all(objects, "StatefulSet");
    sets.extend(all::<ReplicaSet>(objects, "ReplicaSet").into_iter().map(RawSet::from));
    let mut workloads = Workloads {
        now: ago(0),
        sets: Reading::Found(sets),
        pods: Reading::Found(BTreeMap::new()),
        emqx_resources: Reading::Found(all::<EmqxResource>(objects, "EMQX")),
        ..Workloads::default()
    };
    workloads.add_pods(all(objects, "Pod"));
    workloads.contents = workloads.sources().into_iter().map(|name| (name, Reading::Absent)).collect();
    for map in all::<ConfigMap>(objects, "ConfigMap") {
        workloads.contents.insert(
            Kind::ConfigMap.named("a", map.metadata.name.as_ref().unwrap()),
            Reading::Found(map.into()),
        );
    }
    for secret in all::<Secret>(objects, "Secret") {
        workloads.contents.insert(
            Kind::Secret.named("a", secret.metadata.name.as_ref().unwrap()),
            Reading::Found(secret.into()),
        );
    }
    workloads
}

pub fn report_for(facts: Facts, selection: &Selection) -> Report {
    assert!(!json!(facts).to_string().contains("s3cret"));
    let report = crate::testing::judge(crate::testing::cluster(&super::OrderingArea, "", facts), selection);
    assert!(!json!(crate::render::audit_json(&report)).to_string().contains("s3cret"));
    report
}

pub fn report(facts: Facts) -> Report {
    report_for(facts, &Selection::default())
}

/// Each finding as `severity fault grade`. Nothing may be left unchecked.
pub fn brief(report: &Report) -> Vec<String> {
    assert_eq!(unchecked_lines(report), NONE);
    let short = |line: &String| {
        let words: Vec<&str> = line.split(' ').collect();
        format!("{} {} {}", words[0], words[1].trim_start_matches("ordering/"), words[3])
    };
    lines(report).iter().map(short).collect()
}

pub fn findings(objects: &[Value]) -> Vec<String> {
    brief(&report(workloads(objects).facts()))
}

/// The StatefulSet of these servers, with the same pods.
pub fn add_to(snapshot: &mut crate::audit::ClusterSnapshot, servers: &crate::consul::Servers) {
    use super::facts::{SetPod, Stall};
    use crate::model::Reading;
    let objects =
        [running(&consul(&consul_spec(&[])), "Ready"), vec![config_map("config", &json!({}), 2 * HOUR)]];
    let mut facts = workloads(&objects.concat()).facts();
    let set = &mut found(&mut facts.sets)[0];
    let pod = |(index, server): (usize, &crate::consul::ServerPod)| {
        let pod = server.pod.found()?;
        Some(SetPod {
            name: server.name.clone(),
            index,
            revision: set.revision.clone(),
            created: pod.created?,
            is_ready: pod.ready,
            containers_ready: pod.ready,
            is_terminating: pod.is_terminating,
            since: pod.unready_since.or(pod.started)?,
            trouble: pod.trouble.clone(),
            started: pod.started.map(|time| ("consul".to_owned(), time)).into_iter().collect(),
            ..SetPod::default()
        })
    };
    set.pods = Reading::Found(servers.installation.servers.iter().enumerate().filter_map(pod).collect());
    (set.name, set.replicas, set.is_ordered) = (servers.set(), servers.servers.len(), false);
    set.stall = servers.servers.iter().find_map(|server| {
        Some(Stall {
            inference: None,
            others: Vec::new(),
            pod: server.name.clone(),
            failure: server.failure.clone()?,
            previous: Reading::Absent,
        })
    });
    snapshot.insert(&super::OrderingArea, Box::new(facts));
}

pub(super) fn forget_unneeded(facts: &mut super::Facts, needs: &crate::audit::Needs) {
    use super::needs::{APPLIED, CLAIMS, QUORUM_ALWAYS, QUORUM_IF_DUE, STALLS};
    use crate::testing::forget;
    let of_emqx = facts.emqx_resources.items_mut().flat_map(|emqx| emqx.sets.items_mut());
    for set in facts.sets.items_mut().chain(of_emqx) {
        forget(needs, STALLS, &mut set.stall);
        if !needs.has(CLAIMS) {
            set.left_claims = Reading::Absent;
        }
        if let Program::Consul(consul) = &mut set.program {
            forget(needs, APPLIED, &mut consul.applied);
            forget(needs, APPLIED, &mut consul.reloaded);
            forget(needs, APPLIED, &mut consul.token_assigned);
            if !needs.has(QUORUM_ALWAYS) {
                forget(needs, QUORUM_IF_DUE, &mut consul.quorum);
            }
        }
    }
}
