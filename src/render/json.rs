//! `-o json`. Fields may be added, never renamed or removed.

use serde::Serialize;

use crate::audit::{
    Code, Context, Coverage, Finding, Grade, Note, Outcome, Pass, Report, Severity, Suppressed, Table,
    Unchecked,
};
use crate::model::ObjectRef;
use crate::record::{RecordedRun, Recorder, RunId};
use crate::repair::{Ledger, RepairEntry, Status};
use crate::writes::Step;

const SCHEMA_VERSION: u32 = 1;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditDocument<'a> {
    schema_version: u32,
    findings: &'a [Finding],
    unchecked: &'a [Unchecked],
    outcomes: &'a [Outcome],
    #[serde(flatten, serialize_with = "by_key")]
    tables: &'a [Table],
    notes: &'a [Note],
    suppressed: &'a [Suppressed],
    contexts: &'a [Context],
    covered: &'a [Coverage],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    passed: &'a [Pass],
    summary: Summary,
}

fn by_key<S: serde::Serializer>(tables: &[Table], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(tables.iter().map(|table| (table.key, table.rows.as_ref())))
}

#[derive(Serialize)]
struct Summary {
    error: usize,
    warning: usize,
    info: usize,
    suppressed: usize,
    unchecked: usize,
    passed: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RepairDocument<'a> {
    schema_version: u32,
    dry_run: bool,
    /// The run's ID, if it is on record.
    record: Option<&'a RunId>,
    repairs: Vec<Repair<'a>>,
    report: AuditDocument<'a>,
}

#[derive(Serialize)]
struct Repair<'a> {
    code: &'a Code,
    context: &'a str,
    subject: &'a ObjectRef,
    grade: Option<Grade>,
    status: Status,
    detail: Vec<String>,
    steps: Vec<Step>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryDocument<'a> {
    schema_version: u32,
    runs: &'a [&'a RecordedRun],
}

pub fn history<'a>(runs: &'a [&'a RecordedRun]) -> HistoryDocument<'a> {
    HistoryDocument { schema_version: SCHEMA_VERSION, runs }
}

pub fn audit(report: &Report) -> AuditDocument<'_> {
    AuditDocument {
        schema_version: SCHEMA_VERSION,
        findings: &report.findings,
        unchecked: &report.unchecked,
        outcomes: &report.outcomes,
        tables: &report.tables,
        notes: &report.notes,
        suppressed: &report.suppressed,
        contexts: &report.contexts,
        covered: &report.covered,
        passed: &report.passes,
        summary: Summary {
            error: report.count(Severity::Error),
            warning: report.count(Severity::Warning),
            info: report.count(Severity::Info),
            suppressed: report.suppressed.len(),
            unchecked: report.unchecked.len(),
            passed: report.passed(),
        },
    }
}

pub fn repairs(ledger: &Ledger) -> RepairDocument<'_> {
    RepairDocument {
        schema_version: SCHEMA_VERSION,
        dry_run: ledger.dry_run,
        record: ledger.recorder.as_deref().and_then(Recorder::id),
        repairs: ledger.entries.iter().map(repair).collect(),
        report: audit(&ledger.report),
    }
}

fn repair(entry: &RepairEntry) -> Repair<'_> {
    Repair {
        code: entry.finding.code,
        context: &entry.finding.context,
        subject: &entry.finding.subject,
        grade: entry.finding.grade(),
        status: entry.status,
        detail: entry.detail.iter().map(ToString::to_string).collect(),
        steps: if entry.status == Status::Rehearsed { entry.planned.list() } else { entry.applied.list() },
    }
}
