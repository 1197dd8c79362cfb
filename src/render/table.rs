//! An area's table, for people.

use comfy_table::{Attribute, Color, ColumnConstraint};

use super::page::Page;
use crate::audit::{Cell, TextTable, Tone};
use crate::model::text::escape;

pub(super) fn draw(page: &mut Page, table: &TextTable) {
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
        drawn.set_header(table.header).add_rows(table.rows.iter().map(|row| row.iter().map(cell)));
        drawn.set_constraints(vec![ColumnConstraint::ContentWidth; table.fixed_columns]);
        page.raw(&drawn.trim_fmt());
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
