//! Takes back what a repair has written to Kubernetes, unless someone has changed it since.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::action::{Reversal, changed};
use crate::client::kube::{FIELD_MANAGER, Kube, Metadata};
use crate::inventory::rollout::Revisions;
use crate::model::{Change, FieldChange, ObjectRef, ObjectVersion};
use crate::record::RecordedChange;
use crate::writes::Run;

/// This manager's writes do not stop an undo. It adds to what a repair has made, such as the signatures of `cluster-info`.
const CONTROLLERS: &str = "kube-controller-manager";

/// Undoes a create.
pub async fn delete(
    run: &Run,
    reversal: &Reversal,
    object: &ObjectRef,
    content: &[FieldChange],
) -> Result<()> {
    let objection = |read: &Value| objection(&reversal.recorded, content, read);
    run.delete(object, |read| objection(read).is_none()).await?;
    match run.cluster().kube.get::<Value>(object).await?.as_ref().and_then(objection) {
        Some(how) => Err(changed(format!("{} {how}", object.in_full()))),
        None => Ok(()),
    }
}

/// Undoes a patch. The object's other fields stay as they are now.
pub async fn restore(
    run: &Run,
    reversal: &Reversal,
    object: &ObjectRef,
    fields: &[FieldChange],
) -> Result<()> {
    let recorded = &reversal.recorded;
    run.edit(object, |read| {
        if has_old_values(&recorded.change, read) { Ok(()) } else { put_back(recorded, fields, read) }
    })
    .await
}

/// Undoes a change of a StatefulSet's template, from the revision that it had before.
pub async fn revise_back(
    run: &Run,
    reversal: &Reversal,
    object: &ObjectRef,
    [from, to]: [&str; 2],
    fields: &[FieldChange],
) -> Result<()> {
    let Some(revisions) = revisions_of(&run.cluster().kube, object).await? else { return Ok(()) };
    let gone = || changed(format!("a revision of {} has been deleted", object.in_full()));
    let (from, to) = revisions.get(from).zip(revisions.get(to)).ok_or_else(gone)?;
    run.revise(object, [to, from], |read| put_back(&reversal.recorded, fields, read)).await
}

/// Gives `fields` their old values. Fails unless this is the same object, and they are as the repair has left them.
fn put_back(recorded: &RecordedChange, fields: &[FieldChange], read: &mut Value) -> Result<()> {
    if is_replaced(recorded, read) || !fields.iter().all(|field| field.is_in(read)) {
        return Err(changed(format!("{} has changed", recorded.change.object().in_full())));
    }
    for field in inverse_fields(&recorded.change) {
        field.apply_to(read);
    }
    Ok(())
}

fn has_old_values(change: &Change, read: &Value) -> bool {
    inverse_fields(change).iter().all(|field| field.is_in(read))
}

async fn revisions_of(kube: &Kube, set: &ObjectRef) -> Result<Option<Revisions>> {
    let Some(set) = kube.get(set).await? else { return Ok(None) };
    Ok(Some(Revisions::read(kube, &set).await?))
}

pub async fn is_taken_back(kube: &Kube, change: &Change) -> Result<bool> {
    let read = kube.get::<Value>(change.object()).await?;
    if let (Change::Revise { object, from, .. }, Some(template)) =
        (change, read.as_ref().and_then(|read| read.pointer("/spec/template")))
    {
        return Ok(revisions_of(kube, object)
            .await?
            .is_some_and(|all| all.get(from).is_some_and(|from| from.has(template))));
    }
    Ok(read.is_none_or(|read| matches!(change, Change::Patch { .. }) && has_old_values(change, &read)))
}

fn inverse_fields(change: &Change) -> Vec<FieldChange> {
    match change.inverse() {
        Some(Change::Patch { fields, .. } | Change::Revise { fields, .. }) => fields,
        _ => Vec::new(),
    }
}

fn is_replaced(recorded: &RecordedChange, read: &Value) -> bool {
    recorded.version.as_ref().zip(ObjectVersion::of(read)).is_some_and(|(left, now)| left.uid != now.uid)
}

/// How an object differs from what the repair has made.
fn objection(recorded: &RecordedChange, content: &[FieldChange], read: &Value) -> Option<String> {
    if recorded.version.is_some() && recorded.version == ObjectVersion::of(read) {
        return None;
    }
    let metadata = Metadata::deserialize(read).map(|object| object.metadata).unwrap_or_default();
    let writers = metadata.managed_fields.iter().flatten().filter(|entry| entry.subresource.is_none());
    let writers: Vec<&str> = writers.filter_map(|entry| entry.manager.as_deref()).collect();
    if is_replaced(recorded, read) {
        return Some("has been made anew".to_owned());
    }
    if let Some(other) = writers.iter().find(|writer| ![FIELD_MANAGER, CONTROLLERS].contains(writer)) {
        return Some(format!("has been written by {other}"));
    }
    // A secret cannot be compared. Its version decides, unless the run ended before it heard of one.
    let is_kept = |field: &FieldChange| field.is_in(read) && (field.is_exact() || recorded.version.is_none());
    (!content.iter().all(is_kept)).then(|| "has changed".to_owned())
}
