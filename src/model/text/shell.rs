//! Words of the commands that reports suggest.

use super::escape;

/// One word of a suggested shell command.
pub fn quote(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:@,=+".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.to_owned();
    }
    format!("'{}'", escape(word).replace('\'', r"'\''"))
}

/// A flag with its value, for a suggested command. A value that starts with a dash would be read as a flag.
pub fn flag(name: &str, value: &str) -> String {
    format!("{name}{}{}", if value.starts_with('-') { "=" } else { " " }, quote(value))
}

/// A file that the user named, for a suggested command. A pipe cannot be read again, so a variable stands for it.
pub fn file_word(path: &str, variable: &str) -> String {
    let is_descriptor =
        path == "-" || ["/dev/fd/", "/dev/stdin", "/proc/"].iter().any(|start| path.starts_with(start));
    let is_stream =
        || path != "/dev/null" && std::fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir());
    if is_descriptor || is_stream() { format!("\"${{{variable}:?}}\"") } else { quote(path) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_shell_reads_a_quoted_word_back_unchanged(word in "[ -~é]{0,20}") {
            prop_assert_eq!(shlex::split(&quote(&word)), Some(vec![word]));
        }
    }
}
