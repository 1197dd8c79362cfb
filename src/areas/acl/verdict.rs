//! Does this server hold an agent token that works?
//!
//! No API answers that. But every agent writes its network coordinate with that token once in each update period, and
//! both outcomes can be seen: a denial in its log, or a new coordinate in Consul.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::facts::{AclServer, Acls, Sample};
use crate::client::clock::{before, elapsed};
use crate::consul::log::{Denial, Event, EventKind, Level, Log};
use crate::consul::timers::{COORDINATE_BATCH, FIRST_SYNC, HELD_REQUEST, REPLAY};
use crate::model::text::span;
use crate::model::{Problem, Reading};

/// Added to the update period, for a slow request.
const SLACK: Duration = Duration::from_secs(5);
/// A request made with the old token can be denied this long after a change.
const IN_FLIGHT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TokenStatus {
    Working,
    Missing,
    Invalid,
    Weak,
    Failing,
    Unknown,
}

impl TokenStatus {
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Working | Self::Unknown)
    }
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub status: TokenStatus,
    /// The outcome was observed, not inferred from an absence of errors.
    pub proven: bool,
    pub evidence: String,
    /// Why there is no verdict.
    pub problem: Option<Problem>,
    /// Watching for longer would not change it.
    pub settled: bool,
    /// The denial that it rests on.
    pub denial: Option<Denial>,
}

/// After this long with no denial, at least one update has been accepted.
pub fn quiet_period(consul: &Acls) -> Duration {
    consul.update_period() + SLACK
}

/// After this long, an accepted update has shown in the stored coordinate.
pub fn watch_period(consul: &Acls) -> Duration {
    consul.update_period() + Duration::from_secs(15)
}

pub fn of(consul: &Acls, server: &AclServer) -> Verdict {
    let down = consul.pod(server).and_then(|pod| pod.running().err());
    if let Some(problem) = down.or_else(|| server.obstacle()).or_else(|| consul.require_one_cluster().err()) {
        return Verdict::unknown(problem);
    }
    let evidence = Evidence::gather(consul, server);
    evidence
        .accepted_update()
        .or_else(|| evidence.denial())
        .or_else(|| evidence.quiet_log())
        .or_else(|| evidence.frozen_coordinate())
        .or_else(|| evidence.never_synced())
        .unwrap_or_else(|| evidence.undecided())
}

/// The most verbose level that the pod's log certainly prints. The agent's API does not show a level changed by a
/// reload.
pub fn log_level(consul: &Acls, server: &AclServer) -> Option<Level> {
    let printed = server.log.found()?.level;
    let reported = server.agent.found().and_then(|agent| Level::parse(agent.log_level.as_deref()?));
    let configured = consul.installation.settings.log_level.as_deref().and_then(Level::parse);
    // At INFO, a log with no Consul line is going somewhere else. At WARN, an empty log is normal.
    let running = match (reported, printed) {
        (Some(Level::Info), None) => None,
        _ => reported.or(printed),
    };
    running.map(|running| configured.map_or(running, |configured| configured.max(running)))
}

pub fn has_coordinates(consul: &Acls, server: &AclServer) -> bool {
    !server
        .agent
        .found()
        .map_or(consul.installation.settings.coordinates_disabled, |a| a.coordinates_disabled)
}

impl Verdict {
    fn new(status: TokenStatus, proven: bool, evidence: String) -> Self {
        Self { status, proven, evidence, problem: None, settled: true, denial: None }
    }

    /// The accessor of a weak token.
    pub fn accessor(&self) -> Option<&str> {
        match &self.denial {
            Some(Denial::Insufficient { accessor }) => Some(accessor),
            _ => None,
        }
    }

    fn unknown(problem: Problem) -> Self {
        Self { problem: Some(problem.clone()), ..Self::new(TokenStatus::Unknown, false, problem.reason) }
    }
}

struct Evidence<'a> {
    consul: &'a Acls,
    server: &'a AclServer,
    now: Timestamp,
    /// The pod's log and the agent's monitor stream, each with the most verbose level that it prints.
    logs: Vec<(&'a Log, Option<Level>)>,
    /// Oldest first.
    events: Vec<&'a Event>,
    changed_at: Option<Timestamp>,
}

impl<'a> Evidence<'a> {
    fn gather(consul: &'a Acls, server: &'a AclServer) -> Self {
        let pod_log = server.log.found().map(|log| (log, log_level(consul, server)));
        let monitor = server.watch.as_ref().and_then(|watch| watch.monitor.as_ref());
        let logs: Vec<_> = pod_log.into_iter().chain(monitor.map(|log| (log, Some(Level::Info)))).collect();
        let mut events: Vec<&Event> = logs.iter().flat_map(|(log, _)| &log.events).collect();
        events.sort_by_key(|event| event.at);
        let changed_at =
            events.iter().rfind(|event| event.kind == EventKind::TokenChanged).map(|event| event.at);
        let ends = logs.iter().map(|(log, _)| log.to).chain(server.watch.iter().map(|watch| watch.to));
        Self { consul, server, now: ends.max().unwrap_or(consul.read_at), logs, events, changed_at }
    }

    /// When the token last failed, went untested or changed. Nothing before it proves anything.
    fn disturbed_at(&self) -> Option<Timestamp> {
        self.events.iter().rfind(|event| event.kind.bears_on_token()).map(|event| event.at)
    }

    /// The samples taken late enough that no update from before the watch, or before `disturbed_at`, can still land.
    fn samples(&self) -> Vec<&'a Sample> {
        let Some(watch) = &self.server.watch else { return Vec::new() };
        let start = self.disturbed_at().map_or(watch.from, |at| at.max(watch.from));
        watch.coordinates.iter().filter(|sample| elapsed(start, sample.at) >= COORDINATE_BATCH).collect()
    }

    fn accepted_update(&self) -> Option<Verdict> {
        let samples = self.samples();
        let (first, last) = (samples.first()?, samples.last()?);
        (last.fingerprint.is_some() && first.fingerprint != last.fingerprint)
            .then(|| Verdict::new(TokenStatus::Working, true, "Consul accepted its update".to_owned()))
    }

    /// Denials repeat once in each period, so one that is older than a period no longer applies.
    fn denial(&self) -> Option<Verdict> {
        let (at, denial) = self.events.iter().rev().find_map(|event| match &event.kind {
            EventKind::Denied(denial) => Some((event.at, denial)),
            _ => None,
        })?;
        let age = elapsed(at, self.now);
        let is_near_election = self.is_near_election(at);
        let in_flight = if is_near_election { HELD_REQUEST } else { IN_FLIGHT };
        if age > quiet_period(self.consul)
            || self.changed_at.is_some_and(|changed| elapsed(changed, at) < in_flight)
            || (*denial != Denial::Anonymous && is_near_election)
        {
            return None;
        }
        let (status, what) = match denial {
            Denial::Anonymous => (TokenStatus::Missing, "update blocked by ACLs"),
            Denial::UnknownToken => (TokenStatus::Invalid, "\"ACL not found\""),
            Denial::Insufficient { .. } => (TokenStatus::Weak, "update blocked by ACLs"),
        };
        // A log above INFO would hide a later token change. The verdict is then settled only by the next denial.
        let would_show_change =
            self.logs.iter().any(|(log, level)| *level == Some(Level::Info) && log.from <= at);
        let settled = would_show_change || self.server.watch.as_ref().is_some_and(|watch| watch.from <= at);
        Some(Verdict {
            settled,
            denial: Some(denial.clone()),
            ..Verdict::new(status, true, format!("{what}, {} ago", span(age)))
        })
    }

    fn is_near_election(&self, at: Timestamp) -> bool {
        let mut elections = self.events.iter().filter(|event| event.kind == EventKind::LeaderElected);
        elections.any(|election| election.at.duration_since(at).unsigned_abs() < REPLAY)
    }

    /// For how long a log that prints denials has shown none.
    fn quiet_for(&self) -> Option<Duration> {
        let mut start = self.disturbed_at().unwrap_or(Timestamp::MIN);
        if self.doubt().is_some() {
            start = start.max(self.server.watch.as_ref().map_or(self.now, |watch| watch.from));
        }
        let is_current = |log: &Log| log.to >= before(self.now, SLACK);
        let usable_logs = self
            .logs
            .iter()
            .filter(|(log, level)| level.is_some_and(|l| l <= Level::Warn) && is_current(log));
        usable_logs.map(|(log, _)| elapsed(log.from.max(start), log.to)).max()
    }

    /// A frozen process also logs no denial, so this counts only if the server answers.
    fn quiet_log(&self) -> Option<Verdict> {
        let quiet = self.quiet_for().filter(|quiet| *quiet >= quiet_period(self.consul))?;
        let counts = self.server.leader.found().is_some() && has_coordinates(self.consul, self.server);
        (counts && !self.consul.needs_proof).then(|| {
            Verdict::new(TokenStatus::Working, false, format!("no denial in {} of log", span(quiet)))
        })
    }

    /// A sign that the token may have broken too recently for a denial to be logged. It starts a watch, and is no
    /// finding.
    fn doubt(&self) -> Option<&'static str> {
        if self.server.has_never_synced() {
            return Some("it has never written its node");
        }
        let (settings, tokens) = (&self.consul.installation.settings, self.consul.tokens.found()?);
        let job_made_tokens =
            self.consul.policy.found().is_some() || tokens.iter().any(|t| t.made_for.is_some());
        if !job_made_tokens || settings.agent_token_from.is_some() || self.consul.primary().is_some() {
            return None;
        }
        if self.consul.policy_denies(self.server) {
            return Some("the agent policy does not let it write");
        }
        self.consul.lacks_token_for(&self.server.name).ok()?.then_some("Consul lists no token for it")
    }

    fn frozen_coordinate(&self) -> Option<Verdict> {
        let samples = self.samples();
        let frozen = elapsed(samples.first()?.at, samples.last()?.at);
        // If the log would have shown a denial and shows none, the token is not why the coordinate is unchanged.
        let cleared = self.quiet_for().is_some_and(|quiet| quiet >= frozen);
        (frozen >= self.consul.update_period() + COORDINATE_BATCH && !cleared).then(|| {
            Verdict::new(TokenStatus::Failing, true, format!("no update accepted in {}", span(frozen)))
        })
    }

    /// An unsynced node in the catalog proves a fault; a synced one proves nothing. Used only if there is no other
    /// evidence.
    fn never_synced(&self) -> Option<Verdict> {
        let started = self.consul.pod(self.server)?.pod.found()?.started?;
        let has_better = has_coordinates(self.consul, self.server) && self.quiet_for().is_some();
        let waited = elapsed(self.changed_at.map_or(started, |at| at.max(started)), self.now);
        (self.server.has_never_synced() && !has_better && waited > FIRST_SYNC).then(|| Verdict {
            settled: !self.could_learn_more(),
            ..Verdict::new(TokenStatus::Missing, false, "it has never written its node".to_owned())
        })
    }

    fn undecided(&self) -> Verdict {
        Verdict { settled: !self.could_learn_more(), ..Verdict::unknown(self.why_undecided()) }
    }

    fn could_learn_more(&self) -> bool {
        let watched_in_full = self.server.watch.as_ref().is_some_and(|watch| {
            let start = self.changed_at.map_or(watch.from, |at| at.max(watch.from));
            elapsed(start, watch.to) >= watch_period(self.consul)
        });
        let denial_may_come = self.quiet_for().is_some_and(|quiet| quiet < quiet_period(self.consul));
        let can_ask = self.server.agent.found().is_some();
        has_coordinates(self.consul, self.server) && !watched_in_full && (can_ask || denial_may_come)
    }

    fn why_undecided(&self) -> Problem {
        const WATCH: &str = "run this again, with no --observe";
        if let Err(problem) = self.server.leader.known() {
            return problem;
        }
        if !has_coordinates(self.consul, self.server) {
            let reason = "coordinates are disabled, so the server makes no regular write to judge by";
            return Problem::new(reason, "turn off disable_coordinates");
        }
        if let Some(Event { kind: EventKind::UpdateFailed(error), .. }) =
            self.events.iter().rfind(|event| event.kind.bears_on_token())
        {
            let reason = format!("its last update failed for another reason: {error}");
            return Problem::new(reason, "run this again; if it lasts, look at its log");
        }
        let log_is_usable = self.quiet_for().is_some() && !self.consul.needs_proof;
        if let (false, Reading::Unreadable(problem)) = (log_is_usable, &self.server.agent) {
            return problem.clone();
        }
        match self.doubt() {
            _ if !self.could_learn_more() => Problem::new(
                "no update of its coordinate was seen, accepted or denied",
                "check that the Consul token in use has agent:read and node:read",
            ),
            Some(doubt) => Problem::new(format!("{doubt}, and no denial is due yet"), WATCH),
            None if log_is_usable => Problem::new("its token has not been put to use yet", WATCH),
            None => Problem::new("its log cannot decide this, and its next update was not awaited", WATCH),
        }
    }
}

#[cfg(test)]
mod tests;
