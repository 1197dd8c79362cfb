//! The manifests of `-f` and `--base`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::input::{name_of, read_text};
use crate::audit::{AnyArea, Registry};
use crate::documents::{Contents, Kustomization, Manifest, SizeBudget};
use crate::model::Problem;
use crate::model::text::quote;

pub struct ManifestReader {
    registry: Registry,
    budget: SizeBudget,
    pub notes: Vec<String>,
}

impl ManifestReader {
    /// Fails at once if these paths are too large together.
    pub fn for_paths<'a>(
        registry: Registry,
        paths: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Self, Problem> {
        let files = paths.flat_map(|path| {
            files_in(path)
                .unwrap_or_default()
                .into_iter()
                .filter(move |file| file == path || has_manifest_extension(file))
        });
        // One that is too large by itself is refused by name.
        let sizes = files.filter_map(|file| Some(file.metadata().ok()?.len().min(super::input::MAX_BYTES)));
        SizeBudget::require_room_for(sizes.sum())?;
        Ok(Self { registry, budget: SizeBudget::default(), notes: Vec::new() })
    }

    /// The objects in these files, and in the YAML and JSON files of these folders.
    ///
    /// A failed render must not look like an empty one. So each path must hold an object, or else only comments and
    /// empty lists. A pipe with no bytes at all is taken for a failed command.
    pub fn read(&mut self, flag: &str, paths: &[PathBuf]) -> Result<Vec<Rc<Manifest>>, Problem> {
        let kinds: BTreeSet<&str> =
            self.registry.areas().flat_map(AnyArea::manifest_kinds).copied().collect();
        let mut all = Vec::new();
        for path in paths {
            let no_object = |why: String| {
                let first_version =
                    if flag == "--base" { "; for a first version, pass an empty file" } else { "" };
                Problem::new(
                    format!("{flag} names no Kubernetes object: {why}"),
                    format!("check the path, or the command that renders it{first_version}"),
                )
            };
            let (before, mut other_text, mut files) = (all.len(), None, files_in(path)?);
            all.extend(self.set_kustomizations_aside(flag, &mut files)?.into_iter().map(Rc::new));
            for file in files {
                let name = name_of(&file);
                if file != *path && !has_manifest_extension(&file) {
                    other_text.get_or_insert(format!("{name} is not named .yaml, .yml or .json"));
                    continue;
                }
                let text = read_text(&file)?;
                if text.trim().is_empty() && !file.is_file() && file != Path::new("/dev/null") {
                    return Err(no_object(format!("{name} is an empty pipe")));
                }
                let contents = Contents::of(&name, &text, &|kind| kinds.contains(kind), &mut self.budget)?;
                all.extend(contents.manifests.into_iter().map(Rc::new));
                other_text =
                    other_text.or(contents.other_text.map(|place| format!("{place} is some other text")));
            }
            if let Some(why) = other_text.filter(|_| all.len() == before) {
                return Err(no_object(why));
            }
        }
        Ok(all)
    }

    /// Takes their patches out of `files`, and gives an object for each kustomization and for what it generates.
    fn set_kustomizations_aside(
        &mut self,
        flag: &str,
        files: &mut Vec<PathBuf>,
    ) -> Result<Vec<Manifest>, Problem> {
        let mut own: Vec<PathBuf> = files.extract_if(.., |file| Kustomization::is_named(file)).collect();
        own.sort_by_key(|file| file.components().count());
        if let Some(file) = own.first() {
            let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
            let folder = quote(&folder.display().to_string());
            self.notes.push(format!(
                "{} is a kustomization, and the files beside it are not its output: its patches, names and other resources were not applied. \
                 To check what would be deployed, use {flag} <(kubectl kustomize {folder})",
                name_of(file)
            ));
        }
        let mut objects = Vec::new();
        for file in own {
            let kustomization = Kustomization::of(&file, &read_text(&file)?);
            files.retain(|file| !kustomization.patches.contains(file));
            objects.extend(kustomization.objects);
        }
        Ok(objects)
    }
}

fn has_manifest_extension(file: &Path) -> bool {
    file.extension()
        .is_some_and(|own| ["json", "yaml", "yml"].iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// The path itself, or all that a folder holds at any depth and that is not hidden.
fn files_in(path: &Path) -> Result<Vec<PathBuf>, Problem> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let entries = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    entries
        .filter_entry(is_visible)
        .filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()))
        .map(|entry| entry.map(walkdir::DirEntry::into_path))
        .collect::<Result<_, _>>()
        .map_err(|error| Problem::new(format!("cannot read {}: {error}", path.display()), "check the folder"))
}
