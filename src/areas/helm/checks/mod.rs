//! The area's checks.

mod leftovers;
mod releases;

pub use leftovers::CHECK as LEFTOVERS;
pub use releases::CHECK as RELEASES;
