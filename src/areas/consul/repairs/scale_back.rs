use anyhow::{Result, ensure};
use serde_json::json;

use crate::areas::consul::collect::{KeyringRead, read_afresh};
use crate::consul::leaders::Agreement;
use crate::model::text::count;
use crate::model::{ObjectRef, merged};
use crate::writes::{NEW_POD, Repair, Run, poll};

/// Gives the StatefulSet back the replicas whose votes Raft is waiting for.
#[derive(Debug)]
pub struct ScaleBack(pub ObjectRef);

#[async_trait::async_trait(?Send)]
impl Repair for ScaleBack {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (cluster, set) = (run.cluster().clone(), self.0.clone());
        let facts = read_afresh(&cluster, &set, KeyringRead::Never).await?;
        let Some(replicas) = facts.replicas_for_quorum() else { return Ok(()) };
        run.edit(&set, |object| {
            ensure!(
                object.pointer("/spec/replicas") == Some(&json!(facts.servers.len())),
                "{set} has just been scaled; run this again"
            );
            *object = merged(object, &json!({ "spec": { "replicas": replicas } }));
            Ok(())
        })
        .await?;
        run.advise(format!(
            "Set server.replicas to {replicas} in the chart, or the next upgrade takes the quorum away again."
        ));
        run.verify(set.clone(), "that every server follows one leader", async move {
            let has_leader = async || {
                let facts = read_afresh(&cluster, &set, KeyringRead::Never).await?;
                anyhow::Ok(facts.agreement() == Agreement::Full && facts.live_voters() >= replicas)
            };
            poll(&*cluster.progress, "Consul to elect a leader", NEW_POD, has_leader).await?;
            Ok(format!("{} follow one leader", count(replicas, "voter")))
        });
        Ok(())
    }
}
