//! The area's checks. Of several findings that take the quorum away, the first in this list counts as the cause.

mod certificates;
mod clients;
mod components;
mod cut_off;
mod datacenters;
mod dead_peers;
mod gossip;
mod quorum;
mod rotation;
mod server_down;
mod serving;
mod split;
mod versions;
mod voting;

use super::facts::RaftCluster;
use crate::audit::Check;
use crate::consul::Server;
use crate::model::{Command, Kind, ObjectRef};

pub use certificates::{reload_objection, stale_servers};
pub use dead_peers::removal_objection;
pub use rotation::ROTATION;

pub const CHECKS: &[Check<RaftCluster>] = &[
    versions::CHECK,
    split::CHECK,
    server_down::CHECK,
    certificates::CHECK,
    quorum::CHECK,
    serving::CHECK,
    gossip::CHECK,
    voting::CHECK,
    dead_peers::CHECK,
    clients::CHECK,
    components::CHECK,
    cut_off::CHECK,
    datacenters::CHECK,
    rotation::CHECK,
];

/// The checks of a release that has no server to ask.
pub const WITHOUT_SERVERS: &[Check<RaftCluster>] =
    &[versions::CHECK, serving::CHECK, clients::CHECK, components::CHECK, cut_off::CHECK];

const SUBJECTS: &[Kind] = &[Kind::StatefulSet, Kind::Pod];

fn names<'a>(servers: impl IntoIterator<Item = &'a Server>) -> String {
    crate::model::text::some_of(servers.into_iter().map(|server| &server.name))
}

fn log_command(pod: &ObjectRef, container: &str) -> Command {
    Command::kubectl(&["logs"]).object(pod).args(&["-c", container])
}
