//! An agent's recent log, from the kubelet.

use std::time::Duration;

use jiff::Timestamp;

use super::{Log, stamped_lines};
use crate::client::clock::{Clock, before};
use crate::client::kube::{Kube, LogPart};
use crate::consul::CONTAINER;
use crate::consul::timers::TWO_UPDATES;
use crate::model::{ObjectRef, Problem};

const MAX_LINES: usize = 5_000;
/// Enough for the start-up banner and the first few lines.
const START_BYTES: usize = 4_096;

/// A pod's log as the kubelet gave it, before its times are put on the API server's clock.
pub struct RawLog {
    start: Option<String>,
    recent: String,
    window: Duration,
    read_at: Timestamp,
}

impl RawLog {
    /// Also reads the log's start, which shows its level and how far back it reaches after a restart or a rotation.
    pub async fn first(kube: &Kube, pod: &ObjectRef) -> Result<Self, Problem> {
        let start = kube.log(pod, CONTAINER, LogPart::Start { bytes: START_BYTES });
        let (start, recent) = tokio::join!(start, Self::recent(kube, pod, TWO_UPDATES));
        Ok(Self { start: Some(start?), ..recent? })
    }

    pub async fn recent(kube: &Kube, pod: &ObjectRef, window: Duration) -> Result<Self, Problem> {
        let read_at = kube.clock().now();
        let recent = kube.log(pod, CONTAINER, LogPart::Recent { window, lines: MAX_LINES }).await?;
        Ok(Self { start: None, recent, window, read_at })
    }

    pub fn text(&self) -> &str {
        &self.recent
    }

    pub fn parse(&self, api_server: &Clock, node: &Clock) -> Log {
        let mut log = Log { from: before(self.read_at, self.window), ..Log::empty(self.read_at) };
        let first_time = |text| stamped_lines(text).next().map(|(at, _)| api_server.translate(at, node));
        if let Some(start) = &self.start {
            stamped_lines(start).for_each(|(at, line)| log.read_line(at, line));
            log.events.clear();
            log.from = log.from.max(first_time(start).unwrap_or(self.read_at));
        }
        if self.recent.lines().count() >= MAX_LINES {
            log.from = log.from.max(first_time(&self.recent).unwrap_or(self.read_at));
        }
        for (at, line) in stamped_lines(&self.recent) {
            log.read_line(api_server.translate(at, node), line);
        }
        log
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::clock::elapsed;

    const LINE: &str = "    2026-01-01T00:00:00.000Z [INFO]  agent: Synced node info";

    /// How many of the last 70 s a log covers, if it starts `start_ago` and its last lines were written `lines_ago`.
    fn covered(start_ago: Option<u64>, lines: usize, lines_ago: u64) -> u64 {
        let read_at: Timestamp = "2026-01-01T01:00:00Z".parse().unwrap();
        let line = |ago| format!("{} {LINE}\n", before(read_at, Duration::from_secs(ago)));
        let start = Some(start_ago.map(line).unwrap_or_default());
        let raw = RawLog { start, recent: line(lines_ago).repeat(lines), window: TWO_UPDATES, read_at };
        let log = raw.parse(&Clock::default(), &Clock::default());
        elapsed(log.from, log.to).as_secs()
    }

    #[test]
    fn a_log_covers_only_what_it_really_holds() {
        assert_eq!(covered(Some(3_000), 0, 0), 70);
        assert_eq!(covered(Some(3_000), 10, 4), 70);
        assert_eq!(covered(Some(20), 10, 4), 20, "restarted or rotated");
        assert_eq!(covered(None, 0, 0), 0, "rotated, and silent since");
        assert_eq!(covered(Some(3_000), MAX_LINES, 4), 4, "too busy to read in full");
    }
}
