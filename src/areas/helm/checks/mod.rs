//! The area's checks.

mod leftovers;
mod releases;

use super::facts::Facts;
use crate::audit::Check;
use crate::model::Kind;

pub const CHECKS: &[Check<Facts>] = &[releases::CHECK, leftovers::CHECK];

const SUBJECTS: &[Kind] = &[Kind::PersistentVolumeClaim, Kind::Secret, Kind::StatefulSet];
