//! Repairs that only bring a resource in line with what is true. They spend no token.

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Side, blame_injector, verify};
use crate::areas::peering::controller;
use crate::areas::peering::facts::{Resource, Role};
use crate::areas::peering::pairing::End;
use crate::areas::peering::resource::VERSION;
use crate::model::{ObjectRef, merged};
use crate::writes::{Repair, Run};

/// Writes the status that the controller would have written after a success, so that it has nothing to do.
#[derive(Debug)]
pub struct Adopt(pub End);

#[async_trait(?Send)]
impl Repair for Adopt {
    async fn apply(&self, run: &Run) -> Result<()> {
        let side = Side::of(run, &self.0)?;
        if !side.is_as_judged().await? {
            return Ok(());
        }
        let resource = side.resource().await?.context("it has no resource")?;
        record_success(&side.run, &resource, false).await?;
        // With the old status, the controller would try the spent token again.
        run.forget_undo();
        verify::stays_in_sync(run, &self.0);
        Ok(())
    }
}

/// `/status` is writable even while the webhook is down. `is_new` says that a token has just been used or made.
pub(super) async fn record_success(run: &Run, resource: &Resource, is_new: bool) -> Result<()> {
    let now = run.cluster().kube.clock().now().strftime("%FT%TZ").to_string();
    let mut secret = json!(resource.spec);
    if resource.role() == Role::Dialer {
        secret = merged(
            &secret,
            &json!({ "resourceVersion": resource.secret.found().map(|secret| &secret.resource_version) }),
        );
    }
    // Whether to record the annotation as handled. On an acceptor only a new token handles it, unless the status was
    // lost in a restore: it was handled before that.
    let answered = controller::is_ahead(resource)
        && (is_new || resource.role() == Role::Dialer || resource.status.secret.is_none());
    let latest = controller::version(resource).ok().flatten().filter(|_| answered);
    run.edit(&resource.object, |object| {
        let before = object.get("status").cloned().unwrap_or_else(|| json!({}));
        let mut status = merged(&before, &json!({ "secret": secret, "latestPeeringVersion": latest }));
        let is_old_form = status.get("reconcileError").is_some() || status.get("lastReconcileTime").is_some();
        let is_synced = status.pointer("/conditions/0/status").is_some_and(|status| status == "True");
        if is_old_form {
            status = merged(&status, &json!({ "reconcileError": { "error": false, "message": "" } }));
        } else if let (Some(fields), false) = (status.as_object_mut(), is_synced) {
            fields.insert(
                "conditions".into(),
                json!([{ "type": "Synced", "status": "True", "lastTransitionTime": now }]),
            );
        }
        let synced = json!({ "lastSyncedTime": (is_new && !is_old_form).then_some(&now) });
        object.as_object_mut().context("it is no object")?.insert("status".into(), merged(&status, &synced));
        Ok(())
    })
    .await
}

/// Removes an annotation that cannot be parsed. Replacing it with a number could trigger the controller.
#[derive(Debug)]
pub struct ClearVersion(pub ObjectRef, pub String);

#[async_trait(?Send)]
impl Repair for ClearVersion {
    async fn apply(&self, run: &Run) -> Result<()> {
        run.edit(&self.0, |object| {
            if let Some(annotations) =
                object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut)
            {
                annotations.retain(|key, value| key != VERSION || *value != *self.1);
            }
            Ok(())
        })
        .await
        .map_err(blame_injector)
    }
}
