//! Carries out a deletion that the controller has not.

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use super::{Side, blame_injector};
use crate::areas::peering::facts::Role;
use crate::areas::peering::pairing::End;
use crate::model::{ConsulOperation, CustomKind};
use crate::writes::{Repair, Run};

/// The finalizer is removed last, so that an interrupted run leaves the resource for the next one to find.
#[derive(Debug)]
pub struct ReleaseFinalizer(pub End);

#[async_trait(?Send)]
impl Repair for ReleaseFinalizer {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (side, name) = (Side::of(run, &self.0)?, &self.0.subject);
        let Some(resource) = side.resource().await?.filter(|resource| resource.deleted.is_some()) else {
            return Ok(());
        };
        if self.0.record.found().is_some() && side.record().await?.is_some_and(|record| !record.is_deleting())
        {
            let agent = side.writer().await?;
            let delete = ConsulOperation::DeletePeering { peering: name.name.clone() };
            run.write(side.installation.change(delete), agent.delete_peering(&name.name)).await?;
        }
        if let Some(secret) = resource.secret_object().filter(|_| self.0.role == Role::Acceptor) {
            run.delete(&secret, |_| true).await?;
        }
        run.edit(name, |object| {
            if let Some(finalizers) = object.pointer_mut("/metadata/finalizers").and_then(Value::as_array_mut)
            {
                finalizers.retain(|finalizer| finalizer != CustomKind::FINALIZER);
            }
            Ok(())
        })
        .await
        .map_err(blame_injector)
    }
}
