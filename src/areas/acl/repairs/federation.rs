//! Carries the replication token from the primary's own Secret to where secondaries take it, and has their servers read it.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::verify;
use crate::areas::acl::facts::{Primary, TokenPlace};
use crate::client::Cluster;
use crate::client::clock::elapsed;
use crate::consul::quorum::{self, TokenlessFallback};
use crate::consul::timers::{PROMOTION, REJOINING};
use crate::consul::{CONTAINER, Installation, Session, of_servers, read_token, token_secret};
use crate::inventory::{PodState, Replica};
use crate::model::{Command, Kind};
use crate::writes::{Pace, Repair, Run, poll};

/// Copies the replication token into the primary's own federation Secret.
#[derive(Debug)]
pub struct RenewFederationSecret {
    pub installation: Installation,
    pub from: TokenPlace,
    pub to: TokenPlace,
}

#[derive(Debug)]
pub struct ResumeReplication {
    pub secondary: Installation,
    pub place: TokenPlace,
    /// `None` if the Secret has a new token already.
    pub from: Option<Primary>,
    /// When the token in the Secret was written.
    pub written: Option<Timestamp>,
}

/// A secondary's server takes its agent token from its config as it starts.
#[derive(Debug)]
pub struct RestartServer {
    pub installation: Installation,
    pub pod: String,
    pub uid: String,
}

/// Whether the others keep a quorum while one restarts.
pub fn can_spare_a_server(installation: &Installation) -> bool {
    installation.servers.len() >= 3
}

#[async_trait(?Send)]
impl Repair for RenewFederationSecret {
    async fn apply(&self, run: &Run) -> Result<()> {
        carry(run, &self.installation, &self.from, run, &self.to).await?;
        verify::secret_holds_token(run, &self.installation, &self.to.secret, &self.to.key);
        Ok(())
    }
}

#[async_trait(?Send)]
impl Repair for ResumeReplication {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (cluster, secondary) = (run.cluster().clone(), self.secondary.clone());
        let since =
            self.written.filter(|_| self.from.is_none()).unwrap_or_else(|| cluster.kube.clock().now());
        if let Some(Primary { context, installation, token }) = &self.from {
            carry(&run.on(context)?, installation, &token.place, run, &self.place).await?;
        }
        if !can_spare_a_server(&secondary) {
            let restart = Command::kubectl(&["rollout", "restart"]).object(&secondary.stateful_set());
            run.advise_running(
                "restart the servers, which stops this datacenter's Consul for a moment",
                &cluster.with_context(restart),
            );
            run.hand_over();
            return Ok(());
        }
        restart_servers(run, &secondary, |pod| {
            pod.running_since(CONTAINER).is_some_and(|started| started <= since)
        })
        .await?;
        run.verify(secondary.stateful_set(), "that it copies the primary's ACLs", async move {
            let has_copied = async || {
                let servers = read_again(&cluster, &secondary).await?;
                let status =
                    Session::open(&cluster, &servers).await.reach_leader().await?.1.replication().await?;
                anyhow::Ok(status.last_success > status.last_error)
            };
            poll(&*cluster.progress, "replication", REJOINING, has_copied).await?;
            Ok("it copies the primary's ACLs again".to_owned())
        });
        Ok(())
    }
}

#[async_trait(?Send)]
impl Repair for RestartServer {
    async fn apply(&self, run: &Run) -> Result<()> {
        restart_servers(run, &self.installation, |pod| pod.uid().as_ref() == Some(&self.uid)).await?;
        let servers = read_again(run.cluster(), &self.installation).await?;
        verify::writes_are_accepted(run, &servers, &self.pod, false);
        Ok(())
    }
}

/// The installation with the pods that it has now.
async fn read_again(cluster: &Cluster, installation: &Installation) -> Result<Installation> {
    of_servers(&cluster.kube, &installation.stateful_set()).await?.context("its servers are gone")
}

/// Only a token that the primary takes is written.
async fn carry(
    at_primary: &Run,
    primary: &Installation,
    from: &TokenPlace,
    run: &Run,
    to: &TokenPlace,
) -> Result<()> {
    let cluster = at_primary.cluster();
    let token = read_token(&cluster.kube, &from.secret, &from.key).await.known()?.cloned().flatten();
    let token = token.with_context(|| format!("{} holds no token", from.secret))?;
    let agent = Session::open(cluster, primary).await.reach_any().await?.1.with_token(Some(token.clone()));
    ensure!(
        agent.token_with_rights().await?.is_some(),
        "the primary does not take the token in {}",
        from.secret
    );
    run.amend(&to.secret, &token_secret(&to.key, &token)).await
}

/// Restarts the servers that are due, one at a time, and the leader last.
pub(super) async fn restart_servers(
    run: &Run,
    installation: &Installation,
    is_due: impl Fn(&Pod) -> bool,
) -> Result<()> {
    let cluster = run.cluster();
    let read_quorum = async || {
        let servers = read_again(cluster, installation).await?;
        anyhow::Ok(quorum::read(&Session::open(cluster, &servers).await, TokenlessFallback::Always).await?)
    };
    let votes = async |new: &[Pod]| {
        let quorum = read_quorum().await?;
        for pod in new {
            let ready_for =
                pod.changed_at("Ready").map(|at| elapsed(at, cluster.kube.clock().now())).unwrap_or_default();
            let is_proven = !quorum.is_tokenless || ready_for >= PROMOTION;
            ensure!(
                quorum.voters.contains(&pod.name_any()) && is_proven,
                "{} may not vote yet",
                pod.name_any()
            );
        }
        Ok(())
    };
    let work = async {
        let (leader, mut due) = (read_quorum().await?.leader, Vec::new());
        for server in &installation.servers {
            let pod = cluster.kube.get::<Pod>(&installation.object(Kind::Pod, &server.name)).await?;
            due.extend(pod.filter(&is_due).map(|pod| Replica::of(&pod)));
        }
        due.sort_by_key(|one| Some(&one.pod.name) == leader.as_ref());
        run.restart(&due, Pace::OneAtATime, votes).await
    };
    run.exclusively(&installation.namespace, &format!("restart-{}", installation.name), work).await
}
