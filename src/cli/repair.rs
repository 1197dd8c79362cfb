//! `repair`.

use super::args::{DryRun, RepairArgs};
use super::exit::{Exit, unless_interrupted};
use super::global::Global;
use super::output;
use super::term;
use crate::audit::{Report, Severity};
use crate::client::Access;
use crate::model::Problem;
use crate::render;
use crate::repair::{self, Consent, Ledger, Status};

pub async fn repair(global: &Global, args: &RepairArgs) -> Result<Exit, Problem> {
    let dry_run = args.dry_run != DryRun::None;
    if args.yes && !dry_run && !global.states_scope() {
        return Err(Problem::new("--yes needs a stated scope", "add -n, -A, --only or --subject"));
    }
    let request = global.request()?;
    if let Some(code) = args.allow.iter().find(|code| !request.selection.wants(code)) {
        return Err(Problem::new(
            format!("--allow {} is left out by --only or --skip", code.name),
            "drop one of the two",
        ));
    }
    if global.connection.all_contexts {
        return Err(Problem::new("repair does not take --all-contexts", "name each cluster with --context"));
    }
    let access = if dry_run { Access::Rehearse } else { Access::Write };
    let fleet = global.connect(access, Some(&args.peering)).await?;
    let consent =
        Consent { yes: args.yes, allow: &args.allow, selection: &request.selection, ui: &term::Terminal };
    let mut ledger = Ledger::new(dry_run, Report::empty(request.registry));
    let finished =
        unless_interrupted(repair::repair(&fleet, &request, &consent, &mut ledger)).await.transpose()?;

    if finished.is_none() && term::prompt::available() {
        // Ends the line of a prompt, or of the terminal's "^C".
        term::show("\n");
    }
    if finished.is_none() {
        // A second interrupt ends this too.
        unless_interrupted(ledger.clean_up()).await;
    }
    let exit = if finished.is_some() { exit_of(&ledger, global.fail_on) } else { Exit::Interrupted };
    let page = || {
        let aftermath = finished.map(|()| render::aftermath(&ledger, &request.selection, output::style()));
        render::repair_summary(&ledger, output::style()) + &aftermath.unwrap_or_default()
    };
    let exit = output::result(global, &ledger.report, &render::repairs_json(&ledger), page, exit);
    match exit {
        Exit::Interrupted => {
            term::say("Interrupted. Run the same command again to finish; that is always safe.");
        }
        Exit::Usage => term::say(
            "error: there are repairs to confirm, and no terminal to ask at; \
             pass --yes for the safe ones, and --allow CODE for an opt-in one",
        ),
        _ => {}
    }
    Ok(exit)
}

fn exit_of(ledger: &Ledger, fail_on: Severity) -> Exit {
    let any = |test: fn(Status) -> bool| ledger.entries.iter().any(|entry| test(entry.status));
    if any(Status::is_failure) {
        Exit::Incomplete
    } else if ledger.unconfirmed && any(|status| status == Status::NeedsConsent) {
        Exit::Usage
    } else if any(|status| status == Status::Rehearsed) {
        match Exit::of_findings(&ledger.forecast, fail_on) {
            Exit::Clean if ledger.stays_unchecked => Exit::Incomplete,
            exit => exit,
        }
    } else {
        Exit::of_audit(&ledger.report, fail_on)
    }
}
