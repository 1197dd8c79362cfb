//! The short diff that a step shows.

use serde_json::Value;

use crate::model::{Kind, join_token};

/// Longer words are told by their size.
const MAX_WORD_BYTES: usize = 160;

/// How `after` differs from `before`, without the time of day. A Secret's values are placeholders.
pub fn lines(kind: Kind, before: &Value, after: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    walk(kind, "", before, after, &mut lines);
    lines.iter().map(|line| join_token::redact(line)).collect()
}

fn walk(kind: Kind, path: &str, before: &Value, after: &Value, lines: &mut Vec<String>) {
    let show =
        |value| if kind.holds_secrets() && path != "type" { "<hidden>".to_owned() } else { brief(value) };
    match after {
        _ if before == after || matches!(path, "apiVersion" | "kind" | "metadata.managedFields") => {}
        Value::Object(fields) if path != "roleRef" => {
            let removed =
                before.as_object().into_iter().flatten().filter(|(key, _)| !fields.contains_key(*key));
            lines.extend(removed.map(|(key, value)| format!("- {path}.{key}: {}", show(value))));
            for (key, value) in fields {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                walk(kind, &path, before.get(key).unwrap_or(&Value::Null), value, lines);
            }
        }
        Value::Array(items) => {
            let added = items.iter().filter(|item| !before.as_array().is_some_and(|old| old.contains(item)));
            let removed = before.as_array().into_iter().flatten().filter(|item| !items.contains(item));
            lines.extend(removed.map(|item| format!("- {path}: {}", show(item))));
            lines.extend(added.map(|item| format!("+ {path}: {}", show(item))));
        }
        Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => {
            lines.push(format!("+ {path}: <now>"));
        }
        Value::String(text) if text.contains('\n') && !kind.holds_secrets() => {
            let old = before.as_str().unwrap_or_default();
            for (sign, one, other) in [('-', old, text.as_str()), ('+', text, old)] {
                let only_here = one.lines().filter(|line| !other.lines().any(|kept| kept == *line));
                lines.extend(only_here.map(|line| format!("{sign} {path}: {}", shortened(line.trim()))));
            }
        }
        _ => {
            lines.extend((!before.is_null()).then(|| format!("- {path}: {}", show(before))));
            lines.push(format!("+ {path}: {}", show(after)));
        }
    }
}

fn shortened(text: &str) -> String {
    let short = |word: &str| {
        if word.len() > MAX_WORD_BYTES { format!("<{} bytes>", word.len()) } else { word.to_owned() }
    };
    text.split(' ').map(short).collect::<Vec<_>>().join(" ")
}

fn brief(value: &Value) -> String {
    match value {
        Value::String(text) if !text.is_empty() => shortened(text),
        Value::Array(items) => items.iter().map(brief).collect::<Vec<_>>().join(","),
        Value::Object(fields) => {
            let telling = fields
                .iter()
                .filter(|(key, _)| !matches!(key.as_str(), "apiGroup" | "lastTransitionTime" | "message"));
            telling.map(|(key, value)| format!("{key}={}", brief(value))).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_new_is_shown() {
        let before = json!({ "subjects": [{ "kind": "User", "name": "a" }], "data": { "k": "1" } });
        let after = json!({ "subjects": [{ "kind": "User", "name": "a" }, { "kind": "Group", "name": "b" }], "data": { "k": "2" } });
        assert_eq!(
            lines(Kind::ConfigMap, &before, &after),
            ["- data.k: 1", "+ data.k: 2", "+ subjects: kind=Group name=b"]
        );
    }

    #[test]
    fn a_document_is_compared_line_by_line() {
        let map = |server, ca: &str| json!({ "data": { "k": format!("same\nserver: {server}\nca: {}\n", ca.repeat(200)) } });
        let expected = [
            "- data.k: server: a",
            "- data.k: ca: <200 bytes>",
            "+ data.k: server: b",
            "+ data.k: ca: <400 bytes>",
        ];
        assert_eq!(lines(Kind::ConfigMap, &map("a", "x"), &map("b", "yz")), expected);
    }

    #[test]
    fn nothing_of_a_secret_is_shown_but_its_keys() {
        let after =
            json!({ "data": { "token": "b" }, "metadata": { "annotations": { "last-applied": "b" } } });
        let expected = [
            "- data.token: <hidden>",
            "+ data.token: <hidden>",
            "+ metadata.annotations.last-applied: <hidden>",
        ];
        assert_eq!(lines(Kind::Secret, &json!({ "data": { "token": "a" } }), &after), expected);
    }
}
