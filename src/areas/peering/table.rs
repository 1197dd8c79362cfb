//! The table of peerings: one row for each end, with the two ends of a pair together.

use jiff::Timestamp;
use serde::Serialize;

use super::facts::{Role, State};
use super::pairing::Peering;
use crate::audit::{Cell, Table, TableContext, TextTable, Tone};
use crate::client::clock::elapsed;
use crate::model::text::span;
use crate::model::{ObjectRef, Reading};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct PeeringRow {
    context: String,
    namespace: Option<String>,
    name: String,
    role: &'static str,
    /// The far end's name if it is in scope; else its datacenter, if known.
    peer: Option<String>,
    paired_with: Option<PeerEnd>,
    /// Consul's state; `MISSING` with no record, and `UNKNOWN` if Consul could not be asked.
    state: String,
    id: Option<String>,
    peer_id: Option<String>,
    secret_version: Option<String>,
    status_secret_version: Option<String>,
    /// The annotation, as it is written.
    peering_version: Option<String>,
    latest_peering_version: Option<u64>,
    last_heartbeat: Option<Timestamp>,
    /// What the controller does when it next wakes.
    controller_next: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
struct PeerEnd {
    context: String,
    subject: ObjectRef,
}

pub fn table(peerings: &[Peering], context: &TableContext<'_>) -> Table {
    let dialers = peerings.iter().enumerate().filter(|(_, peering)| peering.end.role == Role::Dialer);
    let mut order: Vec<usize> = Vec::new();
    for (index, peering) in dialers.chain(peerings.iter().enumerate()) {
        let is_peer = |other: &Peering| {
            peering
                .far_end()
                .is_some_and(|far| (&far.context, &far.subject) == (&other.end.context, &other.end.subject))
        };
        for next in [Some(index), peerings.iter().position(is_peer)].into_iter().flatten() {
            order.extend((!order.contains(&next)).then_some(next));
        }
    }
    let text = TextTable {
        header: &["PEERING", "ROLE", "PEER", "STATE", "SECRET/\nSTATUS", "WANTED/\nLATEST", "HEARTBEAT"],
        rows: order
            .into_iter()
            .filter_map(|index| peerings.get(index))
            .map(|peering| cells(peering, context))
            .collect(),
        has_fault: context.has_faults("peering"),
        ..TextTable::default()
    };
    Table::new("peerings", peerings.iter().map(row).collect(), vec![text])
}

fn cells(peering: &Peering, context: &TableContext<'_>) -> Vec<Cell> {
    let (row, end) = (row(peering), &peering.end);
    let against = |one: Option<String>, other: Option<String>| match (one, other) {
        (None, None) => Cell::new("-"),
        (one, other) => {
            Cell::new(format!("{}/{}", one.as_deref().unwrap_or("-"), other.as_deref().unwrap_or("-")))
        }
    };
    vec![
        context.cell_in(&row.context, &row.name),
        Cell::new(row.role),
        row.paired_with.map_or_else(
            || Cell::optional(row.peer),
            |peer| context.cell_in(&peer.context, &peer.subject.name),
        ),
        Cell::new(row.state).tone(if end.is_in(State::Active) { Tone::Good } else { Tone::Bad }),
        against(row.secret_version, row.status_secret_version),
        against(row.peering_version, row.latest_peering_version.map(|version| version.to_string())),
        Cell::optional(row.last_heartbeat.map(|last| format!("{} ago", span(elapsed(last, end.now()))))),
    ]
}

fn row(Peering { end, peer, .. }: &Peering) -> PeeringRow {
    let (resource, record) = (end.resource.as_ref(), end.record.found());
    // An acceptor's controller does not follow its Secret's version.
    let dialer = resource.filter(|_| end.role == Role::Dialer);
    PeeringRow {
        context: end.context.clone(),
        namespace: end.subject.namespace.clone(),
        name: end.subject.name.clone(),
        role: end.role.name(),
        peer: peer.as_ref().map(|peer| peer.end.subject.name.clone()).or_else(|| record?.remote.clone()),
        paired_with: peer
            .as_ref()
            .map(|peer| PeerEnd { context: peer.end.context.clone(), subject: peer.end.subject.clone() }),
        state: match &end.record {
            Reading::Found(record) => record.state.to_string(),
            Reading::Absent => "MISSING".to_owned(),
            _ => "UNKNOWN".to_owned(),
        },
        id: end.id().cloned(),
        peer_id: record.and_then(|record| record.peer_id.clone()),
        secret_version: dialer.and_then(|dialer| Some(dialer.secret.found()?.resource_version.clone())),
        status_secret_version: dialer.and_then(|dialer| dialer.status.secret_version.clone()),
        peering_version: resource.and_then(|resource| resource.version.clone()),
        latest_peering_version: resource.and_then(|resource| resource.status.latest_version),
        last_heartbeat: record.and_then(|record| record.last_heartbeat),
        controller_next: end.next().map(Into::into),
    }
}
