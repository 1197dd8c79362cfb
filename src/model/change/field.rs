//! The fields that a write changes, and the short diff that shows them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Kind, join_token, serves};

/// A longer word is shown as its size.
const MAX_WORD_BYTES: usize = 160;
const HIDDEN: &str = "<hidden>";

/// One field of an object. Null stands for a field that is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    path: Vec<String>,
    before: Value,
    after: Value,
    /// A secret was taken out, so the values can be shown but not written. Lists then hold only the items that differ.
    masked: bool,
}

impl FieldChange {
    pub(super) fn between(kind: Kind, before: &Value, after: &Value) -> Vec<Self> {
        let mut fields = Vec::new();
        walk(&[], before, after, &mut fields);
        fields.into_iter().map(|field| field.without_secrets(kind)).collect()
    }

    pub fn is_exact(&self) -> bool {
        !self.masked
    }

    pub(super) fn inverse(&self) -> Option<Self> {
        self.is_exact().then(|| Self {
            before: self.after.clone(),
            after: self.before.clone(),
            ..self.clone()
        })
    }

    /// Whether the object has the new value, apart from what the server has defaulted in it. Of a secret, only its
    /// presence is known.
    pub fn is_in(&self, object: &Value) -> bool {
        let now = self.path.iter().try_fold(object, |parent, key| parent.get(key)).unwrap_or(&Value::Null);
        let length = |value: &Value| value.as_array().map_or(0, Vec::len);
        match &self.after {
            Value::Null => now.is_null(),
            _ if self.masked => !now.is_null(),
            Value::Array(items) if items.is_empty() => length(now) == 0,
            after => serves(now, after) && length(now) == length(after),
        }
    }

    /// Gives the object the new value. The change must be exact.
    pub fn apply_to(&self, object: &mut Value) {
        set(object, &self.path, &self.after);
    }

    pub fn is_under(&self, start: &[&str]) -> bool {
        self.path.get(..start.len()).is_some_and(|head| head == start)
    }

    /// One of the annotations in which this tool keeps its own state.
    pub fn is_own_annotation(&self) -> bool {
        self.is_under(&["metadata", "annotations"])
            && self.path.get(2).is_some_and(|key| key.starts_with("aclctl/"))
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let removed = self.removed().into_iter().map(|entry| format!("- {entry}"));
        removed.chain(self.added().into_iter().map(|entry| format!("+ {entry}")))
    }

    /// The values that the change takes away, each as `path: value`.
    pub(super) fn removed(&self) -> Vec<String> {
        if is_time(&self.after) { Vec::new() } else { self.entries(&self.before, &self.after) }
    }

    /// The values that the change adds. A timestamp is shown as `<now>`, so that two dry runs print the same.
    pub(super) fn added(&self) -> Vec<String> {
        if is_time(&self.after) {
            self.entries(&"<now>".into(), &Value::Null)
        } else {
            self.entries(&self.after, &self.before)
        }
    }

    /// What `one` has and `other` lacks.
    fn entries(&self, one: &Value, other: &Value) -> Vec<String> {
        let is_document = self.after.as_str().is_some_and(|text| text.contains('\n'));
        let values = match one {
            Value::Null => Vec::new(),
            Value::Array(items) if self.after.is_array() && self.masked => items.iter().map(brief).collect(),
            Value::Array(_) if self.after.is_array() => only_in(one, other).map(brief).collect(),
            Value::String(text) if is_document => {
                let is_kept =
                    |line: &&str| other.as_str().unwrap_or_default().lines().any(|kept| kept == *line);
                text.lines().filter(|line| !is_kept(line)).map(|line| shortened(line.trim())).collect()
            }
            _ => vec![brief(one)],
        };
        values.iter().map(|value| format!("{}: {value}", self.path.join("."))).collect()
    }

    fn without_secrets(self, kind: Kind) -> Self {
        let is_stamp = is_time(&self.after) && (self.before.is_null() || is_time(&self.before));
        let is_template = self.is_under(&["spec", "template"]);
        let is_hidden = (kind.holds_secrets() || is_template) && self.path != ["type"] && !is_stamp;
        let path: Vec<String> = self.path.iter().map(|key| join_token::redact(key)).collect();
        if !is_hidden
            && path == self.path
            && [&self.before, &self.after].iter().all(|value| redacted(value) == **value)
        {
            return self;
        }
        let mask = |value: &Value| match value {
            // A pod's variables and arguments may hold passwords.
            Value::Object(fields) if is_template => fields
                .iter()
                .filter(|(key, _)| ["name", "image"].contains(&key.as_str()))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
            _ if is_hidden && !value.is_null() => HIDDEN.into(),
            _ => redacted(value),
        };
        let side = |one: &Value, other| {
            if one.is_array() && self.after.is_array() {
                only_in(one, other).map(mask).collect()
            } else {
                mask(one)
            }
        };
        Self {
            path,
            before: side(&self.before, &self.after),
            after: side(&self.after, &self.before),
            masked: true,
        }
    }
}

/// Null removes the field, and each map that it leaves empty.
fn set(place: &mut Value, path: &[String], value: &Value) {
    let Some((key, rest)) = path.split_first() else { return place.clone_from(value) };
    let mut fields = place.as_object().cloned().unwrap_or_default();
    set(fields.entry(key).or_insert(Value::Null), rest, value);
    fields.retain(|own, value| own != key || !value.is_null());
    *place = if fields.is_empty() { Value::Null } else { fields.into() };
}

fn walk(path: &[&str], before: &Value, after: &Value, found: &mut Vec<FieldChange>) {
    match after {
        _ if before == after || matches!(path, ["apiVersion" | "kind"] | ["metadata", "managedFields"]) => {}
        Value::Object(fields) if path != ["roleRef"] => {
            let removed =
                before.as_object().into_iter().flatten().filter(|(key, _)| !fields.contains_key(*key));
            for (key, value) in removed.map(|(key, _)| (key, &Value::Null)).chain(fields) {
                walk(&[path, &[key]].concat(), before.get(key).unwrap_or(&Value::Null), value, found);
            }
        }
        _ => found.push(FieldChange {
            path: path.iter().map(|key| (*key).to_owned()).collect(),
            before: before.clone(),
            after: after.clone(),
            masked: false,
        }),
    }
}

fn only_in<'a>(list: &'a Value, other: &'a Value) -> impl Iterator<Item = &'a Value> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter(|item| !other.as_array().is_some_and(|items| items.contains(item)))
}

fn is_time(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.parse::<jiff::Timestamp>().is_ok())
}

/// The value without the secret of any join token.
fn redacted(value: &Value) -> Value {
    match value {
        Value::String(text) => join_token::redact(text).into(),
        Value::Array(items) => items.iter().map(redacted).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (join_token::redact(key), redacted(value))).collect()
        }
        other => other.clone(),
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
            let shown = fields
                .iter()
                .filter(|(key, _)| !matches!(key.as_str(), "apiGroup" | "lastTransitionTime" | "message"));
            shown.map(|(key, value)| format!("{key}={}", brief(value))).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(kind: Kind, before: &Value, after: &Value) -> Vec<String> {
        FieldChange::between(kind, before, after).iter().flat_map(FieldChange::lines).collect()
    }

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
