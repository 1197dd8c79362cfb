//! Restarts a StatefulSet's pods one at a time, and stops at the first that does not come back.

use std::cell::{Cell, RefCell};

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::core::v1 as core;
use serde_json::json;
use tokio::time::Instant;

use super::{read_set, recovered, require_stable, under_restart_lease, with_applied, with_quorum};
use crate::areas::ordering::checks::restart::{self, RestartReason};
use crate::areas::ordering::checks::unapplied;
use crate::areas::ordering::facts::{Set, SetPod};
use crate::areas::ordering::quorum::{is_tokenless, quorum_of, voter_description};
use crate::client::Cluster;
use crate::consul::quorum::TokenlessFallback;
use crate::consul::timers::PROMOTION;
use crate::inventory::Replica;
use crate::model::text::count;
use crate::model::{ObjectRef, merged};
use crate::writes::{GiveUp, NEW_POD, Repair, Run, STEADILY, poll};

#[derive(Debug)]
pub struct Restart {
    pub set: ObjectRef,
    pub reason: RestartReason,
}

#[async_trait::async_trait(?Send)]
impl Repair for Restart {
    async fn apply(&self, run: &Run) -> Result<()> {
        let restarted = under_restart_lease(run, &self.set, self.restart_all(run)).await?;
        let (cluster, name, reason) = (run.cluster().clone(), self.set.clone(), self.reason);
        run.verify(name.clone(), "that no pod is left out", async move {
            let voters = Cell::new(None);
            let is_repaired = async || {
                let set = read_state(&cluster, &name, TokenlessFallback::Always).await?;
                voters.set(quorum_of(&set).map(voter_description));
                require_repaired(&set, reason).map(|()| true)
            };
            poll(&*cluster.progress, "proof of the restart", STEADILY, is_repaired).await?;
            let voters = voters.get().map(|voters| format!(", and all are {voters}")).unwrap_or_default();
            Ok(format!("{} restarted and Ready{voters}", count(restarted, "pod")))
        });
        Ok(())
    }
}

impl Restart {
    async fn restart_all(&self, run: &Run) -> Result<usize> {
        let mut done: Vec<String> = Vec::new();
        let first = read_state(run.cluster(), &self.set, TokenlessFallback::WhileAclsAreTurnedOn).await?;
        for line in restart::left_unapplied(&first) {
            run.advise(line);
        }
        let (since, settled) = (Cell::new(None), RefCell::new(None));
        if is_tokenless(&first) && restart::blocker(&first).is_none() {
            let is_whole = async || self.require_settled(run, &[], &since, &settled).await.map(|()| true);
            run.wait("Raft's peers to stay whole", NEW_POD, is_whole).await?;
        }
        loop {
            // Reuse the read that ended the last wait: a second one could catch a brief flap.
            let set = match settled.take() {
                Some(set) => with_applied(run.cluster(), set).await?,
                None => read_state(run.cluster(), &self.set, TokenlessFallback::Always).await?,
            };
            let Some(pod) = self.next(&set, &done)? else { return Ok(done.len()) };
            // Checked only before the first pod. For later ones, the wait after the previous pod has checked it.
            let blocker = || restart::blocker(&set).filter(|_| done.is_empty());
            if let Some(objection) = restart::objection(&set, self.reason).or_else(blocker) {
                bail!("stopped before {}: {objection}", pod.name);
            }
            let take = async |old: &Replica| {
                if self.reason == RestartReason::Partition {
                    let lowered = json!({ "spec": { "updateStrategy": { "rollingUpdate": { "partition": pod.index } } } });
                    run.edit(&self.set, |object| {
                        *object = merged(object, &lowered);
                        Ok(())
                    })
                    .await
                } else {
                    let is_safe = async || {
                        let set = read_state(run.cluster(), &self.set, TokenlessFallback::Always).await?;
                        require_restartable(&set)?;
                        restart::objection(&set, self.reason).map_or(Ok(true), |why| bail!(GiveUp(why)))
                    };
                    run.evict(&old.pod, &old.uid, is_safe).await
                }
            };
            since.set(None);
            let awaited = format!("{} to be {}", pod.name, recovered(&set));
            run.replace_pods(&[&set.replica(pod)], &awaited, take, async |new| {
                self.require_settled(run, new, &since, &settled).await
            })
            .await?;
            done.push(pod.name.clone());
        }
    }

    /// From the highest ordinal, as the controller does. Consul's leader is looked up anew each time, and goes last.
    fn next<'a>(&self, set: &'a Set, done: &[String]) -> Result<Option<&'a SetPod>> {
        let leader = quorum_of(set).and_then(|quorum| quorum.leader.as_ref());
        let leader = leader.filter(|_| self.reason != RestartReason::Partition);
        let due = restart::due(set, self.reason)?.into_iter().filter(|pod| !done.contains(&pod.name));
        Ok(due.max_by_key(|pod| (Some(&pod.name) != leader, pod.index)))
    }

    /// Fails until another pod may be restarted, and then leaves what it has read in `settled`. If autopilot cannot be
    /// asked, that must hold for as long as a promotion takes, which `since` counts.
    async fn require_settled(
        &self,
        run: &Run,
        new: &[core::Pod],
        since: &Cell<Option<Instant>>,
        settled: &RefCell<Option<Set>>,
    ) -> Result<()> {
        let began = since.take().unwrap_or_else(Instant::now);
        let set = read_set(&run.cluster().kube, &self.set).await?;
        require_stable(&set, new)?;
        let set = with_quorum(run.cluster(), set, TokenlessFallback::Always).await?;
        require_restartable(&set)?;
        since.set(Some(began));
        ensure!(!is_tokenless(&set) || began.elapsed() >= PROMOTION, "the new server may not vote yet");
        settled.replace(Some(set));
        Ok(())
    }
}

/// A failed read is returned unchanged, so that the wait can give up on a permanent error.
fn require_restartable(set: &Set) -> Result<()> {
    if let Some(consul) = set.consul() {
        consul.quorum.known()?;
    }
    restart::blocker(set).map_or(Ok(()), |blocker| bail!(blocker))
}

/// Fails unless all pods run and all sources were read: otherwise an empty list of due pods proves nothing.
fn require_repaired(set: &Set, reason: RestartReason) -> Result<()> {
    require_restartable(set)?;
    if let Some(problem) = unapplied::unread_sources(set)?.into_iter().next() {
        bail!(problem);
    }
    if let Some(pod) = restart::due(set, reason)?.first() {
        bail!(GiveUp(format!("{} is due again: something was changed during the restart", pod.name)));
    }
    Ok(())
}

async fn read_state(cluster: &Cluster, name: &ObjectRef, tokenless: TokenlessFallback) -> Result<Set> {
    let set = with_quorum(cluster, read_set(&cluster.kube, name).await?, tokenless).await?;
    with_applied(cluster, set).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::ordering::facts::Program;
    use crate::areas::ordering::fixture::*;
    use crate::consul::quorum::Quorum;
    use crate::model::Reading;

    #[test]
    fn the_leader_goes_last() {
        let objects = [
            running(&consul(&consul_spec(&[])), "Ready"),
            vec![config_map("config", &json!({ "a.hcl": "server = true" }), 600)],
        ];
        let mut set = found(&mut workloads(&objects.concat()).facts().sets).remove(0);
        let Program::Consul(consul) = &mut set.program else { panic!("not Consul") };
        let leader = Some("consul-server-2".to_owned());
        consul.quorum = Reading::Found(Quorum { leader, ..Quorum::default() });
        let (restart, mut done) =
            (Restart { set: set.name.clone(), reason: RestartReason::Config }, Vec::new());
        while let Some(pod) = restart.next(&set, &done).unwrap() {
            done.push(pod.name.clone());
        }
        assert_eq!(done, ["consul-server-1", "consul-server-0", "consul-server-2"]);
    }
}
