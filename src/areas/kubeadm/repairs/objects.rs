//! Repairs of one object, which the next audit verifies.

use anyhow::Result;
use async_trait::async_trait;
use k8s_openapi::api::core::v1::{Node, ServiceAccount};

use crate::areas::kubeadm::phases::ROLE_LABEL;
use crate::model::ObjectRef;
use crate::writes::{Repair, Run};

#[derive(Debug)]
pub struct CreateServiceAccount(pub ObjectRef);

#[async_trait(?Send)]
impl Repair for CreateServiceAccount {
    async fn apply(&self, run: &Run) -> Result<()> {
        run.ensure(&self.0, &ServiceAccount::default()).await
    }
}

/// The role label only: the taint is often removed on purpose.
#[derive(Debug)]
pub struct LabelNode(pub ObjectRef);

#[async_trait(?Send)]
impl Repair for LabelNode {
    async fn apply(&self, run: &Run) -> Result<()> {
        let mut node = Node::default();
        node.metadata.labels = Some([(ROLE_LABEL.to_owned(), String::new())].into());
        run.amend(&self.0, &node).await
    }
}

/// Deletes the Secret only as it was judged: not a new one of that name, and not one that was mended since.
#[derive(Debug)]
pub struct DeleteSecret {
    pub name: ObjectRef,
    pub resource_version: String,
}

#[async_trait(?Send)]
impl Repair for DeleteSecret {
    async fn apply(&self, run: &Run) -> Result<()> {
        let is_as_judged = |read: &serde_json::Value| {
            read.pointer("/metadata/resourceVersion")
                .is_some_and(|version| *version == *self.resource_version)
        };
        run.delete(&self.name, is_as_judged).await
    }
}
