//! How long Consul takes for things, with its default settings.

use std::time::Duration;

/// Longer than an election takes, and than a follower keeps naming a leader that is gone.
pub const ELECTION: Duration = Duration::from_secs(12);
/// A server or a client that has just started retries its join every 30 s, and must then find the leader.
pub const SETTLING: Duration = Duration::from_secs(60);
/// Autopilot promotes a server within 20 s of its join.
pub const JOINING: Duration = Duration::from_secs(90);
/// Gossip refuses a replaced server's new address until the old one has been dead for 30 s. Only then can it join.
pub const REJOINING: Duration = Duration::from_secs(150);
/// A first install also waits for nodes, volumes and images. Nothing else extends a wait beyond this either.
pub const INSTALL: Duration = Duration::from_secs(600);
/// A follower must first join, and then waits up to 30 s for its own next look at the ACL mode.
pub const LEGACY_FOLLOWER: Duration = Duration::from_secs(180);
/// Autopilot's verdict on a server that has just restarted may still be about its predecessor.
pub const STABILISATION: Duration = Duration::from_secs(10);
/// Autopilot promotes a peer after 10 s of health, and checks every 10 s.
pub const PROMOTION: Duration = Duration::from_secs(30);
/// With no leader, a server stalls on a token that it cannot resolve by itself. Any other answer comes sooner than this.
pub const LEADERLESS_ANSWER: Duration = Duration::from_secs(2);
/// Around an election Consul holds a request for 7 s, and then retries it.
pub const HELD_REQUEST: Duration = Duration::from_secs(11);
/// A new leader calls even a good token unknown until it has replayed its log.
pub const REPLAY: Duration = Duration::from_secs(10);
/// The leader stores coordinates in a batch every 5 s.
pub const COORDINATE_BATCH: Duration = Duration::from_secs(6);
/// Two update periods and a margin, in a cluster of up to 960 agents.
pub const TWO_UPDATES: Duration = Duration::from_secs(70);
/// An agent has written its own node by this time after its start, unless it may not.
pub const FIRST_SYNC: Duration = Duration::from_secs(120);
/// A component that has lost its server or its leader is answered again within this time.
pub const RECONNECT: Duration = Duration::from_secs(30);
/// A component that has found no server for a while pauses for up to 60 s, and half as much again by chance, before it dials.
pub const REDIAL: Duration = Duration::from_secs(90);
/// Catalog sync writes every 30 s, and a controller that backs off is slower, so a log shows a pattern only over minutes.
pub const COMPONENT_LOG: Duration = Duration::from_secs(300);
/// The init job tries again every second, and an election fails it for less than this.
pub const JOB_RETRIES: Duration = Duration::from_secs(15);
/// A peering's stream sends a heartbeat every 15 s.
pub const FIRST_HEARTBEAT: Duration = Duration::from_secs(20);
/// Consul gives a stream up after this long with no heartbeat.
pub const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(120);
/// Newer controllers hold their leader's lock for 90 s, and try for it every 15 s.
pub const CONTROLLER_LOCK: Duration = Duration::from_secs(105);

/// The longest time between two coordinate updates of one agent, in a cluster of this many.
pub fn update_period(agents: usize) -> Duration {
    Duration::from_secs(2 * agents.div_ceil(64).max(15) as u64)
}
