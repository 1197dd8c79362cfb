//! The area's checks. Of several findings that take the quorum away, the first in this list counts as the cause.

mod certificates;
mod clients;
mod components;
mod dead_peers;
mod gossip;
mod quorum;
mod server_down;
mod split;
mod voting;

use std::time::Duration;

pub use certificates::{reload_objection, stale_servers};
pub use dead_peers::removal_objection;
pub use gossip::rotation_objection;
pub use quorum::replicas_for_quorum;

use super::facts::{RaftCluster, Server};
use crate::audit::Check;
use crate::model::Kind;

pub const CHECKS: &[Check<RaftCluster>] = &[
    split::CHECK,
    server_down::CHECK,
    certificates::CHECK,
    quorum::CHECK,
    gossip::CHECK,
    voting::CHECK,
    dead_peers::CHECK,
    clients::CHECK,
    components::CHECK,
];

const SUBJECTS: &[Kind] = &[Kind::StatefulSet, Kind::Pod];

/// How long a state that may pass by itself counts as `info`.
const GRACE: Duration = Duration::from_secs(60);

/// Whether some server has only just stopped or started, as each does once in a rollout.
fn is_settling(facts: &RaftCluster) -> bool {
    facts.servers.iter().any(|server| match &server.failure {
        Some(failure) => failure.stalled_for < GRACE,
        None => facts.uptime(server) < GRACE,
    })
}

fn names<'a>(servers: impl IntoIterator<Item = &'a Server>) -> String {
    crate::model::text::some_of(servers.into_iter().map(|server| &server.name))
}
