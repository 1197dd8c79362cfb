//! The outcomes, in a line each.

use console::Color;

use super::page::Page;
use crate::audit::{Outcome, Report, State};
use crate::model::text::count;

/// The outcomes of one name in one context, the worst first.
fn groups(report: &Report) -> impl Iterator<Item = (&Outcome, &[Outcome])> {
    let groups =
        report.outcomes.chunk_by(|one, other| (one.name, &one.context) == (other.name, &other.context));
    groups.filter_map(|group| Some((group.first()?, group)))
}

/// Names those that do not work, so that one with no error is not overlooked.
pub(super) fn headline(page: &mut Page, report: &Report) {
    let sentence = |(state, start): (State, &str)| {
        let mut aims: Vec<_> =
            report.outcomes.iter().filter(|one| one.state == state).map(|one| one.name).collect();
        aims.sort();
        aims.dedup();
        let names: Vec<&str> = aims.iter().map(|aim| aim.name).collect();
        (!names.is_empty()).then(|| format!("{start}: {}.", names.join(", ")))
    };
    let states = [(State::Failing, "Failing"), (State::Pending, "Pending"), (State::Unseen, "Not seen")];
    let sentences: Vec<String> = states.into_iter().filter_map(sentence).collect();
    if !sentences.is_empty() {
        page.paragraph("", &sentences.join(" "));
        page.gap();
    }
}

pub(super) fn lines(page: &mut Page, report: &Report) {
    page.gap();
    for (worst, group) in groups(report) {
        let alike = group.iter().filter(|one| one.state == worst.state).count();
        let all = count(group.len(), worst.name.noun);
        let evidence = match worst.state {
            _ if group.len() == 1 => worst.evidence.clone(),
            State::Working => all,
            _ => format!("{alike} of {all}: {}", worst.evidence),
        };
        let context = if page.names_contexts { format!("{}: ", worst.context) } else { String::new() };
        let (word, colour) = match worst.state {
            State::Working => ("working", Color::Green),
            State::Unseen => ("unseen", Color::Yellow),
            State::Pending => ("pending", Color::Blue),
            State::Failing => ("FAILING", Color::Red),
        };
        page.labelled(
            &format!(" {word:<8}"),
            colour,
            &format!(" {:<12}", worst.name.name),
            &(context + &evidence),
        );
    }
}
