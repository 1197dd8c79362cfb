//! Plain data that every layer shares. Nothing here talks to a cluster or a terminal.

pub mod join_token;
mod location;
mod merge;
mod object;
mod progress;
mod reading;
pub mod text;

pub use location::Location;
pub use merge::{merged, serves};
pub use object::{Kind, ObjectRef};
pub use progress::{Progress, Silent, Waiting};
pub use reading::{Problem, ProblemKind, Reading};
