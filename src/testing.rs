//! Helpers for the unit tests.

use std::collections::BTreeMap;

use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::areas::ALL;
use crate::audit::{
    AnyArea, Area, ClusterSnapshot, Code, Filter, Finding, Need, Needs, Report, Selection, Snapshot,
    Unchecked,
};
use crate::model::{Hidden, Problem, Quote, Reading, Speaker};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(825), failure_persistence: None, ..Config::default() }
}

/// Each version of Consul for which `tests/recorded/` has this file, with the file's text.
pub fn recorded(name: &str) -> Vec<(String, String)> {
    let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recorded")).unwrap();
    let read = |folder: std::fs::DirEntry| {
        let version = folder.file_name().to_str()?.strip_prefix("consul-")?.to_owned();
        Some((version, std::fs::read_to_string(folder.path().join(name)).ok()?))
    };
    let files: Vec<_> = folders.map(Result::unwrap).filter_map(read).collect();
    assert!(files.len() > 1, "{name} is not recorded for an old and a new Consul");
    files
}

pub const NONE: [&str; 0] = [];

/// The time this many seconds before the fixtures were read.
pub fn ago(seconds: u64) -> jiff::Timestamp {
    "2026-01-01T12:00:00Z".parse::<jiff::Timestamp>().unwrap() - std::time::Duration::from_secs(seconds)
}

pub fn found<T>(reading: &mut Reading<T>) -> &mut T {
    let Reading::Found(value) = reading else { panic!("the fixture has no such value") };
    value
}

/// Puts back the value that a collector leaves where it makes no read.
pub fn forget<T: Default>(needs: &Needs, need: Need, fact: &mut T) {
    if !needs.has(need) {
        *fact = T::default();
    }
}

pub fn cluster<A: Area + Sync>(area: &A, context: &str, facts: A::Facts) -> ClusterSnapshot {
    let mut cluster = ClusterSnapshot::new(ALL, context);
    cluster.insert(area, Box::new(facts));
    cluster
}

impl std::str::FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        ALL.filter(text)
    }
}

pub fn judge(cluster: ClusterSnapshot, selection: &Selection) -> Report {
    judge_all(vec![cluster], selection)
}

/// Every fixture also shows that its facts survive being stored, that its codes and causes need no quoted text, and that
/// `--only` changes none of its findings, though it reads only what the check declares.
pub fn judge_all(clusters: Vec<ClusterSnapshot>, selection: &Selection) -> Report {
    let taken = Snapshot::new(Vec::new(), clusters);
    let stored = Quote::storing_free_text(|| serde_json::to_string(&taken)).unwrap();
    let snapshot = Snapshot::parse(ALL, &stored).unwrap();
    let report = crate::audit::judge(ALL, &snapshot, selection);
    let unquoted = Snapshot::parse(ALL, &serde_json::to_string(&taken).unwrap()).unwrap();
    let verdicts = |report: &Report| {
        (lines(report), report.findings.iter().map(|finding| finding.caused_by.clone()).collect::<Vec<_>>())
    };
    assert_eq!(verdicts(&crate::audit::judge(ALL, &unquoted, selection)), verdicts(&report));
    for finding in &report.findings {
        let mut checks = ALL.areas().flat_map(AnyArea::checks);
        let is_declared = checks.any(|check| {
            check.codes.contains(&finding.code) && finding.subject.kind.is_among(check.subjects)
        });
        assert!(is_declared, "the check of {} does not declare {}", finding.code.name, finding.subject);
    }
    let is_judged = |code: &&Code| stored.contains(&format!("\"{}\":{{", code.area()));
    let mut narrowed = BTreeMap::new();
    for code in
        ALL.codes().filter(is_judged).filter(|_| selection.only.is_empty() && selection.skip.is_empty())
    {
        let only = Selection { only: vec![Filter::Code(code)], ..selection.clone() };
        let alone = crate::audit::judge(ALL, &snapshot, &only);
        let narrow = narrowed
            .entry(Needs::of(ALL, &only))
            .or_insert_with_key(|needs| Snapshot::parse(ALL, &stored).unwrap().narrowed(ALL, needs));
        let of_narrow = crate::audit::judge(ALL, narrow, &only);
        let undeclared = format!("{} does not declare all that it needs", code.name);
        assert_eq!(lines(&of_narrow), lines(&alone), "{undeclared}");
        // A stall of any set has this code, and asking about those must not cost an audit of Consul.
        if code.name != "ordering/rollout-stalled" {
            assert_eq!(verdicts(&of_narrow), verdicts(&alone), "{undeclared}");
        }
        assert_agrees(code, alone, &report);
    }
    report
}

/// Asserts that `--only CODE` gives the full report's findings of that code. It may add parts of other findings, and
/// findings that resume a repair of this code.
fn assert_agrees(code: &Code, mut alone: Report, full: &Report) {
    let is_listed = |finding: &Finding| full.findings.iter().any(|other| json!(other) == json!(finding));
    let is_part = |finding: &Finding| !is_listed(finding) && full.root_cause_of(finding).is_some();
    let is_resumed = |finding: &Finding| is_listed(finding) && finding.resumes.contains(&code);
    alone.findings.retain(|finding| !is_part(finding) && !is_resumed(finding));
    let of_code: Vec<&Finding> = full.findings.iter().filter(|finding| finding.code == code).collect();
    assert_eq!(json!(alone.findings), json!(of_code), "--only {}", code.name);
}

/// One of a report's tables, as in JSON.
pub fn table(report: &Report, key: &str) -> Vec<serde_json::Value> {
    json!(crate::render::audit_json(report))[key].as_array().unwrap().clone()
}

pub fn logged(line: &str) -> Quote {
    Quote::new(Speaker::Log, line, &Hidden::nothing())
}

pub fn problem(reason: &str) -> Problem {
    Problem::new(reason, "a hint")
}

/// Each finding as `severity code subject grade`.
pub fn lines(report: &Report) -> Vec<String> {
    let line = |finding: &Finding| {
        let grade = finding.grade().map_or("none".to_owned(), |grade| grade.to_string());
        format!("{} {} {} {grade}", finding.severity, finding.code.name, finding.subject)
    };
    report.findings.iter().map(line).collect()
}

/// Each unchecked entry as `subject: reason`.
pub fn unchecked_lines(report: &Report) -> Vec<String> {
    let line = |entry: &Unchecked| {
        let subject = entry.subject.as_ref().map_or("cluster".to_owned(), ToString::to_string);
        format!("{subject}: {}", entry.problem.reason)
    };
    report.unchecked.iter().map(line).collect()
}

/// Each outcome as `name state`.
pub fn outcomes(report: &Report) -> Vec<String> {
    report.outcomes.iter().map(|outcome| format!("{} {}", outcome.name.name, outcome.state)).collect()
}
