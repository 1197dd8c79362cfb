//! Restarts a StatefulSet's pods one at a time, and stops at the first that does not come back.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use tokio::time::Instant;

use super::{RESTART, installation_of, read_set, successor, with_applied};
use crate::areas::ordering::checks::restart::{self, RestartReason};
use crate::areas::ordering::checks::stale;
use crate::areas::ordering::facts::{Pod, Program, Set};
use crate::areas::ordering::quorum::voter_description as describe_voters;
use crate::client::Cluster;
use crate::inventory::installation::quorum::Quorum;
use crate::inventory::installation::quorum::{self, TokenlessFallback};
use crate::inventory::installation::{CONTAINER, Session};
use crate::model::text::count;
use crate::model::{ObjectRef, Reading, merged};
use crate::writes::{GiveUp, Repair, Run, poll};

/// Autopilot's verdict on a server that has just restarted may still be about its predecessor.
const STABILISATION: Duration = Duration::from_secs(10);
/// By default, autopilot promotes a peer after 10 s of health, and checks every 10 s. If it cannot be asked, all
/// peers must be present for this long.
const PROMOTION: Duration = Duration::from_secs(30);
/// How long the final check retries, in case of a brief flap.
const VERIFY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Restart {
    pub set: ObjectRef,
    pub cause: RestartReason,
}

#[async_trait::async_trait(?Send)]
impl Repair for Restart {
    async fn apply(&self, run: &Run) -> Result<()> {
        let namespace = self.set.namespace.as_deref().unwrap_or_default();
        let restarted =
            run.exclusively(namespace, &format!("restart-{}", self.set.name), self.restart_all(run)).await?;
        let (cluster, name, cause) = (run.cluster().clone(), self.set.clone(), self.cause);
        run.verify(name.clone(), "that no pod is left out", async move {
            let voter_description = Cell::new(None);
            let is_repaired = async || {
                let set = read_state(&cluster, &name, TokenlessFallback::Always).await?;
                voter_description.set(quorum_of(&set).map(describe_voters));
                require_repaired(&set, cause).map(|()| true)
            };
            poll(&*cluster.progress, "proof of the restart", VERIFY_TIMEOUT, is_repaired).await?;
            let voter_description = voter_description
                .get()
                .map(|voter_description| format!(", and all are {voter_description}"))
                .unwrap_or_default();
            Ok(format!("{} restarted and Ready{voter_description}", count(restarted, "pod")))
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
        let mut settled = if is_tokenless(&first) && restart::restart_blocker(&first).is_none() {
            self.settle(run, "Raft's peers to stay whole", None).await?
        } else {
            Some(first)
        };
        loop {
            // Reuse the read that ended the last wait: a second one could catch a brief flap.
            let set = match settled {
                Some(set) => set,
                None => read_state(run.cluster(), &self.set, TokenlessFallback::Always).await?,
            };
            let Some(pod) = self.next(&set, &done)? else { return Ok(done.len()) };
            // Checked only before the first pod. For later ones, the wait after the previous pod has checked it.
            let restart_blocker = || restart::restart_blocker(&set).filter(|_| done.is_empty());
            if let Some(objection) = restart::objection(&set, self.cause).or_else(restart_blocker) {
                bail!("stopped before {}: {objection}", pod.name);
            }
            if self.cause == RestartReason::Partition {
                let lowered =
                    json!({ "spec": { "updateStrategy": { "rollingUpdate": { "partition": pod.index } } } });
                run.edit(&self.set, |object| {
                    *object = merged(object, &lowered);
                    Ok(())
                })
                .await?;
            } else {
                let is_safe = async || {
                    let set = read_state(run.cluster(), &self.set, TokenlessFallback::Always).await?;
                    require_restartable(&set)?;
                    restart::objection(&set, self.cause).map_or(Ok(true), |why| bail!(GiveUp(why)))
                };
                run.evict(&set.name_of(pod), &pod.uid, is_safe).await?;
            }
            let what = format!(
                "{} to be {}",
                pod.name,
                if set.consul().is_some() { "a healthy voter" } else { "Ready" }
            );
            settled = self.settle(run, &what, Some(pod)).await?;
            done.push(pod.name.clone());
        }
    }

    /// From the highest ordinal, as the controller does. Consul's leader is looked up anew each time, and goes last.
    fn next<'a>(&self, set: &'a Set, done: &[String]) -> Result<Option<&'a Pod>> {
        let leader = quorum_of(set).and_then(|quorum| quorum.leader.as_ref());
        let leader = leader.filter(|_| self.cause != RestartReason::Partition);
        let due = restart::due(set, self.cause)?.into_iter().filter(|pod| !done.contains(&pod.name));
        Ok(due.max_by_key(|pod| (Some(&pod.name) != leader, pod.index)))
    }

    /// Waits until `evicted` is back and another pod may be restarted. Returns the last read; `None` in a dry run.
    async fn settle(&self, run: &Run, what: &str, evicted: Option<&Pod>) -> Result<Option<Set>> {
        let (settled, restartable_since) = (RefCell::new(None), Cell::new(None));
        let is_settled = async || {
            let since = restartable_since.take().unwrap_or_else(Instant::now);
            let set = read_set(&run.cluster().kube, &self.set).await?;
            if let Some(old) = evicted {
                require_back(&set, old)?;
            }
            let set = with_quorum(run.cluster(), set, TokenlessFallback::Always).await?;
            require_restartable(&set)?;
            restartable_since.set(Some(since));
            let is_proved = !is_tokenless(&set) || since.elapsed() >= PROMOTION;
            settled.replace(Some(set));
            anyhow::Ok(is_proved)
        };
        run.wait(what, RESTART, is_settled).await?;
        let Some(set) = settled.take() else { return Ok(None) };
        with_applied(run.cluster(), set).await.map(Some)
    }
}

pub(super) fn require_back(set: &Set, old: &Pod) -> Result<()> {
    let pod = successor(set, old)?;
    let has_run =
        pod.started.get(CONTAINER).is_some_and(|started| set.age(pod.created.max(*started)) >= STABILISATION);
    ensure!(set.consul().is_none() || has_run, "Consul has only just started in {}", pod.name);
    Ok(())
}

/// A failed read is returned unchanged, so that the wait can give up on a permanent error.
fn require_restartable(set: &Set) -> Result<()> {
    if let Some(consul) = set.consul() {
        consul.quorum.known()?;
    }
    restart::restart_blocker(set).map_or(Ok(()), |restart_blocker| bail!(restart_blocker))
}

/// Fails unless all pods run and all sources were read: otherwise an empty list of due pods proves nothing.
fn require_repaired(set: &Set, cause: RestartReason) -> Result<()> {
    require_restartable(set)?;
    if let Some(problem) = stale::unread_sources(set)?.into_iter().next() {
        bail!(problem);
    }
    if let Some(pod) = restart::due(set, cause)?.first() {
        bail!(GiveUp(format!("{} is due again: something was changed during the restart", pod.name)));
    }
    Ok(())
}

pub(super) fn quorum_of(set: &Set) -> Option<&Quorum> {
    set.consul()?.quorum.found()
}

fn is_tokenless(set: &Set) -> bool {
    quorum_of(set).is_some_and(|quorum| quorum.is_tokenless)
}

async fn read_state(cluster: &Cluster, name: &ObjectRef, tokenless: TokenlessFallback) -> Result<Set> {
    let set = with_quorum(cluster, read_set(&cluster.kube, name).await?, tokenless).await?;
    with_applied(cluster, set).await
}

pub(super) async fn with_quorum(
    cluster: &Cluster,
    mut set: Set,
    tokenless: TokenlessFallback,
) -> Result<Set> {
    if let Program::Consul(consul) = &mut set.program {
        let installation = installation_of(cluster, &set.name).await?;
        consul.quorum =
            Reading::of(quorum::read(&Session::open(cluster, &installation).await, tokenless).await);
    }
    Ok(set)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::ordering::fixture::*;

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
            (Restart { set: set.name.clone(), cause: RestartReason::Config }, Vec::new());
        while let Some(pod) = restart.next(&set, &done).unwrap() {
            done.push(pod.name.clone());
        }
        assert_eq!(done, ["consul-server-1", "consul-server-0", "consul-server-2"]);
    }
}
