//! The gossip key of the config, against the keyring that the agents use.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use crate::client::consul::{ConsulError, GossipPool};
use crate::consul::Session;
use crate::model::{ObjectRef, Problem};

/// Go does not mind stray bits in the last character.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

/// A key that a ConfigMap or Secret gives the servers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GossipKey {
    pub source: ObjectRef,
    pub fingerprint: String,
    /// A restarted server finds its keyring on its volume, and ignores this key.
    pub keeps_keyring: bool,
    /// The first stage of turning encryption on: the servers send and accept plain text.
    pub allows_plaintext: bool,
}

/// How the agents stand to the config's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum KeyState {
    /// Some agent does not encrypt its gossip at all.
    NotEncrypted,
    /// Some agent lacks it.
    Missing,
    /// All have it, and some encrypt with another.
    NotPrimary,
    /// All have it and others, and this version of Consul does not say which they encrypt with.
    OneOfSeveral,
    InUse,
    /// No token with `keyring:read` is at hand.
    Denied,
}

/// A gossip key's fingerprint; `None` if the key is not base64. As in Go, line ends do not count.
pub fn fingerprint(key: &str) -> Option<String> {
    let bytes = BASE64.decode(key.replace(['\r', '\n'], "")).ok()?;
    Some(BASE64.encode(ring::digest::digest(&ring::digest::SHA256, &bytes)).chars().take(16).collect())
}

/// Reads the keyring, for which Consul asks every agent of the datacenter.
pub async fn read_state(session: &Session<'_>, key: &GossipKey) -> Result<KeyState, Problem> {
    let pools = session.reach_any().await?.1.keyring().await;
    pools.map(|pools| state(&pools, &key.fingerprint)).or_else(state_of_error)
}

/// What a failed read of the keyring says of the key, if anything.
pub fn state_of_error(error: ConsulError) -> Result<KeyState, Problem> {
    match error {
        ConsulError::GossipNotEncrypted => Ok(KeyState::NotEncrypted),
        error if error.is_refusal() => Ok(KeyState::Denied),
        error => Err(error.into()),
    }
}

pub fn state(pools: &[GossipPool], wanted: &str) -> KeyState {
    let of_pool = |pool: &GossipPool| {
        let key =
            pool.keys.iter().find(|key| fingerprint(key.secret.expose_secret()).as_deref() == Some(wanted));
        match key.filter(|key| key.installed_on >= pool.agents).map(|key| key.primary_on) {
            None => KeyState::Missing,
            Some(Some(agents)) if agents < pool.agents => KeyState::NotPrimary,
            Some(None) if pool.keys.len() > 1 => KeyState::OneOfSeveral,
            Some(_) => KeyState::InUse,
        }
    };
    pools.iter().map(of_pool).find(|state| *state != KeyState::InUse).unwrap_or(KeyState::InUse)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::KeyState::*;
    use super::*;

    #[test]
    fn a_key_is_in_use_once_every_agent_encrypts_with_it() {
        let (old, new) = ("AAAA", "BBBB");
        for (keys, primary, expected) in [
            (json!({ old: 3 }), json!({ old: 3 }), Missing),
            (json!({ old: 3, new: 2 }), json!({ old: 3 }), Missing),
            (json!({ old: 3, new: 3 }), json!({ old: 3 }), NotPrimary),
            (json!({ old: 3, new: 3 }), json!({ old: 1, new: 2 }), NotPrimary),
            (json!({ old: 3, new: 3 }), json!({ new: 3 }), InUse),
            (json!({ old: 3, new: 3 }), json!(null), OneOfSeveral),
            (json!({ new: 3 }), json!(null), InUse),
        ] {
            let pool = json!({ "Keys": keys, "PrimaryKeys": primary, "NumNodes": 3 });
            let pools = [serde_json::from_value(pool.clone()).unwrap()];
            assert_eq!(state(&pools, &fingerprint("BBBB\r\n").unwrap()), expected, "{pool}");
        }
    }
}
