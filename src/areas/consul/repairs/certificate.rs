use anyhow::Result;

use crate::areas::consul::checks::{reload_objection, stale_servers};
use crate::areas::consul::collect::{KeyringRead, read_afresh};
use crate::areas::consul::facts::RaftCluster;
use crate::consul::leaders::Agreement;
use crate::model::ObjectRef;
use crate::model::text::count;
use crate::writes::{Reloads, Repair, Run, STEADILY, poll};

/// Reloads each server whose certificate has a fault, and stops at the first that does not serve the stored one then.
#[derive(Debug)]
pub struct ReloadCertificate(pub ObjectRef);

#[async_trait::async_trait(?Send)]
impl Repair for ReloadCertificate {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (cluster, set) = (run.cluster().clone(), self.0.clone());
        let read = async || read_afresh(&cluster, &set, KeyringRead::Never).await;
        let reloads = async || {
            let facts = read().await?;
            let due = stale_servers(&facts).iter().map(|server| server.name.clone()).collect();
            Ok(Reloads { due, objection: reload_objection(&facts) })
        };
        let is_served = async |name: &str| Ok(serves_stored(&read().await?, name));
        let done = run.reload_servers(&set, "serve the new certificate", reloads, is_served).await?;
        if done.is_empty() {
            return Ok(());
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
            poll(&*cluster.progress, "the servers to answer over verified TLS", STEADILY, is_sound).await?;
            Ok(format!(
                "{} reloaded, and each is seen to serve the new certificate",
                count(done.len(), "server")
            ))
        });
        Ok(())
    }
}

fn serves_stored(facts: &RaftCluster, name: &str) -> bool {
    let served =
        facts.servers.iter().find(|server| server.name == name).and_then(|server| server.certificate.found());
    served.zip(facts.tls.stored.as_ref()).is_some_and(|(served, stored)| served.leaf == stored.leaf)
}
