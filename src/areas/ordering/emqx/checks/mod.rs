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
use crate::audit::{Check, Code, Sheet};
use crate::client::Problem;
use crate::client::kube::ObjectRef;

pub const EMQX_CHECKS: &[Check<Emqx>] =
    &[abandoned::CHECK, unfinished::CHECK, ahead::CHECK, behind::CHECK, refused::CHECK, files::CHECK];

/// One cause gives one finding, whatever is selected. If its code is left out, it must not pass for healthy.
fn leave_to(sheet: &mut Sheet<'_>, cause: &Code, subject: &ObjectRef) {
    if !sheet.selection.wants(cause) {
        let reason = format!("a fault that is reported as {} comes first", cause.name);
        sheet.unchecked(Some(subject.clone()), Problem::new(reason, "select that code too"));
    }
}
