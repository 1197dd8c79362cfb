use super::Cluster;
use crate::model::Problem;
use crate::model::Progress;
use std::sync::Arc;

/// The contexts of one run, in the order in which they were named.
#[derive(Clone)]
pub struct Fleet {
    pub clusters: Vec<Cluster>,
    /// Contexts for which no client could be built. Each costs only its own part of the report.
    pub unusable: Vec<(String, Problem)>,
}

impl Fleet {
    pub fn get(&self, context: &str) -> Result<&Cluster, Problem> {
        let found = self.clusters.iter().find(|cluster| cluster.context == context);
        found.ok_or_else(|| {
            Problem::new(format!("context {context} is not part of this run"), "add it with --context")
        })
    }

    /// The same clusters, whose waits are shown elsewhere.
    pub fn reporting_to(&self, progress: &Arc<dyn Progress>) -> Self {
        let clusters =
            self.clusters.iter().map(|cluster| Cluster { progress: Arc::clone(progress), ..cluster.clone() });
        Self { clusters: clusters.collect(), unusable: self.unusable.clone() }
    }

    pub fn rehearsal(&self) -> Self {
        Self {
            clusters: self.clusters.iter().map(Cluster::rehearsal).collect(),
            unusable: self.unusable.clone(),
        }
    }
}
