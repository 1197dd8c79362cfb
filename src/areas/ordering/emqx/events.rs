//! Why EMQX or its operator refused a config, from the operator's Events.

use k8s_openapi::api::core::v1::Event;

use super::facts::Refusal;
use crate::client::kube::{Filter, Kind, Kube, ObjectRef};

pub async fn latest_refusal(kube: &Kube, emqx: &ObjectRef, uid: &str) -> Option<Refusal> {
    let about = Filter::field("involvedObject.uid", uid);
    let events: Vec<Event> = kube.list(Kind::Event, emqx.namespace.as_deref(), &about).await.ok()?;
    events.iter().filter_map(refusal).max_by_key(|refusal| refusal.at)
}

fn refusal(event: &Event) -> Option<Refusal> {
    let message = event.message.as_deref().unwrap_or_default();
    let reason = match event.reason.as_deref()? {
        "InvalidConfig" => "InvalidConfig",
        // This reason has unrelated causes too.
        "ReconcilerFailed" if message.contains("/api/v5/configs") => {
            word_of(message, "reason").unwrap_or("ReconcilerFailed")
        }
        _ => return None,
    };
    let repeated = event.series.as_ref().and_then(|series| series.last_observed_time.as_ref());
    let times = [
        repeated.or(event.event_time.as_ref()).map(|time| time.0),
        event.last_timestamp.as_ref().map(|time| time.0),
    ];
    let at = times.into_iter().flatten().max().or(event
        .metadata
        .creation_timestamp
        .as_ref()
        .map(|time| time.0))?;
    Some(Refusal { at, reason: reason.to_owned(), key: word_of(message, "path").map(str::to_owned) })
}

/// A field of EMQX's reply, if it is a bare name. Anything else may be a value of the config.
fn word_of<'a>(message: &'a str, field: &str) -> Option<&'a str> {
    let word = message.split_once(&format!("\"{field}\":\""))?.1.split('"').next()?;
    let is_name = word.len() < 100
        && word.contains(['_', '.'])
        && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_.".contains(c));
    is_name.then_some(word)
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
