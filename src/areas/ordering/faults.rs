//! Templates and pods against the files and objects that they need. The checks, `doctor -f` and the repairs all
//! ask here, so that they cannot disagree.

use super::facts::{Program, Set, SetPod, Template};
use crate::inventory::volumes::{Absence, Answer, Image, Layout, NamedFile, Reference, Sources, Via, Volume};
use crate::model::{ObjectRef, Problem};

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The path or the name that it is about.
    pub about: String,
    /// The ConfigMap or Secret at fault. `None` if the fault is in the workload itself.
    pub source: Option<ObjectRef>,
    /// A line of evidence.
    pub text: String,
    /// What is not there, if that is the fault.
    pub absence: Option<Absence>,
}

impl Fault {
    pub fn new(about: &str, source: Option<ObjectRef>, text: String) -> Self {
        Self { about: about.to_owned(), source, text, absence: None }
    }

    fn of_file(file: &NamedFile, rest: &str) -> Self {
        let line = file.line.map(|line| format!(" (line {line})")).unwrap_or_default();
        Self::new(
            &file.place.path,
            file.source.clone(),
            format!("{}{line} names {}{rest}", file.key, file.place.path),
        )
    }
}

#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub found: Vec<Fault>,
    /// Why there may be more.
    pub unread: Option<Problem>,
}

impl Faults {
    /// One fault in the workload itself.
    pub fn single(about: &str, text: String) -> Self {
        Self { found: vec![Fault::new(about, None, text)], unread: None }
    }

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

    /// The first fault, or else why there may be one: either is a reason not to start a pod.
    pub fn objection(&self) -> Option<String> {
        self.lines()
            .next()
            .map(str::to_owned)
            .or_else(|| self.unread.as_ref().map(|problem| problem.reason.clone()))
    }

    /// Drops each missing file that a missing ConfigMap or key explains, so that one cause gives one finding.
    pub fn drop_those_caused_by(&mut self, causes: &Self) {
        self.found.retain(|fault| {
            fault.absence.is_none() || causes.found.iter().all(|cause| cause.absence != fault.absence)
        });
    }

    pub fn note_unread(&mut self, problem: Problem) {
        self.unread.get_or_insert(problem);
    }

    /// `place` says where it is missing, and may be empty.
    pub fn add_missing_file(&mut self, file: &NamedFile, place: &str, why: Absence) {
        let fault = Fault::of_file(file, &format!(", but{place} {why}"));
        self.add(Fault { absence: Some(why), ..fault });
    }

    pub fn add_file(&mut self, file: &NamedFile, rest: &str) {
        self.add(Fault::of_file(file, rest));
    }
}

impl FromIterator<Self> for Faults {
    fn from_iter<T: IntoIterator<Item = Self>>(all: T) -> Self {
        all.into_iter().fold(Self::default(), Self::and)
    }
}

/// The ConfigMaps, Secrets and keys that do not exist, of the references that are not optional and that `counts` accepts.
pub fn references(layout: &Layout, sources: &Sources, counts: impl Fn(&Reference) -> bool) -> Faults {
    let mut faults = Faults::default();
    for reference in layout.references.iter().filter(|reference| !reference.optional && counts(reference)) {
        let absence = match reference.absence(sources) {
            Ok(Some(absence)) => absence,
            Ok(None) => continue,
            Err(problem) => {
                faults.note_unread(problem);
                continue;
            }
        };
        let about = if let Absence::Key(_, key) = &absence { key } else { &reference.source.name };
        let fault = Fault::new(about, Some(reference.source.clone()), absence.to_string());
        faults.add(Fault { absence: Some(absence), ..fault });
    }
    faults
}

/// The ConfigMaps, Secrets and keys that do not exist, and without which a pod does not start.
pub fn required_references(layout: &Layout, sources: &Sources) -> Faults {
    references(layout, sources, Reference::is_required)
}

/// The keys that a `subPath` names and that do not exist.
pub fn sub_path_keys(layout: &Layout, sources: &Sources) -> Faults {
    references(layout, sources, |reference| reference.via == Via::KeyOfSubPath)
}

pub fn mounts_without_volume(layout: &Layout) -> Faults {
    let mut faults = Faults::default();
    for mount in layout.mounts.iter().filter(|mount| mount.volume == Volume::Undefined) {
        let text = format!("{} is mounted at {}, and no volume has that name", mount.name, mount.path);
        faults.add(Fault::new(&mount.path, None, text));
    }
    faults
}

/// The files that a template's config names and that it certainly lacks.
pub fn files(template: &Template, image: &Image<'_>, sources: &Sources, place: &str) -> Faults {
    let mut faults = Faults { unread: template.unread.clone(), ..Faults::default() };
    for file in &template.files {
        match template.layout.resolve(image, &file.place, sources) {
            Answer::Missing(why) => faults.add_missing_file(file, place, why),
            Answer::Unreadable(problem) => faults.note_unread(problem),
            Answer::Provided | Answer::Unknown => {}
        }
    }
    faults
}

pub fn files_of_set(set: &Set) -> Faults {
    let mut faults = files(&set.template, &set.image(), &set.sources, "");
    faults.found.retain(|fault| set.added.mount_of(set.image().container, &fault.about).is_none());
    faults
}

/// The ConfigMaps, Secrets and keys that its pods need and that do not exist.
pub fn references_of_set(set: &Set) -> Faults {
    let mut added = required_references(&set.added, &set.sources);
    for fault in &mut added.found {
        fault.text.push_str(" (the template does not name it: a webhook has added it to the pods)");
    }
    required_references(&set.template.layout, &set.sources).and(added)
}

/// All that a new pod of this set would lack.
pub fn of_set(set: &Set) -> Faults {
    let mut faults = references_of_set(set).and(files_of_set(set));
    for file in &set.unmounted_files {
        faults.add_file(file, " in the config that EMQX boots from, and this set does not mount it");
    }
    faults
}

/// The files that an old pod's config names, and that only the new template provides.
pub fn ahead_of_pod(set: &Set, pod: &SetPod) -> Faults {
    let mut faults = Faults::default();
    let Some(own) = &pod.template else { return faults };
    let provides = |layout: &Layout, file: &NamedFile| {
        layout.resolve(&set.image(), &file.place, &set.sources) == Answer::Provided
    };
    for file in &own.files {
        // For an unknown program, `own.files` already holds only files that the new template alone mounts.
        if matches!(set.program, Program::Other)
            || (provides(&set.template.layout, file) && !provides(&own.layout, file))
        {
            faults.add_file(file, ", which only the new template mounts");
        }
    }
    faults
}

/// What an old pod needs to start again, and no longer has.
pub fn of_old_pod(set: &Set, pod: &SetPod) -> Faults {
    let own = set.template_of(pod);
    required_references(&own.layout, &set.sources).and(files(
        own,
        &set.image(),
        &set.sources,
        &format!(" in {}", pod.name),
    ))
}
