//! Waiting for a condition, with progress.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::Instant;

use super::GiveUp;
use crate::client::consul::ConsulError;
use crate::client::kube::KubeError;
use crate::client::repeat;
use crate::model::text::span;
use crate::model::{Problem, Progress};

/// How long to wait for one write to take effect.
pub const PROMPTLY: Duration = Duration::from_secs(30);
/// How long to wait for a controller, or for all of Consul's agents.
pub const STEADILY: Duration = Duration::from_secs(120);
/// How long a pod may take to stop, and its successor to pull its image and start.
pub const NEW_POD: Duration = crate::inventory::timers::SLOW_START;

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// No progress is shown for a shorter wait.
const PROGRESS_DELAY: Duration = Duration::from_secs(1);
/// A right that was granted a moment ago may not have reached every server.
const PROPAGATION: Duration = Duration::from_secs(10);

/// Returns once `condition` holds. An error counts as "not yet", unless waiting cannot cure it.
pub async fn poll<E: Into<anyhow::Error>>(
    progress: &dyn Progress,
    what: &str,
    limit: Duration,
    condition: impl AsyncFn() -> Result<bool, E>,
) -> Result<()> {
    let (started, mut waiting, mut refused_since, mut obstacle) = (Instant::now(), None, None, None);
    let attempt = async || {
        obstacle = match condition().await.map_err(Into::<anyhow::Error>::into) {
            Ok(true) => return Some(Ok(())),
            Ok(false) => None,
            Err(error) if error.is::<GiveUp>() => return Some(Err(error)),
            Err(error) => Some(error),
        };
        refused_since =
            obstacle.as_ref().is_some_and(is_lasting).then(|| refused_since.unwrap_or_else(Instant::now));
        if refused_since.is_some_and(|since| since.elapsed() >= PROPAGATION) {
            return obstacle.take().map(|error| Err(error.context(format!("cannot wait for {what}"))));
        }
        if started.elapsed() > PROGRESS_DELAY {
            let waiting =
                waiting.get_or_insert_with(|| progress.waiting(&format!("Waiting for {what}"), limit));
            waiting.show_obstacle(obstacle.as_ref().map(|error| format!("{error:#}")).as_deref());
        }
        None
    };
    repeat(started + limit, MIN_POLL_INTERVAL, attempt).await.unwrap_or_else(|| {
        let late = format!("waited {} for {what}", span(limit));
        Err(match obstacle {
            Some(error) => error.context(late),
            None => anyhow!(late),
        })
    })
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

    /// The outcome and the seconds taken of a four-minute wait whose condition fails with this error for `seconds`.
    async fn wait_with_error(error: ConsulError, seconds: u64) -> (Result<(), String>, u64) {
        let started = Instant::now();
        let condition =
            async || if started.elapsed().as_secs() < seconds { Err(error.clone()) } else { Ok(true) };
        let outcome = poll(&crate::model::Silent, "a vote", Duration::from_secs(240), condition).await;
        (outcome.map_err(|error| format!("{error:#}")), started.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_ends_the_wait_and_is_shown() {
        let (outcome, seconds) = wait_with_error(ConsulError::Denied("operator:read"), u64::MAX).await;
        assert!(
            outcome
                .unwrap_err()
                .contains("cannot wait for a vote: the Consul token in use lacks operator:read")
        );
        assert_eq!(seconds, 10);
    }

    #[tokio::test(start_paused = true)]
    async fn what_may_pass_is_waited_out() {
        assert_eq!(wait_with_error(ConsulError::Denied("operator:read"), 3).await.0, Ok(()));
        assert_eq!(wait_with_error(ConsulError::NoLeader, 200).await.0, Ok(()));
        assert!(
            wait_with_error(ConsulError::NoLeader, 300).await.0.unwrap_err().contains("Consul has no leader")
        );
    }
}
