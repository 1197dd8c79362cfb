//! Files that the user names.

use std::io::Read;
use std::path::Path;

use crate::model::Problem;

const MAX_MEBIBYTES: u64 = 64;
pub const MAX_BYTES: u64 = MAX_MEBIBYTES << 20;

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

/// A file, or stdin for `-`.
pub fn open(path: &Path) -> Result<Box<dyn Read>, Problem> {
    match path.to_str() {
        Some("-") => Ok(Box::new(std::io::stdin())),
        _ => Ok(Box::new(std::fs::File::open(path).map_err(|error| unreadable(path, error))?)),
    }
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> Problem {
    Problem::new(format!("cannot read {}: {why}", name_of(path)), "check the file")
}

/// A file's text, whichever way Windows or an editor has saved it.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    let size = open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes);
    if size.map_err(|error| unreadable(path, error))? as u64 > MAX_BYTES {
        let reason = format!("{} is larger than {MAX_MEBIBYTES} MiB", name_of(path));
        return Err(Problem::new(reason, "check that it is the right file, or split it"));
    }
    // A byte-order mark overrides the encoding that is asked for.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err(unreadable(path, "it is neither UTF-8, nor UTF-16 with a byte-order mark"));
    }
    Ok(text.into_owned())
}
