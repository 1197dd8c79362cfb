//! The table of an installation's servers.

use super::checks::NEED_VERDICTS;
use super::facts::{Consul, Server};
use super::verdict;
use crate::areas::acl::table::{ConsulOverview, RaftRole, ServerRow};
use crate::audit::Findings;
use crate::model::Kind;

pub fn overview(consul: &Consul, out: &Findings<'_>) -> ConsulOverview {
    let installation = &consul.installation;
    let mut versions: Vec<&str> = consul.agents().map(|agent| agent.version.as_str()).collect();
    versions.sort_unstable();
    versions.dedup();
    let shown =
        consul.servers.iter().filter(|server| out.covers(&installation.object(Kind::Pod, &server.name)));
    ConsulOverview {
        context: String::new(),
        namespace: installation.namespace.clone(),
        name: installation.prefix().to_owned(),
        datacenter: consul.datacenter().map(str::to_owned),
        versions: versions.into_iter().map(str::to_owned).collect(),
        failure_tolerance: failure_tolerance(consul),
        token_source: consul.token_source.clone(),
        servers: shown
            .filter(|_| out.selection.wants_any(NEED_VERDICTS))
            .map(|server| row(consul, server))
            .collect(),
    }
}

fn row(consul: &Consul, server: &Server) -> ServerRow {
    let verdict = verdict::of(consul, server);
    ServerRow {
        name: server.name.clone(),
        raft: role(consul, server),
        token: verdict.status,
        proven: verdict.proven,
        evidence: verdict.evidence,
    }
}

fn role(consul: &Consul, server: &Server) -> Option<RaftRole> {
    consul.require_one_cluster().ok()?;
    let node = server.agent.found().map_or(&server.name, |agent| &agent.node);
    let peer = consul.raft.found()?.iter().find(|peer| peer.node == *node)?;
    Some(match (peer.leader, peer.voter) {
        (true, _) => RaftRole::Leader,
        (_, true) => RaftRole::Voter,
        _ => RaftRole::NonVoter,
    })
}

/// How many more voters may fail. Unknown if some voter is not one of these pods.
fn failure_tolerance(consul: &Consul) -> Option<usize> {
    consul.require_one_cluster().ok()?;
    let voters = consul.raft.found()?.iter().filter(|peer| peer.voter).count();
    let is_voter =
        |server: &&Server| matches!(role(consul, server), Some(RaftRole::Leader | RaftRole::Voter));
    let ours: Vec<&Server> = consul.servers.iter().filter(is_voter).collect();
    let live = ours.iter().filter(|server| server.leader.found().is_some()).count();
    (ours.len() == voters).then(|| live.saturating_sub(voters / 2 + 1))
}
