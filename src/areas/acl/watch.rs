//! Watches a server until its next coordinate update has been accepted or denied.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::facts::{Consul, Sample, Server, Watch};
use super::log::{Level, Log, stamped_lines};
use super::verdict::{self, Verdict};
use crate::client::clock::{Clock, before, elapsed};
use crate::client::consul::{Agent, Grant, Monitor};
use crate::client::kube::{Kube, LogPart};
use crate::inventory::installation::CONTAINER;
use crate::model::{ObjectRef, Problem, Reading};

const SAMPLE_EVERY: Duration = Duration::from_secs(2);
/// Two update periods and a margin, in a cluster of up to 960 agents.
pub const LOG_WINDOW: Duration = Duration::from_secs(70);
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
        let (start, recent) = tokio::join!(start, Self::recent(kube, pod, LOG_WINDOW));
        Ok(Self { start: Some(start?), ..recent? })
    }

    pub async fn recent(kube: &Kube, pod: &ObjectRef, window: Duration) -> Result<Self, Problem> {
        let read_at = kube.clock().now();
        let recent = kube.log(pod, CONTAINER, LogPart::Recent { window, lines: MAX_LINES }).await?;
        Ok(Self { start: None, recent, window, read_at })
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

pub struct Watcher<'a> {
    pub kube: &'a Kube,
    pub consul: &'a Consul,
    pub pod: ObjectRef,
    /// `None` if the server cannot be reached. Only its log is watched then.
    pub agent: Option<&'a Agent>,
}

impl Watcher<'_> {
    /// Adds evidence to `server` until its verdict is `enough`, or for `limit`.
    pub async fn watch(&self, server: &mut Server, limit: Duration, enough: impl Fn(&Verdict) -> bool) {
        let (started, from) = (Instant::now(), self.kube.clock().now());
        let (mut monitor, node) = tokio::join!(self.open_monitor(server), self.readable_node(server));
        let live_log = monitor.as_ref().map(|_| Log::empty(self.kube.clock().now()));
        let mut watch = Watch { from, to: from, monitor: live_log, coordinates: Vec::new() };
        loop {
            tokio::join!(
                self.read_log(&mut server.log),
                self.sample(&mut server.leader, node.as_deref(), &mut watch)
            );
            watch.to = self.kube.clock().now();
            server.watch = Some(watch.clone());
            let left = limit.saturating_sub(started.elapsed());
            if left.is_zero() || enough(&verdict::of(self.consul, server)) {
                return;
            }
            self.listen(&mut monitor, watch.monitor.as_mut(), SAMPLE_EVERY.min(left)).await;
        }
    }

    async fn open_monitor(&self, server: &Server) -> Option<Monitor> {
        let needed = verdict::log_level(self.consul, server) != Some(Level::Info);
        self.agent.filter(|_| needed && server.agent.found().is_some())?.monitor().await.ok()
    }

    /// The node's name, if our token may read it. Consul hides other nodes, which would look like a missing
    /// coordinate.
    async fn readable_node(&self, server: &Server) -> Option<String> {
        let node = &server.agent.found()?.node;
        let visible =
            server.catalog.found().is_some() || self.agent?.may(Grant::read("node", node)).await.ok()?;
        visible.then(|| node.clone())
    }

    async fn read_log(&self, log: &mut Reading<Log>) {
        let Reading::Found(log) = log else { return };
        let window = elapsed(log.to, self.kube.clock().now()) + Duration::from_secs(3);
        // After a failed read the log just ends early, and the next read fills the gap.
        let Ok(raw) = RawLog::recent(self.kube, &self.pod, window).await else { return };
        let more = raw.parse(self.kube.clock(), &self.agent.map(Agent::clock).cloned().unwrap_or_default());
        if more.from > log.to {
            log.from = more.from;
        }
        log.to = more.to;
        log.level = log.level.into_iter().chain(more.level).min();
        more.events.into_iter().for_each(|event| log.record(event));
    }

    async fn sample(&self, leader: &mut Reading<String>, node: Option<&str>, watch: &mut Watch) {
        let Some(agent) = self.agent else { return };
        let before = std::mem::replace(leader, agent.leader().await.into());
        let Some(node) = node.filter(|_| *leader == before && leader.found().is_some()) else {
            return watch.coordinates.clear();
        };
        let Ok(coordinate) = agent.coordinate(node).await else { return watch.coordinates.clear() };
        // A lone agent's coordinate never changes, but then only its own updates raise the table's index.
        let alone = self.consul.agents().all(|agent| agent.live_members == 1);
        let fingerprint = coordinate.map(|coordinate| {
            let state = format!("{}{:?}", coordinate.position, coordinate.index.filter(|_| alone));
            uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, state.as_bytes()).simple().to_string()
        });
        watch.coordinates.push(Sample { at: self.kube.clock().now(), fingerprint });
    }

    /// Lets `pause` pass, reading the live log meanwhile if there is one.
    async fn listen(&self, monitor: &mut Option<Monitor>, log: Option<&mut Log>, pause: Duration) {
        let deadline = Instant::now() + pause;
        if let Some(log) = log {
            while let Some(stream) = monitor {
                let lines = tokio::time::timeout_at(deadline, stream.next()).await;
                let now = self.kube.clock().now();
                match lines {
                    Ok(None) => *monitor = None,
                    Ok(Some(lines)) => lines.lines().for_each(|line| log.read_line(now, line)),
                    Err(_) => {
                        log.to = now;
                        break;
                    }
                }
            }
        }
        tokio::time::sleep_until(deadline).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = "    2026-01-01T00:00:00.000Z [INFO]  agent: Synced node info";

    /// How many of the last 70 s a log covers, if it starts `start_ago` and its last lines were written `lines_ago`.
    fn covered(start_ago: Option<u64>, lines: usize, lines_ago: u64) -> u64 {
        let read_at: Timestamp = "2026-01-01T01:00:00Z".parse().unwrap();
        let line = |ago| format!("{} {LINE}\n", before(read_at, Duration::from_secs(ago)));
        let start = Some(start_ago.map(line).unwrap_or_default());
        let raw = RawLog { start, recent: line(lines_ago).repeat(lines), window: LOG_WINDOW, read_at };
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
