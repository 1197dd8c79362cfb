//! What the engine itself asks of the clusters. All else is done by the repairs.

use std::time::Duration;

use super::event;
use crate::audit::{self, Finding, Report, Request};
use crate::client::{Cluster, Fleet};
use crate::model::Problem;
use crate::writes::Step;

#[async_trait::async_trait(?Send)]
pub trait Backend {
    /// Fails only for bad usage.
    async fn audit(&self, fleet: &Fleet) -> Result<Report, Problem>;

    /// The same, without watching what the first look leaves undecided.
    async fn quick_audit(&self, fleet: &Fleet) -> Result<Report, Problem>;

    /// Notes on the finding's subject that a repair has written.
    async fn leave_event(&self, cluster: &Cluster, finding: &Finding, steps: &[Step], completed: bool);
}

#[async_trait::async_trait(?Send)]
impl Backend for Request {
    async fn audit(&self, fleet: &Fleet) -> Result<Report, Problem> {
        Ok(audit::judge(self.registry, &audit::collect(fleet, self).await?, &self.selection))
    }

    async fn quick_audit(&self, fleet: &Fleet) -> Result<Report, Problem> {
        let mut request = self.clone();
        request.observe.limit = Some(Duration::ZERO);
        request.audit(fleet).await
    }

    async fn leave_event(&self, cluster: &Cluster, finding: &Finding, steps: &[Step], completed: bool) {
        event::record(&cluster.kube, finding, steps, completed).await;
    }
}
