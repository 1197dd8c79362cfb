//! The record of what repairs and undos have changed: a file of JSON lines, to which runs only ever append.

mod line;
mod place;
mod read;
mod runs;
#[cfg(test)]
mod tests;
mod writer;

pub use line::{Outcome, RunId};
pub use place::RecordedCluster;
pub use runs::{History, RecordedChange, RecordedRepair, RecordedRun};
pub use writer::{Recorder, RepairRecorder};
