//! The terminal: progress, prompts and traces, all on stderr.

mod progress;
pub mod prompt;

use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::MultiProgress;
pub use progress::Waiting;

use crate::model::text;

static SPINNERS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static VERBOSE: AtomicBool = AtomicBool::new(false);

/// Writes rendered text, whose untrusted parts are already escaped.
pub fn show(rendered: &str) {
    // A closed stderr must not stop a repair half-way.
    let _ = SPINNERS.suspend(|| std::io::stderr().write_all(rendered.as_bytes()));
}

/// Writes one line of untrusted text.
pub fn say(line: &str) {
    show(&format!("{}\n", text::escape(line)));
}

pub fn set_verbose(verbose: bool) {
    VERBOSE.store(verbose, Ordering::Relaxed);
}

/// Writes a line for `-v`. Callers pass methods, paths and statuses, never headers or bodies.
pub fn trace(line: std::fmt::Arguments<'_>) {
    if VERBOSE.load(Ordering::Relaxed) {
        say(&format!("{} {line}", jiff::Timestamp::now().strftime("%H:%M:%S%.3f")));
    }
}
