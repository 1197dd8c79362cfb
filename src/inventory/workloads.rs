//! StatefulSets and pods. If a round lists those of its whole scope anyway, narrower lists are filtered from that.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::core::{Expression, Selector, SelectorExt};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::client::Memo;
use crate::client::kube::{Filter, Kube, KubeError};
use crate::model::Kind;

/// The controller puts it on every pod of a StatefulSet.
const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";

/// Consul's injector puts it on every pod that it adds to the mesh.
pub const INJECTED_LABEL: &str = "consul.hashicorp.com/connect-inject-status";

/// A pod without its `managedFields`, which take more memory than all the rest once they are parsed.
#[derive(Deserialize)]
#[serde(from = "Pod")]
pub struct LeanPod(pub Pod);

impl From<Pod> for LeanPod {
    fn from(mut pod: Pod) -> Self {
        pod.metadata.managed_fields = None;
        Self(pod)
    }
}

pub async fn list_stateful_sets<T: DeserializeOwned>(
    kube: &Kube,
    namespace: Option<&str>,
) -> Result<Vec<T>, KubeError> {
    kube.list(Kind::StatefulSet, namespace, &Filter::default()).await
}

pub async fn list_stateful_set_pods<T: DeserializeOwned>(
    kube: &Kube,
    namespace: Option<&str>,
) -> Result<Vec<T>, KubeError> {
    kube.list(Kind::Pod, namespace, &Filter::has_label(POD_NAME_LABEL)).await
}

pub struct WorkloadLists {
    pub kube: Kube,
    /// `None` for all.
    namespace: Option<String>,
    /// The round makes both of the lists above, for this scope.
    is_wide: bool,
    /// By namespace. `None` if the wide list has failed.
    stateful_set_pods: Memo<String, Option<Arc<Vec<Pod>>>>,
}

impl WorkloadLists {
    pub fn new(kube: &Kube, namespace: Option<&str>, is_wide: bool) -> Self {
        let namespace = namespace.map(str::to_owned);
        Self { kube: kube.clone(), namespace, is_wide, stateful_set_pods: Memo::default() }
    }

    /// Lists the pods while it is not yet known which of them matter.
    pub(super) async fn read_ahead(&self) {
        if self.is_wide {
            let _ = list_stateful_set_pods::<IgnoredAny>(&self.kube, self.namespace.as_deref()).await;
        }
    }

    pub async fn stateful_sets(&self, label: &str, value: &str) -> Result<Vec<StatefulSet>, KubeError> {
        let (kube, namespace) = (&self.kube, self.namespace.as_deref());
        if self.is_wide {
            let is_labelled = |set: &StatefulSet| set.labels().get(label).is_some_and(|own| own == value);
            match kube.list_where(Kind::StatefulSet, namespace, &Filter::default(), is_labelled).await {
                // A narrower list may succeed where the wide one failed. RBAC would refuse both alike.
                Err(error) if kube.was_reached() && !error.is_lasting() => {}
                outcome => return outcome,
            }
        }
        kube.list(Kind::StatefulSet, namespace, &Filter::label(label, value)).await
    }

    /// The pods of the StatefulSet that has this selector.
    pub async fn pods_of(&self, namespace: &str, selector: Selector) -> Result<Vec<Pod>, KubeError> {
        match self.shared_pods(namespace).await {
            Some(pods) => Ok(pods.iter().filter(|pod| selector.matches(pod.labels())).cloned().collect()),
            None => self.kube.list(Kind::Pod, Some(namespace), &Filter::labels(selector)).await,
        }
    }

    /// Every pod of a namespace, by name, but for those of the mesh: they may be thousands.
    pub async fn pods_in(&self, namespace: &str) -> Result<Vec<Pod>, KubeError> {
        let without = async |labels: &[&str]| {
            let absent = labels.iter().map(|label| Expression::DoesNotExist((*label).to_owned()));
            let pods = self.kube.list(Kind::Pod, Some(namespace), &Filter::labels(absent.collect())).await?;
            Ok(pods.into_iter().map(|LeanPod(pod)| pod).collect::<Vec<_>>())
        };
        let Some(shared) = self.shared_pods(namespace).await else {
            return without(&[INJECTED_LABEL]).await;
        };
        let mut pods = without(&[POD_NAME_LABEL, INJECTED_LABEL]).await?;
        pods.extend(shared.iter().filter(|pod| !pod.labels().contains_key(INJECTED_LABEL)).cloned());
        pods.sort_by(|one, other| one.metadata.name.cmp(&other.metadata.name));
        Ok(pods)
    }

    /// A user may be refused the wide list, and not that of one namespace.
    async fn shared_pods(&self, namespace: &str) -> Option<Arc<Vec<Pod>>> {
        let scope = self.namespace.as_deref();
        if !self.is_wide || scope.is_some_and(|scope| scope != namespace) {
            return None;
        }
        let read = async {
            let is_here = |pod: &Pod| pod.metadata.namespace.as_deref() == Some(namespace);
            let filter = Filter::has_label(POD_NAME_LABEL);
            self.kube.list_where(Kind::Pod, scope, &filter, is_here).await.ok().map(Arc::new)
        };
        self.stateful_set_pods.get(namespace.to_owned(), read).await
    }
}
