//! The area's checks. A repair runs after those of the checks above it.

mod agent_policy;
mod bootstrap_token;
mod components;
mod init_job;
mod leader;
mod mode;
mod node_id;
mod persistence;
mod replication;
mod reset;
mod server_token;
mod surplus;
mod tokenless;

use super::facts::Consul;
use crate::audit::{Check, Code, Selection};

/// These hold even where ACLs are off, or no server runs.
pub const UNCONDITIONAL: &[Check<Consul>] = &[reset::CHECK];

pub const CHECKS: &[Check<Consul>] = &[
    leader::CHECK,
    mode::CHECK,
    init_job::CHECK,
    bootstrap_token::CHECK,
    replication::CHECK,
    agent_policy::CHECK,
    server_token::CHECK,
    components::CHECK,
    persistence::CHECK,
    tokenless::CHECK,
    node_id::CHECK,
    surplus::CHECK,
];

/// The codes that need the servers' logs, and perhaps a watch.
pub const NEED_VERDICTS: &[&Code] = &[
    &agent_policy::WEAK,
    &agent_policy::MISSING,
    &server_token::MISSING,
    &server_token::INVALID,
    &server_token::WEAK,
    &server_token::FAILING,
    &server_token::UNKNOWN,
];

/// The codes whose findings rest on no log, and not on whether Consul is bootstrapped.
const SELF_CONTAINED: [&[&Code]; 4] =
    [reset::CHECK.codes, persistence::CHECK.codes, node_id::CHECK.codes, surplus::CHECK.codes];

pub fn need_logs(selection: &Selection) -> bool {
    CHECKS.iter().any(|check| !SELF_CONTAINED.contains(&check.codes) && selection.wants_any(check.codes))
}

pub const NEED_COMPONENTS: &[&Code] = components::CHECK.codes;

/// How long a state that is normal at start-up counts as `info`.
const GRACE: std::time::Duration = std::time::Duration::from_secs(60);
