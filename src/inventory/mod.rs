//! What several areas read: Consul's installations, pods' volumes, certificates, and who owns an object.

pub mod certificates;
pub mod installation;
pub mod lease;
mod owner;
pub mod volumes;

pub use owner::sync_tool;
