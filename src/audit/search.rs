//! From an error text to the codes that list it.

use super::{Code, Registry};

impl Registry {
    /// The text may be a part of a known one, or a whole log line that holds it. The closest come first.
    pub fn search(self, text: &str) -> Vec<&'static Code> {
        let wanted = words(text);
        let closeness =
            |code: &Code| code.symptom.lines().map(|known| shared_words(&words(known), &wanted)).max();
        let mut found: Vec<_> = self
            .codes()
            .filter_map(|code| Some((closeness(code).filter(|words| *words > 0)?, code)))
            .collect();
        found.sort_by_key(|(words, _)| std::cmp::Reverse(*words));
        found.into_iter().map(|(_, code)| code).collect()
    }
}

/// A text's words in lower case, without the numbers, which differ from one cluster to the next.
fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.contains(char::is_alphabetic));
    words.map(str::to_lowercase).collect()
}

/// How many words agree. It is 0 unless one text holds the other, or both hold a long run of words.
fn shared_words(known: &[String], wanted: &[String]) -> usize {
    const LONG_RUN: usize = 4;
    let holds_in_order = |whole: &[String], part: &[String]| {
        let mut rest = whole.iter();
        part.iter().all(|word| rest.any(|other| other == word))
    };
    if holds_in_order(wanted, known) {
        return known.len();
    }
    let is_shared =
        |length: &usize| wanted.windows(*length).any(|run| known.windows(*length).any(|other| other == run));
    let longest = (1..=known.len().min(wanted.len())).rev().find(is_shared).unwrap_or(0);
    // Programs wrap one another's errors, so the end of a known text is what a log line has of it.
    let has_ending = known.last_chunk::<3>().is_some_and(|ending| wanted.windows(3).any(|run| run == ending));
    if longest == wanted.len() || longest >= LONG_RUN || has_ending { longest } else { 0 }
}

#[cfg(test)]
mod tests {
    use crate::areas::ALL;

    fn finds(text: &str, code: &str) -> bool {
        ALL.search(text).iter().any(|found| found.name == code)
    }

    #[test]
    fn each_known_text_finds_its_code_alone_and_inside_a_log_line() {
        for code in ALL.codes() {
            for text in code.symptom.lines() {
                let line = format!(
                    "2026-01-01T00:00:00.000Z [ERROR] a.b: {} x=1",
                    text.replace('…', "some thing").to_uppercase()
                );
                assert!(finds(text, code.name) && finds(&line, code.name), "{text}");
            }
        }
    }

    #[test]
    fn a_part_is_enough_and_other_text_finds_nothing() {
        assert!(finds("acl not found", "acl/server-token-invalid"));
        assert!(finds(
            "[ERROR] agent.http: Request error: method=GET error=\"ACL not found\"",
            "acl/bootstrap-token-invalid"
        ));
        for text in ["", "403", "the disk is on fire"] {
            assert_eq!(ALL.search(text).len(), 0, "{text}");
        }
    }
}
