//! A broken Consul to try the plugin on. `tests/try` runs it.

#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::print_stderr,
    clippy::unwrap_used
)]

#[allow(dead_code, unused_imports, reason = "the cluster tests use the rest")]
#[path = "../tests/cluster/support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;

use support::{Chart, Consul, Namespace};

fn main() {
    eprintln!("Starting three Consul servers, and giving tokens to two of them.");
    let namespace = Namespace::new("consul");
    Consul::install(&namespace, Chart { tls: true, ..Chart::default() }, &[0, 1]);
    eprintln!("kubectl now reaches the test cluster. Try `kubectl aclctl doctor`, and end with `exit`.");

    // An installed plugin comes first.
    let built = Path::new(env!("CARGO_BIN_EXE_kubectl-aclctl")).parent().unwrap();
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), built.display());
    // A start-up file might point KUBECONFIG at a cluster that matters.
    let mut shell = Command::new("bash");
    shell
        .arg("--norc")
        .env("PS1", "lab$ ")
        .env("PATH", path)
        .env("KUBECONFIG", namespace.lab.folder.join("kubeconfig"));
    shell.status().unwrap();
}
