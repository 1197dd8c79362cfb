//! `undo`. Each recorded repair becomes a finding whose opt-in remedy takes it back, and the engine does the rest.

mod action;
mod agent_token;
mod consul;
mod kube;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::Backend;
use crate::audit::{Context, Finding, Remedy, Report, Request, Severity};
use crate::client::clock::elapsed;
use crate::client::{Cluster, Fleet};
use crate::consul::check_supplied;
use crate::model::text::{count, span};
use crate::model::{Change, Problem};
use crate::record::{History, RecordedChange, RecordedRepair, RecordedRun};
use action::{Reversal, TakeBack};

pub struct Undo {
    /// What each audit gives besides its findings.
    report: Report,
    /// The last repair first, each with whether it has been taken back.
    findings: Vec<(Finding, Rc<Cell<bool>>)>,
}

/// For each context of a run, the context of this one that leads to the same cluster.
type Contexts = BTreeMap<String, String>;

/// The latest run of `repair` that has changed one of these clusters.
pub async fn latest_run<'a>(history: &'a History, fleet: &Fleet) -> Result<&'a RecordedRun, Problem> {
    let round =
        Fleet { clusters: fleet.clusters.iter().map(Cluster::new_round).collect(), unusable: Vec::new() };
    for run in history.runs.iter().rev().filter(|run| run.undoes.is_none()) {
        if !contexts_of(run, &round).await?.is_empty() {
            return Ok(run);
        }
    }
    Err(Problem::new("the record has no repair of this cluster", "`kubectl aclctl history` lists its runs"))
}

async fn contexts_of(run: &RecordedRun, fleet: &Fleet) -> Result<Contexts, Problem> {
    let mut contexts = Contexts::new();
    for recorded in &run.clusters {
        for cluster in &fleet.clusters {
            // Two contexts may lead to one cluster, as different users.
            let is_first_choice =
                cluster.context == recorded.context || !contexts.contains_key(&recorded.context);
            if is_first_choice && recorded.is(cluster).await? {
                contexts.insert(recorded.context.clone(), cluster.context.clone());
            }
        }
    }
    Ok(contexts)
}

impl Undo {
    /// Fails if this is another cluster than the run's.
    pub async fn of(
        history: &History,
        run: &RecordedRun,
        fleet: &Fleet,
        request: &Request,
    ) -> Result<Self, Problem> {
        if run.undoes.is_some() {
            return Err(Problem::new(
                format!("run {} is itself an undo", run.id),
                "to take that back, run `repair` again",
            ));
        }
        let contexts = contexts_of(run, fleet).await?;
        if let Some(recorded) = run.clusters.iter().find(|recorded| !contexts.contains_key(&recorded.context))
        {
            let reason = format!(
                "run {} changed another cluster: context {} at {}, or its namespace {} has been made anew",
                run.id, recorded.context, recorded.server, recorded.namespace
            );
            return Err(Problem::new(reason, "name each cluster of that run with --context"));
        }

        let (selection, mut findings, mut installations) = (&request.selection, Vec::new(), BTreeMap::new());
        for repair in run.repairs.iter().rev().filter(|repair| repair.undone_by.is_none()) {
            let code = request.registry.code(&repair.code).map_err(|_| {
                Problem::new(
                    format!("run {} has repaired a fault that this program does not know", run.id),
                    "upgrade the plugin",
                )
            })?;
            if !selection.wants(code) || !selection.covers(&repair.subject) {
                continue;
            }
            let mut reversals = Vec::new();
            for recorded in repair.changes.iter().rev().filter(|change| change.why_final.is_none()) {
                let context = contexts.get(&recorded.context).ok_or_else(|| damaged(run))?;
                if let Change::Consul { servers, .. } = &recorded.change
                    && let Ok(installation) = consul::installation_of(fleet.get(context)?, servers).await
                {
                    installations.insert((context, installation.stateful_set()), installation);
                }
                let attempts = history
                    .undoing(&run.id)
                    .filter(|sent| Some(&sent.change) == recorded.change.inverse().as_ref());
                reversals.push(Reversal {
                    context: context.clone(),
                    recorded: recorded.clone(),
                    attempts: attempts.count(),
                });
            }
            let context =
                contexts.get(&repair.context).or(contexts.values().next()).ok_or_else(|| damaged(run))?;
            let age = span(elapsed(run.at, jiff::Timestamp::now()));
            let message = format!("Run {} repaired this {age} ago. An undo brings the fault back.", run.id);
            let finding = code.at(Severity::Warning, repair.subject.clone(), message);
            let is_done = Rc::default();
            let action =
                TakeBack { subject: repair.subject.clone(), reversals, is_done: Rc::clone(&is_done) };
            let finding = finding
                .evidence(repair.changes.iter().filter_map(final_line))
                .repair(remedy(history, run, repair, action));
            // A fault that took several repairs is several findings.
            let stage = findings
                .iter()
                .filter(|(other, _): &&(Finding, _)| other.code == code && other.subject == finding.subject);
            let stage = u8::try_from(stage.count()).unwrap_or(u8::MAX);
            findings.push((Finding { context: context.clone(), stage, ..finding }, is_done));
        }
        let recipients =
            installations.iter().map(|((context, _), installation)| Ok((fleet.get(context)?, installation)));
        check_supplied(fleet, &recipients.collect::<Result<Vec<_>, Problem>>()?)?;

        let contexts = fleet.clusters.iter().map(|cluster| Context {
            name: cluster.context.clone(),
            reached: true,
            passed: 0,
        });
        Ok(Self {
            report: Report { contexts: contexts.collect(), ..Report::empty(request.registry) },
            findings,
        })
    }
}

fn damaged(run: &RecordedRun) -> Problem {
    Problem::new(format!("the record does not say which cluster run {} changed", run.id), "undo it by hand")
}

fn final_line(recorded: &RecordedChange) -> Option<String> {
    let RecordedChange { change, why_final, .. } = recorded;
    why_final.map(|why| format!("cannot be undone: {} ({why})", change.title()))
}

fn remedy(history: &History, run: &RecordedRun, repair: &RecordedRepair, action: TakeBack) -> Remedy {
    if action.reversals.is_empty() {
        return Remedy::manual("none of it can be undone");
    }
    if run.has_lost_line {
        return Remedy::manual(
            "a line of that run is lost, and a part of a repair is not undone alone; take it back by hand",
        );
    }
    match history.successor_of(run, repair) {
        Some(later) => Remedy::manual(format!(
            "run {later} has repaired this again, and may build on it; undo that one first"
        )),
        None => Remedy::opt_in(
            format!("take back {}", count(action.reversals.len(), "change")),
            action,
            "What the repair has mended will be broken again.",
        ),
    }
}

#[async_trait::async_trait(?Send)]
impl Backend for Undo {
    /// Each remedy reads the cluster for itself.
    async fn audit(&self, _: &Fleet) -> Result<Report, Problem> {
        let left = self.findings.iter().filter(|(_, is_done)| !is_done.get());
        Ok(Report { findings: left.map(|(finding, _)| finding.clone()).collect(), ..self.report.clone() })
    }
}
