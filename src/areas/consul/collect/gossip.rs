//! The keyring. Consul asks every agent for it.

use k8s_openapi::api::apps::v1::StatefulSet;
use secrecy::ExposeSecret;

use crate::areas::consul::facts::{Gossip, KeyUse, Keyring};
use crate::client::consul::GossipPool;
use crate::consul::config::Startup;
use crate::consul::config::gossip::{self, GossipKey};
use crate::consul::keyring::Reach;
use crate::consul::{Servers, Session, claims};
use crate::model::{Problem, Reading};

pub async fn read(
    session: &Session<'_>,
    facts: &Servers,
    startup: &Startup,
    set: &StatefulSet,
    namespace: Option<&str>,
) -> Option<Gossip> {
    let (key, _) = startup.gossip_key.as_ref()?;
    let (claims, keyring) =
        tokio::join!(claims::list(&session.cluster.kube, namespace), read_keyring(session, startup, key));
    let own_claims =
        claims.iter().flatten().filter(|claim| claim.is_of(&facts.set())).map(|claim| claim.created);
    let made = own_claims.chain(set.metadata.creation_timestamp.as_ref().map(|time| time.0)).min();
    Some(Gossip {
        key: key.clone(),
        is_key_newer: startup.gossip_key_written() > made,
        keyring: Reading::of(keyring),
    })
}

async fn read_keyring(session: &Session<'_>, startup: &Startup, key: &GossipKey) -> Result<Keyring, Problem> {
    let (_, agent) = session.reach_any().await?;
    let unknown = |state| Keyring { state, agents: 0, keys: Vec::new(), reach: Reading::Skipped };
    let pools = match agent.keyring().await {
        Ok(pools) => pools,
        Err(error) => return gossip::state_of_error(error).map(unknown),
    };
    let mut keyring = Keyring {
        agents: pools.iter().map(|pool| pool.agents).sum(),
        keys: uses(&pools),
        ..unknown(gossip::state(&pools, &key.fingerprint))
    };
    if !keyring.is_settled() {
        keyring.reach = Reading::of(Reach::read(session, &agent, startup).await);
    }
    Ok(keyring)
}

fn uses(pools: &[GossipPool]) -> Vec<KeyUse> {
    let mut uses: Vec<KeyUse> = Vec::new();
    for key in pools.iter().flat_map(|pool| &pool.keys) {
        let fingerprint = gossip::fingerprint(key.secret.expose_secret()).unwrap_or_default();
        match uses.iter_mut().find(|known| known.fingerprint == fingerprint) {
            Some(known) => {
                known.installed_on += key.installed_on;
                known.primary_on = known.primary_on.zip(key.primary_on).map(|(one, other)| one + other);
            }
            None => {
                uses.push(KeyUse { fingerprint, installed_on: key.installed_on, primary_on: key.primary_on });
            }
        }
    }
    uses
}
