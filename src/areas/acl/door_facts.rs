//! Rights that more have than should.

use serde::{Deserialize, Serialize};

use crate::model::Reading;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Doors {
    /// Each right of the anonymous token that it should not have, with its rule and policy.
    pub anonymous: Vec<String>,
    pub bindings: Vec<OpenBinding>,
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
