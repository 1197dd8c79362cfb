//! Kubernetes applies a disruption budget only to evictions. This applies it to what a controller does after a patch.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::core::SelectorExt;

use super::taken::{Loss, Workload};
use crate::client::kube::Filter;
use crate::inventory::budgets;
use crate::model::Kind;
use crate::model::text::count;
use crate::writes::Run;

pub async fn require_kept(run: &Run, workload: &Workload, loss: &Loss<'_>) -> Result<()> {
    if loss.at_once == 0 {
        return Ok(());
    }
    let (kube, namespace) = (&run.cluster().kube, workload.namespace());
    for budget in budgets::in_namespace(kube, namespace).await? {
        let Some(selector) =
            budget.selector().filter(|selector| loss.pods().any(|pod| selector.matches(pod.labels())))
        else {
            continue;
        };
        let pods: Vec<Pod> = kube.list(Kind::Pod, Some(namespace), &Filter::labels(selector)).await?;
        let ready = pods.iter().filter(|pod| run.assumed.serves(pod)).count()
            + loss.awaited
            + run.assumed.created_for(workload).len();
        // With no status yet, it may want them all.
        let wanted = budget.wanted().unwrap_or(ready);
        ensure!(
            ready >= wanted + loss.at_once,
            "that would take down {} of {ready}, and poddisruptionbudget/{} wants {wanted} to stay",
            count(loss.at_once, "Ready pod"),
            budget.name_any()
        );
    }
    Ok(())
}
