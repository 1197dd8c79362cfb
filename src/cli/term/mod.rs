//! The terminal: progress, prompts and traces, all on stderr.

mod idle;
mod list;
mod progress;
pub mod prompt;
pub mod trace;
mod ui;

use std::io::Write;
use std::sync::LazyLock;

pub use idle::with_progress;
use indicatif::MultiProgress;
pub use progress::Terminal;

use crate::model::text;
use crate::render::Style;

static SPINNERS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub fn style() -> Style {
    Style::of(&console::Term::stderr())
}

/// Writes rendered text, whose untrusted parts are already escaped.
pub fn show(rendered: &str) {
    idle::note_output();
    write(rendered);
}

fn write(rendered: &str) {
    // A closed stderr must not stop a repair half-way.
    let _ = SPINNERS.suspend(|| std::io::stderr().write_all(rendered.as_bytes()));
}

/// Writes one line of untrusted text.
pub fn say(line: &str) {
    show(&format!("{}\n", text::escape(line)));
}
