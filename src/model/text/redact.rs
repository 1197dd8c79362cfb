//! Hides secrets in text that other programs wrote.

use crate::model::join_token;

/// Another program's error on one line, shortened, with join tokens and every UUID hidden: Consul's secrets are UUIDs.
pub fn excerpt(text: &str) -> String {
    const MAX_BYTES: usize = 300;
    let text = join_token::redact(text);
    let mut rest = text.trim();
    let mut shown = String::new();
    while let Some(c) = rest.chars().next() {
        if shown.len() >= MAX_BYTES {
            shown.push('…');
            break;
        }
        rest = if let Some(tail) = strip_uuid(rest) {
            shown.push_str("<hidden>");
            tail
        } else {
            shown.push(if c.is_whitespace() { ' ' } else { c });
            rest.strip_prefix(c).unwrap_or_default()
        };
    }
    shown
}

pub fn contains_uuid(text: &str) -> bool {
    (0..text.len()).any(|start| text.get(start..).and_then(strip_uuid).is_some())
}

/// What follows the UUID that the text starts with.
fn strip_uuid(text: &str) -> Option<&str> {
    let (head, tail) = text.split_at_checked(uuid::fmt::Hyphenated::LENGTH)?;
    uuid::Uuid::try_parse(head).is_ok().then_some(tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excerpt_hides_uuids_and_keeps_one_line() {
        let text = "bad\ntoken=3f1c9a52-7b1e-4c7d-9d55-0a6b2f9e8c11é!";
        assert_eq!(excerpt(text), "bad token=<hidden>é!");
        assert!(excerpt(&"é".repeat(10_000)).len() < 310);
    }
}
