//! The table of workloads that have an ordering finding.

use comfy_table::{Cell, Color, ColumnConstraint};
use serde::Serialize;

use super::page::Page;
use crate::model::ObjectRef;
use crate::model::text::escape;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadRow {
    pub context: String,
    pub subject: ObjectRef,
    pub replicas: usize,
    /// `None` if the pods could not be listed.
    pub ready: Option<usize>,
    /// The pods that have the present template.
    pub updated: Option<usize>,
    pub config: Option<ConfigState>,
}

/// Where an operator pushes the config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConfigState {
    Accepted,
    NotAccepted,
    /// A repair has put the earlier config in its place.
    SetAside,
}

pub(super) fn table(page: &mut Page, rows: &[WorkloadRow]) {
    if rows.is_empty() {
        return;
    }
    let mut table = page.table();
    table.set_header(["WORKLOAD", "NAMESPACE", "READY", "UPDATED", "CONFIG"]);
    table.add_rows(rows.iter().map(|row| cells(row, page.names_contexts)));
    table.set_constraints([ColumnConstraint::ContentWidth]);
    page.gap();
    page.raw(&table.trim_fmt());
}

fn cells(row: &WorkloadRow, names_contexts: bool) -> [Cell; 5] {
    let share =
        |count: Option<usize>| Cell::new(count.map_or("-".to_owned(), |n| format!("{n}/{}", row.replicas)));
    let context = if names_contexts { format!("\n({})", escape(&row.context)) } else { String::new() };
    let config = match row.config {
        None => Cell::new("-"),
        Some(ConfigState::Accepted) => Cell::new("accepted").fg(Color::Green),
        Some(ConfigState::NotAccepted) => Cell::new("NOT ACCEPTED").fg(Color::Red),
        Some(ConfigState::SetAside) => Cell::new("SET ASIDE").fg(Color::Red),
    };
    let namespace = escape(row.subject.namespace.as_deref().unwrap_or("-")) + &context;
    [
        Cell::new(escape(&row.subject.to_string())),
        Cell::new(namespace),
        share(row.ready),
        share(row.updated),
        config,
    ]
}
