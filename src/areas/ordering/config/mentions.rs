//! Finds the files that the config of an unknown program names. Its keys are not known, so a path counts only where it
//! is spelt out, and a mount gives it a meaning.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::PodSpec;

use crate::inventory::all_containers;
use crate::inventory::volumes::{
    Answer, Content, Contents, Layout, NamedFile, Place, Reference, Sources, normalised, paths_in,
};

/// A path in a container's own variables or arguments.
#[derive(Clone, PartialEq)]
pub struct NamedPath {
    pub container: String,
    key: String,
    path: String,
}

pub fn in_spec(pod: &PodSpec) -> Vec<NamedPath> {
    let mut named = Vec::new();
    for container in all_containers(pod) {
        let variables = container
            .env
            .iter()
            .flatten()
            .filter_map(|variable| Some((variable.name.as_str(), variable.value.as_ref()?)));
        let arguments =
            container.command.iter().chain(&container.args).flatten().map(|text| ("an argument", text));
        for (key, text) in variables.chain(arguments) {
            named.extend(paths_in(text).map(|path| NamedPath {
                container: container.name.clone(),
                key: key.to_owned(),
                path,
            }));
        }
    }
    named
}

/// The paths that start with `prefix` and that this container's variables and arguments name.
pub fn by_spec<'a>(
    named: &'a [NamedPath],
    container: &'a str,
    prefix: &'a str,
) -> impl Iterator<Item = NamedFile> {
    let own = named.iter().filter(move |one| one.container == container && one.path.starts_with(prefix));
    own.map(|one| NamedFile { place: file(&one.path), key: one.key.clone(), line: None, source: None })
}

/// The paths that start with `prefix`, in those of this container's ConfigMaps and Secrets that `counts` accepts.
pub fn by_sources(
    layout: &Layout,
    contents: &Contents,
    container: &str,
    prefix: &str,
    counts: impl Fn(&Content) -> bool,
) -> Vec<NamedFile> {
    let mut named = Vec::new();
    for Reference { source, key: used, .. } in
        layout.references.iter().filter(|reference| reference.container.as_deref() == Some(container))
    {
        let Some(content) =
            contents.get(source).and_then(|content| content.found()).filter(|content| counts(content))
        else {
            continue;
        };
        let paths =
            content.texts.paths_from(prefix).filter(|(_, key)| used.as_ref().is_none_or(|used| used == key));
        named.extend(paths.map(|(path, key)| NamedFile {
            place: file(path),
            key: key.clone(),
            line: None,
            source: Some(source.clone()),
        }));
    }
    named
}

fn file(path: &str) -> Place {
    Place { path: normalised(path), is_folder: false }
}

/// The files that only `template` provides, and that the config of `pod` names. A config that is older than the pod
/// does not count: the pod has started with it, so its image has the file.
pub fn files(
    pod: &Layout,
    template: &Layout,
    sources: &Sources,
    contents: &Contents,
    created: Timestamp,
) -> Vec<NamedFile> {
    let mut named: Vec<NamedFile> = Vec::new();
    for mount in template.mounts.iter().filter(|mount| !pod.mounts.contains(mount)) {
        let provides = |layout: &Layout, file: &NamedFile| {
            layout.resolve_in(&mount.container, &file.place, sources) == Some(Answer::Provided)
        };
        let is_newer = |content: &Content| content.written.is_none_or(|written| written >= created);
        let mentioned = by_sources(pod, contents, &mount.container, &mount.path, is_newer);
        named.extend(mentioned.into_iter().filter(|file| provides(template, file) && !provides(pod, file)));
    }
    named.dedup_by(|one, other| one.place == other.place);
    named
}
