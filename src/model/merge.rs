//! Merges wanted fields into an object that others write too. Nothing is ever removed.

use serde_json::Value;

/// Whether `existing` already has all that `wanted` has.
pub fn serves(existing: &Value, wanted: &Value) -> bool {
    merged(existing, wanted) == *existing
}

/// Maps are merged, lists are sets, and a wanted scalar replaces another.
pub fn merged(existing: &Value, wanted: &Value) -> Value {
    match (existing, wanted) {
        (_, Value::Null) => existing.clone(),
        (Value::Object(existing), Value::Object(wanted)) => {
            let mut object = existing.clone();
            for (key, wanted) in wanted {
                let value = merged(existing.get(key).unwrap_or(&Value::Null), wanted);
                object.insert(key.clone(), value);
            }
            // The API server drops an empty list or map, which would then look missing for ever.
            object.retain(|key, value| existing.contains_key(key) || !is_empty(value));
            object.into()
        }
        // Recurse into a new map too, to drop its null and empty fields.
        (Value::Null, Value::Object(_)) => merged(&serde_json::Map::new().into(), wanted),
        (Value::Array(existing), Value::Array(wanted)) => {
            let missing = wanted.iter().filter(|item| !existing.iter().any(|there| covers(there, item)));
            existing.iter().chain(missing).cloned().collect()
        }
        _ => wanted.clone(),
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(serde_json::Map::is_empty)
}

fn covers(existing: &Value, wanted: &Value) -> bool {
    if wanted.get("verbs").is_some() { rule_covers(existing, wanted) } else { serves(existing, wanted) }
}

/// In an RBAC rule, `*` is everything, and so is having no `resourceNames`.
fn rule_covers(existing: &Value, wanted: &Value) -> bool {
    let list = |rule: &Value, key| rule.get(key).and_then(Value::as_array).cloned().unwrap_or_default();
    let has_all = |key| list(wanted, key).iter().all(|item| list(existing, key).contains(item));
    let has_names = list(existing, "resourceNames").is_empty()
        || (!list(wanted, "resourceNames").is_empty() && has_all("resourceNames"));
    has_names
        && ["apiGroups", "resources", "verbs"]
            .into_iter()
            .all(|key| has_all(key) || list(existing, key).contains(&"*".into()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn other_people_subjects_labels_and_fields_are_kept() {
        let (ours, theirs) =
            (json!({ "kind": "Group", "name": "a" }), json!({ "kind": "User", "name": "a" }));
        let existing =
            json!({ "metadata": { "labels": { "team": "x" } }, "subjects": [theirs], "future": 1 });
        let expected =
            json!({ "metadata": { "labels": { "team": "x" } }, "subjects": [theirs, ours], "future": 1 });
        assert_eq!(merged(&existing, &json!({ "metadata": {}, "subjects": [ours] })), expected);
    }

    #[test]
    fn the_server_defaults_and_order_make_no_difference() {
        let existing = json!({ "subjects": [{ "name": "b" }, { "name": "a", "apiGroup": "rbac" }] });
        assert!(serves(
            &existing,
            &json!({ "metadata": {}, "subjects": [{ "name": "a" }, { "name": "b" }] })
        ));
    }

    #[test]
    fn a_wider_rule_serves_and_a_narrower_one_does_not() {
        let rules = |verbs: &[&str], names: &[&str]| json!({ "rules": [{ "apiGroups": [""], "resources": ["nodes"], "verbs": verbs, "resourceNames": names }] });
        assert!(serves(&rules(&["get", "list"], &[]), &rules(&["get"], &["a"])));
        assert!(serves(&rules(&["*"], &["a", "b"]), &rules(&["get"], &["a"])));
        assert!(!serves(&rules(&["get"], &["a"]), &rules(&["get"], &[])));
        assert!(!serves(&rules(&["list"], &[]), &rules(&["get"], &[])));
    }

    fn object() -> impl Strategy<Value = Value> {
        let list = prop::collection::vec("[ab]".prop_map(|name| json!({ "name": name })), 1..3);
        let labels = prop::collection::btree_map("[a-c]", "[xy]", 1..3);
        (list, labels)
            .prop_map(|(list, labels)| json!({ "metadata": { "labels": labels }, "subjects": list }))
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn one_merge_is_enough_and_drops_no_subject(existing in object(), wanted in object()) {
            let after = merged(&existing, &wanted);
            prop_assert!(serves(&after, &wanted));
            prop_assert!(after["subjects"].as_array().unwrap().starts_with(existing["subjects"].as_array().unwrap()));
        }
    }

    #[test]
    fn a_null_in_a_new_map_is_left_out() {
        let wanted = json!({ "annotations": { "a": "1", "b": null } });
        assert_eq!(merged(&json!({}), &wanted), json!({ "annotations": { "a": "1" } }));
    }
}
