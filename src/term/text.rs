//! Making text from a cluster safe to show, and numbers easy to read.

use std::time::Duration;

/// Spells out characters that would steer the terminal or reorder what it shows.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// One word of a suggested shell command.
pub fn quote(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:@,=+".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.to_owned();
    }
    format!("'{}'", escape(word).replace('\'', r"'\''"))
}

/// Ties a suggested kubectl or helm command to one cluster: pasted, it would otherwise act on the current one.
pub fn aimed(command: &str, context: &str, kubeconfig: Option<&str>) -> String {
    let (program, flag, rest) = match command.split_once(' ') {
        Some((program @ "kubectl", rest)) if !rest.contains("--kubeconfig") => (program, "--context", rest),
        Some((program @ "helm", rest)) => (program, "--kube-context", rest),
        _ => return command.to_owned(),
    };
    let file = kubeconfig.map(|path| format!(" --kubeconfig={}", quote(path))).unwrap_or_default();
    format!("{program}{file} {flag}={} {rest}", quote(context))
}

/// A foreign error text on one line, cut short, with every UUID hidden: Consul's secrets are UUIDs.
pub fn excerpt(text: &str) -> String {
    const LIMIT: usize = 300;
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
    fn a_command_is_aimed_at_its_cluster() {
        assert_eq!(
            aimed("kubectl delete a", "p 1", Some("k")),
            "kubectl --kubeconfig=k --context='p 1' delete a"
        );
        assert_eq!(aimed("helm upgrade a", "p", None), "helm --kube-context=p upgrade a");
        assert_eq!(aimed("kubeadm init", "p", None), "kubeadm init");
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
