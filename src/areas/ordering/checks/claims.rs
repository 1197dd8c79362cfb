use std::time::Duration;

use crate::areas::ordering::facts::Set;
use crate::areas::ordering::needs::CLAIMS;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::Problem;
use crate::model::text::{some_of, span};

/// Whoever has missed their data has noticed by then.
const NEWS: Duration = Duration::from_secs(7 * 24 * 3_600);

pub const CHECK: Check<Set> = Check::new(&[&LEFT], super::SUBJECTS, run).needs(&[CLAIMS]);

pub const LEFT: Code = Code {
    name: "ordering/claims-left",
    meaning: "A StatefulSet, or its claim template, has got another name, so it starts on empty claims while the old ones keep the data. \
              Live, that is inferred from an older claim of the same release or name that no set and no pod has: a warning for a week, then `info`.",
    symptom: "",
    repair: "Manual: go back to the old name, or move the data. Delete the old claims once you need them no more.",
};

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    let Some(left) = set.left_claims.known()? else { return Ok(()) };
    let age = set.age(left.since);
    let message = format!(
        "It has probably been renamed, and has started on an empty claim: the data is in {}.",
        some_of(&left.names)
    );
    let finding =
        LEFT.at(if age < NEWS { Severity::Warning } else { Severity::Info }, set.name.clone(), message);
    let evidence =
        format!("no set and no pod has that claim, and {} was made {} ago", left.successor, span(age));
    out.find(finding.evidence([evidence]).repair(Remedy::manual(
        "go back to the old name, or move the data; if it was meant, delete the old claims",
    )));
    Ok(())
}
