//! Brings one cluster of a snapshot of version 1 to the present form, so that no check knows of older ones.

use serde_json::{Map, Value, json};

use crate::model::merged;

/// What the area `consul` kept of the servers, and all areas now share.
const SHARED: [&str; 8] = [
    "installation",
    "readAt",
    "servers",
    "outlastedElection",
    "tokenSource",
    "raft",
    "gossipServers",
    "spareClaims",
];

pub fn from_version_1(cluster: &mut Value) {
    mark_forbidden(cluster);
    share_servers(cluster);
    let unread = fill_later_reads(cluster);
    if !unread.is_empty()
        && let Some(cluster) = cluster.as_object_mut()
        && let Value::Array(notes) = cluster.entry("notes").or_insert(json!([]))
    {
        notes.push(
            format!("The snapshot is older than the checks of {}. Take a new one.", unread.join(", ")).into(),
        );
    }
}

/// Gives each read that the snapshot lacks a value in which its checks find nothing. Returns what those checks are of.
fn fill_later_reads(cluster: &mut Value) -> Vec<&'static str> {
    let absent = json!("absent");
    let holders = json!({ "clients": absent, "reviewers": absent, "denied": absent, "tokens": absent });
    let later = [
        ("/acl/installations/found/*", "holders", &holders, "Consul's clients and login tokens"),
        ("/acl/installations/found/*", "doors", &absent, "what its ACLs leave open"),
        (
            "/ordering/sets/found/*/program/consul/config",
            "preflight",
            &Value::Null,
            "a restart of Consul's servers",
        ),
        ("/kubeadm/cluster/found", "maySign", &absent, "kubeadm's signer"),
        ("/kubeadm/cluster/found", "staleSockets", &absent, "the nodes' sockets"),
    ];
    let mut unread = Vec::new();
    for (place, key, filler, subject) in later {
        for facts in
            objects(cluster, place).into_iter().filter(|facts| facts.get(key).is_none_or(Value::is_null))
        {
            facts.insert(key.into(), filler.clone());
            unread.push(subject);
        }
    }
    unread.dedup();
    unread
}

fn share_servers(cluster: &mut Value) {
    let mut known = Vec::new();
    for facts in objects(cluster, "/consul/installations/found/*") {
        let shared: Map<_, _> = SHARED.iter().filter_map(|key| facts.remove_entry(*key)).collect();
        known.push(Value::from(shared.clone()));
        facts.insert("shared".into(), shared.into());
    }
    for facts in objects(cluster, "/acl/installations/found/*") {
        let own = servers_of_acl(facts);
        let name = |servers: &Value| {
            ["namespace", "name"].map(|key| text(servers, &format!("/installation/{key}")).to_owned())
        };
        facts.insert(
            "shared".into(),
            known.iter().find(|one| name(one) == name(&own)).cloned().unwrap_or(own),
        );
    }
}

/// For a snapshot with no area `consul`. Its audit had waited for any election.
fn servers_of_acl(facts: &mut Map<String, Value>) -> Value {
    let servers = facts.get("servers").and_then(Value::as_array).into_iter().flatten();
    let only = |object: &Value, keys: &[&str]| -> Value {
        keys.iter().filter_map(|key| Some((*key, object.get(key)?.clone()))).collect()
    };
    let servers: Vec<Value> = servers.map(|server| only(server, &["name", "leader"])).collect();
    let peers = facts.remove("raft").and_then(|raft| raft.get("found").cloned());
    let raft = peers.map_or(json!("skipped"), |peers| json!({ "found": { "peers": peers } }));
    let mut own: Map<_, _> = facts.remove_entry("installation").into_iter().collect();
    own.extend(facts.get("readAt").map(|time| ("readAt".to_owned(), time.clone())));
    own.extend([("servers".to_owned(), json!(servers)), ("raft".to_owned(), raft)]);
    merged(&own.into(), &json!({ "outlastedElection": true }))
}

/// A refusal by RBAC showed only in its words.
fn mark_forbidden(value: &mut Value) {
    let is_refusal = text(value, "/reason").starts_with("forbidden: ") && value.get("hint").is_some();
    match value {
        Value::Object(problem) if is_refusal => drop(problem.insert("isForbidden".into(), true.into())),
        Value::Object(fields) => fields.values_mut().for_each(mark_forbidden),
        Value::Array(items) => items.iter_mut().for_each(mark_forbidden),
        _ => {}
    }
}

/// The objects at a JSON pointer, in which `*` stands for each item of a list.
fn objects<'a>(value: &'a mut Value, pointer: &str) -> Vec<&'a mut Map<String, Value>> {
    match pointer.split_once("/*") {
        Some((list, rest)) => {
            let items = value.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            items.flat_map(|item| objects(item, rest)).collect()
        }
        None => value.pointer_mut(pointer).and_then(Value::as_object_mut).into_iter().collect(),
    }
}

fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::ALL;
    use crate::audit::{Selection, Snapshot, judge};

    #[test]
    fn a_check_whose_read_a_snapshot_lacks_is_named_and_does_not_pass() {
        let mut stored: Value =
            include_str!("../../../tests/snapshots/v2-chart-healthy.json").parse().unwrap();
        let ordering = stored["clusters"][0]["ordering"].take();
        let mut old = json!({ "snapshotVersion": 1, "clusters": [{ "context": "a", "ordering": ordering }] });
        let judged = |old: &Value| {
            let only = vec![ALL.filter("ordering/restart-would-fail").unwrap()];
            let snapshot = Snapshot::parse(ALL, &old.to_string()).unwrap();
            let report = judge(ALL, &snapshot, &Selection { only, ..Selection::default() });
            (report.passed(), snapshot.clusters[0].notes.concat().contains("a restart of Consul's servers"))
        };
        assert_eq!(judged(&old), (1, false));
        objects(&mut old, "/clusters/0/ordering/sets/found/*/program/consul/config")[0].remove("preflight");
        assert_eq!(judged(&old), (0, true));
    }
}
