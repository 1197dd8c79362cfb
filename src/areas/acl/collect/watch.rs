//! Watches a server until its next coordinate update has been accepted or denied.

use std::time::Duration;

use tokio::time::Instant;

use crate::areas::acl::facts::{AclServer, Acls, Sample, Watch};
use crate::areas::acl::verdict::{self, Verdict};
use crate::audit::SAMPLE_EVERY;
use crate::client::clock::elapsed;
use crate::client::consul::{Agent, Grant, Monitor};
use crate::client::kube::Kube;
use crate::consul::log::{Level, Log, RawLog};
use crate::model::{ObjectRef, Reading};

pub struct Watcher<'a> {
    pub kube: &'a Kube,
    pub consul: &'a Acls,
    pub pod: ObjectRef,
    /// `None` if the server cannot be reached. Only its log is watched then.
    pub agent: Option<&'a Agent>,
}

impl Watcher<'_> {
    /// Adds evidence to `server` until its verdict is `enough`, or for `limit`.
    pub async fn watch(&self, server: &mut AclServer, limit: Duration, enough: impl Fn(&Verdict) -> bool) {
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

    async fn open_monitor(&self, server: &AclServer) -> Option<Monitor> {
        let needed = verdict::log_level(self.consul, server) != Some(Level::Info);
        self.agent.filter(|_| needed && server.agent.found().is_some())?.monitor().await.ok()
    }

    /// The node's name, if our token may read it. Consul hides other nodes, which would look like a missing
    /// coordinate.
    async fn readable_node(&self, server: &AclServer) -> Option<String> {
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
