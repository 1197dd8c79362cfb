//! The state of a dry run. Each round audits the overlay that the last one left.

use super::{Ledger, RepairEntry, Status};
use crate::audit::{Finding, Report, Unchecked};
use crate::client::Fleet;
use crate::model::{ObjectRef, ProblemKind};

#[derive(Default)]
pub(super) struct DryRun {
    /// The clusters as the repairs so far would leave them. `None` before the first.
    pub stage: Option<Fleet>,
    /// The subjects that a real run would verify. An overlay cannot show effects, so their repairs are assumed to
    /// have worked.
    verified: Vec<ObjectRef>,
}

impl DryRun {
    pub fn advance(&mut self, stage: Fleet, verified: Vec<ObjectRef>) {
        self.stage = Some(stage);
        self.verified.extend(verified);
    }

    /// Takes in an audit, and gives the findings that a real run would have at this point.
    pub fn review(&self, audit: Report, ledger: &mut Ledger) -> Vec<Finding> {
        if self.stage.is_none() {
            ledger.report = audit.clone();
        }
        let before = &ledger.report;
        ledger.stays_unchecked = audit.unchecked.iter().any(|entry| self.would_stay(entry, before));
        // A finding that waited for another object's repair is gone if that repair's proof covers it too.
        let has_waited = |old: &Finding| self.verified_cause(old).is_some_and(|cause| *cause != old.subject);
        let is_old = |finding: &Finding| {
            before.findings.iter().any(|old| old.is_same_fault(finding) && !has_waited(old))
        };
        let mut findings = audit.findings;
        findings.retain(|finding| is_old(finding) || !self.verified.contains(&finding.subject));
        findings
    }

    /// Records the findings that would remain. A repair that needs the real effect of an earlier one is listed as not
    /// rehearsed.
    pub fn forecast(&self, mut findings: Vec<Finding>, ledger: &mut Ledger) {
        findings
            .retain(|finding| ledger.entry(finding).is_none_or(|entry| entry.status != Status::Rehearsed));
        findings.retain(|finding| !would_follow_its_cause(finding, ledger));
        for finding in findings {
            match self.verified_cause(&finding) {
                Some(cause) => {
                    let detail = vec![format!("it is planned once {cause} is really repaired").into()];
                    ledger.record(RepairEntry { detail, ..RepairEntry::new(finding, Status::NotRehearsed) });
                }
                None => ledger.forecast.push(finding),
            }
        }
    }

    /// The subject of the finding that holds this one's repair back, if a real run would have verified it.
    fn verified_cause<'a>(&self, finding: &'a Finding) -> Option<&'a ObjectRef> {
        finding.held_back().map(|(cause, _)| &cause.subject).filter(|cause| self.verified.contains(cause))
    }

    /// Whether a real run would leave this unchecked too. Entries that appear only with the overlay do not count.
    fn would_stay(&self, entry: &Unchecked, before: &Report) -> bool {
        let is_old = before.unchecked.iter().any(|old| old.is_same(entry));
        let needs_new_token = matches!(&entry.problem.kind, ProblemKind::ConsulToken(Some(secret)) if self.verified.contains(secret));
        // A refused request stays refused, whatever is repaired in its subject.
        let is_verified = !entry.problem.is_lasting()
            && entry.subject.as_ref().is_some_and(|subject| self.verified.contains(subject));
        is_old && !needs_new_token && !is_verified
    }
}

/// An effect that leaves the user nothing to run goes by itself once its cause is repaired.
fn would_follow_its_cause(finding: &Finding, ledger: &Ledger) -> bool {
    let before = ledger.report.findings.iter().find(|old| old.is_same_fault(finding));
    let is_passive = |old: &&Finding| {
        old.repair.as_ref().is_some_and(|remedy| {
            remedy.action().is_none() && remedy.held_back().is_none() && remedy.commands.is_empty()
        })
    };
    let cause = before.filter(is_passive).and_then(|old| ledger.report.root_cause_of(old));
    cause.and_then(|cause| ledger.entry(cause)).is_some_and(|entry| entry.status == Status::Rehearsed)
}
