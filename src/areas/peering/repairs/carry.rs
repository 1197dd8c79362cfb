//! The dialer's half of a rotation: spending a token, once.

use anyhow::{Context, Result, bail};
use secrecy::SecretString;

use super::Side;
use super::adopt::record_success;
use super::issue::{clear_if_terminated, labelled};
use crate::areas::peering::resource::ROTATED_FROM;
use crate::areas::peering::token;
use crate::client::consul::ConsulError;
use crate::model::{ConsulOperation, Reading};
use crate::writes::STEADILY;

type Meta = std::collections::BTreeMap<String, String>;

pub(super) async fn carry(side: &Side<'_>, token: &SecretString) -> Result<()> {
    let run = &side.run;
    let record =
        side.agent().await?.peerings().await?.into_iter().find(|one| one.name == side.end.subject.name);
    let meta = record.and_then(|peering| peering.meta);
    clear_if_terminated(side).await?;
    let Some(resource) = side.resource().await? else { return establish(side, token, meta, false).await };
    let (secret, key) = resource.secret_and_key().context("its spec names no Secret")?;
    let has_controller = side.has_controller().await?;
    let facts = token::facts_of(token);
    let was_carried = facts.is_some() && resource.token() == facts.as_ref();

    // One write: the label alone would make the controller replay the old token.
    let journal = (ROTATED_FROM, resource.progress_mark());
    run.ensure(&secret, &labelled(key, token, Some(journal))).await?;
    run.forget_undo();

    if has_controller {
        return run
            .wait(&format!("the controller to establish {}", resource.object), STEADILY, async || {
                let now = side.resource().await?.context("it is gone")?;
                let version = now.secret.found().map(|secret| &secret.resource_version);
                match &now.status.error {
                    Some(error) => bail!("it says: {error}"),
                    None => {
                        Ok(now.token() == facts.as_ref() && now.status.secret_version.as_ref() == version)
                    }
                }
            })
            .await;
    }
    establish(side, token, meta, was_carried).await?;
    // Record the success, or the controller would replay the token when it is back.
    let mut written = side.resource().await?.context("it is gone")?;
    if let Reading::Found(read) = &mut written.secret {
        read.resource_version = run.version_of(&secret, &read.resource_version);
    }
    record_success(run, &written, true).await
}

/// `was_carried` says that an earlier run got as far as the Secret, and so may have spent this token itself.
/// That cannot be told from a cancelled token, so the plan has asked for consent to assume it.
async fn establish(
    side: &Side<'_>,
    token: &SecretString,
    meta: Option<Meta>,
    was_carried: bool,
) -> Result<()> {
    let (agent, name) = (side.writer().await?, &side.end.subject.name);

    let change = side.installation.change(ConsulOperation::EstablishPeering { peering: name.clone() });
    side.run
        .write(change, async {
            match agent.establish_peering(name, token, meta.as_ref()).await {
                Err(ConsulError::SpentPeeringToken) if was_carried && side.end.is_healthy() => Ok(()),
                result => result,
            }
        })
        .await
}
