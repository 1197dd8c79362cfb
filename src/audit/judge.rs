//! From a snapshot to a report. It needs no cluster and no clock: the same snapshot always gives the same report.

use super::area::AnyArea;
use super::screen::{Audited, screen};
use super::snapshot::ClusterSnapshot;
use super::{Findings, Needs, Registry, Report, Selection, Snapshot, Table, TableContext};

/// One cluster's facts, and where its results go.
pub struct Judged<'a, Facts: ?Sized> {
    pub context: &'a str,
    pub facts: &'a Facts,
    pub out: &'a mut Findings,
}

/// Every area in the snapshot is judged, selected or not, since it may hold a cause.
pub fn judge(registry: Registry, snapshot: &Snapshot, selection: &Selection) -> Report {
    let selected: Vec<_> =
        registry.areas().filter(|area| selection.includes(*area)).map(AnyArea::name).collect();
    let mut audited: Vec<Audited> =
        snapshot.clusters.iter().map(|cluster| begin(cluster, &selected)).collect();
    let scope = selection.scope();
    for area in registry.areas() {
        let clusters = snapshot.clusters.iter().zip(&mut audited).filter_map(|(cluster, audited)| {
            audited.findings.begin(area.name());
            Some(Judged {
                context: &cluster.context,
                facts: cluster.facts_of(area)?,
                out: &mut audited.findings,
            })
        });
        area.judge(clusters.collect(), &scope);
    }
    // A snapshot that was not taken with this `-n` cannot tell an empty namespace from a misspelt or omitted one.
    let doubts_namespace = selection.namespace_flag().is_some_and(|flag| !snapshot.scope.contains(&flag));
    let report = screen(registry, audited, selection, doubts_namespace);
    Report {
        tables: tables(registry, &snapshot.clusters, selection, &report),
        taken_at: snapshot.taken_at,
        ..report
    }
}

/// The report of one cluster for which there is no snapshot.
pub fn report_of(registry: Registry, findings: Findings, selection: &Selection) -> Report {
    let audited = Audited { findings, was_reached: true, notes: Vec::new(), problem: None };
    screen(registry, vec![audited], selection, false)
}

fn begin(cluster: &ClusterSnapshot, selected_areas: &[&str]) -> Audited {
    let confined = cluster.confined_to.iter().map(|namespace| {
        format!(
            "You may not list StatefulSets in every namespace, so only namespace {namespace} was audited."
        )
    });
    let later: Vec<&str> =
        cluster.later_areas.iter().copied().filter(|area| selected_areas.contains(area)).collect();
    let later = (!later.is_empty()).then(|| {
        format!(
            "The snapshot is older than these areas, which were not judged: {}. Take a new one.",
            later.join(", ")
        )
    });
    Audited {
        findings: Findings::new(&cluster.context),
        was_reached: !cluster.unreached,
        notes: cluster.notes.iter().cloned().chain(confined).chain(later).collect(),
        problem: cluster.problem.clone(),
    }
}

pub(super) fn tables(
    registry: Registry,
    clusters: &[ClusterSnapshot],
    selection: &Selection,
    report: &Report,
) -> Vec<Table> {
    let (scope, needs) = (selection.scope(), Needs::of(registry, selection));
    let context = TableContext {
        scope: &scope,
        needs: &needs,
        names_contexts: report.names_contexts(),
        selection,
        findings: &report.findings,
    };
    let of_area = |area: &dyn AnyArea| {
        let shown = if selection.includes(area) { clusters } else { &[] };
        let facts: Vec<_> = shown
            .iter()
            .filter_map(|cluster| Some((cluster.context.as_str(), cluster.facts_of(area)?)))
            .collect();
        area.tables(&facts, &context)
    };
    registry.areas().flat_map(of_area).collect()
}
