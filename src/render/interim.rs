//! What goes to stderr while an audit is not over.

use console::Color;

use super::alike;
use super::finding::heading;
use super::page::{INDENT, Page, Style};
use crate::audit::{Finding, Report, Severity, State};

/// The headings of the root causes, before a wait.
pub fn found_so_far(report: &Report, style: Style) -> String {
    let mut page = Page::for_report(report, style);
    let is_shown =
        |finding: &&Finding| finding.severity > Severity::Info && report.root_cause_of(finding).is_none();
    let shown: Vec<&Finding> = report.findings.iter().filter(is_shown).collect();
    if !shown.is_empty() {
        page.line("Found so far:");
    }
    for group in alike::groups(&shown) {
        heading(&mut page, &group);
    }
    page.gap();
    page.finish()
}

/// What has come and gone between two audits. Messages hold ages and counts, so a new message alone is no change.
pub fn changes(before: &Report, now: &Report, fail_on: Severity, style: Style) -> String {
    let mut page = Page::for_report(now, style);
    let matters = |finding: &&Finding| finding.severity >= fail_on.min(Severity::Warning);
    let has = |report: &Report, finding: &Finding| {
        report.findings.iter().filter(matters).any(|other| other.is_same_fault(finding))
    };

    for finding in before.findings.iter().filter(matters).filter(|old| !has(now, old) && !now.may_hide(old)) {
        page.heading("gone", Color::Green, &page.title(finding));
    }
    for finding in now.findings.iter().filter(matters).filter(|new| !has(before, new)) {
        heading(&mut page, &[finding]);
        page.paragraph(INDENT, &finding.message);
    }
    for outcome in now.outcomes.iter().filter(|new| new.state == State::Pending) {
        if !before.outcomes.iter().any(|old| old.is_same(outcome) && old.state == State::Pending) {
            page.heading("pending", Color::Blue, &format!("{}  {}", outcome.name.name, outcome.evidence));
        }
    }
    let mut reasons = Vec::new();
    for entry in now.unchecked.iter().filter(|new| !before.unchecked.iter().any(|old| old.is_same(new))) {
        if !reasons.contains(&&entry.problem.reason) {
            reasons.push(&entry.problem.reason);
            page.heading(
                "not checked",
                Color::Yellow,
                &format!("{} in context {}", entry.area, entry.context),
            );
            page.paragraph(INDENT, &entry.problem.reason);
        }
    }
    page.finish()
}
