//! The built plugin against the Consul, consul-k8s, chart and krew that `tests/upstream` is given.
//!
//! The first modules are also in `main.rs`. Here, their `Consul::install` runs Helm and the real init Job.
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod bootstrap_token;
mod components;
mod server_tokens;
mod split;
#[allow(dead_code, unused_imports, reason = "some helpers serve only the other suite")]
mod support;
mod verdicts;

/// What only the real programs can show.
mod upstream {
    mod init_job;
}
