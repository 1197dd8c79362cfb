//! Which cluster a run has changed, and as whom.

use serde::{Deserialize, Serialize};

use crate::client::Cluster;
use crate::client::kube::{Kube, KubeError, Metadata};
use crate::model::{Kind, ObjectRef};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedCluster {
    pub context: String,
    /// The API server's host and port.
    pub server: String,
    /// The user's name, as the API server gives it. Before Kubernetes 1.28 it does not say.
    pub user: Option<String>,
    /// A context's name and an address may both be reused, so a cluster is known by the UID of this namespace. It is the
    /// one of the first change, which even a Role may read.
    pub namespace: String,
    pub namespace_uid: Option<String>,
}

impl RecordedCluster {
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.server == other.server
            || (self.namespace_uid.is_some() && self.namespace_uid == other.namespace_uid)
    }

    pub(super) async fn of(cluster: &Cluster, changed: &ObjectRef) -> Self {
        let namespace = changed.namespace.as_deref().unwrap_or("kube-system");
        let (caller, uid) =
            futures::future::join(cluster.kube.caller(), uid_of(&cluster.kube, namespace)).await;
        Self {
            context: cluster.context.clone(),
            server: cluster.kube.server().to_owned(),
            user: caller.ok().and_then(|caller| caller.username),
            namespace: namespace.to_owned(),
            namespace_uid: uid.ok().flatten(),
        }
    }

    /// For a user who may not read the namespace, the address decides.
    pub async fn is(&self, cluster: &Cluster) -> Result<bool, KubeError> {
        let has_address = cluster.kube.server() == self.server;
        match (&self.namespace_uid, uid_of(&cluster.kube, &self.namespace).await) {
            (_, Err(error)) if !error.is_forbidden() => Err(error),
            (Some(recorded), Ok(present)) => Ok(present.as_ref() == Some(recorded)),
            _ => Ok(has_address),
        }
    }
}

async fn uid_of(kube: &Kube, namespace: &str) -> Result<Option<String>, KubeError> {
    let object = kube.get::<Metadata>(&Kind::Namespace.cluster_wide(namespace)).await?;
    Ok(object.and_then(|object| object.metadata.uid))
}
