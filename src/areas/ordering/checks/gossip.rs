//! What the gossip key means for a restart.

use crate::areas::ordering::facts::Set;
use crate::areas::ordering::faults::{Fault, Faults};
use crate::areas::ordering::outdated::rewritten_key;
use crate::consul::config::gossip::{GossipKey, KeyState};

/// Why a new server, with no keyring but this key, could not gossip with the others.
pub fn join_faults(set: &Set) -> Faults {
    let mut faults = Faults::default();
    let Some((consul, key)) = set.consul().zip(rewritten_key(set)).filter(|_| set.replicas > 1) else {
        return faults;
    };
    let source = &key.source;
    let text = match consul.key_state.found() {
        Some(KeyState::NotEncrypted) if !key.allows_plaintext => format!(
            "{source} turns gossip encryption on, and the running agents do not encrypt: first restart with \
             encrypt_verify_incoming and encrypt_verify_outgoing false"
        ),
        Some(KeyState::Missing | KeyState::NotPrimary) if !key.keeps_keyring => {
            format!("the agents do not use the gossip key in {source}, and a new server keeps no other")
        }
        _ => return faults,
    };
    faults.add(Fault::new(&source.name, Some(source.clone()), text));
    faults
}

/// The key, if it is newer than a server and it is not known whether the agents use it.
pub fn unproved_key(set: &Set) -> Option<&GossipKey> {
    let key = rewritten_key(set)?;
    let is_known =
        !matches!(set.consul()?.key_state.found(), None | Some(KeyState::Denied | KeyState::OneOfSeveral));
    let written = set.sources.written(&key.source)?;
    (!is_known && set.pods().ok()?.iter().any(|pod| pod.created < written)).then_some(key)
}
