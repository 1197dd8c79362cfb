//! Rights that more have than should.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::Reading;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Doors {
    /// Each right of the anonymous token that it should not have, with its rule and policy.
    pub anonymous: Vec<String>,
    pub bindings: Vec<OpenBinding>,
    /// What may give such rights, and cannot be evaluated.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub doubts: BTreeSet<String>,
    /// Absent where the bootstrap token itself is not at hand, so that it could not be told from the others.
    pub unheld: Reading<Unheld>,
}

/// A binding rule that lets any account manage the ACLs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenBinding {
    pub id: String,
    pub method: String,
    /// `None` for every namespace.
    pub namespace: Option<String>,
    /// The rule, policy and role.
    pub through: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Unheld {
    pub tokens: Vec<UnheldToken>,
    /// What was not searched.
    pub gaps: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UnheldToken {
    pub accessor: String,
    /// The bootstrap Secret keeps it as one that was replaced.
    pub was_replaced: bool,
}
