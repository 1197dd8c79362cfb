//! The repairs of an EMQX resource.

mod scale_down;
mod two_phases;

pub use scale_down::ScaleDown;
pub use two_phases::TwoPhases;
