//! Finding and merging the kubeconfig's files.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use kube::config::{Kubeconfig, KubeconfigError};

use crate::client::Problem;

/// Room for thousands of contexts.
const LARGEST: u64 = 16 << 20;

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

fn read(path: &Path) -> Result<Kubeconfig, Problem> {
    // kube would read to the end, wherever that is.
    let mut bytes = Vec::new();
    let size = File::open(path).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes));
    let config = match size {
        Ok(size) if size as u64 > LARGEST => return Err(malformed(path, ": it is larger than 16 MiB")),
        // A pipe can be read only once, and no path is relative to it.
        Ok(_) if !path.is_file() => Kubeconfig::from_yaml(&encoding_rs::UTF_8.decode(&bytes).0),
        // A plugin's `./login` must stay a path when the file is named without a folder.
        _ => Kubeconfig::read_from(std::path::absolute(path).unwrap_or_else(|_| path.to_owned())),
    };
    let mut config = config.map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) => Problem::new(
            format!("cannot read the kubeconfig {}: {cause}", path.display()),
            "check --kubeconfig and KUBECONFIG",
        ),
        KubeconfigError::Parse(cause) => {
            malformed(path, &cause.location().map(|at| format!(" at line {}", at.line())).unwrap_or_default())
        }
        _ => malformed(path, ""),
    })?;
    // kubectl writes `current-context: ""`, which must not hide the choice of a later file.
    config.current_context = config.current_context.filter(|name| !name.is_empty());
    Ok(config)
}

fn malformed(path: &Path, place: &str) -> Problem {
    Problem::new(
        format!("the kubeconfig {} is malformed{place}", path.display()),
        "correct it, or name another with --kubeconfig",
    )
}
