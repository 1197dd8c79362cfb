//! The result of an audit, and its forms for people and for programs.

pub mod deploy;
mod json;
mod junit;
mod manual;
mod page;
mod peerings;
mod prometheus;
mod repairs;
mod text;
mod workloads;

pub use json::{audit as audit_json, repairs as repairs_json};
pub use junit::render as junit;
pub use manual::{explain, list_codes};
pub use page::Style;
pub use peerings::{PeerEnd, PeeringRow};
pub use prometheus::render as prometheus;
pub use repairs::{aftermath, proposal, summary as repair_summary};
use serde::Serialize;
pub use text::audit as audit_text;
pub use workloads::{ConfigState, WorkloadRow};

use crate::audit::{Area, Code, Finding, Severity};
use crate::model::{ObjectRef, Problem};

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// In the order of their checks, which is the order in which they are repaired.
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    pub installations: Vec<ConsulOverview>,
    pub peerings: Vec<PeeringRow>,
    pub workloads: Vec<WorkloadRow>,
    pub notes: Vec<Note>,
    pub suppressed: Vec<Suppressed>,
    pub contexts: Vec<Context>,
    /// When the clusters were read, if a snapshot says so.
    pub taken_at: Option<jiff::Timestamp>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Context {
    pub name: String,
    pub reached: bool,
    pub passed: usize,
}

/// A finding, or with no code an unchecked entry, that the ignore file covers.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Suppressed {
    pub area: Area,
    pub code: Option<&'static Code>,
    pub context: String,
    pub subject: Option<ObjectRef>,
    pub reason: String,
}

/// Something in scope that could not be judged.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unchecked {
    pub area: Area,
    pub context: String,
    pub subject: Option<ObjectRef>,
    #[serde(flatten)]
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Note {
    /// Empty for a note on the whole run.
    pub context: String,
    pub message: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsulOverview {
    pub context: String,
    pub namespace: String,
    pub name: String,
    pub datacenter: Option<String>,
    pub versions: Vec<String>,
    pub failure_tolerance: Option<usize>,
    /// Where the Consul token that the audit used came from.
    pub token_source: Option<String>,
    #[serde(skip)]
    pub servers: Vec<ServerRow>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ServerRow {
    pub name: String,
    pub raft: Option<RaftRole>,
    pub token: TokenStatus,
    pub proven: bool,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RaftRole {
    Leader,
    Voter,
    NonVoter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TokenStatus {
    Working,
    Missing,
    Invalid,
    Weak,
    Failing,
    Unknown,
}

impl std::fmt::Display for TokenStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::fmt::Display for RaftRole {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Report {
    /// Several contexts were audited, so each finding must say which.
    pub fn names_contexts(&self) -> bool {
        self.contexts.len() > 1
    }

    pub fn passed(&self) -> usize {
        self.contexts.iter().map(|context| context.passed).sum()
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}
