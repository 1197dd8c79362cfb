//! The changes that no restart applies.

use std::collections::BTreeSet;

use crate::areas::ordering::facts::Set;
use crate::areas::ordering::outdated::{newer_sources, required_action, unapplied};
use crate::areas::ordering::persisted::Persisted;
use crate::audit::Remedy;
use crate::inventory::volumes::Reference;
use crate::model::{Problem, consul_command_in};

/// The persisted settings that may have changed since the servers started.
pub fn newer_persisted(set: &Set) -> BTreeSet<Persisted> {
    let Some(consul) = set.consul() else { return BTreeSet::new() };
    let of_pod =
        |pod| newer_sources(set, pod).into_iter().flat_map(move |newer| unapplied(consul, pod, newer.source));
    set.pods.items().flat_map(of_pod).collect()
}

pub fn instead_of_restart(set: &Set, settings: &BTreeSet<Persisted>) -> Remedy {
    let commands =
        settings.iter().filter_map(|setting| Some(consul_command_in(&set.name, setting.show_arguments()?)));
    let remedy = Remedy::manual("make the change through Consul's API, since a restart would not apply it");
    commands.fold(remedy.steps(settings.iter().map(|setting| setting.instead())), Remedy::command)
}

/// The errors of the sources that could not be read, and so may be newer than the pods.
pub fn unread_sources(set: &Set) -> Result<Vec<Problem>, Problem> {
    let pods = set.pods()?;
    let must_be_applied =
        |reference: &&Reference| pods.iter().any(|pod| required_action(set, pod, reference).is_some());
    let watched = set.template.layout.references.iter().filter(must_be_applied);
    Ok(watched.filter_map(|reference| set.sources.get(&reference.source).err()).collect())
}
