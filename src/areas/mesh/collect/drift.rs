//! Whether a config entry still says what its resource does.
//!
//! Consul fills in defaults, changes case, sorts some lists and drops what its edition lacks. So only a field that both
//! sides have is compared, and a field that only the entry has is no difference.

use serde_json::Value;

/// Consul scales a splitter's weights, and keeps two decimals.
const ROUNDING: f64 = 0.02;

/// The first field of the spec that the entry has otherwise.
pub fn first_difference<'a>(spec: &'a Value, entry: &Value) -> Option<&'a str> {
    // The controller marks what it writes. Whoever has written this entry without the mark may have dropped fields.
    let is_foreign = entry.pointer("/Meta/external-source").is_none_or(|source| source != "kubernetes");
    let differs = |(key, wanted): &(&String, &Value)| match field(entry, key) {
        Some(found) => !covers(found, wanted),
        None => is_foreign && !wanted.is_object() && !is_unset(wanted),
    };
    spec.as_object()?.iter().find(differs).map(|(key, _)| key.as_str())
}

fn field<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    object.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}

fn is_unset(value: &Value) -> bool {
    value.is_null()
        || value == ""
        || value == 0
        || value == false
        || value.as_array().is_some_and(Vec::is_empty)
}

fn covers(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        _ if is_unset(wanted) => true,
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(key, wanted)| field(found, key).is_none_or(|found| covers(found, wanted)))
        }
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len()
                && wanted.iter().all(|wanted| found.iter().any(|found| covers(found, wanted)))
        }
        (Value::String(found), Value::String(wanted)) => {
            let span = |text: &str| text.parse::<jiff::SignedDuration>().ok();
            found.eq_ignore_ascii_case(wanted)
                || span(found).is_some_and(|found| span(wanted).is_none_or(|wanted| wanted == found))
        }
        (Value::Bool(found), Value::Bool(wanted)) => found == wanted,
        _ => found
            .as_f64()
            .zip(wanted.as_f64())
            .is_none_or(|(found, wanted)| (found - wanted).abs() < ROUNDING),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_consul_normalises_is_no_difference_and_an_edit_is() {
        let own = |entry: Value| {
            crate::model::merged(&entry, &json!({ "Meta": { "external-source": "kubernetes" } }))
        };
        let source = |name, action| json!({ "Name": name, "Action": action, "Precedence": 9 });
        let intentions = json!({ "destination": { "name": "db" }, "sources": [
            { "name": "*", "action": "deny" }, { "name": "web", "namespace": "default", "action": "allow" },
        ] });
        let defaults = json!({ "protocol": "HTTP", "connectTimeout": "90s", "maxInboundConnections": 0 });
        for (spec, entry, expected) in [
            (&intentions, own(json!({ "Sources": [source("web", "allow"), source("*", "deny")] })), None),
            (
                &intentions,
                own(json!({ "Sources": [source("web", "deny"), source("*", "deny")] })),
                Some("sources"),
            ),
            (
                &intentions,
                own(
                    json!({ "Sources": [source("web", "allow"), source("x", "allow"), source("*", "deny")] }),
                ),
                Some("sources"),
            ),
            (&defaults, own(json!({ "Protocol": "http", "ConnectTimeout": "1m30s" })), None),
            (&defaults, own(json!({ "Protocol": "http", "ConnectTimeout": "5s" })), Some("connectTimeout")),
            (&defaults, own(json!({ "Protocol": "tcp" })), Some("protocol")),
            (&defaults, json!({ "Protocol": "http", "ConnectTimeout": "1m30s" }), None),
            (&defaults, json!({ "ConnectTimeout": "1m30s" }), Some("protocol")),
            (
                &json!({ "splits": [{ "weight": 33.333 }] }),
                own(json!({ "Splits": [{ "Weight": 33.33 }] })),
                None,
            ),
        ] {
            assert_eq!(first_difference(spec, &entry), expected, "{entry}");
        }
    }
}
