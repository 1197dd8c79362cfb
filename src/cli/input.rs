//! Files that the user names.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::documents::{Contents, Manifest};
use crate::model::Problem;

const MAX_MEBIBYTES: u64 = 64;
const MAX_BYTES: u64 = MAX_MEBIBYTES << 20;

pub fn name_of(path: &Path) -> String {
    match path.display().to_string() {
        name if name == "-" => "stdin".to_owned(),
        // If the user passed a key or a peering token itself, the error must not repeat it.
        name if (name.len() > 200 || name.contains('\n')) && !path.exists() => {
            "what is given as a file's name, and looks like its content".to_owned()
        }
        name => name,
    }
}

/// A file's text, or stdin's for `-`, whichever way Windows or an editor has saved it.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    let unreadable =
        |why: String| Problem::new(format!("cannot read {}: {why}", name_of(path)), "check the file");
    let source: std::io::Result<Box<dyn Read>> = match path.to_str() {
        Some("-") => Ok(Box::new(std::io::stdin())),
        _ => std::fs::File::open(path).map(|file| Box::new(file) as _),
    };
    let mut bytes = Vec::new();
    let size = source.and_then(|source| source.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if size.map_err(|error| unreadable(error.to_string()))? as u64 > MAX_BYTES {
        let reason = format!("{} is larger than {MAX_MEBIBYTES} MiB", name_of(path));
        return Err(Problem::new(reason, "check that it is the right file, or split it"));
    }
    // A byte-order mark overrides the encoding that is asked for.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err(unreadable("it is neither UTF-8, nor UTF-16 with a byte-order mark".to_owned()));
    }
    Ok(text.into_owned())
}

/// The objects in these files, and in the YAML and JSON files of these folders.
///
/// A failed render must not look like an empty one. So each path must hold an object, or else only comments and empty
/// lists. A pipe with no bytes at all is taken for a failed command.
pub fn read_manifests(flag: &str, paths: &[PathBuf]) -> Result<Vec<Manifest>, Problem> {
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
        let (before, mut other_text) = (all.len(), None);
        for file in files_in(path)? {
            let name = name_of(&file);
            if file != *path && !has_manifest_extension(&file) {
                other_text.get_or_insert(format!("{name} is not named .yaml, .yml or .json"));
                continue;
            }
            let text = read_text(&file)?;
            if text.trim().is_empty() && !file.is_file() && file != Path::new("/dev/null") {
                return Err(no_object(format!("{name} is an empty pipe")));
            }
            let contents = Contents::of(&name, &text)?;
            all.extend(contents.manifests);
            other_text =
                other_text.or(contents.other_text.map(|place| format!("{place} is some other text")));
        }
        if let Some(why) = other_text.filter(|_| all.len() == before) {
            return Err(no_object(why));
        }
    }
    Ok(all)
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
