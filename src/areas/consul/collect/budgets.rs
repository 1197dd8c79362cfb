//! The release's disruption budgets that no drain can get past.

use kube::ResourceExt;

use crate::client::kube::Kube;
use crate::consul::Installation;
use crate::inventory::budgets::{self, Budget};

/// The names of those budgets. They only make a note, so a failed read costs nothing.
pub async fn read_blocking(kube: &Kube, installation: &Installation) -> Vec<String> {
    let all = budgets::in_namespace(kube, &installation.namespace).await.unwrap_or_default();
    let is_own = |budget: &Budget| {
        // The servers' budget names its component only in its selector, and the chart only in its labels.
        let selected = budget.spec.iter().filter_map(|spec| spec.selector.clone()?.match_labels).flatten();
        installation.component_of(Some(&selected.chain(budget.labels().clone()).collect())).is_some()
    };
    all.iter()
        .filter(|budget| is_own(budget) && budget.wants_every_pod())
        .map(|budget| budget.name_any())
        .collect()
}
