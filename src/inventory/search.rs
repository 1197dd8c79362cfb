//! Finds where a value is kept: in workloads' specs, and in the Secrets and ConfigMaps that they use.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures::future::join_all;
use futures::stream::{self, StreamExt};
use k8s_openapi::api::core::v1::PodSpec;
use regex_lite::Regex;
use serde::Serialize;
use serde_json::Value;

use super::volumes::{self, Layout};
use super::workloads::LeanPod;
use super::{PodState, Replica, all_containers};
use crate::client::kube::{Filter, Kube, KubeError};
use crate::documents::typed;
use crate::model::text::some_of;
use crate::model::{Kind, ObjectRef, Reading};

const AT_ONCE: usize = 32;
/// The workloads that may have no pod just now, each with the path of its pods' spec.
const TEMPLATES: [(Kind, &str); 3] = [
    (Kind::CronJob, "/spec/jobTemplate/spec/template/spec"),
    (Kind::Deployment, "/spec/template/spec"),
    (Kind::StatefulSet, "/spec/template/spec"),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    #[serde(flatten)]
    pub object: ObjectRef,
    /// `None` in a workload's own variables and arguments.
    pub key: Option<String>,
    pub used_by: BTreeSet<ObjectRef>,
}

pub struct SeenPod {
    pub replica: Replica,
    pub account: String,
    pub labels: BTreeMap<String, String>,
}

/// It has no `Debug`, since it holds secrets.
#[derive(Default)]
pub struct Search {
    pub pods: BTreeMap<ObjectRef, SeenPod>,
    /// By the text that has matched.
    pub found: BTreeMap<String, BTreeSet<Place>>,
    /// The one namespace that was searched, if the others are forbidden.
    confined_to: Option<String>,
    unread: Vec<String>,
}

/// What one spec has in it, and what it takes from elsewhere.
struct Use {
    workload: ObjectRef,
    matches: Vec<String>,
    stores: BTreeSet<ObjectRef>,
}

impl Use {
    fn of(workload: ObjectRef, spec: &PodSpec, pattern: &Regex) -> Self {
        let texts = all_containers(spec).flat_map(|container| {
            let values = container.env.iter().flatten().filter_map(|variable| variable.value.as_ref());
            container.command.iter().chain(&container.args).flatten().chain(values)
        });
        let matches =
            texts.flat_map(|text| pattern.find_iter(text)).map(|found| found.as_str().to_owned()).collect();
        let stores = Layout::of(workload.namespace.as_deref().unwrap_or_default(), spec, &[])
            .sources()
            .cloned()
            .collect();
        Self { workload, matches, stores }
    }
}

impl Search {
    /// In every namespace, or else in `home`. `further` are read even if nothing uses them.
    pub async fn run(
        kube: &Kube,
        home: &str,
        further: BTreeSet<ObjectRef>,
        pattern: &Regex,
    ) -> Result<Self, KubeError> {
        let mut search = Self::default();
        let specs = match search.list(kube, pattern).await {
            Err(error) if error.is_forbidden() => {
                search = Self { confined_to: Some(home.to_owned()), ..Self::default() };
                search.list(kube, pattern).await?
            }
            specs => specs?,
        };
        let mut users: BTreeMap<_, _> = further.into_iter().map(|store| (store, BTreeSet::new())).collect();
        for Use { workload, matches, stores } in specs {
            for text in matches {
                search.add(text, Place { object: workload.clone(), key: None, used_by: BTreeSet::new() });
            }
            for store in stores {
                users.entry(store).or_default().insert(workload.clone());
            }
        }
        let mut reads = stream::iter(&users)
            .map(async |(store, users)| (volumes::fetch(kube, [store]).await, users))
            .buffered(AT_ONCE);
        while let Some((contents, users)) = reads.next().await {
            for (object, content) in contents {
                search.unread.extend(matches!(content, Reading::Unreadable(_)).then(|| object.in_full()));
                for (key, text) in content.found().iter().flat_map(|content| content.texts.iter()) {
                    for found in pattern.find_iter(text) {
                        search.add(
                            found.as_str().to_owned(),
                            Place { object: object.clone(), key: Some(key.clone()), used_by: users.clone() },
                        );
                    }
                }
            }
        }
        Ok(search)
    }

    async fn list(&mut self, kube: &Kube, pattern: &Regex) -> Result<Vec<Use>, KubeError> {
        let (namespace, filter) = (self.confined_to.as_deref(), &Filter::default());
        let of_pod = |LeanPod(pod)| {
            let (spec, replica) = (pod.spec.as_ref().filter(|_| !pod.has_ended())?, Replica::of(&pod));
            let (used, account) = (
                Use::of(replica.workload.clone(), spec, pattern),
                spec.service_account_name.clone().unwrap_or_else(|| "default".to_owned()),
            );
            Some((used, SeenPod { replica, account, labels: pod.metadata.labels.unwrap_or_default() }))
        };
        let templates = TEMPLATES.map(async |(kind, path)| {
            let of_template = |object: Value| {
                let name = |field| object.get("metadata")?.get(field)?.as_str();
                Some(Use::of(
                    kind.named(name("namespace")?, name("name")?),
                    &typed::<PodSpec>(object.pointer(path)?).ok()?,
                    pattern,
                ))
            };
            kube.scan(kind, namespace, filter, of_template)
                .await
                .map_err(|_| format!("the list of {}", kind.plural()))
        });
        let (pods, templates) =
            tokio::join!(kube.scan(Kind::Pod, namespace, filter, of_pod), join_all(templates));
        let (mut uses, pods): (Vec<_>, Vec<_>) = pods?.into_iter().unzip();
        self.pods = pods.into_iter().map(|pod| (pod.replica.pod.clone(), pod)).collect();
        for listed in templates {
            match listed {
                Ok(listed) => uses.extend(listed),
                Err(unread) => self.unread.push(unread),
            }
        }
        Ok(uses)
    }

    fn add(&mut self, text: String, place: Place) {
        self.found.entry(text).or_default().insert(place);
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.confined_to.as_ref().is_none_or(|only| only == namespace)
    }

    /// What was not searched, in sentences.
    pub fn gaps(&self) -> Vec<String> {
        let confined = self
            .confined_to
            .iter()
            .map(|only| format!("Holders were looked for only in {only}: you may not list pods elsewhere."));
        confined
            .chain((!self.unread.is_empty()).then(|| {
                format!("Not searched for holders, since it cannot be read: {}.", some_of(&self.unread))
            }))
            .collect()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            Some(key) => write!(f, "{}, key {key}", self.object.in_full())?,
            None => write!(f, "the spec of {}", self.object.in_full())?,
        }
        if !self.used_by.is_empty() {
            write!(f, ", used by {}", some_of(self.used_by.iter().map(ToString::to_string)))?;
        }
        Ok(())
    }
}
