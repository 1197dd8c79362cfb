//! What several areas read: workloads, Consul's installations, pods' volumes, certificates, and who owns an object.

pub mod certificates;
pub mod events;
pub mod failure;
pub mod helm;
pub mod installation;
pub mod lease;
mod owner;
mod pod;
pub mod rollout;
mod round;
pub mod secrets;
pub mod volumes;
pub mod workloads;

pub use owner::sync_tool;
pub use pod::{PodState, Replica};
pub use round::{Expected, Inventory};
