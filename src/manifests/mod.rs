//! Manifests as people have them: YAML documents, JSON, lists, and what `helm template` prints.
//!
//! They hold Secrets, so no error here quotes them.

mod syntax;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client::Problem;
use syntax::{MOST_DOCUMENTS, documents, is_blank, item_starts, read};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One object of a file.
pub struct Manifest {
    pub object: Value,
    start: Location,
    text: String,
}

impl Manifest {
    pub fn field(&self, pointer: &str) -> Option<&str> {
        self.object.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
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

    pub fn typed<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let mut object = self.object.clone();
        drop_nulls(&mut object);
        let encoded =
            object.get_mut(if self.field("/kind") == Some("Secret") { "data" } else { "binaryData" });
        for value in encoded.and_then(Value::as_object_mut).into_iter().flat_map(|data| data.values_mut()) {
            // `base64` wraps its lines, and Go reads past that.
            *value = value.as_str().map_or(value.clone(), |text| text.replace(['\r', '\n'], "").into());
        }
        serde_path_to_error::deserialize(&object).map_err(|error| {
            let path = error.path().to_string();
            let field = path.rsplit('.').next().unwrap_or_default();
            let place = self.locate(&[field.split('[').next().unwrap_or_default()]);
            Problem::new(
                format!("{place}: {path} has a value of the wrong type"),
                "correct it; the API server would refuse it too",
            )
        })
    }
}

/// An unset value of a chart leaves a key with nothing after it.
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

/// Every object in a file. Documents that are no objects, such as Helm's values or its notes on a pull, are left out.
pub fn parse(file: &str, text: &str) -> Result<Vec<Manifest>, Problem> {
    let mut manifests = Vec::new();
    let documents = documents(text);
    if documents.len() > MOST_DOCUMENTS {
        return Err(Problem::new(format!("{file} has over {MOST_DOCUMENTS} documents"), "split it"));
    }
    for (line, text) in documents {
        let start = Location { file: file.to_owned(), line };
        let object = value(&start, &text)?;
        unpack(Manifest { object, start, text }, &mut manifests)?;
    }
    Ok(manifests)
}

/// A file of one document, of any shape.
pub fn document(file: &str, text: &str) -> Result<Value, Problem> {
    match documents(text).as_slice() {
        [] => Ok(Value::Null),
        [(line, text)] => value(&Location { file: file.to_owned(), line: *line }, text),
        [_, (line, _), ..] => Err(Problem::new(format!("{file}:{line}: a second document"), "join the two")),
    }
}

fn value(start: &Location, text: &str) -> Result<Value, Problem> {
    read(text).map_err(|(offset, cause)| {
        let hint = if text.contains("{{") {
            "correct it, or render it first if it is a template"
        } else {
            "correct it"
        };
        Problem::new(format!("{}:{}: {cause}", start.file, start.line + offset), hint)
    })
}

fn unpack(mut manifest: Manifest, into: &mut Vec<Manifest>) -> Result<(), Problem> {
    let is_list = manifest.field("/kind").is_some_and(|kind| kind.ends_with("List"));
    let items = match &mut manifest.object {
        Value::Array(items) => std::mem::take(items),
        Value::Object(fields) if is_list && fields.get("items").is_some_and(|items| !items.is_object()) => {
            fields.remove("items").and_then(|items| serde_json::from_value(items).ok()).unwrap_or_default()
        }
        Value::Object(fields)
            if fields.contains_key("apiVersion")
                && fields.contains_key("metadata")
                && !fields.contains_key("kind") =>
        {
            return Err(Problem::new(format!("{}: the object has no kind", manifest.start), "add it"));
        }
        _ => {
            into.extend(manifest.field("/kind").is_some().then_some(manifest));
            return Ok(());
        }
    };
    let (lines, starts): (Vec<&str>, _) = (manifest.text.lines().collect(), item_starts(&manifest.text));
    for (index, object) in items.into_iter().enumerate() {
        let from = starts.get(index).copied().unwrap_or(0);
        let to = starts.get(index + 1).copied().unwrap_or(lines.len());
        let own = lines.get(from..to).filter(|_| !starts.is_empty()).unwrap_or_default();
        let start = Location { line: manifest.start.line + from, ..manifest.start.clone() };
        unpack(Manifest { object, start, text: own.join("\n") }, into)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::apps::v1::StatefulSet;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn places(text: &str) -> Vec<String> {
        let place = |one: &Manifest| format!("{} {}", one.field("/kind").unwrap(), one.locate(&[]).line);
        parse("f", text).unwrap().iter().map(place).collect()
    }

    fn error(text: &str) -> String {
        let reason = parse("f", text).and_then(|all| all[0].typed::<StatefulSet>()).unwrap_err().reason;
        assert!(!reason.contains("s3cret"), "{reason}");
        reason
    }

    #[test]
    fn what_helm_prints_is_read_with_its_lines() {
        let text = "Pulled: a\nDigest: b\n---\n# Source: a.yaml\n---\n\n--- # b\n# Source: b.yaml\nkind: A\nx: |\n  ---\nx: 1\n...\n\u{feff}---\nkind: B\n";
        assert_eq!(places(text), ["A 9", "B 15"]);
        assert_eq!(places(&text.replace('\n', "\r\n")), ["A 9", "B 15"]);
    }

    #[test]
    fn lists_and_json_are_unpacked() {
        assert_eq!(places("kind: List\nitems:\n- kind: A\n  x: 1\n- kind: B\n"), ["A 3", "B 5"]);
        assert_eq!(
            places(
                "{\n\t\"kind\": \"List\", \"items\": [\n\t\t{\"kind\": \"A\"}]}\n\n{\"kind\": \"B\", \"x\": \"\\ud83d\\ude00\"}"
            ),
            ["A 3", "B 5"]
        );
        assert_eq!(places("kind: List\nitems:\n---\nkind: AllowList\nspec: {}\n"), ["AllowList 4"]);
    }

    #[test]
    fn modes_quantities_and_empty_keys_are_read_as_by_kubectl() {
        let text = "kind: StatefulSet\nmetadata:\n  annotations: {unset: }\nspec:\n  template:\n    spec:\n      containers: [{name: a, env: , resources: {limits: {cpu: 0.5}}}]\n      volumes: [{name: a, secret: {defaultMode: 0440, optional: yes}}]\n";
        let set: StatefulSet = parse("f", text).unwrap()[0].typed().unwrap();
        let secret = set.spec.unwrap().template.spec.unwrap().volumes.unwrap().remove(0).secret.unwrap();
        assert_eq!((secret.default_mode, secret.optional), (Some(0o440), Some(true)));
    }

    #[test]
    fn a_word_is_located_whole_and_not_in_a_comment() {
        let all = parse("f", "---\nkind: A\n# acl\nname: acl-old\nuses: acl\n").unwrap();
        assert_eq!(all[0].locate(&["absent", "acl"]).to_string(), "f:5");
    }

    #[test]
    fn an_error_gives_the_place_and_the_cause_and_no_content() {
        assert!(error("kind: A\n---\na:\n\tb: s3cret\n").starts_with("f:4: not valid YAML or JSON: a tab"));
        assert!(error("a: 1\nb: s3cret: c\n").starts_with("f:2: not valid YAML or JSON: the indentation"));
        assert!(error("a: \"s3cret\n").contains("not closed"));
        assert!(error("a: *s3cret\n").contains("no anchor"));
        assert!(error(&format!("a: {}", "[".repeat(100_000))).contains("deeper than"));
        assert_eq!(
            error("kind: StatefulSet\nspec:\n  replicas: s3cret\n"),
            "f:3: spec.replicas has a value of the wrong type"
        );
        assert_eq!(error("apiVersion: v1\nmetadata: {}\n"), "f:1: the object has no kind");
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn any_text_ends_in_objects_or_in_an_error(text in r#"(kind: List|items:|---|[a "{}\[\]:,#&*|\n\t-]){0,30}"#) {
            if let Err(problem) = parse("f", &text) {
                prop_assert!(problem.reason.starts_with("f:"));
            }
        }
    }

    #[test]
    fn a_lone_carriage_return_counts_as_a_line_in_every_document() {
        let found = parse("f", "kind: A\rb: c\n---\nkind: B\n").unwrap();
        assert_eq!(found[1].locate(&[]).line, 4);
    }

    #[test]
    fn an_error_at_the_end_names_a_line_that_exists() {
        assert!(parse("f", "a: b\nc").err().unwrap().reason.starts_with("f:2:"));
    }
}
