//! Lines of the log of a program that this tool knows nothing about.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::model::KnownError;

static TIMESTAMPS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:\s*\d{4}[-/]\d\d[-/]\d\d[T ][\d:.]+Z?(?:[+-][\d:]+)?)*"));
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\b(?:err(?:ors?)?|fatal|fail(?:ed|ure)?|invalid|cannot|can't|unable|denied|not found)\b")
});

static GRAVE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"\b(?:ERROR|FATAL|CRITICAL|EMERG)\b|^(?:[Ee]rror|[Ff]atal)\b|^[EF]\d{4} |level"?[=:]"?(?:error|fatal)"#,
    )
});
static SHUTDOWN: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)shutting down|requesting shutdown|stopping and waiting|manager: stopping|log(?:ging )?out\b|caught:? signal|\bSIG(?:TERM|INT)\b",
    )
});
static SIGNAL: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)signal|\bSIG|terminated|interrupt"));

#[expect(clippy::expect_used, reason = "the patterns are constants, which the tests compile")]
pub fn regex(pattern: &str) -> Regex {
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

/// For a program that runs: its latest complaint. It may hold a secret until it is made a `Quote`.
pub fn last_error(log: &str) -> Option<String> {
    let lines = before_shutdown(log);
    // A stack trace follows these, and is full of words that look like errors.
    let panic =
        lines.iter().rposition(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "));
    let place =
        panic.or_else(|| lines.iter().rposition(|line| ERROR.is_match(line) && !line.starts_with("* ")));
    with_details(lines.get(place.unwrap_or(lines.len().checked_sub(1)?)..)?)
}

/// For a run that has ended: its first grave error, since later ones mostly follow from that. What programs log while
/// they wait for others does not count.
pub fn first_error(log: &str) -> Option<String> {
    let lines = before_shutdown(log);
    let is_cause = |line: &String| {
        GRAVE.is_match(line) && KnownError::of(line).is_none_or(|error| !error.is_transient())
    };
    let has_panicked = lines.iter().any(|line| line.starts_with("panic: "));
    match lines.iter().position(is_cause).filter(|_| !has_panicked) {
        Some(place) => with_details(lines.get(place..)?),
        None => last_error(log),
    }
}

/// A program that stops logs errors that are no cause, such as a refusal after its own logout.
fn before_shutdown(log: &str) -> Vec<String> {
    let mut lines: Vec<String> = log.lines().map(plain_line).filter(|line| !line.is_empty()).collect();
    let end = lines.iter().position(|line| SHUTDOWN.is_match(line) && !ERROR.is_match(line));
    // With no error before it, the program has given its reason on its way out.
    let has_cause = |end: &usize| lines.iter().take(*end).any(|line| ERROR.is_match(line));
    let is_told_to_stop = |end: &usize| lines.get(*end).is_some_and(|line| SIGNAL.is_match(line));
    lines.truncate(end.filter(|end| has_cause(end) || is_told_to_stop(end)).unwrap_or(usize::MAX));
    lines
}

/// The first line, and those that belong to it if it is a heading.
fn with_details(lines: &[String]) -> Option<String> {
    let (first, rest) = lines.split_first()?;
    let items = rest.iter().take_while(|line| line.starts_with("* ")).count();
    let details = rest.iter().take(items.max(first.ends_with([':', '=']).into()));
    Some([first].into_iter().chain(details).map(String::as_str).collect::<Vec<_>>().join(" "))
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

    #[test]
    fn the_cause_of_a_run_that_has_ended_is_its_first_grave_error() {
        let (crd, logout) =
            ("ERROR no matches for kind \"TCPRoute\"", "[ERROR] connection error: ACL not found");
        for (log, expected) in [
            (format!("{crd}\n[INFO] consul-server-connection-manager: stopping\n{logout}"), crd),
            (format!("[ERROR] dial tcp: connection refused\n{crd}\n{logout}"), crd),
            (format!("[INFO] serving\n[INFO] Caught: signal=terminated\n{logout}"), "[INFO] serving"),
            (format!("[INFO] shutting down\n{crd}"), crd),
            (
                "==> 2 errors occurred:\n\t* invalid a\n\t* invalid b\n".to_owned(),
                "==> 2 errors occurred: * invalid a * invalid b",
            ),
        ] {
            assert_eq!(first_error(&log).as_deref(), Some(expected));
        }
    }
}
