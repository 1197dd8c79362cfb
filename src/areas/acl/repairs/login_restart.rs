//! Restarts pods that hold a dead token, so that each gets a new one as it starts.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use k8s_openapi::api::core::v1::Pod;

use crate::areas::acl::collect::clients;
use crate::areas::acl::collect::logins::tokens::IssuedTokens;
use crate::audit::Observe;
use crate::client::consul::Agent;
use crate::consul::acl::consumer::{AclConsumer, of_pod};
use crate::consul::pods::read_afresh;
use crate::consul::{ClientMembers, Installation, Session};
use crate::inventory::{PodState, Replica};
use crate::model::text::{count, some_of};
use crate::writes::{GiveUp, Pace, Repair, Run};

/// Added to the update period. It is longer than the leader's batch.
const WRITE_MARGIN: Duration = Duration::from_secs(20);

/// No pod but those named is restarted.
#[derive(Debug)]
pub struct RestartForLogin(pub Installation, pub Vec<Replica>);

#[derive(Debug)]
pub struct RestartClients(pub Installation, pub Vec<Replica>);

#[async_trait(?Send)]
impl Repair for RestartForLogin {
    async fn apply(&self, run: &Run) -> Result<()> {
        let lost = async |session: &Session<'_>, agent: &Agent, pods: &[AclConsumer]| {
            Ok(IssuedTokens::read(session, agent).await?.lost_by(session, pods).await?)
        };
        let have_tokens = async |session: &Session<'_>, agent: &Agent, pods: &[Pod]| {
            let issued = IssuedTokens::read(session, agent).await?;
            for pod in pods.iter().filter_map(|pod| of_pod(&self.0, pod)) {
                ensure!(!issued.has_none_for(&pod), "{} has not logged in", pod.replica.pod);
            }
            Ok(())
        };
        Box::pin(restart(run, &self.0, &self.1, lost, have_tokens, "Ready, each with a new token")).await
    }
}

#[async_trait(?Send)]
impl Repair for RestartClients {
    async fn apply(&self, run: &Run) -> Result<()> {
        let denied = async |session: &Session<'_>, agent: &Agent, pods: &[AclConsumer]| {
            let first_look = Observe { limit: Some(Duration::ZERO), prove: true };
            let clients = clients::read(session, &Ok(agent), pods, None, first_look).await?;
            Ok(clients.denied.into_iter().map(|client| client.replica).collect())
        };
        let proof = "Ready, and Consul has accepted a write from each";
        Box::pin(restart(run, &self.0, &self.1, denied, have_written, proof)).await
    }
}

/// `faulty` says which of the pods have the fault still.
async fn restart(
    run: &Run,
    installation: &Installation,
    named: &[Replica],
    faulty: impl AsyncFn(&Session<'_>, &Agent, &[AclConsumer]) -> Result<Vec<Replica>>,
    have_recovered: impl AsyncFn(&Session<'_>, &Agent, &[Pod]) -> Result<()>,
    proof: &'static str,
) -> Result<()> {
    let work = async {
        let session = Session::open(run.cluster(), installation).await;
        let (_, agent) = session.reach_any().await?;
        let named: BTreeSet<&String> = named.iter().map(|pod| &pod.uid).collect();
        let mut pods = read_afresh(run.cluster(), installation).await?.pods;
        pods.retain(|pod| named.contains(&pod.replica.uid));
        let due = faulty(&session, &agent, &pods).await?;
        let recovered =
            async |pods: &[Pod]| have_recovered(&session, &session.reach_any().await?.1, pods).await;
        run.restart(&due, Pace::FewAtATime, recovered).await.map(|()| due)
    };
    let due = run.exclusively(&installation.namespace, &installation.restart_lease(), work).await?;
    let (cluster, installation) = (run.cluster().clone(), installation.clone());
    run.verify(installation.stateful_set(), "that none of the old pods is left", async move {
        let pods = read_afresh(&cluster, &installation).await?.pods;
        let left: Vec<&Replica> =
            pods.iter().map(|pod| &pod.replica).filter(|pod| due.contains(pod)).collect();
        ensure!(left.is_empty(), "still running: {}", Replica::names(left));
        Ok(format!("{} restarted and {proof}", count(due.len(), "pod")))
    });
    Ok(())
}

async fn have_written(session: &Session<'_>, agent: &Agent, pods: &[Pod]) -> Result<()> {
    let members = agent.members().await.map_err(|error| session.explain(error))?;
    let (limit, members) =
        (crate::consul::timers::update_period(members.len()) + WRITE_MARGIN, ClientMembers::of(&members));
    let node = |pod: &Pod| {
        let member = members
            .alive_at(&pod.hosts())
            .with_context(|| format!("{} has not joined", Replica::of(pod).pod))?;
        Ok(member.name.as_str())
    };
    let silent =
        clients::silent_nodes(session.cluster, agent, pods.iter().map(node).collect::<Result<_>>()?, limit)
            .await?;
    ensure!(
        silent.is_empty(),
        GiveUp(format!(
            "Consul accepts no write from the new client {} either; read its log",
            some_of(&silent)
        ))
    );
    Ok(())
}
