//! The table of workloads that have an ordering finding.

use serde::Serialize;

use super::emqx::row::of_emqx;
use super::facts::{Facts, Set, SetPod};
use crate::audit::{Area, Cell, Table, TableContext, TextTable, Tone};
use crate::model::ObjectRef;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadRow {
    pub context: String,
    pub subject: ObjectRef,
    pub replicas: usize,
    /// `None` if the pods could not be listed.
    pub ready: Option<usize>,
    /// The pods that have the present template.
    pub updated: Option<usize>,
    pub config: Option<ConfigState>,
}

/// The state of a config that an operator pushes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConfigState {
    Accepted,
    NotAccepted,
    /// A repair has put the earlier config in its place.
    SetAside,
}

pub fn table(clusters: &[(&str, &Facts)], view: &TableContext<'_>) -> Table {
    let (owners, mut rows) = (view.owners_with_findings(super::OrderingArea::NAME), Vec::new());
    for (context, facts) in clusters {
        let of_resources = facts
            .emqx_resources
            .items()
            .flat_map(|emqx| [of_emqx(emqx)].into_iter().chain(emqx.stateful_sets().map(of_set)));
        let all = of_resources.chain(facts.sets.items().map(of_set));
        let shown = all.filter(|row| owners.contains(&(*context, &row.subject)));
        rows.extend(shown.map(|row| WorkloadRow { context: (*context).to_owned(), ..row }));
    }
    let text = TextTable {
        header: &["WORKLOAD", "NAMESPACE", "READY", "UPDATED", "CONFIG"],
        rows: rows.iter().map(|row| cells(row, view)).collect(),
        fixed_columns: 1,
        has_fault: !rows.is_empty(),
        ..TextTable::default()
    };
    Table::new("workloads", rows, vec![text])
}

fn cells(row: &WorkloadRow, view: &TableContext<'_>) -> Vec<Cell> {
    let share = |count: Option<usize>| Cell::optional(count.map(|n| format!("{n}/{}", row.replicas)));
    let config = match row.config {
        None => Cell::new("-"),
        Some(ConfigState::Accepted) => Cell::new("accepted").tone(Tone::Good),
        Some(ConfigState::NotAccepted) => Cell::new("NOT ACCEPTED").tone(Tone::Bad),
        Some(ConfigState::SetAside) => Cell::new("SET ASIDE").tone(Tone::Bad),
    };
    let namespace = view.cell_in(&row.context, row.subject.namespace.as_deref().unwrap_or("-"));
    vec![Cell::new(&row.subject), namespace, share(row.ready), share(row.updated), config]
}

fn of_set(set: &Set) -> WorkloadRow {
    let count = |test: &dyn Fn(&SetPod) -> bool| {
        set.pods.found().map(|pods| pods.iter().filter(|pod| test(pod)).count())
    };
    WorkloadRow {
        context: String::new(),
        subject: set.name.clone(),
        replicas: set.replicas,
        ready: count(&|pod| pod.is_ready),
        updated: count(&|pod| !set.is_old(pod)),
        config: None,
    }
}
