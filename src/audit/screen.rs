//! Filters the checks' results by `--only`, `--skip`, `-n`, `--subject` and the ignore file.

use std::collections::BTreeSet;

use super::area::AnyArea;
use super::causes::{self, Cause};
use super::findings::{Entry, Origin, Record};
use super::ignore::Rule;
use super::outcome::Tally;
use super::report::{Coverage, Pass};
use super::{
    Code, Context, Finding, Findings, Note, Reach, Registry, Remedy, Report, Selection, State, Suppressed,
    Unchecked,
};
use crate::model::{ObjectRef, Problem, ProblemKind};

/// All that is known of one cluster.
pub(super) struct Audited {
    pub findings: Findings,
    pub was_reached: bool,
    pub notes: Vec<String>,
    /// What is wrong with the scope as a whole.
    pub problem: Option<Problem>,
}

pub(super) fn screen(
    registry: Registry,
    mut clusters: Vec<Audited>,
    selection: &Selection,
    doubts_namespace: bool,
) -> Report {
    let areas: Vec<_> = registry.areas().filter(|area| selection.includes(*area)).collect();
    let filter = ResultFilter { selection, areas: &areas };
    let mut is_absorbed = resolve_causes(&mut clusters, filter).into_iter();
    let (mut report, mut matched, count) = (Report::empty(registry), false, clusters.len());
    for (index, Audited { findings, was_reached, notes, problem }) in clusters.into_iter().enumerate() {
        let context = Context { name: findings.context, reached: was_reached, passed: 0 };
        let mut writer = Writer {
            filter,
            report: &mut report,
            context,
            matched,
            listed: BTreeSet::new(),
            tally: Tally::default(),
        };
        for note in notes {
            writer.note(note);
        }
        for record in findings.records {
            let is_absorbed = matches!(record.entry, Entry::Finding(_)) && is_absorbed.next() == Some(true);
            writer.add(record, is_absorbed);
        }
        // The problem concerns every area, so file it under one that no ignore rule covers.
        let wanted = registry.areas().filter(|area| selection.wants_any(&area.codes())).map(AnyArea::name);
        let is_ignored =
            |area| filter.is_ignored(&Origin { area, ..Origin::default() }, &writer.context.name, None, None);
        let area = wanted
            .min_by_key(|area| (is_ignored(area), areas.last().is_none_or(|last| last.name() != *area)));
        let origin = Origin {
            area: area.or_else(|| registry.areas().map(AnyArea::name).next()).unwrap_or_default(),
            ..Origin::default()
        };
        if let Some(problem) = problem {
            writer.unchecked(&origin, None, problem);
        }
        matched = writer.matched;
        if !matched && index + 1 == count {
            writer.nothing_matched(origin.area, doubts_namespace);
        }
        let Writer { context, tally, .. } = writer;
        report.outcomes.extend(tally.into_outcomes(&context.name));
        report.contexts.push(context);
    }
    report.covered.sort_by_key(|covered| areas.iter().position(|area| area.name() == covered.area));
    report
}

/// Sets each finding's `caused_by`. Returns, in order, whether each is left out as a part of its cause.
fn resolve_causes(clusters: &mut [Audited], filter: ResultFilter<'_>) -> Vec<bool> {
    let records = clusters.iter_mut().flat_map(|cluster| &mut cluster.findings.records);
    let (origins, mut findings): (Vec<&Origin>, Vec<&mut Finding>) = records
        .filter_map(|Record { origin, entry }| match entry {
            Entry::Finding(finding) => Some((&*origin, finding.as_mut())),
            _ => None,
        })
        .unzip();
    let mut links = causes::link(&mut findings);
    let ignored_parts = origins.iter().zip(&findings).zip(&links).filter_map(|((origin, finding), link)| {
        link.filter(|link| link.is_part && filter.ignores_finding(origin, finding))
    });
    // What the ignore file covers is never repaired, not even as a part of something else.
    for cause in ignored_parts.map(|link| link.cause).collect::<Vec<_>>() {
        if let Some(whole) =
            findings.get_mut(cause).filter(|whole| whole.repair.as_ref().is_some_and(Remedy::covers_parts))
        {
            whole.repair = Some(Remedy::manual(
                "repair its parts one by one, since the ignore file covers some of them",
            ));
            links
                .iter_mut()
                .flatten()
                .filter(|link| link.cause == cause)
                .for_each(|link| link.is_part = false);
        }
    }
    let is_selected: Vec<bool> =
        origins.iter().zip(&findings).map(|(origin, finding)| filter.selects(origin, finding)).collect();
    let link_of = |place: usize| links.get(place).copied().flatten();
    let chain_of = |place| std::iter::successors(link_of(place), |link| link_of(link.cause));
    let is_absorbed = |place| {
        chain_of(place).take_while(|link| link.is_part).any(|link| is_selected.get(link.cause) == Some(&true))
    };
    let listed_cause = |place| {
        // Name a part as the cause only if it is listed. Otherwise name the finding that it is part of, as a full
        // report does.
        let is_named = |cause| {
            link_of(cause).is_none_or(|link| !link.is_part)
                || (is_selected.get(cause) == Some(&true) && !is_absorbed(cause))
        };
        findings.get(chain_of(place).find(|link| is_named(link.cause))?.cause).map(|cause| Cause::of(cause))
    };
    let causes: Vec<Option<Cause>> = (0..findings.len()).map(listed_cause).collect();
    findings.iter_mut().zip(causes).for_each(|(finding, cause)| finding.caused_by = cause);
    (0..links.len()).map(is_absorbed).collect()
}

/// The selection, as it applies to what checks have recorded.
#[derive(Clone, Copy)]
struct ResultFilter<'a> {
    selection: &'a Selection,
    areas: &'a [&'static dyn AnyArea],
}

impl<'a> ResultFilter<'a> {
    /// Whether its area and its namespace are selected.
    fn admits(self, origin: &Origin) -> bool {
        let in_namespace = |owner: &ObjectRef| {
            self.selection.namespace.is_none()
                || owner.namespace.is_none()
                || self.selection.namespace == owner.namespace
        };
        self.areas.iter().any(|area| {
            area.name() == origin.area
                && (area.reach() != Reach::Namespaced
                    || origin.owners.is_empty()
                    || origin.owners.iter().any(in_namespace))
        })
    }

    fn wants(self, origin: &Origin) -> bool {
        self.admits(origin) && origin.codes.as_ref().is_none_or(|codes| self.selection.wants_any(codes))
    }

    fn covers<'o>(self, origin: &'o Origin, subjects: impl IntoIterator<Item = &'o ObjectRef>) -> bool {
        subjects
            .into_iter()
            .chain(origin.owners.iter())
            .any(|object| self.selection.subject.as_ref().is_none_or(|chosen| chosen.matches(object)))
    }

    fn covers_finding(self, origin: &Origin, finding: &Finding) -> bool {
        self.covers(origin, finding.also_about.iter().chain([&finding.subject]))
    }

    fn selects(self, origin: &Origin, finding: &Finding) -> bool {
        self.admits(origin) && self.covers_finding(origin, finding) && self.selection.wants_finding(finding)
    }

    fn is_ignored(
        self,
        origin: &Origin,
        context: &str,
        code: Option<&Code>,
        subject: Option<&ObjectRef>,
    ) -> bool {
        self.rule_for(origin, context, code, subject).is_some_and(|rule| rule.expired.is_none())
    }

    fn ignores_finding(self, origin: &Origin, finding: &Finding) -> bool {
        self.is_ignored(origin, &finding.context, Some(finding.code), Some(&finding.subject))
    }

    /// The matching rule, preferring one that has not expired. A rule for an owner also covers what it owns.
    fn rule_for(
        self,
        origin: &Origin,
        context: &str,
        code: Option<&Code>,
        subject: Option<&ObjectRef>,
    ) -> Option<&'a Rule> {
        let subjects = [subject, subject.and(origin.owners.first())];
        let rules = self.selection.ignored.iter();
        let rules = rules
            .filter(|rule| subjects.iter().any(|subject| rule.covers(origin.area, code, context, *subject)));
        rules.min_by_key(|rule| rule.expired.is_some())
    }
}

/// Adds one cluster's part to a report.
struct Writer<'a> {
    filter: ResultFilter<'a>,
    report: &'a mut Report,
    context: Context,
    /// Whether the selection has matched anything.
    matched: bool,
    listed: BTreeSet<DedupKey>,
    tally: Tally,
}

/// Several checks may say the same, and it counts once.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum DedupKey {
    Unchecked(&'static str, Option<ObjectRef>, String, String),
    Note(String),
    Suppressed(&'static str, Option<&'static str>, Option<ObjectRef>),
}

impl Writer<'_> {
    fn add(&mut self, Record { origin, entry }: Record, is_absorbed: bool) {
        let filter = self.filter;
        self.observe(&origin, &entry);
        let is_named =
            || origin.codes.iter().flat_map(|codes| codes.iter()).any(|code| filter.selection.names(code));
        match entry {
            Entry::Finding(finding) => {
                if filter.wants(&origin) && filter.covers_finding(&origin, &finding) {
                    self.cover(&origin);
                }
                let is_selected = filter.selects(&origin, &finding);
                if is_selected && !is_absorbed {
                    self.find(&origin, *finding);
                } else if is_selected && !filter.ignores_finding(&origin, &finding) {
                    self.report.parts.push(*finding);
                }
            }
            _ if !filter.wants(&origin) => {}
            Entry::OwnerSeen => self.matched |= filter.covers(&origin, []),
            Entry::Pass(subject) if filter.covers(&origin, [&subject]) => {
                self.cover(&origin);
                self.context.passed += 1;
                if filter.selection.shows_passed {
                    let codes = origin.codes.iter().flat_map(|codes| codes.iter().copied());
                    let codes = codes.filter(|code| filter.selection.wants(code)).collect();
                    self.report.passes.push(Pass { codes, context: self.context.name.clone(), subject });
                }
            }
            Entry::Unchecked(subject, problem) => self.unchecked(&origin, subject, problem),
            Entry::UncheckedIfNamed(subject, problem) if is_named() => {
                self.unchecked(&origin, subject, problem);
            }
            Entry::Note(subject, message)
                if subject.as_ref().is_none_or(|subject| filter.covers(&origin, [subject])) =>
            {
                self.note(message);
            }
            Entry::OutOfScope(message) => {
                self.matched |= filter.selection.subject.is_none();
                self.note(message);
            }
            Entry::Pass(_) | Entry::Sight(..) | Entry::UncheckedIfNamed(..) | Entry::Note(..) => {}
        }
    }

    /// A finding counts against its outcome even if it is only listed as a part of its cause.
    fn observe(&mut self, origin: &Origin, entry: &Entry) {
        let (filter, context) = (self.filter, &self.context.name);
        let Some(aim) = origin.aim.filter(|_| filter.wants(origin)) else { return };
        let sights = self.tally.of(aim, origin.owners.last());
        let is_chosen = filter.selection.subject.is_none() || filter.covers(origin, []);
        match entry {
            Entry::Sight(state, evidence) if is_chosen => sights.add(*state, evidence.clone()),
            Entry::Finding(finding)
                if filter.selects(origin, finding) && !filter.ignores_finding(origin, finding) =>
            {
                sights.add_finding(finding);
            }
            Entry::Unchecked(subject, problem)
                if is_chosen && !filter.is_ignored(origin, context, None, subject.as_ref()) =>
            {
                sights.add(State::Unseen, problem.reason.clone());
            }
            Entry::Finding(_) | Entry::Unchecked(..) => sights.has_suppressed = true,
            _ => {}
        }
    }

    /// Something of this origin's area has been judged.
    fn cover(&mut self, origin: &Origin) {
        self.matched = true;
        let is_new = self.report.covered.iter().all(|covered| covered.area != origin.area);
        let area = self.filter.areas.iter().find(|area| is_new && area.name() == origin.area);
        self.report.covered.extend(area.map(|area| Coverage {
            area: area.name(),
            what: area.covers(),
            whole: area.codes().iter().all(|code| self.filter.selection.wants(code)),
        }));
    }

    fn find(&mut self, origin: &Origin, mut finding: Finding) {
        self.cover(origin);
        if !self.suppresses(origin, Some(finding.code), Some(&finding.subject)) {
            for command in finding.repair.iter_mut().flat_map(|remedy| &mut remedy.commands) {
                *command = self.filter.selection.route.with_context(command.clone(), &self.context.name);
            }
            self.report.findings.push(finding);
        }
    }

    fn unchecked(&mut self, origin: &Origin, subject: Option<ObjectRef>, problem: Problem) {
        if subject.as_ref().is_none_or(|subject| self.filter.covers(origin, [subject])) {
            self.matched = true;
            if !self.suppresses(origin, None, subject.as_ref()) {
                self.list_unchecked(origin.area, subject, problem);
            }
        }
    }

    fn list_unchecked(&mut self, area: &'static str, subject: Option<ObjectRef>, problem: Problem) {
        let key = DedupKey::Unchecked(area, subject.clone(), problem.reason.clone(), problem.hint.clone());
        if self.listed.insert(key) {
            let context = self.context.name.clone();
            self.report.unchecked.push(Unchecked { area, context, subject, problem });
        }
    }

    fn note(&mut self, message: String) {
        if self.listed.insert(DedupKey::Note(message.clone())) {
            self.report.notes.push(Note { context: self.context.name.clone(), message });
        }
    }

    /// Reports that the selection matched nothing in any cluster. The ignore file cannot hide that.
    fn nothing_matched(&mut self, area: &'static str, doubts_namespace: bool) {
        let selection = self.filter.selection;
        let flags = [
            ("--subject", selection.subject.is_some()),
            ("--only", !selection.only.is_empty()),
            ("-n", doubts_namespace),
        ];
        if let Some((flag, _)) = flags.into_iter().find(|(_, is_given)| *is_given) {
            let problem = Problem::new(
                format!("{flag} matched nothing in this scope"),
                "check it, and the other flags of the scope",
            )
            .of_kind(ProblemKind::NothingMatched);
            self.list_unchecked(area, None, problem);
        } else if !selection.skip.is_empty() {
            self.note("Nothing was checked: --skip leaves out all that applies in this scope.".to_owned());
        }
    }

    /// Whether the ignore file covers it. Counts it if so, and adds a note if the rule has expired.
    fn suppresses(
        &mut self,
        origin: &Origin,
        code: Option<&'static Code>,
        subject: Option<&ObjectRef>,
    ) -> bool {
        let Some(rule) = self.filter.rule_for(origin, &self.context.name, code, subject) else {
            return false;
        };
        if let Some(day) = rule.expired {
            self.note(format!("The ignore file's entry for {} ended on {day}: {}", rule.what, rule.reason));
            return false;
        }
        let (area, context, reason) = (origin.area, self.context.name.clone(), rule.reason.clone());
        if self.listed.insert(DedupKey::Suppressed(area, code.map(|code| code.name), subject.cloned())) {
            let subject = subject.cloned();
            self.report.suppressed.push(Suppressed { area, code, context, subject, reason });
        }
        true
    }
}
