//! The Event that a repair leaves on its subject, for whoever looks at that object next.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::Purpose;
use crate::audit::Finding;
use crate::client::kube::{FIELD_MANAGER, Kube, Metadata};
use crate::model::Kind;
use crate::writes::Step;

/// The API server's limit is 1,024 bytes.
const MAX_MESSAGE_LENGTH: usize = 1_000;

/// It names the writes, and holds no diff and no error text.
pub struct Notice<'a> {
    pub finding: &'a Finding,
    pub steps: Vec<Step>,
    pub purpose: Purpose,
    pub is_complete: bool,
    /// Who made the repair, and under which record.
    pub signature: String,
}

impl Notice<'_> {
    fn message(&self) -> String {
        let writes = self.steps.iter().filter(|step| step.writes()).map(Step::title);
        let mut message = format!("{}: {}", self.finding.code.name, writes.collect::<Vec<_>>().join("; "));
        let signature = format!(" ({})", self.signature);
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_LENGTH.saturating_sub(signature.len())));
        message + &signature
    }

    fn reason(&self) -> &'static str {
        match (self.purpose, self.is_complete) {
            (Purpose::Repair | Purpose::Rotate, true) => "RepairApplied",
            (Purpose::Repair | Purpose::Rotate, false) => "RepairFailed",
            (Purpose::Undo, true) => "RepairUndone",
            (Purpose::Undo, false) => "UndoFailed",
        }
    }

    /// The repair does not fail if its Event cannot be written.
    pub async fn publish(&self, kube: &Kube) {
        let subject = &self.finding.subject;
        let now = Some(Time(kube.clock().now()));
        let object = kube.get::<Metadata>(subject).await.ok().flatten();
        let event = Event {
            involved_object: ObjectReference {
                api_version: Some(subject.kind.api_version().to_owned()),
                kind: Some(subject.kind.name().to_owned()),
                namespace: subject.namespace.clone(),
                name: Some(subject.name.clone()),
                // `kubectl describe` finds events by it.
                uid: object.and_then(|object| object.metadata.uid),
                ..ObjectReference::default()
            },
            type_: Some(if self.is_complete { "Normal" } else { "Warning" }.to_owned()),
            reason: Some(self.reason().to_owned()),
            message: Some(self.message()),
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
}
