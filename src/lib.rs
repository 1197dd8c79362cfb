//! Finds what bootstrap jobs and operators left undone in a Kubernetes cluster, and finishes it.
//!
//! ```text
//! connect -> collect -> Snapshot -> checks -> findings -> render
//!                                                `-> plan -> confirm -> apply -> verify
//! ```
//!
//! The interface is the command line and its JSON reports. The library exports only its entry point.

mod areas;
mod audit;
mod certificates;
mod cli;
mod client;
mod deploy;
mod installation;
mod json;
mod manifests;
mod repair;
mod report;
mod term;
#[cfg(test)]
mod testing;
mod volumes;

pub use cli::run;
