//! Pods that have not applied their set's template or config. Both the collector and the checks use this.

use jiff::Timestamp;

use super::facts::{Consul, Pod, Set};
use super::gossip::{GossipKey, KeyState};
use super::persisted::Persisted;
use crate::inventory::installation::CONTAINER;
use crate::inventory::volumes::{Reference, Via};
use crate::model::{ObjectRef, Problem};

/// Something that a pod has read, and that has been written since.
pub struct Newer<'a> {
    pub source: &'a ObjectRef,
    pub written: Timestamp,
    pub required_action: RequiredAction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RequiredAction {
    Certificate,
    Reload,
    /// Consul has reloaded the source, but it also holds keys that a reload does not apply.
    PerhapsRestart,
    /// Consul persists every setting of this source and prefers its own copy, so only its API can change them.
    Api,
    Restart,
}

pub fn newer_sources<'a>(set: &'a Set, pod: &Pod) -> Vec<Newer<'a>> {
    if set.has_reloader || set.is_old(pod) || pod.is_terminating {
        return Vec::new();
    }
    let newer = set.template.layout.references.iter().filter_map(|reference| {
        let written = set.sources.get(&reference.source).ok()??.written?;
        let started = *pod.started.get(reference.container.as_ref()?)?;
        // The pod's creation is by the API server's clock, so a node whose clock is behind raises no alarm.
        let required_action =
            required_action(set, pod, reference).filter(|_| written > started.max(pod.created))?;
        Some(Newer { source: &reference.source, written, required_action })
    });
    newer.collect()
}

pub fn required_action(set: &Set, pod: &Pod, reference: &Reference) -> Option<RequiredAction> {
    let source = &reference.source;
    let is_pushed =
        set.generation().is_some_and(|generation| source.name == format!("{}-configs", generation.instance));
    if is_pushed || source.name == "kube-root-ca.crt" {
        return None;
    }
    if let Some(consul) = set.consul().filter(|_| is_consul_config(set, reference)) {
        let is_key = consul.config.gossip_key.as_ref().is_some_and(|key| key.source == *source);
        let is_all_persisted =
            consul.config.persisted.iter().any(|one| one.source == *source && !one.is_mixed);
        match consul.key_state.found().filter(|_| is_key) {
            // There is no keyring yet to override the key, so a restart applies it.
            Some(KeyState::NotEncrypted) => return Some(RequiredAction::Restart),
            // The write was a new gossip key, which `ordering/gossip-key-unused` reports.
            Some(KeyState::Missing | KeyState::NotPrimary) => return None,
            _ if is_all_persisted => {
                return unapplied(consul, pod, source).next().map(|_| RequiredAction::Api);
            }
            _ => {}
        }
    }
    if matches!(reference.via, Via::Env | Via::SubPath) {
        return Some(RequiredAction::Restart);
    }
    // The kubelet updates a mounted folder, and an unknown program may watch it. So only Consul is judged.
    let consul = set.consul().filter(|_| reference.via == Via::Folder)?;
    let has_reloaded = consul.reloaded.contains(&pod.name);
    match consul.config.loads.iter().find(|loaded| loaded.source == *source) {
        Some(loaded) if loaded.is_fixed || (loaded.needs_restart && !has_reloaded) => {
            Some(RequiredAction::Restart)
        }
        Some(loaded) if loaded.needs_restart => Some(RequiredAction::PerhapsRestart),
        _ if has_reloaded => None,
        Some(_) => Some(RequiredAction::Reload),
        None => consul.config.certificates.contains(source).then_some(RequiredAction::Certificate),
    }
}

/// The pods that need one of these actions.
pub fn stale_pods<'a>(set: &'a Set, needs: &[RequiredAction]) -> Result<Vec<&'a Pod>, Problem> {
    Ok(set
        .pods()?
        .iter()
        .filter(|pod| newer_sources(set, pod).iter().any(|newer| needs.contains(&newer.required_action)))
        .collect())
}

fn is_consul_config(set: &Set, reference: &Reference) -> bool {
    let mut loads = set.consul().into_iter().flat_map(|consul| &consul.config.loads);
    reference.container.as_deref() == Some(CONTAINER)
        && (reference.via == Via::Env || loads.any(|loaded| loaded.source == reference.source))
}

/// The persisted settings in this source, except those that the server is known to have applied.
pub fn unapplied(consul: &Consul, pod: &Pod, source: &ObjectRef) -> impl Iterator<Item = Persisted> {
    let sources = consul.config.persisted.iter().filter(move |one| one.source == *source);
    sources.flat_map(|one| one.settings.iter().copied()).filter(|setting| match setting {
        Persisted::GossipKey => matches!(consul.key_state.found(), None | Some(KeyState::Denied)),
        Persisted::AgentToken => !consul.token_assigned.contains(&pod.name),
        Persisted::Autopilot | Persisted::ConfigEntries | Persisted::ConnectCa => true,
    })
}

/// The old pods that the controller will not replace.
pub fn held_pods(set: &Set) -> Result<Vec<&Pod>, Problem> {
    Ok(set
        .pods()?
        .iter()
        .filter(|pod| set.is_old(pod) && !set.rolls(pod) && pod.index < set.replicas)
        .collect())
}

pub fn is_restart_due(set: &Set) -> bool {
    held_pods(set).is_ok_and(|pods| !pods.is_empty())
        || set.pods().unwrap_or_default().iter().any(|pod| !newer_sources(set, pod).is_empty())
}

/// The gossip key, if it was written after the set was created, so that the keyring may hold an older one. The pods'
/// age would not show that: the keyring outlives them.
pub fn rewritten_key(set: &Set) -> Option<&GossipKey> {
    let key = set.consul()?.config.gossip_key.as_ref().filter(|_| set.replicas > 0)?;
    let first_pod = set.pods().unwrap_or_default().iter().map(|pod| pod.created).min();
    (set.sources.get(&key.source).ok()??.written? > first_pod.unwrap_or(set.created).min(set.created))
        .then_some(key)
}
