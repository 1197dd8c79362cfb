//! What a rollback from one revision to another would do to what runs.

use k8s_openapi::api::apps::v1::StatefulSet;
use serde_json::{Value, json};

use super::facts::Rollback;
use crate::model::Kind;

/// The kinds of object that [`between`] looks at.
pub const KINDS: &[Kind] = &[Kind::StatefulSet, Kind::EMQX, Kind::Job];

/// `servers` are Consul's as they run, since the latest revision may have failed before it was applied.
pub fn between(
    latest: &[Value],
    deployed: &[Value],
    namespace: &str,
    servers: Option<&StatefulSet>,
) -> Rollback {
    let name_of =
        |object: &Value| object.pointer("/metadata/name").and_then(Value::as_str).map(str::to_owned);
    let is_job = |object: &Value| object.get("kind").is_some_and(|kind| kind == "Job");
    let earlier = |object: &Value| {
        deployed.iter().find(|one| one.get("kind") == object.get("kind") && name_of(one) == name_of(object))
    };
    let running = servers.map(|set| json!(set));
    let changes_servers = latest.iter().filter(|object| !is_job(object)).any(|object| {
        let present = running.as_ref().filter(|set| name_of(set) == name_of(object)).unwrap_or(object);
        earlier(object).is_none_or(|old| images_and_replicas(old) != images_and_replicas(present))
    });
    let jobs = latest.iter().filter(|object| {
        is_job(object) && earlier(object).is_some_and(|old| old.get("spec") != object.get("spec"))
    });
    Rollback {
        changes_servers,
        jobs: jobs.filter_map(|job| Some(Kind::Job.named(namespace, &name_of(job)?))).collect(),
    }
}

fn images_and_replicas(object: &Value) -> Value {
    let containers = object.pointer("/spec/template/spec/containers").and_then(Value::as_array);
    let images: Vec<_> = containers.into_iter().flatten().map(|container| container.get("image")).collect();
    let of_emqx = ["/spec/image", "/spec/coreTemplate/spec/replicas"].map(|field| object.pointer(field));
    json!([images, object.pointer("/spec/replicas").unwrap_or(&json!(1)), of_emqx])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn revision(image: &str, replicas: usize, flag: &str) -> [Value; 2] {
        let template = json!({ "spec": { "containers": [{ "name": "consul", "image": image }] } });
        [
            json!({ "kind": "StatefulSet", "metadata": { "name": "server" }, "spec": { "replicas": replicas, "template": template } }),
            json!({ "kind": "Job", "metadata": { "name": "init" }, "spec": { "flag": flag } }),
        ]
    }

    #[test]
    fn another_image_or_number_counts_unless_it_was_never_applied() {
        let deployed = revision("consul:1.16", 3, "a");
        let of = |latest: [Value; 2], servers| {
            let rollback = between(&latest, &deployed, "a", servers);
            (rollback.changes_servers, rollback.jobs.len())
        };
        assert_eq!(of(revision("consul:1.16", 3, "a"), None), (false, 0));
        assert_eq!(of(revision("consul:1.16", 3, "b"), None), (false, 1));
        assert_eq!(of(revision("consul:1.17", 3, "a"), None), (true, 0));
        assert_eq!(of(revision("consul:1.16", 5, "a"), None), (true, 0));
        let running = serde_json::from_value(deployed[0].clone()).unwrap();
        assert_eq!(of(revision("consul:1.17", 3, "a"), Some(&running)), (false, 0));
    }
}
