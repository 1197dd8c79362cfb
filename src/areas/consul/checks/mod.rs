//! The area's checks.

mod split;

use super::facts::RaftCluster;
use crate::audit::Check;

pub const CHECKS: &[Check<RaftCluster>] = &[split::CHECK];
