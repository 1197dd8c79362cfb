//! What must be hidden in all that is said by a pod, or about it.

use k8s_openapi::api::core::v1::{Pod, PodSpec, PodTemplateSpec};
use serde::Deserialize;
use serde_json::json;

use super::volumes::{self, Layout};
use crate::client::kube::Kube;
use crate::model::{Hidden, Kind, ObjectRef, Reading};

/// Its Secrets, and the credentials in its ConfigMaps, variables and arguments.
pub async fn of_pod(kube: &Kube, pod: &Pod) -> Hidden {
    of_spec(kube, pod.metadata.namespace.as_deref().unwrap_or_default(), pod.spec.as_ref()).await
}

/// The same, for a pod of which only the name is at hand.
pub async fn of_pod_named(kube: &Kube, name: &ObjectRef) -> Hidden {
    match kube.get::<Pod>(name).await {
        Ok(Some(pod)) => of_pod(kube, &pod).await,
        _ => Hidden::unknown(),
    }
}

/// The same, for the pods that this workload or Job would make.
pub async fn of_workload(kube: &Kube, name: &ObjectRef) -> Hidden {
    #[derive(Deserialize)]
    struct Templated {
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Spec {
        template: PodTemplateSpec,
    }
    let Ok(Some(Templated { spec })) = kube.get(name).await else { return Hidden::unknown() };
    of_spec(kube, name.namespace.as_deref().unwrap_or_default(), spec.template.spec.as_ref()).await
}

pub async fn of_spec(kube: &Kube, namespace: &str, spec: Option<&PodSpec>) -> Hidden {
    let mut hidden = Hidden::nothing();
    hidden.add_document(&json!(spec));
    let layout = spec.map(|spec| Layout::of(namespace, spec, &[])).unwrap_or_default();
    for (source, content) in volumes::fetch(kube, layout.sources()).await {
        match (content, source.kind) {
            (Reading::Found(content), Kind::Secret) => {
                content.texts.values().for_each(|text| hidden.add_secret(text));
            }
            (Reading::Found(content), _) => {
                content.texts.iter().for_each(|(key, text)| hidden.add_named(key, text));
            }
            (Reading::Unreadable(_), Kind::Secret) => return Hidden::unknown(),
            _ => {}
        }
    }
    hidden
}
