//! Fields that a manifest may not change, or should not carry.

use serde_json::Value;

use super::WorkloadChange;
use super::checks::single;
use crate::areas::ordering::checks::some_of;
use crate::areas::ordering::emqx::resource::ACCEPTED;
use crate::areas::ordering::faults::Faults;
use crate::audit::{Code, Findings, Remedy, Severity};
use crate::model::{Kind, Problem, serves};

pub const IMMUTABLE: Code = Code {
    name: "ordering/field-immutable",
    meaning: "With `doctor -f`: the manifest changes a field that cannot be changed. The workload is refused, while the \
              ConfigMaps of the same apply go through, and so run ahead of it.",
    symptom: "updates to statefulset spec for fields other than 'replicas', … are forbidden",
    repair: "Manual: keep the field as it is, or replace the workload.",
};

pub const EXPORTED: Code = Code {
    name: "ordering/annotation-exported",
    meaning: "With `doctor -f`: an EMQX manifest carries the annotation in which the operator records the accepted config. \
              Applying it overwrites that record, so a config can count as applied and never be pushed.",
    symptom: "",
    repair: "Manual: take `apps.emqx.io/last-emqx-configuration` out of the manifest.",
};

pub fn immutable(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let (Some(present), Some(own)) = (&change.present, change.own()) else { return Ok(()) };
    let claims = |object: &Value| {
        let claims =
            object.pointer("/spec/volumeClaimTemplates").and_then(Value::as_array).into_iter().flatten();
        let size = |claim: &Value| claim.pointer("/spec/resources/requests/storage").and_then(bytes);
        claims.map(|claim| (claim.pointer("/metadata/name").cloned(), size(claim))).collect::<Vec<_>>()
    };
    let differs = |field: &&str| {
        let [old, new] = [present, &own.object]
            .map(|object| object.get("spec")?.get(field).filter(|value| !value.is_null()));
        match (*field, old, new) {
            ("volumeClaimTemplates", _, Some(_)) => claims(present) != claims(&own.object),
            ("podManagementPolicy", Some(old), None) => change.is_offline && old == "Parallel",
            (_, Some(old), Some(new)) => !serves(old, new),
            _ => false,
        }
    };
    let fields =
        ["selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates", "bootstrapConfig"];
    let changed: Vec<&str> = fields.into_iter().filter(differs).collect();
    let faults = changed
        .first()
        .map(|first| single(first, format!("it changes {}", some_of(&changed))))
        .unwrap_or_default();
    let finding = change.finding(
        &IMMUTABLE,
        Severity::Error,
        "This object would be refused, and the rest of the apply would go through.",
    );
    change.report(out, &faults, || {
        finding.repair(Remedy::manual("keep those fields as they are, or replace the workload"))
    })
}

/// The API server rewrites `1024Mi` as `1Gi`.
fn bytes(quantity: &Value) -> Option<f64> {
    let Some(text) = quantity.as_str() else { return quantity.as_f64() };
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text.strip_prefix(number)?;
    let power = (1..).zip("KMGTPE".chars()).find(|(_, letter)| unit.to_uppercase().starts_with(*letter));
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    Some((number.parse::<f64>().ok()? * base.powi(power.map_or(0, |(power, _)| power))).round())
}

pub fn exported(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let Some(own) = change.own().filter(|_| change.name.kind == Kind::EMQX) else { return Ok(()) };
    let record = |object: &Value| object.pointer("/metadata/annotations")?.get(ACCEPTED).cloned();
    let is_old = change.present.as_ref().is_some_and(|present| record(present) == record(&own.object));
    let carries = record(&own.object).is_some() && !(is_old && change.is_offline);
    let faults = if carries { single(ACCEPTED, format!("it carries {ACCEPTED}")) } else { Faults::default() };
    let severity = if is_old { Severity::Warning } else { Severity::Error };
    let finding = change.finding(
        &EXPORTED,
        severity,
        "This would overwrite the operator's record of the accepted config.",
    );
    change.report(out, &faults, || finding.repair(Remedy::manual("take the annotation out of the manifest")))
}
