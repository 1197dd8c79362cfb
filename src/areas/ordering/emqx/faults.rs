//! An EMQX resource's templates and pods against the files that its configs name.

use super::config;
use super::facts::{Emqx, Role};
use crate::areas::ordering::facts::{Set, SetPod};
use crate::areas::ordering::faults::{Faults, files};
use crate::inventory::timers::ROLLOUT_STEP;
use crate::inventory::volumes::{Answer, Layout, NamedFile};
use crate::model::Problem;

pub fn resolve(emqx: &Emqx, layout: &Layout, file: &NamedFile) -> Answer {
    layout.resolve(&config::IMAGE, &file.place, &emqx.sources)
}

/// Whether `layout` provides the file, or has an opaque mount over it, such as a CSI volume, that `other` lacks.
fn offers(emqx: &Emqx, layout: &Layout, other: &Layout, file: &NamedFile) -> bool {
    match resolve(emqx, layout, file) {
        Answer::Unknown => {
            extra_mount(layout, file).is_some_and(|path| extra_mount(other, file) != Some(path))
        }
        answer => answer == Answer::Provided,
    }
}

fn extra_mount<'a>(layout: &'a Layout, file: &NamedFile) -> Option<&'a String> {
    let mount = layout.mount_of(config::IMAGE.container, &file.place.path);
    mount.filter(|mount| !config::is_operator_mount(mount)).map(|mount| &mount.path)
}

/// The files of the wanted config that some role's template lacks.
pub fn files_of_emqx(emqx: &Emqx) -> Faults {
    let of_role = |role: &Role| {
        let place =
            if emqx.roles.len() > 1 { format!(" in the {} template", role.kind) } else { String::new() };
        let mut faults = files(&role.template, &config::IMAGE, &emqx.sources, &place);
        for file in unknown_to(emqx, role) {
            let mounts_it = |other: &&Role| offers(emqx, &other.template.layout, &role.template.layout, file);
            if let Some(other) = emqx.roles.iter().find(mounts_it) {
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
            !config::is_broker_own(file) && extra_mount(&role.template.layout, file).is_none()
        });
    files.filter(|file| resolve(emqx, &role.template.layout, file) == Answer::Unknown)
}

fn is_accepted(role: &Role, file: &NamedFile) -> bool {
    role.accepted_files.iter().flatten().any(|known| known.place == file.place)
}

/// The files of the wanted config that the wanted template provides and these pods do not.
///
/// The data folder is always mounted, so a file below it is known to be missing only by comparing the two layouts.
pub fn ahead_of_brokers<'a>(emqx: &Emqx, pods: impl IntoIterator<Item = (&'a Set, &'a SetPod)>) -> Faults {
    let mut faults = Faults::default();
    for (set, pod) in pods {
        let Some(role) = emqx.role_of(set) else { continue };
        let (wanted, own) = (&role.template.layout, &set.template_of(pod).layout);
        for file in &role.template.files {
            match (resolve(emqx, wanted, file), resolve(emqx, own, file)) {
                // The brokers have accepted this path before, so they have the file even if its source is gone.
                _ if is_accepted(role, file) => {}
                (Answer::Provided | Answer::Unknown, Answer::Missing(_) | Answer::Unknown)
                    if offers(emqx, wanted, own, file) =>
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

/// The files of the boot config that this set does not mount. All sets of a resource boot from one ConfigMap, which may
/// be ahead of this set's template.
pub fn unmounted_boot_files(emqx: &Emqx, set: &Set) -> Vec<NamedFile> {
    let Some(role) = emqx.role_of(set) else { return Vec::new() };
    let is_lacking = |file: &&NamedFile| match resolve(emqx, &set.template.layout, file) {
        Answer::Missing(_) => true,
        Answer::Unknown => resolve(emqx, &role.template.layout, file) == Answer::Provided,
        Answer::Provided | Answer::Unreadable(_) => false,
    };
    role.boot_files.iter().filter(is_lacking).cloned().collect()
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

/// The superseded sets with no pod up. `currentRevision` is no guide: it may name such a set once the older ones are
/// empty.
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
            && set.pods()?.iter().all(|pod| pod.is_broken() || set.age(pod.since) > ROLLOUT_STEP)
        {
            abandoned.push(set);
        }
    }
    Ok(abandoned)
}
