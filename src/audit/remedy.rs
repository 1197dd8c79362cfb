//! What to do about a finding.

use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;

use super::causes::Cause;
use super::{Prerequisite, Site};
use crate::model::{Command, Grade};
use crate::writes::Repair;

/// The grade follows from the constructor, so a safe remedy always has an action and a manual one never does.
#[derive(Clone, Debug)]
pub struct Remedy {
    pub summary: String,
    /// What the user should know before agreeing.
    pub costs: Vec<String>,
    /// What the user must do, in order.
    pub steps: Vec<String>,
    /// For the user to run.
    pub commands: Vec<Command>,
    kind: RemedyKind,
    delay: Option<Delay>,
    prerequisites: Vec<(Prerequisite, Site)>,
}

#[derive(Clone, Debug)]
enum RemedyKind {
    Manual,
    /// The state may pass by itself.
    Wait,
    Automatic {
        action: Rc<dyn Repair>,
        is_opt_in: bool,
        covers_parts: bool,
    },
    /// It needs something that the finding `by` takes away.
    HeldBack {
        by: Cause,
        remedy: Box<Remedy>,
    },
}

/// Something that may end by itself, and that `repair` waits for before it plans.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hold {
    /// Completes "Waiting for …".
    pub what: &'static str,
    pub limit: Duration,
}

/// A hold, by the grade of the repair that may be possible once it ends.
#[derive(Clone, Copy, Debug)]
enum Delay {
    ForSafe(Hold),
    ForOptIn(Hold),
}

impl Remedy {
    pub fn manual(summary: impl Into<String>) -> Self {
        let (costs, steps, commands, prerequisites) = Default::default();
        Self {
            summary: summary.into(),
            costs,
            steps,
            commands,
            kind: RemedyKind::Manual,
            delay: None,
            prerequisites,
        }
    }

    pub(super) fn wait(summary: String) -> Self {
        Self { kind: RemedyKind::Wait, ..Self::manual(summary) }
    }

    pub fn safe(summary: impl Into<String>, action: impl Repair + 'static) -> Self {
        Self {
            kind: RemedyKind::Automatic { action: Rc::new(action), is_opt_in: false, covers_parts: false },
            ..Self::manual(summary)
        }
    }

    pub fn opt_in(
        summary: impl Into<String>,
        action: impl Repair + 'static,
        cost: impl Into<String>,
    ) -> Self {
        Self::safe(summary, action).costing(cost)
    }

    /// Any cost makes an automatic repair opt-in.
    pub fn costing(mut self, cost: impl Into<String>) -> Self {
        if let RemedyKind::Automatic { is_opt_in, .. } = &mut self.kind {
            *is_opt_in = true;
        }
        self.costs.push(cost.into());
        self
    }

    /// The action also repairs the findings that are parts of this one.
    pub fn covering_parts(mut self) -> Self {
        if let RemedyKind::Automatic { covers_parts, .. } = &mut self.kind {
            *covers_parts = true;
        }
        self
    }

    pub fn steps(mut self, steps: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.steps.extend(steps.into_iter().map(Into::into));
        self
    }

    pub fn command(self, command: Command) -> Self {
        self.commands([command])
    }

    pub fn commands(mut self, commands: impl IntoIterator<Item = Command>) -> Self {
        self.commands.extend(commands);
        self
    }

    /// Holds the repair back if a finding takes this prerequisite away. The first one that is missing is reported.
    pub fn needs(mut self, prerequisite: Prerequisite, of: impl Into<Site>) -> Self {
        self.prerequisites.push((prerequisite, of.into()));
        self
    }

    /// Once the hold ends, the fault may be gone or have a safe repair.
    pub fn after(self, hold: Hold) -> Self {
        Self { delay: Some(Delay::ForSafe(hold)), ..self }
    }

    /// Once the hold ends, the fault may have an opt-in repair.
    pub fn opt_in_after(self, hold: Hold) -> Self {
        Self { delay: Some(Delay::ForOptIn(hold)), ..self }
    }

    pub fn grade(&self) -> Grade {
        match self.kind {
            RemedyKind::Automatic { is_opt_in: false, .. } => Grade::Safe,
            RemedyKind::Automatic { .. } => Grade::OptIn,
            RemedyKind::Manual | RemedyKind::Wait | RemedyKind::HeldBack { .. } => Grade::Manual,
        }
    }

    pub fn is_only_to_wait(&self) -> bool {
        matches!(self.kind, RemedyKind::Wait)
    }

    pub fn action(&self) -> Option<&Rc<dyn Repair>> {
        let RemedyKind::Automatic { action, .. } = &self.kind else { return None };
        Some(action)
    }

    /// The finding that must be repaired first, and what this remedy would then be.
    pub fn held_back(&self) -> Option<(&Cause, &Self)> {
        let RemedyKind::HeldBack { by, remedy } = &self.kind else { return None };
        Some((by, remedy))
    }

    pub fn safe_hold(&self) -> Option<Hold> {
        let Delay::ForSafe(hold) = self.delay? else { return None };
        Some(hold)
    }

    pub fn opt_in_hold(&self) -> Option<Hold> {
        let Delay::ForOptIn(hold) = self.delay? else { return None };
        Some(hold)
    }

    pub fn hold(&self) -> Option<Hold> {
        self.safe_hold().or(self.opt_in_hold())
    }

    pub(super) fn prerequisites(&self) -> &[(Prerequisite, Site)] {
        &self.prerequisites
    }

    pub(super) fn covers_parts(&self) -> bool {
        matches!(self.kind, RemedyKind::Automatic { covers_parts: true, .. })
    }

    pub(super) fn hold_back(self, by: Cause, advice: String) -> Self {
        Self {
            delay: self.delay,
            kind: RemedyKind::HeldBack { by, remedy: Box::new(self) },
            ..Self::manual(advice)
        }
    }
}

impl Serialize for Remedy {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            grade: Grade,
            summary: &'a str,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            costs: &'a [String],
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            steps: &'a [String],
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            commands: &'a [Command],
        }
        let Self { summary, costs, steps, commands, .. } = self;
        Shown { grade: self.grade(), summary, costs, steps, commands }.serialize(serializer)
    }
}
