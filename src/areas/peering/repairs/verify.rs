//! Proof by effect. ACTIVE alone proves nothing: the old stream may never have dropped.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::Side;
use crate::areas::peering::controller::{self, Next};
use crate::areas::peering::facts::{Record, State};
use crate::areas::peering::pairing::End;
use crate::consul::timers::FIRST_HEARTBEAT;
use crate::writes::{Run, poll};

/// A dialer backs off for up to 64 s, and a stream's first heartbeat takes 15.
const STREAM_TIMEOUT: Duration = Duration::from_secs(180);
const PAUSE: Duration = Duration::from_secs(1);

/// After an establish that has succeeded: the IDs match, both ends are ACTIVE, and their heartbeats advance.
pub(super) fn stream_flows(run: &Run, dialer: &End, acceptor: Option<&End>) {
    let (shared, ends) =
        (run.clone(), [Some(dialer), acceptor].into_iter().flatten().cloned().collect::<Vec<_>>());
    if let Some(acceptor) = acceptor {
        run.also_cures(acceptor.subject.clone());
    }
    run.verify(dialer.subject.clone(), "that the IDs match and heartbeats advance", async move {
        let records =
            futures::future::try_join_all(ends.iter().map(|end| heartbeats_advance(&shared, end))).await?;
        if let [dialer, acceptor] = records.as_slice() {
            ensure!(dialer.peer_id.as_ref() == Some(&acceptor.id), "the dialer holds another acceptor's ID");
            return Ok("the IDs match, both ends are ACTIVE, and their heartbeats advance".to_owned());
        }
        Ok("the dialer is ACTIVE, and its heartbeats advance".to_owned())
    });
}

/// The stream still flows, and the controller has left the status as it is.
pub(super) fn stays_in_sync(run: &Run, end: &End) {
    let (shared, end) = (run.clone(), end.clone());
    run.verify(end.subject.clone(), "that the controller is at rest", async move {
        if end.is_healthy() {
            heartbeats_advance(&shared, &end).await?;
        }
        let resource = Side::of(&shared, &end)?.resource().await?.context("it is gone")?;
        ensure!(
            !matches!(controller::next(&resource, true), Next::Establish(_) | Next::Generate(_)),
            "the controller would still spend or make a token"
        );
        ensure!(
            resource.status.error.is_none(),
            "a retry that was under way has marked it failed again; run this once more"
        );
        Ok("the controller is at rest, and no token was spent".to_owned())
    });
}

async fn heartbeats_advance(run: &Run, end: &End) -> Result<Record> {
    let side = Side::of(run, end)?;
    let imported = end.record.found().filter(|_| end.is_healthy()).map_or(0, |record| record.imported);
    let first = std::cell::Cell::new(None::<(Option<Timestamp>, tokio::time::Instant)>);
    poll(&*run.cluster().progress, &format!("heartbeats of {}", end.subject), STREAM_TIMEOUT, async || {
        tokio::time::sleep(PAUSE).await;
        let record = side.record().await?.context("Consul has no record of it")?;
        if record.state != State::Active {
            first.set(None);
            anyhow::bail!("it is {}", record.state);
        }
        ensure!(record.imported >= imported, "it imports {} services, and had {imported}", record.imported);
        let (heartbeat, since) = first.get().unwrap_or((record.last_heartbeat, tokio::time::Instant::now()));
        first.set(Some((heartbeat, since)));
        // Times are translated between clocks, which may move one by a second.
        let has_advanced = record
            .last_heartbeat
            .is_some_and(|last| heartbeat.is_none_or(|first| last.duration_since(first).as_secs() > 1));
        Ok(if record.has_heartbeats { has_advanced } else { since.elapsed() >= FIRST_HEARTBEAT })
    })
    .await?;
    side.record().await?.context("Consul has no record of it")
}
