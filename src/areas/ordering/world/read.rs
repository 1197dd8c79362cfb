//! Reads in two rounds: the workloads and their pods, then what those refer to.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{OptionFuture, join_all};
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use kube::core::Selector;

use super::sets::{INSTANCE, ROLE};
use super::{Broker, RawPod, RawSet, World, events};
use crate::areas::ordering::facts::Operator;
use crate::areas::ordering::journal;
use crate::client::kube::{Filter, Kind, Kube, KubeError, ObjectRef};
use crate::client::{Problem, Reading};
use crate::{repair, volumes};

const KNOWN_APIS: [&str; 3] = ["v2", "v2beta1", "v2alpha1"];
const OF_A_SET: &str = "statefulset.kubernetes.io/pod-name";

impl World {
    /// The first round, for one namespace or all.
    pub async fn list(kube: &Kube, namespace: Option<&str>, with_emqx: bool) -> Self {
        let (all, of_sets) = (Filter::default(), Filter::has_label(OF_A_SET));
        let (sets, pods, brokers) = tokio::join!(
            kube.list(Kind::StatefulSet, namespace, &all),
            kube.list(Kind::Pod, namespace, &of_sets),
            OptionFuture::from(with_emqx.then(|| list_brokers(kube, namespace)))
        );
        let (unknown_api, brokers) = brokers.unwrap_or_default();
        Self { brokers, unknown_api, ..Self::of(kube, Reading::of(sets), Reading::of(pods)) }
    }

    /// Both rounds, for one StatefulSet or one EMQX resource.
    pub async fn around(kube: &Kube, name: &ObjectRef) -> Result<Self, Problem> {
        let namespace = name.namespace.as_deref();
        let gone = || Problem::new(format!("{name} is gone"), "run this again");
        let (sets, brokers, labels) = if name.kind == Kind::EMQX {
            let broker: Broker = kube.get(name).await?.ok_or_else(gone)?;
            let sets = kube.list(Kind::StatefulSet, namespace, &Filter::label(INSTANCE, &name.name)).await?;
            (sets, vec![broker], of_role(&name.name, "core"))
        } else {
            let set: RawSet = kube.get(name).await?.ok_or_else(gone)?;
            let labels = Filter::labels(Selector::try_from(set.selector.clone()).unwrap_or_default());
            (vec![set], Vec::new(), labels)
        };
        let pods = Reading::Found(kube.list(Kind::Pod, namespace, &labels).await?);
        let mut world =
            Self { brokers: Reading::Found(brokers), ..Self::of(kube, Reading::Found(sets), pods) };
        world.fill(kube, BTreeSet::new()).await;
        Ok(world)
    }

    /// The second round. `further` are ConfigMaps and Secrets that no workload uses yet.
    pub async fn fill(&mut self, kube: &Kube, mut further: BTreeSet<ObjectRef>) {
        let replicants = join_all(self.brokers().map(|broker| read_replicants(kube, broker))).await;
        for (index, read) in replicants.into_iter().enumerate() {
            match (read, &mut self.sets, &mut self.brokers) {
                (Ok((more, pods)), Reading::Found(sets), _) => {
                    sets.extend(more);
                    self.add_pods(pods);
                }
                (Err(error), _, Reading::Found(brokers)) => {
                    brokers
                        .get_mut(index)
                        .into_iter()
                        .for_each(|broker| broker.unread = Some(error.clone().into()));
                }
                _ => {}
            }
        }
        further.extend(self.sources());
        let is_troubled = self.brokers().any(Broker::is_troubled);
        let brokers =
            if let Reading::Found(brokers) = &mut self.brokers { brokers.as_mut_slice() } else { &mut [] };
        let (contents, operator, _) = tokio::join!(
            volumes::fetch(kube, &further),
            OptionFuture::from(is_troubled.then(|| read_operator(kube))),
            join_all(
                brokers
                    .iter_mut()
                    .filter(|broker| broker.is_troubled())
                    .map(|broker| read_trouble(kube, broker))
            )
        );
        (self.contents, self.operator, self.now) = (contents, operator.flatten(), kube.clock().now());
    }

    fn of(kube: &Kube, sets: Reading<Vec<RawSet>>, pods: Reading<Vec<RawPod>>) -> Self {
        let mut world = Self {
            now: kube.clock().now(),
            sets,
            pods: pods.as_ref().map(|_| BTreeMap::new()),
            ..Self::default()
        };
        if let Reading::Found(pods) = pods {
            world.add_pods(pods);
        }
        world
    }
}

/// The API's version if it is an unknown one, and the resources.
async fn list_brokers(kube: &Kube, namespace: Option<&str>) -> (Option<String>, Reading<Vec<Broker>>) {
    let version = match kube.choose_version(Kind::EMQX, &KNOWN_APIS).await {
        Ok(Some(version)) => version,
        other => return (None, other.map(|_| None).into()),
    };
    let brokers = match kube.list(Kind::EMQX, namespace, &Filter::default()).await {
        // The group's first version had other kinds.
        Err(error) if error.is_not_found() => Reading::Absent,
        listed => Reading::of(listed),
    };
    (Some(version).filter(|version| !KNOWN_APIS.contains(&version.as_str())), brokers)
}

fn of_role(instance: &str, role: &str) -> Filter {
    Filter::labels(
        [(INSTANCE, instance), (ROLE, role)]
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect(),
    )
}

async fn read_replicants(kube: &Kube, broker: &Broker) -> Result<(Vec<RawSet>, Vec<RawPod>), KubeError> {
    if !broker.has_replicants() {
        return Ok((Vec::new(), Vec::new()));
    }
    let name = broker.name();
    let (namespace, labels) = (name.namespace.as_deref(), of_role(&name.name, "replicant"));
    let (sets, pods) = tokio::try_join!(
        kube.list::<ReplicaSet>(Kind::ReplicaSet, namespace, &labels),
        kube.list(Kind::Pod, namespace, &labels)
    )?;
    Ok((sets.into_iter().map(RawSet::from).collect(), pods))
}

/// Events and Leases only corroborate, so what cannot be read is left out.
async fn read_trouble(kube: &Kube, broker: &mut Broker) {
    let name = broker.name();
    broker.refusal =
        events::latest_refusal(kube, &name, broker.metadata.uid.as_deref().unwrap_or_default()).await;
    if broker.annotation(journal::ANNOTATION).is_some() {
        let namespace = name.namespace.as_deref().unwrap_or_default();
        broker.is_attended = repair::is_held(kube, namespace, &journal::lease_for(&name)).await;
    }
}

/// It may be renamed or forbidden, and nothing depends on finding it.
async fn read_operator(kube: &Kube) -> Option<Operator> {
    let named = Filter::label("app.kubernetes.io/name", "emqx-operator");
    let deployments: Vec<Deployment> = kube.list(Kind::Deployment, None, &named).await.ok()?;
    let operators = deployments.into_iter().map(|deployment| {
        let containers = deployment.spec.and_then(|spec| spec.template.spec).unwrap_or_default().containers;
        let image =
            containers.into_iter().filter_map(|c| c.image).find(|image| image.contains("emqx-operator"));
        let tag =
            image.as_deref().and_then(|image| image.split('@').next()?.rsplit('/').next()?.split_once(':'));
        Operator {
            version: tag.map(|(_, tag)| tag.trim_start_matches('v').to_owned()),
            is_running: deployment.status.and_then(|status| status.available_replicas) > Some(0),
        }
    });
    operators.max_by_key(|operator| operator.is_running)
}
