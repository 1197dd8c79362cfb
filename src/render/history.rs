//! `history`, for people.

use console::Color;

use super::page::{INDENT, Page, Style};
use crate::model::text::count;
use crate::record::{Outcome, RecordedRepair, RecordedRun};

/// Each run, and one line for each of its repairs.
pub fn list(runs: &[&RecordedRun], style: Style) -> String {
    let mut page = Page::new(style);
    if runs.is_empty() {
        page.line("No repair is on record.");
    }
    for run in runs {
        page.gap();
        heading(&mut page, run);
        for repair in &run.repairs {
            let changes = count(repair.changes.len(), "change");
            page.paragraph(
                &format!("{INDENT}- "),
                &format!("{}: {}, {changes}", title(repair), status(repair)),
            );
        }
    }
    page.finish()
}

/// One run, with each change.
pub fn show(run: &RecordedRun, style: Style) -> String {
    let mut page = Page::new(style);
    heading(&mut page, run);
    for repair in &run.repairs {
        page.gap();
        page.paragraph("", &format!("{}: {}", title(repair), status(repair)));
        for (number, recorded) in (1..).zip(&repair.changes) {
            let (change, indent) = (&recorded.change, format!("{INDENT}     "));
            let context = if run.clusters.len() > 1 {
                format!(" of context {}", recorded.context)
            } else {
                String::new()
            };
            page.paragraph(
                &format!("{INDENT}{number}. "),
                &format!("{} {}{context}", change.verb(), change.target()),
            );
            super::repairs::diff(&mut page, &change.diff());
            if recorded.outcome != Outcome::Done {
                page.paragraph(&indent, "it failed or was cut short, and may have landed all the same");
            }
            if let Some(why) = recorded.why_final.filter(|_| run.undoes.is_none()) {
                page.paragraph(&indent, &format!("cannot be undone: {why}"));
            }
        }
    }
    page.finish()
}

fn heading(page: &mut Page, run: &RecordedRun) {
    let what = run.undoes.as_ref().map_or("repair".to_owned(), |id| format!("undo of {id}"));
    page.heading(run.id.as_str(), Color::Cyan, &format!("{} {what}", run.at.strftime("%F %T UTC,")));
    for place in &run.clusters {
        let user = place.user.as_ref().or(run.local_user.as_ref()).map_or("an unknown user", String::as_str);
        page.paragraph(INDENT, &format!("by {user} in context {} ({})", place.context, place.server));
    }
}

fn title(repair: &RecordedRepair) -> String {
    format!("{} {}", repair.code, repair.subject.in_full())
}

fn status(repair: &RecordedRepair) -> String {
    let undone = repair.undone_by.as_ref().map(|id| format!(", then undone by {id}"));
    format!("{}{}", repair.status.name(), undone.unwrap_or_default())
}
