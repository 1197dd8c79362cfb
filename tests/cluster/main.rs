//! The built plugin against a real Kubernetes with real Consul servers. `tests/run` starts both.
//!
//! Each test has a namespace of its own. Results are checked by asking Consul and Kubernetes.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::print_stderr,
    clippy::unwrap_used
)]

/// Tests start in the order of their names, and these take longest.
#[path = "."]
mod _first {
    mod login_tokens;
    mod roll_back;
    mod rotate;
    mod server_down;
    mod server_restarts;
    mod server_tokens;
    mod stalls;
}

mod agent_verdicts;
mod agreement;
mod bad_input;
mod bad_tokens;
mod bootstrap_token;
mod causes;
mod certificates;
mod clients;
mod components;
mod connection;
mod demo;
mod doors;
mod doubles;
mod emqx;
mod gossip;
mod helm;
mod immutable;
mod init_job;
mod interruptions;
mod kubeadm;
mod least_privilege;
mod legacy_mode;
mod logins;
mod manifests;
mod mesh;
mod outcomes;
mod pair;
mod peering;
mod peering_calls;
mod questions;
mod quotes;
mod raft;
mod reads;
mod selection;
mod server_reloads;
mod split;
mod stateful_sets;
mod support;
mod undo;
mod undo_kubeadm;
mod unwell;
mod variants;
mod vault;
mod wait;
