//! What a repair is written against: every write, wait and proof goes through a [`Run`].

mod consul;
mod ensure;
mod guard;
mod lease;
mod ownership;
mod poll;
mod restart;
mod run;
mod steps;

pub use consul::{RELOAD_EFFECT, Reloads, require_agent_write, require_right};
pub use poll::{NEW_POD, PROMPTLY, STEADILY, poll};
pub use restart::Pace;
pub use run::{Run, Verification};
pub use steps::{Detail, Step, Steps};

/// A repair's way to say that the tool must not do this, and what a person should do instead.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ByHand(pub String);

/// The error by which a condition ends a wait early, since it can no longer come true.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct GiveUp(pub String);

/// What a check proposes for its finding.
#[async_trait::async_trait(?Send)]
pub trait Repair: std::fmt::Debug {
    /// Reads afresh, and writes only what is still missing. It is called once as a rehearsal and once for
    /// real, cannot tell which, and may be killed at any point and called again.
    async fn apply(&self, run: &Run) -> anyhow::Result<()>;
}
