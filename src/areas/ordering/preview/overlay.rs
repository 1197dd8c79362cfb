//! Parsed manifests, and the cluster as it would be just after they were applied.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use super::hooks::Hooks;
use crate::areas::ordering::emqx::resource::{ACCEPTED, EmqxResource};
use crate::areas::ordering::workloads::{RawSet, Workloads};
use crate::documents::Manifest;
use crate::inventory::volumes::Content;
use crate::model::{ObjectRef, Reading, serves};

pub struct Apply {
    objects: BTreeMap<ObjectRef, (Object, Rc<Manifest>)>,
    pub(super) hooks: Rc<Hooks>,
}

pub(super) enum Object {
    Source(Content),
    Set(Box<RawSet>),
    EmqxResource(Box<EmqxResource>),
}

impl Apply {
    pub(super) fn new(hooks: Rc<Hooks>) -> Self {
        Self { objects: BTreeMap::new(), hooks }
    }

    pub(super) fn insert(&mut self, name: ObjectRef, object: Object, manifest: &Rc<Manifest>) {
        self.objects.insert(name, (object, Rc::clone(manifest)));
    }

    pub fn names(&self) -> impl Iterator<Item = &ObjectRef> {
        self.objects.keys()
    }

    pub(super) fn manifest(&self, name: &ObjectRef) -> Option<&Manifest> {
        self.objects.get(name).map(|(_, manifest)| manifest.as_ref())
    }

    /// The ConfigMaps and Secrets that it holds or uses.
    pub(super) fn sources(&self) -> BTreeSet<ObjectRef> {
        let of = |(name, (object, _)): (&ObjectRef, &(Object, Rc<Manifest>))| match object {
            Object::Source(_) => vec![name.clone()],
            Object::Set(raw) => raw.spec.layout.sources().cloned().collect(),
            Object::EmqxResource(resource) => resource.sources(),
        };
        self.objects.iter().flat_map(of).collect()
    }

    /// The workloads that it defines, or whose ConfigMaps and Secrets it defines.
    pub(super) fn touched_in(&self, workloads: &Workloads) -> BTreeSet<ObjectRef> {
        let is_applied = |name: &ObjectRef| self.objects.contains_key(name);
        let sets = workloads
            .sets()
            .filter(|raw| raw.sources(workloads).any(is_applied))
            .map(|raw| raw.set.name.clone());
        let emqx_resources = workloads
            .emqx_resources()
            .filter(|resource| resource.sources().iter().any(is_applied))
            .map(EmqxResource::name);
        self.names().cloned().chain(sets).chain(emqx_resources).collect()
    }

    /// A cluster that has fully rolled out these manifests. Sources that neither they nor `next` define are assumed
    /// to exist.
    pub(super) fn as_running(&self, next: &Self) -> Workloads {
        let mut workloads = Workloads { pods: Reading::Found(BTreeMap::new()), ..Workloads::default() };
        for name in self.sources().into_iter().chain(next.sources()) {
            let elsewhere = Reading::Found(Content::assumed(None));
            workloads.contents.insert(
                name.clone(),
                if next.objects.contains_key(&name) { Reading::Absent } else { elsewhere },
            );
        }
        let (mut sets, mut emqx_resources) = (Vec::new(), Vec::new());
        for (name, (object, _)) in &self.objects {
            match object {
                Object::Source(content) => {
                    drop(workloads.contents.insert(name.clone(), Reading::Found(filled(content))));
                }
                Object::Set(raw) => sets.push(at_revision(raw, Some("base".to_owned()))),
                Object::EmqxResource(resource) => {
                    let mut resource = EmqxResource::clone(resource);
                    resource.metadata.annotations =
                        Some([(ACCEPTED.to_owned(), resource.wanted().to_owned())].into());
                    sets.extend(resource.wanted_sets().into_iter().map(|(raw, _)| raw));
                    emqx_resources.push(resource);
                }
            }
        }
        workloads.add_pods(sets.iter().flat_map(RawSet::ideal_pods));
        Workloads { sets: Reading::Found(sets), emqx_resources: Reading::Found(emqx_resources), ..workloads }
    }

    /// The pods are still the old ones. With `prunes`, what the manifests no longer hold is deleted.
    pub(super) fn laid_over<'a>(
        &self,
        before: &Workloads,
        present: impl Fn(&ObjectRef) -> Option<&'a Value>,
        prunes: bool,
    ) -> Workloads {
        let mut workloads = Workloads { now: before.now + Duration::from_secs(1), ..before.clone() };
        if prunes {
            workloads.retain(|name| self.objects.contains_key(name));
            for (_, content) in workloads
                .contents
                .iter_mut()
                .filter(|(name, _)| present(name).is_some() && !self.objects.contains_key(name))
            {
                *content = Reading::Absent;
            }
        }
        if workloads.emqx_resources.is_absent() {
            workloads.emqx_resources = Reading::Found(Vec::new());
        }
        let old_sets: BTreeMap<&ObjectRef, &RawSet> = before.sets().map(|raw| (&raw.set.name, raw)).collect();
        if let Reading::Found(sets) = &mut workloads.sets {
            sets.retain(|old| !self.objects.contains_key(&old.set.name));
        }
        let is_here = |name: &ObjectRef| before.namespace.is_none() || before.namespace == name.namespace;
        for (name, (object, manifest)) in self.objects.iter().filter(|(name, _)| is_here(name)) {
            match (object, &mut workloads.sets, &mut workloads.emqx_resources) {
                (Object::Source(content), ..) => {
                    let old = before.contents.get(name).and_then(Reading::found);
                    // An empty object is normally a placeholder. If the base gave it data, it is being emptied on
                    // purpose.
                    let is_emptied = prunes && !content.is_assumed && old.is_some_and(|old| !old.is_assumed);
                    let new = if is_emptied { content.clone() } else { filled(content) };
                    let is_kept = |old: &Content| match &new.listed_keys {
                        Some(_) => old.keys() == new.listed_keys,
                        None => {
                            (new.is_assumed && old.listed_keys.is_none())
                                || (!new.is_assumed && old.texts == new.texts)
                        }
                    };
                    if !old.is_some_and(is_kept) {
                        workloads.contents.insert(
                            name.clone(),
                            Reading::Found(Content { written: Some(workloads.now), ..new }),
                        );
                    }
                }
                (Object::Set(new), Reading::Found(sets), _) => {
                    let old = old_sets.get(name).copied();
                    let is_same = |old: &&RawSet| {
                        old.spec.layout == new.spec.layout && has_template(present(name), manifest, prunes)
                    };
                    let revision = old
                        .filter(is_same)
                        .map_or(Some("applied".to_owned()), |old| old.set.revision.clone());
                    sets.push(at_revision(new, revision));
                }
                (Object::EmqxResource(new), _, Reading::Found(emqx_resources)) => {
                    let old = emqx_resources.extract_if(.., |old| old.name() == *name).next();
                    emqx_resources.push(old.map_or_else(|| new.as_new(), |old| old.with_spec_of(new)));
                }
                _ => {}
            }
        }
        workloads
    }
}

/// The fields of a live EMQX resource that a manifest must not change or set.
pub(super) fn fixed_parts(resource: &EmqxResource) -> Value {
    json!({ "metadata": { "annotations": { ACCEPTED: resource.annotation(ACCEPTED) } }, "spec": { "bootstrapConfig": resource.bootstrap_config() } })
}

/// An object with no data is assumed to be a placeholder that a controller fills.
fn filled(content: &Content) -> Content {
    Content { is_assumed: content.texts.is_empty(), written: None, ..content.clone() }
}

fn at_revision(raw: &RawSet, revision: Option<String>) -> RawSet {
    let mut raw = raw.clone();
    raw.set.revision = revision;
    raw
}

/// Whether the manifest leaves the template as it is. A live template also has the server's defaults, so it need only
/// contain the manifest's.
fn has_template(present: Option<&Value>, manifest: &Manifest, is_rendered: bool) -> bool {
    let object = manifest.object();
    let [old, new] = [present, Some(&object)].map(|object| object?.pointer("/spec/template"));
    old.zip(new).is_some_and(|(old, new)| if is_rendered { old == new } else { serves(old, new) })
}
