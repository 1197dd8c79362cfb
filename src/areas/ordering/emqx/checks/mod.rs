//! The checks of an EMQX resource. A repair runs after those of the checks above it.

mod abandoned;
pub mod ahead;
pub mod behind;
pub mod files;
mod refused;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_of_2_3;
pub mod unfinished;
pub mod unpushed;

use super::facts::Emqx;
use crate::audit::Check;

pub const EMQX_CHECKS: &[Check<Emqx>] =
    &[abandoned::CHECK, unfinished::CHECK, ahead::CHECK, behind::CHECK, refused::CHECK, files::CHECK];
