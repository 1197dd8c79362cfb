//! Restarts the clients that know no server, so that they look the servers up again.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use k8s_openapi::api::core::v1::Pod;

use crate::areas::consul::collect::dependents::{read_afresh, read_members};
use crate::areas::consul::facts::Dependents;
use crate::client::Cluster;
use crate::consul::{ClientMembers, Installation, Session};
use crate::inventory::{PodState, Replica};
use crate::model::text::count;
use crate::writes::{Pace, Repair, Run};

#[derive(Clone, Debug)]
pub struct RestartStrandedClients {
    pub installation: Installation,
    /// No other pod is restarted.
    pub pods: Vec<Replica>,
}

#[async_trait(?Send)]
impl Repair for RestartStrandedClients {
    async fn apply(&self, run: &Run) -> Result<()> {
        let restart = async {
            let session = Session::open(run.cluster(), &self.installation).await;
            read_members(&session).await?;
            let have_joined = async |pods: &[Pod]| {
                let members = read_members(&session).await?;
                let members = ClientMembers::of(&members);
                for pod in pods {
                    ensure!(
                        members.alive_at(&pod.hosts()).is_some(),
                        "{} has not joined the servers",
                        Replica::of(pod).pod
                    );
                }
                Ok(())
            };
            let due = self.still_stranded(run.cluster()).await?;
            run.restart(&due, Pace::FewAtATime, have_joined).await.map(|()| due.len())
        };
        let purpose = self.installation.restart_lease();
        let restarted = run.exclusively(&self.installation.namespace, &purpose, restart).await?;
        let (repair, cluster) = (self.clone(), run.cluster().clone());
        run.verify(self.installation.stateful_set(), "that the clients have joined", async move {
            let left = repair.still_stranded(&cluster).await?;
            ensure!(left.is_empty(), "still with no server: {}", Replica::names(&left));
            Ok(format!("{} restarted, Ready and alive in the servers' gossip", count(restarted, "client")))
        });
        Ok(())
    }
}

impl RestartStrandedClients {
    async fn still_stranded(&self, cluster: &Cluster) -> Result<Vec<Replica>> {
        let Dependents { stranded, unread, .. } = read_afresh(cluster, &self.installation).await?;
        let own = stranded.into_iter().map(|client| client.replica).filter(|pod| self.pods.contains(pod));
        let own: Vec<Replica> = own.collect();
        unread.filter(|_| own.is_empty()).map_or(Ok(own), |unread| Err(unread.into()))
    }
}
