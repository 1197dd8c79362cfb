//! What a pod needs of an installation's ACLs, as far as its spec shows.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Container, ContainerStatus, Pod};

use crate::client::consul::AuthMethod;
use crate::inventory::PodState;
use crate::inventory::installation::Installation;
use crate::inventory::volumes::Layout;
use crate::model::{Kind, ObjectRef};

pub const COMPONENT_METHOD: &str = "k8s-component-auth-method";
const MESH_METHOD: &str = "k8s-auth-method";
/// Each names a Secret that the container fetches from the API when it starts: the first in init containers up to
/// chart 0.41, the second in the injector from chart 2.0.
const SECRET_NAME_FLAGS: [&str; 2] = ["-secret-name", "-global-config-acl-token-secret-name"];
/// The hook Jobs of this component name an auth method, but no init job makes a binding rule for them.
const SYNC_CLEANUP: &str = "sync-catalog-cleanup";

#[derive(Debug)]
pub struct AclConsumer {
    pub workload: ObjectRef,
    pub service_account: String,
    /// The token Secrets that it uses, each with the container that read it first, if one has.
    pub secrets: BTreeMap<String, Option<Reader>>,
    pub pod: ObjectRef,
    pub uid: String,
    pub created: Timestamp,
    pub is_ready: bool,
    pub is_terminating: bool,
    /// Auth methods. One that ends in a datacenter's name lives in the primary, and is not among them.
    pub methods: BTreeSet<AuthMethod>,
}

/// When a container read its token: a main container at its start, an init container by its end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reader {
    pub read_at: Timestamp,
    /// The container whose log would show a denial.
    pub container: String,
}

/// `None` for a pod that has ended, or that belongs to another release of the chart.
pub fn needs(installation: &Installation, pod: &Pod) -> Option<AclConsumer> {
    let label = |name| pod.metadata.labels.as_ref()?.get(name);
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let is_foreign = label("chart").is_some_and(|chart| chart == "consul-helm")
        && label("release") != installation.release.as_ref();
    if is_foreign || matches!(phase, Some("Succeeded" | "Failed")) {
        return None;
    }
    let spec = pod.spec.as_ref()?;
    let containers = || spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let references = Layout::of(&installation.namespace, spec, &[]).references.into_iter();
    let required =
        references.filter(|reference| reference.source.kind == Kind::Secret && !reference.optional);
    let named = required.map(|reference| (reference.source.name, reference.container));
    let fetched = containers().flat_map(|container| {
        let words = words(container);
        let values = SECRET_NAME_FLAGS.iter().flat_map(|flag| values_of(&words, flag));
        values.map(|name| (name.to_owned(), Some(container.name.clone()))).collect::<Vec<_>>()
    });
    let mut secrets = BTreeMap::<String, Option<Reader>>::new();
    for (name, container) in named.chain(fetched).filter(|(name, _)| name.ends_with("-acl-token")) {
        let first = secrets.entry(name).or_default();
        *first =
            first.take().into_iter().chain(container.and_then(|container| reader(pod, &container))).min();
    }
    let has_login = label("component").is_none_or(|component| component != SYNC_CLEANUP);
    Some(AclConsumer {
        workload: workload(installation, pod)?,
        service_account: spec.service_account_name.clone().unwrap_or_else(|| "default".to_owned()),
        secrets,
        pod: installation.object(Kind::Pod, pod.metadata.name.as_ref()?),
        uid: pod.metadata.uid.clone().unwrap_or_default(),
        created: pod.created().unwrap_or_default(),
        is_ready: pod.is_ready(),
        is_terminating: pod.is_terminating(),
        methods: containers()
            .filter(|_| has_login)
            .flat_map(|container| methods(installation, container))
            .collect(),
    })
}

/// The words of its command and of its variables' values. `-flag=value` is two words.
fn words(container: &Container) -> Vec<&str> {
    let values = container.env.iter().flatten().filter_map(|variable| variable.value.as_ref());
    let texts = container.command.iter().chain(&container.args).flatten().chain(values);
    let words = texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c)));
    words.filter(|word| !word.is_empty()).collect()
}

fn values_of<'a>(words: &[&'a str], flag: &str) -> impl Iterator<Item = &'a str> {
    words.windows(2).filter_map(move |pair| match pair {
        [name, value] if *name == flag => Some(*value),
        _ => None,
    })
}

fn reader(pod: &Pod, container: &str) -> Option<Reader> {
    let status = pod.status.as_ref()?;
    let state_in = |statuses: &Option<Vec<ContainerStatus>>| {
        statuses.iter().flatten().find(|one| one.name == container)?.state.clone()
    };
    let (init, main) = (state_in(&status.init_container_statuses), state_in(&status.container_statuses));
    if let Some(ended) =
        init.as_ref().and_then(|state| state.terminated.as_ref()).filter(|ended| ended.exit_code == 0)
    {
        return Some(Reader {
            read_at: ended.finished_at.as_ref()?.0,
            container: pod.spec.as_ref()?.containers.first()?.name.clone(),
        });
    }
    Some(Reader { read_at: main.or(init)?.running?.started_at?.0, container: container.to_owned() })
}

fn methods(installation: &Installation, container: &Container) -> Vec<AuthMethod> {
    let words = words(container);
    let method = |word: &&str| {
        let namespace = match installation.own_part(word)? {
            COMPONENT_METHOD => None,
            MESH_METHOD => {
                mesh_namespace(container, &words).filter(|name| *name != "default").map(str::to_owned)
            }
            _ => return None,
        };
        Some(AuthMethod { name: (*word).to_owned(), namespace })
    };
    words.iter().filter_map(method).collect()
}

/// With Enterprise namespaces and no mirroring, the init job puts the mesh's method in the destination namespace.
fn mesh_namespace<'a>(container: &'a Container, words: &[&'a str]) -> Option<&'a str> {
    let value = |flag| values_of(words, flag).last();
    let is_on = |flag| words.contains(&flag) && value(flag) != Some("false");
    if is_on("-enable-namespaces") && !is_on("-enable-k8s-namespace-mirroring") {
        return value("-consul-destination-namespace");
    }
    // The injector tells each pod where to log in.
    let variable = container.env.iter().flatten().find(|variable| variable.name == "CONSUL_LOGIN_NAMESPACE");
    let flag = ["-login-namespace", "-auth-method-namespace"].into_iter().find_map(value);
    flag.or_else(|| variable?.value.as_deref()).filter(|name| !name.is_empty() && !name.starts_with('-'))
}

/// What to restart in order to restart this pod.
fn workload(installation: &Installation, pod: &Pod) -> Option<ObjectRef> {
    let owner = pod.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
    let controller = owner.and_then(|owner| match owner.kind.as_str() {
        "ReplicaSet" => {
            let hash = pod.metadata.labels.as_ref()?.get("pod-template-hash")?;
            Some(installation.object(Kind::Deployment, owner.name.strip_suffix(hash)?.strip_suffix('-')?))
        }
        kind => Some(installation.object(Kind::parse(kind)?, &owner.name)),
    });
    controller.or_else(|| Some(installation.object(Kind::Pod, pod.metadata.name.as_ref()?)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::areas::acl::fixture::healthy;

    fn of(labels: &Value, container: &Value) -> Option<AclConsumer> {
        let owner = json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "sync-5d9", "uid": "1", "controller": true });
        let pod = json!({ "metadata": { "name": "a", "labels": labels, "ownerReferences": [owner] }, "spec": { "containers": [container] } });
        let installation =
            Installation { longer_prefixes: vec!["consul-blue".into()], ..healthy().installation };
        needs(&installation, &serde_json::from_value(pod).unwrap())
    }

    #[test]
    fn secrets_and_methods_are_found_in_references_and_in_scripts() {
        let reference = |name, optional| json!({ "name": "T", "valueFrom": { "secretKeyRef": { "name": name, "key": "token", "optional": optional } } });
        let script = "acl-init \\\n  -secret-name=\"consul-client-acl-token\" -token-sink-file=/consul/my-acl-token \\\n  \
                      -a=consul-k8s-component-auth-method -b=consul-k8s-component-auth-method-dc2 -c=consul-blue-k8s-auth-method";
        let env = [reference("consul-sync-acl-token", false), reference("consul-spare-acl-token", true)];
        let needs = of(
            &json!({ "pod-template-hash": "5d9" }),
            &json!({ "name": "a", "command": ["sh", script], "env": env }),
        )
        .unwrap();
        assert_eq!(needs.workload.to_string(), "deployment/sync");
        assert_eq!(
            needs.secrets.keys().collect::<Vec<_>>(),
            ["consul-client-acl-token", "consul-sync-acl-token"]
        );
        assert_eq!(
            needs.methods.iter().map(|method| &method.name).collect::<Vec<_>>(),
            ["consul-k8s-component-auth-method"]
        );
    }

    #[test]
    fn another_release_pod_needs_nothing_of_this_one() {
        assert!(
            of(&json!({ "chart": "consul-helm", "release": "other" }), &json!({ "name": "a" })).is_none()
        );
    }

    #[test]
    fn the_mesh_method_is_in_the_destination_namespace_unless_namespaces_are_mirrored() {
        let namespace = |flags: &str| {
            let script = format!("inject -acl-auth-method=\"consul-k8s-auth-method\" {flags}");
            let needs = of(
                &json!({ "pod-template-hash": "5d9" }),
                &json!({ "name": "a", "command": ["sh", script] }),
            );
            needs.unwrap().methods.pop_first().unwrap().namespace
        };
        let destination = "-enable-namespaces=true -consul-destination-namespace=team_a";
        assert_eq!(namespace(destination).as_deref(), Some("team_a"));
        assert_eq!(namespace("-login-namespace=team").as_deref(), Some("team"));
        for flags in [
            "",
            &format!("{destination} -enable-k8s-namespace-mirroring=true"),
            &destination.replace("true", "false"),
            &destination.replace("team_a", "default"),
        ] {
            assert_eq!(namespace(flags), None, "{flags}");
        }
    }

    #[test]
    fn a_token_that_an_init_container_fetched_outlives_restarts_of_the_main_one() {
        let (early, late) = (crate::testing::ago(900), crate::testing::ago(5));
        let pod = json!({
            "metadata": { "name": "a" },
            "spec": {
                "initContainers": [{ "name": "init", "args": ["-secret-name=consul-client-acl-token"] }],
                "containers": [{ "name": "main", "envFrom": [{ "secretRef": { "name": "consul-sync-acl-token" } }] }],
            },
            "status": {
                "initContainerStatuses": [{ "name": "init", "state": { "terminated": { "exitCode": 0, "finishedAt": early } } }],
                "containerStatuses": [{ "name": "main", "state": { "running": { "startedAt": late } } }],
            },
        });
        let needs = needs(&healthy().installation, &serde_json::from_value(pod).unwrap()).unwrap();
        let read = |read_at| Some(Reader { read_at, container: "main".into() });
        assert_eq!(needs.secrets.into_values().collect::<Vec<_>>(), [read(early), read(late)]);
    }
}
