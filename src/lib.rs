//! Finds what bootstrap jobs and operators left undone in a Kubernetes cluster, and finishes it.
//!
//! ```text
//! connect -> collect -> Snapshot -> checks -> findings -> render
//!                                                `-> plan -> confirm -> apply -> verify
//! ```
//!
//! The interface is the command line and its JSON reports. The library exports only its entry point.

mod access;
mod areas;
mod audit;
mod cli;
mod client;
mod consul;
mod documents;
mod inventory;
mod model;
mod record;
mod render;
mod repair;
#[cfg(test)]
mod testing;
mod writes;

pub use cli::run;
