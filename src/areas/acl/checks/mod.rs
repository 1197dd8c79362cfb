//! The area's checks. A repair runs after those of the checks above it.

mod agent_policy;
mod leader;
mod server_token;

use super::facts::Consul;
use crate::audit::{Check, Code};

pub const CHECKS: &[Check<Consul>] = &[leader::CHECK, agent_policy::CHECK, server_token::CHECK];

/// The codes that need the servers' logs, and perhaps a watch.
pub const NEED_VERDICTS: &[&Code] = &[
    &agent_policy::WEAK,
    &server_token::MISSING,
    &server_token::INVALID,
    &server_token::WEAK,
    &server_token::FAILING,
];

/// How long a state that is normal at start-up counts as `info`.
const GRACE: std::time::Duration = std::time::Duration::from_secs(60);
