//! The files that a workload's config, variables or arguments name, and that an apply takes from it. Nothing need be
//! known of the program: that the old version provided the path shows that it is an input.

use std::collections::BTreeSet;

use crate::areas::ordering::config::mentions;
use crate::areas::ordering::faults::Faults;
use crate::areas::ordering::workloads::RawSet;
use crate::inventory::volumes::{Answer, Contents, Mount, NamedFile, Sources, Via};

/// A set, and the ConfigMaps and Secrets of its time.
type Version<'a> = (&'a RawSet, &'a Contents);

#[derive(Default)]
pub struct LostFiles {
    /// A mount covers each, and certainly lacks it.
    pub missing: Faults,
    /// No mount covers these, so the image may hold them.
    pub unmounted: Faults,
}

impl LostFiles {
    /// With `is_offline`, a fault that the old version has too is left out.
    pub fn between(old: Option<Version<'_>>, new: Version<'_>, is_offline: bool) -> Self {
        let mut lost = Self::default();
        if let Some(old) = old {
            lost.add_taken_away(old, new);
        }
        let known = old.filter(|_| is_offline).map(in_unmounted_volumes).unwrap_or_default();
        let is_listed =
            |faults: &Faults, path: &String| faults.found.iter().any(|fault| fault.about == *path);
        for fault in in_unmounted_volumes(new).found {
            if ![&known, &lost.missing, &lost.unmounted].iter().any(|faults| is_listed(faults, &fault.about))
            {
                lost.unmounted.add(fault);
            }
        }
        lost
    }

    fn add_taken_away(&mut self, old: Version<'_>, new: Version<'_>) {
        let (before, after) = (&old.0.spec.layout, &new.0.spec.layout);
        let (old_sources, new_sources) = (sources(old), sources(new));
        let values = |(_, contents): Version<'_>, mount: &Mount| {
            let contents =
                mount.volume.projections().iter().map(|projection| contents.get(&projection.source)?.found());
            contents
                .map(|content| content.map(|content| (content.texts.clone(), content.listed_keys.clone())))
                .collect::<Vec<_>>()
        };
        let is_unchanged =
            |mount: &Mount| before.mounts == after.mounts && values(old, mount) == values(new, mount);
        for mount in before
            .mounts
            .iter()
            .filter(|mount| !mount.volume.projections().is_empty() && !is_unchanged(mount))
        {
            for file in named(new, &mount.container, &mount.path) {
                match after.resolve_in(&mount.container, &file.place, &new_sources) {
                    Some(Answer::Provided | Answer::Unknown) => {}
                    _ if before.resolve_in(&mount.container, &file.place, &old_sources)
                        != Some(Answer::Provided) => {}
                    Some(Answer::Missing(why)) => self.missing.add_missing_file(&file, "", why),
                    Some(Answer::Unreadable(problem)) => self.missing.note_unread(problem),
                    None => self
                        .unmounted
                        .add_file(&file, ", which the old template mounts and the new one does not"),
                }
            }
        }
    }
}

fn sources((set, contents): Version<'_>) -> Sources {
    Sources::of(set.spec.layout.sources(), contents)
}

fn named((set, contents): Version<'_>, container: &str, prefix: &str) -> Vec<NamedFile> {
    let mut named = mentions::by_sources(&set.spec.layout, contents, container, prefix, |_| true);
    named.extend(mentions::by_spec(&set.spec.named_paths, container, prefix));
    named
}

/// The named files that no mount covers, while a volume that is mounted nowhere has a key of that name.
fn in_unmounted_volumes(version: Version<'_>) -> Faults {
    let (layout, mut faults) = (&version.0.spec.layout, Faults::default());
    let unmounted: Vec<_> =
        layout.references.iter().filter(|reference| reference.via == Via::Unmounted).collect();
    if unmounted.is_empty() {
        return faults;
    }
    let sources = sources(version);
    let users = layout.references.iter().filter_map(|reference| reference.container.as_deref());
    let containers: BTreeSet<&str> =
        users.chain(version.0.spec.named_paths.iter().map(|named| named.container.as_str())).collect();
    for container in containers {
        for file in named(version, container, "/")
            .iter()
            .filter(|file| layout.mount_of(container, &file.place.path).is_none())
        {
            let name = file.place.path.rsplit('/').next().unwrap_or_default();
            let holder = unmounted.iter().find(|reference| match &reference.key {
                Some(key) => key == name,
                None => sources.get(&reference.source).is_ok_and(|source| {
                    source.and_then(|source| source.keys.as_ref()).is_some_and(|keys| keys.contains(name))
                }),
            });
            if let Some(holder) = holder {
                faults.add_file(
                    file,
                    &format!(
                        ", and the volume of {}, which has that file, is mounted nowhere",
                        holder.source
                    ),
                );
            }
        }
    }
    faults
}
