//! What several checks must know of the pods that log in.

use std::collections::BTreeSet;

use crate::consul::acl::login::{Reviewer, ReviewerState};
use crate::inventory::Replica;
use crate::model::text::{count, some_of};

pub fn is_rejected(reviewer: &Reviewer) -> bool {
    matches!(reviewer.state, ReviewerState::Revoked | ReviewerState::Foreign)
}

/// What an opt-in restart of these pods costs.
pub fn restart_cost(pods: &[Replica]) -> String {
    let namespaces: BTreeSet<&String> = pods.iter().filter_map(|one| one.pod.namespace.as_ref()).collect();
    format!(
        "It restarts {} in {}. What each one serves stops meanwhile.",
        count(pods.len(), "pod"),
        some_of(namespaces)
    )
}
