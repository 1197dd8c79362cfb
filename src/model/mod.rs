//! Plain data that every layer shares. Nothing here talks to a cluster or a terminal.

mod change;
mod command;
mod consul_command;
mod custom_kind;
mod grace;
pub mod join_token;
mod location;
mod merge;
mod object;
mod progress;
mod quote;
mod reading;
mod status;
pub mod text;

pub use change::{
    Change, ConsulOperation, FieldChange, Grade, PolicyEntry, TemplateDifference, template_differences,
};
pub use command::{Command, Program};
pub use consul_command::{CONSUL_CONTAINER, HANG_UP, consul_command_in, hang_up_command};
pub use custom_kind::CustomKind;
pub use grace::Grace;
pub use location::Location;
pub use merge::{merged, serves};
pub use object::{Kind, ObjectRef, ObjectVersion};
pub use progress::{Progress, Silent, Waiting};
pub use quote::{Effect, Hidden, KnownError, Quote, Speaker, Topic, contains_uuid, is_password_name};
pub use reading::{Problem, ProblemKind, Reading};
pub use status::Status;
