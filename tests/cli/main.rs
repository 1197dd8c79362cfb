//! The built plugin with no cluster: the demo, usage, reports, and bad input.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

mod api_double;
mod home;
#[cfg(target_os = "linux")]
mod limits;
mod manifests;
mod manual;
mod reports;
#[path = "../common/schema.rs"]
mod schema;
mod snapshots;
mod unwell;
mod usage;
