//! Each installation's line in a report, and the table of its servers.

use serde::Serialize;

use super::facts::{AclServer, Acls, Facts};
use super::needs::VERDICTS;
use super::verdict::{self, TokenStatus};
use crate::audit::{Cell, Table, TableContext, TextTable, Tone};
use crate::consul::leaders;
use crate::model::text::count;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct ConsulOverview {
    context: String,
    namespace: String,
    name: String,
    datacenter: Option<String>,
    versions: Vec<String>,
    failure_tolerance: Option<usize>,
    /// Where the Consul token that the audit used came from.
    token_source: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct ServerRow {
    context: String,
    namespace: String,
    installation: String,
    name: String,
    raft: Option<RaftRole>,
    token: TokenStatus,
    proven: bool,
    evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
enum RaftRole {
    Leader,
    Voter,
    NonVoter,
}

pub fn tables(clusters: &[(&str, &Facts)], view: &TableContext<'_>) -> Vec<Table> {
    let (mut overviews, mut servers, mut text) = (Vec::new(), Vec::new(), Vec::new());
    let all = clusters
        .iter()
        .flat_map(|(context, facts)| facts.installations.items().map(move |consul| (*context, consul)));
    for (context, consul) in all.filter(|(_, consul)| !consul.servers.is_empty() && !consul.acls_are_off()) {
        let set = consul.set();
        if !view.scope.may_concern(&set) {
            continue;
        }
        let is_chosen =
            |server: &&AclServer| view.scope.chooses(&set) || view.scope.chooses(&consul.pod_name(server));
        let shown = consul.servers.iter().filter(|_| view.needs.has(VERDICTS)).filter(is_chosen);
        let (overview, rows) =
            (overview(context, consul), shown.map(|server| row(context, consul, server)).collect::<Vec<_>>());
        text.push(TextTable {
            captions: captions(&overview),
            header: &["SERVER", "RAFT", "AGENT TOKEN", "EVIDENCE"],
            rows: rows.iter().map(cells).collect(),
            fixed_columns: 3,
            has_fault: rows.iter().any(|row| row.token.is_fault()),
        });
        overviews.push(overview);
        servers.extend(rows);
    }
    vec![Table::new("installations", overviews, text), Table::new("servers", servers, Vec::new())]
}

fn overview(context: &str, consul: &Acls) -> ConsulOverview {
    let mut versions: Vec<String> = consul.agents().map(|agent| agent.version.clone()).collect();
    versions.sort_unstable();
    versions.dedup();
    ConsulOverview {
        context: context.to_owned(),
        namespace: consul.installation.namespace.clone(),
        name: consul.installation.prefix().to_owned(),
        datacenter: consul.datacenter().map(str::to_owned),
        versions,
        failure_tolerance: failure_tolerance(consul),
        token_source: consul.token_source.clone(),
    }
}

fn captions(consul: &ConsulOverview) -> Vec<String> {
    let mut parts =
        vec![format!("Context {}", consul.context), format!("Consul {}/{}", consul.namespace, consul.name)];
    parts.extend(consul.datacenter.clone());
    parts.extend(Some(consul.versions.join(", ")).filter(|versions| !versions.is_empty()));
    parts.extend(consul.failure_tolerance.map(|n| match n {
        0 => "survives no server failure".to_owned(),
        n => format!("survives {}", count(n, "server failure")),
    }));
    let token = consul.token_source.iter().map(|source| format!("Consul token from {source}"));
    [parts.join(" · ")].into_iter().chain(token).collect()
}

fn cells(row: &ServerRow) -> Vec<Cell> {
    let token = match row.token {
        TokenStatus::Working => Cell::new(row.token).tone(Tone::Good),
        TokenStatus::Unknown => Cell::new(row.token).tone(Tone::Unknown),
        broken => Cell::new(broken.to_string().to_uppercase()).tone(Tone::Alarming),
    };
    // The full reason and its hint are printed above the table.
    let evidence = if row.token == TokenStatus::Unknown { "not checked" } else { &row.evidence };
    vec![Cell::new(&row.name), Cell::optional(row.raft), token, Cell::new(evidence)]
}

fn row(context: &str, consul: &Acls, server: &AclServer) -> ServerRow {
    let verdict = verdict::of(consul, server);
    ServerRow {
        context: context.to_owned(),
        namespace: consul.installation.namespace.clone(),
        installation: consul.installation.prefix().to_owned(),
        name: server.name.clone(),
        raft: role(consul, server),
        token: verdict.status,
        proven: verdict.proven,
        evidence: verdict.evidence,
    }
}

fn role(consul: &Acls, server: &AclServer) -> Option<RaftRole> {
    consul.require_one_cluster().ok()?;
    let node = server.agent.found().map_or(&server.name, |agent| &agent.node);
    let peer = consul.raft.found()?.peers.iter().find(|peer| peer.node == *node)?;
    Some(match (peer.leader, peer.voter) {
        (true, _) => RaftRole::Leader,
        (_, true) => RaftRole::Voter,
        _ => RaftRole::NonVoter,
    })
}

/// How many more voters may fail. Unknown if some voter is not one of these pods.
fn failure_tolerance(consul: &Acls) -> Option<usize> {
    consul.require_one_cluster().ok()?;
    let voters = consul.raft.found()?.peers.iter().filter(|peer| peer.voter).count();
    let is_voter =
        |server: &&AclServer| matches!(role(consul, server), Some(RaftRole::Leader | RaftRole::Voter));
    let ours: Vec<&AclServer> = consul.servers.iter().filter(is_voter).collect();
    let live = ours.iter().filter(|server| server.leader.found().is_some()).count();
    (ours.len() == voters).then(|| leaders::failure_tolerance(live, voters))
}
