//! An area's table, for people.

use comfy_table::{Attribute, Color, ColumnConstraint};

use super::page::Page;
use crate::audit::{Cell, TextTable, Tone};
use crate::model::text::escape;

const MAX_ROWS: usize = 10;

pub(super) fn draw(page: &mut Page, table: &TextTable, is_wide: bool) {
    if table.captions.is_empty() && table.rows.is_empty() {
        return;
    }
    page.gap();
    for caption in &table.captions {
        page.paragraph("", caption);
    }
    page.gap();
    if !table.rows.is_empty() {
        let mut drawn = page.table();
        let mut rows: Vec<_> = table.rows.iter().collect();
        if !is_wide && rows.len() > MAX_ROWS {
            rows.sort_by_key(|row| row.iter().all(|cell| matches!(cell.tone, Tone::Plain | Tone::Good)));
            rows.truncate(MAX_ROWS);
        }
        drawn.set_header(table.header).add_rows(rows.iter().map(|row| row.iter().map(cell)));
        drawn.set_constraints(vec![ColumnConstraint::ContentWidth; table.fixed_columns]);
        page.raw(&drawn.trim_fmt());
        if rows.len() < table.rows.len() {
            page.line(&format!(" and {} more, which -o wide lists", table.rows.len() - rows.len()));
        }
    }
}

fn cell(cell: &Cell) -> comfy_table::Cell {
    let drawn =
        comfy_table::Cell::new(cell.lines.iter().map(|line| escape(line)).collect::<Vec<_>>().join("\n"));
    match cell.tone {
        Tone::Plain => drawn,
        Tone::Good => drawn.fg(Color::Green),
        Tone::Unknown => drawn.fg(Color::Yellow),
        Tone::Bad => drawn.fg(Color::Red),
        Tone::Alarming => drawn.fg(Color::Red).add_attribute(Attribute::Bold),
    }
}
