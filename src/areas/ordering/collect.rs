//! Reads the workloads, and asks Consul's servers only where a restart is due or their files or gossip key are newer.

use std::collections::BTreeSet;

use futures::future::{OptionFuture, join_all};

use super::facts::{Facts, Program, Set};
use super::needs::{APPLIED, CLAIMS, EMQX_RESOURCES, QUORUM_ALWAYS, QUORUM_IF_DUE, STALLS};
use super::workloads::Workloads;
use super::{applied, claims, outdated, stall};
use crate::areas::shared::{CONSUL, ConsulContext};
use crate::audit::{CollectContext, Scope};
use crate::client::kube::Kube;
use crate::consul::Session;
use crate::consul::config::gossip;
use crate::consul::quorum::{self, TokenlessFallback};
use crate::model::{Kind, ObjectRef, Problem, Reading};

/// Further stalled sets are reported by their pods' status alone.
const MAX_EXPLAINED: usize = 100;

pub async fn collect(context: CollectContext<'_>) -> Facts {
    let (kube, scope) = (&context.cluster.kube, context.scope);
    // `--subject` and the ignore file may name an EMQX resource to select its sets, so they need the resources too.
    let with_emqx = context.needs.has(EMQX_RESOURCES)
        || scope.subject.as_ref().is_some_and(|subject| subject.kind == Kind::EMQX)
        || scope.has_ignore_rules;
    let namespace = scope.namespace.as_deref();
    let mut workloads = Workloads::list(kube, namespace, with_emqx).await;
    let with_claims: Vec<_> = workloads
        .sets()
        .filter(|raw| context.needs.has(CLAIMS) && !raw.claims.templates.is_empty())
        .cloned()
        .collect();
    workloads.retain(|name| is_chosen(scope, name));
    workloads.fill(kube, BTreeSet::new()).await;
    let mut facts = workloads.facts();
    if let Reading::Found(sets) = &mut facts.sets {
        if context.needs.has(CONSUL) {
            join_all(sets.iter_mut().map(|set| ask_consul(context, &workloads, set))).await;
        }
        claims::read(kube, namespace, &with_claims, sets).await;
    }
    if context.needs.has(STALLS) {
        read_stalls(kube, &workloads, &mut facts).await;
    }
    facts
}

async fn read_stalls(kube: &Kube, workloads: &Workloads, Facts { sets, emqx_resources }: &mut Facts) {
    let of_emqx = emqx_resources.items_mut().flat_map(|emqx| emqx.sets.items_mut());
    let suspects = sets
        .items_mut()
        .chain(of_emqx)
        .filter(|set| set.name.kind == Kind::StatefulSet && stall::is_suspect(set));
    join_all(suspects.take(MAX_EXPLAINED).map(async |set| {
        if let Some(raw) = workloads.sets().find(|raw| raw.set.name == set.name) {
            set.stall = stall::read(kube, raw, set).await;
        }
    }))
    .await;
}

fn is_chosen(scope: &Scope, name: &ObjectRef) -> bool {
    scope.subject.as_ref().is_none_or(|subject| match (subject.kind, name.kind) {
        (Kind::ReplicaSet, Kind::EMQX) => subject.name.starts_with(&name.name),
        (_, Kind::EMQX) => subject.matches(name),
        (Kind::EMQX | Kind::ReplicaSet, _) => false,
        _ => scope.may_concern(name),
    })
}

async fn ask_consul(context: CollectContext<'_>, workloads: &Workloads, set: &mut Set) {
    let (round, needs) = (context.consul(), context.needs);
    let needs_quorum =
        |set: &Set| needs.has(QUORUM_ALWAYS) || (needs.has(QUORUM_IF_DUE) && outdated::is_restart_due(set));
    let needs_applied = needs.has(APPLIED) && outdated::has_newer_sources(set);
    if set.consul().is_none()
        || !(needs_applied || needs_quorum(set) || outdated::rewritten_key(set).is_some())
    {
        return;
    }
    let session = async {
        let installation =
            round.installations.known()?.into_iter().flatten().find(|one| one.stateful_set() == set.name);
        let installation = installation
            .ok_or_else(|| Problem::new("the servers changed during the audit", "run this again"))?;
        Ok::<_, Problem>(round.session(installation).await)
    };
    let session = session.await;
    read_key_state(&session, set).await;
    if needs_applied {
        applied::read(&round.cluster.kube, &session, workloads, set).await;
    }
    // What the servers have applied decides whether a restart is due.
    if needs_quorum(set)
        && let Program::Consul(consul) = &mut set.program
    {
        consul.quorum = Reading::of(
            async { quorum::read(&session?, TokenlessFallback::WhileAclsAreTurnedOn).await }.await,
        );
    }
}

pub async fn read_key_state(session: &Result<Session<'_>, Problem>, set: &mut Set) {
    let read = async |key| gossip::read_state(session.as_ref().map_err(Problem::clone)?, key).await;
    let state = OptionFuture::from(outdated::rewritten_key(set).map(read)).await;
    if let Program::Consul(consul) = &mut set.program {
        consul.key_state = state.map(Reading::of).unwrap_or_default();
    }
}
