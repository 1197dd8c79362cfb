use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::{SPINNERS, say, text};

/// Shows what is being waited for until dropped: a spinner on a terminal, one line elsewhere.
pub struct Waiting(ProgressBar);

impl Waiting {
    pub fn start(what: &str, limit: Duration) -> Self {
        let limit = format!("at most {}", text::span(limit));
        if SPINNERS.is_hidden() {
            say(&format!("{what} ({limit})"));
            return Self(ProgressBar::hidden());
        }
        let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed} of {prefix}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = SPINNERS.add(ProgressBar::new_spinner().with_style(style));
        spinner.set_message(text::escape(what));
        spinner.set_prefix(limit);
        spinner.enable_steady_tick(Duration::from_millis(120));
        Self(spinner)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
