//! Makes text from a cluster safe to print.

use crate::model::join_token;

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
    without_runner_commands(&escaped, r"\[")
}

/// Like [`escape`], for finished JSON: `serde_json` leaves some of those characters unescaped.
pub fn escape_in_quotes(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in join_token::redact_in_names(json).chars() {
        if is_unsafe(c) && c != '\n' {
            escaped.extend(format!("\\u{:04x}", u32::from(c)).chars());
        } else {
            escaped.push(c);
        }
    }
    without_runner_commands(&escaped, r"\u005b")
}

/// The runners of GitHub and Azure obey these anywhere in a line.
fn without_runner_commands(text: &str, bracket: &str) -> String {
    ["##", "##vso"]
        .iter()
        .fold(text.to_owned(), |text, start| text.replace(&format!("{start}["), &format!("{start}{bracket}")))
}

/// Controls, line separators, bidirectional overrides, and the two code points that XML forbids.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_spells_out_terminal_controls() {
        assert_eq!(escape("a\x1b[2J\nb\u{202e}é"), r"a\u{1b}[2J\nb\u{202e}é");
    }
}
