//! What is known of client agents, and of the pods that log in.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::consul::acl::login::LoginGap;
use crate::consul::log::Denial;
use crate::consul::wait::Wait;
use crate::inventory::Replica;
use crate::model::{Problem, Quote, Reading};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Clients {
    pub running: usize,
    /// How many of them were looked at one by one.
    pub examined: usize,
    pub denied: Vec<DeniedClient>,
    pub undecided: Vec<(Replica, Problem)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeniedClient {
    pub replica: Replica,
    pub denial: Denial,
    pub logs_in: bool,
    /// The Secret from which it takes its token as it starts.
    pub secret: Option<String>,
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
    /// How the oldest pod's tries relate to Consul's start, if that is known.
    #[serde(default)]
    pub wait: Option<Wait>,
    pub gap: Reading<LoginGap>,
    /// What the container that logs in says.
    pub quote: Reading<Quote>,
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
