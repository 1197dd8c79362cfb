//! Hides the secret half of kubeadm's join tokens, `abcdef.0123456789abcdef`, which people put where an id belongs.

/// It cannot be a real Secret's name, which has no capitals, and needs no quotes in a shell.
pub const REDACTED: &str = "REDACTED";

const ID_LENGTH: usize = 6;
pub const SECRET_LENGTH: usize = 16;

/// What stands before a token's id: in its Secret's name, its user's name, and its key in `cluster-info`.
const ID_PREFIXES: [&str; 3] = ["bootstrap-token-", "system:bootstrap:", "jws-kubeconfig-"];

/// Redacts everything that has a token's shape. That may hit names such as `consul.servicediscovery`, so use it only
/// on text for display.
pub fn redact(text: &str) -> String {
    redact_after(text, |before| !before.ends_with(|c: char| c.is_ascii_alphanumeric()))
}

/// Redacts only names that are derived from a token's id, so it is safe on any text.
pub fn redact_in_names(text: &str) -> String {
    redact_after(text, |before| ID_PREFIXES.iter().any(|prefix| before.ends_with(prefix)))
}

fn redact_after(text: &str, may_precede: impl Fn(&str) -> bool) -> String {
    let is_word = |word: &str| word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    let is_token_around = |dot: usize| {
        let (before, id) = text.get(..dot)?.split_at_checked(dot.checked_sub(ID_LENGTH)?)?;
        let (secret, after) = text.get(dot + 1..)?.split_at_checked(SECRET_LENGTH)?;
        let ends_there = !after.starts_with(|c: char| c.is_ascii_alphanumeric());
        Some(is_word(id) && is_word(secret) && ends_there && may_precede(before))
    };
    let (mut shown, mut copied) = (String::with_capacity(text.len()), 0);
    for (dot, _) in text.match_indices('.').filter(|(dot, _)| is_token_around(*dot) == Some(true)) {
        shown.extend([text.get(copied..=dot).unwrap_or_default(), REDACTED]);
        copied = dot + 1 + SECRET_LENGTH;
    }
    shown + text.get(copied..).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_loses_its_secret_and_keeps_its_id() {
        let text = "é --token abcdef.0123456789abcdef, bootstrap-token-ghijkl.0123456789abcdef";
        assert_eq!(redact(text), "é --token abcdef.REDACTED, bootstrap-token-ghijkl.REDACTED");
        for other in ["aclctl.0123456789abcdef0", "example.0123456789abcdef", "ééé.éééééééééé", "."]
        {
            assert_eq!(redact(other), other);
        }
    }

    #[test]
    fn a_host_of_that_shape_is_no_name_of_a_token() {
        let text = "consul.servicediscovery system:bootstrap:abcdef.0123456789abcdef";
        assert_eq!(redact_in_names(text), "consul.servicediscovery system:bootstrap:abcdef.REDACTED");
    }
}
