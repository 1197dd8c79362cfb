//! What a pod needs of an installation's ACLs, as far as its spec shows.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Container, ContainerStatus, Pod};

use crate::client::consul::AuthMethod;
use crate::consul::pods::INJECTED_LABEL;
use crate::consul::release::is_chart_label;
use crate::consul::wait::Runs;
use crate::consul::{CONTAINER, Installation};
use crate::inventory::volumes::Layout;
use crate::inventory::{PodState, Replica};
use crate::model::Kind;

pub(super) const COMPONENT_METHOD: &str = "k8s-component-auth-method";
const MESH_METHOD: &str = "k8s-auth-method";
/// Each names a Secret that the container fetches from the API when it starts: the first in init containers up to
/// chart 0.41, the second in the injector from chart 2.0.
const SECRET_NAME_FLAGS: [&str; 2] = ["-secret-name", "-global-config-acl-token-secret-name"];
/// The hook Jobs of this component name an auth method, but no init job makes a binding rule for them.
const SYNC_CLEANUP: &str = "sync-catalog-cleanup";

#[derive(Debug)]
pub struct AclConsumer {
    pub replica: Replica,
    pub service_account: String,
    /// The chart's name for the component. A pod of the mesh has none.
    pub component: Option<String>,
    pub is_injected: bool,
    pub node: Option<String>,
    /// The token Secrets that it uses, each with the container that read it first, if one has.
    pub secrets: BTreeMap<String, Option<Reader>>,
    pub created: Timestamp,
    pub stage: Stage,
    pub is_terminating: bool,
    /// The auth methods that the pod names. One that ends in a datacenter's name lives in the primary, and is not among them.
    pub methods: BTreeSet<AuthMethod>,
    /// `None` if it has not logged in, or its token could not be told from others.
    pub login: Option<HeldLogin>,
    pub attempt: Option<LoginAttempt>,
    pub client: Option<RunningClient>,
}

/// How far a pod has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Initializing,
    Unready,
    Ready,
}

impl Stage {
    fn of(pod: &Pod) -> Self {
        match (pod.is_ready(), pod.holds("Initialized")) {
            (true, _) => Self::Ready,
            (false, true) => Self::Unready,
            (false, false) => Self::Initializing,
        }
    }
}

/// A login that a pod works with, and whose token names the pod or its gateway in its description.
#[derive(Debug, PartialEq)]
pub struct HeldLogin {
    pub method: String,
    pub since: Timestamp,
    pub mark: Mark,
}

/// What tells that token from the one that the pod's init container may have left behind.
#[derive(Clone, Debug, PartialEq)]
pub enum Mark {
    None,
    PodUid,
    /// The token names this API gateway, as `NAMESPACE/NAME`, and not the pod.
    Gateway(String),
}

/// A container that logs in, has run, and keeps its pod from being Ready.
#[derive(Debug)]
pub struct LoginAttempt {
    pub method: AuthMethod,
    pub container: String,
    pub unready_since: Timestamp,
    pub runs: Runs,
}

#[derive(Debug)]
pub struct RunningClient {
    pub since: Timestamp,
    pub hosts: Vec<String>,
}

/// When a container read its token: a main container at its start, an init container by its end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reader {
    pub read_at: Timestamp,
    /// The container whose log would show a denial.
    pub container: String,
}

/// Whether it is worth finding the installations for [`of_pod`].
pub fn may_need_consul(pod: &Pod) -> bool {
    let spec = serde_json::json!(pod.spec).to_string();
    spec.contains("-auth-method") || spec.contains("-acl-token")
}

/// `None` for a pod that has ended, or that belongs to another release of the chart.
pub fn of_pod(installation: &Installation, pod: &Pod) -> Option<AclConsumer> {
    let label = |name| pod.metadata.labels.as_ref()?.get(name);
    let is_foreign = label("chart").is_some_and(|chart| is_chart_label(chart))
        && label("release") != installation.release.as_ref();
    if is_foreign || pod.has_ended() {
        return None;
    }
    let spec = pod.spec.as_ref()?;
    let containers = || spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let is_elsewhere = pod.metadata.namespace.as_ref().is_some_and(|own| *own != installation.namespace);
    let has_login = label("component").is_none_or(|component| component != SYNC_CLEANUP)
        && containers().all(|container| !dials_another_namespace(installation, container));
    let methods: BTreeSet<_> =
        containers().filter(|_| has_login).flat_map(|container| methods(installation, container)).collect();
    if is_elsewhere && methods.is_empty() {
        return None;
    }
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
    for (name, container) in
        named.chain(fetched).filter(|(name, _)| name.ends_with("-acl-token") && !is_elsewhere)
    {
        let first = secrets.entry(name).or_default();
        *first =
            first.take().into_iter().chain(container.and_then(|container| reader(pod, &container))).min();
    }
    let client_since = pod.running_since(CONTAINER).filter(|_| installation.has_client(pod));
    Some(AclConsumer {
        replica: Replica::of(pod),
        service_account: spec.service_account_name.clone().unwrap_or_else(|| "default".to_owned()),
        component: installation.component_of(pod.metadata.labels.as_ref()).map(str::to_owned),
        is_injected: label(INJECTED_LABEL).is_some(),
        node: spec.node_name.clone(),
        secrets,
        created: pod.created().unwrap_or_default(),
        stage: Stage::of(pod),
        is_terminating: pod.is_terminating(),
        login: held_login(installation, pod).filter(|_| has_login),
        attempt: attempt(installation, pod).filter(|_| has_login),
        methods,
        client: client_since.map(|since| RunningClient { since, hosts: pod.hosts() }),
    })
}

fn variable<'a>(container: &'a Container, name: &str) -> Option<&'a str> {
    container.env.iter().flatten().find(|variable| variable.name == name)?.value.as_deref()
}

/// Installations in two namespaces may have one prefix, and so auth methods of the same names.
fn dials_another_namespace(installation: &Installation, container: &Container) -> bool {
    let service = variable(container, "CONSUL_ADDRESSES").and_then(|address| address.split_once(".svc"));
    service
        .and_then(|(name, _)| name.rsplit_once('.'))
        .is_some_and(|(_, namespace)| namespace != installation.namespace)
}

/// The method with which this container itself logs in. The injector names the mesh's too.
fn own_method(installation: &Installation, container: &Container) -> Option<AuthMethod> {
    let named = variable(container, "CONSUL_LOGIN_AUTH_METHOD");
    methods(installation, container).into_iter().find(|method| named.is_none_or(|name| name == method.name))
}

/// A main container that logs in uses its own token; otherwise it uses the one that an init container has left.
fn held_login(installation: &Installation, pod: &Pod) -> Option<HeldLogin> {
    let spec = pod.spec.as_ref()?;
    let containers = || spec.containers.iter().chain(spec.init_containers.iter().flatten().rev());
    // Enterprise keeps such a token in that namespace, where it is not looked for.
    if containers().any(|container| {
        variable(container, "CONSUL_NAMESPACE").is_some_and(|name| !matches!(name, "" | "default"))
    }) {
        return None;
    }
    let of_primary =
        |container| words(container).into_iter().find(|word| is_primary_method(installation, word));
    let method = |container| {
        of_primary(container)
            .map(|name| AuthMethod { name: name.to_owned(), namespace: None })
            .or_else(|| own_method(installation, container))
    };
    let (container, method) = containers().find_map(|container| Some((container, method(container)?)))?;
    let says = |part| texts(container).any(|text| text.contains(part));
    let mark = match texts(container).find_map(|text| text.strip_prefix("-login-meta=gateway=")) {
        Some(gateway) => Mark::Gateway(gateway.to_owned()),
        None if says("pod-uid=$") => Mark::PodUid,
        None => says("pod=$").then_some(Mark::None)?,
    };
    let since = reader(pod, &container.name)?.read_at;
    method.namespace.is_none().then_some(HeldLogin { method: method.name, since, mark })
}

fn attempt(installation: &Installation, pod: &Pod) -> Option<LoginAttempt> {
    let spec = pod.spec.as_ref().filter(|_| !pod.is_ready() && !pod.is_terminating())?;
    let has_run = |status: &ContainerStatus| {
        status.restart_count > 0 || status.state.as_ref().is_some_and(|state| state.waiting.is_none())
    };
    spec.init_containers.iter().flatten().chain(&spec.containers).find_map(|container| {
        pod.container(&container.name).filter(|status| !status.ready && has_run(status))?;
        Some(LoginAttempt {
            method: own_method(installation, container)?,
            container: container.name.clone(),
            unready_since: pod.unready_since().unwrap_or_default(),
            runs: Runs::of(pod, &container.name),
        })
    })
}

fn texts(container: &Container) -> impl Iterator<Item = &String> {
    let values = container.env.iter().flatten().filter_map(|variable| variable.value.as_ref());
    container.command.iter().chain(&container.args).flatten().chain(values)
}

/// The words of its command and of its variables' values. `-flag=value` is two words.
fn words(container: &Container) -> Vec<&str> {
    let words = texts(container)
        .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c)));
    words.filter(|word| !word.is_empty()).collect()
}

fn values_of<'a>(words: &[&'a str], flag: &str) -> impl Iterator<Item = &'a str> {
    words.windows(2).filter_map(move |pair| match pair {
        [name, value] if *name == flag => Some(*value),
        _ => None,
    })
}

fn reader(pod: &Pod, container: &str) -> Option<Reader> {
    let init =
        pod.status.as_ref()?.init_container_statuses.iter().flatten().find(|one| one.name == container);
    let ended = init.and_then(|init| init.state.as_ref()?.terminated.as_ref());
    if let Some(ended) = ended.filter(|ended| ended.exit_code == 0) {
        return Some(Reader {
            read_at: ended.finished_at.as_ref()?.0,
            container: pod.spec.as_ref()?.containers.first()?.name.clone(),
        });
    }
    Some(Reader { read_at: pod.running_since(container)?, container: container.to_owned() })
}

pub fn is_own_method(installation: &Installation, name: &str) -> bool {
    matches!(installation.own_part(name), Some(COMPONENT_METHOD | MESH_METHOD))
        || is_primary_method(installation, name)
}

/// A secondary's gateways and injector log in at the primary, which has a method for each secondary. Their tokens come back
/// by replication.
fn is_primary_method(installation: &Installation, name: &str) -> bool {
    let datacenter =
        installation.own_part(name).and_then(|own| own.strip_prefix(COMPONENT_METHOD)?.strip_prefix('-'));
    datacenter == Some(installation.settings.own_datacenter()) && installation.settings.primary().is_some()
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
    let flag = ["-login-namespace", "-auth-method-namespace"].into_iter().find_map(value);
    flag.or_else(|| variable(container, "CONSUL_LOGIN_NAMESPACE"))
        .filter(|name| !name.is_empty() && !name.starts_with('-'))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn installation() -> Installation {
        let (namespace, name, release) = ("consul".into(), "consul-server".into(), Some("consul".into()));
        Installation { namespace, name, release, ..Installation::default() }
    }

    fn of(labels: &Value, container: &Value) -> Option<AclConsumer> {
        let owner = json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "sync-5d9", "uid": "1", "controller": true });
        let pod = json!({ "metadata": { "name": "a", "labels": labels, "ownerReferences": [owner] }, "spec": { "containers": [container] } });
        let installation = Installation { longer_prefixes: vec!["consul-blue".into()], ..installation() };
        of_pod(&installation, &serde_json::from_value(pod).unwrap())
    }

    #[test]
    fn secrets_and_methods_are_found_in_references_and_in_scripts() {
        let reference = |name, optional| json!({ "name": "T", "valueFrom": { "secretKeyRef": { "name": name, "key": "token", "optional": optional } } });
        let script = "acl-init \\\n  -secret-name=\"consul-client-acl-token\" -token-sink-file=/consul/my-acl-token \\\n  \
                      -a=consul-k8s-component-auth-method -b=consul-k8s-component-auth-method-dc2 -c=consul-blue-k8s-auth-method";
        let env = [reference("consul-sync-acl-token", false), reference("consul-spare-acl-token", true)];
        let consumer = of(
            &json!({ "pod-template-hash": "5d9" }),
            &json!({ "name": "a", "command": ["sh", script], "env": env }),
        )
        .unwrap();
        assert_eq!(consumer.replica.workload.to_string(), "deployment/sync");
        assert_eq!(
            consumer.secrets.keys().collect::<Vec<_>>(),
            ["consul-client-acl-token", "consul-sync-acl-token"]
        );
        assert_eq!(
            consumer.methods.iter().map(|method| &method.name).collect::<Vec<_>>(),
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
            let consumer = of(
                &json!({ "pod-template-hash": "5d9" }),
                &json!({ "name": "a", "command": ["sh", script] }),
            );
            consumer.unwrap().methods.pop_first().unwrap().namespace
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
        let consumer = of_pod(&installation(), &serde_json::from_value(pod).unwrap()).unwrap();
        let read = |read_at| Some(Reader { read_at, container: "main".into() });
        assert_eq!(consumer.secrets.into_values().collect::<Vec<_>>(), [read(early), read(late)]);
    }

    /// A pod of the mesh in `apps`, whose init container is in this state and whose sidecar runs once that has ended.
    fn injected(init_state: &Value, address: &str) -> Option<AclConsumer> {
        let env = |pairs: &[(&str, &str)]| {
            json!(
                pairs.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect::<Vec<_>>()
            )
        };
        let (meta, is_done) = ("pod=$(POD_NAMESPACE)/$(POD_NAME)", init_state.get("terminated").is_some());
        let init = env(&[
            ("CONSUL_ADDRESSES", address),
            ("CONSUL_LOGIN_AUTH_METHOD", "consul-k8s-auth-method"),
            ("CONSUL_LOGIN_META", meta),
        ]);
        let sidecar = json!({ "name": "sidecar", "args": ["-login-auth-method=consul-k8s-auth-method"], "env": env(&[("DP_CREDENTIAL_LOGIN_META", meta)]) });
        let sidecar_state = if is_done {
            json!({ "running": { "startedAt": crate::testing::ago(5) } })
        } else {
            json!({ "waiting": {} })
        };
        let pod = json!({
            "metadata": { "name": "web", "namespace": "apps" },
            "spec": { "initContainers": [{ "name": "init", "env": init }], "containers": [{ "name": "web" }, sidecar] },
            "status": {
                "conditions": [{ "type": "Ready", "status": if is_done { "True" } else { "False" } }],
                "initContainerStatuses": [{ "name": "init", "ready": is_done, "state": init_state }],
                "containerStatuses": [{ "name": "sidecar", "ready": is_done, "state": sidecar_state }],
            },
        });
        of_pod(&installation(), &serde_json::from_value(pod).unwrap())
    }

    #[test]
    fn a_mesh_pod_tries_in_its_init_container_and_holds_the_token_of_its_sidecar() {
        const OWN: &str = "consul-server.consul.svc";
        let trying = injected(&json!({ "running": { "startedAt": crate::testing::ago(9) } }), OWN).unwrap();
        assert_eq!((trying.attempt.unwrap().container.as_str(), trying.login), ("init", None));
        assert!(injected(&json!({ "waiting": {} }), OWN).unwrap().attempt.is_none());

        let ended = json!({ "terminated": { "exitCode": 0, "finishedAt": crate::testing::ago(9) } });
        let running = injected(&ended, OWN).unwrap();
        assert!(running.attempt.is_none());
        assert_eq!(running.login.unwrap().since, crate::testing::ago(5));
        assert!(injected(&ended, "consul-server.other.svc").is_none());
    }
}
