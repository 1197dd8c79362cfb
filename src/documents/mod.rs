//! Manifests as people have them: YAML documents, JSON, lists, and what `helm template` prints.
//!
//! They hold Secrets, so no error here quotes them.

mod budget;
pub mod json;
mod kustomization;
mod manifest;
mod path;
mod syntax;
mod typed;

use serde_json::{Value, json};

use crate::model::{Kind, Location, Problem};
pub use budget::SizeBudget;
pub use kustomization::Kustomization;
pub use manifest::Manifest;
use manifest::text_at;
pub use path::file_word;
use syntax::{MAX_DOCUMENTS, documents, item_starts, read};
pub use typed::typed;

/// One parsed document, or one item of a list.
struct Document {
    object: Value,
    start: Location,
    text: String,
}

impl Document {
    fn field(&self, pointer: &str) -> Option<&str> {
        text_at(&self.object, pointer)
    }
}

/// What a file holds.
#[derive(Default)]
pub struct Contents {
    pub manifests: Vec<Manifest>,
    /// The first document that is neither empty nor an object, such as Helm's values or its notes on a pull.
    pub other_text: Option<Location>,
}

/// Every object in a file.
#[cfg(test)]
pub fn parse(file: &str, text: &str) -> Result<Vec<Manifest>, Problem> {
    Contents::of(file, text, &|_| true, &mut SizeBudget::default()).map(|contents| contents.manifests)
}

impl Contents {
    /// Of an object whose kind is not `is_judged`, only the name is kept.
    pub fn of(
        file: &str,
        text: &str,
        is_judged: &dyn Fn(&str) -> bool,
        budget: &mut SizeBudget,
    ) -> Result<Self, Problem> {
        let mut contents = Self::default();
        let documents = documents(text);
        if documents.len() > MAX_DOCUMENTS {
            return Err(Problem::new(format!("{file} has over {MAX_DOCUMENTS} documents"), "split it"));
        }
        for (line, text) in documents {
            let start = Location { file: file.to_owned(), line };
            let object = read_at(&start, &text)?;
            budget.spend(file, &text, &object)?;
            contents.add(Document { object, start, text }, is_judged)?;
        }
        Ok(contents)
    }

    fn add(&mut self, mut document: Document, is_judged: &dyn Fn(&str) -> bool) -> Result<(), Problem> {
        let (kind, start) = (document.field("/kind").map(str::to_owned), document.start.clone());
        let item_kind = kind.as_deref().and_then(|kind| kind.strip_suffix("List"));
        let api_version = document.object.get("apiVersion").cloned();
        if is_error_message(&document) {
            let reason = format!("{start}: an error message stands in place of an object");
            return Err(Problem::new(reason, "check the command that renders it"));
        }
        if api_version.is_some() && kind.as_deref().is_some_and(is_misspelt) {
            let reason = format!(
                "{}: the kind is misspelt",
                Manifest::new(&document.object, start, Some(&document.text)).locate(&["kind"])
            );
            return Err(Problem::new(reason, "write it as the API does, as in StatefulSet"));
        }
        let items = match (&mut document.object, item_kind) {
            (Value::Array(items), _) => std::mem::take(items),
            // A custom kind may end in "List", and have a field of that name.
            (Value::Object(list), Some(item_kind))
                if list.get("items").is_some_and(|items| item_kind.is_empty() || !items.is_object()) =>
            {
                let items = list
                    .remove("items")
                    .and_then(|items| typed_items(items, item_kind, api_version.as_ref()));
                let reason = format!("{start}: the list's items are not all objects with a kind");
                items.ok_or_else(|| Problem::new(reason, "correct it"))?
            }
            _ if kind.is_some() => {
                let text = kind.as_deref().is_some_and(is_judged).then_some(document.text.as_str());
                self.manifests.push(Manifest::new(&document.object, start, text));
                return Ok(());
            }
            (Value::Object(fields), _) if api_version.is_some() && fields.contains_key("metadata") => {
                return Err(Problem::new(format!("{start}: the object has no kind"), "add it"));
            }
            (other, _) => {
                if !other.is_null() && *other != json!({}) {
                    self.other_text.get_or_insert(start);
                }
                return Ok(());
            }
        };
        let (lines, starts): (Vec<&str>, _) = (document.text.lines().collect(), item_starts(&document.text));
        for (index, object) in items.into_iter().enumerate() {
            let from = starts.get(index).copied().unwrap_or(0);
            let to = starts.get(index + 1).copied().unwrap_or(lines.len());
            let own = lines.get(from..to).filter(|_| !starts.is_empty()).unwrap_or_default();
            let start = Location { line: start.line + from, ..start.clone() };
            self.add(Document { object, start, text: own.join("\n") }, is_judged)?;
        }
        Ok(())
    }
}

/// The API server leaves the kind and the version out of the items of a typed list, such as a `StatefulSetList`.
fn typed_items(items: Value, kind: &str, api_version: Option<&Value>) -> Option<Vec<Value>> {
    let complete = |mut item: Value| {
        let fields = item.as_object_mut()?;
        if fields.get("kind").and_then(Value::as_str).is_none_or(str::is_empty) {
            fields.insert("kind".to_owned(), Some(kind).filter(|kind| !kind.is_empty())?.into());
            fields.entry("apiVersion").or_insert(json!(api_version));
        }
        Some(item)
    };
    let items = match items {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return None,
    };
    items.into_iter().filter(|item| !item.is_null()).map(complete).collect()
}

/// Whether the kind is a known one in the wrong case, such as `Statefulset`. kubectl would refuse it; here no check
/// would read it.
fn is_misspelt(kind: &str) -> bool {
    let lower = kind.to_ascii_lowercase();
    let known = Kind::parse(lower.strip_suffix("list").unwrap_or(&lower)).map(Kind::name);
    let mut spellings = known.into_iter().flat_map(|name| [name.to_owned(), format!("{name}List")]);
    spellings.any(|right| right != kind && right.eq_ignore_ascii_case(kind))
        || !kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

/// Whether this is an error message of Helm, kustomize, kubectl or the API server. Those are valid YAML.
fn is_error_message(document: &Document) -> bool {
    let is_error = |(key, value): (&String, &Value)| {
        value.is_string() && (key == "Error" || key == "error" || key.starts_with("Error from server"))
    };
    match document.field("/kind") {
        Some(kind) => kind == "Status" && document.field("/status") == Some("Failure"),
        None => document.object.as_object().is_some_and(|fields| fields.iter().any(is_error)),
    }
}

/// Parses only the first document, as kubectl does for its config and a plugin's reply. An error holds a line and a
/// cause.
pub fn first_document(text: &str) -> Result<Value, (usize, String)> {
    let Some((line, text)) = documents(text).into_iter().next() else { return Ok(Value::Null) };
    read(&text).map_err(|(offset, cause)| (line + offset, cause))
}

/// A file of one document, of any shape.
pub fn document(file: &str, text: &str) -> Result<Value, Problem> {
    match documents(text).as_slice() {
        [] => Ok(Value::Null),
        [(line, text)] => read_at(&Location { file: file.to_owned(), line: *line }, text),
        [_, (line, _), ..] => Err(Problem::new(format!("{file}:{line}: a second document"), "join the two")),
    }
}

/// Parses a document whose first line is at `start`.
fn read_at(start: &Location, text: &str) -> Result<Value, Problem> {
    read(text).map_err(|(offset, cause)| {
        let hint = if text.contains("{{") {
            "correct it, or render it first if it is a template"
        } else {
            "correct it"
        };
        Problem::new(format!("{}:{}: {cause}", start.file, start.line + offset), hint)
    })
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::apps::v1::StatefulSet;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn places(text: &str) -> Vec<String> {
        let place = |one: &Manifest| format!("{} {}", one.kind, one.locate(&[]).line);
        parse("f", text).unwrap().iter().map(place).collect()
    }

    fn error(text: &str) -> String {
        let reason = parse("f", text).and_then(|all| all[0].typed::<StatefulSet>("a")).unwrap_err().reason;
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
    fn the_items_of_a_typed_list_take_its_kind_and_version() {
        let text = "apiVersion: apps/v1\nkind: StatefulSetList\nitems:\n- metadata: {}\n- kind: A\n";
        assert_eq!(places(text), ["StatefulSet 4", "A 5"]);
        assert_eq!(parse("f", text).unwrap()[0].object()["apiVersion"], "apps/v1");
        for items in ["[{metadata: {}}]", "[s3cret]", "s3cret", "{kind: A}"] {
            let reason = error(&format!("kind: List\nitems: {items}\n"));
            assert_eq!(reason, "f:1: the list's items are not all objects with a kind");
        }
    }

    #[test]
    fn modes_quantities_and_empty_keys_are_read_as_by_kubectl() {
        let text = "kind: StatefulSet\nmetadata:\n  annotations: {unset: }\nspec:\n  template:\n    spec:\n      containers: [{name: a, env: , resources: {limits: {cpu: 0.5}}}]\n      volumes: [{name: a, secret: {defaultMode: 0440, optional: yes}}]\n";
        let set: StatefulSet = parse("f", text).unwrap()[0].typed("a").unwrap();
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
        assert!(error("a: [s3cret, b\n").contains("not closed"));
        assert!(error("a:\n    b: 1\n  c: s3cret\n").contains("the indentation"));
        assert!(error("a: *s3cret\n").contains("no anchor"));
        assert!(error(&format!("a: {}", "[".repeat(100_000))).contains("deeper than"));
        assert_eq!(
            error("kind: StatefulSet\nspec:\n  replicas: s3cret\n"),
            "f:3: spec.replicas has a value of the wrong type"
        );
        assert_eq!(error("apiVersion: v1\nmetadata: {}\n"), "f:1: the object has no kind");
        for kind in ["Statefulset", "secretlist", "'Secret '", "Secret."] {
            assert_eq!(error(&format!("apiVersion: v1\nkind: {kind}\n")), "f:2: the kind is misspelt");
        }
        assert!(error("```yaml\na: b\n```\n").ends_with("a Markdown fence was pasted with it"));
        assert!(error("a: 1\nb:\u{a0}s3cret\nc: 1\n").ends_with("a no-break space stands for a space"));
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

    #[test]
    fn aliases_count_as_what_they_stand_for_across_documents() {
        let document = format!("kind: A\na: &a {}\nb: [{}]\n---\n", "x".repeat(10_000), "*a,".repeat(400));
        assert!(parse("f", &document.repeat(7)).is_ok());
        assert_eq!(
            parse("f", &document.repeat(9)).err().unwrap().reason,
            "with f, the manifests have aliases that add over 32 MiB"
        );
        assert!(
            SizeBudget::require_room_for(256 << 20).is_ok()
                && SizeBudget::require_room_for((256 << 20) + 1).is_err()
        );
    }
}
