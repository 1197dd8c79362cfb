//! Waiting for a condition, with progress.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::GiveUp;
use crate::term::Waiting;
use crate::term::text::span;

const FASTEST_POLL: Duration = Duration::from_millis(250);
const SLOWEST_POLL: Duration = Duration::from_secs(3);
/// Shorter waits pass without a word.
const NOTICEABLE: Duration = Duration::from_secs(1);

/// Returns once `condition` holds. An error counts as "not yet", and is reported if it is the last word.
pub async fn poll<E: Into<anyhow::Error>>(
    what: &str,
    limit: Duration,
    condition: impl AsyncFn() -> Result<bool, E>,
) -> Result<()> {
    let (started, mut waiting) = (tokio::time::Instant::now(), None);
    let late = format!("waited {} for {what}", span(limit));
    loop {
        match condition().await.map_err(Into::<anyhow::Error>::into) {
            Ok(true) => return Ok(()),
            Ok(false) if started.elapsed() > limit => return Err(anyhow!(late)),
            Err(error) if error.is::<GiveUp>() => return Err(error),
            Err(error) if started.elapsed() > limit => return Err(error.context(late)),
            _ => {}
        }
        if started.elapsed() > NOTICEABLE {
            waiting.get_or_insert_with(|| Waiting::start(&format!("Waiting for {what}"), limit));
        }
        tokio::time::sleep((started.elapsed() / 10).clamp(FASTEST_POLL, SLOWEST_POLL)).await;
    }
}
