//! Helpers for the unit tests.

use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::audit::{ClusterSnapshot, Filter, Finding, Report, Selection, Snapshot, Unchecked};
use crate::model::{Problem, Reading};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(825), failure_persistence: None, ..Config::default() }
}

pub const NONE: [&str; 0] = [];

/// So many seconds before the fixtures were read.
pub fn ago(seconds: u64) -> jiff::Timestamp {
    "2026-01-01T12:00:00Z".parse::<jiff::Timestamp>().unwrap() - std::time::Duration::from_secs(seconds)
}

pub fn found<T>(reading: &mut Reading<T>) -> &mut T {
    let Reading::Found(value) = reading else { panic!("the fixture has no such value") };
    value
}

pub fn judge(cluster: ClusterSnapshot, selection: &Selection) -> Report {
    judge_all(vec![cluster], selection)
}

/// Every fixture also shows that its facts survive being stored, and that `--only` changes none of its findings.
pub fn judge_all(clusters: Vec<ClusterSnapshot>, selection: &Selection) -> Report {
    let stored = serde_json::to_string(&Snapshot::new(Vec::new(), clusters)).unwrap();
    let snapshot = Snapshot::parse(&stored).unwrap();
    let report = crate::audit::judge(&snapshot, selection);
    for finding in &report.findings {
        let only = Selection { only: vec![Filter::Code(finding.code)], ..selection.clone() };
        let alone = crate::audit::judge(&snapshot, &only).findings;
        let is_alike = |other: &Finding| json!(other) == json!(finding);
        assert!(alone.iter().any(is_alike), "--only changes {finding:#?} into {alone:#?}");
    }
    report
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
