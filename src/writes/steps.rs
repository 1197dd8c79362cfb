//! What a repair has done, or would do.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde::Serialize;

use crate::client::Cluster;
use crate::model::{Change, Command, ObjectVersion, Status};
use crate::record::{ChangeOutcome, RepairRecorder};

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub verb: &'static str,
    pub target: String,
    /// Lines that start with `+` or `-`. A secret is a placeholder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<Command>,
    /// Why a rehearsal could not try this step in full.
    #[serde(rename = "notRehearsed", skip_serializing_if = "Option::is_none")]
    pub not_rehearsed: Option<String>,
    /// False for a step that failed or was cut short. Such a write may have landed all the same.
    pub done: bool,
    /// What it writes. The other fields of such a step are made from this.
    #[serde(skip)]
    pub change: Option<Change>,
}

impl Step {
    /// A step that changes nothing.
    pub(super) fn new(verb: &'static str, target: impl Into<String>) -> Self {
        Self {
            verb,
            target: target.into(),
            diff: Vec::new(),
            undo: None,
            not_rehearsed: None,
            done: false,
            change: None,
        }
    }

    /// Its verb and its target.
    pub fn title(&self) -> String {
        format!("{} {}", self.verb, self.target)
    }

    pub fn writes(&self) -> bool {
        self.change.is_some()
    }
}

/// The steps so far. The ledger shares them, so that they outlive a run that is interrupted.
#[derive(Clone, Default)]
pub struct Steps {
    list: Rc<RefCell<Vec<Step>>>,
    /// `None` in a rehearsal.
    record: Option<Rc<RepairRecorder>>,
    /// No step may be undone, not even a later one.
    is_final: Rc<Cell<bool>>,
}

impl Steps {
    /// Steps whose changes also go into a record.
    pub fn recorded(record: Option<RepairRecorder>) -> Self {
        Self { record: record.map(Rc::new), ..Self::default() }
    }

    pub fn list(&self) -> Vec<Step> {
        self.list.borrow().clone()
    }

    pub fn any_write(&self) -> bool {
        self.list.borrow().iter().any(Step::writes)
    }

    pub fn changes(&self) -> Vec<Change> {
        self.list.borrow().iter().filter_map(|step| step.change.clone()).collect()
    }

    /// Whether `undo` could take back any of them.
    pub fn can_be_undone(&self) -> bool {
        self.record.as_ref().is_some_and(|record| !record.is_final())
            && self.changes().iter().any(|change| change.why_final().is_none())
    }

    pub fn record_status(&self, status: Status) {
        self.record.iter().for_each(|record| record.status(status));
    }

    pub(super) fn begin(&self, step: Step) -> usize {
        let mut steps = self.list.borrow_mut();
        steps.push(step);
        steps.len() - 1
    }

    /// Begins a step whose change is about to be sent to this cluster.
    pub(super) async fn begin_write(&self, cluster: &Cluster, step: Step, change: Change) -> usize {
        if let Some(record) = &self.record {
            record.enter(cluster, change.object()).await;
            record.announce(self.list.borrow().len(), &cluster.context, cluster.kube.clock().now(), &change);
        }
        self.begin(Step { change: Some(change), undo: step.undo.filter(|_| !self.is_final.get()), ..step })
    }

    pub(super) fn finish(&self, index: usize) {
        if let Some(step) = self.list.borrow_mut().get_mut(index) {
            step.done = true;
            self.record
                .iter()
                .filter(|_| step.writes())
                .for_each(|record| record.outcome(index, ChangeOutcome::Done));
        }
    }

    pub(super) fn mark_last_not_rehearsed(&self, why: Option<String>) {
        if let Some(step) = self.list.borrow_mut().last_mut() {
            step.not_rehearsed = why;
        }
    }

    pub(super) fn note_version_of_last(&self, version: Option<ObjectVersion>) {
        if let Some((record, version)) = self.record.as_ref().zip(version) {
            record.version(self.last(), version);
        }
    }

    pub(super) fn forget_undo(&self) {
        self.is_final.set(true);
        self.list.borrow_mut().iter_mut().for_each(|step| step.undo = None);
        self.record.iter().for_each(|record| record.make_final());
    }

    /// Takes back a write that certainly did not land, and will be tried anew.
    pub(super) fn retract_last(&self) {
        self.record.iter().for_each(|record| record.outcome(self.last(), ChangeOutcome::NotMade));
        self.list.borrow_mut().pop();
    }

    /// For a write whose reply was lost, once a read has shown that it landed.
    pub(super) fn confirm_last(&self) {
        self.finish(self.last());
    }

    fn last(&self) -> usize {
        self.list.borrow().len().saturating_sub(1)
    }
}

/// A line of a repair's outcome.
#[derive(Clone)]
pub struct Detail {
    pub text: String,
    /// A command or flags, shown on a line of its own so that it can be copied.
    pub command: Option<String>,
}

impl From<String> for Detail {
    fn from(text: String) -> Self {
        Self { text, command: None }
    }
}

impl std::fmt::Display for Detail {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)?;
        self.command.iter().try_for_each(|command| write!(f, ": {command}"))
    }
}
