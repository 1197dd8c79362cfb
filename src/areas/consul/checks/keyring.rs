//! What the keyring means for other checks, and for its repair.

use crate::areas::consul::facts::{Keyring, RaftCluster};
use crate::consul::Server;

pub fn is_stranded(facts: &RaftCluster, server: &Server) -> bool {
    let reach = facts.gossip.as_ref().and_then(|gossip| gossip.keyring.found()?.reach.found());
    reach.is_some_and(|reach| reach.stranded.contains(&server.name))
}

/// Why this tool must not change the keyring.
pub fn rotation_objection(keyring: &Keyring) -> Option<String> {
    match keyring.reach.known() {
        Err(problem) => {
            Some(format!("it is not known whether every member can be reached ({})", problem.reason))
        }
        Ok(reach) => reach?.objection(),
    }
}
