//! Text for people and for shells.

mod escape;
mod log_line;
mod redact;
mod shell;
mod units;

pub use escape::{escape, escape_in_quotes};
pub use log_line::{last_error, quote_log};
pub use redact::{contains_uuid, excerpt};
pub use shell::{flag, quote};
pub use units::{count, duration, some_of, span};
