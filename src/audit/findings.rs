//! Where checks write their results for one cluster. They cannot see what the user selected, nor each other's results.

use std::rc::Rc;

use super::{Aim, Check, Code, Finding, State};
use crate::model::{ObjectRef, Problem};

pub struct Findings {
    pub(super) context: String,
    pub(super) records: Vec<Record>,
    origin: Origin,
}

pub(super) struct Record {
    pub origin: Origin,
    pub entry: Entry,
}

#[derive(Clone, Default)]
pub(super) struct Origin {
    pub area: &'static str,
    /// The codes that the result concerns. `None`, outside a check, means all of the area's.
    pub codes: Option<Rc<[&'static Code]>>,
    pub aim: Option<Aim>,
    /// The objects that own its subject, outermost first.
    pub owners: Rc<[ObjectRef]>,
}

pub(super) enum Entry {
    /// An owner exists. It counts as a match for `--subject` even if no check reports on it.
    OwnerSeen,
    Pass(ObjectRef),
    /// What shows that the origin's aim is working, or pending.
    Sight(State, String),
    Finding(Box<Finding>),
    Unchecked(Option<ObjectRef>, Problem),
    /// Listed only if `--only` names one of the codes.
    UncheckedIfNamed(Option<ObjectRef>, Problem),
    Note(Option<ObjectRef>, String),
    OutOfScope(String),
}

impl Findings {
    pub fn new(context: &str) -> Self {
        Self { context: context.to_owned(), records: Vec::new(), origin: Origin::default() }
    }

    /// What follows belongs to this area.
    pub fn begin(&mut self, area: &'static str) {
        self.origin = Origin { area, ..Origin::default() };
    }

    /// Runs `judge` with `owner` as the owner of every subject, so that `--subject` and the ignore file can name it.
    pub fn within<T>(&mut self, owner: &ObjectRef, judge: impl FnOnce(&mut Self) -> T) -> T {
        let owners = self.origin.owners.iter().chain([owner]).cloned().collect();
        self.with(Origin { owners, ..self.origin.clone() }, |out| {
            out.record(Entry::OwnerSeen);
            judge(out)
        })
    }

    /// Runs `judge`, whose results and error concern only these codes.
    pub fn concerning(
        &mut self,
        codes: &[&'static Code],
        judge: impl FnOnce(&mut Self) -> Result<(), Problem>,
    ) {
        self.with(Origin { codes: Some(codes.into()), ..self.origin.clone() }, |out| {
            if let Err(problem) = judge(out) {
                out.unchecked(out.origin.owners.first().cloned(), problem);
            }
        });
    }

    pub fn run<Facts>(&mut self, checks: &[Check<Facts>], facts: &Facts) {
        for check in checks {
            self.with(Origin { aim: check.info.aim, ..self.origin.clone() }, |out| {
                out.concerning(check.info.codes, |out| (check.run)(facts, out));
            });
        }
    }

    pub fn pass(&mut self, subject: &ObjectRef) {
        self.record(Entry::Pass(subject.clone()));
    }

    /// The check's outcome was seen to hold.
    pub fn seen(&mut self, evidence: impl Into<String>) {
        self.record(Entry::Sight(State::Working, evidence.into()));
    }

    /// The check's outcome does not hold yet, in the ordinary course of things.
    pub fn awaits(&mut self, evidence: impl Into<String>) {
        self.record(Entry::Sight(State::Pending, evidence.into()));
    }

    pub fn find(&mut self, finding: Finding) {
        let (context, owner) = (self.context.clone(), self.origin.owners.last().cloned());
        self.record(Entry::Finding(Box::new(Finding { context, owner, ..finding })));
    }

    /// Several checks that fail on one read make one entry.
    pub fn unchecked(&mut self, subject: Option<ObjectRef>, problem: Problem) {
        self.record(Entry::Unchecked(subject, problem));
    }

    /// For a read that is not made, or does not matter, unless the user asks for this check by name.
    pub fn unchecked_if_named(&mut self, problem: Problem) {
        self.record(Entry::UncheckedIfNamed(self.origin.owners.first().cloned(), problem));
    }

    /// Lists the subject as unchecked if the read failed, so that a check can go on to the next.
    pub fn known<T>(&mut self, subject: &ObjectRef, read: Result<T, Problem>) -> Option<T> {
        read.map_err(|problem| self.unchecked(Some(subject.clone()), problem)).ok()
    }

    /// A note never changes the exit code.
    pub fn note(&mut self, message: impl Into<String>) {
        self.record(Entry::Note(None, message.into()));
    }

    pub fn note_about(&mut self, subject: &ObjectRef, message: String) {
        self.record(Entry::Note(Some(subject.clone()), message));
    }

    /// A note on something that the selection matches, but that this tool does not judge.
    pub fn out_of_scope(&mut self, message: String) {
        self.record(Entry::OutOfScope(message));
    }

    fn with<T>(&mut self, origin: Origin, judge: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.origin, origin);
        let result = judge(self);
        self.origin = outer;
        result
    }

    fn record(&mut self, entry: Entry) {
        self.records.push(Record { origin: self.origin.clone(), entry });
    }
}
