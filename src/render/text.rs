//! An audit, for people.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use console::Color;

use super::finding::{self, some_subjects, subjects};
use super::folding::Folding;
use super::page::{INDENT, Page, Style};
use super::{alike, outcomes, table, verdict};
use crate::audit::{Finding, Pass, Report, Selection, Severity, Unchecked};
use crate::model::ObjectRef;

const MAX_NAMED: usize = 20;

/// `next` is the command to run next, if there is one.
pub fn audit(report: &Report, selection: &Selection, next: Option<&str>, style: Style) -> String {
    let mut page = Page::for_report(report, style);
    body(&mut page, report, &report.findings.iter().collect::<Vec<_>>(), selection);
    if let Some(command) = next {
        page.line(&format!("Next: {command}"));
    }
    page.finish()
}

/// The whole report, with only these of its findings spelt out.
pub(super) fn body(page: &mut Page, report: &Report, findings: &[&Finding], selection: &Selection) {
    let (folding, is_wide) = (Folding::of(report, selection), selection.is_wide);
    let is_spelt_out = |one: &&Finding| {
        is_wide
            || one.severity > Severity::Info
            || one.passing.is_some()
            || one.location.is_some()
            || selection.names(one.code)
    };
    let unfolded = findings.iter().copied().filter(|finding| !folding.hides(finding));
    let (shown, minor): (Vec<&Finding>, Vec<&Finding>) = unfolded.partition(is_spelt_out);

    verdict::headline(page, report, &folding);
    let has_details = !shown.is_empty() || !report.unchecked.is_empty();
    causes(page, shown, &folding, is_wide);
    unchecked(page, &report.unchecked, if is_wide { usize::MAX } else { MAX_NAMED });
    if has_details {
        page.gap();
    }
    outcomes::lines(page, report, is_wide);
    let tables: Vec<_> =
        report.tables.iter().flat_map(|table| &table.text).filter(|one| is_wide || one.has_fault).collect();
    for one in &tables {
        table::draw(page, one, is_wide);
    }
    // A healthy report is one block.
    if has_details || !tables.is_empty() || !report.passes.is_empty() {
        passes(page, &report.passes);
        page.gap();
    }
    notes(page, report, &minor);
    verdict::footer(page, report, &folding);
}

fn causes(page: &mut Page, mut findings: Vec<&Finding>, folding: &Folding<'_>, is_wide: bool) {
    // A cause comes before the effects that are too severe to be folded into it, and before what waits for its repair.
    findings.sort_by_cached_key(|one| {
        let is_held_back = one.held_back().is_some();
        (Reverse(folding.max_severity(one)), one.caused_by.is_some(), is_held_back, one.passing.is_none())
    });
    let groups =
        if is_wide { findings.iter().map(|one| vec![*one]).collect() } else { alike::groups(&findings) };
    for group in groups {
        page.gap();
        finding::show(page, &group, folding.effects_line(&group));
    }
}

/// The notes, after the codes of the `info` findings that are neither pending nor asked for.
fn notes(page: &mut Page, report: &Report, minor: &[&Finding]) {
    let codes: BTreeSet<&str> = minor.iter().map(|finding| finding.code.name).collect();
    if !codes.is_empty() {
        let text = format!("{} (see -o wide)", Vec::from_iter(codes).join(", "));
        page.labelled("info ", Color::Blue, "  ", &text);
    }
    for note in &report.notes {
        let names_context = report.names_contexts() && !note.context.is_empty();
        let context = if names_context { format!("{}: ", note.context) } else { String::new() };
        page.paragraph("note   ", &format!("{context}{}", note.message));
    }
}

/// Prints each problem once, with all the subjects that it left unchecked.
fn unchecked(page: &mut Page, entries: &[Unchecked], max_named: usize) {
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
            page.paragraph(INDENT, &some_subjects(&objects, max_named));
        }
        page.paragraph(INDENT, &problem.to_string());
        for command in &problem.commands {
            page.command(command);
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
        page.item("-", &(subjects(&objects) + &page.of_context(context)));
    }
}

#[cfg(test)]
mod tests;
