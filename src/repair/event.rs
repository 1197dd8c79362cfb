//! The Event that a repair leaves on its subject, for whoever looks at that object next.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::audit::Finding;
use crate::client::kube::{FIELD_MANAGER, Kube, Metadata};
use crate::model::Kind;
use crate::writes::Step;

/// The API server's limit is 1,024 bytes.
const MAX_MESSAGE_LENGTH: usize = 1_000;

/// It names the writes, and holds no diff and no error text. Failing to write it is no failure.
pub async fn record(kube: &Kube, finding: &Finding, steps: &[Step], completed: bool) {
    let subject = &finding.subject;
    let writes: Vec<String> =
        steps.iter().filter(|step| step.writes()).map(|s| format!("{} {}", s.verb, s.target)).collect();
    let mut message = format!("{}: {}", finding.code.name, writes.join("; "));
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_LENGTH));
    let now = Some(Time(kube.clock().now()));
    let event = Event {
        involved_object: ObjectReference {
            api_version: Some(subject.kind.api_version().to_owned()),
            kind: Some(subject.kind.name().to_owned()),
            namespace: subject.namespace.clone(),
            name: Some(subject.name.clone()),
            // `kubectl describe` finds events by it.
            uid: kube.get::<Metadata>(subject).await.ok().flatten().and_then(|object| object.metadata.uid),
            ..ObjectReference::default()
        },
        type_: Some(if completed { "Normal" } else { "Warning" }.to_owned()),
        reason: Some(if completed { "RepairApplied" } else { "RepairFailed" }.to_owned()),
        message: Some(message),
        source: Some(EventSource { component: Some(FIELD_MANAGER.to_owned()), host: None }),
        first_timestamp: now.clone(),
        last_timestamp: now,
        count: Some(1),
        ..Event::default()
    };
    let namespace = subject.namespace.as_deref().unwrap_or("default");
    let name = Kind::Event.named(namespace, &format!("aclctl.{}", uuid::Uuid::new_v4().simple()));
    if let Err(error) = kube.create(&name, &serde_json::json!(event)).await {
        log::debug!("no Event was left on {subject}: {error}");
    }
}
