//! The repair engine: plan, confirm, apply, verify, and audit again.

mod consent;
mod engine;
mod event;
mod ledger;
mod plan;

pub use consent::Consent;
pub use engine::repair;
pub use ledger::{Ledger, RepairEntry, Status};
