//! Gives one server an agent token, as the init job should have.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use secrecy::SecretString;

use super::{FOLLOWER_LAG, ensure_policy, ensure_token, is_reusable, require, verify};
use crate::areas::acl::collect::may_write_node_now;
use crate::areas::acl::facts::{AclServer, Acls};
use crate::areas::acl::verdict::Verdict;
use crate::client::clock::elapsed;
use crate::client::consul::{Agent, ConsulError, Grant};
use crate::consul::acl::{naming, policy};
use crate::consul::log::{Denial, EventKind, RawLog};
use crate::consul::{Installation, PodSummary, Session};
use crate::model::{Change, ConsulOperation, Kind, ObjectRef};
use crate::writes::{Repair, Run};

#[derive(Debug)]
pub struct IssueServerToken {
    installation: Installation,
    pod: String,
    /// The pod as it was judged, and when.
    judged: Option<PodSummary>,
    judged_at: Timestamp,
    denial: Option<Denial>,
    never_synced: bool,
}

impl IssueServerToken {
    pub fn new(consul: &Acls, server: &AclServer, verdict: &Verdict) -> Self {
        Self {
            never_synced: server.has_never_synced(),
            denial: verdict.denial.clone(),
            installation: consul.installation.clone(),
            pod: server.name.clone(),
            judged: consul.pod(server).and_then(|pod| pod.pod.found().cloned()),
            judged_at: server.log.found().map_or(consul.read_at, |log| log.to),
        }
    }

    /// Whether someone else has given the server a token since it was judged.
    async fn token_changed(&self, run: &Run, agent: &Agent) -> bool {
        let kube = &run.cluster().kube;
        let window = elapsed(self.judged_at, kube.clock().now()) + Duration::from_secs(2);
        let pod = self.installation.object(Kind::Pod, &self.pod);
        RawLog::recent(kube, &pod, window).await.is_ok_and(|raw| {
            let events = raw.parse(kube.clock(), agent.clock()).events;
            events.iter().any(|event| event.kind == EventKind::TokenChanged && event.at > self.judged_at)
        })
    }
}

#[async_trait(?Send)]
impl Repair for IssueServerToken {
    async fn apply(&self, run: &Run) -> Result<()> {
        let object = self.installation.object(Kind::Pod, &self.pod);
        let (session, server) = tokio::join!(
            Session::open(run.cluster(), &self.installation),
            crate::consul::read_pod(&run.cluster().kube, &object)
        );
        let pod = server.running()?;
        let restarted = self
            .judged
            .as_ref()
            .is_none_or(|judged| (&judged.uid, judged.started) != (&pod.uid, pod.started));
        let agent = session.reach(&server).await?.agent;
        if restarted || self.token_changed(run, &agent).await {
            return Ok(());
        }
        let facts = agent.describe().await.map_err(|error| session.explain(error))?;
        let node = facts.node.as_str();
        ensure!(
            node == self.pod || self.installation.settings.renames_node,
            "the agent that answers in this pod is {node}; check the pod's ports"
        );
        if let Some(denial) = &self.denial
            && may_write_node_now(&agent, denial, node).await
        {
            return Ok(());
        }
        // It fails if the servers have split since the audit.
        session.reach_any().await?;
        require(&session, &agent, Grant::write("acl", "")).await?;
        require(&session, &agent, Grant::write("agent", node)).await?;

        let policy = ensure_policy(run, &self.installation, &agent, policy::stock()).await?;
        ensure!(
            !policy::denies(&policy, &facts.datacenter, node),
            "the policy {} does not let this server write its node; run doctor again",
            policy::NAME
        );
        let tokens = agent.tokens().await?;
        let description = naming::description(&self.installation, &server, &tokens);
        let reusable = tokens.iter().filter(|token| is_reusable(token, &description, policy::NAME));
        let accessor = match reusable.min_by_key(|token| token.create_index) {
            Some(token) => token.accessor.clone(),
            None => {
                ensure_token(run, &self.installation, &agent, &pod.uid, &description, policy::NAME).await?
            }
        };
        let secret = agent.token_secret(&accessor).await?;

        await_acceptance(run, &agent, &object, node, &secret).await?;
        if self.token_changed(run, &agent).await {
            return Ok(());
        }
        let replaces = self.denial != Some(Denial::Anonymous);
        if replaces {
            // Deleting the new token would not bring the old one back.
            run.forget_undo();
        }
        let operation = ConsulOperation::AssignAgentToken { accessor, replaces };
        run.write(Change::Consul { servers: object, operation }, assign(&agent, &secret)).await?;
        verify::writes_are_accepted(run, &self.installation, &self.pod, self.never_synced);
        Ok(())
    }
}

/// Consul accepts any string as an agent token, so this one is tested on that server before it is assigned.
pub(super) async fn await_acceptance(
    run: &Run,
    agent: &Agent,
    pod: &ObjectRef,
    node: &str,
    secret: &SecretString,
) -> Result<()> {
    let holder = agent.with_token(Some(secret.clone()));
    run.wait(&format!("{pod} to accept the token"), FOLLOWER_LAG, async || {
        match holder.may(Grant::write("node", node)).await {
            Err(ConsulError::NotFound) => holder.own_token().await.map(|_| true),
            answer => answer,
        }
    })
    .await
}

/// Retries once after a lost reply, since assigning twice does no harm.
pub(super) async fn assign(agent: &Agent, secret: &SecretString) -> Result<(), ConsulError> {
    match agent.assign_token(secret).await {
        Err(ConsulError::Other(_) | ConsulError::Silent(_)) => agent.assign_token(secret).await,
        result => result,
    }
}
