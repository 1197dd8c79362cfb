//! Writes to Consul that several areas make.

use anyhow::{Result, bail};

use super::Run;
use crate::client::consul::{Agent, ConsulError, Grant};
use crate::inventory::installation::Session;
use crate::model::{Change, ConsulOperation, ObjectRef};

impl Run {
    /// Reloads one server through its API.
    pub async fn reload_consul(&self, session: &Session<'_>, pod: &ObjectRef, agent: &Agent) -> Result<()> {
        let may_reload = async { agent.may(Grant::write("agent", &agent.describe().await?.node)).await };
        require_right(session, "agent:write", may_reload.await)?;
        let change = Change::Consul { servers: pod.clone(), operation: ConsulOperation::Reload };
        self.write(change, async { agent.reload().await.map_err(|error| session.explain(error)) }).await
    }
}

/// Consul has no dry run, so a repair asks whether it has the right. If that endpoint is missing, the write will tell.
pub fn require_right(
    session: &Session<'_>,
    right: &'static str,
    answer: Result<bool, ConsulError>,
) -> Result<()> {
    match answer {
        Ok(true) | Err(ConsulError::AclsDisabled | ConsulError::NotFound) => Ok(()),
        Ok(false) => bail!(session.explain(ConsulError::Denied(right))),
        Err(error) => bail!(session.explain(error)),
    }
}
