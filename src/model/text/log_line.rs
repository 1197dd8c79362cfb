//! Quoting the log of a program that this tool knows nothing about.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::excerpt;

const HIDDEN: &str = "<hidden>";
/// A shorter value of a Secret would hide ordinary words and numbers.
const MIN_SECRET_LENGTH: usize = 5;

/// The first group of each is kept, and the rest is hidden.
static SECRETS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    const NAME: &str = "(?:token|pass(?:word|wd|phrase)?|pwd|secret(?:_?id)?|cookie|encrypt|credentials?|jwt|[_-]key|apikey)";
    const VALUE: &str = r#"(?:\\?"[^"]*"|'[^']*'|[^\s,;&]+)"#;
    [
        r"()-----BEGIN [A-Z ]*KEY-----.*".to_owned(),
        r"(?i)(\b(?:bearer|authorization: *basic) +)\S+".to_owned(),
        r"(://[^/\s:@]*:)[^\s@]+@".to_owned(),
        format!(r#"(?i)({NAME}\\?["']? *[=:] *|\bkey\\?["']? *= *|"key\\?" *: *){VALUE}"#),
        format!(r"(?i)((?:\s--?[a-z-]*{NAME}|\bpassword) +){VALUE}"),
        r"()\b(?:eyJ[\w-]+\.[\w.-]+|(?:hv)?[sbr]\.[\w-]{20,})".to_owned(),
    ]
    .map(|pattern| regex(&pattern))
});
static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z0-9+/]{20,}={0,2}"));
static TIMESTAMPS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:\s*\d{4}[-/]\d\d[-/]\d\d[T ][\d:.]+(?:Z|[+-][\d:]+)?)*"));
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\b(?:err(?:ors?)?|fatal|fail(?:ed|ure)?|invalid|cannot|can't|unable|denied|not found)\b")
});

#[expect(clippy::expect_used, reason = "the patterns are constants, which the tests compile")]
fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// One line, shortened, with no timestamp. It hides each of `secrets`, and whatever looks like a token, key or password.
pub fn quote_log(line: &str, secrets: &[&str]) -> String {
    let mut secrets: Vec<&str> = secrets
        .iter()
        .flat_map(|secret| secret.lines())
        .map(str::trim)
        .filter(|one| one.len() >= MIN_SECRET_LENGTH)
        .collect();
    // One secret may be a part of another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let line = TIMESTAMPS.replace(line, "").replace('\n', " ");
    let line = secrets.into_iter().fold(line, |line, secret| line.replace(secret, HIDDEN));
    let line = SECRETS
        .iter()
        .fold(line, |line, pattern| pattern.replace_all(&line, format!("${{1}}{HIDDEN}")).into_owned());
    let hide_random = |word: &Captures<'_>| {
        let word = word.get(0).map_or("", |word| word.as_str());
        if looks_random(word) { HIDDEN } else { word }.to_owned()
    };
    excerpt(&LONG_WORD.replace_all(&line, hide_random))
}

/// Tells base64 and hexadecimal from paths and from names such as `CreateContainerConfigError`.
fn looks_random(word: &str) -> bool {
    let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_padded = word.ends_with('=') && word.len().is_multiple_of(4) && (capitals > 5 || digits > 0);
    is_padded || (capitals + digits) * 4 > word.len() || (digits > 0 && capitals > 0 && !word.contains('/'))
}

/// The line that most likely says why a program ended. Quote it with [`quote_log`].
pub fn last_error(log: &str) -> Option<String> {
    let lines = log.lines().map(|line| TIMESTAMPS.replace(line, "").trim().to_owned());
    let lines: Vec<String> = lines.filter(|line| !line.is_empty()).collect();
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
    use base64::Engine;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn tokens_keys_and_passwords_are_hidden() {
        for line in [
            "login failed: password=hunter2 user=bob",
            r#"bad config {"encrypt": "hunter2", "a": 1}"#,
            r#"error="cannot parse \"token\": \"hunter2\"""#,
            "exec: run --db-password hunter2",
            "wrong password hunter2",
            "dial postgres://bob:hunter2@db/app",
            "Authorization: Bearer hunter2",
            "AWS_SECRET_ACCESS_KEY = 'hunter2 x'",
            "GET /v1/kv?token=hunter2&recurse",
            "denied for eyJhbGciOi.hunter2.c2ln",
            "denied for hvs.hunter2aaaaaaaaaaaaaaaaaaaa",
            "got -----BEGIN EC PRIVATE KEY----- hunter2",
        ] {
            assert!(!quote_log(line, &[]).contains("hunter2"), "{}", quote_log(line, &[]));
        }
        assert_eq!(
            quote_log("no such user: open sesame", &["open", "open sesame\n"]),
            "no such user: <hidden>"
        );
    }

    #[test]
    fn ordinary_errors_stay_whole() {
        for line in [
            "==> failed to load cert/key pair: tls: failed to find any PEM data in certificate input",
            "open /consul/userconfig/certificates/tls.crt: no such file or directory",
            r#"CreateContainerConfigError: secret "consul-gossip-encryption-key" not found"#,
            "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.",
            "encrypt has invalid key: illegal base64 data at input byte 3",
            "Failure: PUT /v1/acl/bootstrap/replication/status",
        ] {
            assert_eq!(
                quote_log(&format!("2026-01-01T08:00:00.1Z 2026-01-01T08:00:00.000Z {line}"), &[]),
                line
            );
        }
    }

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

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_gossip_key_is_quoted(bytes: [u8; 32], length in prop::sample::select(vec![16, 24, 32])) {
            let key = base64::engine::general_purpose::STANDARD.encode(&bytes[..length]);
            prop_assert_eq!(quote_log(&format!("cannot use {key} here"), &[]), "cannot use <hidden> here");
        }

        #[test]
        fn a_quote_is_one_short_line(line in "(?s).{0,600}") {
            let quoted = quote_log(&line, &[]);
            prop_assert!(quoted.len() < 320 && !quoted.contains('\n'));
        }
    }
}
