//! Templates and pods against the files and objects that they need. The checks, `doctor -f` and the repairs all
//! ask here, so that they cannot disagree.

use super::GRACE;
use super::config::{consul, emqx};
use super::facts::{Emqx, NamedFile, Pod, Program, Role, Set, Template};
use crate::client::Problem;
use crate::client::kube::ObjectRef;
use crate::volumes::{Answer, Image, Layout, Reference, Sources, Via, Volume};

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The path or the name that it is about.
    pub about: String,
    /// The ConfigMap or Secret that it lies in, if it does not lie in the workload.
    pub source: Option<ObjectRef>,
    /// A line of evidence.
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub found: Vec<Fault>,
    /// Why there may be more.
    pub unread: Option<Problem>,
}

impl Faults {
    pub fn add(&mut self, fault: Fault) {
        if !self.found.iter().any(|known| known.text == fault.text) {
            self.found.push(fault);
        }
    }

    pub fn and(mut self, other: Self) -> Self {
        other.found.into_iter().for_each(|fault| self.add(fault));
        Self { unread: self.unread.or(other.unread), ..self }
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.found.iter().map(|fault| fault.text.as_str())
    }

    /// The first reason not to start a pod from it.
    pub fn objection(&self) -> Option<String> {
        self.lines()
            .next()
            .map(str::to_owned)
            .or_else(|| self.unread.as_ref().map(|problem| problem.reason.clone()))
    }

    /// One cause gives one finding: a file whose ConfigMap or key is gone is told as that.
    pub fn drop_those_caused_by(&mut self, causes: &Self) {
        self.found.retain(|fault| !causes.lines().any(|cause| fault.text.ends_with(cause)));
    }

    fn note_unread(&mut self, problem: Problem) {
        self.unread.get_or_insert(problem);
    }

    fn add_file(&mut self, file: &NamedFile, rest: &str) {
        let line = file.line.map(|line| format!(" (line {line})")).unwrap_or_default();
        let text = format!("{}{line} names {}{rest}", file.key, file.place.path);
        self.add(Fault { about: file.place.path.clone(), source: file.source.clone(), text });
    }
}

impl FromIterator<Self> for Faults {
    fn from_iter<T: IntoIterator<Item = Self>>(all: T) -> Self {
        all.into_iter().fold(Self::default(), Self::and)
    }
}

/// The required ConfigMaps, Secrets and keys that do not exist, of the references that `counts` accepts.
pub fn references(layout: &Layout, sources: &Sources, counts: impl Fn(&Reference) -> bool) -> Faults {
    let mut faults = Faults::default();
    for reference in layout.references.iter().filter(|reference| !reference.optional && counts(reference)) {
        let source = &reference.source;
        let (about, text) = match (sources.get(source), &reference.key) {
            (Err(problem), _) => {
                faults.note_unread(problem);
                continue;
            }
            (Ok(None), _) => (&source.name, format!("{source} does not exist")),
            (Ok(Some(found)), Some(key)) if !found.has(key) => (key, format!("{source} has no key {key}")),
            _ => continue,
        };
        faults.add(Fault { about: about.clone(), source: Some(source.clone()), text });
    }
    faults
}

pub fn is_used(reference: &Reference) -> bool {
    !matches!(reference.via, Via::Unmounted | Via::KeyOfSubPath)
}

pub fn mounts_without_volume(layout: &Layout) -> Faults {
    let mut faults = Faults::default();
    for mount in layout.mounts.iter().filter(|mount| mount.volume == Volume::Undefined) {
        let text = format!("{} is mounted at {}, and no volume has that name", mount.name, mount.path);
        faults.add(Fault { about: mount.path.clone(), source: None, text });
    }
    faults
}

/// The files that a template's config names and that it certainly lacks.
fn files(template: &Template, image: &Image, sources: &Sources, place: &str) -> Faults {
    let mut faults = Faults { unread: template.unread.clone(), ..Faults::default() };
    for file in &template.files {
        match template.layout.resolve(image, &file.place, sources) {
            Answer::Missing(why) => faults.add_file(file, &format!(", but{place} {why}")),
            Answer::Unreadable(problem) => faults.note_unread(problem),
            Answer::Provided | Answer::Unknown => {}
        }
    }
    faults
}

pub fn files_of_set(set: &Set) -> Faults {
    files(&set.template, &consul::IMAGE, &set.sources, "")
}

/// All that would keep a new pod of this set from starting.
pub fn of_set(set: &Set) -> Faults {
    references(&set.template.layout, &set.sources, is_used).and(files_of_set(set))
}

/// The files that an old pod's config names, and that only the new template provides.
pub fn ahead_of_pod(set: &Set, pod: &Pod) -> Faults {
    let mut faults = Faults::default();
    let Some(own) = &pod.template else { return faults };
    let provides = |layout: &Layout, file: &NamedFile| {
        layout.resolve(&consul::IMAGE, &file.place, &set.sources) == Answer::Provided
    };
    for file in &own.files {
        // The files of an unknown program are found by this very contrast.
        if matches!(set.program, Program::Other)
            || (provides(&set.template.layout, file) && !provides(&own.layout, file))
        {
            faults.add_file(file, ", which only the new template mounts");
        }
    }
    faults
}

/// What an old pod needs to start again, and no longer has.
pub fn of_old_pod(set: &Set, pod: &Pod) -> Faults {
    let own = set.template_of(pod);
    references(&own.layout, &set.sources, is_used).and(files(
        own,
        &consul::IMAGE,
        &set.sources,
        &format!(" in {}", pod.name),
    ))
}

fn resolve(emqx: &Emqx, layout: &Layout, file: &NamedFile) -> Answer {
    layout.resolve(&emqx::IMAGE, &file.place, &emqx.sources)
}

/// Whether `layout` provides the file, or has a mount of its own for it, such as a driver's, that `other` lacks.
fn offers(emqx: &Emqx, layout: &Layout, other: &Layout, file: &NamedFile) -> bool {
    match resolve(emqx, layout, file) {
        Answer::Unknown => {
            extra_mount(layout, file).is_some_and(|path| extra_mount(other, file) != Some(path))
        }
        answer => answer == Answer::Provided,
    }
}

fn extra_mount<'a>(layout: &'a Layout, file: &NamedFile) -> Option<&'a String> {
    let mount = layout.mount_of(emqx::IMAGE.container, &file.place.path);
    mount.filter(|mount| !emqx::is_operator_s(mount)).map(|mount| &mount.path)
}

/// The files of the wanted config that some role's template lacks.
pub fn files_of_emqx(emqx: &Emqx) -> Faults {
    let of_role = |role: &Role| {
        let place =
            if emqx.roles.len() > 1 { format!(" in the {} template", role.kind) } else { String::new() };
        let mut faults = files(&role.template, &emqx::IMAGE, &emqx.sources, &place);
        for file in unknown_to(emqx, role) {
            let mut others = emqx
                .roles
                .iter()
                .filter(|other| offers(emqx, &other.template.layout, &role.template.layout, file));
            if let Some(other) = others.next() {
                faults.add_file(file, &format!(", which only the {} template mounts", other.kind));
            }
        }
        faults
    };
    emqx.roles.iter().map(of_role).collect()
}

/// The files that the wanted config is the first to name, and that nothing is known to provide.
pub fn unknown_files(emqx: &Emqx) -> Faults {
    let mut faults = Faults::default();
    for role in &emqx.roles {
        for file in unknown_to(emqx, role).filter(|file| !is_accepted(role, file)) {
            faults.add_file(file, ", which no ConfigMap or Secret provides");
        }
    }
    faults
}

fn unknown_to<'a>(emqx: &'a Emqx, role: &'a Role) -> impl Iterator<Item = &'a NamedFile> {
    let files =
        role.template.files.iter().filter(|file| {
            !emqx::is_broker_s_own(file) && extra_mount(&role.template.layout, file).is_none()
        });
    files.filter(|file| resolve(emqx, &role.template.layout, file) == Answer::Unknown)
}

fn is_accepted(role: &Role, file: &NamedFile) -> bool {
    role.accepted_files.iter().flatten().any(|known| known.place == file.place)
}

/// The files of the wanted config that the wanted template provides and these pods do not.
///
/// Such a file may lie under the data folder, which is always mounted, so the contrast is the evidence.
pub fn ahead_of_brokers<'a>(emqx: &Emqx, pods: impl IntoIterator<Item = (&'a Set, &'a Pod)>) -> Faults {
    let mut faults = Faults::default();
    for (set, pod) in pods {
        let Some(role) = emqx.role_of(set) else { continue };
        for file in &role.template.files {
            match (
                resolve(emqx, &role.template.layout, file),
                resolve(emqx, &set.template_of(pod).layout, file),
            ) {
                // The brokers have accepted that path before, so they have it, whatever has become of its source.
                _ if is_accepted(role, file) => {}
                (Answer::Provided | Answer::Unknown, Answer::Missing(_) | Answer::Unknown)
                    if offers(emqx, &role.template.layout, &set.template_of(pod).layout, file) =>
                {
                    faults.add_file(file, &format!(", which the pods of {} lack", set.name));
                }
                (Answer::Unreadable(problem), _) | (_, Answer::Unreadable(problem)) => {
                    faults.note_unread(problem);
                }
                _ => {}
            }
        }
    }
    faults
}

/// Those of `files` that an earlier set of this role provides, in `before`, and that `layout` does not.
pub fn dropped(before: &Emqx, after: &Emqx, role: &Role, layout: &Layout, files: &[NamedFile]) -> Faults {
    let mut faults = Faults::default();
    for file in files {
        match resolve(after, layout, file) {
            Answer::Unreadable(problem) => faults.note_unread(problem),
            Answer::Missing(_) | Answer::Unknown if provider(before, role, layout, file).is_some() => {
                faults.add_file(
                    file,
                    &format!(" in the accepted config, and the new {} template lacks it", role.kind),
                );
            }
            _ => {}
        }
    }
    faults
}

/// The set with pods that offers this file, where `lacking` does not.
pub fn provider<'a>(emqx: &'a Emqx, role: &Role, lacking: &Layout, file: &NamedFile) -> Option<&'a Set> {
    let sets = emqx.sets.items().filter(|set| set.pods().is_ok_and(|pods| !pods.is_empty()));
    let mut sets = sets.filter(|set| set.generation().is_some_and(|generation| generation.role == role.kind));
    sets.find(|set| offers(emqx, &set.template.layout, lacking, file))
}

/// The superseded sets of which no pod is up. The operator may call one the current set, once the older ones are empty.
pub fn abandoned_sets(emqx: &Emqx) -> Result<Vec<&Set>, Problem> {
    let is_up = |set: &Set| set.pods().map(|pods| pods.iter().any(|pod| pod.containers_ready));
    let mut abandoned = Vec::new();
    for set in emqx.sets()?.iter().filter(|set| set.replicas > 0 && !emqx.is_update(set)) {
        let Some(role) = emqx.role_of(set) else { continue };
        let is_same_role = |other: &&Set| emqx.role_of(other).is_some_and(|own| own.kind == role.kind);
        let successor = emqx.sets()?.iter().filter(is_same_role).find(|other| emqx.is_update(other));
        let is_whole = |update: &Set| {
            update
                .pods()
                .is_ok_and(|pods| pods.iter().filter(|pod| pod.containers_ready).count() >= role.replicas)
        };
        if successor.is_some_and(is_whole)
            && !is_up(set)?
            && set.pods()?.iter().all(|pod| pod.is_broken() || set.age(pod.since) > GRACE)
        {
            abandoned.push(set);
        }
    }
    Ok(abandoned)
}
