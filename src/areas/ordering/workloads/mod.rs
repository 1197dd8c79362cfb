//! Workloads with the text of their config, before it is reduced to facts. `doctor -f` lays manifests over them.

mod read;
mod sets;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
pub use sets::{INSTANCE, ROLE, RawPod, RawSet};

use super::emqx::facts::{Emqx, Operator};
use super::emqx::faults::unmounted_boot_files;
use super::emqx::resource::EmqxResource;
use super::facts::{Facts, Set};
use crate::inventory::volumes::Contents;
use crate::model::{ObjectRef, Reading};

#[derive(Clone, Default)]
pub struct Workloads {
    pub now: Timestamp,
    /// The namespace that was read. Only `doctor -f` sets it.
    pub namespace: Option<String>,
    pub sets: Reading<Vec<RawSet>>,
    /// The pods, by the set that owns them.
    pub pods: Reading<BTreeMap<ObjectRef, Vec<RawPod>>>,
    pub emqx_resources: Reading<Vec<EmqxResource>>,
    pub unknown_api: Option<String>,
    pub operator: Option<Operator>,
    pub contents: Contents,
}

impl Workloads {
    pub fn sets(&self) -> impl Iterator<Item = &RawSet> {
        self.sets.items()
    }

    pub fn emqx_resources(&self) -> impl Iterator<Item = &EmqxResource> {
        self.emqx_resources.items()
    }

    pub fn pods_of(&self, set: &ObjectRef) -> &[RawPod] {
        self.pods.found().and_then(|pods| pods.get(set)).map(Vec::as_slice).unwrap_or_default()
    }

    pub fn add_pods(&mut self, pods: impl IntoIterator<Item = RawPod>) {
        let Reading::Found(by_owner) = &mut self.pods else { return };
        for (owner, pod) in pods.into_iter().filter_map(|pod| Some((pod.owner.clone()?, pod))) {
            by_owner.entry(owner).or_default().push(pod);
        }
    }

    /// Keeps the workloads that `wanted` accepts. An EMQX resource and its sets stay or go together.
    pub fn retain(&mut self, wanted: impl Fn(&ObjectRef) -> bool) {
        let sets = self.sets().filter(|raw| wanted(&raw.set.name));
        let mut kept: BTreeSet<ObjectRef> =
            sets.flat_map(|raw| [Some(raw.set.name.clone()), raw.resource()]).flatten().collect();
        kept.extend(self.emqx_resources().map(EmqxResource::name).filter(|name| wanted(name)));
        if let Reading::Found(sets) = &mut self.sets {
            sets.retain(|raw| {
                kept.contains(&raw.set.name) || raw.resource().is_some_and(|name| kept.contains(&name))
            });
        }
        if let Reading::Found(emqx_resources) = &mut self.emqx_resources {
            emqx_resources.retain(|resource| kept.contains(&resource.name()));
        }
    }

    /// Every ConfigMap and Secret that bears on a workload.
    pub fn sources(&self) -> BTreeSet<ObjectRef> {
        let running =
            self.sets().filter(|raw| raw.set.replicas > 0 || !self.pods_of(&raw.set.name).is_empty());
        running
            .flat_map(|raw| raw.sources(self))
            .cloned()
            .chain(self.emqx_resources().flat_map(EmqxResource::sources))
            .collect()
    }

    pub fn facts(&self) -> Facts {
        let emqx_resources: BTreeSet<ObjectRef> = self.emqx_resources().map(EmqxResource::name).collect();
        let free =
            self.sets().filter(|raw| !raw.resource().is_some_and(|name| emqx_resources.contains(&name)));
        let sets: Vec<Set> = free.map(|raw| raw.facts(self)).collect();
        Facts {
            sets: self.sets.as_ref().map(|_| sets),
            emqx_resources: self
                .emqx_resources
                .as_ref()
                .map(|all| all.iter().map(|resource| self.facts_of(resource)).collect()),
        }
    }

    fn facts_of(&self, resource: &EmqxResource) -> Emqx {
        let mut emqx = resource.facts(self);
        let unmounted: Vec<_> = emqx.sets.items().map(|set| unmounted_boot_files(&emqx, set)).collect();
        emqx.sets.items_mut().zip(unmounted).for_each(|(set, files)| set.unmounted_files = files);
        emqx
    }
}
