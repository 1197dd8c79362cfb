//! The built plugin with no cluster: the demo, usage, reports, and bad input.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

mod home;
mod manifests;
mod manual;
mod reports;
#[path = "../common/schema.rs"]
mod schema;
mod snapshots;
mod usage;
