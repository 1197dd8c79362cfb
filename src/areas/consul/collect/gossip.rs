//! The keyring. Consul asks every agent for it, so it is read only where it may differ from the config's key.

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use secrecy::ExposeSecret;

use super::{Depth, KeyringRead};
use crate::areas::consul::facts::{Gossip, KeyUse, Keyring, RaftCluster, Reach};
use crate::client::consul::{Agent, ConsulError, GossipPool, Member, MemberStatus};
use crate::inventory::installation::leaders::Agreement;
use crate::inventory::installation::startup::Startup;
use crate::inventory::installation::startup::gossip::{self, GossipKey, KeyState};
use crate::inventory::installation::{Installation, Session, claims};
use crate::inventory::{Inventory, PodState};
use crate::model::{Problem, Reading};

pub async fn read(
    inventory: &Inventory,
    session: &Session<'_>,
    facts: &RaftCluster,
    startup: &Startup,
    set: &StatefulSet,
    depth: Depth<'_>,
) -> Option<Gossip> {
    let (key, _) = startup.gossip_key.as_ref()?;
    let (claims, agent) =
        tokio::join!(claims::list(&session.cluster.kube, depth.namespace), session.reach_any());
    let own_claims =
        claims.iter().flatten().filter(|claim| claim.is_of(&facts.set())).map(|claim| claim.created);
    let made = own_claims.chain(set.metadata.creation_timestamp.as_ref().map(|time| time.0)).min();
    let written = startup.contents.get(&key.source).and_then(|content| content.found()?.written);
    let is_key_newer = written > made;
    let keyring = async {
        let (_, agent) = agent?;
        let is_in_doubt = is_key_newer
            || claims.is_err()
            || facts.agreement() != Agreement::Full
            || depth.keyring == KeyringRead::Always;
        if !is_in_doubt && agent.describe().await.is_ok_and(|agent| agent.has_seen_no_query) {
            return Ok(None);
        }
        read_keyring(inventory, session, &agent, key, written).await.map(Some)
    };
    Some(Gossip { key: key.clone(), is_key_newer, keyring: keyring.await.into() })
}

async fn read_keyring(
    inventory: &Inventory,
    session: &Session<'_>,
    agent: &Agent,
    key: &GossipKey,
    written: Option<Timestamp>,
) -> Result<Keyring, Problem> {
    let unknown = |state| Keyring { state, agents: 0, keys: Vec::new(), reach: Reading::Skipped };
    let pools = match agent.keyring().await {
        Err(ConsulError::GossipNotEncrypted) => return Ok(unknown(KeyState::NotEncrypted)),
        Err(error) if error.is_refusal() => return Ok(unknown(KeyState::Denied)),
        pools => pools?,
    };
    let mut keyring = Keyring {
        agents: pools.iter().map(|pool| pool.agents).sum(),
        keys: uses(&pools),
        ..unknown(gossip::state(&pools, &key.fingerprint))
    };
    if keyring.state != KeyState::InUse || keyring.keys.len() > 1 {
        keyring.reach = Reading::of(read_reach(inventory, session, agent, written).await);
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

async fn read_reach(
    inventory: &Inventory,
    session: &Session<'_>,
    agent: &Agent,
    key_written: Option<Timestamp>,
) -> Result<Reach, Problem> {
    let installation = session.installation;
    let (members, datacenters, pods) = tokio::join!(
        agent.members(),
        agent.datacenters(),
        inventory.workloads.pods_in(&installation.namespace)
    );
    let members = members.map_err(|error| session.explain(error))?;
    let stranded: Vec<Pod> =
        pods?.into_iter().filter(|pod| is_stranded(installation, pod, &members)).collect();
    // Once the new key is installed, a client that has only that one is heard and cannot hear. It fails until the key is used.
    let has_new_key = |member: &Member| {
        stranded.iter().any(|pod| {
            let is_client = pod
                .metadata
                .labels
                .iter()
                .flatten()
                .any(|(name, value)| name == "component" && value == "client");
            is_client
                && pod.hosts().contains(&member.host)
                && key_written.is_some_and(|written| pod.created() >= Some(written))
        })
    };
    let failed =
        members.iter().filter(|member| member.status == MemberStatus::Failed && !has_new_key(member));
    let own = installation.settings.own_datacenter();
    Ok(Reach {
        stranded: stranded.iter().filter_map(|pod| pod.metadata.name.clone()).collect(),
        failed: failed.map(|member| member.name.clone()).collect(),
        other_datacenters: datacenters?.into_iter().filter(|name| name != own).collect(),
    })
}

fn is_stranded(installation: &Installation, pod: &Pod, members: &[Member]) -> bool {
    let label = |name| pod.metadata.labels.as_ref()?.get(name);
    let is_agent = label("release") == installation.release.as_ref()
        && label("component").is_some_and(|component| component == "server" || component == "client");
    let Some(status) = pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Running")) else {
        return false;
    };
    let is_own = |member: &Member| {
        [&status.pod_ip, &status.host_ip].into_iter().flatten().any(|ip| *ip == member.host)
    };
    is_agent
        && pod.metadata.deletion_timestamp.is_none()
        && !members.iter().any(|member| member.status == MemberStatus::Alive && is_own(member))
}
