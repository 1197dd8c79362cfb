//! An installation's ACLs: what a pod needs of them, who holds each token, and what it allows.

pub mod admission;
pub mod binding;
pub mod consumer;
pub mod directory;
pub mod holders;
pub mod login;
pub mod naming;
pub mod permission;
pub mod policy;
pub mod reviewer;
pub mod rights;
pub mod rules;
pub mod selector;
