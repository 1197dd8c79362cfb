//! Whether Consul can spare a server. Ready says only that a server knows some leader.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::{Contact, Session, leaders};
use crate::client::consul::{Agent, ConsulError};
use crate::model::Problem;

/// Autopilot's verdict, and whom each server follows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Quorum {
    pub is_healthy: bool,
    pub failure_tolerance: usize,
    /// The pods that are healthy voters at their present address.
    pub voters: Vec<String>,
    /// All of Raft's voters, and those of them that are healthy and no pod of this set.
    pub raft_voters: usize,
    pub healthy_elsewhere: usize,
    pub leader: Option<String>,
    /// The leader's address, by the pod that names it.
    pub leaders: BTreeMap<String, Option<String>>,
    /// Why each of these pods could not be asked.
    pub unreached: BTreeMap<String, Problem>,
    /// Autopilot refused to answer, so `voters` are Raft's peers, which may not all vote yet.
    pub is_tokenless: bool,
}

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
    if quorum.is_disputed() {
        return Ok(quorum);
    }
    quorum.leader = pod_at(address);
    // Ask the leader: it restarts last, so it is the last to start requiring a token.
    let agent = &quorum.leader.as_ref().and_then(|name| contacts.get(name)).unwrap_or(follower).agent;
    match agent.health().await {
        Ok(health) => {
            let voters = health.servers.iter().flatten().filter(|server| server.healthy && server.voter);
            quorum.voters = voters.clone().filter_map(|server| pod_at(&server.address)).collect();
            quorum.raft_voters = health.servers.iter().flatten().filter(|server| server.voter).count();
            // Autopilot may still have a replaced pod at its old address, so only a set that is whole can tell.
            let is_whole = quorum.voters.len() == installation.servers.len();
            quorum.healthy_elsewhere = if is_whole { voters.count() - quorum.voters.len() } else { 0 };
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
            (quorum.is_healthy, quorum.is_tokenless, quorum.raft_voters) = (true, true, peers.len());
        }
        Err(error) => return Err(session.explain(error)),
    }
    Ok(quorum)
}

async fn any_without_acls(contacts: &BTreeMap<String, Contact>) -> bool {
    let is_off = async |agent: Agent| matches!(agent.own_token().await, Err(ConsulError::AclsDisabled));
    join_all(contacts.values().map(|contact| is_off(contact.agent.with_token(None)))).await.contains(&true)
}

impl Quorum {
    pub fn is_disputed(&self) -> bool {
        self.leaders.values().collect::<BTreeSet<_>>().len() > 1
    }

    /// How many healthy voters are left without the pods `lost`, once those in `back` vote again; and how many Raft needs.
    pub fn without(&self, lost: &[String], back: &[String]) -> (usize, usize) {
        let answering = self.voters.iter().filter(|pod| !self.unreached.contains_key(*pod));
        let voting: BTreeSet<&String> = answering.chain(back).collect();
        let all = self.raft_voters.max(voting.len() + self.healthy_elsewhere);
        (voting.iter().filter(|pod| !lost.contains(pod)).count() + self.healthy_elsewhere, all / 2 + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_voter_that_is_healthy_and_answers_counts_as_left() {
        let names = |letters: &str| letters.chars().map(String::from).collect::<Vec<_>>();
        let of = |healthy, raft_voters| Quorum { voters: names(healthy), raft_voters, ..Quorum::default() };
        assert_eq!(of("abc", 3).without(&names("c"), &[]), (2, 2));
        assert_eq!(of("abc", 3).without(&names("bc"), &[]), (1, 2));
        assert_eq!(of("ac", 3).without(&names("c"), &[]), (1, 2));
        assert_eq!(of("ac", 2).without(&names("c"), &names("b")), (2, 2));
        assert_eq!(Quorum { healthy_elsewhere: 2, ..of("a", 3) }.without(&names("a"), &[]), (2, 2));
        let unreached = [("b".to_owned(), crate::testing::problem("silent"))].into();
        assert_eq!(Quorum { unreached, ..of("abc", 3) }.without(&names("c"), &[]), (1, 2));
    }
}
