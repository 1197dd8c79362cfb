//! The checks of an EMQX resource. A repair runs after those of the checks above it.

pub mod abandoned;
pub mod ahead;
pub mod behind;
pub mod files;
mod refused;
pub mod stall;
#[cfg(test)]
mod tests;
pub mod unfinished;
pub mod unpushed;

use super::facts::Emqx;
use crate::audit::{Check, Prerequisite};
use crate::model::Kind;

pub const EMQX_CHECKS: &[Check<Emqx>] =
    &[abandoned::CHECK, unfinished::CHECK, ahead::CHECK, behind::CHECK, refused::CHECK, files::CHECK];

const SUBJECTS: &[Kind] = &[Kind::EMQX, Kind::Pod, Kind::ReplicaSet, Kind::StatefulSet];

/// The brokers of an EMQX resource have every file that the wanted config names, so they could accept it.
const ACCEPTABLE_CONFIG: Prerequisite = Prerequisite("the files of EMQX's config");
