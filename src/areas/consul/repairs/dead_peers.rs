use anyhow::{Result, bail};

use crate::areas::consul::checks::removal_objection;
use crate::areas::consul::collect::{KeyringRead, read_afresh};
use crate::client::consul::Grant;
use crate::consul::Session;
use crate::model::text::count;
use crate::model::{ConsulOperation, ObjectRef};
use crate::writes::{PROMPTLY, Repair, Run, poll, require_right};

/// Removes one dead peer at a time, each after a new look at the voters and at gossip.
#[derive(Debug)]
pub struct RemoveDeadPeers(pub ObjectRef);

#[async_trait::async_trait(?Send)]
impl Repair for RemoveDeadPeers {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (cluster, set) = (run.cluster().clone(), self.0.clone());
        let mut removed: Vec<String> = Vec::new();
        loop {
            let facts = read_afresh(&cluster, &set, KeyringRead::Never).await?;
            facts.raft.known()?;
            let dead = facts.dead_peers().into_iter().filter(|peer| !removed.contains(&peer.id));
            let Some(peer) = dead.min_by_key(|peer| &peer.address) else { break };
            if let Some(objection) = removal_objection(&facts) {
                bail!("no peer is removed while {objection}");
            }
            let session = Session::open(&cluster, &facts.installation).await;
            let (_, agent) = session.reach_any().await?;
            require_right(&session, "operator:write", agent.may(Grant::write("operator", "")).await)?;
            let operation =
                ConsulOperation::RemoveRaftPeer { node: peer.node.clone(), address: peer.address.clone() };
            let removal =
                async { agent.remove_raft_peer(&peer.id).await.map_err(|error| session.explain(error)) };
            run.write(facts.installation.change(operation), removal).await?;
            removed.push(peer.id.clone());
        }
        run.verify(set.clone(), "that Raft has no dead peer, and keeps its leader", async move {
            let is_clean = async || {
                let facts = read_afresh(&cluster, &set, KeyringRead::Never).await?;
                anyhow::Ok(
                    removal_objection(&facts).is_none()
                        && !facts.peers().iter().any(|peer| removed.contains(&peer.id)),
                )
            };
            poll(&*cluster.progress, "Raft's new configuration", PROMPTLY, is_clean).await?;
            Ok(format!(
                "{} removed, and a majority of the voters follows one leader",
                count(removed.len(), "peer")
            ))
        });
        Ok(())
    }
}
