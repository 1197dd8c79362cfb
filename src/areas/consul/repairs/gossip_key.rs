use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};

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
pub struct AdoptGossipKey(pub ObjectRef);

#[async_trait::async_trait(?Send)]
impl Repair for AdoptGossipKey {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (cluster, set) = (run.cluster().clone(), self.0.clone());
        let Some((key, secret)) = read_startup(&cluster, &set).await?.gossip_key else { return Ok(()) };
        let (installation, keyring) = read_keyring(&cluster, &set, &key.fingerprint).await?;
        if keyring.is_settled() {
            return Ok(());
        }
        let writer = KeyringWriter::open(run, &installation).await?;
        let adopt = async {
            if let Some(objection) = keyring.objection() {
                bail!("the keyring is left alone, since {objection}");
            }
            if keyring.state == KeyState::Missing {
                writer.change(KeyChange::Install, &secret).await?;
            }
            writer.adopt(&secret, keyring.state == KeyState::InUse).await
        };
        run.exclusively(&installation.namespace, &keyring_lease(&installation), adopt).await?;

        let stranded = keyring.stranded().len();
        run.verify(set.clone(), "that every agent has only that key", async move {
            let agents = std::cell::Cell::new(0);
            let is_done = async || {
                let (_, now) = read_keyring(&cluster, &set, &key.fingerprint).await?;
                agents.set(now.agents);
                ensure!(
                    now.agents >= keyring.agents + stranded,
                    "some agents that could not join have not yet"
                );
                Ok(now.is_settled())
            };
            poll(&*cluster.progress, "every agent to join with the new key", STEADILY, is_done).await?;
            Ok(format!("{} have joined, with that key alone", count(agents.get(), "agent")))
        });
        Ok(())
    }
}

pub(super) struct KeyringWriter<'a> {
    run: &'a Run,
    pub session: Session<'a>,
    pub agent: Agent,
}

impl<'a> KeyringWriter<'a> {
    /// Reaches a server, and fails unless the token may change the keyring.
    pub async fn open(run: &'a Run, installation: &'a Installation) -> Result<Self> {
        let session = Session::open(run.cluster(), installation).await;
        let (_, agent) = session.reach_any().await?;
        require_right(&session, "keyring:write", agent.may(Grant::write("keyring", "")).await)?;
        Ok(Self { run, session, agent })
    }

    /// Makes the config's key, which is installed already, the only one.
    pub async fn adopt(&self, secret: &SecretString, is_in_use: bool) -> Result<()> {
        let wanted = fingerprint(secret);
        if !is_in_use {
            let installed = [KeyState::NotPrimary, KeyState::OneOfSeveral, KeyState::InUse];
            self.await_state("every agent to have the new key", &wanted, &installed).await?;
            self.change(KeyChange::Use, secret).await?;
        }
        // An older Consul does not say which key is in use; but no agent removes the one that it uses.
        let used = [KeyState::OneOfSeveral, KeyState::InUse];
        self.await_state("every agent to use the new key", &wanted, &used).await?;
        let mut others: Vec<SecretString> = Vec::new();
        for key in self.agent.keyring().await?.into_iter().flat_map(|pool| pool.keys) {
            let is_known = others.iter().any(|other| other.expose_secret() == key.secret.expose_secret());
            others.extend((!is_known && fingerprint(&key.secret) != wanted).then_some(key.secret));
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
    async fn await_state(&self, what: &str, wanted: &str, states: &[KeyState]) -> Result<()> {
        let set = self.session.installation.stateful_set();
        let holds = async || {
            let (_, keyring) = read_keyring(self.run.cluster(), &set, wanted).await?;
            match keyring.objection().filter(|_| !keyring.is_settled()) {
                Some(objection) => {
                    bail!(GiveUp(format!("stopped, with the old key still in place, since {objection}")))
                }
                None => Ok(states.contains(&keyring.state)),
            }
        };
        self.run.wait(what, STEADILY, holds).await
    }
}

pub(super) fn keyring_lease(installation: &Installation) -> String {
    format!("keyring-{}", installation.name)
}

pub(super) async fn read_startup(cluster: &Cluster, set: &ObjectRef) -> Result<Startup> {
    let stored = cluster.kube.get(set).await?.with_context(|| format!("{set} is gone"))?;
    Ok(Startup::read(&cluster.kube, &stored).await)
}

/// Reads the keyring afresh, and gives up unless the config's key still has the fingerprint `wanted`.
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

pub(super) fn fingerprint(key: &SecretString) -> String {
    gossip::fingerprint(key.expose_secret()).unwrap_or_default()
}
