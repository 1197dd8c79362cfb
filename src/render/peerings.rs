//! The table of peerings: one row for each end, with the two ends of a pair together.

use std::time::Duration;

use comfy_table::{Cell, Color};
use jiff::Timestamp;
use serde::Serialize;

use super::page::Page;
use crate::model::ObjectRef;
use crate::model::text::{escape, span};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PeeringRow {
    pub context: String,
    pub namespace: Option<String>,
    pub name: String,
    #[serde(skip)]
    pub subject: ObjectRef,
    pub role: &'static str,
    /// The far end's name if it is in scope; else its datacenter, if known.
    pub peer: Option<String>,
    pub paired_with: Option<PeerEnd>,
    /// Consul's word; `MISSING` with no record, and `UNKNOWN` if Consul could not be asked.
    pub state: String,
    pub id: Option<String>,
    pub peer_id: Option<String>,
    pub secret_version: Option<String>,
    pub status_secret_version: Option<String>,
    /// The annotation, as it is written.
    pub peering_version: Option<String>,
    pub latest_peering_version: Option<u64>,
    pub last_heartbeat: Option<Timestamp>,
    #[serde(skip)]
    pub heartbeat_age: Option<Duration>,
    /// What the controller does when it next wakes.
    pub controller_next: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PeerEnd {
    pub context: String,
    pub subject: ObjectRef,
}

pub(super) fn table(page: &mut Page, rows: &[PeeringRow]) {
    if rows.is_empty() {
        return;
    }
    let is_end = |row: &PeeringRow, end: &PeerEnd| row.context == end.context && row.subject == end.subject;
    let mut order: Vec<usize> = Vec::new();
    for (index, row) in
        rows.iter().enumerate().filter(|(_, row)| row.role == "dialer").chain(rows.iter().enumerate())
    {
        let peer =
            rows.iter().position(|other| row.paired_with.as_ref().is_some_and(|end| is_end(other, end)));
        for next in [Some(index), peer].into_iter().flatten() {
            order.extend((!order.contains(&next)).then_some(next));
        }
    }
    let mut table = page.table();
    table.set_header(["PEERING", "ROLE", "PEER", "STATE", "SECRET/\nSTATUS", "WANTED/\nLATEST", "HEARTBEAT"]);
    table.add_rows(
        order.into_iter().filter_map(|index| rows.get(index)).map(|row| cells(row, page.names_contexts)),
    );
    page.gap();
    page.raw(&table.trim_fmt());
}

fn cells(row: &PeeringRow, names_contexts: bool) -> [Cell; 7] {
    let shown = |text: Option<&String>| text.map_or("-".to_owned(), |text| escape(text));
    let against = |one: Option<&String>, other: Option<&String>| match (one, other) {
        (None, None) => Cell::new("-"),
        _ => Cell::new(format!("{}/{}", shown(one), shown(other))),
    };
    let place = |context: &str, name: &str| {
        // On two lines, so that a narrow table does not have to break a name.
        if names_contexts { format!("{}\n({})", escape(name), escape(context)) } else { escape(name) }
    };
    [
        Cell::new(place(&row.context, &row.name)),
        Cell::new(row.role),
        Cell::new(
            row.paired_with
                .as_ref()
                .map_or_else(|| shown(row.peer.as_ref()), |end| place(&end.context, &end.subject.name)),
        ),
        Cell::new(escape(&row.state)).fg(if row.state == "ACTIVE" { Color::Green } else { Color::Red }),
        against(row.secret_version.as_ref(), row.status_secret_version.as_ref()),
        against(
            row.peering_version.as_ref(),
            row.latest_peering_version.map(|version| version.to_string()).as_ref(),
        ),
        Cell::new(row.heartbeat_age.map_or("-".to_owned(), |age| format!("{} ago", span(age)))),
    ]
}
