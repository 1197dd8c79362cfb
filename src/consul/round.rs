//! What the areas share of Consul during one round of an audit.

use std::cell::OnceCell;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::apps::v1::StatefulSet;

use super::leaders::{self, Agreement};
use super::pods::Census;
use super::session::Contacts;
use super::timers::ELECTION;
use super::{Installation, Servers, Session, discover};
use crate::client::{Cluster, Memo};
use crate::model::{Kind, ObjectRef, Reading};

/// One cluster in one round. Whoever asks, each server is contacted once, and an election is waited for once.
pub struct Round {
    pub cluster: Cluster,
    /// `None` for all.
    pub namespace: Option<String>,
    pub installations: Reading<Vec<Installation>>,
    /// How long to wait for an election.
    patience: Duration,
    pub(super) census: Census,
    contacts: Contacts,
    elections: Memo<ObjectRef, Election>,
    servers: Memo<ObjectRef, Servers>,
    /// The round in which reads are repeated once an election has made them stale.
    later: OnceCell<Box<Round>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Election {
    NoneSeen,
    Ended,
    Outlasted,
}

impl Round {
    pub fn new(
        cluster: Cluster,
        namespace: Option<&str>,
        installations: Reading<Vec<Installation>>,
        patience: Duration,
    ) -> Self {
        let (census, contacts, elections, servers, later) = Default::default();
        let (namespace, patience) = (namespace.map(str::to_owned), patience.min(ELECTION));
        Self { cluster, namespace, installations, patience, census, contacts, elections, servers, later }
    }

    /// A round of one installation, which reads afresh and waits for no election.
    pub fn for_repair(cluster: &Cluster, installation: &Installation) -> Self {
        Self::new(
            cluster.clone(),
            Some(&installation.namespace),
            Reading::Found(vec![installation.clone()]),
            Duration::ZERO,
        )
    }

    /// For a watch: the same installations, with nothing else read yet. Tunnels that are open stay in use.
    pub fn next(&self) -> Self {
        Self::new(
            self.cluster.new_round(),
            self.namespace.as_deref(),
            self.installations.clone(),
            Duration::ZERO,
        )
    }

    pub async fn session<'a>(&'a self, installation: &'a Installation) -> Session<'a> {
        Session::open(&self.cluster, installation).await.sharing(&self.contacts)
    }

    /// This round; or the next, if the servers were electing a leader and have one now.
    pub async fn after_election(&self, installation: &Installation) -> &Self {
        match self.election(installation).await {
            Election::Ended => self.later.get_or_init(|| Box::new(self.next())),
            Election::NoneSeen | Election::Outlasted => self,
        }
    }

    pub async fn servers(&self, installation: &Installation) -> Servers {
        let read = Box::pin(async {
            let pods =
                async { discover::pods_of(&self.cluster.kube, &self.stateful_set(installation).await).await };
            let (round, pods) = tokio::join!(self.after_election(installation), pods);
            let session = round.session(installation).await;
            let servers = Servers::read(&session, &pods.unwrap_or_default(), self.namespace.as_deref()).await;
            Servers {
                outlasted_election: self.election(installation).await == Election::Outlasted,
                ..servers
            }
        });
        self.servers.get(installation.stateful_set(), read).await
    }

    /// The servers' StatefulSet, or an empty one. Discovery has made the same request, and has reported any failure.
    pub async fn stateful_set(&self, installation: &Installation) -> StatefulSet {
        let sets =
            discover::server_sets(&self.cluster.kube, self.namespace.as_deref()).await.unwrap_or_default();
        let name = installation.stateful_set();
        sets.into_iter().find(|set| Kind::StatefulSet.of(&set.metadata) == name).unwrap_or_default()
    }

    async fn election(&self, installation: &Installation) -> Election {
        let wait = Box::pin(async {
            let session = self.session(installation).await;
            let contacts = join_all(installation.servers.iter().map(|server| session.reach(server))).await;
            let views: Vec<_> =
                contacts.iter().map(|one| Reading::from(one.clone().map(|one| one.leader))).collect();
            let agents: Vec<_> = contacts.iter().flatten().map(|contact| &contact.agent).collect();
            let is_electing = match Agreement::of(&views) {
                Agreement::SeveralLeaders => true,
                Agreement::NoLeader => agents.len() > views.len() / 2,
                Agreement::Full | Agreement::Partial => false,
            };
            if is_electing && leaders::await_one(&*self.cluster.progress, &agents, self.patience).await {
                Election::Ended
            } else if is_electing && self.patience == ELECTION {
                Election::Outlasted
            } else {
                Election::NoneSeen
            }
        });
        self.elections.get(installation.stateful_set(), wait).await
    }
}
