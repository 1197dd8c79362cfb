//! The area's part of a snapshot. It holds no value and no manifest of a release.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::inventory::helm::{Chart, Revision};
use crate::model::{Kind, ObjectRef, Problem, Quote, Reading};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    pub read_at: Timestamp,
    /// The StatefulSets of Consul's servers in scope.
    pub installations: Vec<ObjectRef>,
    pub releases: Reading<Vec<Release>>,
    pub leftovers: Reading<Vec<Leftovers>>,
    /// Why `leftovers` has no claims, and why it has no Secrets.
    pub unlisted_claims: Option<Problem>,
    pub unlisted_secrets: Option<Problem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub latest: Revision,
    /// The last revision that was deployed.
    pub deployed: Option<u64>,
    /// The StatefulSet of its Consul servers.
    pub servers: Option<ObjectRef>,
    /// The `HelmRelease` by which Flux installs it.
    #[serde(default)]
    pub flux: Option<ObjectRef>,
    /// Read only if it is not deployed.
    pub record: Reading<RecordFacts>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RecordFacts {
    pub chart: Chart,
    /// Helm's own word on the revision.
    pub description: Option<Quote>,
    /// The hook that was running or had failed when Helm last wrote the record, as `kind/name`.
    pub hook: Option<String>,
    /// `None` if it is not known.
    pub rollback: Option<Rollback>,
    /// The objects in which the revision changes a field that cannot change.
    pub frozen: Vec<(Kind, String)>,
}

/// What a rollback to the deployed revision would do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Rollback {
    /// It would give the servers or brokers another image, or another number of replicas.
    pub changes_servers: bool,
    /// The Jobs that it would change. Kubernetes refuses that while they exist.
    pub jobs: Vec<ObjectRef>,
}

/// What one removed installation has left.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Leftovers {
    /// The StatefulSet that is gone.
    pub set: ObjectRef,
    pub claims: Vec<ObjectRef>,
    pub bootstrap_token: Option<ObjectRef>,
    pub other_secrets: Vec<ObjectRef>,
}
