use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::idle::Occupied;
use super::{SPINNERS, say};
use crate::model::{Progress, Waiting, text};

/// The waits that a pipe has been told of. Each is said once.
static ANNOUNCED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// The user's terminal, or whatever stderr is.
pub struct Terminal;

impl Progress for Terminal {
    fn waiting(&self, what: &str, limit: Duration) -> Box<dyn Waiting> {
        let occupied = Occupied::new();
        Box::new(ShownWait {
            spinner: Spinner::start(what, format!("at most {}", text::span(limit))),
            _occupied: occupied,
        })
    }

    fn say(&self, line: &str) {
        say(line);
    }
}

struct ShownWait {
    spinner: Spinner,
    _occupied: Occupied,
}

/// Shows what is being waited for until dropped: a spinner on a terminal, one line elsewhere.
pub(super) struct Spinner {
    bar: ProgressBar,
    what: String,
}

impl Spinner {
    pub(super) fn start(what: &str, limit: String) -> Self {
        if SPINNERS.is_hidden() {
            if ANNOUNCED.lock().is_ok_and(|mut all| all.insert(what.to_owned())) {
                super::write(&format!("{} ({limit})\n", text::escape(what)));
            }
            return Self { bar: ProgressBar::hidden(), what: what.to_owned() };
        }
        let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed} of {prefix}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = SPINNERS.add(ProgressBar::new_spinner().with_style(style));
        spinner.set_message(text::escape(what));
        spinner.set_prefix(limit);
        spinner.enable_steady_tick(Duration::from_millis(120));
        Self { bar: spinner, what: what.to_owned() }
    }
}

impl Waiting for ShownWait {
    fn show_obstacle(&self, obstacle: Option<&str>) {
        let Spinner { bar, what } = &self.spinner;
        let line = obstacle.map_or_else(|| what.clone(), |obstacle| format!("{what}: {obstacle}"));
        bar.set_message(text::escape(&line));
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
