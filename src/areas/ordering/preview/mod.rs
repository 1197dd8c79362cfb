//! `doctor -f`: what applying some manifests would break, and the order that would not.

mod checks;
mod fields;
mod overlay;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub use checks::CHECKS;
use futures::future::join_all;
pub use overlay::Apply;
use serde_json::Value;

use super::checks::stuck;
use super::emqx::checks::unfinished;
use super::emqx::facts::Emqx;
use super::facts::{Facts, Set};
use super::world::World;
use crate::audit::{Area, Sheet};
use crate::client::Reading;
use crate::client::kube::{Kind, Kube, ObjectRef};
use crate::manifests::{Location, Manifest};
use crate::volumes::{Layout, Sources};

/// One workload, before and after the apply.
pub struct Change {
    name: ObjectRef,
    before: Option<Workload>,
    after: Workload,
    /// As it would be with its new template and its old ConfigMaps.
    template_alone: Option<Workload>,
    /// The manifests that bear on it.
    apply: Rc<Apply>,
    /// The whole object as it is now.
    present: Option<Value>,
    /// `before` is another render, not a cluster, and its faults are not this change's.
    is_offline: bool,
}

enum Workload {
    Set(Box<Set>),
    Emqx(Box<Emqx>),
}

/// What the manifests are laid over.
pub struct Ground {
    world: World,
    objects: BTreeMap<ObjectRef, Value>,
    is_offline: bool,
}

impl Ground {
    /// The workloads that the manifests hold or feed, one for each namespace.
    pub async fn read(kube: &Kube, apply: &Apply) -> Vec<Self> {
        let namespaces: BTreeSet<Option<&str>> =
            apply.names().map(|name| name.namespace.as_deref()).collect();
        join_all(namespaces.into_iter().map(|namespace| Self::read_namespace(kube, apply, namespace))).await
    }

    /// A cluster that runs just what these manifests say.
    pub fn rendered(base: &Apply, apply: &Apply) -> Self {
        let objects =
            base.names().filter_map(|name| Some((name.clone(), base.manifest(name)?.object.clone())));
        Self { world: base.as_running(apply), objects: objects.collect(), is_offline: true }
    }

    async fn read_namespace(kube: &Kube, apply: &Apply, namespace: Option<&str>) -> Self {
        let is_here = |name: &&ObjectRef| name.namespace.as_deref() == namespace;
        let mut world = World::list(kube, namespace, true).await;
        let touched = apply.touched_in(&world);
        world.retain(|name| touched.contains(name));
        let sets = apply.names().filter(is_here).filter(|name| name.kind == Kind::StatefulSet);
        let objects = join_all(sets.map(async |name| Some((name.clone(), kube.get(name).await.ok()??))));
        let further = apply.sources().iter().filter(is_here).cloned().collect();
        let ((), objects) = tokio::join!(world.fill(kube, further), objects);
        let objects = objects.into_iter().flatten().collect();
        Self { world: World { namespace: namespace.map(str::to_owned), ..world }, objects, is_offline: false }
    }
}

pub fn judge(ground: &Ground, apply: &Rc<Apply>, sheet: &mut Sheet<'_>) {
    sheet.enter(Area::Ordering, None);
    let before = ground.world.facts();
    for problem in [before.sets.known().err(), before.brokers.known().err()].into_iter().flatten() {
        sheet.unchecked(None, problem);
    }
    let present = |name: &ObjectRef| ground.objects.get(name);
    let world = apply.laid_over(&ground.world, present, ground.is_offline);
    let mut contents = world.contents.clone();
    contents
        .extend(ground.world.contents.clone().into_iter().filter(|(_, content)| content.found().is_some()));
    let (after, template_alone) = (world.facts(), World { contents, ..world.clone() }.facts());

    let [mut before, after, mut template_alone] = [before, after, template_alone].map(workloads);
    for (ref name, workload) in after {
        let change = Change {
            name: name.clone(),
            before: before.remove(name),
            after: workload,
            template_alone: template_alone.remove(name),
            apply: Rc::clone(apply),
            present: present(name)
                .cloned()
                .or_else(|| ground.world.brokers().find(|one| one.name() == *name).map(overlay::fixed_parts)),
            is_offline: ground.is_offline,
        };
        sheet.enter(Area::Ordering, Some(name.clone()));
        sheet.run(CHECKS, &change);
        // No apply ends these two.
        match change.before.as_ref().filter(|_| !ground.is_offline) {
            Some(Workload::Set(set)) => sheet.run(&[stuck::CHECK], set),
            Some(Workload::Emqx(emqx)) => sheet.run(&[unfinished::CHECK], emqx),
            None => {}
        }
    }
}

fn workloads(Facts { sets, brokers }: Facts) -> BTreeMap<ObjectRef, Workload> {
    let mut all = BTreeMap::new();
    if let Reading::Found(brokers) = brokers {
        all.extend(brokers.into_iter().map(|emqx| (emqx.name.clone(), Workload::Emqx(emqx.into()))));
    }
    if let Reading::Found(sets) = sets {
        all.extend(sets.into_iter().map(|set| (set.name.clone(), Workload::Set(set.into()))));
    }
    all
}

impl Change {
    fn own(&self) -> Option<&Manifest> {
        self.apply.manifest(&self.name)
    }

    /// Where the manifests speak of `word`: in this ConfigMap or Secret, or else in the workload.
    fn locate(&self, source: Option<&ObjectRef>, word: &str) -> Option<Location> {
        let words = [word, word.rsplit('/').next().unwrap_or(word)];
        let manifests =
            || source.and_then(|source| self.apply.manifest(source)).into_iter().chain(self.own());
        let feeding =
            || self.after.layouts().flat_map(Layout::sources).find_map(|name| self.apply.manifest(name));
        manifests()
            .find_map(|one| one.find(&words))
            .or_else(|| Some(manifests().next().or_else(feeding)?.locate(&[])))
    }
}

impl Workload {
    fn layouts(&self) -> Box<dyn Iterator<Item = &Layout> + '_> {
        match self {
            Self::Set(set) => Box::new((set.replicas > 0).then_some(&set.template.layout).into_iter()),
            Self::Emqx(emqx) => Box::new(emqx.roles.iter().map(|role| &role.template.layout)),
        }
    }

    fn sources(&self) -> &Sources {
        match self {
            Self::Set(set) => &set.sources,
            Self::Emqx(emqx) => &emqx.sources,
        }
    }
}
