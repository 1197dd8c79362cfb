//! Reads the workloads, and asks Consul's servers only where a restart is due or their gossip key may have changed.

use futures::future::{OptionFuture, join_all};
use std::collections::BTreeSet;

use super::facts::{Facts, Program, Set};
use super::needs::{EMQX_RESOURCES, QUORUM_ALWAYS, QUORUM_IF_DUE};
use super::quorum::{self, TokenlessFallback};
use super::workloads::Workloads;
use super::{gossip, outdated};
use crate::audit::{CONSUL, CollectContext, Scope};
use crate::client::kube::{Kube, LogPart};
use crate::inventory::installation::{CONTAINER, Session};
use crate::model::{Kind, ObjectRef, Problem, Reading};

const MAX_LINES: usize = 2_000;

pub async fn collect(context: CollectContext<'_>) -> Facts {
    let (kube, scope) = (&context.inventory.cluster.kube, context.scope);
    // `--subject` and the ignore file may name an EMQX resource to select its sets, so they need the resources too.
    let with_emqx = context.needs.has(EMQX_RESOURCES)
        || scope.subject.as_ref().is_some_and(|subject| subject.kind == Kind::EMQX)
        || scope.has_ignore_rules;
    let namespace = scope.namespace.as_deref();
    let mut workloads = Workloads::list(kube, namespace, with_emqx).await;
    workloads.retain(|name| is_chosen(scope, name));
    workloads.fill(kube, BTreeSet::new()).await;
    let mut facts = workloads.facts();
    if let Reading::Found(sets) = &mut facts.sets
        && context.needs.has(CONSUL)
    {
        join_all(sets.iter_mut().map(|set| ask_consul(context, set))).await;
    }
    facts
}

fn is_chosen(scope: &Scope, name: &ObjectRef) -> bool {
    scope.subject.as_ref().is_none_or(|subject| match (subject.kind, name.kind) {
        (Kind::ReplicaSet, Kind::EMQX) => subject.name.starts_with(&name.name),
        (_, Kind::EMQX) => subject.matches(name),
        (Kind::EMQX | Kind::ReplicaSet, _) => false,
        _ => scope.may_concern(name),
    })
}

async fn ask_consul(context: CollectContext<'_>, set: &mut Set) {
    let needs_quorum = context.needs.has(QUORUM_ALWAYS)
        || (context.needs.has(QUORUM_IF_DUE) && outdated::is_restart_due(set));
    if set.consul().is_none() || !(needs_quorum || outdated::rewritten_key(set).is_some()) {
        return;
    }
    let session = async {
        let installation = context
            .inventory
            .installations
            .known()?
            .into_iter()
            .flatten()
            .find(|one| one.stateful_set() == set.name);
        let installation = installation
            .ok_or_else(|| Problem::new("the servers changed during the audit", "run this again"))?;
        Ok::<_, Problem>(context.inventory.session(installation).await)
    };
    let session = session.await;
    let session = || session.as_ref().map_err(Problem::clone);
    let quorum = needs_quorum
        .then_some(async { quorum::read(session()?, TokenlessFallback::WhileAclsAreTurnedOn).await });
    let (quorum, ()) = tokio::join!(
        OptionFuture::from(quorum),
        read_applied(&context.inventory.cluster.kube, session(), set)
    );
    if let (Program::Consul(consul), Some(quorum)) = (&mut set.program, quorum) {
        consul.quorum = Reading::of(quorum);
    }
}

/// Finds out which changes the running servers have taken in: by a reload, a token's assignment, or the keyring.
pub async fn read_applied(kube: &Kube, session: Result<&Session<'_>, Problem>, set: &mut Set) {
    let key_state = outdated::rewritten_key(set).map(async |key| gossip::read_state(session?, key).await);
    let (key_state, logs) = tokio::join!(OptionFuture::from(key_state), read_logs(kube, set));
    let Program::Consul(consul) = &mut set.program else { return };
    let pods = |shows: fn(&str) -> bool| {
        logs.iter().filter(|(_, log)| shows(log)).map(|(pod, _)| pod.clone()).collect()
    };
    consul.reloaded =
        pods(|log| log.contains("Reloading configuration") && !log.contains("Reload config failed"));
    consul.token_assigned = pods(|log| log.contains("Updated agent's ACL token"));
    consul.key_state = key_state.map(Reading::of).unwrap_or_default();
}

/// Each server's log since its config was written. Logs that cannot be read are left out.
async fn read_logs(kube: &Kube, set: &Set) -> Vec<(String, String)> {
    let reads = set.pods().unwrap_or_default().iter().map(async |pod| {
        let written = outdated::newer_sources(set, pod).into_iter().map(|newer| newer.written).max()?;
        let part = LogPart::Recent {
            window: set.age(written) + std::time::Duration::from_secs(1),
            lines: MAX_LINES,
        };
        let name = ObjectRef { kind: Kind::Pod, name: pod.name.clone(), ..set.name.clone() };
        Some((pod.name.clone(), kube.log(&name, CONTAINER, part).await.ok()?))
    });
    join_all(reads).await.into_iter().flatten().collect()
}
