//! The acceptor's half of a rotation: a new token. A live stream is not disturbed.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use k8s_openapi::api::core::v1::Secret;
use secrecy::SecretString;
use serde_json::json;
use tokio::time::Instant;

use super::Side;
use super::adopt::record_success;
use crate::areas::peering::controller::{self, Next};
use crate::areas::peering::facts::{Resource, State};
use crate::areas::peering::pairing::End;
use crate::areas::peering::resource::{ISSUED, LABEL, VERSION};
use crate::areas::peering::token::{self, TokenFacts};
use crate::consul::{read_token, token_secret};
use crate::model::{Command, ConsulOperation, Program};
use crate::writes::{Repair, Run, STEADILY};

/// A controller that reads its own stale status may generate twice, and the second cancels the first.
const STABLE_FOR: Duration = Duration::from_secs(3);

/// Issues a token, and leaves it to whoever owns the dialer.
#[derive(Debug)]
pub struct Issue {
    pub acceptor: End,
    pub external_addresses: Vec<String>,
}

#[async_trait(?Send)]
impl Repair for Issue {
    async fn apply(&self, run: &Run) -> Result<()> {
        let side = Side::of(run, &self.acceptor)?;
        side.exclusively(async {
            if !side.is_as_judged().await? {
                return Ok(());
            }
            issue(&side, &self.external_addresses, true).await?;
            if let Some(command) = self.acceptor.resource.as_ref().and_then(Self::read_command) {
                run.advise_running(
                    "pass the new token to the dialer's team, as a secret",
                    &run.cluster().with_context(command),
                );
            }
            run.advise_running("they then run", &Self::other_half());
            run.also_cures(self.acceptor.subject.clone());
            run.hand_over();
            Ok(())
        })
        .await
    }
}

impl Issue {
    /// What the dialer's team runs, in its own cluster.
    pub fn other_half() -> Command {
        Command::new(Program::Aclctl, &["repair", "--only", "peering", "--peering-token-file", "FILE"])
    }

    /// The command that prints an acceptor's token. The tool itself never does.
    pub fn read_command(resource: &Resource) -> Option<Command> {
        let (secret, key) = resource.secret_and_key()?;
        let template = format!("go-template={{{{index .data {} | base64decode}}}}", json!(key));
        Some(Command::kubectl(&["get"]).object(&secret).args(&["-o", &template]))
    }
}

/// `for_others` annotates the time, so that a second run does not cancel a token that another team has yet to use.
pub(super) async fn issue(
    side: &Side<'_>,
    external_addresses: &[String],
    for_others: bool,
) -> Result<SecretString> {
    clear_if_terminated(side).await?;
    let mark = for_others.then(|| side.run.cluster().kube.clock().now().to_string());
    if let Some(resource) = side.resource().await?
        && side.has_controller().await?
    {
        if external_addresses.is_empty() {
            return through_controller(side, &resource, mark).await;
        }
        // The controller cannot request external addresses, so Consul is called directly. Let the controller finish
        // any pending work first, or its token would cancel ours. When idle, it does not read its Secret.
        if controller::next(&resource, side.record().await?.is_some()) != Next::Nothing {
            through_controller(side, &resource, None).await?;
        }
    }
    directly(side, side.resource().await?.as_ref(), external_addresses, mark).await
}

/// Deletes a TERMINATED record, whose imported data is gone already. An acceptor's tokens can never work, and a dialer
/// that keeps its ID may tell its next acceptor at once that it has left.
pub(super) async fn clear_if_terminated(side: &Side<'_>) -> Result<()> {
    if side.record().await?.is_none_or(|record| record.state != State::Terminated) {
        return Ok(());
    }
    ensure!(side.end.is_in(State::Terminated), "the {} has been TERMINATED since", side.end.role.name());
    let name = &side.end.subject.name;
    let agent = side.writer().await?;
    let change = side.installation.change(ConsulOperation::DeletePeering { peering: name.clone() });
    side.run.write(change, agent.delete_peering(name)).await?;
    let is_gone = async || {
        side.record().await.map(|record| record.is_none_or(|record| Some(&record.id) != side.end.id()))
    };
    side.run.wait(&format!("Consul to remove peering {name}"), STEADILY, is_gone).await
}

async fn through_controller(
    side: &Side<'_>,
    resource: &Resource,
    mark: Option<String>,
) -> Result<SecretString> {
    let run = &side.run;
    let (secret, key) = resource.secret_and_key().context("its spec names no Secret")?;
    if resource.status.secret.is_none() {
        // With no status, the controller ignores a higher `peering-version`.
        record_success(run, resource, false).await?;
    }
    let current =
        controller::version(resource).ok().flatten().max(resource.status.latest_version).unwrap_or(0);
    let wanted = current.saturating_add(1);
    ensure!(wanted <= controller::MAX_VERSION, "its peering-version cannot go any higher");
    run.amend(
        &resource.object,
        &json!({ "metadata": { "annotations": { VERSION: wanted.to_string(), ISSUED: mark } } }),
    )
    .await?;

    run.forget_undo();
    let settling = RefCell::new(Settling::default());
    run.wait_for_secret(&format!("the controller to issue a token in {secret}"), STEADILY, async || {
        let now = side.resource().await?.context("it is gone")?;
        let Some(token) = now
            .token()
            .filter(|token| now.status.latest_version >= Some(wanted) && Some(*token) != resource.token())
        else {
            return Ok(None);
        };
        let text = read_token(&run.cluster().kube, &secret, key).await.known()?.cloned().flatten();
        let is_stable =
            settling.borrow_mut().is_stable(text.as_ref().and_then(token::facts_of), Instant::now());
        let is_valid = is_stable && side.record().await?.is_some_and(|record| record.id == token.peer_id);
        Ok(text.filter(|_| is_valid))
    })
    .await
}

/// The token that an acceptor's Secret was last seen to hold, and since when.
#[derive(Default)]
struct Settling(Option<(Option<TokenFacts>, Instant)>);

impl Settling {
    fn is_stable(&mut self, token: Option<TokenFacts>, now: Instant) -> bool {
        self.0.take_if(|(seen, _)| *seen != token);
        now.duration_since(self.0.get_or_insert((token, now)).1) >= STABLE_FOR
    }
}

async fn directly(
    side: &Side<'_>,
    resource: Option<&Resource>,
    external_addresses: &[String],
    mark: Option<String>,
) -> Result<SecretString> {
    let (run, name) = (&side.run, &side.end.subject.name);
    let agent = side.writer().await?;
    let change = side.installation.change(ConsulOperation::GeneratePeeringToken { peering: name.clone() });
    let token = run.write(change, agent.generate_peering_token(name, external_addresses)).await?;
    if let Some(resource) = resource
        && let Some((secret, key)) = resource.secret_and_key()
    {
        run.ensure(&secret, &labelled(key, &token, mark.map(|mark| (ISSUED, mark)))).await?;
        record_success(run, resource, true).await?;
        run.forget_undo();
    }
    Ok(token)
}

/// A token and the label that makes the controller see it, for one write.
pub(super) fn labelled(key: &str, token: &SecretString, annotation: Option<(&str, String)>) -> Secret {
    let mut secret = token_secret(key, token);
    secret.metadata.labels = Some([(LABEL.to_owned(), "true".to_owned())].into());
    secret.metadata.annotations = annotation.map(|(key, value)| [(key.to_owned(), value)].into());
    secret
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::peering::fixture::token;

    #[test]
    fn a_token_that_the_controller_replaces_at_once_is_not_carried() {
        let (mut settling, start) = (Settling::default(), Instant::now());
        let seen = [("first", 0), ("first", 2), ("second", 3), ("second", 5), ("second", 6)]
            .map(|(name, at)| settling.is_stable(Some(token(name)), start + Duration::from_secs(at)));
        assert_eq!(seen, [false, false, false, false, true]);
    }
}
