//! The outcomes, in a line each.

use std::collections::BTreeMap;

use console::Color;

use super::page::Page;
use crate::audit::{Aim, Outcome, Report, State};
use crate::model::text::{count, some_of};

pub(super) fn lines(page: &mut Page, report: &Report, is_wide: bool) {
    let mut by_aim = BTreeMap::<Aim, Vec<&[Outcome]>>::new();
    // Each group has the outcomes of one aim in one context, the worst first.
    for group in
        report.outcomes.chunk_by(|one, other| (one.name, &one.context) == (other.name, &other.context))
    {
        if let Some(worst) = group.first() {
            by_aim.entry(worst.name).or_default().push(group);
        }
    }
    for (aim, groups) in by_aim {
        let is_working = |group: &&[Outcome]| group.iter().all(|one| one.state == State::Working);
        let (mut working, mut listed): (Vec<_>, Vec<_>) = groups.into_iter().partition(is_working);
        if is_wide || working.len() == 1 {
            listed.append(&mut working);
        }
        for (worst, group) in listed.into_iter().filter_map(|group| Some((group.first()?, group))) {
            let context = if page.names_contexts { format!("{}: ", worst.context) } else { String::new() };
            line(page, aim, worst.state, &(context + &evidence(worst, group)), is_wide);
        }
        if !working.is_empty() {
            let contexts = working.iter().filter_map(|group| Some(&group.first()?.context));
            line(page, aim, State::Working, &format!("in {}", some_of(contexts)), is_wide);
        }
    }
}

fn evidence(worst: &Outcome, group: &[Outcome]) -> String {
    let all = count(group.len(), worst.name.noun);
    match worst.state {
        _ if group.len() == 1 => worst.evidence.clone(),
        State::Working => all,
        state => {
            let alike = group.iter().filter(|one| one.state == state).count();
            format!("{alike} of {all}: {}", worst.evidence)
        }
    }
}

fn line(page: &mut Page, aim: Aim, state: State, text: &str, is_wide: bool) {
    let (word, colour) = match state {
        State::Working => ("working", Color::Green),
        State::Unseen => ("unseen", Color::Yellow),
        State::Pending => ("pending", Color::Blue),
        State::Failing => ("FAILING", Color::Red),
    };
    let (word, label) = (format!(" {word:<8}"), format!(" {:<12}", aim.name));
    // What works is not worth a second line.
    let room = usize::from(page.style.width) - word.len() - label.len();
    let room = if state == State::Working && !is_wide { room } else { usize::MAX };
    page.labelled(
        &word,
        colour,
        &label,
        &console::truncate_str(&crate::model::text::escape(text), room, "…"),
    );
}
