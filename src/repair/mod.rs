//! The repair engine: plan, confirm, apply, verify, and audit again.

mod consent;
mod diff;
mod engine;
mod ensure;
mod event;
mod lease;
mod ledger;
mod merge;
mod owner;
mod plan;
mod poll;
mod run;
mod steps;

pub use consent::Consent;
pub use engine::repair;
pub use ensure::stand_in_for;
pub use lease::is_held;
pub use ledger::{Detail, Entry, Ledger, Status};
pub use merge::{merged, serves};
pub use owner::of as sync_tool;
pub use poll::poll;
pub use run::Run;
pub use steps::Step;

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
