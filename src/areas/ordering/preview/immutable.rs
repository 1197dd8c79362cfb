//! The fields that the API server does not let an update change. It compares them with its defaults filled in.

use k8s_openapi::api::apps::v1::StatefulSetSpec;
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};

use super::WorkloadChange;
use crate::areas::ordering::faults::Faults;
use crate::audit::{Code, Findings, Remedy, Severity};
use crate::model::{Kind, Problem, serves};

pub const IMMUTABLE: Code = Code {
    name: "ordering/field-immutable",
    meaning: "With `doctor -f`: the manifest changes a field that cannot be changed. The object is refused, while the \
 rest of the apply goes through. It is excused if it will be gone by then: it is a hook, has a TTL, or a hook deletes \
 it. With `--base`, a changed Job is a warning, since it may have been deleted.",
    symptom: "updates to statefulset spec for fields other than 'replicas', … are forbidden",
    repair: "Manual: keep the field as it is, or replace the workload.",
};

pub const WOULD_BE_REFUSED: &str =
    "This object would be refused, and the rest of the apply would go through.";

const FIELDS: [&str; 4] = ["selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"];
/// In a claim, an empty value of these is not the same as none.
const POINTERS: [&str; 4] = ["selector", "storageClassName", "volumeAttributesClassName", "apiGroup"];

#[derive(serde::Deserialize)]
struct WithSpec {
    #[serde(default)]
    spec: StatefulSetSpec,
}

pub fn run(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let (Some(present), Some(own)) = (&change.present, change.own()) else { return Ok(()) };
    if change.is_replaced || super::fixed::is_made_anew(&own.object()) {
        out.pass(&change.name);
        return Ok(());
    }
    let faults = if change.name.kind == Kind::EMQX {
        let new = own.object();
        let [old, new] = [present, &new]
            .map(|object| object.pointer("/spec/bootstrapConfig").filter(|value| !value.is_null()));
        let differs = old.zip(new).is_some_and(|(old, new)| !serves(old, new));
        if differs {
            Faults::single("bootstrapConfig", "it changes bootstrapConfig".to_owned())
        } else {
            Faults::default()
        }
    } else {
        of_stateful_set(present.get("spec").unwrap_or(&Value::Null), &own.typed::<WithSpec>("")?.spec)
    };
    let finding = change.finding(&IMMUTABLE, Severity::Error, WOULD_BE_REFUSED);
    change.report(out, &faults, || {
        finding.repair(Remedy::manual("keep those fields as they are, or replace the workload"))
    })
}

fn of_stateful_set(old: &Value, new: &StatefulSetSpec) -> Faults {
    // A manifest with no selector or no containers is a patch, and leaves what it does not name as it is.
    let is_whole = !pruned(&json!(new.selector)).is_null() && new.template.spec.is_some();
    let given = json!(new);
    let changed = FIELDS.into_iter().filter_map(|field| {
        let [old, new] = [old, &given].map(|spec| spec.get(field).unwrap_or(&Value::Null));
        let is_given = is_whole || !pruned(new).is_null();
        let [old, new] = [old, new].map(|value| with_defaults(field, value));
        (is_given && old != new).then(|| {
            let path = [vec![field.to_owned()], first_difference(&old, &new)].concat();
            Faults::single(
                path.last().map_or(field, String::as_str),
                format!("it changes {}", path.join(".")),
            )
        })
    });
    let labels =
        new.template.metadata.as_ref().and_then(|metadata| metadata.labels.clone()).unwrap_or_default();
    let is_orphaned =
        is_whole && Selector::try_from(new.selector.clone()).is_ok_and(|selector| !selector.matches(&labels));
    changed
        .chain(is_orphaned.then(|| {
            Faults::single("selector", "its template's labels no longer match its selector".to_owned())
        }))
        .collect()
}

fn with_defaults(field: &str, value: &Value) -> Value {
    match (field, pruned(value)) {
        ("podManagementPolicy", Value::Null) => json!("OrderedReady"),
        ("volumeClaimTemplates", Value::Array(claims)) => claims.iter().map(claim_with_defaults).collect(),
        (_, value) => value,
    }
}

fn claim_with_defaults(claim: &Value) -> Value {
    let mut claim = claim.clone();
    for (part, key, default) in [("spec", "volumeMode", "Filesystem"), ("status", "phase", "Pending")] {
        let fields = claim
            .as_object_mut()
            .map(|fields| fields.entry(part).or_insert(json!({})))
            .and_then(Value::as_object_mut);
        if let Some(fields) = fields {
            fields.entry(key).or_insert(default.into());
        }
    }
    for list in ["/spec/resources/requests", "/spec/resources/limits"] {
        let quantities = claim
            .pointer_mut(list)
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|list| list.values_mut());
        quantities.for_each(|quantity| *quantity = json!(amount(quantity)));
    }
    if let Some(fields) = claim.as_object_mut() {
        fields.retain(|key, _| key != "apiVersion" && key != "kind");
    }
    claim
}

/// The value without its empty lists, maps and strings, which Go does not tell from none.
pub fn pruned(value: &Value) -> Value {
    let value = match value {
        Value::Object(fields) => {
            let kept =
                fields.iter().filter(|(_, field)| !field.is_null()).filter_map(|(key, field)| {
                    match (key.as_str(), field) {
                        ("labels" | "annotations" | "matchLabels", Value::Object(map)) => {
                            (!map.is_empty()).then(|| (key.clone(), field.clone()))
                        }
                        _ => Some((key.clone(), pruned(field)))
                            .filter(|(_, field)| !field.is_null() || POINTERS.contains(&key.as_str())),
                    }
                });
            Value::Object(kept.collect())
        }
        Value::Array(items) => items.iter().map(pruned).collect(),
        other => other.clone(),
    };
    if [json!({}), json!([]), json!("")].contains(&value) { Value::Null } else { value }
}

/// A quantity in thousandths, to which the API server rounds. It also rewrites `1024Mi` as `1Gi`.
pub fn amount(quantity: &Value) -> Option<f64> {
    let text = quantity.as_str().map_or(quantity.to_string(), str::to_owned);
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text.strip_prefix(number)?;
    let power = (1..)
        .zip(["k", "M", "G", "T", "P", "E"])
        .find(|(_, letter)| unit.replace('K', "k").starts_with(letter));
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    let power = power.map_or(if unit == "m" { -1 } else { 0 }, |(power, _)| power);
    Some((number.parse::<f64>().ok()? * base.powi(power) * 1000.0).round())
}

/// The keys that lead to the first value in which two documents differ. It stops above the user's own keys.
pub fn first_difference(old: &Value, new: &Value) -> Vec<String> {
    match (old, new) {
        (Value::Object(one), Value::Object(other)) => {
            let Some(key) = one.keys().chain(other.keys()).find(|key| one.get(*key) != other.get(*key))
            else {
                return Vec::new();
            };
            let below = one
                .get(key)
                .zip(other.get(key))
                .filter(|_| !["labels", "annotations", "matchLabels"].contains(&key.as_str()));
            [key.clone()]
                .into_iter()
                .chain(below.into_iter().flat_map(|(old, new)| first_difference(old, new)))
                .collect()
        }
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() => one
            .iter()
            .zip(other)
            .find(|(old, new)| old != new)
            .map(|(old, new)| first_difference(old, new))
            .unwrap_or_default(),
        _ => Vec::new(),
    }
}
