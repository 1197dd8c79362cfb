use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::areas::consul::checks::{reload_objection, stale_servers};
use crate::areas::consul::collect::{KeyringRead, read_afresh};
use crate::areas::consul::facts::{RaftCluster, Server};
use crate::inventory::installation::leaders::Agreement;
use crate::inventory::installation::{CONTAINER, Session};
use crate::inventory::volumes::KUBELET_DELAY;
use crate::model::text::count;
use crate::model::{Change, HANG_UP, ObjectRef};
use crate::writes::{Repair, Run, poll};

const RELOAD_TIMEOUT: Duration = Duration::from_secs(30);
/// Servers that could not reach each other must first elect a leader.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(120);

/// Reloads each server whose certificate has a fault, and stops at the first that does not serve the stored one then.
#[derive(Debug)]
pub struct ReloadCertificate(pub ObjectRef);

#[async_trait::async_trait(?Send)]
impl Repair for ReloadCertificate {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (cluster, set) = (run.cluster().clone(), self.0.clone());
        let read = async || read_afresh(&cluster, &set, KeyringRead::Never).await;
        if stale_servers(&read().await?).is_empty() {
            return Ok(());
        }
        // An earlier reload would load the files' previous content.
        let has_files = async || read().await.map(|facts| are_files_current(&facts));
        run.wait("the kubelet to update the servers' files", 3 * KUBELET_DELAY, has_files).await?;
        let mut done: Vec<String> = Vec::new();
        loop {
            let facts = read().await?;
            let Some(server) = stale_servers(&facts).into_iter().rfind(|server| !done.contains(&server.name))
            else {
                break;
            };
            if let Some(objection) = reload_objection(&facts) {
                bail!("stopped before {}: {objection}", server.name);
            }
            // A rehearsal has not waited.
            ensure!(
                cluster.is_rehearsal() || are_files_current(&facts),
                "stopped before {}: its files have just been written again",
                server.name
            );
            reload(run, &facts, server).await?;
            let is_served = async || read().await.map(|now| serves_stored(&now, &server.name));
            run.wait(&format!("{} to serve the new certificate", server.name), RELOAD_TIMEOUT, is_served)
                .await?;
            done.push(server.name.clone());
        }
        run.verify(set.clone(), "that the servers pass verification, and follow one leader", async move {
            let is_sound = async || {
                let facts = read_afresh(&cluster, &set, KeyringRead::Never).await?;
                facts
                    .servers
                    .iter()
                    .filter(|server| done.contains(&server.name))
                    .try_for_each(|server| server.leader.known().map(drop))?;
                anyhow::Ok(stale_servers(&facts).is_empty() && facts.agreement() == Agreement::Full)
            };
            poll(&*cluster.progress, "the servers to answer over verified TLS", RECOVERY_TIMEOUT, is_sound)
                .await?;
            Ok(format!(
                "{} reloaded, and each is seen to serve the new certificate",
                count(done.len(), "server")
            ))
        });
        Ok(())
    }
}

/// Its connection ends with it, so that the next read makes a new handshake.
async fn reload(run: &Run, facts: &RaftCluster, server: &Server) -> Result<()> {
    let (cluster, name) = (run.cluster(), facts.name_of(server));
    if server.certificate.found().is_some_and(|served| served.is_rejected) {
        let signal = cluster.kube.exec_or_review(&name, CONTAINER, &HANG_UP);
        return run.write(Change::HangUp { pod: name.clone() }, signal).await;
    }
    let session = Session::open(cluster, &facts.installation).await;
    let pod = facts
        .installation
        .servers
        .iter()
        .find(|pod| pod.name == server.name)
        .context("the server is gone")?;
    run.reload_consul(&session, &name, &session.reach(pod).await?.agent).await
}

fn are_files_current(facts: &RaftCluster) -> bool {
    let written = facts.tls.stored.as_ref().and_then(|stored| stored.files_written);
    written.is_none_or(|written| facts.age(written) >= KUBELET_DELAY)
}

fn serves_stored(facts: &RaftCluster, name: &str) -> bool {
    let served =
        facts.servers.iter().find(|server| server.name == name).and_then(|server| server.certificate.found());
    served.zip(facts.tls.stored.as_ref()).is_some_and(|(served, stored)| served.leaf == stored.leaf)
}
