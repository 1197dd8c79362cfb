use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};

use crate::areas::consul::checks::rotation_objection;
use crate::areas::consul::collect::{KeyringRead, read_afresh};
use crate::areas::consul::facts::Keyring;
use crate::client::Cluster;
use crate::client::consul::{Agent, Grant, KeyChange};
use crate::consul::config::Startup;
use crate::consul::config::gossip::{self, KeyState};
use crate::consul::{Installation, Session};
use crate::model::text::count;
use crate::model::{ConsulOperation, ObjectRef};
use crate::writes::{GiveUp, Repair, Run, STEADILY, poll, require_right};

/// Makes the config's gossip key the only one. Stopped anywhere, all agents still share a key.
#[derive(Debug)]
pub struct RotateGossipKey(pub ObjectRef);

#[async_trait::async_trait(?Send)]
impl Repair for RotateGossipKey {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (cluster, set) = (run.cluster().clone(), self.0.clone());
        let stored = cluster.kube.get(&set).await?.with_context(|| format!("{set} is gone"))?;
        let Some((key, secret)) = Startup::read(&cluster.kube, &stored).await.gossip_key else {
            return Ok(());
        };
        let (installation, keyring) = read_keyring(&cluster, &set, &key.fingerprint).await?;
        if is_finished(&keyring) {
            return Ok(());
        }
        let session = Session::open(&cluster, &installation).await;
        let (_, agent) = session.reach_any().await?;
        require_right(&session, "keyring:write", agent.may(Grant::write("keyring", "")).await)?;
        let rotation =
            Rotation { run, session: &session, agent: &agent, set: &set, wanted: &key.fingerprint };
        run.exclusively(
            &installation.namespace,
            &format!("keyring-{}", set.name),
            rotation.run(&keyring, &secret),
        )
        .await?;
        drop(session);

        let stranded = keyring.reach.found().map(|reach| reach.stranded.len()).unwrap_or_default();
        run.verify(set.clone(), "that every agent has only that key", async move {
            let agents = std::cell::Cell::new(0);
            let is_done = async || {
                let (_, now) = read_keyring(&cluster, &set, &key.fingerprint).await?;
                agents.set(now.agents);
                ensure!(
                    now.agents >= keyring.agents + stranded,
                    "some agents that could not join have not yet"
                );
                Ok(is_finished(&now))
            };
            poll(&*cluster.progress, "every agent to join with the new key", STEADILY, is_done).await?;
            Ok(format!("{} have joined, with that key alone", count(agents.get(), "agent")))
        });
        Ok(())
    }
}

pub(super) struct Rotation<'a> {
    pub run: &'a Run,
    pub session: &'a Session<'a>,
    pub agent: &'a Agent,
    pub set: &'a ObjectRef,
    /// The fingerprint of the config's key.
    pub wanted: &'a str,
}

impl Rotation<'_> {
    async fn run(&self, keyring: &Keyring, secret: &SecretString) -> Result<()> {
        if let Some(objection) = rotation_objection(keyring) {
            bail!("the keyring is left alone, since {objection}");
        }
        if keyring.state == KeyState::Missing {
            self.change(KeyChange::Install, secret).await?;
        }
        self.adopt(secret, keyring.state == KeyState::InUse).await
    }

    /// Makes a key that is installed the only one.
    pub async fn adopt(&self, secret: &SecretString, is_in_use: bool) -> Result<()> {
        if !is_in_use {
            self.await_state(
                "every agent to have the new key",
                &[KeyState::NotPrimary, KeyState::OneOfSeveral, KeyState::InUse],
            )
            .await?;
            self.change(KeyChange::Use, secret).await?;
        }
        // An older Consul does not say which key is in use; but no agent removes the one that it uses.
        self.await_state("every agent to use the new key", &[KeyState::OneOfSeveral, KeyState::InUse])
            .await?;
        let mut others: Vec<SecretString> = Vec::new();
        for key in self.agent.keyring().await?.into_iter().flat_map(|pool| pool.keys) {
            let is_known = others.iter().any(|other| other.expose_secret() == key.secret.expose_secret());
            others.extend((!is_known && fingerprint(&key.secret) != self.wanted).then_some(key.secret));
        }
        for other in &others {
            self.change(KeyChange::Remove, other).await?;
        }
        Ok(())
    }

    pub async fn change(&self, change: KeyChange, key: &SecretString) -> Result<()> {
        let fingerprint = fingerprint(key);
        let operation = match change {
            KeyChange::Install => ConsulOperation::InstallGossipKey { fingerprint },
            KeyChange::Use => ConsulOperation::UseGossipKey { fingerprint },
            KeyChange::Remove => ConsulOperation::RemoveGossipKey { fingerprint },
        };
        let write = async {
            self.agent.change_keyring(change, key).await.map_err(|error| self.session.explain(error))
        };
        self.run.write(self.session.installation.change(operation), write).await
    }

    /// A member that fails meanwhile may have missed a step, so it ends the repair.
    async fn await_state(&self, what: &str, states: &[KeyState]) -> Result<()> {
        let holds = async || {
            let (_, keyring) = read_keyring(self.run.cluster(), self.set, self.wanted).await?;
            match rotation_objection(&keyring).filter(|_| !is_finished(&keyring)) {
                Some(objection) => {
                    bail!(GiveUp(format!("stopped, with the old key still in place, since {objection}")))
                }
                None => Ok(states.contains(&keyring.state)),
            }
        };
        self.run.wait(what, STEADILY, holds).await
    }
}

pub(super) async fn read_keyring(
    cluster: &Cluster,
    set: &ObjectRef,
    wanted: &str,
) -> Result<(Installation, Keyring)> {
    let facts = read_afresh(cluster, set, KeyringRead::Always).await?;
    let Some(gossip) = facts.gossip.as_ref().filter(|gossip| gossip.key.fingerprint == wanted) else {
        bail!(GiveUp("the servers' gossip key has just been changed; run this again".to_owned()));
    };
    let keyring =
        gossip.keyring.known()?.filter(|keyring| keyring.agents > 0).context("the keyring cannot be read")?;
    Ok((facts.installation.clone(), keyring.clone()))
}

pub(super) fn is_finished(keyring: &Keyring) -> bool {
    keyring.state == KeyState::InUse && keyring.keys.len() == 1
}

pub(super) fn fingerprint(key: &SecretString) -> String {
    gossip::fingerprint(key.expose_secret()).unwrap_or_default()
}
