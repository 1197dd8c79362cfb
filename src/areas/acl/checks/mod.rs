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
mod server_token;
mod surplus;
mod tokenless;

use super::facts::Consul;
use crate::audit::{Check, Code};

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

/// Further codes that need the logs, but never a watch.
pub const NEED_LOGS: &[&Code] = &[&mode::LEGACY, &bootstrap_token::MISSING, &bootstrap_token::INVALID];

pub const NEED_COMPONENTS: &[&Code] = components::CHECK.codes;

/// How long a state that is normal at start-up counts as `info`.
const GRACE: std::time::Duration = std::time::Duration::from_secs(60);
