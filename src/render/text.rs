//! An audit, for people.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use comfy_table::{Attribute, Cell, ColumnConstraint};
use console::Color;

use super::page::{INDENT, Page, Style};
use crate::areas::acl::table::{ConsulOverview, ServerRow, TokenStatus};
use crate::audit::{Finding, Report, Selection, Severity, Unchecked};
use crate::model::ObjectRef;
use crate::model::text::{count, escape};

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
    for note in &report.notes {
        let context = if report.names_contexts() && !note.context.is_empty() {
            format!("{}: ", note.context)
        } else {
            String::new()
        };
        page.paragraph("note   ", &format!("{context}{}", note.message));
    }
    for consul in &report.installations {
        overview(page, consul);
    }
    super::peerings::table(page, &report.peerings);
    super::workloads::table(page, &report.workloads);
    let (mut shown, counted): (Vec<&Finding>, Vec<&Finding>) = findings
        .iter()
        .partition(|f| f.severity > Severity::Info || selection.names(f.code) || f.location.is_some());
    shown.sort_by_key(|finding| Reverse(finding.severity));
    for one in shown {
        page.gap();
        finding(page, one);
    }
    info_counts(page, &counted);
    unchecked(page, &report.unchecked);
    page.gap();
    page.line(&totals(report));
}

fn overview(page: &mut Page, consul: &ConsulOverview) {
    let mut parts =
        vec![format!("Context {}", consul.context), format!("Consul {}/{}", consul.namespace, consul.name)];
    parts.extend(consul.datacenter.clone());
    parts.extend(Some(consul.versions.join(", ")).filter(|versions| !versions.is_empty()));
    parts.extend(consul.failure_tolerance.map(|n| match n {
        0 => "survives no server failure".to_owned(),
        n => format!("survives {}", count(n, "server failure")),
    }));
    page.gap();
    page.paragraph("", &parts.join(" · "));
    if let Some(source) = &consul.token_source {
        page.paragraph("", &format!("Consul token from {source}"));
    }
    page.gap();
    if consul.servers.is_empty() {
        return;
    }

    let mut table = page.table();
    table
        .set_header(["SERVER", "RAFT", "AGENT TOKEN", "EVIDENCE"])
        .add_rows(consul.servers.iter().map(server));
    table.set_constraints([ColumnConstraint::ContentWidth; 3]);
    page.raw(&table.trim_fmt());
}

fn server(row: &ServerRow) -> [Cell; 4] {
    use comfy_table::Color::{Green, Red, Yellow};
    let token = match row.token {
        TokenStatus::Working => Cell::new(row.token).fg(Green),
        TokenStatus::Unknown => Cell::new(row.token).fg(Yellow),
        broken => Cell::new(broken.to_string().to_uppercase()).fg(Red).add_attribute(Attribute::Bold),
    };
    // The reason for no verdict stands in full below, with its hint.
    let evidence = if row.token == TokenStatus::Unknown { "not checked" } else { &row.evidence };
    let raft = row.raft.map_or("-".to_owned(), |role| role.to_string());
    [Cell::new(escape(&row.name)), Cell::new(raft), token, Cell::new(escape(evidence))]
}

pub(super) fn finding(page: &mut Page, finding: &Finding) {
    let colour = match finding.severity {
        Severity::Error => Color::Red,
        Severity::Warning => Color::Yellow,
        Severity::Info => Color::Blue,
    };
    page.heading(&finding.severity.to_string(), colour, &page.title(finding));
    if let Some(location) = &finding.location {
        page.line(&format!("{INDENT}{location}"));
    }
    page.paragraph(INDENT, &finding.message);
    for line in &finding.evidence {
        page.paragraph(&format!("{INDENT}- "), line);
    }
    if let Some(remedy) = &finding.repair {
        page.paragraph(INDENT, &format!("repair ({}): {}", remedy.grade, remedy.summary));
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

/// One cause is told once, with all that it hides.
fn unchecked(page: &mut Page, entries: &[Unchecked]) {
    let mut causes = BTreeMap::<_, (usize, Vec<&Unchecked>)>::new();
    for (index, entry) in entries.iter().enumerate() {
        causes.entry((&entry.context, &entry.problem)).or_insert((index, Vec::new())).1.push(entry);
    }
    let mut causes = Vec::from_iter(causes);
    causes.sort_by_key(|(_, (first, _))| *first);
    for ((context, problem), (_, alike)) in causes {
        let mut areas: Vec<&str> = alike.iter().map(|entry| entry.area.name()).collect();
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
    }
}

fn totals(report: &Report) -> String {
    let mut parts: Vec<String> = [(Severity::Error, "error"), (Severity::Warning, "warning")]
        .into_iter()
        .filter(|(severity, _)| report.count(*severity) > 0)
        .map(|(severity, noun)| count(report.count(severity), noun))
        .collect();
    if parts.is_empty() {
        parts.push("0 errors".to_owned());
    }
    parts.extend(Some(report.count(Severity::Info)).filter(|n| *n > 0).map(|n| format!("{n} info")));
    parts.push(format!("{} passed", count(report.passed(), "check")));
    parts.push(format!("{} not checked", report.unchecked.len()));
    parts.extend(Some(report.suppressed.len()).filter(|n| *n > 0).map(|n| format!("{n} suppressed")));
    parts.join(" · ")
}
