//! The area's checks. A repair runs after those of the checks above it.

mod agent_policy;
mod bootstrap_token;
mod clients;
mod components;
mod doors;
mod init_job;
mod leader;
mod login_denied;
mod login_tokens;
mod logins;
mod mode;
mod node_id;
mod persistence;
mod replication;
mod reset;
mod server_remedy;
mod server_token;
mod surplus;
mod tokenless;

use std::collections::BTreeSet;

use super::facts::Acls;
use crate::areas::shared::{MANAGEMENT_TOKEN, QUORUM};
use crate::audit::{Check, Finding, Prerequisite, Remedy};
use crate::inventory::Replica;
use crate::model::text::{count, some_of};

/// These run even where ACLs are off, or no server runs.
pub const UNCONDITIONAL: &[Check<Acls>] = &[reset::CHECK];

/// This runs even where the servers have not loaded the config that turns ACLs on.
pub const BEFORE_ACLS_LOAD: &[Check<Acls>] = &[init_job::CHECK];

pub const CHECKS: &[Check<Acls>] = &[
    leader::CHECK,
    mode::CHECK,
    init_job::CHECK,
    bootstrap_token::CHECK,
    replication::CHECK,
    agent_policy::CHECK,
    server_token::CHECK,
    components::CHECK,
    replication::SECRET_CHECK,
    logins::CHECK,
    login_denied::CHECK,
    clients::CHECK,
    login_tokens::GONE_CHECK,
    persistence::CHECK,
    doors::CHECK,
    doors::DEFAULT_CHECK,
    tokenless::CHECK,
    node_id::CHECK,
    surplus::CHECK,
    login_tokens::ORPHANS_CHECK,
];

/// Consul has made its first token. Until then every other token is missing or unknown. It belongs to the servers'
/// StatefulSet.
const BOOTSTRAP: Prerequisite = Prerequisite("the ACL bootstrap");
/// Like [`BOOTSTRAP`], but lost only when Consul itself answers that it is not bootstrapped. Findings about other
/// tokens are then left out.
const ANY_TOKEN: Prerequisite = Prerequisite("any token at all");

/// Pods can log in, and get the rights that they need. It belongs to the servers' StatefulSet.
const LOGIN: Prerequisite = Prerequisite("a login that works");

/// A secondary copies the primary's ACLs. It belongs to the servers' StatefulSet.
const REPLICATION: Prerequisite = Prerequisite("ACL replication");

/// A Secret holds a token that works.
const WORKING_TOKEN: Prerequisite = Prerequisite("a token that works");

/// Makes a finding about a token an effect of a bootstrap that has not happened.
fn after_bootstrap(consul: &Acls, finding: Finding) -> Finding {
    let set = consul.set();
    finding.part_of(ANY_TOKEN, &set).effect_of(BOOTSTRAP, &set).effect_of(REPLICATION, &set)
}

/// Declares what a repair needs to make a token: a quorum and a management token.
fn making_tokens(consul: &Acls, remedy: Remedy) -> Remedy {
    let set = consul.set();
    remedy.needs(QUORUM, &set).needs(MANAGEMENT_TOKEN, &set)
}

/// What an opt-in restart of these pods costs.
fn restart_cost(pods: &[Replica]) -> String {
    let namespaces: BTreeSet<&String> = pods.iter().filter_map(|one| one.pod.namespace.as_ref()).collect();
    format!(
        "It restarts {} in {}. What each one serves stops meanwhile.",
        count(pods.len(), "pod"),
        some_of(namespaces)
    )
}
