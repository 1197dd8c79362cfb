//! Repairs, for people: before they are agreed to, and afterwards.

use console::Color;

use super::effects::Folding;
use super::page::{INDENT, Page, Style};
use super::text::{body, finding};
use crate::audit::{Report, Selection};
use crate::model::text::count;
use crate::repair::{Effects, Ledger, RepairEntry, Status};
use crate::writes::Step;

/// A finding, its repair's costs, and the steps that the rehearsal took.
pub fn proposal(entry: &RepairEntry, report: &Report, style: Style) -> String {
    let mut page = Page::new(style);
    page.names_contexts = report.names_contexts();
    finding(
        &mut page,
        &entry.finding,
        Folding::of(report, &Selection::default()).effects_line(&entry.finding),
    );
    plan(&mut page, &entry.planned.list());
    effects(&mut page, &entry.effects);
    page.gap();
    page.finish()
}

fn effects(page: &mut Page, Effects { findings, costs }: &Effects) {
    if findings.is_empty() {
        return;
    }
    let limit = if costs.is_empty() { "have no cost" } else { "have no cost but those below" };
    page.paragraph(INDENT, &format!("Your answer also covers the repairs that wait for this one, where they only put back what is missing and {limit}:"));
    for effect in findings {
        page.paragraph(&format!("{INDENT}- "), &page.title(effect));
    }
    for cost in costs {
        page.paragraph(&format!("{INDENT}! "), cost);
    }
}

pub fn summary(ledger: &Ledger, style: Style) -> String {
    let mut page = Page::new(style);
    page.names_contexts = ledger.report.names_contexts();
    for entry in &ledger.entries {
        if ledger.dry_run {
            finding(&mut page, &entry.finding, None);
            plan(&mut page, &entry.planned.list());
            if entry.status != Status::Manual {
                page.paragraph(INDENT, entry.status.name());
                details(&mut page, entry);
            }
        } else {
            outcome(&mut page, entry);
        }
        page.gap();
    }
    if ledger.dry_run {
        let rehearsed = ledger.entries.iter().filter(|entry| entry.status == Status::Rehearsed).count();
        let (rehearsed, left) = (count(rehearsed, "repair"), count(ledger.forecast.len(), "finding"));
        page.paragraph(
            "",
            &format!("Dry run: nothing was written. {rehearsed} would go through, and leave {left}."),
        );
        ledger
            .forecast
            .iter()
            .for_each(|left| page.line(&format!("  {}  {}", left.severity, page.title(left))));
    } else if !ledger.entries.iter().any(|entry| entry.applied.any_write()) {
        page.line("Nothing was written.");
    }
    page.gap();
    page.finish()
}

/// The last audit. A dry run has just shown some of its findings, with their steps.
pub fn aftermath(ledger: &Ledger, selection: &Selection, style: Style) -> String {
    let was_shown =
        |finding| ledger.dry_run && ledger.entries.iter().any(|entry| entry.finding.is_same(finding));
    let findings: Vec<_> = ledger.report.findings.iter().filter(|finding| !was_shown(finding)).collect();
    let mut page = Page::new(style);
    body(&mut page, &ledger.report, &findings, selection);
    page.finish()
}

fn plan(page: &mut Page, steps: &[Step]) {
    for (number, step) in (1..).zip(steps) {
        page.paragraph(&format!("{INDENT}{number}. "), &format!("{} {}", step.verb, step.target));
        for line in &step.diff {
            let (sign, text) = line.split_at_checked(2).unwrap_or(("", line));
            page.paragraph(&format!("{INDENT}     {sign}"), text);
        }
        if let Some(why) = &step.not_rehearsed {
            page.paragraph(&format!("{INDENT}     "), &format!("not rehearsed in full: {why}"));
        }
    }
}

fn details(page: &mut Page, entry: &RepairEntry) {
    for crate::writes::Detail { text, command } in &entry.detail {
        match command {
            Some(command) => {
                page.paragraph(INDENT, &format!("{text}:"));
                page.line(&format!("{INDENT}  {command}"));
            }
            None => page.paragraph(INDENT, text),
        }
    }
}

fn outcome(page: &mut Page, entry: &RepairEntry) {
    let colour = match entry.status {
        Status::Repaired | Status::HandedOver => Color::Green,
        status if status.is_failure() => Color::Red,
        _ => Color::Yellow,
    };
    page.heading(entry.status.name(), colour, &page.title(&entry.finding));
    let steps = if entry.status == Status::Unneeded { Vec::new() } else { entry.applied.list() };
    for step in steps.iter().filter(|step| step.writes() || !step.done) {
        let state = match (step.done, step.writes()) {
            (true, _) => "done",
            (false, true) => "may not have landed",
            (false, false) => "not finished",
        };
        page.paragraph(INDENT, &format!("{state}: {} {}", step.verb, step.target));
    }
    details(page, entry);
    let undo: Vec<_> =
        steps.iter().rev().filter(|step| step.done).filter_map(|step| step.undo.as_ref()).collect();
    if !undo.is_empty() {
        page.paragraph(INDENT, "to undo it, which brings the fault back:");
    }
    for command in undo {
        page.line(&format!("{INDENT}  {command}"));
    }
}
