//! Finding, reading and merging the kubeconfig's files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use kube::config::Kubeconfig;

use super::normalise;
use crate::documents;
use crate::model::Problem;

/// Room for thousands of contexts.
const MAX_BYTES: u64 = 16 << 20;

/// The file named by the flag, which must exist; else the files of `KUBECONFIG` or the default, which need not.
pub fn load(flag: Option<&Path>) -> Result<Kubeconfig, Problem> {
    if let Some(path) = flag {
        return read(path);
    }
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    };
    let mut merged = Kubeconfig::default();
    for path in paths.iter().filter(|path| path.exists()) {
        merged = merged.merge(read(path)?).map_err(|_| malformed(path, ""))?;
    }
    Ok(merged)
}

/// A kubeconfig, or a file that it names. A byte-order mark overrides UTF-8.
pub fn read_text(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(std::io::Error::other("it is larger than 16 MiB"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn read(path: &Path) -> Result<Kubeconfig, Problem> {
    let text = read_text(path).map_err(|cause| {
        Problem::new(
            format!("cannot read the kubeconfig {}: {cause}", path.display()),
            "check --kubeconfig and KUBECONFIG",
        )
    })?;
    let document = documents::first_document(&text)
        .map_err(|(line, cause)| malformed(path, &format!(" at line {line}: {cause}")))?;
    // Relative paths resolve against the file's folder; a pipe has none. The folder is absolute so that a plugin's
    // `./login` stays a path.
    let file = std::path::absolute(path).ok().filter(|_| path.is_file());
    let document = normalise::kubeconfig(document, file.as_deref().and_then(Path::parent))
        .ok_or_else(|| malformed(path, ": it is no object of the kind Config"))?;
    let config: Kubeconfig = serde_path_to_error::deserialize(document)
        .map_err(|error| malformed(path, &format!(": {} has a value of the wrong type", error.path())))?;
    let repeated = [
        ("clusters", first_repeated(config.clusters.iter().map(|entry| &entry.name))),
        ("users", first_repeated(config.auth_infos.iter().map(|entry| &entry.name))),
        ("contexts", first_repeated(config.contexts.iter().map(|entry| &entry.name))),
    ];
    if let Some((list, name)) = repeated.into_iter().find_map(|(list, name)| Some((list, name?))) {
        return Err(malformed(path, &format!(": two {list} are named \"{name}\"")));
    }
    Ok(config)
}

fn first_repeated<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = BTreeSet::new();
    names.find(|name| !name.is_empty() && !seen.insert(*name))
}

fn malformed(path: &Path, detail: &str) -> Problem {
    Problem::new(
        format!("the kubeconfig {} is malformed{detail}", path.display()),
        "correct it, or name another with --kubeconfig",
    )
}
