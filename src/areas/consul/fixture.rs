//! Healthy servers for the unit tests, and small ways to break them.

use std::time::Duration;

use super::facts::{Facts, Server};
pub use super::facts::{Raft, RaftCluster};
use crate::audit::{Report, Selection};
use crate::client::consul::RaftServer;
pub use crate::client::consul::{Member, MemberStatus};
use crate::inventory::failure::Failure;
pub use crate::inventory::failure::Halt;
use crate::inventory::installation::{Installation, Pod, ServerPod};
pub use crate::model::Reading;
pub use crate::testing::{NONE, ago, found, problem};

pub fn address(n: usize) -> String {
    format!("10.0.0.{n}:8300")
}

pub fn peer(n: usize) -> RaftServer {
    RaftServer {
        node: format!("server-{n}"),
        leader: n == 0,
        voter: true,
        id: format!("id-{n}"),
        address: address(n),
    }
}

pub fn member(n: usize, status: MemberStatus) -> Member {
    Member {
        name: format!("server-{n}"),
        id: format!("id-{n}"),
        host: format!("10.0.0.{n}"),
        status,
        is_server: true,
        may_not_vote: false,
    }
}

/// They have run for an hour, led by the first.
pub fn healthy(replicas: usize) -> RaftCluster {
    let pod = |n| {
        let pod = Pod {
            ip: Some(format!("10.0.0.{n}")),
            created: Some(ago(3_600)),
            started: Some(ago(3_600)),
            ready: true,
            ..Pod::default()
        };
        ServerPod { name: format!("server-{n}"), pod: Reading::Found(pod) }
    };
    let server = |n| Server {
        name: format!("server-{n}"),
        leader: Reading::Found(address(0)),
        certificate: Reading::Absent,
        ..Server::default()
    };
    RaftCluster {
        installation: Installation {
            namespace: "a".into(),
            name: "server".into(),
            servers: (0..replicas).map(pod).collect(),
            ..Installation::default()
        },
        read_at: ago(0),
        servers: (0..replicas).map(server).collect(),
        raft: Reading::Found(Raft { peers: (0..replicas).map(peer).collect(), is_tokenless: false }),
        dependents: Reading::Found(super::facts::Dependents::default()),
        ..RaftCluster::default()
    }
}

/// The voters beyond the replicas have failed, and have no claims.
pub fn leaderless(replicas: usize, voters: usize) -> RaftCluster {
    let mut cluster = healthy(replicas);
    for server in &mut cluster.servers {
        (server.leader, server.peers) = (Reading::Absent, Reading::Found((0..voters).map(address).collect()));
    }
    found(&mut cluster.raft).peers = (0..voters).map(peer).collect();
    let status = |n| if n < replicas { MemberStatus::Alive } else { MemberStatus::Failed };
    let members = (0..voters.max(replicas)).map(|n| member(n, status(n))).collect();
    RaftCluster { gossip_servers: Reading::Found(members), spare_claims: Reading::Found(0), ..cluster }
}

pub fn pod(cluster: &mut RaftCluster, n: usize) -> &mut Pod {
    found(&mut cluster.installation.servers[n].pod)
}

pub fn crash() -> Halt {
    Halt::Crash { container: "consul".into(), exit_code: 1 }
}

pub fn stop(cluster: &mut RaftCluster, n: usize, halt: Halt, seconds: u64) {
    let failure =
        Failure { halt, stalled_for: Duration::from_secs(seconds), quotes: Vec::new(), unread: None };
    cluster.servers[n] = Server { name: format!("server-{n}"), failure: Some(failure), ..Server::default() };
    (pod(cluster, n).started, pod(cluster, n).ready) = (None, false);
}

pub fn report(cluster: &RaftCluster) -> Report {
    let facts = Facts { installations: Reading::Found(vec![cluster.clone()]) };
    crate::testing::judge(crate::testing::cluster(&super::ConsulArea, "", facts), &Selection::default())
}

pub fn findings(cluster: &RaftCluster) -> Vec<String> {
    crate::testing::lines(&report(cluster))
}

pub fn unchecked(cluster: &RaftCluster) -> Vec<String> {
    crate::testing::unchecked_lines(&report(cluster))
}
