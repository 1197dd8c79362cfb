//! The record of what repairs and undos have changed: a file of JSON lines, to which runs only ever append.

mod cluster;
mod line;
mod read;
mod runs;
#[cfg(test)]
mod tests;
mod writer;

pub use cluster::RecordedCluster;
pub use line::{ChangeOutcome, RunId};
pub use runs::{History, RecordedChange, RecordedRepair, RecordedRun};
pub use writer::{Recorder, RepairRecorder};
