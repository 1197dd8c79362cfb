//! Results, on stdout.

use std::io::{ErrorKind, Write};

use serde::Serialize;

use super::exit::Exit;
use super::global::{Format, Global};
use super::term;
use crate::audit::Report;
use crate::model::Problem;
use crate::render::{self, Style};

fn style() -> Style {
    Style::of(&console::Term::stdout())
}

/// Prints the text and returns `exit`, or 3 in place of 0 if the write fails. A closed pipe, as from `head`, is no
/// failure.
pub fn text(text: &str, exit: Exit) -> Exit {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => lost(&error, exit),
        _ => exit,
    }
}

/// A result in the chosen format. All but text, JSON and YAML show only its audit.
pub fn result(
    global: &Global,
    report: &Report,
    document: &impl Serialize,
    page: impl FnOnce(Style) -> String,
    exit: Exit,
) -> Exit {
    let ran_at = report.taken_at.unwrap_or_else(jiff::Timestamp::now);
    let rendered = match global.output {
        Format::Text | Format::Wide => Ok(page(style())),
        Format::Json => json(document),
        Format::Yaml => yaml(document),
        Format::Junit => render::junit(report, global.fail_on).map_err(Into::into),
        Format::Prometheus => Ok(render::prometheus(report, ran_at)),
        Format::Sarif => json(&render::sarif(report)),
        Format::Github => Ok(render::github(report)),
    };
    finish(rendered, exit)
}

/// Prints a result that is not an audit, and so has only text, JSON and YAML forms.
pub fn data(
    format: Format,
    document: &impl Serialize,
    page: impl FnOnce(Style) -> String,
    exit: Exit,
) -> Result<Exit, Problem> {
    require_data_format(format)?;
    let rendered = match format {
        Format::Json => json(document),
        Format::Yaml => yaml(document),
        _ => Ok(page(style())),
    };
    Ok(finish(rendered, exit))
}

pub fn require_data_format(format: Format) -> Result<(), Problem> {
    let is_data = matches!(format, Format::Text | Format::Wide | Format::Json | Format::Yaml);
    is_data
        .then_some(())
        .ok_or_else(|| Problem::new("only doctor and repair have that output", "leave -o out"))
}

pub fn json(document: &dyn erased_serde::Serialize) -> anyhow::Result<String> {
    Ok(crate::model::text::escape_in_quotes(&serde_json::to_string_pretty(document)?) + "\n")
}

pub fn yaml(document: &dyn erased_serde::Serialize) -> anyhow::Result<String> {
    let text = serde_saphyr::to_string(&document)?;
    // Control characters can be escaped only inside double quotes. JSON quotes every string, and is valid YAML.
    if crate::model::text::escape_in_quotes(&text) == text { Ok(text) } else { json(document) }
}

pub fn finish(rendered: anyhow::Result<String>, exit: Exit) -> Exit {
    match rendered {
        Ok(rendered) => text(&rendered, exit),
        Err(error) => lost(&error, exit),
    }
}

fn lost(error: &dyn std::fmt::Display, exit: Exit) -> Exit {
    term::say(&format!("error: cannot write the result: {error}"));
    if exit == Exit::Clean { Exit::Incomplete } else { exit }
}
