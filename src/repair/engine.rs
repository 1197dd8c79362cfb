//! The rounds of a repair. One repair can uncover or unblock another, so each round ends in a new audit.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::consent::{Consent, needs_consent};
use super::event;
use super::ledger::{Ledger, RepairEntry, Status};
use super::plan::rehearse;
use crate::audit::{self, Finding, Grade, Hold, Report, Request, Unchecked};
use crate::cli::term;
use crate::client::Fleet;
use crate::model::{ObjectRef, Problem, ProblemKind, Progress};
use crate::render::{self, Style};
use crate::writes::{Run, Verification};

const HOLD_POLL: Duration = Duration::from_secs(2);
/// How often to look again after a fault has moved between the audit and its repair.
const SECOND_LOOKS: u32 = 3;

/// Fails only for bad usage, and then before any write.
pub async fn repair(
    fleet: &Fleet,
    request: &Request,
    consent: &Consent<'_>,
    ledger: &mut Ledger,
) -> Result<(), Problem> {
    let mut engine = Engine { fleet, request, consent, ledger, holds: Deadlines::default() };
    if engine.ledger.dry_run { engine.dry_run().await } else { engine.real_run().await }
}

struct Engine<'a> {
    fleet: &'a Fleet,
    request: &'a Request,
    consent: &'a Consent<'a>,
    ledger: &'a mut Ledger,
    holds: Deadlines,
}

/// When each thing that was waited for stops holding repairs back.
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
    async fn real_run(&mut self) -> Result<(), Problem> {
        let mut second_looks = 0;
        loop {
            self.audit_after_holds().await?;
            let findings = self.unheld_findings();
            let plan = rehearse(self.fleet, &findings, self.consent, self.ledger).await?;
            self.show(&plan.ready);
            let (mut agreed, asked) = self.consent.obtain(plan.ready, self.ledger).await;
            let applies = !agreed.is_empty();
            if applies && asked {
                agreed = self.still_wanted(agreed).await?;
            }
            self.apply(agreed).await?;

            let has_moved =
                |finding| self.ledger.entry(finding).is_some_and(|e| e.status == Status::Unneeded);
            if findings.iter().any(has_moved) {
                second_looks += 1;
            } else if !applies && !self.wait_for_opt_in_hold().await? {
                return Ok(());
            }
            if second_looks > SECOND_LOOKS {
                self.ledger.review(audit(self.fleet, self.request).await?);
                return Ok(());
            }
        }
    }

    /// The same rounds with nobody asked, each auditing the overlay that the last one left.
    async fn dry_run(&mut self) -> Result<(), Problem> {
        self.ledger.report = audit(self.fleet, self.request).await?;
        let mut findings = self.ledger.report.findings.clone();
        self.ledger.stays_unchecked = !self.ledger.report.unchecked.is_empty();
        let (mut stage, mut verified) = (self.fleet.clone(), Vec::new());
        loop {
            let plan = rehearse(&stage, &findings, self.consent, self.ledger).await?;
            let mut advanced = false;
            for (entry, allowed) in plan.ready {
                let agreed = allowed || entry.finding.grade() == Some(Grade::Safe);
                advanced |= agreed;
                self.ledger.record(if agreed { entry } else { needs_consent(entry) });
            }
            if !advanced {
                findings.retain(|finding| {
                    self.ledger.entry(finding).is_none_or(|e| e.status != Status::Rehearsed)
                });
                self.forecast(findings, &verified);
                return Ok(());
            }
            stage = plan.stage;
            verified.extend(plan.verified);
            // An overlay cannot show effects, so what a real run would verify is taken to have worked.
            let (before, after) = (&self.ledger.report, audit(&stage, self.request).await?);
            self.ledger.stays_unchecked =
                after.unchecked.iter().any(|entry| would_stay(entry, before, &verified));
            let is_old = |finding: &Finding| before.findings.iter().any(|old| old.is_same_fault(finding));
            findings = after.findings;
            findings.retain(|finding| is_old(finding) || !verified.contains(&finding.subject));
        }
    }

    /// A repair that needs the effect of a rehearsed one can be named, but not tried.
    fn forecast(&mut self, findings: Vec<Finding>, verified: &[ObjectRef]) {
        for finding in findings {
            match finding
                .repair
                .as_ref()
                .and_then(|remedy| Some(&remedy.held_back()?.0.subject))
                .filter(|first| verified.contains(first))
            {
                Some(first) => {
                    let detail = vec![format!("it is planned once {first} is really repaired").into()];
                    self.ledger
                        .record(RepairEntry { detail, ..RepairEntry::new(finding, Status::NotRehearsed) });
                }
                None => self.ledger.forecast.push(finding),
            }
        }
    }

    /// Waits out whatever holds a safe repair back.
    async fn audit_after_holds(&mut self) -> Result<(), Problem> {
        loop {
            self.ledger.review(audit(self.fleet, self.request).await?);
            let findings = self.ledger.report.findings.iter();
            let safe: Vec<Hold> =
                findings.filter_map(|finding| finding.repair.as_ref()?.safe_hold()).collect();
            // They run side by side, so each one's time starts now.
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
                && self.consent.is_obtainable(finding)
        })
    }

    fn unheld_findings(&self) -> Vec<Finding> {
        self.ledger
            .report
            .findings
            .iter()
            .filter(|finding| self.opt_in_hold(finding).is_none())
            .cloned()
            .collect()
    }

    async fn wait_for(&self, hold: Hold, end: Instant) -> Result<(), Problem> {
        let _waiting = term::Terminal.waiting(&format!("Waiting for {}", hold.what), hold.limit);
        let mut glance = self.request.clone();
        glance.observe.limit = Some(Duration::ZERO);
        loop {
            tokio::time::sleep_until(end.min(Instant::now() + HOLD_POLL)).await;
            if Instant::now() >= end || !holds(&audit(self.fleet, &glance).await?).any(|held| held == hold) {
                return Ok(());
            }
        }
    }

    /// Shows what is new since the last round.
    fn show(&self, plan: &[(RepairEntry, bool)]) {
        let is_new = |entry: &&RepairEntry| {
            self.ledger.entry(&entry.finding).is_none_or(|earlier| {
                earlier.status != Status::NeedsConsent || earlier.finding.grade() != entry.finding.grade()
            })
        };
        for entry in plan.iter().map(|(entry, _)| entry).filter(is_new) {
            term::show(&render::proposal(entry, self.ledger, Style::of(&console::Term::stderr())));
        }
    }

    /// A person may take minutes to answer, and has agreed only to what was shown. So all is planned anew:
    /// what has healed is dropped, and what has changed is left for the next round to ask about.
    async fn still_wanted(&mut self, agreed: Vec<RepairEntry>) -> Result<Vec<RepairEntry>, Problem> {
        self.ledger.review(audit(self.fleet, self.request).await?);
        let findings = self.unheld_findings();
        let plan = rehearse(self.fleet, &findings, self.consent, self.ledger).await?;
        let mut wanted = Vec::new();
        for shown in agreed {
            match plan.ready.iter().find(|(now, _)| now.finding.is_same(&shown.finding)) {
                Some((now, _)) if now.proposes_the_same_as(&shown) => wanted.push(now.clone()),
                Some(_) => term::say(&format!("{} has changed meanwhile.", shown.finding.subject)),
                None if self.ledger.entry(&shown.finding).is_some() => {}
                None => self.ledger.record(RepairEntry { status: Status::Unneeded, ..shown }),
            }
        }
        Ok(wanted)
    }

    /// Writes in order, so that each repair sees the last; then awaits all proofs at once.
    async fn apply(&mut self, agreed: Vec<RepairEntry>) -> Result<(), Problem> {
        let mut proofs = Vec::new();
        for entry in agreed {
            let (finding, steps) = (entry.finding.clone(), entry.applied.clone());
            let Some(action) = finding.repair.as_ref().and_then(|remedy| remedy.action().cloned()) else {
                continue;
            };
            self.ledger.record(RepairEntry { status: Status::Interrupted, ..entry });
            let run = Run::new(
                self.fleet,
                &finding.context,
                finding.grade().unwrap_or(Grade::Safe),
                steps.clone(),
            )?;
            let kube = run.cluster().kube.clone();
            self.ledger.running = Some((finding.clone(), run.clone()));
            let outcome = action.apply(&run).await;
            if outcome.is_err() {
                run.clean_up().await;
            }
            self.ledger.running = None;
            self.ledger.settle(&finding, Status::Interrupted, run.take_advice());
            match &outcome {
                Err(error) => {
                    let (status, detail) = RepairEntry::stopped_by(error, Status::Failed);
                    self.ledger.settle(&finding, status, detail);
                }
                Ok(()) if !steps.any_write() => self.ledger.settle(&finding, Status::Unneeded, []),
                Ok(()) if run.is_handed_over() => self.ledger.settle(&finding, Status::HandedOver, []),
                Ok(()) => {
                    let finding = finding.clone();
                    proofs.push(async move { (finding, prove(run.into_verifications()).await) });
                }
            }
            // Now, not after the proof: the record of a write must outlast a run that is cut short.
            if steps.any_write() {
                let what = if outcome.is_ok() { "Applied" } else { "Could not finish" };
                term::say(&format!("{what} the repair of {}.", finding.subject));
                event::record(&kube, &finding, &steps.list(), outcome.is_ok()).await;
            }
        }
        for (finding, (status, detail)) in join_all(proofs).await {
            self.ledger.settle(&finding, status, detail);
        }
        Ok(())
    }
}

/// Whether a real run would leave this unchecked too. What only the overlay brings up does not count.
fn would_stay(entry: &Unchecked, before: &Report, verified: &[ObjectRef]) -> bool {
    let is_old = before
        .unchecked
        .iter()
        .any(|old| (old.area, &old.context, &old.subject) == (entry.area, &entry.context, &entry.subject));
    let needs_new_token =
        matches!(&entry.problem.kind, ProblemKind::ConsulToken(Some(secret)) if verified.contains(secret));
    // A refused request stays refused, whatever is repaired in its subject.
    let is_verified = !entry.problem.is_lasting()
        && entry.subject.as_ref().is_some_and(|subject| verified.contains(subject));
    is_old && !needs_new_token && !is_verified
}

async fn prove(verifications: Vec<Verification>) -> (Status, Vec<crate::writes::Detail>) {
    let outcomes = join_all(verifications.into_iter().map(|verification| verification.proof)).await;
    let status = if outcomes.iter().all(Result::is_ok) { Status::Repaired } else { Status::Unverified };
    let lines = outcomes.into_iter().map(|outcome| outcome.unwrap_or_else(|error| format!("{error:#}")));
    (status, lines.filter(|line| !line.is_empty()).map(Into::into).collect())
}

async fn audit(fleet: &Fleet, request: &Request) -> Result<Report, Problem> {
    Ok(audit::judge(request.registry, &audit::collect(fleet, request).await?, &request.selection))
}

fn holds(report: &Report) -> impl Iterator<Item = Hold> {
    report.findings.iter().filter_map(|finding| finding.repair.as_ref()?.hold())
}
