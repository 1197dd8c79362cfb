//! What Kubernetes has said about one object.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;

use crate::client::kube::{Filter, Kube, KubeError};
use crate::model::{Kind, ObjectRef};

/// Oldest first. They include those of earlier objects of the same name.
pub async fn about(kube: &Kube, object: &ObjectRef) -> Result<Vec<Event>, KubeError> {
    let named = Filter::field("involvedObject.name", &object.name);
    let is_own = |event: &Event| event.involved_object.kind.as_deref() == Some(object.kind.name());
    let mut events = kube.list_where(Kind::Event, object.namespace.as_deref(), &named, is_own).await?;
    events.sort_by_key(last_seen);
    Ok(events)
}

pub fn last_seen(event: &Event) -> Option<Timestamp> {
    let repeated = event.series.as_ref().and_then(|series| series.last_observed_time.as_ref());
    let times = [
        repeated.or(event.event_time.as_ref()).map(|time| time.0),
        event.last_timestamp.as_ref().map(|time| time.0),
    ];
    times.into_iter().flatten().max().or(event.metadata.creation_timestamp.as_ref().map(|time| time.0))
}
