//! Files that the user names.

use std::io::Read;
use std::path::Path;

use crate::client::Problem;

const LARGEST: u64 = 256 << 20;

/// A file's text, or stdin's for `-`, whichever way Windows or an editor has saved it.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    let unreadable =
        |why: String| Problem::new(format!("cannot read {}: {why}", path.display()), "check the file");
    let source: std::io::Result<Box<dyn Read>> = match path.to_str() {
        Some("-") => Ok(Box::new(std::io::stdin())),
        _ => std::fs::File::open(path).map(|file| Box::new(file) as _),
    };
    let mut bytes = Vec::new();
    let size = source.and_then(|source| source.take(LARGEST + 1).read_to_end(&mut bytes));
    if size.map_err(|error| unreadable(error.to_string()))? as u64 > LARGEST {
        return Err(unreadable("it is larger than 256 MiB".to_owned()));
    }
    // A byte-order mark overrides the encoding that is asked for.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err(unreadable("it is neither UTF-8, nor UTF-16 with a byte-order mark".to_owned()));
    }
    Ok(text.into_owned())
}
