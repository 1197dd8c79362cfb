//! Where checks write their results for one cluster. It keeps only what the user asked about.

use std::collections::BTreeSet;

use super::{Area, Check, Code, Context, Finding, Note, Report, Selection, Severity, Suppressed, Unchecked};
use crate::areas::acl::table::ConsulOverview;
use crate::areas::ordering::table::WorkloadRow;
use crate::areas::peering::table::PeeringRow;
use crate::model::{ObjectRef, Problem};

pub struct Findings<'a> {
    report: &'a mut Report,
    context: &'a str,
    pub selection: &'a Selection,
    area: Area,
    /// The object that stands for all subjects of the running checks.
    owner: Option<ObjectRef>,
    /// Whether the selection has met anything.
    matched: bool,
    /// Several checks may say the same, and it counts once.
    told: BTreeSet<Told>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Told {
    Unchecked(Area, Option<ObjectRef>, Problem),
    Note(String),
    Suppressed(Area, Option<&'static str>, Option<ObjectRef>),
}

impl<'a> Findings<'a> {
    pub(super) fn new(
        report: &'a mut Report,
        context: &'a str,
        reached: bool,
        selection: &'a Selection,
    ) -> Self {
        report.contexts.push(Context { name: context.to_owned(), reached, passed: 0 });
        Self {
            report,
            context,
            selection,
            area: Area::Acl,
            owner: None,
            matched: false,
            told: BTreeSet::new(),
        }
    }

    /// What follows belongs to this area and, if there is one, to this owner.
    pub fn enter(&mut self, area: Area, owner: Option<ObjectRef>) {
        self.matched |= owner.as_ref().is_some_and(|owner| self.is_chosen(owner));
        (self.area, self.owner) = (area, owner);
    }

    pub fn run<Facts>(&mut self, checks: &[Check<Facts>], facts: &Facts) {
        for check in checks {
            if self.selection.wants_any(check.codes)
                && let Err(problem) = (check.run)(facts, self)
            {
                self.unchecked(self.owner.clone(), problem);
            }
        }
    }

    /// Whether such a finding would be shown. One finding may stand in for another only if it is.
    pub fn shows(&self, code: &Code, subject: &ObjectRef) -> bool {
        self.selection.wants(code) && self.covers(subject)
    }

    pub fn covers(&self, subject: &ObjectRef) -> bool {
        self.is_chosen(subject) || self.owner.as_ref().is_some_and(|owner| self.is_chosen(owner))
    }

    pub fn pass(&mut self, subject: &ObjectRef) {
        if self.covers(subject) {
            self.matched = true;
            self.report.contexts.last_mut().into_iter().for_each(|context| context.passed += 1);
        }
    }

    pub fn find(&mut self, mut finding: Finding) {
        let is_covered =
            [&finding.subject].into_iter().chain(&finding.also_about).any(|object| self.covers(object));
        self.matched |= is_covered;
        if is_covered
            && self.selection.wants(finding.code)
            && !self.suppresses(Some(finding.code), Some(&finding.subject))
        {
            for command in finding.repair.iter_mut().flat_map(|remedy| &mut remedy.commands) {
                *command = self.selection.route.aim(command, self.context);
            }
            self.report.findings.push(Finding { context: self.context.to_owned(), ..finding });
        }
    }

    /// Several checks that fail on one read make one entry.
    pub fn unchecked(&mut self, subject: Option<ObjectRef>, problem: Problem) {
        if subject.as_ref().is_some_and(|subject| !self.covers(subject)) {
            return;
        }
        self.matched = true;
        if !self.suppresses(None, subject.as_ref()) {
            self.list_unchecked(subject, problem);
        }
    }

    /// Lists the subject as unchecked if the read failed, so that a check can go on to the next.
    pub fn known<T>(&mut self, subject: &ObjectRef, read: Result<T, Problem>) -> Option<T> {
        read.map_err(|problem| self.unchecked(Some(subject.clone()), problem)).ok()
    }

    fn list_unchecked(&mut self, subject: Option<ObjectRef>, problem: Problem) {
        if self.told.insert(Told::Unchecked(self.area, subject.clone(), problem.clone())) {
            self.report.unchecked.push(Unchecked {
                area: self.area,
                context: self.context.to_owned(),
                subject,
                problem,
            });
        }
    }

    /// For what lies outside the scope. It never changes the exit code.
    pub fn note(&mut self, message: impl Into<String>) {
        let note = Note { context: self.context.to_owned(), message: message.into() };
        if self.told.insert(Told::Note(note.message.clone())) {
            self.report.notes.push(note);
        }
    }

    /// A note on something that the selection has met, but that is not this tool's to judge.
    pub fn out_of_scope(&mut self, message: String) {
        self.matched |= self.selection.subject.is_none();
        self.note(message);
    }

    pub fn peering(&mut self, row: PeeringRow) {
        self.report.peerings.push(row);
    }

    /// Runs the checks, and shows the row if they have found more than `info`, or what was asked for by name.
    pub fn run_with_row<Facts>(
        &mut self,
        checks: &[Check<Facts>],
        facts: &Facts,
        row: fn(&Facts) -> WorkloadRow,
    ) {
        let before = self.report.findings.len();
        self.run(checks, facts);
        let mut found = self.report.findings.iter().skip(before);
        if found.any(|finding| finding.severity > Severity::Info || self.selection.names(finding.code)) {
            self.report.workloads.push(WorkloadRow { context: self.context.to_owned(), ..row(facts) });
        }
    }

    pub fn overview(&mut self, overview: ConsulOverview) {
        self.report.installations.push(ConsulOverview { context: self.context.to_owned(), ..overview });
    }

    /// Records a problem with the whole cluster, and says whether the selection has met anything in it.
    pub(super) fn record(&mut self, problem: Option<&Problem>) -> bool {
        // It concerns every area, so a rule for one of them must not hide it.
        let wanted = [self.area].into_iter().chain(Area::ALL).filter(|area| self.selection.wants_area(*area));
        let wanted = wanted.min_by_key(|area| self.is_ignored(*area, None, None));
        self.area = wanted.unwrap_or(self.area);
        if let Some(problem) = problem {
            self.unchecked(None, problem.clone());
        }
        self.matched
    }

    /// The selection has met nothing in any cluster. No ignore file hides that.
    pub(super) fn nothing_matched(&mut self, doubts_namespace: bool) {
        let selection = self.selection;
        let flags = [
            ("--subject", selection.subject.is_some()),
            ("--only", !selection.only.is_empty()),
            ("-n", doubts_namespace),
        ];
        if let Some((flag, _)) = flags.into_iter().find(|(_, is_given)| *is_given) {
            let problem = Problem::new(
                format!("{flag} matched nothing in this scope"),
                "check it, and the other flags of the scope",
            );
            self.list_unchecked(None, problem);
        } else if !selection.skip.is_empty() {
            self.note("Nothing was checked: --skip leaves out all that applies in this scope.");
        }
    }

    /// Whether the ignore file covers it.
    pub fn is_ignored(&self, area: Area, code: Option<&Code>, subject: Option<&ObjectRef>) -> bool {
        self.rule_for(area, code, subject).is_some_and(|rule| rule.expired.is_none())
    }

    /// One that is in force comes first. As for `--subject`, an owner stands for what it owns.
    fn rule_for(
        &self,
        area: Area,
        code: Option<&Code>,
        subject: Option<&ObjectRef>,
    ) -> Option<&'a super::ignore::Rule> {
        let subjects = [subject, subject.and(self.owner.as_ref())];
        let rules = self.selection.ignored.iter();
        let rules = rules
            .filter(|rule| subjects.iter().any(|subject| rule.covers(area, code, self.context, *subject)));
        rules.min_by_key(|rule| rule.expired.is_some())
    }

    /// Counts it if the ignore file covers it, and says so if that was only until lately.
    fn suppresses(&mut self, code: Option<&'static Code>, subject: Option<&ObjectRef>) -> bool {
        let Some(rule) = self.rule_for(self.area, code, subject) else { return false };
        if let Some(day) = rule.expired {
            self.note(format!("The ignore file's entry for {} ended on {day}: {}", rule.what(), rule.reason));
            return false;
        }
        let (context, reason) = (self.context.to_owned(), rule.reason.clone());
        let entry = Suppressed { area: self.area, code, context, subject: subject.cloned(), reason };
        if self.told.insert(Told::Suppressed(self.area, code.map(|code| code.name), subject.cloned())) {
            self.report.suppressed.push(entry);
        }
        true
    }

    fn is_chosen(&self, object: &ObjectRef) -> bool {
        self.selection.subject.as_ref().is_none_or(|subject| subject.matches(object))
    }
}
