//! One object of a file. It is held as text, since a parsed object takes many times the memory.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::syntax::is_blank;
use crate::model::{Kind, Location, Problem};

pub struct Manifest {
    pub kind: String,
    /// `None` if it has no `apiVersion`; empty for the core group.
    group: Option<String>,
    pub name: Option<String>,
    pub namespace: Option<String>,
    start: Location,
    /// Both are empty for a kind that no check reads.
    json: Box<str>,
    text: Box<str>,
}

fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

pub(super) fn text_at<'a>(object: &'a Value, pointer: &str) -> Option<&'a str> {
    object.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}

impl Manifest {
    /// With no text, only what names the object is kept.
    pub fn new(object: &Value, start: Location, text: Option<&str>) -> Self {
        let field = |pointer| text_at(object, pointer).map(str::to_owned);
        Self {
            kind: field("/kind").unwrap_or_default(),
            group: text_at(object, "/apiVersion").map(|version| group_of(version).to_owned()),
            name: field("/metadata/name"),
            namespace: field("/metadata/namespace"),
            start,
            json: text.map(|_| object.to_string()).unwrap_or_default().into(),
            text: text.unwrap_or_default().into(),
        }
    }

    /// Other projects have kinds of the same name in groups of their own.
    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind.name()
            && self.group.as_deref().is_none_or(|own| own == group_of(kind.api_version()))
    }

    /// Parsed anew at each call.
    pub fn object(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.json == other.json
    }

    /// A quick test before `object`: false if no key or value has this text.
    pub fn may_hold(&self, text: &str) -> bool {
        self.json.contains(text)
    }

    /// The first line that holds one of these, tried in order; else the object's first line.
    pub fn locate(&self, needles: &[&str]) -> Location {
        self.find(needles).unwrap_or_else(|| self.start.clone())
    }

    pub fn find(&self, needles: &[&str]) -> Option<Location> {
        let is_word = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let holds = |line: &str, needle: &str| {
            let mut around =
                line.match_indices(needle).map(|(at, _)| (line.get(..at), line.get(at + needle.len()..)));
            !is_blank(line)
                && around.any(|(before, after)| {
                    !before.is_some_and(|text| text.ends_with(is_word))
                        && !after.is_some_and(|text| text.starts_with(is_word))
                })
        };
        let offset =
            needles.iter().find_map(|needle| self.text.lines().position(|line| holds(line, needle)))?;
        Some(Location { line: self.start.line + offset, ..self.start.clone() })
    }

    /// An object with no namespace gets this one.
    pub fn typed<T: DeserializeOwned>(&self, namespace: &str) -> Result<T, Problem> {
        let mut object = self.object();
        drop_nulls(&mut object);
        if let Some(metadata) =
            object.get_mut("metadata").and_then(Value::as_object_mut).filter(|_| self.namespace.is_none())
        {
            metadata.insert("namespace".to_owned(), namespace.into());
        }
        let encoded = object.get_mut(if self.kind == "Secret" { "data" } else { "binaryData" });
        for value in encoded.and_then(Value::as_object_mut).into_iter().flat_map(|data| data.values_mut()) {
            // Remove line breaks, which `base64` adds and Go ignores.
            *value = value.as_str().map_or(value.clone(), |text| text.replace(['\r', '\n'], "").into());
        }
        serde_path_to_error::deserialize(object).map_err(|error| {
            let path = error.path().to_string();
            if path == "." && error.inner().to_string().starts_with("invalid value") {
                let reason = format!(
                    "{}: Kubernetes has no {} in this apiVersion any more",
                    self.locate(&["apiVersion"]),
                    self.kind
                );
                return Problem::new(reason, "use the present one; the API server would refuse it too");
            }
            let field = path.rsplit('.').next().unwrap_or_default();
            let place = self.locate(&[field.split('[').next().unwrap_or_default()]);
            Problem::new(
                format!("{place}: {path} has a value of the wrong type"),
                "correct it; the API server would refuse it too",
            )
        })
    }
}

/// Drops null fields, which a chart renders for unset values.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}
