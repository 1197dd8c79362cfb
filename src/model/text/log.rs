//! Lines of the log of a program that this tool knows nothing about.

use std::sync::LazyLock;

use regex_lite::Regex;

static TIMESTAMPS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:\s*\d{4}[-/]\d\d[-/]\d\d[T ][\d:.]+(?:Z|[+-][\d:]+)?)*"));
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\b(?:err(?:ors?)?|fatal|fail(?:ed|ure)?|invalid|cannot|can't|unable|denied|not found)\b")
});

#[expect(clippy::expect_used, reason = "the patterns are constants, which the tests compile")]
pub(in crate::model) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// On one line, with no timestamp and no colours.
pub(in crate::model) fn plain_line(text: &str) -> String {
    TIMESTAMPS.replace(&console::strip_ansi_codes(text), "").trim().replace(char::is_whitespace, " ")
}

/// Splits off the timestamp that the kubelet puts before each line.
pub fn stamped_lines(log: &str) -> impl Iterator<Item = (jiff::Timestamp, &str)> {
    log.lines().filter_map(|line| {
        let (stamp, rest) = line.split_once(' ')?;
        Some((stamp.parse().ok()?, rest))
    })
}

/// The line that most likely says why a program ended. It may hold a secret until it is made a `Quote`.
pub fn last_error(log: &str) -> Option<String> {
    let lines: Vec<String> = log.lines().map(plain_line).filter(|line| !line.is_empty()).collect();
    // A stack trace follows these, and is full of words that look like errors.
    let panic =
        lines.iter().rposition(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "));
    let place = panic.or_else(|| lines.iter().rposition(|line| ERROR.is_match(line)));
    match lines.get(place.unwrap_or(lines.len().checked_sub(1)?)..)? {
        [heading, detail, ..] if heading.ends_with([':', '=']) => Some(format!("{heading} {detail}")),
        rest => rest.first().cloned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_error_is_found_before_the_lines_of_a_shutdown_or_a_trace() {
        for (log, expected) in [
            ("[ERROR] first\n[ERROR] second\n[INFO] Exit code: 1\n", "[ERROR] second"),
            ("==> 1 error occurred:\n\t* no such key\n\n", "==> 1 error occurred: * no such key"),
            ("panic: nil map\n\ngoroutine 1:\nmain.fail(errors.go)\n", "panic: nil map"),
            ("starting\nbye\n", "bye"),
        ] {
            assert_eq!(last_error(log).as_deref(), Some(expected));
        }
        assert_eq!(last_error("\n"), None);
    }
}
