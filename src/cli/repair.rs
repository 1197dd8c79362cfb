//! `repair`, and the running of the engine, which `undo` and `rotate` share.

use std::sync::Arc;

use super::args::{PeeringArgs, RepairArgs, RunArgs};
use super::exit::{Exit, unless_interrupted};
use super::global::Global;
use super::{next, output, term};
use crate::audit::{Report, Severity};
use crate::client::{Access, Fleet};
use crate::model::Problem;
use crate::record::{Recorder, RunId};
use crate::render;
use crate::repair::{self, Backend, Consent, Ledger, Purpose, Status};

pub async fn repair(global: &Global, args: &RepairArgs) -> Result<Exit, Problem> {
    if args.yes && !args.run.is_dry() && !global.states_scope() {
        return Err(Problem::new("--yes needs a stated scope", "add -n, -A, --only or --subject"));
    }
    let request = global.request()?;
    if let Some(code) = args.allow.iter().find(|code| !request.selection.wants(code)) {
        return Err(Problem::new(
            format!("--allow {} is left out by --only or --skip", code.name),
            "drop one of the two",
        ));
    }
    let fleet = connect(global, &args.run, Some(&args.peering)).await?;
    let consent =
        Consent { yes: args.yes, allow: &args.allow, selection: &request.selection, ui: &term::Terminal };
    let mut ledger = ledger_for(&args.run, Purpose::Repair, None);
    let is_finished = drive(&fleet, &request, &consent, &mut ledger).await?;

    let exit = if is_finished { exit_of(&ledger, global.fail_on) } else { Exit::Interrupted };
    let page = |style| {
        let aftermath = is_finished.then(|| render::aftermath(&ledger, &request.selection, style));
        let record = next::record_line(global, &args.run.record, &ledger);
        render::repair_summary(&ledger, style) + &record.unwrap_or_default() + &aftermath.unwrap_or_default()
    };
    let exit = output::result(global, &ledger.report, &render::repairs_json(&ledger), page, exit);
    explain_exit(exit, "pass --yes for the safe ones, and --allow CODE for an opt-in one");
    Ok(exit)
}

pub async fn connect(
    global: &Global,
    args: &RunArgs,
    peering: Option<&PeeringArgs>,
) -> Result<Fleet, Problem> {
    if global.connection.all_contexts {
        return Err(Problem::new(
            "a command that writes does not take --all-contexts",
            "name each cluster with --context",
        ));
    }
    global.connect(if args.is_dry() { Access::Rehearse } else { Access::Write }, peering).await
}

pub fn ledger_for(args: &RunArgs, purpose: Purpose, undoes: Option<RunId>) -> Ledger {
    let mut ledger = Ledger::new(args.is_dry(), Report::empty(crate::areas::ALL));
    ledger.purpose = purpose;
    ledger.recorder =
        (!ledger.dry_run).then(|| Recorder::new(args.record.path(), undoes, Arc::new(term::Terminal)));
    ledger
}

/// Runs the engine. False if it was interrupted.
pub async fn drive(
    fleet: &Fleet,
    backend: &dyn Backend,
    consent: &Consent<'_>,
    ledger: &mut Ledger,
) -> Result<bool, Problem> {
    let work = term::with_progress(fleet, Box::pin(repair::repair(fleet, backend, consent, ledger)));
    let is_finished = unless_interrupted(work).await.transpose()?.is_some();
    if !is_finished {
        if term::prompt::available() {
            // Ends the line of a prompt, or of the terminal's "^C".
            term::show("\n");
        }
        // A second interrupt ends this too.
        unless_interrupted(ledger.clean_up()).await;
    }
    ledger.record_statuses();
    Ok(is_finished)
}

pub fn explain_exit(exit: Exit, how_to_agree: &str) {
    match exit {
        Exit::Interrupted => {
            term::say("Interrupted. Run the same command again to finish; that is always safe.");
        }
        Exit::Usage => term::say(&format!(
            "error: there are repairs to confirm, and no terminal to ask at; {how_to_agree}"
        )),
        _ => {}
    }
}

/// `None` if the findings decide.
pub fn exit_of_entries(ledger: &Ledger) -> Option<Exit> {
    let statuses = || ledger.entries.iter().map(|entry| entry.status);
    if statuses().any(Status::is_failure) {
        return Some(Exit::Incomplete);
    }
    (ledger.unconfirmed && statuses().any(|status| status == Status::NeedsConsent)).then_some(Exit::Usage)
}

fn exit_of(ledger: &Ledger, fail_on: Severity) -> Exit {
    exit_of_entries(ledger).unwrap_or_else(|| {
        if ledger.entries.is_empty() {
            return Exit::of_doctor(&ledger.report, fail_on);
        }
        if ledger.has_made_worse {
            return Exit::Findings;
        }
        if ledger.entries.iter().all(|entry| entry.status != Status::Rehearsed) {
            return Exit::of_audit(&ledger.report, fail_on);
        }
        match Exit::of_findings(&ledger.forecast, fail_on) {
            Exit::Clean if ledger.stays_unchecked => Exit::Incomplete,
            exit => exit,
        }
    })
}
