//! What a pod needs of an installation's ACLs, and whether Consul would give it that.

pub mod binding;
pub mod consumer;
pub mod login;
pub mod naming;
pub mod policy;
pub mod reviewer;
mod selector;
