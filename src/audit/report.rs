//! The result of an audit: the results of the checks, filtered by the user's selection.

use serde::Serialize;

use super::{Code, Finding, Registry, Selection, Severity, Table, judge};
use crate::model::{ObjectRef, Problem};

#[derive(Clone, Debug)]
pub struct Report {
    /// In the order of their checks, which is the order in which they are repaired.
    pub findings: Vec<Finding>,
    /// The findings for which a listed cause stands in. No report shows them.
    pub parts: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    pub tables: Vec<Table>,
    pub notes: Vec<Note>,
    pub suppressed: Vec<Suppressed>,
    pub contexts: Vec<Context>,
    /// When the clusters were read, if a snapshot says so.
    pub taken_at: Option<jiff::Timestamp>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Context {
    pub name: String,
    pub reached: bool,
    pub passed: usize,
}

/// A finding, or with no code an unchecked entry, that the ignore file covers.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Suppressed {
    pub area: &'static str,
    pub code: Option<&'static Code>,
    pub context: String,
    pub subject: Option<ObjectRef>,
    pub reason: String,
}

/// Something in scope that could not be judged.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unchecked {
    pub area: &'static str,
    pub context: String,
    pub subject: Option<ObjectRef>,
    #[serde(flatten)]
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Note {
    /// Empty for a note on the whole run.
    pub context: String,
    pub message: String,
}

impl Report {
    /// A report with no clusters.
    pub fn empty(registry: Registry) -> Self {
        let (findings, unchecked, notes, suppressed, contexts) = Default::default();
        let mut report = Self {
            findings,
            parts: Vec::new(),
            unchecked,
            tables: Vec::new(),
            notes,
            suppressed,
            contexts,
            taken_at: None,
        };
        report.tables = judge::tables(registry, &[], &Selection::default(), &report);
        report
    }

    /// The last of the finding's causes that this report lists.
    pub fn root_cause_of(&self, finding: &Finding) -> Option<&Finding> {
        let cause_of = |effect: &Finding| {
            let cause = effect.caused_by.as_ref()?;
            self.findings.iter().find(|other| cause.is(other))
        };
        std::iter::successors(cause_of(finding), |cause| cause_of(cause)).take(self.findings.len()).last()
    }

    /// Several contexts were audited, so each finding must say which.
    pub fn names_contexts(&self) -> bool {
        self.contexts.len() > 1
    }

    pub fn passed(&self) -> usize {
        self.contexts.iter().map(|context| context.passed).sum()
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}
