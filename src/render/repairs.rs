//! Repairs, for people: before they are agreed to, and afterwards.

use console::Color;

use super::finding;
use super::folding::Folding;
use super::page::{INDENT, Page, Style};
use super::text::body;
use crate::audit::{Finding, Selection};
use crate::model::text::{count, escape};
use crate::repair::{Effects, Ledger, Purpose, RepairEntry, Status};
use crate::writes::{Detail, Step};

/// A finding, its repair's costs, and the steps that the rehearsal took.
pub fn proposal(entry: &RepairEntry, ledger: &Ledger, style: Style) -> String {
    let mut page = Page::for_report(&ledger.report, style);
    introduce(&mut page, &entry.finding, ledger);
    plan(&mut page, &entry.planned.list());
    effects(&mut page, &entry.effects);
    page.gap();
    page.finish()
}

/// A repair's entry in the list to tick. No line of it wraps, since the list is redrawn line by line.
pub fn choice(finding: &Finding, ledger: &Ledger, style: Style) -> String {
    const BOX: usize = "> [x] ".len();
    let room = usize::from(style.width) - BOX - 1;
    let grade = finding.grade().map(|grade| grade.to_string()).unwrap_or_default();
    let context =
        if ledger.report.names_contexts() { format!(" of {}", finding.context) } else { String::new() };
    let (what, place) = (format!("{grade:<6}  {}", finding.code.name), finding.subject.in_full() + &context);
    let place = escape(&place);
    if what.len() + 2 + console::measure_text_width(&place) <= room {
        return format!("{what}  {place}");
    }
    format!("{what}\n{:BOX$}{}", "", console::truncate_str(&format!("{:8}{place}", ""), room, "…"))
}

/// The repairs that an undo must leave whole. They are shown before it asks about the others.
pub fn beyond_undo(ledger: &Ledger, findings: &[Finding], style: Style) -> String {
    let mut page = Page::new(style);
    for left in findings.iter().filter(|one| one.action().is_none()) {
        introduce(&mut page, left, ledger);
        page.gap();
    }
    page.finish()
}

fn introduce(page: &mut Page, one: &Finding, ledger: &Ledger) {
    let manual_summary = one.repair.as_ref().filter(|_| one.action().is_none()).map(|remedy| &remedy.summary);
    match ledger.purpose {
        Purpose::Repair => {
            let effects = Folding::of(&ledger.report, &Selection::default()).effects_line(&[one]);
            finding::show(page, &[one], effects);
        }
        Purpose::Rotate => {
            let title = format!("{} of context {}", one.subject.in_full(), one.context);
            page.heading("rotate", Color::Yellow, &title);
            page.paragraph(INDENT, &one.message);
            let costs = one.repair.iter().flat_map(|remedy| &remedy.costs);
            one.evidence.iter().chain(costs).chain(manual_summary).for_each(|line| page.item("!", line));
        }
        Purpose::Undo => {
            page.heading("undo", Color::Yellow, &page.title(one));
            one.evidence.iter().for_each(|line| page.item("!", line));
            match manual_summary {
                Some(summary) => page.paragraph(INDENT, &format!("left as it is: {summary}")),
                None => page.paragraph(INDENT, &one.message),
            }
        }
    }
}

fn effects(page: &mut Page, Effects { findings, costs }: &Effects) {
    if findings.is_empty() {
        return;
    }
    let limit = if costs.is_empty() { "have no cost" } else { "have no cost but those below" };
    page.paragraph(INDENT, &format!("Your answer also covers the repairs that wait for this one, where they only put back what is missing and {limit}:"));
    for effect in findings {
        page.item("-", &page.title(effect));
    }
    for cost in costs {
        page.item("!", cost);
    }
}

/// Each repair's outcome. A finding that has not been shown yet is spelt out with it.
pub fn summary(ledger: &Ledger, style: Style) -> String {
    let mut page = Page::for_report(&ledger.report, style);
    let is_left =
        |one: &&Finding| ledger.purpose == Purpose::Undo && one.action().is_some() && !is_shown(one, ledger);
    for left in ledger.report.findings.iter().filter(is_left) {
        introduce(&mut page, left, ledger);
        page.gap();
    }
    for entry in &ledger.entries {
        if ledger.dry_run || (!entry.was_proposed && entry.status != Status::Unneeded) {
            introduce(&mut page, &entry.finding, ledger);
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
        forecast(&mut page, ledger);
    } else if !ledger.entries.iter().any(|entry| entry.applied.any_write()) {
        page.line("Nothing was written.");
    }
    page.gap();
    page.finish()
}

fn forecast(page: &mut Page, ledger: &Ledger) {
    let rehearsed = ledger.entries.iter().filter(|entry| entry.status == Status::Rehearsed).count();
    let rehearsed = count(rehearsed, "repair");
    if ledger.purpose == Purpose::Undo {
        return page.line(&format!("Dry run: nothing was written. {rehearsed} would be undone."));
    }
    if ledger.purpose == Purpose::Rotate {
        return page.line("Dry run: nothing was written.");
    }
    let left = count(ledger.forecast.len(), "finding");
    page.paragraph(
        "",
        &format!("Dry run: nothing was written. {rehearsed} would go through, and leave {left}."),
    );
    for left in &ledger.forecast {
        page.line(&format!("  {}  {}", left.severity, page.title(left)));
    }
}

/// After a hand-over, the finding says what the other team must do.
fn is_shown(finding: &Finding, ledger: &Ledger) -> bool {
    let is_news = |entry: &RepairEntry| {
        entry.status == Status::HandedOver
            || (entry.status == Status::Unneeded && ledger.purpose == Purpose::Repair && !ledger.dry_run)
    };
    ledger.entries.iter().any(|entry| entry.finding.is_same(finding) && !is_news(entry))
}

/// The last audit, without the findings that the repairs have shown.
pub fn aftermath(ledger: &Ledger, selection: &Selection, style: Style) -> String {
    let findings: Vec<_> =
        ledger.report.findings.iter().filter(|finding| !is_shown(finding, ledger)).collect();
    let mut page = Page::for_report(&ledger.report, style);
    body(&mut page, &ledger.report, &findings, selection);
    page.finish()
}

fn plan(page: &mut Page, steps: &[Step]) {
    for (number, step) in (1..).zip(steps) {
        page.item(&format!("{number}."), &step.title());
        diff(page, &step.diff);
        if let Some(why) = &step.not_rehearsed {
            page.paragraph(&format!("{INDENT}     "), &format!("not rehearsed in full: {why}"));
        }
    }
}

pub(super) fn diff(page: &mut Page, lines: &[String]) {
    for line in lines {
        let (sign, text) = line.split_at_checked(2).unwrap_or(("", line));
        page.paragraph(&format!("{INDENT}     {sign}"), text);
    }
}

fn details(page: &mut Page, entry: &RepairEntry) {
    for Detail { text, command } in &entry.detail {
        match command {
            Some(command) => {
                page.paragraph(INDENT, &format!("{text}:"));
                page.command(command);
            }
            None => page.paragraph(INDENT, text),
        }
    }
}

fn outcome(page: &mut Page, entry: &RepairEntry) {
    let colour = match entry.status {
        Status::Repaired | Status::HandedOver | Status::Undone => Color::Green,
        status if status.is_failure() => Color::Red,
        _ => Color::Yellow,
    };
    page.heading(entry.status.name(), colour, &page.title(&entry.finding));
    // The proposal has listed the steps, so they matter here only if it stopped half-way.
    let steps = if entry.status.is_failure() { entry.applied.list() } else { Vec::new() };
    for step in steps.iter().filter(|step| step.writes() || !step.done) {
        let state = match (step.done, step.writes()) {
            (true, _) => "done",
            (false, true) => "may not have landed",
            (false, false) => "not finished",
        };
        page.paragraph(INDENT, &format!("{state}: {}", step.title()));
    }
    details(page, entry);
}
