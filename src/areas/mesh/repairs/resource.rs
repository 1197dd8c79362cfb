use anyhow::{Result, bail};
use serde_json::Value;

use crate::client::Cluster;
use crate::client::kube::Metadata;
use crate::consul::{Installation, Session};
use crate::model::{CustomKind, Kind, ObjectRef};
use crate::writes::{PROMPTLY, Repair, Run, STEADILY, poll};

/// The controller looks at a resource whenever it changes.
const RESYNC_ANNOTATION: &str = "aclctl/resync";

/// Has the controller write a resource's entry again.
#[derive(Clone, Debug)]
pub struct Resync {
    pub resource: ObjectRef,
    pub entry: String,
    pub installations: Vec<Installation>,
}

/// Lets the deletion of a resource go ahead without its controller.
#[derive(Debug)]
pub struct ReleaseFinalizer(pub ObjectRef);

#[async_trait::async_trait(?Send)]
impl Repair for Resync {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (cluster, repair) = (run.cluster().clone(), self.clone());
        if self.is_in_consul(&cluster).await? {
            return Ok(());
        }
        run.annotate(&self.resource, RESYNC_ANNOTATION, Some(&cluster.kube.clock().now().to_string()))
            .await?;
        run.verify(self.resource.clone(), "that Consul has its entry", async move {
            poll(&*cluster.progress, "its controller to write it", STEADILY, async || {
                repair.is_in_consul(&cluster).await
            })
            .await?;
            Ok(format!("Consul has the entry {} again", repair.entry))
        });
        Ok(())
    }
}

impl Resync {
    async fn is_in_consul(&self, cluster: &Cluster) -> Result<bool> {
        let Kind::Custom(kind) = self.resource.kind else {
            bail!("{} stands for no config entry", self.resource)
        };
        for installation in &self.installations {
            let session = Session::open(cluster, installation).await;
            let names = session
                .reach_any()
                .await?
                .1
                .entries_by_name(&kind.entry_kind())
                .await
                .map_err(|error| session.explain(error))?;
            if names.is_some_and(|names| names.contains_key(&self.entry)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[async_trait::async_trait(?Send)]
impl Repair for ReleaseFinalizer {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (cluster, name) = (run.cluster().clone(), self.0.clone());
        run.edit(&name, |object| {
            let is_deleted = object.pointer("/metadata/deletionTimestamp").is_some();
            if let Some(Value::Array(finalizers)) =
                object.pointer_mut("/metadata/finalizers").filter(|_| is_deleted)
            {
                finalizers
                    .retain(|name| !name.as_str().is_some_and(|name| name.ends_with(CustomKind::FINALIZER)));
            }
            Ok(())
        })
        .await?;
        run.verify(name.clone(), "that Consul's finalizer holds it no more", async move {
            let is_free = async || {
                let left =
                    cluster.kube.get::<Metadata>(&name).await?.and_then(|object| object.metadata.finalizers);
                anyhow::Ok(!left.into_iter().flatten().any(|name| name.ends_with(CustomKind::FINALIZER)))
            };
            poll(&*cluster.progress, "it to go", PROMPTLY, is_free).await?;
            Ok("its deletion has gone ahead".to_owned())
        });
        Ok(())
    }
}
