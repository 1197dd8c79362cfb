//! Plans by a dry run, so that the steps shown are those that the repair's own code has just taken.

use super::{Consent, Effects, Ledger, RepairEntry, Status};
use crate::audit::{Finding, Grade};
use crate::client::Fleet;
use crate::model::{ObjectRef, Problem};
use crate::writes::{Run, Steps};

pub(super) struct Plan {
    /// The repairs that would go through, in order, each with whether `--allow` or an earlier answer covers it.
    pub ready: Vec<(RepairEntry, bool)>,
    /// The clusters as the safe and the allowed repairs would leave them.
    pub stage: Fleet,
    /// The subjects that those repairs would verify.
    pub verified: Vec<ObjectRef>,
}

/// Rehearses each repair on top of the earlier ones. Those that would not go through end in the ledger.
pub(super) async fn rehearse(
    fleet: &Fleet,
    findings: &[Finding],
    consent: &Consent<'_>,
    ledger: &mut Ledger,
) -> Result<Plan, Problem> {
    let earlier: Vec<Finding> = ledger.entries.iter().map(|entry| entry.finding.clone()).collect();
    let all: Vec<&Finding> = findings.iter().chain(&earlier).collect();
    let mut plan = Plan { ready: Vec::new(), stage: fleet.rehearsal(), verified: Vec::new() };
    for finding in findings.iter().filter(|finding| consent.offers(finding)) {
        let Some((grade, action)) = finding.grade().zip(finding.action()) else {
            continue;
        };
        if !ledger.is_open(finding) {
            continue;
        }
        let allowed = match consent.allows(finding, &all, ledger) {
            Err(ambiguous) if earlier.is_empty() => return Err(ambiguous),
            allowed => allowed.unwrap_or(false),
        };
        let (stage, planned) = (plan.stage.rehearsal(), Steps::default());
        let run = Run::new(&stage, &finding.context, grade, planned.clone())?;
        let outcome = action.apply(&run).await;
        let entry = RepairEntry { planned, ..RepairEntry::new(finding.clone(), Status::Rehearsed) };
        match outcome {
            Err(error) => {
                let (status, detail) = RepairEntry::stopped_by(&error, Status::Refused);
                ledger.record(RepairEntry { status, detail, ..entry });
            }
            Ok(()) if !entry.planned.any_write() => {
                ledger.record(RepairEntry { status: Status::Unneeded, ..entry });
            }
            Ok(()) => {
                let is_covered = !allowed && ledger.covers(&entry);
                let (allowed, max_grade) = if is_covered { (true, Grade::Safe) } else { (allowed, grade) };
                if allowed || grade == Grade::Safe {
                    plan.stage = stage;
                    plan.verified.extend(run.take_verifications().into_iter().map(|proof| proof.subject));
                }
                let is_asked = !allowed && consent.may_ask(ledger);
                let effects =
                    if is_asked { Effects::of(finding, &ledger.report) } else { Effects::default() };
                plan.ready.push((RepairEntry { effects, max_grade, ..entry }, allowed));
            }
        }
    }
    Ok(plan)
}
