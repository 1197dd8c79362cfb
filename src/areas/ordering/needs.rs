//! The area's costlier reads. Each is made only if a selected check declares it.

use crate::audit::Need;

pub const EMQX_RESOURCES: Need = Need("EMQX resources");
pub const APPLIED: Need = Need("what Consul's servers have applied, where their files are newer");
pub const QUORUM_IF_DUE: Need = Need("autopilot's view, where a restart is due");
pub const QUORUM_ALWAYS: Need = Need("autopilot's view of every installation");
pub const STALLS: Need = Need("the Events, the log and the revisions of a set that waits for a pod");
pub const CLAIMS: Need = Need("the names of all claims, where a set has some");
