//! One folder for each system, all of one shape: `facts`, `collect`, `checks`, `repairs`.
//! Areas use the core and the clients, never each other.

pub mod acl;
pub mod consul;
pub mod kubeadm;
pub mod ordering;
pub mod peering;
