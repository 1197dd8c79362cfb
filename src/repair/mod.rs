//! The repair engine: plan, confirm, apply, verify, and audit again.

mod consent;
mod engine;
mod ledger;
mod plan;
mod run;

pub use consent::Consent;
pub use engine::repair;
pub use ledger::{Entry, Ledger, Status};
pub use run::{Run, Step};

/// What a check proposes for its finding.
#[async_trait::async_trait(?Send)]
pub trait Repair: std::fmt::Debug {
    /// Reads afresh, and writes only what is still missing. It is called once as a rehearsal and once for
    /// real, cannot tell which, and may be killed at any point and called again.
    async fn apply(&self, run: &Run) -> anyhow::Result<()>;
}
