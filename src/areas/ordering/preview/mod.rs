//! `doctor -f`: what applying some manifests would break, and the order that would not.

mod checks;
mod data;
mod fields;
mod fixed;
mod hooks;
mod immutable;
mod lost_files;
mod makers;
mod objects;
mod overlay;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub use checks::CHECKS;
pub use data::OBJECT_CHECKS;
use futures::future::join_all;
use lost_files::LostFiles;
pub use objects::Objects;
pub use overlay::Apply;
use serde_json::Value;

use super::checks::stuck;
use super::emqx::checks::unfinished;
use super::emqx::facts::Emqx;
use super::facts::{Facts, Set};
use super::workloads::Workloads;
use crate::audit::{Findings, Preview, PreviewBase};
use crate::client::kube::Kube;
use crate::documents::Manifest;
use crate::inventory::volumes::{Layout, Sources};
use crate::model::{Kind, Location, ObjectRef, Problem, Reading};

/// The workloads, their sources, what has fields that cannot change, and what makes Secrets.
pub const KINDS: &[&str] = &[
    "StatefulSet",
    "EMQX",
    "ConfigMap",
    "Secret",
    "Job",
    "DaemonSet",
    "Deployment",
    "PersistentVolumeClaim",
    "Service",
    "Certificate",
    "ExternalSecret",
    "SealedSecret",
    "VaultDynamicSecret",
    "VaultPKISecret",
    "VaultStaticSecret",
];

/// One workload, before and after the apply.
pub struct WorkloadChange {
    name: ObjectRef,
    before: Option<WorkloadFacts>,
    after: WorkloadFacts,
    /// The workload with its new template and its old ConfigMaps.
    template_alone: Option<WorkloadFacts>,
    /// The manifests that bear on it.
    apply: Rc<Apply>,
    lost_files: LostFiles,
    /// The Secrets and keys in which a password changes.
    passwords: BTreeSet<(ObjectRef, String)>,
    /// A hook deletes it before it is applied.
    is_replaced: bool,
    /// The whole object as it is now.
    present: Option<Value>,
    /// `before` comes from `--base`, not from a cluster, so its faults are not blamed on this change.
    is_offline: bool,
}

enum WorkloadFacts {
    Set(Box<Set>),
    Emqx(Box<Emqx>),
}

/// What the manifests are laid over.
pub struct Baseline {
    workloads: Workloads,
    objects: BTreeMap<ObjectRef, Reading<Value>>,
    is_offline: bool,
}

impl Baseline {
    /// The workloads that the manifests define, or whose ConfigMaps and Secrets they define. One baseline for each
    /// namespace.
    pub async fn read(kube: &Kube, apply: &Apply) -> Vec<Self> {
        let namespaces: BTreeSet<Option<&str>> =
            apply.names().map(|name| name.namespace.as_deref()).collect();
        join_all(namespaces.into_iter().map(|namespace| Self::read_namespace(kube, apply, namespace))).await
    }

    /// A cluster that runs just what these manifests say.
    pub fn rendered(base: &Apply, apply: &Apply) -> Self {
        // Of a ConfigMap or Secret it matters only that it was there.
        let object = |name: &ObjectRef| {
            base.manifest(name)
                .filter(|_| !matches!(name.kind, Kind::ConfigMap | Kind::Secret))
                .map(Manifest::object)
        };
        let objects =
            base.names().map(|name| (name.clone(), Reading::Found(object(name).unwrap_or_default())));
        Self { workloads: base.as_running(apply), objects: objects.collect(), is_offline: true }
    }

    async fn read_namespace(kube: &Kube, apply: &Apply, namespace: Option<&str>) -> Self {
        let is_here = |name: &&ObjectRef| name.namespace.as_deref() == namespace;
        let mut workloads = Workloads::list(kube, namespace, true).await;
        let touched = apply.touched_in(&workloads);
        workloads.retain(|name| touched.contains(name));
        let sets = apply.names().filter(is_here).filter(|name| name.kind == Kind::StatefulSet);
        let objects = join_all(sets.map(async |name| (name.clone(), Reading::from(kube.get(name).await))));
        let further = apply.sources().iter().filter(is_here).cloned().collect();
        let ((), objects) = tokio::join!(workloads.fill(kube, further), objects);
        let objects = objects.into_iter().collect();
        Self {
            workloads: Workloads { namespace: namespace.map(str::to_owned), ..workloads },
            objects,
            is_offline: false,
        }
    }
}

/// Fails for a manifest that is malformed, or outside the namespace of `-n`.
pub async fn run(preview: &Preview<'_>, chosen: Option<&str>, out: &mut Findings) -> Result<(), Problem> {
    let read = |manifests| {
        let objects = Objects::of(manifests, preview.default_namespace(chosen))?;
        if let Some(stray) =
            objects.names().find(|name| chosen.is_some() && name.namespace.as_deref() != chosen)
        {
            let reason = format!("{} is not in the namespace that -n names", stray.in_full());
            return Err(Problem::new(reason, "leave -n out, as kubectl would have you do"));
        }
        Ok(objects)
    };
    let objects = read(&preview.manifests)?;
    let named = fixed::by_name(&preview.manifests, preview.default_namespace(chosen));
    if objects.names().next().is_none() && named.is_empty() {
        out.note("The manifests hold no workload, Service, claim, ConfigMap or Secret.");
    }
    match &preview.base {
        PreviewBase::Cluster(cluster) => {
            out.note("This lays the manifests over the live objects. A real apply may keep keys and fields that they leave out.");
            let apply = Rc::new(objects.whole()?);
            Baseline::read(&cluster.kube, &apply)
                .await
                .iter()
                .for_each(|baseline| judge(baseline, &apply, out));
            fixed::against_cluster(&cluster.kube, &named, &objects.hooks, out).await;
            data::against_cluster(&cluster.kube, &named, out).await;
        }
        PreviewBase::Manifests(base) => {
            let (earlier, base) = (fixed::by_name(base, preview.default_namespace(chosen)), read(base)?);
            fixed::against_base(&earlier, &named, [&base.hooks, &objects.hooks], out);
            data::against_base(&earlier, &named, out);
            if base.names().next().is_none() && earlier.is_empty() {
                out.note("The base holds no workload, so all of this counts as new.");
            }
            // One at a time, so that memory does not grow with their number.
            for name in objects.workloads() {
                let (mut old, mut new) = (base.part([name])?, objects.part([name])?);
                let sources = &old.sources() | &new.sources();
                base.add_sources(&mut old, &sources);
                objects.add_sources(&mut new, &sources);
                judge(&Baseline::rendered(&old, &new), &Rc::new(new), out);
            }
        }
    }
    Ok(())
}

fn judge(baseline: &Baseline, apply: &Rc<Apply>, out: &mut Findings) {
    let before = baseline.workloads.facts();
    for problem in [before.sets.known().err(), before.emqx_resources.known().err()].into_iter().flatten() {
        out.unchecked(None, problem);
    }
    let present = |name: &ObjectRef| baseline.objects.get(name)?.found();
    let workloads = apply.laid_over(&baseline.workloads, present, baseline.is_offline);
    let mut contents = workloads.contents.clone();
    contents.extend(
        baseline.workloads.contents.clone().into_iter().filter(|(_, content)| content.found().is_some()),
    );
    let (after, template_alone) = (workloads.facts(), Workloads { contents, ..workloads.clone() }.facts());

    let [mut before, after, mut template_alone] = [before, after, template_alone].map(by_name);
    let [old_sets, new_sets] = [&baseline.workloads, &workloads]
        .map(|all| all.sets().map(|raw| (&raw.set.name, raw)).collect::<BTreeMap<_, _>>());
    for (ref name, workload) in after {
        let old = old_sets.get(name).map(|raw| (*raw, &baseline.workloads.contents));
        let new = new_sets.get(name).filter(|raw| raw.set.replicas > 0);
        let change = WorkloadChange {
            lost_files: new
                .map(|raw| LostFiles::between(old, (raw, &workloads.contents), baseline.is_offline))
                .unwrap_or_default(),
            passwords: new
                .filter(|_| old.is_some())
                .map(|raw| {
                    raw.spec.layout.passwords_that_differ(&baseline.workloads.contents, &workloads.contents)
                })
                .unwrap_or_default(),
            is_replaced: apply.hooks.deletes_first(name),
            name: name.clone(),
            before: before.remove(name),
            after: workload,
            template_alone: template_alone.remove(name),
            apply: Rc::clone(apply),
            present: present(name).cloned().or_else(|| {
                baseline.workloads.emqx_resources().find(|one| one.name() == *name).map(overlay::fixed_parts)
            }),
            is_offline: baseline.is_offline,
        };
        out.within(name, |out| {
            if let Some(Reading::Unreadable(problem)) = baseline.objects.get(name) {
                out.concerning(&[&immutable::IMMUTABLE], |_| Err(problem.clone()));
            }
            out.run(CHECKS, &change);
            // An apply does not cure these two faults, so they are reported too.
            match change.before.as_ref().filter(|_| !baseline.is_offline) {
                Some(WorkloadFacts::Set(set)) => out.run(&[stuck::CHECK], set),
                Some(WorkloadFacts::Emqx(emqx)) => out.run(&[unfinished::CHECK], emqx),
                None => {}
            }
        });
    }
}

fn by_name(Facts { sets, emqx_resources }: Facts) -> BTreeMap<ObjectRef, WorkloadFacts> {
    let mut all = BTreeMap::new();
    if let Reading::Found(emqx_resources) = emqx_resources {
        all.extend(
            emqx_resources.into_iter().map(|emqx| (emqx.name.clone(), WorkloadFacts::Emqx(emqx.into()))),
        );
    }
    if let Reading::Found(sets) = sets {
        all.extend(sets.into_iter().map(|set| (set.name.clone(), WorkloadFacts::Set(set.into()))));
    }
    all
}

impl WorkloadChange {
    fn own(&self) -> Option<&Manifest> {
        self.apply.manifest(&self.name)
    }

    /// The line with `word`: in this ConfigMap or Secret, or else in the workload.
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

impl WorkloadFacts {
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
