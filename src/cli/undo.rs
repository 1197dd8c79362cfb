//! `undo`.

use super::args::UndoArgs;
use super::exit::{Exit, interrupted, unless_interrupted};
use super::global::Global;
use super::repair::{connect, drive, explain_exit, ledger_for};
use super::{output, term};
use crate::model::Problem;
use crate::render;
use crate::repair::{self, Backend, Consent, Ledger, Purpose, Status, Undo};

pub async fn undo(global: &Global, args: &UndoArgs) -> Result<Exit, Problem> {
    output::require_data_format(global.output)?;
    let (history, request) = (args.run.record.read()?, global.request()?);
    let named = args.id.as_deref().map(|id| history.run(id)).transpose()?;
    let fleet = connect(global, &args.run, None).await?;
    let plan = async {
        let run = match named {
            Some(run) => run,
            None => repair::latest_run(&history, &fleet).await?,
        };
        Ok::<_, Problem>((run, Undo::of(&history, run, &fleet, &request).await?))
    };
    let Some((run, undo)) = unless_interrupted(term::with_progress(&fleet, plan)).await.transpose()? else {
        return Ok(interrupted());
    };
    if let Some(code) =
        args.allow.iter().find(|code| run.repairs.iter().all(|repair| repair.code != code.name))
    {
        let reason = format!("run {} has no repair of {}", run.id, code.name);
        return Err(Problem::new(reason, "`kubectl aclctl history` lists what each run has repaired"));
    }

    let consent =
        Consent { yes: args.yes, allow: &args.allow, selection: &request.selection, ui: &term::Terminal };
    let mut ledger = ledger_for(&args.run, Purpose::Undo, Some(run.id.clone()));
    term::show(&render::beyond_undo(&ledger, &undo.audit(&fleet).await?.findings, term::style()));
    let exit =
        if drive(&fleet, &undo, &consent, &mut ledger).await? { exit_of(&ledger) } else { Exit::Interrupted };
    let page = |style| {
        let is_spent = ledger.entries.is_empty() && ledger.report.findings.is_empty();
        let spent = is_spent.then(|| format!("Nothing of run {} is left to undo in this scope.\n", run.id));
        spent.unwrap_or_default() + &render::repair_summary(&ledger, style)
    };
    let exit = output::data(global.output, &render::repairs_json(&ledger), page, exit)?;
    explain_exit(exit, "pass --yes --allow CODE");
    Ok(exit)
}

fn exit_of(ledger: &Ledger) -> Exit {
    let is_over = |status| matches!(status, Status::Undone | Status::Rehearsed | Status::Unneeded);
    let is_settled =
        |finding| ledger.entries.iter().any(|entry| entry.finding.is_same(finding) && is_over(entry.status));
    super::repair::exit_of_entries(ledger).unwrap_or_else(|| {
        if ledger.report.findings.iter().all(is_settled) { Exit::Clean } else { Exit::Findings }
    })
}
