//! The rounds of a repair. One repair can uncover or unblock another, so each round ends in a new audit.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::dry_run::DryRun;
use super::event::Notice;
use super::plan::rehearse;
use super::{Backend, Consent, Ledger, Purpose, RepairEntry, Status};
use crate::audit::{Finding, Hold, Outcome, Report, State};
use crate::client::{Fleet, repeat};
use crate::model::Problem;
use crate::writes::{Detail, Run, Steps, Verification};

const HOLD_POLL: Duration = Duration::from_secs(2);
/// How many times to audit again after a repair has found its fault changed or gone.
const MAX_REAUDITS: u32 = 3;

/// Fails only for bad usage, and then before any write.
pub async fn repair(
    fleet: &Fleet,
    backend: &dyn Backend,
    consent: &Consent<'_>,
    ledger: &mut Ledger,
) -> Result<(), Problem> {
    let dry_run = ledger.dry_run.then(DryRun::default);
    let mut engine = Engine {
        before: None,
        fleet,
        backend,
        consent,
        ledger,
        holds: Deadlines::default(),
        dry_run,
        has_shown: Cell::default(),
    };
    engine.run().await?;
    engine.compare_outcomes().await;
    Ok(())
}

struct Engine<'a> {
    fleet: &'a Fleet,
    backend: &'a dyn Backend,
    consent: &'a Consent<'a>,
    ledger: &'a mut Ledger,
    holds: Deadlines,
    /// The outcomes before the first write, where the selection leaves some out.
    before: Option<Vec<Outcome>>,
    /// `None` in a real run.
    dry_run: Option<DryRun>,
    /// Whether any finding has been shown yet.
    has_shown: Cell<bool>,
}

/// When the wait for each hold ends.
#[derive(Default)]
struct Deadlines(Vec<(Hold, Instant)>);

impl Deadlines {
    /// The time starts with the first call.
    fn end_of(&mut self, hold: Hold) -> Instant {
        if let Some((_, end)) = self.0.iter().find(|(known, _)| *known == hold) {
            return *end;
        }
        let end = Instant::now() + hold.limit;
        self.0.push((hold, end));
        end
    }

    fn has_run_out(&self, hold: Hold) -> bool {
        self.0.iter().any(|(known, end)| *known == hold && *end <= Instant::now())
    }
}

impl Engine<'_> {
    async fn run(&mut self) -> Result<(), Problem> {
        let mut reaudits = 0;
        loop {
            let findings = self.next_findings().await?;
            let mut plan = rehearse(&self.stage(), &findings, self.consent, self.ledger).await?;
            self.show(&mut plan.ready);
            let (agreed, asked) = self.consent.obtain(plan.ready, self.ledger).await;
            let advances = !agreed.is_empty();
            match &mut self.dry_run {
                Some(dry_run) if advances => dry_run.advance(plan.stage, plan.verified),
                Some(dry_run) => {
                    dry_run.forecast(findings, self.ledger);
                    return Ok(());
                }
                None => {
                    if self.before.is_none() && agreed.iter().any(|entry| entry.finding.owner.is_some()) {
                        self.before = self.backend.all_outcomes(self.fleet).await;
                    }
                    let agreed = if advances && asked { self.still_wanted(agreed).await? } else { agreed };
                    self.apply(agreed).await?;
                    if findings.iter().any(|finding| self.has_moved(finding)) {
                        reaudits += 1;
                    } else if !advances && !self.wait_for_opt_in_hold().await? {
                        return Ok(());
                    }
                    if reaudits > MAX_REAUDITS {
                        return self.audit().await;
                    }
                }
            }
        }
    }

    /// Puts the whole scope's outcomes into the report.
    async fn compare_outcomes(&mut self) {
        let Some(before) = &self.before else { return };
        let Some(after) = self.backend.all_outcomes(self.fleet).await else { return };
        let has_broken = |now: &Outcome| {
            now.state == State::Failing
                && before.iter().any(|old| old.is_same(now) && old.state == State::Working)
        };
        self.ledger.has_made_worse = after.iter().any(has_broken);
        self.ledger.report.outcomes = after;
    }

    /// The clusters as the rounds so far have left them.
    fn stage(&self) -> Fleet {
        self.dry_run.as_ref().and_then(|dry_run| dry_run.stage.as_ref()).unwrap_or(self.fleet).clone()
    }

    /// What this round plans for. A dry run waits for no hold.
    async fn next_findings(&mut self) -> Result<Vec<Finding>, Problem> {
        if let Some(dry_run) = &self.dry_run {
            let report = self.read(&self.stage()).await?;
            return Ok(dry_run.review(report, self.ledger));
        }
        self.audit_after_holds().await?;
        Ok(self.unheld_findings())
    }

    async fn audit(&mut self) -> Result<(), Problem> {
        let report = self.read(self.fleet).await?;
        self.ledger.review(report);
        self.ledger.record_statuses();
        Ok(())
    }

    async fn read(&self, fleet: &Fleet) -> Result<Report, Problem> {
        if self.has_shown.get() || !self.ledger.entries.is_empty() {
            return self.backend.audit(fleet).await;
        }
        self.backend.first_audit(fleet, &|report| self.show_found_so_far(report)).await
    }

    /// Lists the findings once, so that the first wait does not begin on a blank screen.
    fn show_found_so_far(&self, report: &Report) {
        if !self.has_shown.replace(true) {
            self.consent.ui.show_found_so_far(report);
        }
    }

    /// Whether the repair found nothing to write, so that the fault has changed since the audit.
    fn has_moved(&self, finding: &Finding) -> bool {
        self.ledger.entry(finding).is_some_and(|entry| entry.status == Status::Unneeded)
    }

    /// Waits out whatever holds a safe repair back.
    async fn audit_after_holds(&mut self) -> Result<(), Problem> {
        loop {
            self.audit().await?;
            let findings = self.ledger.report.findings.iter();
            let safe: Vec<Hold> =
                findings.filter_map(|finding| finding.repair.as_ref()?.safe_hold()).collect();
            // Holds run concurrently, so start all their deadlines now.
            let ends: Vec<(Hold, Instant)> =
                safe.into_iter().map(|hold| (hold, self.holds.end_of(hold))).collect();
            let Some((hold, end)) = ends.into_iter().find(|(_, end)| Instant::now() < *end) else {
                return Ok(());
            };
            self.wait_for(hold, end).await?;
        }
    }

    /// This comes last, so that no safe repair waits for an opt-in one. Says whether there was such a hold.
    async fn wait_for_opt_in_hold(&mut self) -> Result<bool, Problem> {
        let findings = &self.ledger.report.findings;
        let Some(hold) = findings.iter().find_map(|finding| self.opt_in_hold(finding)) else {
            return Ok(false);
        };
        let end = self.holds.end_of(hold);
        self.wait_for(hold, end).await.map(|()| true)
    }

    /// What holds this finding's opt-in repair back, if someone may yet agree to that repair.
    fn opt_in_hold(&self, finding: &Finding) -> Option<Hold> {
        finding.repair.as_ref()?.opt_in_hold().filter(|hold| {
            !self.holds.has_run_out(*hold)
                && self.ledger.is_open(finding)
                && self.consent.is_obtainable(finding, self.ledger)
        })
    }

    fn unheld_findings(&self) -> Vec<Finding> {
        let findings = self.ledger.report.findings.iter();
        findings.filter(|finding| self.opt_in_hold(finding).is_none()).cloned().collect()
    }

    async fn wait_for(&self, hold: Hold, end: Instant) -> Result<(), Problem> {
        self.show_found_so_far(&self.ledger.report);
        let _waiting = self.consent.ui.waiting(&format!("Waiting for {}", hold.what), hold.limit);
        let has_ended = async || match self.backend.quick_audit(self.fleet).await {
            Ok(report) if holds(&report).any(|held| held == hold) => None,
            outcome => Some(outcome.map(drop)),
        };
        // The audit has just seen the hold, so wait before the first poll.
        tokio::time::sleep_until(end.min(Instant::now() + HOLD_POLL)).await;
        repeat(end, HOLD_POLL, has_ended).await.unwrap_or(Ok(()))
    }

    /// Shows what is about to be applied or asked about. The rest, and all of a dry run, is shown once, at the end.
    fn show(&self, plan: &mut [(RepairEntry, bool)]) {
        for (entry, is_allowed) in plan.iter_mut().filter(|_| self.dry_run.is_none()) {
            entry.was_proposed = *is_allowed || self.consent.takes_up(&entry.finding, self.ledger);
            if entry.was_proposed {
                self.has_shown.set(true);
                self.consent.ui.propose(entry, self.ledger);
            }
        }
    }

    /// Plans again after a prompt, which may have taken minutes. Repairs that are no longer needed are dropped, and
    /// those that have changed are left for the next round to ask about.
    async fn still_wanted(&mut self, agreed: Vec<RepairEntry>) -> Result<Vec<RepairEntry>, Problem> {
        self.audit().await?;
        let findings = self.unheld_findings();
        let plan = rehearse(self.fleet, &findings, self.consent, self.ledger).await?;
        let mut wanted = Vec::new();
        for shown in agreed {
            match plan.ready.iter().find(|(now, _)| now.finding.is_same(&shown.finding)) {
                Some((now, _)) if now.proposes_the_same_as(&shown) => {
                    wanted.push(RepairEntry { effects: shown.effects, was_proposed: true, ..now.clone() });
                }
                Some(_) => self.consent.ui.say(&format!("{} has changed meanwhile.", shown.finding.subject)),
                None if self.ledger.entry(&shown.finding).is_some() => {}
                None => self.ledger.record(RepairEntry { status: Status::Unneeded, ..shown }),
            }
        }
        Ok(wanted)
    }

    /// Writes in order, so that each repair sees the last; then awaits all proofs at once.
    async fn apply(&mut self, agreed: Vec<RepairEntry>) -> Result<(), Problem> {
        let (mut proofs, mut runs, purpose) = (Vec::new(), Vec::new(), self.ledger.purpose);
        for entry in agreed {
            let (finding, recorder) = (entry.finding.clone(), self.ledger.recorder.as_ref());
            let steps = Steps::recorded(
                recorder.map(|run| run.repair(finding.code.name, &finding.context, &finding.subject)),
            );
            let Some(action) = finding.action().cloned() else {
                continue;
            };
            let run = Run::new(self.fleet, &finding.context, entry.max_grade, steps.clone())?;
            self.ledger.record(RepairEntry { status: Status::Interrupted, applied: steps.clone(), ..entry });
            self.ledger.running = Some((finding.clone(), run.clone()));
            let outcome = action.apply(&run).await;
            if outcome.is_err() {
                run.clean_up().await;
            }
            self.ledger.running = None;
            self.ledger.advise(&finding, run.take_advice());
            match &outcome {
                Err(error) => {
                    let (status, detail) = RepairEntry::stopped_by(error, Status::Failed);
                    self.ledger.settle(&finding, status, detail);
                }
                Ok(()) if !steps.any_write() => self.ledger.settle(&finding, Status::Unneeded, []),
                Ok(()) if run.is_handed_over() => self.ledger.settle(&finding, Status::HandedOver, []),
                Ok(()) => {
                    let (finding, verifications) = (finding.clone(), run.take_verifications());
                    proofs.push(async move { (finding, prove(verifications, purpose).await) });
                }
            }
            // Before verifying, so that the write is on record even if the run is interrupted.
            if steps.any_write() {
                let signature = self.ledger.signature(&finding.context);
                let notice = Notice {
                    finding: &finding,
                    steps: steps.list(),
                    purpose,
                    is_complete: outcome.is_ok(),
                    signature,
                };
                self.backend.leave_event(run.cluster(), &notice).await;
            }
            runs.push((finding, run));
        }
        for (finding, (status, detail)) in join_all(proofs).await {
            self.ledger.settle(&finding, status, detail);
        }
        for (finding, run) in runs {
            run.disown_the_rest().await;
            self.ledger.advise(&finding, run.take_advice());
        }
        self.ledger.record_statuses();
        Ok(())
    }
}

async fn prove(verifications: Vec<Verification>, purpose: Purpose) -> (Status, Vec<Detail>) {
    let outcomes = join_all(verifications.into_iter().map(|verification| verification.proof)).await;
    let status = match purpose {
        _ if outcomes.iter().any(Result::is_err) => Status::Unverified,
        Purpose::Repair | Purpose::Rotate => Status::Repaired,
        Purpose::Undo => Status::Undone,
    };
    let lines = outcomes.into_iter().map(|outcome| outcome.unwrap_or_else(|error| format!("{error:#}")));
    (status, lines.filter(|line| !line.is_empty()).map(Into::into).collect())
}

fn holds(report: &Report) -> impl Iterator<Item = Hold> {
    report.findings.iter().filter_map(|finding| finding.repair.as_ref()?.hold())
}
