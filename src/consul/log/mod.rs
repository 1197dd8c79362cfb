//! The one parser of an agent's log, in Consul's text or JSON form.
//!
//! Only the coordinate update is evidence of a token. "Synced node info" is logged by a tokenless agent too.

pub mod complaint;
mod raw;

pub use raw::RawLog;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::timers::TWO_UPDATES;
use crate::client::clock::elapsed;
use crate::model::text::stamped_lines;
use crate::model::{Quote, Speaker, contains_uuid};

const AGENT_TOKEN_UPDATED: &str = "Updated agent's ACL token";
const ANONYMOUS: [&str; 3] = ["", "00000000-0000-0000-0000-000000000002", "anonymous token"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    /// `events` is complete from `from` to `to`.
    pub from: Timestamp,
    pub to: Timestamp,
    /// The most verbose level of any line; `None` if no line came from Consul.
    pub level: Option<Level>,
    pub events: Vec<Event>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    /// INFO, DEBUG or TRACE.
    Info,
    Warn,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Timestamp,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EventKind {
    Denied(Denial),
    /// The update failed for another reason, so the token went untested.
    UpdateFailed(Quote),
    /// A token was assigned, or the agent started and loaded one.
    TokenChanged,
    LeaderElected,
    /// A request was for a datacenter that this server does not know.
    NoPathTo(String),
}

impl EventKind {
    /// Whether the token failed, went untested or changed.
    pub fn bears_on_token(&self) -> bool {
        !matches!(self, Self::LeaderElected | Self::NoPathTo(_))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Denial {
    Anonymous,
    UnknownToken,
    Insufficient { accessor: String },
}

impl Level {
    pub fn parse(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "trace" | "debug" | "info" => Some(Self::Info),
            "warn" | "warning" => Some(Self::Warn),
            "err" | "error" => Some(Self::Error),
            _ => None,
        }
    }
}

impl Log {
    pub fn empty(at: Timestamp) -> Self {
        Self { from: at, to: at, level: None, events: Vec::new() }
    }

    pub fn read_line(&mut self, at: Timestamp, line: &str) {
        if line.starts_with("==> Starting Consul agent") {
            return self.record(Event { at, kind: EventKind::TokenChanged });
        }
        let Some(line) = Line::of(line) else { return };
        self.level = Some(self.level.map_or(line.level, |finest| finest.min(line.level)));
        if let Some(kind) = line.event() {
            self.record(Event { at, kind });
        }
    }

    /// Since when each coordinate update has failed, with no election in between.
    pub fn failing_since(&self) -> Option<Timestamp> {
        let since_election =
            self.events.iter().rev().take_while(|event| event.kind != EventKind::LeaderElected);
        let mut since = None;
        for event in since_election.filter(|event| matches!(event.kind, EventKind::UpdateFailed(_))) {
            // A log that hides elections still shows a gap.
            if elapsed(event.at, since.unwrap_or(self.to)) > TWO_UPDATES {
                break;
            }
            since = Some(event.at);
        }
        since
    }

    /// Reads overlap, so an event may come twice.
    pub fn record(&mut self, event: Event) {
        if !self.events.contains(&event) {
            self.events.push(event);
        }
    }
}

/// One line of a pod's log.
pub struct Entry<'a> {
    /// By the node's clock.
    pub at: Timestamp,
    pub text: &'a str,
}

pub fn lines(log: &str) -> impl Iterator<Item = Entry<'_>> {
    stamped_lines(log).map(|(at, text)| Entry { at, text })
}

impl Entry<'_> {
    fn has(&self, marks: &[&str]) -> bool {
        marks.iter().any(|mark| self.text.contains(mark))
    }

    pub fn is_debug(&self) -> bool {
        self.has(&["[DEBUG]", r#""@level":"debug""#])
    }

    pub fn is_token_assignment(&self) -> bool {
        self.has(&[AGENT_TOKEN_UPDATED])
    }

    /// Consul logs the same words for its other tokens, such as the default one.
    pub fn sets_agent_token(&self) -> bool {
        self.is_token_assignment()
            && Line::of(self.text)
                .is_none_or(|line| matches!(line.slot.as_str(), "" | "agent" | "acl_agent_token"))
    }

    pub fn is_reload(&self) -> bool {
        self.has(&["Reloading configuration", "Caught: signal=hangup"])
    }

    pub fn is_failed_reload(&self) -> bool {
        // A request that is refused before it reloads anything is logged like one that fails.
        let is_refused = self.has(&["Permission denied", "ACL", "No cluster leader", "not allowed"]);
        self.has(&["Reload config failed", "error loading config"])
            || (self.has(&["Request error"]) && self.has(&["/v1/agent/reload"]) && !is_refused)
    }

    pub fn is_server_found(&self) -> bool {
        self.has(&["adding server"])
    }

    pub fn is_without_server(&self) -> bool {
        self.has(&["No known Consul servers", "No servers available"])
    }
}

struct Line {
    level: Level,
    message: String,
    accessor: String,
    error: String,
    slot: String,
    datacenter: String,
}

impl Line {
    fn of(text: &str) -> Option<Self> {
        Self::from_json(text.trim()).or_else(|| Self::from_text(text.trim()))
    }

    fn from_json(line: &str) -> Option<Self> {
        let line: serde_json::Map<String, serde_json::Value> = serde_json::from_str(line).ok()?;
        let field =
            |name: &str| line.get(name).and_then(|value| value.as_str()).unwrap_or_default().to_owned();
        Some(Self {
            level: Level::parse(&field("@level"))?,
            message: field("@message"),
            accessor: field("accessorID"),
            error: field("error"),
            slot: field("token"),
            datacenter: field("datacenter"),
        })
    }

    /// `TIME [LEVEL]  module: message: key=value …`
    fn from_text(line: &str) -> Option<Self> {
        let (level, rest) = line.split_once(" [")?.1.split_once(']')?;
        let message = rest.split_once(": ").map_or("", |(_module, message)| message);
        let field = |name: &str| {
            let value = message.split_once(&format!(" {name}=")).map_or("", |(_, value)| value);
            match value.strip_prefix('"') {
                Some(quoted) => quoted.rsplit_once('"').map_or(quoted, |(inner, _)| inner).to_owned(),
                None => value.split(' ').next().unwrap_or_default().to_owned(),
            }
        };
        Some(Self {
            level: Level::parse(level)?,
            accessor: field("accessorID"),
            error: field("error"),
            slot: field("token"),
            datacenter: field("datacenter"),
            message: message.to_owned(),
        })
    }

    /// Matches only the start of the message: a caller can get any words into the middle of a line, through a URL.
    fn event(self) -> Option<EventKind> {
        let says = |start: &str| self.message.starts_with(start);
        if says("Coordinate update blocked by ACLs") {
            Some(EventKind::Denied(if ANONYMOUS.contains(&self.accessor.as_str()) {
                Denial::Anonymous
            } else {
                Denial::Insufficient { accessor: self.accessor.chars().take(80).collect() }
            }))
        } else if says("Coordinate update error") {
            // Before Consul 1.7 the error is part of the message.
            let error = if self.error.is_empty() { &self.message } else { &self.error };
            Some(if error.contains("ACL not found") {
                EventKind::Denied(Denial::UnknownToken)
            } else {
                EventKind::UpdateFailed(Quote::of_known_errors(Speaker::Log, error))
            })
        } else if says(AGENT_TOKEN_UPDATED) {
            // An agent with no agent token falls back to its default one.
            matches!(self.slot.as_str(), "" | "agent" | "acl_agent_token" | "default" | "acl_token")
                .then_some(EventKind::TokenChanged)
        } else if says("RPC request for unknown DC")
            || says("RPC request for DC is currently failing as no path")
        {
            // Any caller can put text there, through a URL.
            let is_name = self.datacenter.len() < 64
                && !contains_uuid(&self.datacenter)
                && self.datacenter.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            is_name.then_some(EventKind::NoPathTo(self.datacenter))
        } else if says("New leader elected") {
            Some(EventKind::LeaderElected)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Denial::*;
    use super::EventKind::*;
    use super::*;
    use crate::testing::{recorded, seeded};

    fn event(line: &str) -> Option<EventKind> {
        let mut log = Log::default();
        log.read_line(Timestamp::UNIX_EPOCH, line);
        log.events.pop().map(|event| event.kind)
    }

    fn text(rest: &str) -> Option<EventKind> {
        event(&format!("    2026-01-01T08:00:00.000Z {rest}"))
    }

    /// One server had no token, a weak one, an unknown one and a good one. The text log then lost its leader.
    #[test]
    fn the_logs_of_old_and_new_consul_give_the_same_events() {
        for (version, text) in [recorded("agent-token.log"), recorded("agent-token-json.log")].concat() {
            let events: Vec<EventKind> = text.lines().filter_map(event).collect();
            let [
                LeaderElected,
                Denied(Anonymous),
                TokenChanged,
                Denied(Insufficient { accessor }),
                TokenChanged,
                Denied(UnknownToken),
                TokenChanged,
                rest @ ..,
            ] = events.as_slice()
            else {
                panic!("{version}: {events:?}")
            };
            assert!(accessor.parse::<uuid::Uuid>().is_ok(), "{version}: {accessor}");
            assert!(
                text.contains("@level")
                    || rest == [UpdateFailed(Quote::of_known_errors(Speaker::Log, "No cluster leader"))],
                "{version}"
            );
        }
    }

    /// Read in the source of the versions between the recorded ones.
    #[test]
    fn the_accessor_of_the_anonymous_token_means_no_token() {
        for accessor in ["00000000-0000-0000-0000-000000000002", "\"\""] {
            let line = format!("[WARN]  agent: Coordinate update blocked by ACLs: accessorID={accessor}");
            assert_eq!(text(&line), Some(Denied(Anonymous)), "{line}");
        }
    }

    #[test]
    fn only_a_token_that_the_agent_writes_with_is_a_change() {
        assert_eq!(text("[INFO]  agent: Updated agent's ACL token: token=agent"), Some(TokenChanged));
        assert_eq!(text("[INFO]  agent: Updated agent's ACL token: token=replication"), None);
    }

    #[test]
    fn look_alikes_are_no_evidence() {
        for line in [
            "[INFO]  agent: Synced node info",
            "[WARN]  agent: Node info update blocked by ACLs: node=1 accessorID=",
            r#"[ERROR] agent.http: Request error: method=GET url=/v1/acl/token/self error="ACL not found""#,
            r#"[ERROR] agent.http: Request error: error="[WARN] agent: Coordinate update blocked by ACLs""#,
        ] {
            assert_eq!(text(line), None, "{line}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn no_text_in_a_request_error_becomes_an_event(tail in r#"(Coordinate update error|[ \[\]:="é])*"#) {
            prop_assert_eq!(text(&format!("[ERROR] agent.http: Request error: url={tail}")), None);
        }
    }

    #[test]
    fn only_the_agent_token_counts_as_a_change() {
        for (version, log) in
            ["agent-token.log", "agent-token-json.log"].map(crate::testing::recorded).concat()
        {
            let line = log.lines().find(|line| line.contains(AGENT_TOKEN_UPDATED)).unwrap();
            assert!(Entry { at: Timestamp::MIN, text: line }.sets_agent_token(), "{version}: {line}");
            let other = line
                .replace("token=agent", "token=default")
                .replace(r#""token":"agent""#, r#""token":"replication""#);
            assert!(!Entry { at: Timestamp::MIN, text: &other }.sets_agent_token(), "{version}: {other}");
        }
    }
}
