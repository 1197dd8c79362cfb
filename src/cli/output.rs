//! Results, on stdout.

use std::io::{ErrorKind, Write};

use serde::Serialize;

use super::exit::Exit;
use crate::report::Style;
use crate::term;

pub fn style() -> Style {
    Style::of(&console::Term::stdout())
}

/// Gives `exit` back, unless a clean result was lost. A reader that has gone, like `head`, is no loss.
pub fn text(text: &str, exit: Exit) -> Exit {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => lost(&error, exit),
        _ => exit,
    }
}

pub fn json(document: &impl Serialize, exit: Exit) -> Exit {
    match serde_json::to_string_pretty(document) {
        Ok(json) => text(&format!("{json}\n"), exit),
        Err(error) => lost(&error, exit),
    }
}

fn lost(error: &dyn std::error::Error, exit: Exit) -> Exit {
    term::say(&format!("error: cannot write the result: {error}"));
    if exit == Exit::Clean { Exit::Incomplete } else { exit }
}
