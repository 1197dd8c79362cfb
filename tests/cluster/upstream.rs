//! The built plugin against the Consul, consul-k8s, chart and krew that `tests/upstream` is given.
//!
//! The first modules are also in `main.rs`. Here, their `Consul::install` runs Helm and the real init Job.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::print_stderr,
    clippy::string_slice,
    clippy::unwrap_used
)]

mod agent_verdicts;
mod agreement;
mod bad_tokens;
mod bootstrap_token;
mod certificates;
mod clients;
mod components;
mod demo;
mod doors;
#[allow(dead_code, unused_imports, reason = "some doubles serve only the other suite")]
mod doubles;
mod gossip;
mod helm;
mod init_job;
mod least_privilege;
mod login_tokens;
mod logins;
mod pair;
mod peering;
mod questions;
mod raft;
mod reads;
mod rotate;
mod server_down;
mod server_reloads;
mod server_restarts;
mod server_tokens;
mod split;
#[allow(dead_code, unused_imports, reason = "some helpers serve only the other suite")]
mod support;
mod undo;
mod unwell;
mod wait;

/// What only the real programs can show.
mod upstream {
    mod component_tokens;
    mod init_job;
    mod krew;
    mod ordering;
    mod restore;
    mod rollouts;
    mod scaling;
    mod traffic;
    mod upgrades;
    mod variants;
}
