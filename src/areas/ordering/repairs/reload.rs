//! Reloads Consul's servers one at a time, and stops at the first that does not apply the change.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::{installation_of, read_set, with_applied};
use crate::areas::ordering::applied::{self, Applied};
use crate::areas::ordering::checks::reload::{self, ReloadReason};
use crate::areas::ordering::facts::{Pod, Set};
use crate::areas::ordering::server_log::DEBUG_WINDOW;
use crate::client::Cluster;

use crate::inventory::installation::Session;
use crate::inventory::volumes::KUBELET_DELAY;
use crate::model::ObjectRef;
use crate::model::text::count;
use crate::writes::{Repair, Run, poll};

/// A reload is done when it returns, but a lower log level shows only once the last DEBUG line is old.
const EFFECT_TIMEOUT: Duration = DEBUG_WINDOW.saturating_mul(3);
/// Each further write to a ConfigMap or Secret starts the kubelet's delay anew.
const FILES_TIMEOUT: Duration = KUBELET_DELAY.saturating_mul(3);

#[derive(Debug)]
pub struct Reload {
    pub set: ObjectRef,
    pub reason: ReloadReason,
}

#[async_trait::async_trait(?Send)]
impl Repair for Reload {
    async fn apply(&self, run: &Run) -> Result<()> {
        let cluster = run.cluster();
        if reload::due(&read_state(cluster, &self.set).await?, self.reason)?.is_empty() {
            return Ok(());
        }
        // An earlier reload would load the files' previous content, which may be the fault that was just corrected.
        let has_files = async || anyhow::Ok(are_files_current(&read_set(&cluster.kube, &self.set).await?));
        run.wait("the kubelet to update the servers' files", FILES_TIMEOUT, has_files).await?;
        let mut done: Vec<String> = Vec::new();
        loop {
            let set = read_state(cluster, &self.set).await?;
            let due = reload::due(&set, self.reason)?;
            let Some(pod) = due.into_iter().rfind(|pod| !done.contains(&pod.name)) else { break };
            if let Some(objection) = reload::objection(&set) {
                bail!("stopped before {}: {objection}", pod.name);
            }
            // A rehearsal has not waited.
            ensure!(
                cluster.is_rehearsal() || are_files_current(&set),
                "stopped before {}: a ConfigMap or Secret has just been written again",
                pod.name
            );
            self.reload(run, &set, pod).await?;
            done.push(pod.name.clone());
        }
        let (cluster, name, reason) = (cluster.clone(), self.set.clone(), self.reason);
        run.verify(name.clone(), "that no server is left out", async move {
            let is_repaired = async || {
                let set = read_state(&cluster, &name).await?;
                set.pods()?.iter().try_for_each(|pod| require_applied(&set, pod, reason)).map(|()| true)
            };
            poll(&*cluster.progress, "proof of the reload", EFFECT_TIMEOUT, is_repaired).await?;
            Ok(format!("{} reloaded, and each is seen to {}", count(done.len(), "server"), effect(reason)))
        });
        Ok(())
    }
}

impl Reload {
    async fn reload(&self, run: &Run, set: &Set, pod: &Pod) -> Result<()> {
        send_reload(run, set, pod).await?;
        let is_applied = async || {
            let set = read_state(run.cluster(), &self.set).await?;
            let now = set.pods()?.iter().find(|now| now.name == pod.name);
            require_applied(&set, now.with_context(|| format!("{} is gone", pod.name))?, self.reason)
                .map(|()| true)
        };
        run.wait(&format!("{} to {}", pod.name, effect(self.reason)), EFFECT_TIMEOUT, is_applied).await
    }
}

/// Its connection ends with it, so that the next read makes a new handshake.
async fn send_reload(run: &Run, set: &Set, pod: &Pod) -> Result<()> {
    let installation = installation_of(run.cluster(), &set.name).await?;
    let session = Ok(Session::open(run.cluster(), &installation).await);
    let (session, attempt) = applied::attempt(&session, pod).await?;
    run.reload_consul(session, &set.name_of(pod), &attempt.contact?.agent).await
}

fn are_files_current(set: &Set) -> bool {
    set.last_write().is_none_or(|written| set.age(written) >= KUBELET_DELAY)
}

fn require_applied(set: &Set, pod: &Pod, reason: ReloadReason) -> Result<()> {
    if let Some(problem) = set.applied(pod).and_then(Applied::unread) {
        bail!(problem.clone());
    }
    ensure!(
        reload::due(set, reason)?.iter().all(|due| due.name != pod.name),
        "{} still has the old one; if its kubelet is slow to update files, run this again later",
        pod.name
    );
    Ok(())
}

fn effect(reason: ReloadReason) -> &'static str {
    match reason {
        ReloadReason::Config => "have the new config",
        ReloadReason::Certificate => "serve the new certificate",
    }
}

async fn read_state(cluster: &Cluster, name: &ObjectRef) -> Result<Set> {
    with_applied(cluster, read_set(&cluster.kube, name).await?).await
}
