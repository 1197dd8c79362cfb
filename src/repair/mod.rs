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

pub use backend::Backend;
pub use consent::Consent;
pub use effects::Effects;
pub use engine::repair;
pub use ledger::{Ledger, RepairEntry, Status};
pub use ui::Ui;
