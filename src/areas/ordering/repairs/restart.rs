//! Restarts a StatefulSet's pods one at a time, and stops at the first that does not come back.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::{RESTART, name_of, read_set, successor};
use crate::areas::ordering::checks::restart::{self, Cause};
use crate::areas::ordering::facts::{Pod, Program, Set};
use crate::areas::ordering::{collect, quorum};
use crate::client::kube::ObjectRef;
use crate::client::{Cluster, Reading};
use crate::installation::{self, CONTAINER};
use crate::repair::{Repair, Run, merged};
use crate::term::text::count;

/// Autopilot's verdict on a server that has just restarted may still be about its predecessor.
const STABILISATION: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Restart {
    pub set: ObjectRef,
    pub cause: Cause,
}

#[async_trait::async_trait(?Send)]
impl Repair for Restart {
    async fn apply(&self, run: &Run) -> Result<()> {
        let namespace = self.set.namespace.as_deref().unwrap_or_default();
        let restarted =
            run.exclusively(namespace, &format!("restart-{}", self.set.name), self.restart_all(run)).await?;
        let (cluster, name, cause) = (run.cluster().clone(), self.set.clone(), self.cause);
        run.verify(name.clone(), "that no pod is left out", async move {
            let set = look(&cluster, &name).await?;
            ensure!(restart::due(&set, cause)?.is_empty(), "some pod is due again");
            let voters = if set.consul().is_some() { ", and all are healthy voters" } else { "" };
            Ok(format!("{} restarted and Ready{voters}", count(restarted, "pod")))
        });
        Ok(())
    }
}

impl Restart {
    async fn restart_all(&self, run: &Run) -> Result<usize> {
        let mut done: Vec<String> = Vec::new();
        let settled = RefCell::new(None);
        loop {
            // The look that ended the last wait is the freshest, and a second one could catch a passing flicker.
            let set = match settled.take() {
                Some(set) => set,
                None => look(run.cluster(), &self.set).await?,
            };
            let Some(pod) = self.next(&set, &done)? else { return Ok(done.len()) };
            // Before each later pod, the wait for the one before it is the gate.
            let unrest = || restart::unrest(&set).filter(|_| done.is_empty());
            if let Some(objection) = restart::objection(&set, self.cause).or_else(unrest) {
                bail!("stopped before {}: {objection}", pod.name);
            }
            if self.cause == Cause::Partition {
                let lowered =
                    json!({ "spec": { "updateStrategy": { "rollingUpdate": { "partition": pod.index } } } });
                run.edit(&self.set, |object| {
                    *object = merged(object, &lowered);
                    Ok(())
                })
                .await?;
            } else {
                let is_safe = async || {
                    let set = look(run.cluster(), &self.set).await?;
                    restart::objection(&set, self.cause)
                        .or_else(|| restart::unrest(&set))
                        .map_or(Ok(true), |why| bail!(why))
                };
                run.evict(&name_of(&set, pod), &pod.uid, is_safe).await?;
            }
            let what = format!(
                "{} to be {}",
                pod.name,
                if set.consul().is_some() { "a healthy voter" } else { "Ready" }
            );
            run.wait(&what, RESTART, async || {
                settled.replace(Some(self.once_back(run.cluster(), pod).await?));
                anyhow::Ok(true)
            })
            .await?;
            done.push(pod.name.clone());
        }
    }

    /// From the highest ordinal, as the controller does. Consul's leader is looked up anew each time, and goes last.
    fn next<'a>(&self, set: &'a Set, done: &[String]) -> Result<Option<&'a Pod>> {
        let leader = set.consul().and_then(|consul| consul.quorum.found()?.leader.as_ref());
        let leader = leader.filter(|_| self.cause != Cause::Partition);
        let due = restart::due(set, self.cause)?.into_iter().filter(|pod| !done.contains(&pod.name));
        Ok(due.max_by_key(|pod| (Some(&pod.name) != leader, pod.index)))
    }

    async fn once_back(&self, cluster: &Cluster, old: &Pod) -> Result<Set> {
        let set = read_set(&cluster.kube, &self.set).await?;
        let pod = successor(&set, old)?;
        let has_run = pod
            .started
            .get(CONTAINER)
            .is_some_and(|started| set.age(pod.created.max(*started)) >= STABILISATION);
        ensure!(set.consul().is_none() || has_run, "Consul has only just started in {}", pod.name);
        let set = with_consul(cluster, set).await?;
        restart::unrest(&set).map_or(Ok(set), |unrest| bail!(unrest))
    }
}

async fn look(cluster: &Cluster, name: &ObjectRef) -> Result<Set> {
    with_consul(cluster, read_set(&cluster.kube, name).await?).await
}

async fn with_consul(cluster: &Cluster, mut set: Set) -> Result<Set> {
    if set.consul().is_none() {
        return Ok(set);
    }
    let found =
        installation::discover(&cluster.kube, set.name.namespace.as_deref(), |name| *name == set.name)
            .await?;
    let quorum = quorum::read(cluster, found.first().context("Consul's servers are gone")?).await;
    let reloaded = collect::read_reloads(&cluster.kube, &set).await;
    if let Program::Consul(consul) = &mut set.program {
        (consul.quorum, consul.reloaded) = (Reading::of(quorum), reloaded);
    }
    Ok(set)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::ordering::facts::Quorum;
    use crate::areas::ordering::fixture::*;

    #[test]
    fn the_leader_goes_last() {
        let objects = [
            running(&consul(&consul_spec(&[])), "Ready"),
            vec![config_map("config", &json!({ "a.hcl": "server = true" }), 600)],
        ];
        let mut set = found(&mut world(&objects.concat()).facts().sets).remove(0);
        let Program::Consul(consul) = &mut set.program else { panic!("not Consul") };
        let leader = Some("consul-server-2".to_owned());
        consul.quorum =
            Reading::Found(Quorum { is_healthy: true, failure_tolerance: 1, voters: Vec::new(), leader });
        let (restart, mut done) = (Restart { set: set.name.clone(), cause: Cause::Config }, Vec::new());
        while let Some(pod) = restart.next(&set, &done).unwrap() {
            done.push(pod.name.clone());
        }
        assert_eq!(done, ["consul-server-1", "consul-server-0", "consul-server-2"]);
    }
}
