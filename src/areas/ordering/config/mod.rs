//! What a config makes a pod load. Only its keys, those paths and verdicts leave this folder, never its other values.

pub mod compare;
pub mod consul;
pub mod keys;
pub mod mentions;
