//! Asking again until there is an answer.

use std::time::Duration;

use tokio::time::Instant;

const MAX_POLL_INTERVAL: Duration = Duration::from_secs(3);

/// Tries until `attempt` gives a value, and for the last time at `end`. The pauses grow with the time taken.
pub async fn repeat<T>(
    end: Instant,
    min_interval: Duration,
    mut attempt: impl AsyncFnMut() -> Option<T>,
) -> Option<T> {
    let started = Instant::now();
    loop {
        let outcome = attempt().await;
        if outcome.is_some() || Instant::now() >= end {
            return outcome;
        }
        let pause = (started.elapsed() / 10).min(MAX_POLL_INTERVAL).max(min_interval);
        tokio::time::sleep_until(end.min(Instant::now() + pause)).await;
    }
}
