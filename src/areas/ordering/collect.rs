//! Reads the workloads, and asks Consul's servers only where a restart is due.

use futures::future::join_all;
use std::collections::BTreeSet;

use super::emqx::checks::EMQX_CHECKS;
use super::facts::{Facts, Program, Set};
use super::world::World;
use super::{checks, quorum};
use crate::audit::{Selection, Survey};
use crate::client::kube::{Kind, Kube, LogPart, ObjectRef};
use crate::client::{Problem, Reading};
use crate::installation::{CONTAINER, Installation};

const MOST_LINES: usize = 2_000;

pub async fn collect(
    survey: Survey<'_>,
    namespace: Option<&str>,
    installations: &Reading<Vec<Installation>>,
) -> Facts {
    let (kube, selection) = (&survey.cluster.kube, survey.selection);
    // For `--subject` and the ignore file, an EMQX resource stands for its sets, whatever the code.
    let with_emqx = EMQX_CHECKS.iter().any(|check| selection.wants_any(check.codes))
        || selection.subject.as_ref().is_some_and(|subject| subject.kind == Kind::EMQX)
        || !selection.ignored.is_empty();
    let mut world = World::list(kube, namespace, with_emqx).await;
    world.retain(|name| is_chosen(selection, name));
    world.fill(kube, BTreeSet::new()).await;
    let mut facts = world.facts();
    if let Reading::Found(sets) = &mut facts.sets
        && super::needs_consul(selection)
    {
        join_all(sets.iter_mut().map(|set| ask_consul(survey, set, installations))).await;
    }
    facts
}

fn is_chosen(selection: &Selection, name: &ObjectRef) -> bool {
    selection.subject.as_ref().is_none_or(|subject| match (subject.kind, name.kind) {
        (Kind::ReplicaSet, Kind::EMQX) => subject.name.starts_with(&name.name),
        (_, Kind::EMQX) => subject.matches(name),
        _ => selection.may_concern(name),
    })
}

async fn ask_consul(survey: Survey<'_>, set: &mut Set, installations: &Reading<Vec<Installation>>) {
    if set.consul().is_none() || !(checks::is_restart_due(set) || survey.selection.names(&checks::QUORUM)) {
        return;
    }
    let quorum = async {
        let installation =
            installations.known()?.into_iter().flatten().find(|one| one.stateful_set() == set.name);
        let installation = installation
            .ok_or_else(|| Problem::new("the servers changed during the audit", "run this again"))?;
        quorum::read(survey.cluster, installation).await
    };
    let (quorum, reloaded) = tokio::join!(quorum, read_reloads(&survey.cluster.kube, set));
    if let Program::Consul(consul) = &mut set.program {
        (consul.quorum, consul.reloaded) = (Reading::of(quorum), reloaded);
    }
}

/// The servers that have reloaded since their config was written. A log that cannot be read shows no reload.
pub async fn read_reloads(kube: &Kube, set: &Set) -> Vec<String> {
    let mut looks = Vec::new();
    for pod in set.pods().unwrap_or_default() {
        let Some(written) = checks::newer_sources(set, pod).into_iter().map(|newer| newer.written).max()
        else {
            continue;
        };
        let part = LogPart::Recent {
            window: set.age(written) + std::time::Duration::from_secs(1),
            lines: MOST_LINES,
        };
        looks.push(async move {
            let name = ObjectRef { kind: Kind::Pod, name: pod.name.clone(), ..set.name.clone() };
            let log = kube.log(&name, CONTAINER, part).await.ok()?;
            (log.contains("Reloading configuration") && !log.contains("Reload config failed"))
                .then_some(name.name)
        });
    }
    join_all(looks).await.into_iter().flatten().collect()
}
