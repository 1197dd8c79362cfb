//! The area's costlier reads. Each is made only if a selected check declares it.

use crate::audit::Need;

pub const KEYRING: Need = Need("the gossip keyring");
pub const DEPENDENTS: Need = Need("the release's clients, injector and gateways");
pub const OTHER_DATACENTERS: Need = Need("an answer from each other datacenter");
