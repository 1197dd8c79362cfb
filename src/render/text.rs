//! An audit, for people.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use console::Color;

use super::effects::Folding;
use super::outcomes;
use super::page::{INDENT, Page, Style};
use crate::audit::{Coverage, Finding, Pass, Report, Selection, Severity, Unchecked};
use crate::model::ObjectRef;
use crate::model::text::count;

const MAX_NAMED: usize = 20;

/// `next` is the command to run next, if there is one.
pub fn audit(report: &Report, selection: &Selection, next: Option<&str>, style: Style) -> String {
    let mut page = Page::new(style);
    body(&mut page, report, &report.findings.iter().collect::<Vec<_>>(), selection);
    if let Some(command) = next {
        page.line(&format!("Next: {command}"));
    }
    page.finish()
}

/// The whole report, with only these of its findings spelt out.
pub(super) fn body(page: &mut Page, report: &Report, findings: &[&Finding], selection: &Selection) {
    page.names_contexts = report.names_contexts();
    if report.is_vacuous() && report.outcomes.is_empty() {
        page.paragraph("", "Nothing was checked: this scope holds nothing that the selected checks know. That does not mean that it is healthy.");
        page.gap();
    }
    outcomes::headline(page, report);
    for note in &report.notes {
        let context = if report.names_contexts() && !note.context.is_empty() {
            format!("{}: ", note.context)
        } else {
            String::new()
        };
        page.paragraph("note   ", &format!("{context}{}", note.message));
    }
    for table in report.tables.iter().flat_map(|table| &table.text) {
        super::table::draw(page, table);
    }
    let folding = Folding::of(report, selection);
    let unfolded = findings.iter().filter(|finding| !folding.hides(finding));
    let (mut shown, counted): (Vec<&Finding>, Vec<&Finding>) = unfolded
        .partition(|f| f.severity > Severity::Info || selection.names(f.code) || f.location.is_some());
    // A cause comes before the effects that are too severe to be folded into it.
    shown.sort_by_key(|finding| (Reverse(folding.max_severity(finding)), finding.caused_by.is_some()));
    for one in shown {
        page.gap();
        finding(page, one, folding.effects_line(one));
    }
    info_counts(page, &counted);
    unchecked(page, &report.unchecked);
    passes(page, &report.passes);
    outcomes::lines(page, report);
    page.gap();
    if !report.covered.is_empty() {
        let name =
            |one: &Coverage| if one.whole { one.what.to_owned() } else { format!("{} (in part)", one.what) };
        page.paragraph(
            "",
            &format!("Covered: {}", report.covered.iter().map(name).collect::<Vec<_>>().join(", ")),
        );
    }
    page.line(&totals(report, &folding));
}

pub(super) fn heading(page: &mut Page, finding: &Finding) {
    let colour = match finding.severity {
        Severity::Error => Color::Red,
        Severity::Warning => Color::Yellow,
        Severity::Info => Color::Blue,
    };
    page.heading(&finding.severity.to_string(), colour, &page.title(finding));
}

pub(super) fn finding(page: &mut Page, finding: &Finding, effects: Option<String>) {
    heading(page, finding);
    if let Some(location) = &finding.location {
        page.line(&format!("{INDENT}{location}"));
    }
    page.paragraph(INDENT, &finding.message);
    for line in &finding.evidence {
        page.paragraph(&format!("{INDENT}- "), line);
    }
    if let Some(cause) = &finding.caused_by {
        let context = if cause.context == finding.context {
            String::new()
        } else {
            format!(" of context {}", cause.context)
        };
        page.paragraph(
            INDENT,
            &format!("caused by {} of {}{context}", cause.code.name, cause.subject.in_full()),
        );
    }
    if let Some(line) = effects {
        page.paragraph(INDENT, &line);
    }
    if let Some(remedy) = &finding.repair {
        page.paragraph(INDENT, &format!("repair ({}): {}", remedy.grade(), remedy.summary));
        for cost in &remedy.costs {
            page.paragraph(&format!("{INDENT}! "), cost);
        }
        for (number, step) in (1..).zip(&remedy.steps) {
            page.paragraph(&format!("{INDENT}{number}. "), step);
        }
        for command in &remedy.commands {
            page.line(&format!("{INDENT}  {command}"));
        }
    }
}

/// `pod/a, pod/b in consul`.
fn subjects(objects: &[&ObjectRef]) -> String {
    let groups = objects.chunk_by(|a, b| a.namespace == b.namespace).map(|group| {
        let names: Vec<String> = group.iter().map(ToString::to_string).collect();
        let namespace = group.first().and_then(|object| object.namespace.as_ref());
        format!("{}{}", names.join(", "), namespace.map(|name| format!(" in {name}")).unwrap_or_default())
    });
    groups.collect::<Vec<_>>().join("; ")
}

fn info_counts(page: &mut Page, findings: &[&Finding]) {
    let mut counts = BTreeMap::<&str, Vec<&Finding>>::new();
    for finding in findings {
        counts.entry(finding.code.name).or_default().push(finding);
    }
    page.gap();
    for (code, findings) in &counts {
        match findings.as_slice() {
            [only] => page.heading("info", Color::Blue, &page.title(only)),
            several => {
                page.heading("info", Color::Blue, &format!("{code}  {}", count(several.len(), "finding")));
            }
        }
    }
    if !counts.is_empty() {
        page.paragraph(INDENT, "Name a code with --only to see its findings.");
    }
}

/// Prints each problem once, with all the subjects that it left unchecked.
fn unchecked(page: &mut Page, entries: &[Unchecked]) {
    let mut causes = BTreeMap::<_, (usize, Vec<&Unchecked>)>::new();
    for (index, entry) in entries.iter().enumerate() {
        causes.entry((&entry.context, &entry.problem)).or_insert((index, Vec::new())).1.push(entry);
    }
    let mut causes = Vec::from_iter(causes);
    causes.sort_by_key(|(_, (first, _))| *first);
    for ((context, problem), (_, alike)) in causes {
        let mut areas: Vec<&str> = alike.iter().map(|entry| entry.area).collect();
        areas.dedup();
        // Several areas may have failed to read the same object.
        let mut seen = BTreeSet::new();
        let objects: Vec<&ObjectRef> = alike
            .iter()
            .filter_map(|entry| entry.subject.as_ref())
            .filter(|object| seen.insert(*object))
            .collect();
        page.gap();
        page.heading("not checked", Color::Yellow, &format!("{} in context {context}", areas.join(", ")));
        if !objects.is_empty() {
            let (named, more) = objects.split_at(objects.len().min(MAX_NAMED));
            let more = if more.is_empty() {
                String::new()
            } else {
                format!("; and {} more, which -o json lists", more.len())
            };
            page.paragraph(INDENT, &(subjects(named) + &more));
        }
        page.paragraph(INDENT, &problem.to_string());
        for command in &problem.commands {
            page.line(&format!("{INDENT}  {command}"));
        }
    }
}

/// Each check once, with the subjects that passed it.
fn passes(page: &mut Page, passes: &[Pass]) {
    let mut by_check = BTreeMap::<(Vec<&str>, &str), Vec<&ObjectRef>>::new();
    for Pass { codes, context, subject } in passes {
        by_check.entry((codes.iter().map(|code| code.name).collect(), context)).or_default().push(subject);
    }
    page.gap();
    for ((codes, context), objects) in by_check {
        page.paragraph("passed ", &codes.join(", "));
        let context = if page.names_contexts { format!(" of context {context}") } else { String::new() };
        page.paragraph(&format!("{INDENT}- "), &(subjects(&objects) + &context));
    }
}

fn totals(report: &Report, folding: &Folding<'_>) -> String {
    let listed = |severity| report.count(severity) - folding.count(severity);
    let mut parts: Vec<String> = [(Severity::Error, "error"), (Severity::Warning, "warning")]
        .into_iter()
        .filter(|(severity, _)| listed(*severity) > 0)
        .map(|(severity, noun)| count(listed(severity), noun))
        .collect();
    if parts.is_empty() {
        parts.push("0 errors".to_owned());
    }
    parts.extend(Some(folding.total()).filter(|n| *n > 0).map(|n| count(n, "effect")));
    parts.extend(Some(listed(Severity::Info)).filter(|n| *n > 0).map(|n| format!("{n} info")));
    parts.push(format!("{} passed", count(report.passed(), "check")));
    parts.push(format!("{} not checked", report.unchecked.len()));
    parts.extend(Some(report.suppressed.len()).filter(|n| *n > 0).map(|n| format!("{n} suppressed")));
    parts.join(" · ")
}
