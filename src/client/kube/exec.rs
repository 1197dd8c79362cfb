//! Running a command in a pod. It is a write, whatever it does.

use k8s_openapi::api::authorization::v1::ResourceAttributes;

use super::error::RequiredAccess;
use super::{Kube, KubeError};
use crate::client::Access;
use crate::model::text::excerpt;
use crate::model::{ObjectRef, Problem};

impl Kube {
    /// The command travels in the URL, and so into audit logs: it must hold no secret.
    pub async fn exec(&self, pod: &ObjectRef, container: &str, command: &[&str]) -> Result<(), KubeError> {
        match self.transport.exec(pod, container, command, needed(pod)).await? {
            None => Ok(()),
            Some(failure) => {
                let reason = format!("the command failed in {pod}: {}", excerpt(&failure));
                Err(Problem::new(reason, "look at the pod's image and its volumes").into())
            }
        }
    }

    /// Like `exec`, but a dry run only makes an access review.
    pub async fn exec_or_review(
        &self,
        pod: &ObjectRef,
        container: &str,
        command: &[&str],
    ) -> Result<(), KubeError> {
        if self.access() == Access::Rehearse {
            self.require_exec(pod).await
        } else {
            self.exec(pod, container, command).await
        }
    }

    /// An exec has no dry run, so this stands in for one.
    pub async fn require_exec(&self, pod: &ObjectRef) -> Result<(), KubeError> {
        let [verb, resource, subresource] = ["get", "pods", "exec"].map(|text| Some(text.to_owned()));
        let (namespace, name) = (pod.namespace.clone(), Some(pod.name.clone()));
        let action = ResourceAttributes {
            verb,
            resource,
            subresource,
            namespace,
            name,
            ..ResourceAttributes::default()
        };
        if self.caller_may(action).await? { Ok(()) } else { Err(Problem::forbidden(needed(pod)).into()) }
    }
}

fn needed(pod: &ObjectRef) -> RequiredAccess<'_> {
    RequiredAccess { verb: "get and create", resource: "pods/exec", namespace: pod.namespace.as_deref() }
}
