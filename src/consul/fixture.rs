//! Healthy servers for the unit tests of every area, and small ways to break them.

use std::time::Duration;

use super::{Installation, PodSummary, Raft, Server, ServerPod, Servers};
use crate::client::consul::{Member, MemberStatus, RaftServer};
use crate::inventory::failure::{Failure, Halt};
use crate::model::Reading;
use crate::testing::{ago, found};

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
pub fn healthy(replicas: usize) -> Servers {
    let pod = |n| {
        let pod = PodSummary {
            ip: Some(format!("10.0.0.{n}")),
            created: Some(ago(3_600)),
            started: Some(ago(3_600)),
            ready: true,
            ..PodSummary::default()
        };
        ServerPod { name: format!("server-{n}"), pod: Reading::Found(pod) }
    };
    let server = |n| Server {
        name: format!("server-{n}"),
        leader: Reading::Found(address(0)),
        certificate: Reading::Absent,
        ..Server::default()
    };
    Servers {
        installation: Installation {
            namespace: "a".into(),
            name: "server".into(),
            servers: (0..replicas).map(pod).collect(),
            ..Installation::default()
        },
        read_at: ago(0),
        servers: (0..replicas).map(server).collect(),
        raft: Reading::Found(Raft { peers: (0..replicas).map(peer).collect(), is_tokenless: false }),
        ..Servers::default()
    }
}

/// The voters beyond the replicas have failed, and have no claims.
pub fn leaderless(replicas: usize, voters: usize) -> Servers {
    let mut cluster = healthy(replicas);
    for server in &mut cluster.servers {
        (server.leader, server.peers) = (Reading::Absent, Reading::Found((0..voters).map(address).collect()));
    }
    found(&mut cluster.raft).peers = (0..voters).map(peer).collect();
    let status = |n| if n < replicas { MemberStatus::Alive } else { MemberStatus::Failed };
    let members = (0..voters.max(replicas)).map(|n| member(n, status(n))).collect();
    Servers { gossip_servers: Reading::Found(members), spare_claims: Reading::Found(0), ..cluster }
}

pub fn pod(cluster: &mut Servers, n: usize) -> &mut PodSummary {
    found(&mut cluster.installation.servers[n].pod)
}

pub fn crash() -> Halt {
    Halt::Crash { container: "consul".into(), exit_code: 1 }
}

pub fn stop(cluster: &mut Servers, n: usize, halt: Halt, seconds: u64) {
    let failure =
        Failure { halt, stalled_for: Duration::from_secs(seconds), quotes: Vec::new(), unread: None };
    cluster.servers[n] = Server { name: format!("server-{n}"), failure: Some(failure), ..Server::default() };
    (pod(cluster, n).started, pod(cluster, n).ready) = (None, false);
}
