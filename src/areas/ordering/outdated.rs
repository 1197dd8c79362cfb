//! Pods that have not applied their set's template or config. Both the collector and the checks use this.

use jiff::Timestamp;

use super::applied::Comparison;
use super::config::compare::Difference;
use super::config::keys::AppliedBy;
use super::facts::{ConsulState, Loaded, Program, Set, SetPod};
use super::persisted::Persisted;
use crate::consul::CONTAINER;
use crate::consul::config::gossip::{GossipKey, KeyState};
use crate::inventory::volumes::{ROOT_CA, Reference, Via};
use crate::model::{Kind, ObjectRef, Problem, Reading};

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
    /// The source holds keys that only a restart applies, and nothing shows whether one of them has changed.
    PerhapsRestart,
    /// Consul persists every setting of this source and prefers its own copy, so only its API can change them.
    Api,
    Restart,
}

/// The references of this pod that were written after their container started, with the time of that write.
pub fn rewritten<'a>(set: &'a Set, pod: &SetPod) -> Vec<(&'a Reference, Timestamp)> {
    if set.has_reloader || set.is_old(pod) || pod.is_terminating {
        return Vec::new();
    }
    let rewritten = set.template.layout.references.iter().filter_map(|reference| {
        let written = set.sources.written(&reference.source)?;
        let started = *pod.started.get(reference.container.as_ref()?)?;
        // The pod's creation is by the API server's clock, so a node whose clock is behind raises no alarm.
        (written > started.max(pod.created)).then_some((reference, written))
    });
    rewritten.collect()
}

/// The rewritten sources that the pod is not known to have applied.
pub fn newer_sources<'a>(set: &'a Set, pod: &SetPod) -> Vec<Newer<'a>> {
    let newer = rewritten(set, pod).into_iter().filter_map(|(reference, written)| {
        Some(Newer {
            source: &reference.source,
            written,
            required_action: required_action(set, pod, reference)?,
        })
    });
    newer.collect()
}

/// Whether this is a mounted ConfigMap that the kubelet updates, and that an unknown program may or may not read again.
pub fn is_left_to_the_program(set: &Set, reference: &Reference) -> bool {
    let is_config = reference.via == Via::Folder
        && reference.source.kind == Kind::ConfigMap
        && reference.source.name != ROOT_CA;
    is_config
        && matches!(set.program, Program::Other)
        && !set.has_checksum
        && !set.has_reloader
        && set.operator.is_none()
}

pub fn has_newer_sources(set: &Set) -> bool {
    set.pods.items().any(|pod| !newer_sources(set, pod).is_empty())
}

pub fn required_action(set: &Set, pod: &SetPod, reference: &Reference) -> Option<RequiredAction> {
    let source = &reference.source;
    let is_pushed =
        set.generation().is_some_and(|generation| source.name == format!("{}-configs", generation.instance));
    if is_pushed || source.name == ROOT_CA {
        return None;
    }
    if let Some(consul) = set.consul().filter(|_| is_consul_config(set, reference)) {
        let is_key = consul.config.gossip_key.as_ref().is_some_and(|key| key.source == *source);
        let is_all_persisted =
            consul.config.persisted.iter().any(|one| one.source == *source && !one.is_mixed);
        match consul.key_state.found().filter(|_| is_key) {
            // There is no keyring yet to override the key, so a restart applies it.
            Some(KeyState::NotEncrypted) => return Some(RequiredAction::Restart),
            // The write was a new gossip key, which `consul/gossip-key-mismatch` reports.
            Some(KeyState::Missing | KeyState::NotPrimary) => return None,
            _ if is_all_persisted => {
                return unapplied(consul, pod, source).next().map(|_| RequiredAction::Api);
            }
            _ => {}
        }
    }
    // The kubelet updates a mounted folder, and an unknown program may watch it. So only Consul's are judged.
    let when_fixed = matches!(reference.via, Via::Env | Via::SubPath).then_some(RequiredAction::Restart);
    let is_file = matches!(reference.via, Via::Folder | Via::SubPath);
    let Some(consul) = set.consul().filter(|_| is_file && reference.container.as_deref() == Some(CONTAINER))
    else {
        return when_fixed;
    };
    let (loaded, has_certificate) =
        (consul.config.loaded(source), consul.config.certificates.contains(source));
    if loaded.is_none() && !has_certificate {
        return when_fixed;
    }
    let has_reloaded = when_fixed.is_none() && consul.reloaded.contains(&pod.name);
    let is_served = consul.serves_current_certificate(pod).filter(|_| consul.config.is_served(source));
    let for_certificate = (has_certificate && !is_served.unwrap_or(has_reloaded))
        .then(|| when_fixed.unwrap_or(RequiredAction::Certificate));
    let for_config = loaded.and_then(|loaded| match comparison(consul, pod) {
        Some(comparison) => action_by_report(consul, pod, loaded, comparison),
        None => action_by_time(loaded, has_reloaded),
    });
    for_config.max(for_certificate)
}

pub fn comparison<'a>(consul: &'a ConsulState, pod: &SetPod) -> Option<&'a Comparison> {
    consul.applied.get(&pod.name)?.config.found()
}

/// The differences in this source's settings, and in settings that were removed from some source.
pub fn differences<'a>(
    comparison: &'a Comparison,
    source: &ObjectRef,
) -> impl Iterator<Item = &'a Difference> {
    comparison.differences.iter().filter(move |one| one.source.as_ref().is_none_or(|own| own == source))
}

fn action_by_report(
    consul: &ConsulState,
    pod: &SetPod,
    loaded: &Loaded,
    comparison: &Comparison,
) -> Option<RequiredAction> {
    let of_difference = |difference: &Difference| match (difference.applied_by, difference.is_certain) {
        (AppliedBy::Api, true) => Some(RequiredAction::Api),
        (AppliedBy::Restart | AppliedBy::Reload, _) if loaded.is_fixed => Some(RequiredAction::Restart),
        (AppliedBy::Restart, true) => Some(RequiredAction::Restart),
        (AppliedBy::Restart, false) => Some(RequiredAction::PerhapsRestart),
        (AppliedBy::Reload, true) => Some(RequiredAction::Reload),
        // Nothing would ever clear a finding, so these get a note.
        (AppliedBy::Reload | AppliedBy::Api, false) => None,
    };
    let has_token = unapplied(consul, pod, &loaded.source).any(|setting| setting == Persisted::AgentToken);
    let actions = differences(comparison, &loaded.source).filter_map(of_difference);
    actions.chain(has_token.then_some(RequiredAction::Api)).max()
}

/// For a server that could not be asked.
fn action_by_time(loaded: &Loaded, has_reloaded: bool) -> Option<RequiredAction> {
    match (loaded.needs_restart, has_reloaded) {
        _ if loaded.is_fixed => Some(RequiredAction::Restart),
        (true, false) => Some(RequiredAction::Restart),
        (true, true) => Some(RequiredAction::PerhapsRestart),
        (false, false) => Some(RequiredAction::Reload),
        (false, true) => None,
    }
}

/// Whether the pod needs this action by what it serves or reports, and not only by the time of a write.
pub fn is_seen(set: &Set, pod: &SetPod, action: RequiredAction) -> bool {
    let Some(consul) = set.consul() else { return false };
    newer_sources(set, pod).iter().filter(|newer| newer.required_action == action).all(|newer| {
        if action == RequiredAction::Certificate {
            consul.config.is_served(newer.source) && consul.serves_current_certificate(pod).is_some()
        } else {
            comparison(consul, pod)
                .is_some_and(|all| differences(all, newer.source).any(|one| one.is_certain))
        }
    })
}

/// The pods that need one of these actions.
pub fn stale_pods<'a>(set: &'a Set, needs: &[RequiredAction]) -> Result<Vec<&'a SetPod>, Problem> {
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
pub fn unapplied(consul: &ConsulState, pod: &SetPod, source: &ObjectRef) -> impl Iterator<Item = Persisted> {
    let sources = consul.config.persisted.iter().filter(move |one| one.source == *source);
    sources.flat_map(|one| one.settings.iter().copied()).filter(|setting| match setting {
        Persisted::GossipKey => matches!(consul.key_state.found(), None | Some(KeyState::Denied)),
        Persisted::AgentToken => !consul.token_assigned.contains(&pod.name),
        Persisted::Autopilot | Persisted::ConfigEntries | Persisted::ConnectCa => true,
    })
}

/// The old pods that the controller will not replace.
pub fn held_pods(set: &Set) -> Result<Vec<&SetPod>, Problem> {
    Ok(set
        .pods()?
        .iter()
        .filter(|pod| set.is_old(pod) && !set.rolls(pod) && pod.index < set.replicas)
        .collect())
}

/// Whether the new certificate takes a restart: the config needs one anyway, or nothing would show that a reload has
/// worked, since the API does not serve that certificate.
pub fn certificate_needs_restart(set: &Set) -> bool {
    let is_never_seen = |pod: &&SetPod| {
        let served = set.applied(pod).map(|applied| &applied.certificate);
        !is_seen(set, pod, RequiredAction::Certificate) && !matches!(served, Some(Reading::Unreadable(_)))
    };
    let pods = stale_pods(set, &[RequiredAction::Certificate]).unwrap_or_default();
    !pods.is_empty() && (needs_restart(set) || pods.iter().any(is_never_seen))
}

pub fn needs_restart(set: &Set) -> bool {
    stale_pods(set, &[RequiredAction::Restart]).is_ok_and(|pods| !pods.is_empty())
}

/// Whether some finding would offer a restart.
pub fn is_restart_due(set: &Set) -> bool {
    let stale = stale_pods(set, &[RequiredAction::Restart, RequiredAction::PerhapsRestart]);
    [stale, held_pods(set)].iter().flatten().any(|pods| !pods.is_empty()) || certificate_needs_restart(set)
}

/// The gossip key, if it was written after the set was created, so that the keyring may hold an older one. The pods'
/// age would not show that: the keyring outlives them.
pub fn rewritten_key(set: &Set) -> Option<&GossipKey> {
    let key = set.consul()?.config.gossip_key.as_ref().filter(|_| set.replicas > 0)?;
    let created = set.pods.items().map(|pod| pod.created).fold(set.created, Timestamp::min);
    (set.sources.written(&key.source)? > created).then_some(key)
}
