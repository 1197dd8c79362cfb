//! All that the checks may look at: plain data, with no secret in it.
//!
//! This is a stored format. A field may be added with a default; any other change needs a new version
//! and a migration.

use serde::{Deserialize, Serialize};

use crate::areas::{acl, consul, kubeadm, ordering, peering};
use crate::model::Problem;

const VERSION: u32 = 1;
/// A StatefulSet with three pods takes about 200.
const MAX_VALUES: usize = 5_000_000;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    #[serde(rename = "snapshotVersion")]
    version: u32,
    #[serde(default)]
    pub taken_at: Option<jiff::Timestamp>,
    /// The flags that narrowed it, as they would be typed.
    #[serde(default)]
    pub scope: Vec<String>,
    pub clusters: Vec<ClusterSnapshot>,
}

/// An area that was out of scope is `None`. All times are by the API server's clock.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterSnapshot {
    pub context: String,
    /// The namespace that was audited because the others are forbidden.
    pub confined_to: Option<String>,
    /// The API server gave no answer, or did not take the credentials.
    pub unreached: bool,
    pub notes: Vec<String>,
    /// What is wrong with the scope as a whole.
    pub problem: Option<Problem>,
    pub acl: Option<acl::Facts>,
    pub consul: Option<consul::Facts>,
    pub peering: Option<peering::Facts>,
    pub ordering: Option<ordering::Facts>,
    pub kubeadm: Option<kubeadm::Facts>,
}

impl Snapshot {
    pub fn new(scope: Vec<String>, clusters: Vec<ClusterSnapshot>) -> Self {
        Self { version: VERSION, taken_at: Some(jiff::Timestamp::now()), scope, clusters }
    }

    pub fn parse(text: &str) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Head {
            snapshot_version: u32,
        }
        // serde's own message would quote the file, which may be something else that holds secrets.
        let malformed = |error: serde_json::Error| {
            let reason = format!("not a snapshot (line {}, column {})", error.line(), error.column());
            Problem::new(reason, "make one with `kubectl aclctl snapshot`")
        };
        if crate::documents::json::values_in(text) > MAX_VALUES {
            let reason = format!("too large, with over {MAX_VALUES} values");
            return Err(Problem::new(reason, "take one snapshot for each context or namespace"));
        }
        let version = serde_json::from_str::<Head>(text).map_err(malformed)?.snapshot_version;
        if version > VERSION {
            let reason = format!("a snapshot of version {version}, and this program reads up to {VERSION}");
            return Err(Problem::new(reason, "upgrade the plugin"));
        }
        let snapshot: Self = serde_json::from_str(text).map_err(malformed)?;
        if snapshot.clusters.is_empty() {
            return Err(Problem::new("a snapshot of no cluster", "take it again"));
        }
        Ok(snapshot)
    }

    /// With no name, it keeps all.
    pub fn keep_contexts(&mut self, names: &[String]) -> Result<(), Problem> {
        let known: Vec<&str> = self.clusters.iter().map(|cluster| cluster.context.as_str()).collect();
        if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
            return Err(Problem::new(
                format!("the snapshot has no context \"{name}\""),
                format!("it has {}", known.join(", ")),
            ));
        }
        self.clusters.retain(|cluster| names.is_empty() || names.contains(&cluster.context));
        Ok(())
    }
}
