use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::{SPINNERS, say};
use crate::model::text;

/// Shows what is being waited for until dropped: a spinner on a terminal, one line elsewhere.
pub struct Waiting {
    spinner: ProgressBar,
    what: String,
}

impl Waiting {
    pub fn start(what: &str, limit: Duration) -> Self {
        let limit = format!("at most {}", text::span(limit));
        if SPINNERS.is_hidden() {
            say(&format!("{what} ({limit})"));
            return Self { spinner: ProgressBar::hidden(), what: what.to_owned() };
        }
        let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed} of {prefix}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = SPINNERS.add(ProgressBar::new_spinner().with_style(style));
        spinner.set_message(text::escape(what));
        spinner.set_prefix(limit);
        spinner.enable_steady_tick(Duration::from_millis(120));
        Self { spinner, what: what.to_owned() }
    }

    /// Adds to the spinner why the wait goes on.
    pub fn show_obstacle(&self, obstacle: Option<&str>) {
        let line =
            obstacle.map_or_else(|| self.what.clone(), |obstacle| format!("{}: {obstacle}", self.what));
        self.spinner.set_message(text::escape(&line));
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.spinner.finish_and_clear();
    }
}
