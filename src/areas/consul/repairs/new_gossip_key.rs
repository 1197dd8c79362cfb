//! `rotate gossip-key`. The new key is installed before the config names it, so that an agent which starts meanwhile can join.

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use k8s_openapi::api::core::v1::Secret;
use ring::rand::{SystemRandom, generate};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::gossip_key::{KeyringWriter, fingerprint, keyring_lease, read_keyring, read_startup};
use crate::client::Cluster;
use crate::client::consul::KeyChange;
use crate::consul::config::Startup;
use crate::consul::config::gossip::{GossipKey, KeyState};
use crate::consul::keyring::Reach;
use crate::consul::{Copies, Credential, Installation, token_in, token_secret};
use crate::model::text::{count, some_of};
use crate::model::{Kind, merged};
use crate::writes::{ByHand, Repair, Run};

#[derive(Debug)]
pub struct ReplaceGossipKey {
    installation: Installation,
    /// Made once, so that the rehearsal shows the key that is then installed.
    fresh: SecretString,
}

impl ReplaceGossipKey {
    pub fn new(installation: Installation) -> Result<Self> {
        let bytes: [u8; 32] =
            generate(&SystemRandom::new()).ok().context("this machine gives no random numbers")?.expose();
        Ok(Self { installation, fresh: STANDARD.encode(bytes).into() })
    }

    pub async fn copies(&self, cluster: &Cluster) -> Result<Copies> {
        let (_, key, secret) = self.configured(cluster).await?;
        let mut copies = Copies::of(&cluster.kube, &self.installation, &[secret]).await?;
        copies.places.retain(|place| place.object != key.source);
        Ok(copies)
    }

    async fn configured(&self, cluster: &Cluster) -> Result<(Startup, GossipKey, SecretString)> {
        let startup = read_startup(cluster, &self.installation.stateful_set()).await?;
        startup.preflight.unread.first().cloned().map_or(Ok(()), Err)?;
        match startup.gossip_key.clone() {
            Some((key, secret)) if key.source.kind == Kind::Secret => Ok((startup, key, secret)),
            _ => bail!(ByHand("the servers take no gossip key from a Secret: Vault or your values own it, or gossip is not encrypted. Change it at its source".to_owned())),
        }
    }

    async fn replace(&self, run: &Run) -> Result<()> {
        let (cluster, set, mark) =
            (run.cluster(), self.installation.stateful_set(), Credential::GossipKey.annotation());
        let (startup, key, configured) = self.configured(cluster).await?;
        let writer = KeyringWriter::open(run, &self.installation).await?;
        let reach = Reach::read(&writer.session, &writer.agent, &startup).await?;
        if let Some(objection) = reach.objection() {
            bail!(objection);
        }
        ensure!(
            reach.outsiders.is_empty(),
            "{} is no pod of this release, and may return with only the old key",
            some_of(&reach.outsiders)
        );

        let old = run.annotation(&set, &mark).await?.unwrap_or_else(|| key.fingerprint.clone());
        let state = read_keyring(cluster, &set, &key.fingerprint).await?.1.state;
        let new = if old == key.fingerprint {
            ensure!(
                matches!(state, KeyState::InUse | KeyState::OneOfSeveral) && reach.stranded.is_empty(),
                "not every agent uses the key in {}; run doctor first",
                key.source
            );
            let stored: Secret =
                cluster.kube.get(&key.source).await?.with_context(|| format!("{} is gone", key.source))?;
            let holds_key =
                |name: &&String| token_in(&stored, name).is_some_and(|value| fingerprint(&value) == old);
            let Some(name) = stored.data.iter().flat_map(|data| data.keys()).find(holds_key) else {
                bail!(ByHand(format!("the key is part of a file in {}; change it there", key.source)))
            };
            let waiting = format!("{name}.next");
            let new = token_in(&stored, &waiting).unwrap_or_else(|| self.fresh.clone());
            run.prove_own(&key.source, &token_secret(name, &new)).await?;
            run.annotate(&set, &mark, Some(&old)).await?;
            run.amend(&key.source, &token_secret(&waiting, &new)).await?;
            writer.change(KeyChange::Install, &new).await?;
            let swap = |secret: &mut Value| {
                *secret = merged(secret, &json!({ "data": { name: STANDARD.encode(new.expose_secret()) } }));
                secret.get_mut("data").and_then(Value::as_object_mut).map(|data| data.remove(&waiting));
                Ok(())
            };
            run.edit(&key.source, swap).await?;
            new
        } else {
            configured
        };
        let wanted = fingerprint(&new);
        let is_in_use = wanted == key.fingerprint && state == KeyState::InUse;
        writer.adopt(&new, is_in_use).await?;
        run.annotate(&set, &mark, None).await?;

        let (cluster, servers) = (cluster.clone(), set.clone());
        run.verify(set, "that every agent has the new key, and none the old", async move {
            let (_, keyring) = read_keyring(&cluster, &servers, &wanted).await?;
            ensure!(keyring.is_settled(), "some agent has another key");
            Ok(format!("the new key is the only one of {}", count(keyring.agents, "agent")))
        });
        Ok(())
    }
}

#[async_trait::async_trait(?Send)]
impl Repair for ReplaceGossipKey {
    async fn apply(&self, run: &Run) -> Result<()> {
        run.forget_undo();
        let lease = keyring_lease(&self.installation);
        run.exclusively(&self.installation.namespace, &lease, Box::pin(self.replace(run))).await
    }
}
