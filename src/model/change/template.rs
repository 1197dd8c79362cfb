//! Where two pod templates differ. Variables, arguments and annotations may hold passwords, so few values are kept.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The values below these fields are shown.
const PUBLIC: [&str; 7] = [
    "image",
    "imagePullPolicy",
    "resources",
    "nodeSelector",
    "labels",
    "serviceAccountName",
    "priorityClassName",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TemplateDifference {
    /// It starts at the template. An item of a list goes by its name.
    pub path: Vec<String>,
    before: Option<String>,
    after: Option<String>,
}

pub fn template_differences(before: &Value, after: &Value) -> Vec<TemplateDifference> {
    let mut found = Vec::new();
    walk(&[], Some(before), Some(after), &mut found);
    found
}

/// A map's fields, or the items of a list that all have a name.
fn parts(value: &Value) -> Option<Vec<(&str, &Value)>> {
    match value {
        Value::Object(fields) => Some(fields.iter().map(|(key, field)| (key.as_str(), field)).collect()),
        Value::Array(items) => {
            let named: Vec<_> =
                items.iter().map(|item| Some((item.get("name")?.as_str()?, item))).collect::<Option<_>>()?;
            (named.iter().map(|(name, _)| name).collect::<BTreeSet<_>>().len() == named.len())
                .then_some(named)
        }
        _ => None,
    }
}

fn walk(path: &[&str], before: Option<&Value>, after: Option<&Value>, found: &mut Vec<TemplateDifference>) {
    let (before, after) = (before.filter(|value| !value.is_null()), after.filter(|value| !value.is_null()));
    if before == after {
        return;
    }
    let is_item = [before, after].iter().any(Option::is_none)
        && before.or(after).is_some_and(|one| one.get("name").is_some());
    let sides = [before, after].map(|side| side.map_or(Some(Vec::new()), parts).filter(|_| !is_item));
    if let [Some(old), Some(new)] = &sides {
        for key in old.iter().chain(new).map(|(key, _)| *key).collect::<BTreeSet<_>>() {
            let [before, after] =
                [old, new].map(|side| side.iter().find(|(own, _)| *own == key).map(|(_, value)| *value));
            walk(&[path, &[key]].concat(), before, after, found);
        }
        return;
    }
    let is_public = path.iter().any(|key| PUBLIC.contains(key))
        && !path.iter().any(|key| ["env", "annotations"].contains(key));
    let shown = |value: &Value| value.as_str().filter(|_| is_public).unwrap_or_default().to_owned();
    found.push(TemplateDifference {
        path: path.iter().map(|&key| key.to_owned()).collect(),
        before: before.map(shown),
        after: after.map(shown),
    });
}

impl TemplateDifference {
    pub fn is_in(&self, field: &str) -> bool {
        self.path.iter().any(|key| key == field)
    }

    pub(super) fn inverse(self) -> Self {
        Self { before: self.after, after: self.before, ..self }
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        [('-', &self.before, "<its present value>"), ('+', &self.after, "<that revision's value>")]
            .into_iter()
            .filter_map(|(sign, value, unshown)| {
                let value = value.as_deref().map(|value| if value.is_empty() { unshown } else { value })?;
                Some(format!("{sign} spec.template.{}: {value}", self.path.join(".")))
            })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_path_that_differs_is_shown_and_no_password() {
        let template = |memory: &str, variables: Value| json!({ "spec": { "containers": [{ "name": "db", "resources": { "requests": { "memory": memory } }, "env": variables }] } });
        let (before, after) = (
            template(
                "9Gi",
                json!([{ "name": "image", "value": "s3cret" }, { "name": "NEW", "value": "s3cret" }]),
            ),
            template("1Gi", json!([{ "name": "image", "value": "other s3cret" }])),
        );
        let differences = template_differences(&before, &after);
        assert_eq!(
            differences.iter().flat_map(TemplateDifference::lines).collect::<Vec<_>>(),
            [
                "- spec.template.spec.containers.db.env.NEW: <its present value>",
                "- spec.template.spec.containers.db.env.image.value: <its present value>",
                "+ spec.template.spec.containers.db.env.image.value: <that revision's value>",
                "- spec.template.spec.containers.db.resources.requests.memory: 9Gi",
                "+ spec.template.spec.containers.db.resources.requests.memory: 1Gi",
            ]
        );
        assert!(!json!(differences).to_string().contains("s3cret"));
    }
}
