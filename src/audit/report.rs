//! The result of an audit: the results of the checks, filtered by the user's selection.

use serde::Serialize;

use super::{Code, Finding, Outcome, Registry, Selection, Severity, State, Table, judge};
use crate::model::{ObjectRef, Problem, ProblemKind};

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// In the order of their checks, which is the order in which they are repaired.
    pub findings: Vec<Finding>,
    /// The findings for which a listed cause stands in. No report shows them.
    pub parts: Vec<Finding>,
    pub outcomes: Vec<Outcome>,
    pub unchecked: Vec<Unchecked>,
    pub tables: Vec<Table>,
    pub notes: Vec<Note>,
    pub suppressed: Vec<Suppressed>,
    pub contexts: Vec<Context>,
    /// The areas in which something was judged.
    pub covered: Vec<Coverage>,
    /// Empty unless the selection shows them.
    pub passes: Vec<Pass>,
    /// When the clusters were read, if a snapshot says so.
    pub taken_at: Option<jiff::Timestamp>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Context {
    pub name: String,
    pub reached: bool,
    pub passed: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Coverage {
    pub area: &'static str,
    #[serde(skip)]
    pub what: &'static str,
    /// False if `--only` or `--skip` leaves some of its checks out.
    pub whole: bool,
}

/// One check that has found none of these faults in one subject.
#[derive(Clone, Debug, Serialize)]
pub struct Pass {
    pub codes: Vec<&'static Code>,
    pub context: String,
    pub subject: ObjectRef,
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

impl Unchecked {
    /// Whether both are about the same thing, for whatever reason.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.area, &self.context, &self.subject) == (other.area, &other.context, &other.subject)
    }
}

impl Report {
    /// Whether a finding of an earlier audit may still be there, since this one could not read all of its area.
    pub fn may_hide(&self, finding: &Finding) -> bool {
        self.unchecked
            .iter()
            .any(|entry| entry.area == finding.code.area() && entry.context == finding.context)
    }

    /// A report with no clusters. Unlike the default one, it has every table's key.
    pub fn empty(registry: Registry) -> Self {
        let report = Self::default();
        Self { tables: judge::tables(registry, &[], &Selection::default(), &report), ..report }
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

    /// There was nothing to judge, which is not the same as health.
    pub fn is_vacuous(&self) -> bool {
        self.covered.is_empty()
            && self.unchecked.iter().all(|entry| entry.problem.kind == ProblemKind::NothingMatched)
    }

    pub fn has(&self, state: State) -> bool {
        self.outcomes.iter().any(|outcome| outcome.state == state)
    }

    pub fn passed(&self) -> usize {
        self.contexts.iter().map(|context| context.passed).sum()
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}
