//! What the user needs to be true, and whether it was seen to be.
//!
//! The checks that observe an aim say what they have seen working. Any finding or failed read of theirs overrules that,
//! and nothing works by default.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Finding, Severity};
use crate::model::ObjectRef;

/// An outcome, apart from any subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct Aim {
    /// Its place in a report.
    #[serde(skip)]
    pub rank: u8,
    /// Scripts depend on it.
    pub name: &'static str,
    /// What one of its subjects is called.
    #[serde(skip)]
    pub noun: &'static str,
}

/// An outcome's state, from the best to the worst.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Working,
    Unseen,
    Pending,
    Failing,
}

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub name: Aim,
    pub context: String,
    pub subject: Option<ObjectRef>,
    pub state: State,
    pub evidence: String,
}

impl Outcome {
    pub fn is_same(&self, other: &Self) -> bool {
        (self.name, &self.context, &self.subject) == (other.name, &other.context, &other.subject)
    }
}

/// What the checks of one cluster have said of each aim and subject.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<(Aim, Option<ObjectRef>), Sights>);

#[derive(Default)]
pub(super) struct Sights {
    all: Vec<(State, String)>,
    /// The ignore file hides a fault of it, so it is not said to work.
    pub has_suppressed: bool,
}

impl Sights {
    pub fn add(&mut self, state: State, evidence: String) {
        self.all.push((state, evidence));
    }

    pub fn add_finding(&mut self, finding: &Finding) {
        match finding.passing {
            Some(passing) => {
                self.add(State::Pending, format!("{}: waiting for {}", finding.subject, passing.awaited));
            }
            None if finding.severity == Severity::Info => {}
            None => self.add(State::Failing, format!("{} of {}", finding.code.name, finding.subject)),
        }
    }
}

impl Tally {
    pub fn of(&mut self, aim: Aim, subject: Option<&ObjectRef>) -> &mut Sights {
        self.0.entry((aim, subject.cloned())).or_default()
    }

    /// The outcomes are sorted by aim, with the worst first.
    pub fn into_outcomes(self, context: &str) -> Vec<Outcome> {
        let outcome = |((name, subject), sights): ((Aim, _), Sights)| {
            let state = sights.all.iter().map(|(state, _)| *state).max()?;
            let mut lines = sights.all.into_iter().filter(|(own, _)| *own == state).map(|(_, line)| line);
            let evidence =
                if state == State::Working { lines.collect::<Vec<_>>().join("; ") } else { lines.next()? };
            let is_known = state != State::Working || !sights.has_suppressed;
            is_known.then(|| Outcome { name, context: context.to_owned(), subject, state, evidence })
        };
        let mut outcomes: Vec<Outcome> = self.0.into_iter().filter_map(outcome).collect();
        outcomes.sort_by_key(|one| (one.name, std::cmp::Reverse(one.state)));
        outcomes
    }
}
