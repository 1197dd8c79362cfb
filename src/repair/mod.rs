//! The repair engine: plan, confirm, apply, verify, and audit again.

mod backend;
mod consent;
mod dry_run;
mod effects;
mod engine;
mod event;
mod ledger;
mod plan;
#[cfg(test)]
mod tests;
mod ui;
mod undo;

pub use backend::Backend;
pub use consent::Consent;
pub use effects::Effects;
pub use engine::repair;
pub use ledger::{Ledger, Purpose, RepairEntry};
pub use ui::Ui;
pub use undo::{Undo, latest_run};

pub use crate::model::Status;
