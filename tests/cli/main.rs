//! The built plugin with no cluster: the demo, usage, reports, and bad input.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

mod api_double;
mod history;
mod home;
mod kubeconfigs;
#[cfg(target_os = "linux")]
mod limits;
mod manifests;
mod manual;
mod pinned;
mod reports;
#[path = "../common/schema.rs"]
mod schema;
#[cfg(target_os = "linux")]
mod signals;
mod snapshots;
mod unwell;
mod usage;
mod wait;
