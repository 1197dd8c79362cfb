//! One finding, or several that are alike, for people.

use std::collections::BTreeSet;
use std::time::Duration;

use console::Color;

use super::alike;
use super::page::{INDENT, Page};
use crate::audit::{Finding, Grade, Passing, Remedy, Severity};
use crate::model::ObjectRef;
use crate::model::text::{count, span};

/// How many of a group's subjects are named.
const MAX_NAMED: usize = 10;
/// How many of a group's kinds of evidence, and of its lists of commands, are shown.
const MAX_EXAMPLES: usize = 3;

pub(super) fn heading(page: &mut Page, group: &[&Finding]) {
    let Some(first) = group.first() else { return };
    let (word, colour) = match first.severity {
        Severity::Error => ("error", Color::Red),
        Severity::Warning => ("warning", Color::Yellow),
        Severity::Info if first.passing.is_some() => ("pending", Color::Blue),
        Severity::Info => ("info", Color::Blue),
    };
    if group.len() == 1 {
        return page.heading(word, colour, &page.title(first));
    }
    let is_one_kind = group.iter().all(|one| one.subject.kind == first.subject.kind);
    let noun = if is_one_kind { first.subject.kind.name() } else { "object" };
    let context = page.of_context(&first.context);
    page.heading(word, colour, &format!("{}  {} × {noun}{context}", first.code.name, group.len()));
    let objects: Vec<&ObjectRef> = group.iter().map(|one| &one.subject).collect();
    page.paragraph(INDENT, &some_subjects(&objects, MAX_NAMED));
}

pub(super) fn show(page: &mut Page, group: &[&Finding], effects: Option<String>) {
    let Some(first) = group.first() else { return };
    heading(page, group);
    if let Some(location) = &first.location {
        page.line(&format!("{INDENT}{location}"));
    }
    let example = if group.iter().all(|one| one.message == first.message) { "" } else { &first.subject.name };
    let lead = match (group.len(), example) {
        (1, _) => String::new(),
        (_, "") => "Each: ".to_owned(),
        (_, name) => format!("Each, as {name}: "),
    };
    page.paragraph(INDENT, &(lead + &first.message));
    evidence(page, group);
    if let Some(cause) = &first.caused_by {
        let context = if cause.context == first.context {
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
    if let Some(passing) = group.iter().filter_map(|one| one.passing).max_by_key(|one| one.lasted_seconds) {
        page.paragraph(INDENT, &awaited(passing));
    }
    if let Some(first) = first.repair.as_ref().filter(|remedy| !remedy.is_only_to_wait()) {
        remedy(page, first);
        commands(page, group);
    }
}

fn awaited(Passing { awaited, lasted_seconds, limit_seconds }: Passing) -> String {
    let [lasted, left] =
        [lasted_seconds, limit_seconds.saturating_sub(lasted_seconds)].map(Duration::from_secs);
    format!("waiting for {awaited}: {} so far, and a fault if it takes {} more", span(lasted), span(left))
}

fn evidence(page: &mut Page, group: &[&Finding]) {
    let witnesses = alike::witnesses(group);
    for one in witnesses.iter().take(MAX_EXAMPLES) {
        let name = if group.len() > 1 { format!("{}: ", one.subject.name) } else { String::new() };
        for line in &one.evidence {
            page.item("-", &format!("{name}{line}"));
        }
    }
    if witnesses.len() > MAX_EXAMPLES {
        let more = witnesses.len() - MAX_EXAMPLES;
        page.item("-", &format!("and {more} with other evidence, which -o wide shows"));
    }
}

fn remedy(page: &mut Page, remedy: &Remedy) {
    if let Some((_, later)) = remedy.held_back().filter(|(_, later)| later.grade() != Grade::Manual) {
        page.paragraph(INDENT, &format!("repair ({}, but not yet): {}", later.grade(), later.summary));
        return page.item("!", &remedy.summary);
    }
    page.paragraph(INDENT, &format!("repair ({}): {}", remedy.grade(), remedy.summary));
    for cost in &remedy.costs {
        page.item("!", cost);
    }
    for (number, step) in (1..).zip(&remedy.steps) {
        page.item(&format!("{number}."), step);
    }
}

/// A subject's commands belong together, so a list is shown whole or not at all.
fn commands(page: &mut Page, group: &[&Finding]) {
    let mut seen = BTreeSet::new();
    let lists = group.iter().filter_map(|one| one.repair.as_ref());
    let lists = lists.map(|remedy| remedy.commands.iter().map(ToString::to_string).collect::<Vec<_>>());
    let lists: Vec<_> = lists.filter(|list| seen.insert(list.clone())).collect();
    for command in lists.iter().take(MAX_EXAMPLES).flatten() {
        page.command(command);
    }
    if lists.len() > MAX_EXAMPLES {
        let more = count(lists.len() - MAX_EXAMPLES, "other");
        page.paragraph(INDENT, &format!("-o wide has the commands for {more}"));
    }
}

/// `pod/a, pod/b in consul`.
pub(super) fn subjects(objects: &[&ObjectRef]) -> String {
    let groups = objects.chunk_by(|a, b| a.namespace == b.namespace).map(|group| {
        let names: Vec<String> = group.iter().map(ToString::to_string).collect();
        let namespace = group.first().and_then(|object| object.namespace.as_ref());
        format!("{}{}", names.join(", "), namespace.map(|name| format!(" in {name}")).unwrap_or_default())
    });
    groups.collect::<Vec<_>>().join("; ")
}

pub(super) fn some_subjects(objects: &[&ObjectRef], limit: usize) -> String {
    match objects.split_at(objects.len().min(limit)) {
        (named, []) => subjects(named),
        (named, more) => format!("{}; and {} more, which -o wide lists", subjects(named), more.len()),
    }
}
