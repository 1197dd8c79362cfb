//! The area's costlier reads. Each is made only if a selected check declares it.

use crate::audit::Need;

pub const LOGS: Need = Need("the servers' logs");
pub const VERDICTS: Need = Need("a watch of each server that its log leaves undecided");
pub const COMPONENTS: Need = Need("the components' Secrets and logins");
pub const LOGINS: Need = Need("the auth methods' reviewer tokens, and the logs of pods that cannot log in");
pub const LOGIN_TOKENS: Need = Need("the tokens that logins have made, and their pods");
pub const CLIENTS: Need = Need("Consul's members and nodes, and the logs of clients that differ from them");
pub const DOORS: Need = Need("the roles, the binding rules, and the holders of management tokens");
