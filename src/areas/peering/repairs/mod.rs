//! The area's repairs. None deletes a resource or a live record to reset it, or labels a dialer's Secret by itself.

mod adopt;
mod carry;
mod issue;
mod release;
mod rotate;
mod verify;

use anyhow::{Context, Result, bail, ensure};

use super::collect::read_records;
use super::facts::{Controller, Record, Resource};
use super::pairing::End;
use super::{injector, resource};
use crate::client::consul::{Agent, ConsulError, Grant};
use crate::client::kube::KubeError;
use crate::consul::{Installation, Session};
use crate::writes::{ByHand, Run};

pub use adopt::{Adopt, ClearVersion};
pub use issue::Issue;
pub use release::ReleaseFinalizer;
pub use rotate::Rotate;

/// For an edit of a resource itself, which must pass the webhook that the injector serves.
fn blame_injector(error: anyhow::Error) -> anyhow::Error {
    if error.downcast_ref::<KubeError>().is_some_and(KubeError::is_webhook_down) {
        return ByHand("restore the connect injector: its webhook refuses every edit until then".into())
            .into();
    }
    error
}

/// One end, to be read afresh and written to.
struct Side<'a> {
    run: Run,
    end: &'a End,
    installation: &'a Installation,
}

impl<'a> Side<'a> {
    fn of(run: &Run, end: &'a End) -> Result<Self> {
        let mesh = end.mesh.as_ref().with_context(|| format!("no Consul is known for {}", end.subject))?;
        Ok(Self { run: run.on(&end.context)?, end, installation: &mesh.installation })
    }

    /// `None` for a record that has no resource.
    async fn resource(&self) -> Result<Option<Resource>> {
        if self.end.resource.is_none() {
            return Ok(None);
        }
        let resource = resource::read(&self.run.cluster().kube, &self.end.subject, self.end.role).await?;
        let resource = resource.with_context(|| format!("{} is gone", self.end.subject))?;
        resource.secret.known()?;
        Ok(Some(resource))
    }

    async fn agent(&self) -> Result<Agent> {
        Ok(Session::open(self.run.cluster(), self.installation).await.reach_any().await?.1)
    }

    /// An agent whose token may write peerings. Consul has no dry run, so the right is asked for.
    async fn writer(&self) -> Result<Agent> {
        let agent = self.agent().await?;
        ensure!(
            agent.may(Grant::write("peering", "")).await != Ok(false),
            ConsulError::Denied("peering:write")
        );
        Ok(agent)
    }

    async fn record(&self) -> Result<Option<Record>> {
        let session = Session::open(self.run.cluster(), self.installation).await;
        let records =
            read_records(&session, &session.reach_any().await?.1).await?.context("Consul has no peering")?;
        Ok(records.into_iter().find(|record| record.name == self.end.subject.name))
    }

    /// Whether a controller looks after this end. Calling Consul beside one that is running would race it.
    async fn has_controller(&self) -> Result<bool> {
        if self.end.resource.is_none() {
            return Ok(false);
        }
        match injector::read(&self.run.cluster().kube, self.installation).await? {
            Controller::Starting => {
                bail!(ByHand(format!("wait for the controller in context {} to start", self.end.context)))
            }
            controller => Ok(controller.is_running()),
        }
    }

    /// Whether its Secret and its record are as they were judged. If not, the next audit must judge again.
    async fn is_as_judged(&self) -> Result<bool> {
        let version = |resource: Option<&Resource>| Some(resource?.secret.found()?.resource_version.clone());
        let is_healthy = self
            .record()
            .await?
            .is_some_and(|record| record.is_healthy(self.run.cluster().kube.clock().now()));
        Ok(version(self.resource().await?.as_ref()) == version(self.end.resource.as_ref())
            && self.end.is_healthy() == is_healthy)
    }

    async fn exclusively<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let namespace = self.end.subject.namespace.as_deref().unwrap_or_default();
        self.run.exclusively(namespace, &format!("peering-{}", self.end.subject.name), work).await
    }
}
