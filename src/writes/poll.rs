//! Waiting for a condition, with progress.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::Instant;

use super::GiveUp;
use crate::client::consul::ConsulError;
use crate::client::kube::KubeError;
use crate::model::text::span;
use crate::model::{Problem, Progress};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(3);
/// Shorter waits pass without a word.
const NOTICEABLE: Duration = Duration::from_secs(1);
/// A right that was granted a moment ago may not have reached every server.
const PROPAGATION: Duration = Duration::from_secs(10);

/// Returns once `condition` holds. An error counts as "not yet", unless waiting cannot cure it.
pub async fn poll<E: Into<anyhow::Error>>(
    progress: &dyn Progress,
    what: &str,
    limit: Duration,
    condition: impl AsyncFn() -> Result<bool, E>,
) -> Result<()> {
    let (started, mut waiting, mut refused_since) = (Instant::now(), None, None);
    let late = format!("waited {} for {what}", span(limit));
    loop {
        let error = match condition().await.map_err(Into::<anyhow::Error>::into) {
            Ok(true) => return Ok(()),
            Ok(false) => None,
            Err(error) => Some(error),
        };
        refused_since = error
            .as_ref()
            .filter(|error| is_lasting(error))
            .map(|_| refused_since.unwrap_or_else(Instant::now));
        match error {
            Some(error) if error.is::<GiveUp>() => return Err(error),
            Some(error) if refused_since.is_some_and(|since| since.elapsed() >= PROPAGATION) => {
                return Err(error.context(format!("cannot wait for {what}")));
            }
            Some(error) if started.elapsed() > limit => return Err(error.context(late)),
            None if started.elapsed() > limit => return Err(anyhow!(late)),
            error if started.elapsed() > NOTICEABLE => {
                let waiting =
                    waiting.get_or_insert_with(|| progress.waiting(&format!("Waiting for {what}"), limit));
                waiting.show_obstacle(error.map(|error| format!("{error:#}")).as_deref());
            }
            _ => {}
        }
        tokio::time::sleep((started.elapsed() / 10).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)).await;
    }
}

fn is_lasting(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        cause.downcast_ref().is_some_and(Problem::is_lasting)
            || cause.downcast_ref().is_some_and(KubeError::is_lasting)
            || cause
                .downcast_ref()
                .is_some_and(|error: &ConsulError| Problem::from(error.clone()).is_lasting())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outcome, and the seconds taken, of a wait of four minutes that meets this error for so many seconds.
    async fn meeting(error: ConsulError, seconds: u64) -> (Result<(), String>, u64) {
        let started = Instant::now();
        let condition =
            async || if started.elapsed().as_secs() < seconds { Err(error.clone()) } else { Ok(true) };
        let outcome = poll(&crate::model::Silent, "a vote", Duration::from_secs(240), condition).await;
        (outcome.map_err(|error| format!("{error:#}")), started.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_ends_the_wait_and_is_shown() {
        let (outcome, seconds) = meeting(ConsulError::Denied("operator:read"), u64::MAX).await;
        assert!(
            outcome
                .unwrap_err()
                .contains("cannot wait for a vote: the Consul token in use lacks operator:read")
        );
        assert_eq!(seconds, 10);
    }

    #[tokio::test(start_paused = true)]
    async fn what_may_pass_is_waited_out() {
        assert_eq!(meeting(ConsulError::Denied("operator:read"), 3).await.0, Ok(()));
        assert_eq!(meeting(ConsulError::NoLeader, 200).await.0, Ok(()));
        assert!(meeting(ConsulError::NoLeader, 300).await.0.unwrap_err().contains("Consul has no leader"));
    }
}
