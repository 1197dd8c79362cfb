//! Text for people and for shells.

mod escape;
mod redact;
mod shell;
mod units;

pub use escape::{escape, escape_in_quotes};
pub use redact::{contains_uuid, excerpt};
pub use shell::{flag, quote};
pub use units::{count, duration, span};
