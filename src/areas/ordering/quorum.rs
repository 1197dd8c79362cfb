//! Whether Consul can spare a server. Ready says only that a server knows some leader.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use super::facts::{Quorum, Set};
use crate::client::consul::{Agent, ConsulError};
use crate::inventory::installation::{Contact, Session, leaders};
use crate::model::Problem;

pub const MIN_SERVERS: usize = 3;

/// When the leader and the Raft peers, which need no token, may replace an autopilot report that ACLs deny. They
/// prove less, since the peers include servers that do not vote yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TokenlessFallback {
    /// No token can exist yet while some server still has ACLs off.
    WhileAclsAreTurnedOn,
    /// The restart has begun, and may itself have locked this tool out.
    Always,
}

pub async fn read(session: &Session<'_>, tokenless: TokenlessFallback) -> Result<Quorum, Problem> {
    let installation = session.installation;
    let pod_at = |address: &str| installation.server_at(address).map(|server| server.name.clone());
    let (mut quorum, mut contacts) = (Quorum::default(), BTreeMap::new());
    let tries = installation.servers.iter().map(async |server| (&server.name, session.reach(server).await));
    for (name, contact) in join_all(tries).await {
        match contact {
            Ok(contact) => drop(contacts.insert(name.clone(), contact)),
            Err(problem) => drop(quorum.unreached.insert(name.clone(), problem)),
        }
    }
    quorum.leaders = contacts.iter().map(|(name, contact)| (name.clone(), contact.leader.clone())).collect();
    let Some((address, follower)) = contacts.values().find_map(|one| Some((one.leader.as_ref()?, one)))
    else {
        let unreached = quorum.unreached.into_values().next().filter(|_| contacts.is_empty());
        return Err(unreached.unwrap_or_else(|| ConsulError::NoLeader.into()));
    };
    if is_disputed(&quorum) {
        return Ok(quorum);
    }
    quorum.leader = pod_at(address);
    // Ask the leader: it restarts last, so it is the last to start requiring a token.
    let agent = &quorum.leader.as_ref().and_then(|name| contacts.get(name)).unwrap_or(follower).agent;
    match agent.health().await {
        Ok(health) => {
            let voters = health.servers.iter().flatten().filter(|server| server.healthy && server.voter);
            quorum.voters = voters.filter_map(|server| pod_at(&server.address)).collect();
            (quorum.is_healthy, quorum.failure_tolerance) = (health.healthy, health.failure_tolerance);
        }
        Err(error)
            if error.is_refusal()
                && (tokenless == TokenlessFallback::Always || any_without_acls(&contacts).await) =>
        {
            let peers = agent.raft_peers().await?;
            let pods: BTreeSet<String> = peers.iter().filter_map(|peer| pod_at(peer)).collect();
            quorum.voters = pods.into_iter().filter(|pod| contacts.contains_key(pod)).collect();
            quorum.failure_tolerance = leaders::failure_tolerance(quorum.voters.len(), peers.len());
            (quorum.is_healthy, quorum.is_tokenless) = (true, true);
        }
        Err(error) => return Err(session.explain(error)),
    }
    Ok(quorum)
}

async fn any_without_acls(contacts: &BTreeMap<String, Contact>) -> bool {
    let is_off = async |agent: Agent| matches!(agent.own_token().await, Err(ConsulError::AclsDisabled));
    join_all(contacts.values().map(|contact| is_off(contact.agent.with_token(None)))).await.contains(&true)
}

fn is_disputed(quorum: &Quorum) -> bool {
    quorum.leaders.values().collect::<BTreeSet<_>>().len() > 1
}

/// Why no server may be stopped.
pub fn missing_margin(set: &Set, quorum: &Quorum) -> Option<String> {
    if is_disputed(quorum) {
        let view =
            |(pod, leader): (_, &Option<String>)| format!("{pod}: {}", leader.as_deref().unwrap_or("none"));
        let views: Vec<String> = quorum.leaders.iter().map(view).collect();
        Some(format!("the servers disagree on the leader ({})", views.join(", ")))
    } else if quorum.voters.len() < set.replicas {
        Some(format!(
            "only {} of {} servers are {}",
            quorum.voters.len(),
            set.replicas,
            voter_description(quorum)
        ))
    } else if !quorum.is_healthy {
        Some("autopilot finds the cluster unhealthy".to_owned())
    } else {
        (quorum.failure_tolerance == 0).then(|| "Raft can lose no server".to_owned())
    }
}

/// The words for what `quorum.voters` are known to be.
pub fn voter_description(quorum: &Quorum) -> &'static str {
    if quorum.is_tokenless { "Raft peers that follow one leader" } else { "healthy voters" }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::ordering::fixture::{consul, consul_spec, found, workloads};

    /// With `leave_on_terminate`, Raft shrinks, and autopilot finds the rest healthy.
    #[test]
    fn under_chart_1_4_0_a_server_that_has_left_raft_still_counts_as_missing() {
        let mut set = found(&mut workloads(&[consul(&consul_spec(&[]))]).facts().sets).remove(0);
        set.replicas = 5;
        let with = |voters: usize| {
            let voters = (0..voters).map(|n| format!("consul-server-{n}")).collect();
            missing_margin(
                &set,
                &Quorum { voters, is_healthy: true, failure_tolerance: 1, ..Quorum::default() },
            )
        };
        assert_eq!((with(5), with(4)), (None, Some("only 4 of 5 servers are healthy voters".to_owned())));
    }
}
