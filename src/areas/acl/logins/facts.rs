//! What a snapshot holds of logins.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::inventory::Replica;
use crate::inventory::installation::wait::Wait;
use crate::model::{ObjectRef, Problem, Reading};

/// A workload that gets its token by logging in.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    pub workload: ObjectRef,
    pub method: String,
    /// What Consul lacks for it; absent if nothing.
    pub gap: Reading<LoginGap>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LoginGap {
    Method,
    Rule,
    /// The mesh's method has no rule that gives a pod the identity of its own service.
    MeshRule,
    Role(String),
    /// Deleting a policy unlinks it from its roles.
    #[serde(rename_all = "camelCase")]
    EmptyRole {
        role: String,
        id: String,
    },
    /// None of its policies has this right here.
    WeakRole {
        role: String,
        right: String,
    },
}

/// The token with which an auth method has Kubernetes check a pod's account.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reviewer {
    pub method: String,
    pub state: ReviewerState,
    /// The method's `Host` is the API server of whichever cluster the servers run in.
    pub is_host_local: bool,
    /// The method has no CA in common with the chart's Secret.
    pub has_other_ca: bool,
    /// The chart's Secret holds a token and a CA.
    pub has_replacement: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReviewerState {
    /// The Secret that it was issued for holds it still.
    Working,
    /// This cluster issued it, and no longer takes it.
    Revoked,
    /// This cluster does not take it, and nothing shows that it ever did.
    Foreign,
    /// It is kept in no Secret, and has not expired.
    Unverifiable,
}

/// The pods of one workload that cannot log in.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeniedLogin {
    pub pods: Vec<Replica>,
    pub method: String,
    pub account: String,
    /// For how long the oldest has not been Ready.
    pub lasted_for: Duration,
    /// Of the oldest. `None` in a snapshot from before it was read.
    #[serde(default)]
    pub wait: Option<Wait>,
    pub gap: Reading<LoginGap>,
    /// What the container that logs in says.
    pub quote: Reading<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LoginTokens {
    /// How many pods should have a token with their name.
    pub expected: usize,
    /// Ready pods that have none, or only one that grants nothing. Clients are not among them.
    pub lost: Vec<Replica>,
    pub orphans: Reading<Orphans>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Orphans {
    /// How many tokens the installation's auth methods have made.
    pub total: usize,
    /// Oldest first.
    pub tokens: Vec<Orphan>,
    /// Why any of them may be held by a pod of another cluster.
    pub doubt: Option<String>,
    /// The namespaces whose pods could not be listed. Their tokens are not counted.
    pub unlisted: Vec<(String, Problem)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Orphan {
    pub accessor: String,
    /// `NAMESPACE/NAME`.
    pub pod: String,
    pub age: Duration,
    /// It may be another cluster's: this one has no such namespace, or Consul has clients that are not its pods.
    pub may_be_foreign: bool,
}

impl Orphan {
    /// Until then a logout or the injector may still remove it, and a pod that was deleted by force may still run.
    pub const YOUNG: Duration = Duration::from_secs(300);
}

impl Orphans {
    /// The accessors of the tokens that no pod can hold.
    pub fn deletable(&self) -> Vec<String> {
        let is_proven =
            |orphan: &&Orphan| self.doubt.is_none() && !orphan.may_be_foreign && orphan.age >= Orphan::YOUNG;
        self.tokens.iter().filter(is_proven).map(|orphan| orphan.accessor.clone()).collect()
    }
}

/// Completes "WORKLOAD: …".
pub fn describe(gap: &LoginGap, method: &str) -> String {
    match gap {
        LoginGap::Method => format!("the auth method {method} does not exist"),
        LoginGap::Rule => format!("{method} has no binding rule for it"),
        LoginGap::MeshRule => format!("{method} has no binding rule for the mesh's pods"),
        LoginGap::Role(role) => format!("the role {role} does not exist"),
        LoginGap::EmptyRole { role, .. } => format!("the role {role} has no policy, so it grants nothing"),
        LoginGap::WeakRole { role, right } => format!("no policy of the role {role} grants {right} here"),
    }
}
