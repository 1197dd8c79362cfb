//! The forms of a report, for people and for programs, and the manifests that the tool prints.

pub mod access;
mod alike;
pub mod deploy;
mod details;
mod finding;
mod folding;
mod github;
mod history;
mod interim;
mod json;
mod junit;
mod manual;
mod outcomes;
mod page;
mod prometheus;
mod repairs;
mod sarif;
mod table;
mod text;
mod verdict;

pub use github::render as github;
pub use history::{list as history, show as recorded_run};
pub use interim::{changes, found_so_far};
pub use json::{audit as audit_json, history as history_json, repairs as repairs_json};
pub use junit::render as junit;
pub use manual::{explain, explain_all, explain_error, list_codes};
pub use page::Style;
pub use prometheus::render as prometheus;
pub use repairs::{aftermath, beyond_undo, choice, proposal, summary as repair_summary};
pub use sarif::render as sarif;
pub use text::audit as audit_text;
