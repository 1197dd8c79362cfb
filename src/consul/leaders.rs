//! Whether an installation's servers form one Raft cluster. None of this needs a token.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;

use crate::client::consul::{Agent, ConsulError};
use crate::model::{Problem, Progress, Reading};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    /// A majority answers, and all that answer follow one leader.
    Full,
    /// One leader is known; but some server knows none, or most do not answer.
    Partial,
    SeveralLeaders,
    NoLeader,
}

impl Agreement {
    /// `views` holds each server's leader: absent if it knows none, unreadable if it does not answer.
    pub fn of<'a>(views: impl IntoIterator<Item = &'a Reading<String>>) -> Self {
        let views: Vec<_> = views.into_iter().collect();
        let named: Vec<&String> = views.iter().filter_map(|view| view.found()).collect();
        match BTreeSet::from_iter(&named).len() {
            0 => Self::NoLeader,
            1 if named.len() > views.len() / 2 && !views.iter().any(|view| view.is_absent()) => Self::Full,
            1 => Self::Partial,
            _ => Self::SeveralLeaders,
        }
    }

    pub fn require_full(self) -> Result<(), Problem> {
        match self {
            Self::Full => Ok(()),
            Self::Partial => Err(Problem::new(
                "some server does not follow the leader yet, as is usual during a restart",
                "run this again once all servers are Ready",
            )),
            Self::SeveralLeaders => Err(several()),
            Self::NoLeader => Err(ConsulError::NoLeader.into()),
        }
    }
}

pub(super) fn several() -> Problem {
    Problem::new("the servers follow different leaders", "see `kubectl aclctl explain consul/split`")
}

/// How many more voters may fail before Raft loses its majority.
pub fn failure_tolerance(live_voters: usize, voters: usize) -> usize {
    live_voters.saturating_sub(voters / 2 + 1)
}

/// Whether two of these lists of Raft peers have no server in common. No election can resolve that.
pub fn any_disjoint(peers: &[&[String]]) -> bool {
    let known = || peers.iter().filter(|peers| !peers.is_empty());
    known().any(|one| known().any(|other| !one.iter().any(|peer| other.contains(peer))))
}

/// Waits for these servers to name one leader, unless their peers are disjoint. Returns whether they did.
pub async fn await_one(progress: &dyn Progress, agents: &[&Agent], timeout: Duration) -> bool {
    let peers = join_all(agents.iter().map(|agent| agent.raft_peers())).await;
    if timeout.is_zero() || any_disjoint(&peers.iter().flatten().map(Vec::as_slice).collect::<Vec<_>>()) {
        return false;
    }
    let _waiting = progress.waiting("Waiting for Consul to elect a leader", timeout);
    let election = async {
        loop {
            let views = join_all(agents.iter().map(async |agent| Reading::from(agent.leader().await))).await;
            if matches!(Agreement::of(&views), Agreement::Full | Agreement::Partial) {
                return;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::time::timeout(timeout, election).await.is_ok()
}

#[cfg(test)]
mod tests {
    use super::Agreement::{self, *};
    use super::*;

    /// A letter is a leader, `-` is none, and `?` is no answer.
    fn of(views: &str) -> Agreement {
        let view = |letter| match letter {
            '-' => Reading::Absent,
            '?' => Reading::Unreadable(crate::testing::problem("silent")),
            leader => Reading::Found(leader.to_string()),
        };
        Agreement::of(&views.chars().map(view).collect::<Vec<_>>())
    }

    #[test]
    fn only_a_majority_with_no_dissent_is_full_agreement() {
        assert_eq!(["a", "aaa", "aa?"].map(of), [Full; 3]);
        assert_eq!(["aa-", "a??", "a?"].map(of), [Partial; 3]);
        assert_eq!(["ab", "aab", "a-b"].map(of), [SeveralLeaders; 3]);
        assert_eq!(["", "--?", "???"].map(of), [NoLeader; 3]);
    }

    #[test]
    fn a_server_that_has_not_joined_yet_is_no_second_cluster() {
        let [a, b] = ["a", "b"].map(|peer| vec![peer.to_owned()]);
        assert!(any_disjoint(&[&a, &b]));
        assert!(!any_disjoint(&[&a, &[], &[a.clone(), b.clone()].concat()]));
    }
}
