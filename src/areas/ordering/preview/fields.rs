//! Fields that a manifest should not carry.

use serde_json::Value;

use super::WorkloadChange;
use crate::areas::ordering::emqx::resource::ACCEPTED;
use crate::areas::ordering::faults::Faults;
use crate::audit::{Code, Findings, Remedy, Severity};
use crate::documents::Manifest;
use crate::model::{Kind, Problem};

pub const EXPORTED: Code = Code {
    name: "ordering/annotation-exported",
    meaning: "With `doctor -f`: an EMQX manifest carries the annotation in which the operator records the accepted config. \
              Applying it overwrites that record, so a config can count as applied and never be pushed.",
    symptom: "",
    repair: "Manual: take `apps.emqx.io/last-emqx-configuration` out of the manifest.",
};

pub fn exported(change: &WorkloadChange, out: &mut Findings) -> Result<(), Problem> {
    let Some(own) = change.own().filter(|_| change.name.kind == Kind::EMQX).map(Manifest::object) else {
        return Ok(());
    };
    let record = |object: &Value| object.pointer("/metadata/annotations")?.get(ACCEPTED).cloned();
    let is_old = change.present.as_ref().is_some_and(|present| record(present) == record(&own));
    let carries = record(&own).is_some() && !(is_old && change.is_offline);
    let faults =
        if carries { Faults::single(ACCEPTED, format!("it carries {ACCEPTED}")) } else { Faults::default() };
    let severity = if is_old { Severity::Warning } else { Severity::Error };
    let finding = change.finding(
        &EXPORTED,
        severity,
        "This would overwrite the operator's record of the accepted config.",
    );
    change.report(out, &faults, || finding.repair(Remedy::manual("take the annotation out of the manifest")))
}
