//! Writes to Consul that several areas make.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::Run;
use crate::client::clock::elapsed;
use crate::client::consul::{Agent, ConsulError, Grant, require_granted};
use crate::consul::config::Startup;
use crate::consul::{CONTAINER, Session, of_servers};
use crate::inventory::volumes::KUBELET_DELAY;
use crate::model::{Change, ConsulOperation, HANG_UP, Kind, ObjectRef};

/// A reload is done when it returns, but a lower log level shows only once the last DEBUG line is old.
pub const RELOAD_EFFECT: Duration = Duration::from_secs(45);

/// The servers that lack a change, by a fresh read.
pub struct Reloads {
    pub due: Vec<String>,
    /// Why none may be reloaded.
    pub objection: Option<String>,
}

impl Run {
    /// Reloads one server at a time, and stops at the first that is not then seen to have the `effect`. Gives their names.
    pub async fn reload_servers(
        &self,
        set: &ObjectRef,
        effect: &str,
        read: impl AsyncFn() -> Result<Reloads>,
        has_applied: impl AsyncFn(&str) -> Result<bool>,
    ) -> Result<Vec<String>> {
        let (kube, mut done) = (&self.cluster().kube, Vec::new());
        if read().await?.due.is_empty() {
            return Ok(done);
        }
        // An earlier reload would load the files' previous content, which may be the fault that was just corrected.
        let has_files = async || {
            let object = kube.get(set).await?.with_context(|| format!("{set} is gone"))?;
            let written = Startup::read(kube, &object).await.files_written();
            anyhow::Ok(written.is_none_or(|written| elapsed(written, kube.clock().now()) >= KUBELET_DELAY))
        };
        // Each further write starts the kubelet's delay anew.
        self.wait("the kubelet to update the servers' files", 3 * KUBELET_DELAY, has_files).await?;
        loop {
            let Reloads { due, objection } = read().await?;
            let Some(name) = due.into_iter().rfind(|name| !done.contains(name)) else { return Ok(done) };
            if let Some(objection) = objection {
                bail!("stopped before {name}: {objection}");
            }
            let is_current = self.cluster().is_rehearsal() || has_files().await?;
            ensure!(is_current, "stopped before {name}: a ConfigMap or Secret has just been written again");
            self.reload(set, &name).await?;
            self.wait(&format!("{name} to {effect}"), RELOAD_EFFECT, async || has_applied(&name).await)
                .await?;
            done.push(name);
        }
    }

    /// The connection is closed afterwards, so that the next read makes a new handshake.
    async fn reload(&self, set: &ObjectRef, name: &str) -> Result<()> {
        let (cluster, gone) = (self.cluster(), || format!("{name} is gone"));
        let installation = of_servers(&cluster.kube, set).await?.with_context(gone)?;
        let (session, pod) =
            (Session::open(cluster, &installation).await, installation.object(Kind::Pod, name));
        let attempt = session
            .attempt(installation.servers.iter().find(|one| one.name == name).with_context(gone)?)
            .await;
        // No token is sent over TLS that fails verification.
        if attempt.served.found().is_some_and(|served| served.is_rejected) {
            return self
                .write(
                    Change::HangUp { pod: pod.clone() },
                    cluster.kube.exec_or_review(&pod, CONTAINER, &HANG_UP),
                )
                .await;
        }
        let agent = attempt.contact?.agent;
        require_agent_write(&session, &agent).await?;
        let change = Change::Consul { servers: pod, operation: ConsulOperation::Reload };
        self.write(change, async { agent.reload().await.map_err(|error| session.explain(error)) }).await
    }
}

/// Consul has no dry run, so a repair asks whether it has the right. If that endpoint is missing, the write will tell.
pub fn require_right(
    session: &Session<'_>,
    right: &'static str,
    answer: Result<bool, ConsulError>,
) -> Result<()> {
    Ok(require_granted(answer, right).map_err(|error| session.explain(error))?)
}

/// The right to reload this agent, and to set its token.
pub async fn require_agent_write(session: &Session<'_>, agent: &Agent) -> Result<()> {
    let answer = async { agent.may(Grant::write("agent", &agent.describe().await?.node)).await };
    require_right(session, "agent:write", answer.await)
}
