//! Whether Consul can spare a server. Ready says only that a server knows some leader.

use super::facts::{Quorum, Set};
use crate::client::{Cluster, Problem};
use crate::installation::{Installation, Session};

pub const FEWEST_SERVERS: usize = 3;

pub async fn read(cluster: &Cluster, installation: &Installation) -> Result<Quorum, Problem> {
    let session = Session::open(cluster, installation).await;
    let (leader, agent) = session.reach_any().await?;
    let health = agent.health().await.map_err(|error| session.explain(error))?;
    let pod_at = |address: &str| installation.server_at(address).map(|server| server.name.clone());
    let voters = health.servers.iter().flatten().filter(|server| server.healthy && server.voter);
    Ok(Quorum {
        is_healthy: health.healthy,
        failure_tolerance: health.failure_tolerance,
        voters: voters.filter_map(|server| pod_at(&server.address)).collect(),
        leader: pod_at(&leader),
    })
}

/// Why no server may be stopped.
pub fn lack(set: &Set, quorum: &Quorum) -> Option<String> {
    if quorum.voters.len() < set.replicas {
        Some(format!("only {} of {} servers are healthy voters", quorum.voters.len(), set.replicas))
    } else if !quorum.is_healthy {
        Some("autopilot finds the cluster unhealthy".to_owned())
    } else {
        (quorum.failure_tolerance == 0).then(|| "autopilot allows no server to fail".to_owned())
    }
}
