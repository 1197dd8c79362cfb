//! Files that the user names.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::client::Problem;
use crate::manifests::{self, Manifest};

const MEBIBYTES: u64 = 64;
const LARGEST: u64 = MEBIBYTES << 20;

pub fn name_of(path: &Path) -> String {
    match path.display().to_string() {
        name if name == "-" => "stdin".to_owned(),
        // Someone will pass a key or a peering token itself.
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
    let size = source.and_then(|source| source.take(LARGEST + 1).read_to_end(&mut bytes));
    if size.map_err(|error| unreadable(error.to_string()))? as u64 > LARGEST {
        let reason = format!("{} is larger than {MEBIBYTES} MiB", name_of(path));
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
pub fn read_manifests(paths: &[PathBuf]) -> Result<Vec<Manifest>, Problem> {
    let mut all = Vec::new();
    for path in paths {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let ending =
                entry.path().extension().map(std::ffi::OsStr::to_ascii_lowercase).unwrap_or_default();
            let is_manifest =
                entry.file_type().is_dir() || ["json", "yaml", "yml"].iter().any(|known| ending == *known);
            entry.depth() == 0 || (is_manifest && !entry.file_name().as_encoded_bytes().starts_with(b"."))
        };
        let files: Vec<PathBuf> = if path.is_dir() {
            let entries = walkdir::WalkDir::new(path)
                .follow_links(true)
                .sort_by_file_name()
                .into_iter()
                .filter_entry(is_wanted);
            let entries =
                entries.map(|entry| entry.map(walkdir::DirEntry::into_path)).collect::<Result<_, _>>();
            entries.map_err(|error| {
                Problem::new(format!("cannot read {}: {error}", path.display()), "check the folder")
            })?
        } else {
            vec![path.clone()]
        };
        for file in files.iter().filter(|file| !file.is_dir()) {
            all.extend(manifests::parse(&name_of(file), &read_text(file)?)?);
        }
    }
    Ok(all)
}
