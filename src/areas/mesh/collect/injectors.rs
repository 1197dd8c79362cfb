//! The injectors that serve the scope: those in it, and those that a webhook names.

use std::collections::BTreeSet;

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{RuleWithOperations, WebhookClientConfig};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::Deserialize;

use crate::client::clock::elapsed;
use crate::client::kube::{Filter, Kube, KubeError};
use crate::consul::release::{self, INJECTOR, Workload};
use crate::consul::timers::CONTROLLER_LOCK;
use crate::consul::{Installation, Round, discover};
use crate::model::{CustomKind, Grace, Kind, ObjectRef, Problem};

/// A mutating or a validating webhook configuration.
#[derive(Deserialize)]
struct Configuration {
    metadata: ObjectMeta,
    #[serde(default)]
    webhooks: Vec<Hook>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    name: String,
    pub client_config: WebhookClientConfig,
    pub failure_policy: Option<String>,
    #[serde(default)]
    rules: Vec<RuleWithOperations>,
    #[serde(default)]
    pub namespace_selector: LabelSelector,
    #[serde(default)]
    pub object_selector: LabelSelector,
}

pub struct Webhook {
    pub configuration: ObjectRef,
    pub created: Timestamp,
    pub service: ObjectRef,
    pub hook: Hook,
}

pub struct Injector {
    pub workload: Workload,
    /// `None` if its servers are not here.
    pub installation: Option<Installation>,
}

#[derive(Default)]
pub struct Injectors {
    pub all: Vec<Injector>,
    pub webhooks: Vec<Webhook>,
    /// Why the webhooks are not known.
    pub unlisted: Option<Problem>,
    /// Why some injector or its servers are not known.
    pub unread: Option<Problem>,
}

impl Hook {
    pub fn resources(&self) -> impl Iterator<Item = &String> {
        self.rules.iter().flat_map(|rule| rule.resources.iter().flatten())
    }

    pub fn takes_pods(&self) -> bool {
        self.resources().any(|kind| kind == "pods")
    }
}

impl Injector {
    /// An injector's Service is named after its Deployment.
    pub fn is_behind(&self, service: &ObjectRef) -> bool {
        self.workload.name.namespace == service.namespace
            && service.name.starts_with(self.workload.name.name.trim_end_matches("-webhook-deployment"))
    }

    /// Enterprise's namespaces have catalogs of their own.
    fn has_namespaces(&self) -> bool {
        self.workload.flags("-enable-namespaces").any(|value| value == "true")
    }
}

impl Injectors {
    pub async fn find(round: &Round) -> Self {
        let (kube, scope) = (&round.cluster.kube, round.namespace.as_deref());
        let (webhooks, own) = tokio::join!(read_webhooks(kube), read_injectors(round, scope));
        let mut found = Self::default();
        match webhooks {
            Ok(webhooks) => found.webhooks = webhooks,
            Err(error) => found.unlisted = Some(error.into()),
        }
        let mut read = vec![own];
        if scope.is_some() && read.iter().flatten().all(Vec::is_empty) {
            let named: BTreeSet<_> = found
                .webhooks
                .iter()
                .map(|one| one.service.namespace.as_deref())
                .filter(|other| *other != scope)
                .collect();
            read.extend(join_all(named.into_iter().map(|namespace| read_injectors(round, namespace))).await);
        }
        for injectors in read {
            match injectors {
                Ok(injectors) => found.all.extend(injectors),
                Err(error) => found.unread = Some(error.into()),
            }
        }
        found
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.webhooks.is_empty()
    }

    /// One outside the scope shows only by its webhooks, and those may have been deleted, so this searches the cluster.
    pub async fn are_gone(&self, round: &Round) -> bool {
        self.is_empty()
            && self.unlisted.is_none()
            && self.unread.is_none()
            && read_injectors(round, None).await.is_ok_and(|all| all.is_empty())
    }

    /// The servers of the first injector in this scope, or that injector if they are not here.
    pub fn owner(&self, namespace: Option<&str>) -> Option<ObjectRef> {
        let first = self
            .all
            .iter()
            .find(|one| namespace.is_none() || one.workload.name.namespace.as_deref() == namespace)?;
        Some(
            first
                .installation
                .as_ref()
                .map_or_else(|| first.workload.name.clone(), Installation::stateful_set),
        )
    }

    /// Empty unless every injector's servers can be asked, since what one lacks may be in another.
    pub fn installations(&self) -> impl Iterator<Item = &Installation> {
        self.all
            .iter()
            .filter(|_| self.why_not_compared().is_none())
            .filter_map(|one| one.installation.as_ref())
    }

    pub fn why_not_compared(&self) -> Option<&'static str> {
        if self.all.is_empty() || self.unread.is_some() {
            Some("no injector is in sight")
        } else if self
            .all
            .iter()
            .any(|one| one.installation.as_ref().is_none_or(|own| own.servers.is_empty()))
        {
            Some("this cluster has no server of it")
        } else {
            self.all.iter().any(Injector::has_namespaces).then_some("Enterprise's namespaces are not read")
        }
    }

    /// A new injector acts only once it has the lock of the one before it.
    pub fn starting(&self, now: Timestamp) -> Grace {
        let changed = self.all.iter().map(|one| one.workload.changed()).max();
        changed.map_or(Grace::NONE, |at| Grace::new(elapsed(at, now), CONTROLLER_LOCK))
    }
}

async fn read_webhooks(kube: &Kube) -> Result<Vec<Webhook>, KubeError> {
    let list = async |kind: Kind| {
        let all: Vec<Configuration> =
            kube.list(kind, None, &Filter::has_labels(&["chart", "release"])).await?;
        let of_each = all.into_iter().flat_map(|Configuration { metadata, webhooks }| {
            webhooks.into_iter().filter(|hook| hook.name.ends_with(CustomKind::GROUP)).filter_map(
                move |hook| {
                    let service = hook
                        .client_config
                        .service
                        .as_ref()
                        .map(|one| Kind::Service.named(&one.namespace, &one.name))?;
                    let created = metadata.creation_timestamp.as_ref()?.0;
                    Some(Webhook { configuration: kind.of(&metadata), created, service, hook })
                },
            )
        });
        Ok::<_, KubeError>(of_each.collect::<Vec<_>>())
    };
    let mut all = list(Kind::MutatingWebhookConfiguration).await?;
    // No chart has only validating webhooks.
    if !all.is_empty() {
        all.extend(list(Kind::ValidatingWebhookConfiguration).await?);
    }
    Ok(all)
}

async fn read_injectors(round: &Round, namespace: Option<&str>) -> Result<Vec<Injector>, KubeError> {
    let kube = &round.cluster.kube;
    let mut workloads = release::workloads(kube, namespace).await?;
    let injects = |one: &Workload| {
        one.pod
            .containers
            .iter()
            .flat_map(|own| own.command.iter().chain(&own.args).flatten())
            .any(|word| word.contains("inject-connect"))
    };
    workloads.retain(|one| one.component == INJECTOR && injects(one));
    let mut all = Vec::new();
    for workload in workloads {
        let mut installation = round.installations.items().find(|one| workload.is_of(one)).cloned();
        if installation.is_none() {
            let found = discover(kube, workload.name.namespace.as_deref(), |_| true)
                .await?
                .into_iter()
                .find(|one| workload.is_of(one));
            installation = found.map(|one| Installation { is_out_of_scope: true, ..one });
        }
        all.push(Injector { workload, installation });
    }
    Ok(all)
}
