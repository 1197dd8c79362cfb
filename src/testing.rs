//! Helpers for the unit tests.

use proptest::test_runner::{Config, RngSeed};

use crate::audit::Finding;
use crate::client::Problem;
use crate::report::{Report, Unchecked};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(825), failure_persistence: None, ..Config::default() }
}

pub const NONE: [&str; 0] = [];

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
