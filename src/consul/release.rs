//! The workloads of the chart's releases, and where their servers are.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use kube::core::{Expression, Selector};
use serde::{Deserialize, Serialize};

use super::{Installation, server_sets};
use crate::client::kube::{Filter, Kube, KubeError, Metadata, last_write};
use crate::inventory::flux;
use crate::model::{Kind, ObjectRef};

pub const INJECTOR: &str = "connect-injector";
/// The controller of API gateways puts it on what it makes.
pub const GATEWAY_LABEL: &str = "gateway.consul.hashicorp.com/managed";
/// No other chart has these components.
const OWN_COMPONENTS: [&str; 4] = [INJECTOR, "sync-catalog", "mesh-gateway", "terminating-gateway"];

/// A Deployment or a DaemonSet.
#[derive(Clone, Debug)]
pub struct Workload {
    pub name: ObjectRef,
    pub metadata: ObjectMeta,
    pub component: String,
    pub selector: Selector,
    pub pod: PodSpec,
    pub desired: usize,
    /// Its controller has seen its spec, and has no pod of an earlier one left.
    pub is_rolled_out: bool,
    /// Since when and why a Deployment may not create a pod.
    pub refusal: Option<(Timestamp, String)>,
}

#[derive(Deserialize)]
struct Object {
    metadata: ObjectMeta,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
struct Spec {
    replicas: Option<usize>,
    selector: LabelSelector,
    template: PodTemplateSpec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    observed_generation: Option<i64>,
    #[serde(alias = "desiredNumberScheduled")]
    replicas: usize,
    #[serde(alias = "updatedNumberScheduled")]
    updated_replicas: usize,
    conditions: Vec<k8s_openapi::api::apps::v1::DeploymentCondition>,
}

/// A release that has no StatefulSet of servers.
#[derive(Debug)]
pub struct Serverless {
    /// It has no servers, and the name that their StatefulSet would have.
    pub installation: Installation,
    pub is_external: bool,
    /// When its newest object was made.
    pub made: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    pub namespace: String,
    pub name: String,
}

/// Under an alias, the chart's label is `ALIAS-helm`.
pub fn is_chart_label(chart: &str) -> bool {
    chart.ends_with("-helm")
}

/// The chart's workloads, under any alias, and those of any other chart that is labelled alike.
pub async fn workloads(kube: &Kube, namespace: Option<&str>) -> Result<Vec<Workload>, KubeError> {
    let filter = Filter::has_labels(&["chart", "release"]);
    let list = |kind| read(kube, kind, namespace, &filter);
    let (mut all, daemon_sets) = tokio::try_join!(list(Kind::Deployment), list(Kind::DaemonSet))?;
    all.extend(daemon_sets);
    all.retain(|one| one.label("chart").is_some_and(is_chart_label));
    Ok(all)
}

pub async fn api_gateways(kube: &Kube, namespace: Option<&str>) -> Result<Vec<Workload>, KubeError> {
    read(kube, Kind::Deployment, namespace, &Filter::label(GATEWAY_LABEL, "true")).await
}

async fn read(
    kube: &Kube,
    kind: Kind,
    namespace: Option<&str>,
    filter: &Filter,
) -> Result<Vec<Workload>, KubeError> {
    let objects = kube.list(kind, namespace, filter).await?;
    Ok(objects.into_iter().map(|object| Workload::of(kind, object)).collect())
}

/// The servers' Service outlives their StatefulSet, so it shows a release that has no other workload.
pub async fn serverless(kube: &Kube, namespace: Option<&str>) -> Result<Vec<Serverless>, KubeError> {
    let of_servers =
        [Expression::Equal("component".into(), "server".into()), Expression::Exists("release".into())];
    let of_servers = Filter::labels(Selector::from_iter(of_servers)).metadata_only();
    let (sets, workloads, services) = tokio::try_join!(
        server_sets(kube, namespace),
        workloads(kube, namespace),
        kube.list::<Metadata>(Kind::Service, namespace, &of_servers)
    )?;
    let services: Vec<ObjectMeta> = services.into_iter().map(|service| service.metadata).collect();
    let mut all = serverless_among(&workloads, &services);
    all.retain(|one| {
        !sets.iter().any(|set| {
            let (own, template) =
                (&one.installation, set.spec.as_ref().and_then(|spec| spec.template.metadata.as_ref()));
            set.metadata.namespace.as_ref() == Some(&own.namespace)
                && (set.metadata.name.as_ref() == Some(&own.name)
                    || template.and_then(|labelled| label(labelled, "release")) == own.release.as_deref())
        })
    });
    Ok(all)
}

fn serverless_among(workloads: &[Workload], services: &[ObjectMeta]) -> Vec<Serverless> {
    let is_chart = |object: &ObjectMeta| label(object, "chart") == Some("consul-helm");
    // The CNI's DaemonSet may be in any namespace.
    let workloads = workloads.iter().filter(|one| one.component != "cni");
    let own =
        workloads.filter(|one| is_chart(&one.metadata) || OWN_COMPONENTS.contains(&one.component.as_str()));
    let servers = services
        .iter()
        .filter(|one| is_chart(one) && one.name.as_ref().is_some_and(|name| name.ends_with("-server")));
    let mut by_release = BTreeMap::<_, Vec<(&ObjectMeta, Option<Dialled>)>>::new();
    let of_services = servers.map(|service| (service, service.name.clone().map(Dialled::Own)));
    for (object, dialled) in of_services.chain(own.map(|one| (&one.metadata, one.dialled()))) {
        by_release
            .entry((object.namespace.clone(), label(object, "release")))
            .or_default()
            .push((object, dialled));
    }
    let releases = by_release.into_iter().filter_map(|((namespace, release), objects)| {
        let dialled = objects.iter().filter_map(|(_, dialled)| dialled.as_ref()).min();
        let name = match dialled {
            Some(Dialled::Own(name)) => name.clone(),
            _ => format!("{}-server", release?),
        };
        let installation = Installation {
            namespace: namespace?,
            name,
            release: release.map(str::to_owned),
            flux: objects.iter().find_map(|(object, _)| flux::release_of(object)),
            ..Installation::default()
        };
        let created = objects.iter().filter_map(|(object, _)| Some(object.creation_timestamp.as_ref()?.0));
        let made = created.max().unwrap_or_default();
        Some(Serverless { installation, is_external: dialled == Some(&Dialled::Elsewhere), made })
    });
    releases.collect()
}

/// Where a workload looks for the servers.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Dialled {
    /// At the Service of this name, which its own release makes.
    Own(String),
    Elsewhere,
}

fn label<'a>(object: &'a ObjectMeta, name: &str) -> Option<&'a str> {
    object.labels.as_ref()?.get(name).map(String::as_str)
}

impl Workload {
    fn of(kind: Kind, Object { metadata, spec, status }: Object) -> Self {
        let refusal =
            status.conditions.into_iter().find(|one| one.type_ == "ReplicaFailure" && one.status == "True");
        let component = spec.template.metadata.as_ref().and_then(|own| label(own, "component"));
        Self {
            name: kind.of(&metadata),
            component: component.unwrap_or_default().to_owned(),
            selector: Selector::try_from(spec.selector).unwrap_or_default(),
            pod: spec.template.spec.unwrap_or_default(),
            desired: spec.replicas.unwrap_or(status.replicas),
            is_rolled_out: status.observed_generation >= metadata.generation
                && status.updated_replicas >= status.replicas,
            refusal: refusal.and_then(|one| Some((one.last_transition_time?.0, one.message?))),
            metadata,
        }
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        label(&self.metadata, name)
    }

    /// When its spec was last written.
    pub fn changed(&self) -> Timestamp {
        let created = self.metadata.creation_timestamp.as_ref().map(|time| time.0);
        last_write(&self.metadata, "/f:spec").map(|write| write.at).or(created).unwrap_or_default()
    }

    pub fn is_of(&self, installation: &Installation) -> bool {
        let home =
            self.metadata.annotations.as_ref().and_then(|all| all.get("meta.helm.sh/release-namespace"));
        self.label("release") == installation.release.as_deref()
            && home.or(self.name.namespace.as_ref()) == Some(&installation.namespace)
    }

    /// The value of each `-NAME=VALUE` in its commands.
    pub fn flags<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let words = containers(&self.pod)
            .flat_map(|one| one.command.iter().chain(&one.args).flatten())
            .flat_map(|text| text.split_whitespace());
        words.filter_map(move |word| Some(word.strip_prefix(name)?.strip_prefix('=')?.trim_matches('"')))
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        variable(&self.pod, name)
    }

    fn dialled(&self) -> Option<Dialled> {
        let flags = ["-retry-join", "-server-addr"].into_iter().flat_map(|name| self.flags(name));
        let address = self.variable("CONSUL_ADDRESSES").into_iter().chain(flags).next()?;
        let address =
            address.replace("${CONSUL_FULLNAME}", self.variable("CONSUL_FULLNAME").unwrap_or_default());
        let prefix = self.name.name.strip_suffix(&format!("-{}", self.component));
        let is_own = |service: &str| {
            service.strip_suffix("-server").is_some_and(|own| {
                prefix.map_or_else(|| self.name.name.starts_with(own), |prefix| prefix == own)
            })
        };
        let is_here = |namespace: &str| {
            namespace == "${NAMESPACE}" || Some(namespace) == self.name.namespace.as_deref()
        };
        Some(match address.split(".svc").next()?.rsplit('.').collect::<Vec<_>>().as_slice() {
            [namespace, service, ..] if is_here(namespace) && is_own(service) => {
                Dialled::Own((*service).to_owned())
            }
            [service] if is_own(service) => Dialled::Own((*service).to_owned()),
            _ => Dialled::Elsewhere,
        })
    }
}

/// The pod's main containers, and then its init containers.
pub(super) fn containers(pod: &PodSpec) -> impl Iterator<Item = &Container> {
    pod.containers.iter().chain(pod.init_containers.iter().flatten())
}

/// The value of a variable, from the first of the pod's containers that has it.
pub fn variable<'a>(pod: &'a PodSpec, name: &str) -> Option<&'a str> {
    let mut variables = containers(pod).flat_map(|one| one.env.iter().flatten());
    variables.find(|variable| variable.name == name)?.value.as_deref()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn workload(namespace: &str, component: &str, container: &Value) -> Workload {
        let labels = json!({ "chart": "consul-helm", "release": "r", "component": component });
        let object = json!({
            "metadata": { "name": format!("c-{component}"), "namespace": namespace, "labels": labels },
            "spec": { "selector": {}, "template": { "metadata": { "labels": labels }, "spec": { "containers": [container] } } },
        });
        Workload::of(Kind::Deployment, serde_json::from_value(object).unwrap())
    }

    #[test]
    fn servers_are_external_only_if_an_address_says_so() {
        let dialling =
            |address| json!({ "name": "a", "env": [{ "name": "CONSUL_ADDRESSES", "value": address }] });
        let joining = |flag: &str| json!({ "name": "a", "command": [format!("consul agent \\\n {flag} \\\n")], "env": [{ "name": "CONSUL_FULLNAME", "value": "c" }] });
        for (container, expected) in [
            (dialling("c-server.ns.svc"), ("c-server", false)),
            (dialling("c-server.other.svc"), ("r-server", true)),
            (dialling("shared-server.ns.svc"), ("r-server", true)),
            (dialling("consul.example.com"), ("r-server", true)),
            (
                joining(
                    r#"-retry-join="${CONSUL_FULLNAME}-server-0.${CONSUL_FULLNAME}-server.${NAMESPACE}.svc:8301""#,
                ),
                ("c-server", false),
            ),
            (joining(r#"-retry-join="10.0.0.1""#), ("r-server", true)),
            (json!({ "name": "a" }), ("r-server", false)),
        ] {
            let found = serverless_among(&[workload("ns", "client", &container)], &[]);
            assert_eq!((found[0].installation.name.as_str(), found[0].is_external), expected, "{container}");
        }
    }

    #[test]
    fn a_cni_in_another_namespace_is_no_release() {
        assert!(serverless_among(&[workload("kube-system", "cni", &json!({ "name": "a" }))], &[]).is_empty());
    }
}
