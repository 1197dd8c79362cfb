//! How the layers below the command line tell the user what they are doing.

use std::time::Duration;

/// The text is untrusted; an implementation escapes it.
pub trait Progress: Send + Sync {
    /// Shows what is being waited for, until the guard is dropped.
    #[must_use]
    fn waiting(&self, what: &str, limit: Duration) -> Box<dyn Waiting>;

    /// One line for the user.
    fn say(&self, line: &str);
}

/// The guard of one wait.
pub trait Waiting {
    /// Why the wait goes on.
    fn show_obstacle(&self, obstacle: Option<&str>);
}

/// Shows nothing.
pub struct Silent;

impl Progress for Silent {
    fn waiting(&self, _: &str, _: Duration) -> Box<dyn Waiting> {
        Box::new(Self)
    }

    fn say(&self, _: &str) {}
}

impl Waiting for Silent {
    fn show_obstacle(&self, _: Option<&str>) {}
}
