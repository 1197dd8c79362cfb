use anyhow::Result;
use serde_json::json;

use super::two_phases::EmqxState;
use crate::areas::ordering::emqx::facts::Emqx;
use crate::areas::ordering::emqx::faults;
use crate::model::ObjectRef;
use crate::writes::{NEW_POD, Repair, Run, poll};

/// Scales the abandoned sets of an EMQX resource to 0.
#[derive(Debug)]
pub struct ScaleDown(pub ObjectRef);

#[async_trait::async_trait(?Send)]
impl Repair for ScaleDown {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (kube, name) = (run.cluster().kube.clone(), self.0.clone());
        let scaled = scale_abandoned_sets(run, &EmqxState::read(&kube, &name).await?.emqx).await?;
        let progress = run.cluster().progress.clone();
        run.verify(name.clone(), "that its pods go", async move {
            let are_gone = async || {
                let state = EmqxState::read(&kube, &name).await?;
                anyhow::Ok(!state.emqx.pods()?.iter().any(|(set, _)| scaled.contains(&set.name)))
            };
            poll(&*progress, "the abandoned pods to go", NEW_POD, are_gone).await?;
            Ok("its pods are gone".to_owned())
        });
        Ok(())
    }
}

/// Returns the sets that it has scaled to 0.
pub(super) async fn scale_abandoned_sets(run: &Run, emqx: &Emqx) -> Result<Vec<ObjectRef>> {
    let names: Vec<ObjectRef> = faults::abandoned_sets(emqx)?.iter().map(|set| set.name.clone()).collect();
    for name in &names {
        run.amend(name, &json!({ "spec": { "replicas": 0 } })).await?;
        // Its pods could not start, and the operator would stall on them again.
        run.forget_undo();
    }
    Ok(names)
}
