//! Disruption budgets.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};

use crate::client::kube::{Filter, Kube, KubeError};
use crate::model::Kind;

#[derive(derive_more::Deref)]
pub struct Budget(PodDisruptionBudget);

pub async fn in_namespace(kube: &Kube, namespace: &str) -> Result<Vec<Budget>, KubeError> {
    let all = kube.list(Kind::PodDisruptionBudget, Some(namespace), &Filter::default()).await?;
    Ok(all.into_iter().map(Budget).collect())
}

impl Budget {
    /// `None` if it selects no pod.
    pub fn selector(&self) -> Option<Selector> {
        Selector::try_from(self.spec.as_ref()?.selector.clone()?).ok()
    }

    pub fn covers(&self, pod: &Pod) -> bool {
        self.selector().is_some_and(|selector| selector.matches(pod.labels()))
    }

    /// How many Ready pods must stay. `None` until its controller has counted.
    pub fn wanted(&self) -> Option<usize> {
        self.status.as_ref()?.desired_healthy.try_into().ok()
    }

    /// No eviction can ever pass it. One that is only used up, as during a rollout, lets a drain go on later.
    pub fn wants_every_pod(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(|status| (1..=status.desired_healthy).contains(&status.expected_pods))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_blocks_for_ever_only_if_it_wants_every_pod() {
        let blocks = |(expected, desired): (i32, i32)| {
            let status = serde_json::json!({ "expectedPods": expected, "desiredHealthy": desired, "currentHealthy": desired, "disruptionsAllowed": 0 });
            Budget(serde_json::from_value(serde_json::json!({ "status": status })).unwrap()).wants_every_pod()
        };
        assert_eq!([(1, 1), (2, 3), (3, 2), (0, 1)].map(blocks), [true, true, false, false]);
    }
}
