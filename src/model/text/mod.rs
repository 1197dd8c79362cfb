//! Text for people and for shells.

mod escape;
mod log;
mod shell;
mod units;

pub use escape::{escape, escape_in_quotes};
pub(super) use log::plain_line;
pub use log::regex;
pub use log::{first_error, last_error, stamped_lines};
pub use shell::{flag, quote};
pub use units::{count, duration, some_of, span};
