//! What is true of Kubernetes' own objects: workloads, pods and their volumes, certificates, and who owns an object.

pub mod budgets;
pub mod certificates;
pub mod events;
pub mod failure;
pub mod flux;
pub mod helm;
pub mod lease;
mod owner;
mod pod;
pub mod rollout;
pub mod search;
pub mod secrets;
pub mod timers;
pub mod volumes;
pub mod workloads;

pub use owner::sync_tool;
pub use pod::{
    PodState, Replica, Trouble, all_containers, all_statuses, controller_of, controller_reference,
    last_ended_run, probe_budget,
};
