//! `history`, for people.

use console::Color;

use super::page::{INDENT, Page, Style};
use crate::model::text::count;
use crate::record::{ChangeOutcome, RecordedRepair, RecordedRun};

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
            page.item("-", &format!("{}: {}, {changes}", title(repair), status(repair)));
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
            page.item(&format!("{number}."), &(change.title() + &context));
            super::repairs::diff(&mut page, &change.diff());
            if recorded.outcome != ChangeOutcome::Done {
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
    for cluster in &run.clusters {
        let user =
            cluster.user.as_ref().or(run.local_user.as_ref()).map_or("an unknown user", String::as_str);
        page.paragraph(INDENT, &format!("by {user} in context {} ({})", cluster.context, cluster.server));
    }
}

fn title(repair: &RecordedRepair) -> String {
    format!("{} {}", repair.code, repair.subject.in_full())
}

fn status(repair: &RecordedRepair) -> String {
    let undone = repair.undone_by.as_ref().map(|id| format!(", then undone by {id}"));
    format!("{}{}", repair.status.name(), undone.unwrap_or_default())
}
