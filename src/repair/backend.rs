//! The audits and Events that the engine needs from the clusters. The repairs do all other requests.

use super::event::Notice;
use crate::audit::{self, Outcome, Report, Request};
use crate::client::{Cluster, Fleet};
use crate::model::Problem;

#[async_trait::async_trait(?Send)]
pub trait Backend {
    /// Fails only for bad usage.
    async fn audit(&self, fleet: &Fleet) -> Result<Report, Problem>;

    /// If it has to wait for evidence, `meanwhile` gets what is decided already.
    async fn first_audit(
        &self,
        fleet: &Fleet,
        _meanwhile: &dyn for<'r> Fn(&'r Report),
    ) -> Result<Report, Problem> {
        self.audit(fleet).await
    }

    /// An audit with `--observe 0`.
    async fn quick_audit(&self, fleet: &Fleet) -> Result<Report, Problem> {
        self.audit(fleet).await
    }

    /// The outcomes of the whole scope, if the selection leaves some out.
    async fn all_outcomes(&self, _fleet: &Fleet) -> Option<Vec<Outcome>> {
        None
    }

    /// Leaves an Event, saying that a repair has written.
    async fn leave_event(&self, cluster: &Cluster, notice: &Notice<'_>) {
        notice.publish(&cluster.kube).await;
    }
}

#[async_trait::async_trait(?Send)]
impl Backend for Request {
    async fn audit(&self, fleet: &Fleet) -> Result<Report, Problem> {
        self.first_audit(fleet, &|_| {}).await
    }

    async fn quick_audit(&self, fleet: &Fleet) -> Result<Report, Problem> {
        self.without_waiting().audit(fleet).await
    }

    async fn all_outcomes(&self, fleet: &Fleet) -> Option<Vec<Outcome>> {
        let wide = Self { selection: self.selection.widened(self.registry)?, ..self.clone() };
        Some(wide.quick_audit(fleet).await.ok()?.outcomes)
    }

    async fn first_audit(
        &self,
        fleet: &Fleet,
        meanwhile: &dyn for<'r> Fn(&'r Report),
    ) -> Result<Report, Problem> {
        Ok(audit::judge(self.registry, &audit::collect(fleet, self, meanwhile).await?, &self.selection))
    }
}
