//! The area's checks. Of several findings that take the quorum away, the first in this list counts as the cause.

mod certificates;
mod clients;
mod components;
mod dead_peers;
mod gossip;
mod keyring;
mod quorum;
mod server_down;
mod split;
mod voting;

use super::facts::RaftCluster;
use crate::audit::Check;
use crate::consul::Server;
use crate::model::Kind;

pub use certificates::{reload_objection, stale_servers};
pub use dead_peers::removal_objection;
pub use keyring::rotation_objection;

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

fn names<'a>(servers: impl IntoIterator<Item = &'a Server>) -> String {
    crate::model::text::some_of(servers.into_iter().map(|server| &server.name))
}
