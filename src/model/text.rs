//! Making text from a cluster safe to show, and numbers easy to read.

use std::time::Duration;

use super::join_token;

/// Spells out characters that would steer the terminal or reorder what it shows, and hides a join token in a name.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in join_token::redact_in_names(text).chars() {
        if is_unsafe(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// The same for JSON, whose writer leaves some of them as they are.
pub fn escape_in_quotes(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in join_token::redact_in_names(json).chars() {
        if is_unsafe(c) && c != '\n' {
            escaped.extend(format!("\\u{:04x}", u32::from(c)).chars());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// XML forbids the last two.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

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

/// A foreign error text on one line, cut short, with join tokens and every UUID hidden: Consul's secrets are UUIDs.
pub fn excerpt(text: &str) -> String {
    const LIMIT: usize = 300;
    let text = join_token::redact(text);
    let mut rest = text.trim();
    let mut shown = String::new();
    while let Some(c) = rest.chars().next() {
        if shown.len() >= LIMIT {
            shown.push('…');
            break;
        }
        rest = match rest.split_at_checked(36) {
            Some((head, tail)) if uuid::Uuid::try_parse(head).is_ok() => {
                shown.push_str("<hidden>");
                tail
            }
            _ => {
                shown.push(if c.is_whitespace() { ' ' } else { c });
                rest.strip_prefix(c).unwrap_or_default()
            }
        };
    }
    shown
}

/// "1 error", "2 errors".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// "45 s", "12 min", "3 h", "9 d".
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        0 if !duration.is_zero() => format!("{} ms", duration.as_millis()),
        s @ 0..180 => format!("{s} s"),
        s @ 180..7_200 => format!("{} min", s / 60),
        s @ 7_200..172_800 => format!("{} h", s / 3_600),
        s => format!("{} d", s / 86_400),
    }
}

/// As kubectl reads it: a bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let friendly = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    let seconds = text.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()));
    seconds.or_else(friendly).ok_or_else(|| "expected a duration, such as 45s or 1m30s".to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn escape_spells_out_terminal_controls() {
        assert_eq!(escape("a\x1b[2J\nb\u{202e}é"), r"a\u{1b}[2J\nb\u{202e}é");
    }

    #[test]
    fn excerpt_hides_uuids_and_keeps_one_line() {
        let text = "bad\ntoken=3f1c9a52-7b1e-4c7d-9d55-0a6b2f9e8c11é!";
        assert_eq!(excerpt(text), "bad token=<hidden>é!");
        assert!(excerpt(&"é".repeat(10_000)).len() < 310);
    }

    #[test]
    fn durations_are_read_as_by_kubectl() {
        let millis = |text| duration(text).map(|duration| duration.as_millis()).ok();
        assert_eq!(
            ["0", "45", "1m30s", "500ms", "1.5s"].map(millis),
            [0, 45_000, 90_000, 500, 1_500].map(Some)
        );
        assert_eq!(["-5s", "soon", ""].map(millis), [None; 3]);
    }

    #[test]
    fn span_picks_a_readable_unit() {
        let spans = [500, 70_000, 600_000, 10_800_000].map(|ms| span(Duration::from_millis(ms)));
        assert_eq!(spans, ["500 ms", "70 s", "10 min", "3 h"]);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_shell_reads_a_quoted_word_back_unchanged(word in "[ -~é]{0,20}") {
            prop_assert_eq!(shlex::split(&quote(&word)), Some(vec![word]));
        }
    }
}
