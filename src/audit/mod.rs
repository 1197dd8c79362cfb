//! The audit: collect a [`Snapshot`], judge it with pure checks, link causes, and keep what the user asked about.
//!
//! It knows no area. They come in as a [`Registry`].

mod area;
mod causes;
mod check;
mod collect;
mod finding;
mod findings;
pub mod ignore;
mod judge;
mod outcome;
mod preview;
mod remedy;
mod report;
mod screen;
mod search;
mod selection;
mod snapshot;
mod table;

pub use area::{AnyArea, Area, Permission, Reach, Registry};
pub use causes::{Prerequisite, Site, Suspect};
pub use check::{Check, CheckInfo, Need, Needs};
pub use collect::{CollectContext, Groundwork, Laid, Observe, Request, SAMPLE_EVERY, collect};
pub use finding::{Code, Finding, Passing, Severity};
pub use findings::Findings;
pub use judge::{Judged, judge};
pub use outcome::{Aim, Outcome, State};
pub use preview::{Preview, PreviewBase, preview};
pub use remedy::{Hold, Remedy};
pub use report::{Context, Coverage, Note, Pass, Report, Suppressed, Unchecked};
pub use selection::{Filter, Scope, Selection, SubjectFilter};
pub use snapshot::Snapshot;
pub use table::{Cell, Gauge, Table, TableContext, TextTable, Tone};
#[cfg(test)]
pub use {judge::report_of, snapshot::ClusterSnapshot};

pub use crate::model::Grade;
