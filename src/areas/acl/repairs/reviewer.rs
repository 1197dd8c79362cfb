//! Gives auth methods the reviewer token and the CA that the chart's Secret holds now.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;

use super::leader_for_acl_writes;
use crate::areas::acl::collect::logins::denials;
use crate::areas::acl::collect::logins::tokens::IssuedTokens;
use crate::client::Cluster;
use crate::client::consul::AuthMethod;
use crate::consul::acl::consumer::AclConsumer;
use crate::consul::acl::login::ReviewerState;
use crate::consul::acl::reviewer;
use crate::consul::pods::read_afresh;
use crate::consul::{Installation, Session};
use crate::inventory::Replica;
use crate::model::ConsulOperation;
use crate::writes::{Repair, Run, poll};

/// The kubelet waits up to five minutes before it starts a failed container again.
const NEXT_TRY: Duration = Duration::from_secs(360);

#[derive(Debug)]
pub struct ReplaceReviewer(pub Installation);

struct Proof {
    cluster: Cluster,
    installation: Installation,
    methods: Vec<AuthMethod>,
    /// The pods that nothing but the reviewer token kept out, as they were then.
    denied: Vec<AclConsumer>,
    /// The Raft index of the newest login before the repair.
    last_index: u64,
}

#[async_trait(?Send)]
impl Repair for ReplaceReviewer {
    async fn apply(&self, run: &Run) -> Result<()> {
        let (installation, kube) = (&self.0, &run.cluster().kube);
        let (session, secret) =
            (Session::open(run.cluster(), installation).await, reviewer::secret_of(installation));
        let agent = leader_for_acl_writes(&session).await?;
        let pods = read_afresh(run.cluster(), installation).await?.pods;
        let denied = denials::read(&session, &Ok(&agent), &pods).await;
        let last_index =
            IssuedTokens::read(&session, &agent).await?.all().map(|token| token.index).max().unwrap_or(0);
        let mut methods = Vec::new();
        for method in reviewer::methods(&pods) {
            if reviewer::read(&session, &agent, method)
                .await?
                .is_some_and(|found| found.state == ReviewerState::Revoked)
            {
                let current = reviewer::credentials(kube, &secret)
                    .await?
                    .with_context(|| format!("{secret} holds no token"))?;
                let change =
                    ConsulOperation::SetReviewer { method: method.name.clone(), secret: secret.name.clone() };
                run.write(
                    installation.change(change),
                    agent.set_reviewer(method, &current.token, &current.ca),
                )
                .await?;
                methods.push(method.clone());
            }
        }
        if methods.is_empty() {
            return Ok(());
        }
        let denied = denied.into_iter().filter(|one| {
            one.gap.is_absent()
                && one.quote.found().is_some()
                && methods.iter().any(|method| method.name == one.method)
        });
        let denied: Vec<Replica> = denied.flat_map(|one| one.pods).collect();
        let denied = pods.into_iter().filter(|pod| denied.contains(&pod.replica)).collect();
        let proof = Proof {
            cluster: run.cluster().clone(),
            installation: installation.clone(),
            methods,
            denied,
            last_index,
        };
        run.verify(secret, "that a pod which was denied logs in", Box::pin(proof.obtain()));
        Ok(())
    }
}

impl Proof {
    async fn obtain(self) -> Result<String> {
        let session = Session::open(&self.cluster, &self.installation).await;
        let (_, agent) = session.reach_any().await?;
        for method in &self.methods {
            let state = reviewer::read(&session, &agent, method).await?.map(|found| found.state);
            ensure!(
                state == Some(ReviewerState::Working),
                "{} does not hold the new token; find out what writes it",
                method.name
            );
        }
        if self.denied.is_empty() {
            return Ok("Consul holds the token that Kubernetes takes. No pod was waiting to log in, so no login was seen".to_owned());
        }
        let seen = RefCell::new(String::new());
        let has_logged_in = async || {
            let issued = IssuedTokens::read(&session, &agent).await?;
            let mut new = issued.named.iter().filter(|(_, tokens)| {
                tokens.iter().any(|token| {
                    token.index > self.last_index
                        && self.methods.iter().any(|method| method.name == token.method)
                })
            });
            let name = match new.next() {
                Some(((namespace, name), _)) => Some(format!("{namespace}/{name}")),
                // An init container may have logged out again already.
                None => self.one_that_went_on().await?,
            };
            anyhow::Ok(name.map(|name| seen.replace(name)).is_some())
        };
        poll(&*self.cluster.progress, "a pod that was denied to log in", NEXT_TRY, has_logged_in).await?;
        Ok(format!("the pod {} has logged in", seen.take()))
    }

    async fn one_that_went_on(&self) -> Result<Option<String>> {
        let pods = read_afresh(&self.cluster, &self.installation).await?.pods;
        let went_on = pods.iter().find(|pod| self.denied.iter().any(|before| has_gone_on(before, pod)));
        Ok(went_on.map(|pod| Replica::names([&pod.replica])))
    }
}

/// A pod whose init container has logged in may stay unready for reasons of its own.
fn has_gone_on(before: &AclConsumer, now: &AclConsumer) -> bool {
    before.replica == now.replica && now.stage > before.stage
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::areas::acl::fixture::healthy;
    use crate::consul::acl::consumer::of_pod;

    #[test]
    fn a_pod_has_gone_on_once_it_is_past_the_step_that_was_denied() {
        let pod = |holding: &[&str]| {
            let conditions: Vec<_> =
                holding.iter().map(|name| json!({ "type": name, "status": "True" })).collect();
            let pod = json!({ "spec": { "containers": [] }, "status": { "conditions": conditions } });
            of_pod(&healthy().installation, &serde_json::from_value(pod).unwrap()).unwrap()
        };
        let (in_init, unready, ready) = (pod(&[]), pod(&["Initialized"]), pod(&["Initialized", "Ready"]));
        assert_eq!([&in_init, &unready, &ready].map(|now| has_gone_on(&in_init, now)), [false, true, true]);
        assert_eq!([&unready, &ready].map(|now| has_gone_on(&unready, now)), [false, true]);
    }
}
