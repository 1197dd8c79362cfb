//! The audits and Events that the engine needs from the clusters. The repairs do all other requests.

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

    /// An audit with `--observe 0`.
    async fn quick_audit(&self, fleet: &Fleet) -> Result<Report, Problem>;

    /// Records an Event on the finding's subject, saying that a repair has written.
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
