//! The area's costlier reads. Each is made only if a selected check declares it.

use crate::audit::Need;

pub const LOGS: Need = Need("the servers' logs");
pub const VERDICTS: Need = Need("a watch of each server that its log leaves undecided");
pub const COMPONENTS: Need = Need("the components' Secrets and logins");
