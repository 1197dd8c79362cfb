//! Where each repair stands. It is kept outside the engine, so that Ctrl-C can still print it.

use std::rc::Rc;

use super::Effects;
use crate::audit::{Finding, Grade, Remedy, Report};
use crate::model::{ProblemKind, Status};
use crate::record::Recorder;
use crate::writes::{ByHand, Detail, Run, Steps};

#[derive(Clone)]
pub struct RepairEntry {
    pub finding: Finding,
    pub status: Status,
    /// What was seen, or what went wrong.
    pub detail: Vec<Detail>,
    /// What the rehearsal did.
    pub planned: Steps,
    /// Its finding and its steps were shown before it was applied or asked about.
    pub was_proposed: bool,
    /// What the real run did.
    pub applied: Steps,
    /// What else a person agrees to with it. Empty unless one is asked.
    pub effects: Effects,
    /// No real change may need more. Safe for an opt-in repair that only the answer for its cause covers.
    pub(super) max_grade: Grade,
}

impl RepairEntry {
    pub(super) fn new(finding: Finding, status: Status) -> Self {
        let (detail, planned, applied, effects) = Default::default();
        Self {
            finding,
            status,
            detail,
            planned,
            applied,
            effects,
            was_proposed: false,
            max_grade: Grade::Safe,
        }
    }

    pub(super) fn proposes_the_same_as(&self, other: &Self) -> bool {
        let proposal = |entry: &Self| {
            let steps = entry.planned.list().into_iter().map(|step| (step.verb, step.target, step.diff));
            (
                entry.finding.repair.as_ref().map(|remedy| (remedy.grade(), remedy.costs.clone())),
                steps.collect::<Vec<_>>(),
            )
        };
        proposal(self) == proposal(other)
    }

    /// How a repair's error reads in the ledger.
    pub(super) fn stopped_by(error: &anyhow::Error, otherwise: Status) -> (Status, Vec<Detail>) {
        match error.downcast_ref::<ByHand>() {
            Some(advice) => (Status::Manual, vec![advice.to_string().into()]),
            None => (otherwise, vec![format!("{error:#}").into()]),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Repair,
    /// The findings stand for recorded repairs, and their remedies take those back.
    Undo,
    /// The one finding stands for the user's request.
    Rotate,
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each bears on the exit code by itself")]
pub struct Ledger {
    pub purpose: Purpose,
    /// `None` in a dry run.
    pub recorder: Option<Rc<Recorder>>,
    pub dry_run: bool,
    pub entries: Vec<RepairEntry>,
    /// The last audit of the real cluster.
    pub report: Report,
    /// What a dry run would leave.
    pub forecast: Vec<Finding>,
    /// Something would still be unchecked after the repairs of a dry run.
    pub stays_unchecked: bool,
    /// An outcome that worked before the first write is failing.
    pub has_made_worse: bool,
    /// There were repairs to confirm, and nobody to ask.
    pub unconfirmed: bool,
    /// The repair that is being applied.
    pub(super) running: Option<(Finding, Run)>,
}

impl Ledger {
    pub fn new(dry_run: bool, report: Report) -> Self {
        Self { dry_run, report, ..Self::default() }
    }

    /// Takes the repair that was interrupted out of any dangerous state.
    pub async fn clean_up(&mut self) {
        let Some((finding, run)) = self.running.take() else { return };
        run.clean_up().await;
        self.advise(&finding, run.take_advice());
    }

    /// Puts each repair's status on record.
    pub fn record_statuses(&self) {
        for entry in &self.entries {
            entry.applied.record_status(entry.status);
        }
    }

    /// The user and the record, for the Event of a repair in this context.
    pub(super) fn signature(&self, context: &str) -> String {
        let recorder = self.recorder.as_deref();
        let user =
            recorder.and_then(|recorder| recorder.user_in(context)).unwrap_or("an unknown user".to_owned());
        let record =
            recorder.and_then(Recorder::id).map_or("not recorded".to_owned(), |id| format!("record {id}"));
        format!("by {user}, {record}")
    }

    pub(super) fn entry(&self, finding: &Finding) -> Option<&RepairEntry> {
        self.entries.iter().find(|entry| entry.finding.is_same(finding))
    }

    /// Whether the finding may still be planned. Each is written to, and asked about, at most once in a run.
    pub(super) fn is_open(&self, finding: &Finding) -> bool {
        self.entry(finding).is_none_or(|entry| entry.status.is_open())
    }

    /// Whether this repair was agreed to with that of its cause, which has since been made.
    pub(super) fn covers(&self, effect: &RepairEntry) -> bool {
        let changes = effect.planned.changes();
        self.entries
            .iter()
            .any(|cause| cause.applied.any_write() && cause.effects.cover(&effect.finding, &changes))
    }

    pub(super) fn record(&mut self, entry: RepairEntry) {
        self.entries.retain(|earlier| !earlier.finding.is_same(&entry.finding));
        self.entries.push(entry);
        self.regrade();
    }

    pub(super) fn settle(
        &mut self,
        finding: &Finding,
        status: Status,
        detail: impl IntoIterator<Item = Detail>,
    ) {
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.finding.is_same(finding)) {
            entry.status = status;
            entry.detail.extend(detail);
        }
    }

    pub(super) fn advise(&mut self, finding: &Finding, advice: Vec<Detail>) {
        if let Some(status) = self.entry(finding).map(|entry| entry.status) {
            self.settle(finding, status, advice);
        }
    }

    /// Updates the statuses from a new audit, which decides whether a repair worked.
    pub(super) fn review(&mut self, mut report: Report) {
        // A repair may have removed the last object that the selection matched.
        if !self.entries.is_empty() {
            report.unchecked.retain(|entry| entry.problem.kind != ProblemKind::NothingMatched);
        }
        for entry in &mut self.entries {
            let remains = report.findings.iter().any(|finding| finding.is_same(&entry.finding));
            let goes_on = report.findings.iter().any(|finding| finding.is_same_fault(&entry.finding));
            match (entry.status, remains) {
                (Status::Repaired | Status::PartlyRepaired, false) => {
                    entry.status = if goes_on { Status::PartlyRepaired } else { Status::Repaired }
                }
                (Status::Repaired | Status::PartlyRepaired, true) => {
                    entry.status = Status::Unverified;
                    entry.detail.push("the next audit still finds it".to_owned().into());
                }
                (Status::NeedsConsent | Status::Manual | Status::Refused, false) => {
                    (entry.status, entry.detail) = (Status::Unneeded, Vec::new());
                }
                _ => {}
            }
        }
        self.report = report;
        self.regrade();
    }

    /// The report must not go on offering a repair that has turned out to be manual.
    fn regrade(&mut self) {
        for entry in self.entries.iter_mut().filter(|entry| entry.status == Status::Manual) {
            entry.finding.repair =
                Some(Remedy::manual(entry.detail.iter().map(Detail::to_string).collect::<String>()));
            for finding in self.report.findings.iter_mut().filter(|finding| finding.is_same(&entry.finding)) {
                finding.repair.clone_from(&entry.finding.repair);
            }
        }
    }
}
