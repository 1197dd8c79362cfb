//! Lists of StatefulSets and pods. A round makes each once, whoever asks.

use k8s_openapi::api::core::v1::Pod;
use kube::core::{Expression, Selector};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::client::kube::{Filter, Kube, KubeError};
use crate::model::Kind;

/// The controller puts it on every pod of a StatefulSet.
const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";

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

pub async fn pods_matching(kube: &Kube, namespace: &str, selector: Selector) -> Result<Vec<Pod>, KubeError> {
    let pods = kube.list(Kind::Pod, Some(namespace), &Filter::labels(selector)).await?;
    Ok(pods.into_iter().map(|LeanPod(pod)| pod).collect())
}

pub async fn pods_without(kube: &Kube, namespace: &str, label: &str) -> Result<Vec<Pod>, KubeError> {
    pods_matching(kube, namespace, Expression::DoesNotExist(label.to_owned()).into()).await
}
