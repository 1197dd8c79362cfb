//! The area's checks.

mod leftovers;
mod releases;

pub use leftovers::CHECK as LEFTOVERS;
pub use releases::CHECK as RELEASES;

const SUBJECTS: &[Kind] = &[Kind::PersistentVolumeClaim, Kind::Secret, Kind::StatefulSet];
use crate::model::Kind;
