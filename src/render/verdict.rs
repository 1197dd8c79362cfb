//! The first line of a report, and its last.

use super::folding::Folding;
use super::page::Page;
use crate::audit::{Coverage, Report, Severity, State};
use crate::model::text::{count, some_of};

/// The first line is never wrapped: `head -1` must give all of it.
pub(super) fn headline(page: &mut Page, report: &Report, folding: &Folding<'_>) {
    if report.is_vacuous() && report.outcomes.is_empty() {
        page.line("Nothing was checked, which does not mean that it is healthy.");
        return page.paragraph("", "This scope holds nothing that the selected checks know.");
    }
    let place = match report.contexts.as_slice() {
        [] => String::new(),
        [only] => format!(" in {}", only.name),
        several => format!(" in {}", some_of(several.iter().map(|context| &context.name))),
    };
    let faults = faults(report, folding);
    let start = if !faults.is_empty() {
        format!("{}{place}.", faults.join(" and "))
    } else if !report.unchecked.is_empty() {
        format!("No fault found{place}, but not everything could be checked.")
    } else if is_all_clear(report) && !report.outcomes.is_empty() {
        format!("Seen working{place}: {} passed.", count(report.passed(), "check"))
    } else if is_all_clear(report) {
        format!("No fault found{place}: {} passed.", count(report.passed(), "check"))
    } else {
        format!("No fault found{place}.")
    };
    let states = [(State::Failing, "Failing"), (State::Pending, "Pending"), (State::Unseen, "Not seen")];
    let named =
        states.into_iter().filter_map(|(state, word)| Some(format!(" {word}: {}.", aims_in(report, state)?)));
    page.line(&[start].into_iter().chain(named).collect::<String>());
}

/// What was covered, and the counts that the first line has not given.
pub(super) fn footer(page: &mut Page, report: &Report, folding: &Folding<'_>) {
    if !report.covered.is_empty() {
        let name =
            |one: &Coverage| if one.whole { one.what.to_owned() } else { format!("{} (in part)", one.what) };
        page.paragraph("Covered: ", &report.covered.iter().map(name).collect::<Vec<_>>().join(", "));
    }
    if is_all_clear(report) {
        return;
    }
    let mut parts = faults(report, folding);
    let if_any = |n: usize, text: String| (n > 0).then_some(text);
    let (effects, info) = (folding.total(), report.count(Severity::Info) - folding.count(Severity::Info));
    parts.extend(if_any(effects, count(effects, "effect")));
    parts.extend(if_any(info, format!("{info} info")));
    parts.push(format!("{} passed", count(report.passed(), "check")));
    parts.push(format!("{} not checked", report.unchecked.len()));
    parts.extend(if_any(report.suppressed.len(), format!("{} suppressed", report.suppressed.len())));
    page.line(&parts.join(" · "));
}

fn is_all_clear(report: &Report) -> bool {
    report.findings.iter().all(|finding| finding.severity == Severity::Info && finding.passing.is_none())
        && report.outcomes.iter().all(|outcome| outcome.state == State::Working)
        && report.unchecked.is_empty()
        && report.suppressed.is_empty()
}

/// The errors and warnings, without those that are folded into their causes.
fn faults(report: &Report, folding: &Folding<'_>) -> Vec<String> {
    let of = |(severity, noun)| {
        let listed = report.count(severity) - folding.count(severity);
        (listed > 0).then(|| count(listed, noun))
    };
    [(Severity::Error, "error"), (Severity::Warning, "warning")].into_iter().filter_map(of).collect()
}

/// The aims whose worst outcome is in this state.
fn aims_in(report: &Report, state: State) -> Option<String> {
    let mut worst = std::collections::BTreeMap::new();
    for outcome in &report.outcomes {
        let known = worst.entry(outcome.name).or_insert(outcome.state);
        *known = outcome.state.max(*known);
    }
    let names: Vec<&str> =
        worst.iter().filter(|(_, worst)| **worst == state).map(|(aim, _)| aim.name).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
