//! The objects of some manifests, by name. A workload is parsed only when it is judged.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::hooks::Hooks;
use super::makers;
use super::overlay::{Apply, Object};
use crate::documents::Manifest;
use crate::inventory::volumes::Content;
use crate::model::{Kind, ObjectRef, Problem};

const JUDGED: [Kind; 4] = [Kind::ConfigMap, Kind::EMQX, Kind::Secret, Kind::StatefulSet];

/// Of two objects with one name, the later one counts, as it would for kubectl.
#[derive(Default)]
pub struct Objects {
    /// Each object's manifest, and its content unless it is a workload.
    entries: BTreeMap<ObjectRef, (Rc<Manifest>, Option<Content>)>,
    pub(super) hooks: Rc<Hooks>,
}

impl Objects {
    /// An object with no namespace gets `namespace`.
    pub fn of(manifests: &[Rc<Manifest>], namespace: &str) -> Result<Self, Problem> {
        let (mut entries, mut hooks) = (BTreeMap::new(), Hooks::default());
        for manifest in manifests {
            let namespace = manifest.namespace.as_deref().unwrap_or(namespace);
            let Some(kind) = JUDGED.into_iter().find(|kind| manifest.is(*kind)) else {
                if let Some((name, content)) = makers::secret_made_by(manifest) {
                    entries
                        .entry(Kind::Secret.named(namespace, &name))
                        .or_insert((Rc::clone(manifest), Some(content)));
                }
                hooks.add(namespace, manifest);
                continue;
            };
            let content = match kind {
                Kind::ConfigMap => Some(manifest.typed::<ConfigMap>(namespace)?.into()),
                Kind::Secret => Some(manifest.typed::<Secret>(namespace)?.into()),
                _ => None,
            };
            let nameless = || {
                Problem::new(format!("{}: the object has no name", manifest.locate(&[])), "add metadata.name")
            };
            entries.insert(
                kind.named(namespace, manifest.name.as_ref().ok_or_else(nameless)?),
                (Rc::clone(manifest), content),
            );
        }
        Ok(Self { entries, hooks: Rc::new(hooks) })
    }

    pub fn names(&self) -> impl Iterator<Item = &ObjectRef> {
        self.entries.keys()
    }

    pub fn workloads(&self) -> impl Iterator<Item = &ObjectRef> {
        self.entries.iter().filter(|(_, (_, content))| content.is_none()).map(|(name, _)| name)
    }

    pub fn whole(&self) -> Result<Apply, Problem> {
        let mut apply = self.part(self.names())?;
        self.add_sources(&mut apply, &BTreeSet::new());
        Ok(apply)
    }

    /// An apply of only the named objects. A name that the manifests lack is left out.
    pub fn part<'a>(&self, names: impl IntoIterator<Item = &'a ObjectRef>) -> Result<Apply, Problem> {
        let mut apply = Apply::new(Rc::clone(&self.hooks));
        for (name, (manifest, content)) in
            names.into_iter().filter_map(|name| self.entries.get_key_value(name))
        {
            let namespace = name.namespace.as_deref().unwrap_or_default();
            let object = match content {
                Some(content) => Object::Source(content.clone()),
                None if name.kind == Kind::EMQX => Object::EmqxResource(manifest.typed(namespace)?),
                None => Object::Set(manifest.typed(namespace)?),
            };
            apply.insert(name.clone(), object, manifest);
        }
        Ok(apply)
    }

    /// Adds the ConfigMaps and Secrets that `apply` uses, and `further` ones, if these manifests hold or make them.
    pub fn add_sources(&self, apply: &mut Apply, further: &BTreeSet<ObjectRef>) {
        for name in apply.sources().union(further) {
            match (self.entries.get(name), self.hooks.maker_of(name)) {
                (Some((manifest, Some(content))), _) => {
                    apply.insert(name.clone(), Object::Source(content.clone()), manifest);
                }
                (None, Some(hook)) => {
                    apply.insert(name.clone(), Object::Source(Content::assumed(None)), hook);
                }
                _ => {}
            }
        }
    }
}
