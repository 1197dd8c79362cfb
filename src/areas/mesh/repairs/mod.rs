//! The area's repairs. Each reads its subject afresh, and lets the controllers do what they can.

mod deregister;
mod gateway;
mod inject;
mod resource;

pub use deregister::Deregister;
pub use gateway::Reregister;
pub use inject::Inject;
pub use resource::{ReleaseFinalizer, Resync};
