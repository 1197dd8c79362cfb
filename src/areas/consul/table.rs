//! The dates of the servers' certificates, for JSON and for Prometheus.

use jiff::Timestamp;
use serde::Serialize;

use super::facts::Facts;
use crate::audit::{Gauge, Table, TableContext};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    context: String,
    namespace: String,
    /// The server's pod.
    name: String,
    /// `server` for the certificate that it presents, `ca` for the CA of that.
    role: &'static str,
    fingerprint: String,
    not_before: Timestamp,
    not_after: Timestamp,
}

pub fn certificates(clusters: &[(&str, &Facts)], view: &TableContext<'_>) -> Table {
    let mut rows = Vec::new();
    for (context, facts) in clusters {
        for cluster in facts.installations.items().filter(|one| view.scope.may_concern(&one.set())) {
            for (server, served) in
                cluster.servers.iter().filter_map(|one| Some((one, one.certificate.found()?)))
            {
                let both = [("server", Some(&served.leaf)), ("ca", served.authority.as_ref())];
                rows.extend(both.into_iter().filter_map(|(role, certificate)| {
                    Some(Row {
                        context: (*context).to_owned(),
                        namespace: cluster.installation.namespace.clone(),
                        name: server.name.clone(),
                        role,
                        fingerprint: certificate?.fingerprint.clone(),
                        not_before: certificate?.validity.not_before,
                        not_after: certificate?.validity.not_after,
                    })
                }));
            }
        }
    }
    let sample = |row: &Row| {
        let labels = [
            ("context", &*row.context),
            ("namespace", &row.namespace),
            ("name", &row.name),
            ("role", row.role),
        ];
        (
            labels.map(|(key, value)| (key, value.to_owned())).to_vec(),
            row.not_after.as_second().try_into().unwrap_or(0),
        )
    };
    let gauge = Gauge {
        name: "certificate_expiry_timestamp_seconds",
        help: "When the certificate that a Consul server presents expires, and when its CA does.",
        samples: rows.iter().map(sample).collect(),
    };
    Table { gauges: vec![gauge], ..Table::new("certificates", rows, Vec::new()) }
}
