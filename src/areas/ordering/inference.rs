//! Joins a pod's own complaint with the objects around it.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{Pod, Service};
use regex_lite::Regex;

use super::facts::{Inference, Set, SetPod};
use super::workloads::RawSet;
use crate::client::kube::Kube;
use crate::inventory::all_containers;
use crate::inventory::failure::{Failure, Halt};
use crate::model::text::{regex, some_of};
use crate::model::{Kind, KnownError, Speaker, Topic};

static HOST: LazyLock<Regex> = LazyLock::new(|| regex(r"[a-z][a-z0-9-]*(?:\.[a-z0-9-]+)*"));
/// A name of one label cannot be told from a word, but by what stands before it.
static SHORT_HOST: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?:lookup|host:?|host name|bad address|ENOTFOUND|HostException:) ['"]?([a-z][a-z0-9-]*)(?:['":\s]|$)"#,
    )
});
static PATH: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?:^|[\s'"(=])(/[\w.@+/-]+)"#));

pub async fn infer(
    kube: &Kube,
    raw: &RawSet,
    set: &Set,
    own: &SetPod,
    pod: &Pod,
    failure: &Failure,
) -> Option<Inference> {
    let line = failure.quotes.iter().find(|quote| quote.is_by(Speaker::Log))?.to_string();
    if let Some(deadlock) = start_order(raw, set, own, &line) {
        return Some(deadlock);
    }
    match KnownError::all_in(&line).find_map(|error| error.topic)? {
        Topic::Path => denied_path(pod, &failure.halt, &line),
        Topic::Password => changed_password(set),
        Topic::Name => {
            let wanted = WantedName::in_line(&line, &set.name.name, set.name.namespace.as_deref()?)?;
            let service = kube.get(&Kind::Service.named(wanted.namespace, wanted.service)).await.ok()?;
            wanted.against(service.as_ref(), pod)
        }
    }
}

#[expect(clippy::unnecessary_wraps, reason = "it ends functions that may find nothing")]
fn because(cause: impl Into<String>, cure: impl Into<String>) -> Option<Inference> {
    Some(Inference { cause: cause.into(), cure: cure.into() })
}

fn start_order(raw: &RawSet, set: &Set, own: &SetPod, line: &str) -> Option<Inference> {
    let named: Vec<&str> = HOST.find_iter(line).filter_map(|host| host.as_str().split('.').next()).collect();
    let is_unmade = |index: &usize| set.is_ordered && set.pods.items().all(|pod| pod.index != *index);
    let later = (own.index + 1..set.replicas).take(1_000).filter(is_unmade).map(|index| raw.pod_name(index));
    let awaited: Vec<String> = later.filter(|name| named.contains(&name.as_str())).collect();
    awaited.first()?;
    because(
        format!(
            "{} waits for {}, which podManagementPolicy OrderedReady keeps from being made until it is Ready",
            own.name,
            some_of(awaited)
        ),
        "delete the set with --cascade=orphan, which keeps its pods and claims, and make it again with podManagementPolicy: Parallel",
    )
}

fn changed_password(set: &Set) -> Option<Inference> {
    let secret = set.template.layout.changed_password(&set.sources, |_| set.created)?;
    because(
        format!(
            "the data in its claim keeps an earlier password: {secret} was written after the set was made"
        ),
        format!("put the earlier password back into {secret}. To change it, do so in the application first"),
    )
}

fn denied_path(pod: &Pod, halt: &Halt, line: &str) -> Option<Inference> {
    let (spec, name) = (pod.spec.as_ref()?, halt.container()?);
    let container = all_containers(spec).find(|one| one.name == name)?;
    let (own, shared) = (
        container.security_context.clone().unwrap_or_default(),
        spec.security_context.clone().unwrap_or_default(),
    );
    let paths: Vec<&str> =
        PATH.captures_iter(line).filter_map(|found| Some(found.get(1)?.as_str())).collect();
    let holds_one = |folder: &str| paths.iter().any(|path| std::path::Path::new(path).starts_with(folder));
    let mounts = container.volume_mounts.iter().flatten().filter(|mount| holds_one(&mount.mount_path));
    let Some(mount) = mounts.max_by_key(|mount| mount.mount_path.len()) else {
        paths.first().filter(|_| own.read_only_root_filesystem == Some(true))?;
        return because(
            "it writes where no volume is mounted, and readOnlyRootFilesystem is set",
            "mount an emptyDir at that folder",
        );
    };
    let volume = spec.volumes.iter().flatten().find(|volume| volume.name == mount.name)?;
    let is_projected = volume.config_map.is_some() || volume.secret.is_some() || volume.projected.is_some();
    if line.to_lowercase().contains("read-only") {
        return match (is_projected, mount.read_only == Some(true)) {
            (true, _) => because(
                format!(
                    "it writes to the volume {}, and a ConfigMap or Secret is always read-only",
                    mount.name
                ),
                "have an init container copy those files into an emptyDir",
            ),
            (false, true) => because(
                format!("the volume {} is mounted with readOnly", mount.name),
                "take readOnly from that mount",
            ),
            (false, false) => None,
        };
    }
    volume.persistent_volume_claim.as_ref()?;
    let user = match own.run_as_user.or(shared.run_as_user) {
        Some(0) => return None,
        Some(user) => format!("user {user}"),
        None => "the image's user".to_owned(),
    };
    let chown = "have an init container that runs as root change the folder's owner";
    match shared.fs_group {
        None => because(
            format!("{user} may not write to the claim {}, and the pod sets no fsGroup", mount.name),
            format!(
                "set securityContext.fsGroup in the template; where the storage ignores that, as hostPath and NFS do, {chown}"
            ),
        ),
        Some(group) => because(
            format!(
                "{user} may not write to the claim {}, whose storage ignores fsGroup {group}",
                mount.name
            ),
            chown,
        ),
    }
}

/// A name in the cluster's DNS.
#[derive(Debug, PartialEq)]
struct WantedName<'a> {
    is_of_a_pod: bool,
    service: &'a str,
    namespace: &'a str,
}

impl<'a> WantedName<'a> {
    fn in_line(line: &'a str, set: &str, own: &'a str) -> Option<Self> {
        let is_sibling = |label: &str| {
            label
                .rsplit_once('-')
                .is_some_and(|(start, ordinal)| start == set && ordinal.parse::<usize>().is_ok())
        };
        let of_labels = |host: &'a str| {
            let labels: Vec<&str> = host.split('.').collect();
            let (is_of_a_pod, service, namespace) = match labels.as_slice() {
                [pod, service, namespace, "svc", ..] => (is_sibling(pod), *service, *namespace),
                [service, namespace, "svc", ..] => (false, *service, *namespace),
                [pod, service] | [pod, service, _] if is_sibling(pod) => (true, *service, own),
                [service, namespace] if *namespace == own => (false, *service, own),
                _ => return None,
            };
            Some(Self { is_of_a_pod, service, namespace })
        };
        let short = || Some(SHORT_HOST.captures(line)?.get(1)?.as_str()).filter(|name| !is_sibling(name));
        HOST.find_iter(line)
            .find_map(|host| of_labels(host.as_str()))
            .or_else(|| Some(Self { is_of_a_pod: false, service: short()?, namespace: own }))
    }

    fn against(&self, service: Option<&Service>, pod: &Pod) -> Option<Inference> {
        let name = Kind::Service.named(self.namespace, self.service).in_full();
        let own = pod.spec.as_ref()?.subdomain.as_deref().unwrap_or_default();
        if self.is_of_a_pod && own != self.service {
            let cause =
                format!("the pods have no name under {name}, since the set's serviceName is \"{own}\"");
            return because(
                cause,
                "use that name in the program's config; or delete the set with --cascade=orphan, make it again with the other serviceName, and replace its pods",
            );
        }
        let Some(spec) = service.and_then(|service| service.spec.as_ref()) else {
            let kind = if self.is_of_a_pod {
                "it, with clusterIP: None and publishNotReadyAddresses: true"
            } else {
                "it, or correct the name"
            };
            return because(format!("it asks for {name}, which does not exist"), format!("create {kind}"));
        };
        let labels = pod.metadata.labels.as_ref()?;
        let is_selected = spec
            .selector
            .as_ref()
            .is_some_and(|selector| selector.iter().all(|(key, value)| labels.get(key) == Some(value)));
        let is_headless = spec.cluster_ip.as_deref() == Some("None");
        match (self.is_of_a_pod, is_selected) {
            (true, false) => {
                because(format!("{name} does not select the set's pods"), "correct its selector")
            }
            (true, true) if !is_headless => because(
                format!("{name} is not headless, so it gives the pods no names"),
                "make it again, with clusterIP: None",
            ),
            (_, true) if is_headless && spec.publish_not_ready_addresses != Some(true) => because(
                format!("{name} names only Ready pods, and they need those names to become Ready"),
                "set publishNotReadyAddresses: true in that Service",
            ),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(spec: &Value) -> Pod {
        serde_json::from_value(json!({ "metadata": { "labels": { "app": "zk" } }, "spec": spec })).unwrap()
    }

    #[test]
    fn a_name_is_held_against_its_service_and_an_outside_one_is_left_alone() {
        let pod = pod(&json!({ "subdomain": "hs", "containers": [] }));
        let cause = |line: &str, spec: Option<Value>| {
            let service = spec.map(|spec| serde_json::from_value(json!({ "spec": spec })).unwrap());
            WantedName::in_line(line, "zk", "a")
                .and_then(|name| name.against(service.as_ref(), &pod))
                .map(|one| one.cause)
                .unwrap_or_default()
        };
        let (sibling, selector) =
            ("java.net.UnknownHostException: zk-1.hs.a.svc.cluster.local", json!({ "app": "zk" }));
        for (line, spec, expected) in [
            (sibling, None, "service/hs in a, which does not exist"),
            (sibling, Some(json!({ "selector": { "app": "b" } })), "does not select"),
            (sibling, Some(json!({ "selector": selector })), "not headless"),
            (sibling, Some(json!({ "selector": selector, "clusterIP": "None" })), "only Ready pods"),
            ("lookup zk-1.other: no such host", None, "serviceName is \"hs\""),
            ("dial tcp: lookup db on 10.96.0.10:53: no such host", None, "service/db in a"),
        ] {
            assert!(cause(line, spec).contains(expected), "{expected}");
        }
        assert_eq!(
            cause(
                sibling,
                Some(json!({ "selector": selector, "clusterIP": "None", "publishNotReadyAddresses": true }))
            ),
            ""
        );
        assert_eq!(cause("lookup s3.example.com: no such host", None), "");
    }

    #[test]
    fn a_denied_path_is_held_against_its_volume() {
        let cause = |line: &str, context: Value| {
            let mounts = json!([{ "name": "data", "mountPath": "/data" }, { "name": "config", "mountPath": "/data/config" }]);
            let volumes = json!([{ "name": "data", "persistentVolumeClaim": { "claimName": "a" } }, { "name": "config", "configMap": { "name": "a" } }]);
            let pod = pod(
                &json!({ "volumes": volumes, "containers": [{ "name": "a", "volumeMounts": mounts, "securityContext": context }] }),
            );
            denied_path(&pod, &Halt::NotReady { container: "a".into() }, line)
                .map(|one| one.cause)
                .unwrap_or_default()
        };
        assert!(
            cause("mkdir '/data/a': Permission denied", json!({ "runAsUser": 998 }))
                .starts_with("user 998 may not write to the claim data")
        );
        assert!(cause("/data/config/a: Read-only file system", json!({})).contains("always read-only"));
        assert!(
            cause("open /tmp/a: read-only file system", json!({ "readOnlyRootFilesystem": true }))
                .contains("no volume")
        );
        assert_eq!(cause("mkdir /database: Permission denied", json!({ "runAsUser": 998 })), "");
        assert_eq!(cause("mkdir /data/a: Permission denied", json!({ "runAsUser": 0 })), "");
    }
}
