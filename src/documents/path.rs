//! The paths of the user's files in suggested commands.

use crate::model::text::quote;

/// The path as a shell word. A pipe cannot be read twice, so it becomes a shell variable for the user to set.
pub fn file_word(path: &str, variable: &str) -> String {
    let is_descriptor =
        path == "-" || ["/dev/fd/", "/dev/stdin", "/proc/"].iter().any(|start| path.starts_with(start));
    let is_stream =
        || path != "/dev/null" && std::fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir());
    if is_descriptor || is_stream() { format!("\"${{{variable}:?}}\"") } else { quote(path) }
}
