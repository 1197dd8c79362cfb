//! Why EMQX or its operator did not take a config, from the operator's Events.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;

use super::facts::Refusal;
use super::keys;
use crate::client::kube::{Filter, Kube};
use crate::inventory::events::last_seen;
use crate::model::{Kind, ObjectRef};

/// How EMQX's error codes begin. Any other word in their place may be a value of the config.
const ERROR_CODES: [&str; 9] = [
    "bad_",
    "cannot_",
    "failed_to_",
    "invalid_",
    "missing_",
    "required_",
    "unable_to_",
    "unknown_",
    "validation_",
];

/// The latest Event of each kind.
#[derive(Clone, Default)]
pub struct Events {
    pub refusal: Option<Refusal>,
    /// When operator 2.3 left a change of the dashboard's port out of a config.
    pub partial_update: Option<Timestamp>,
}

impl Events {
    /// Events only add evidence, so a failed read gives none.
    pub async fn read(kube: &Kube, emqx: &ObjectRef, uid: &str) -> Self {
        let about = Filter::field("involvedObject.uid", uid);
        Self::of(&kube.list(Kind::Event, emqx.namespace.as_deref(), &about).await.unwrap_or_default())
    }

    pub fn of(events: &[Event]) -> Self {
        let partial = events.iter().filter(|event| event.reason.as_deref() == Some("PartialConfigUpdate"));
        Self {
            refusal: events.iter().filter_map(refusal).max_by_key(|refusal| refusal.at),
            partial_update: partial.filter_map(last_seen).max(),
        }
    }
}

fn refusal(event: &Event) -> Option<Refusal> {
    let message = event.message.as_deref().unwrap_or_default();
    let reason = match event.reason.as_deref()? {
        "InvalidConfig" => "InvalidConfig",
        // This reason has unrelated causes too.
        "ReconcilerFailed" if message.contains("/api/v5/configs") => {
            field_of(message, "reason").filter(|word| is_error_code(word)).unwrap_or("ReconcilerFailed")
        }
        _ => return None,
    };
    let key = field_of(message, "path").map(|key| keys::printable(key.split('.')));
    Some(Refusal { at: last_seen(event)?, reason: reason.to_owned(), key })
}

/// A field of EMQX's reply.
fn field_of<'a>(message: &'a str, field: &str) -> Option<&'a str> {
    message.split_once(&format!("\"{field}\":\""))?.1.split('"').next()
}

fn is_error_code(word: &str) -> bool {
    word.len() < 100
        && ERROR_CODES.iter().any(|start| word.starts_with(start))
        && word.chars().all(|c| c.is_ascii_lowercase() || c == '_')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    fn words(reason: &str, message: &str) -> Option<(String, Option<String>)> {
        let event = json!({ "metadata": {}, "reason": reason, "message": message, "lastTimestamp": "2026-01-01T00:00:00Z" });
        super::refusal(&serde_json::from_value(event).unwrap()).map(|refusal| (refusal.reason, refusal.key))
    }

    #[test]
    fn only_the_reason_and_the_key_are_kept() {
        let put = |body| format!("failed to put API http://a:18083/api/v5/configs?mode=merge, body: {body}");
        let body = r#"{"a":{"reason":"failed_to_read_acl_file","value":"s3cret","path":"authorization.sources.1.path"}}"#;
        let expected =
            ("failed_to_read_acl_file".to_owned(), Some("authorization.sources.1.path".to_owned()));
        assert_eq!(words("ReconcilerFailed", &put(body)), Some(expected));
        assert_eq!(
            words("ReconcilerFailed", &put(r#"{"reason":"bad: s3cret"}"#)),
            Some(("ReconcilerFailed".into(), None))
        );
        assert_eq!(words("ReconcilerFailed", "spec.replicas: Invalid value: -1"), None);
    }
}
