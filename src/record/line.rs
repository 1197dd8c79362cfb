//! One line of a record. This is a stored format, with no secret in it.
//!
//! A field may be added with a default; any other change needs a new version and a migration.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::RecordedCluster;
use crate::model::{Change, ObjectRef, ObjectVersion, Status};

pub(super) const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunId(String);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Line {
    pub record_version: u32,
    pub run: RunId,
    /// Counts the run's lines from 0, so that a lost one shows. Earlier releases wrote none.
    #[serde(default)]
    pub line: Option<usize>,
    #[serde(flatten)]
    pub event: Event,
}

/// A run numbers its repairs, and a repair its steps.
#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub(super) enum Event {
    Run {
        at: Timestamp,
        local_user: Option<String>,
        version: String,
        undoes: Option<RunId>,
    },
    /// Before the run's first change in that cluster.
    Cluster(RecordedCluster),
    /// Before the repair's first change.
    Repair {
        repair: usize,
        code: String,
        context: String,
        subject: ObjectRef,
    },
    /// Before the change is sent. `at` is by the API server's clock.
    Change {
        repair: usize,
        step: usize,
        at: Timestamp,
        context: String,
        change: Change,
    },
    Outcome {
        repair: usize,
        step: usize,
        outcome: ChangeOutcome,
    },
    /// The object as the change has left it.
    Version {
        repair: usize,
        step: usize,
        version: ObjectVersion,
    },
    /// To take back any part of this repair would do harm.
    Final {
        repair: usize,
    },
    Status {
        repair: usize,
        status: Status,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeOutcome {
    Done,
    /// It certainly did not land, and was tried anew.
    NotMade,
    /// It failed, or the run ended first. It may have landed all the same.
    Unknown,
}

impl RunId {
    /// Sorts by time, and is short enough to type.
    pub(super) fn new(at: Timestamp) -> Self {
        Self(format!("{}-{:04x}", at.strftime("%Y%m%d-%H%M%S"), uuid::Uuid::new_v4().as_fields().1))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
