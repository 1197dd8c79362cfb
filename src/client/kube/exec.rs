//! Running a command in a pod. It is a write, whatever it does.

use k8s_openapi::api::authorization::v1::ResourceAttributes;

use super::error::RequiredAccess;
use super::{Kube, KubeError};
use crate::client::{Access, quote_reply};
use crate::model::{ObjectRef, Problem};

impl Kube {
    /// The command travels in the URL, and so into audit logs: it must hold no secret.
    pub async fn exec(&self, pod: &ObjectRef, container: &str, command: &[&str]) -> Result<(), KubeError> {
        match self.transport.exec(pod, container, command, needed(pod)).await? {
            None => Ok(()),
            Some(failure) => {
                let reason = format!("the command failed in {pod}: {}", quote_reply(&failure));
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

    /// An exec has no dry run, so this stands in for one. Its upgrade is a GET, and from Kubernetes 1.35 needs `create` too.
    pub async fn require_exec(&self, pod: &ObjectRef) -> Result<(), KubeError> {
        for verb in ["get", "create"] {
            let [verb, resource, subresource] = [verb, "pods", "exec"].map(|text| Some(text.to_owned()));
            let (namespace, name) = (pod.namespace.clone(), Some(pod.name.clone()));
            let action = ResourceAttributes {
                verb,
                resource,
                subresource,
                namespace,
                name,
                ..ResourceAttributes::default()
            };
            if !self.caller_may(action).await? {
                return Err(Problem::forbidden(needed(pod)).into());
            }
        }
        Ok(())
    }
}

fn needed(pod: &ObjectRef) -> RequiredAccess<'_> {
    RequiredAccess { verb: "get and create", resource: "pods/exec", namespace: pod.namespace.as_deref() }
}
