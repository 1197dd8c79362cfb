//! The area's checks, in the order of kubeadm's phases. A repair runs after those of the checks above it.

mod addons;
mod bindings;
mod certs;
mod cluster_info;
mod config;
mod contents;
mod grant_gaps;
mod init;
mod interruption;
mod node;
mod rbac;
mod signer;
mod tokens;

pub use grant_gaps::locked_out;

use super::facts::Kubeadm;
use crate::audit::{Check, Finding, Findings, Grade};

pub const CHECKS: &[Check<Kubeadm>] = &[
    init::CHECK,
    config::CHECK,
    contents::CHECK,
    contents::SOCKET_CHECK,
    node::CHECK,
    bindings::CHECK,
    rbac::CHECK,
    cluster_info::CHECK,
    signer::CHECK,
    tokens::CHECK,
    certs::CHECK,
    addons::CHECK,
];

/// Reports a finding. Links it to an interrupted init, and makes its repair opt-in unless kubeadm certainly made the
/// cluster.
fn report(kubeadm: &Kubeadm, out: &mut Findings, finding: Finding) {
    let mut finding = interruption::link_to_interruption(kubeadm, finding);
    if !kubeadm.confirmed && finding.grade() == Some(Grade::Safe) {
        let cost = "These objects lack kubeadm's marks, so another installer may manage them.";
        finding.repair = finding.repair.map(|remedy| remedy.costing(cost));
    }
    out.find(finding);
}

/// The error of `kubeadm join`, as a line of evidence.
fn join_fails(error: &str) -> String {
    format!("kubeadm join fails with: {error}")
}
