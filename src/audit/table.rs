//! The tables that areas add to a report.

use std::rc::Rc;

use serde::Serialize;

use super::{Finding, Needs, Scope, Selection, Severity};
use crate::model::ObjectRef;

#[derive(Clone)]
pub struct Table {
    /// Its field in a JSON report.
    pub key: &'static str,
    pub rows: Rc<dyn erased_serde::Serialize>,
    pub text: Vec<TextTable>,
    pub gauges: Vec<Gauge>,
}

/// A metric of `-o prometheus`.
#[derive(Clone, Debug)]
pub struct Gauge {
    pub name: &'static str,
    pub help: &'static str,
    pub samples: Vec<(Vec<(&'static str, String)>, usize)>,
}

/// A table for people. With no rows, only its captions show.
#[derive(Clone, Debug, Default)]
pub struct TextTable {
    pub captions: Vec<String>,
    pub header: &'static [&'static str],
    pub rows: Vec<Vec<Cell>>,
    /// How many columns, from the left, are never wrapped.
    pub fixed_columns: usize,
    /// A table with no fault shows only with `-o wide`.
    pub has_fault: bool,
}

#[derive(Clone, Debug)]
pub struct Cell {
    pub lines: Vec<String>,
    pub tone: Tone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Unknown,
    Bad,
    Alarming,
}

/// What decides which rows an area shows.
pub struct TableContext<'a> {
    pub scope: &'a Scope,
    pub needs: &'a Needs,
    /// Several contexts were audited, so each row must say which.
    pub names_contexts: bool,
    pub(super) selection: &'a Selection,
    pub(super) findings: &'a [Finding],
}

impl Table {
    pub fn new<Row: Serialize + 'static>(key: &'static str, rows: Vec<Row>, text: Vec<TextTable>) -> Self {
        Self { key, rows: Rc::new(rows), text, gauges: Vec::new() }
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple(self.key).field(&self.text).finish()
    }
}

impl Cell {
    pub fn new(text: impl std::fmt::Display) -> Self {
        Self { lines: vec![text.to_string()], tone: Tone::Plain }
    }

    /// A dash for nothing.
    pub fn optional(text: Option<impl std::fmt::Display>) -> Self {
        text.map_or_else(|| Self::new("-"), Self::new)
    }

    pub fn tone(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }
}

impl TableContext<'_> {
    /// A cell with its context on a second line if need be, so that a narrow table does not have to break a name.
    pub fn cell_in(&self, context: &str, text: &str) -> Cell {
        let mut cell = Cell::new(text);
        cell.lines.extend(self.names_contexts.then(|| format!("({context})")));
        cell
    }

    pub fn has_faults(&self, area: &str) -> bool {
        self.findings.iter().any(|finding| finding.code.area() == area && finding.severity > Severity::Info)
    }

    /// The context and the owner of each of this area's findings that is more than `info`, or was asked for by name.
    pub fn owners_with_findings(&self, area: &str) -> std::collections::BTreeSet<(&str, &ObjectRef)> {
        let shown = self
            .findings
            .iter()
            .filter(|finding| finding.code.area() == area)
            .filter(|finding| finding.severity > Severity::Info || self.selection.names(finding.code));
        shown.filter_map(|finding| Some((finding.context.as_str(), finding.owner.as_ref()?))).collect()
    }
}
