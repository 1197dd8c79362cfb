//! The area's checks, in the order of kubeadm's phases. A repair runs after those of the checks above it.

mod addons;
mod bindings;
mod certs;
mod cluster_info;
mod config;
mod init;
mod node;
mod rbac;
mod tokens;

pub use rbac::locked_out;

use super::facts::Kubeadm;
use crate::audit::{Check, Code, Finding, Findings, Grade};

pub const CHECKS: &[Check<Kubeadm>] = &[
    init::CHECK,
    config::CHECK,
    node::CHECK,
    bindings::CHECK,
    rbac::CHECK,
    cluster_info::CHECK,
    tokens::CHECK,
    certs::CHECK,
    addons::CHECK,
];

/// The codes that need Secrets read.
pub const NEED_SECRETS: &[&Code] = &[
    &init::INCOMPLETE,
    &rbac::MISSING,
    &rbac::JOINS_UNAPPROVED,
    &rbac::CERTS_UNREADABLE,
    &tokens::UNSIGNED,
    &tokens::EXPIRED,
    &tokens::MALFORMED,
    &tokens::PERMANENT,
    &certs::PERMANENT,
];

pub const NEED_SERVICES: &[&Code] = &[&addons::INCOMPLETE, &addons::MISSING, &addons::DNS_ADDRESS];

pub const NEED_GRANTS: &[&Code] = &[
    &init::INCOMPLETE,
    &bindings::MISDIRECTED,
    &rbac::MISSING,
    &rbac::JOINS_UNAPPROVED,
    &rbac::CLUSTER_INFO_PRIVATE,
    &rbac::CERTS_UNREADABLE,
    &rbac::ADMINS_UNBOUND,
    &rbac::KUBELET_CLIENT_UNBOUND,
    &addons::INCOMPLETE,
];

/// Every finding passes here: an interrupted init stands in for its consequences, and only kubeadm's own
/// cluster is repaired without being asked.
fn report(kubeadm: &Kubeadm, out: &mut Findings<'_>, finding: Finding) {
    let Some(mut finding) = init::unless_explained(kubeadm, out, finding) else { return };
    if !kubeadm.confirmed && finding.grade() == Some(Grade::Safe) {
        let cost = "These objects lack kubeadm's marks, so another installer may manage them.";
        finding.repair = finding.repair.map(|remedy| remedy.opt_in(cost));
    }
    out.find(finding);
}

/// The error of `kubeadm join`, as a line of evidence.
fn join_fails(error: &str) -> String {
    format!("kubeadm join fails with: {error}")
}
