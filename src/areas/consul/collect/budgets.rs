//! The release's disruption budgets that no drain can get past.

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;

use crate::client::kube::{Filter, Kube};
use crate::consul::Installation;
use crate::model::Kind;

/// Their names. They only make a note, so a failed read costs nothing.
pub async fn read_blocking(kube: &Kube, installation: &Installation) -> Vec<String> {
    let all = kube.list(Kind::PodDisruptionBudget, Some(&installation.namespace), &Filter::default()).await;
    let is_own = |budget: &PodDisruptionBudget| {
        // The servers' budget names its component only in its selector, and the chart only in its labels.
        let selected = budget.spec.iter().filter_map(|spec| spec.selector.clone()?.match_labels).flatten();
        installation.component_of(Some(&selected.chain(budget.labels().clone()).collect())).is_some()
    };
    all.iter()
        .flatten()
        .filter(|budget| is_own(budget) && wants_every_pod(budget))
        .map(ResourceExt::name_any)
        .collect()
}

/// One that is only used up, as during a rollout, lets a drain go on later.
fn wants_every_pod(budget: &PodDisruptionBudget) -> bool {
    budget.status.as_ref().is_some_and(|status| (1..=status.desired_healthy).contains(&status.expected_pods))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_blocks_for_ever_only_if_it_wants_every_pod() {
        let blocks = |(expected, desired): (i32, i32)| {
            let status = serde_json::json!({ "expectedPods": expected, "desiredHealthy": desired, "currentHealthy": desired, "disruptionsAllowed": 0 });
            wants_every_pod(&serde_json::from_value(serde_json::json!({ "status": status })).unwrap())
        };
        assert_eq!([(1, 1), (2, 3), (3, 2), (0, 1)].map(blocks), [true, true, false, false]);
    }
}
