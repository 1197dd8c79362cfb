//! Finds credentials in text of any program: by the name before them, by their place in an address, or by their look.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::model::text::regex;

const PASSWORDS: [&str; 5] = ["password", "passwd", "passphrase", "requirepass", "pwd"];
/// Too short to count as a part of a longer word.
const SHORT_PASSWORDS: [&str; 5] = ["pass", "pw", "auth", "credential", "credentials"];
const OTHER_CREDENTIALS: [&str; 11] = [
    "secret",
    "secretid",
    "token",
    "apikey",
    "secretkey",
    "accesskey",
    "cookie",
    "jwt",
    "authorization",
    "masterauth",
    "encrypt",
];
/// A name that ends in one of these is about a credential, and is not one.
const ABOUT: [&str; 9] =
    ["file", "path", "dir", "name", "ref", "length", "policy", "encryption", "authentication"];
/// What follows "password" or "token:" in a sentence. Any other word is taken for the value.
const PROSE: &str = "a access already an and are at authentication bad be been but can cannot change check connection \
    context could denied dial did does empty entry eof err error exists expired expires failed failure field file \
    forbidden from get has hash i illegal in incorrect input invalid key login may mismatch missing must needs nil no \
    none not null on open or pair permission policy post prompt provided put read rejected required reset rpc secret \
    secrets set should specified supplied that the timed tls too unable unexpected unknown unset verification will \
    with wrong yes";

static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z][\w.-]*\w"));
static WORD_OF_NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Z]?[a-z]+|[A-Z]+"));
/// Between a name and its value: an assignment, a call, a tag, the next item of a list, or a variable's `value`.
static BINDING: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?i)^(?:[\\"'\]>]*\s*(?:=>|:=|[=:])\s*|\(|>|[\\"'>]+\s*,\s*|,\s*["'<]|,\b|\W+value\W+)"#)
});
/// The same, in a sentence or between a flag and its value.
static GAP: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)^(?: +(?:for|of)(?: user)? +\S+)?(?: +(?:is|was|to|as))?(?: +|$)"));
/// A credential starts where the first group ends.
static INTRODUCERS: LazyLock<[Regex; 10]> = LazyLock::new(|| {
    [
        r"()-----BEGIN [A-Z ]*KEY",
        r"()\b(?:eyJ[\w-]+\.[\w.-]+|(?:hv)?[sbr]\.[\w-]{20,}|(?:gh[pos]_|glpat-|xox[bp]-|[sr]k_live_)[\w-]{8,})",
        r"\b((?:[Bb]earer|Basic|AUTH) +)\S*[A-Z0-9]",
        // In a URL, a DSN and Oracle's address.
        r"(://[^/\s:@]*:)(?:[^\s\d]\S*|\d+[^\s\d/]\S*|\d+)@",
        r"(://)[^/\s:@]{16,}@",
        r"(\b[\w.-]+:)[^\s/]\S*@(?:tcp\(|unix\(|\(|/|[\w.-]+(?::\d+)?(?:/|\s|$))",
        r"(\b(?:jdbc:oracle:\w+:|sqlplus +)\w+/)",
        r"(?i)(\bidentified (?:with \S+ )?(?:by|as) +)",
        r"(\b(?:(?:mysql|mariadb|mongo|sshpass|login\b).*? -p *|(?:redis|valkey)-cli\b.*? -a +|ldap.*? -w +|curl\b.*? (?:-u|--user) *[^\s:]+:))\S",
        // Kubernetes and Helm print the objects and the values that they refuse.
        r#"(\b(?:stringData\b\S*?|\.data\.\S+?):\s*|"(?:data|value)\\*"\s*:\s*|Unstructured\{Value:)"#,
    ]
    .map(regex)
});
static UUID: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
static BASE64: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z0-9+/]{20,}={0,2}"));
static URL_SAFE_BASE64: LazyLock<Regex> = LazyLock::new(|| regex(r"[\w-]{20,}={0,2}"));

/// Whether a variable, key or field of this name holds a password, which unlike a token or a key may also be in the data.
pub fn is_password_name(name: &str) -> bool {
    let words = words_of(name);
    words.last().is_some_and(|last| SHORT_PASSWORDS.contains(&last.as_str()))
        || words.iter().any(|word| PASSWORDS.iter().any(|password| word.contains(password)))
}

pub(super) fn is_credential_name(name: &str) -> bool {
    let words = words_of(name);
    let is_other = |word: &String| OTHER_CREDENTIALS.iter().any(|ending| word.ends_with(ending));
    match words.as_slice() {
        [.., last] if ABOUT.contains(&last.as_str()) => false,
        [.., _, last] if last == "key" => true,
        [.., word, last]
            if ["id", "value", "base", "hash"].contains(&last.as_str())
                && (is_other(word) || word == "key") =>
        {
            true
        }
        [.., last] => is_other(last) || last == "pin" || is_password_name(name),
        [] => false,
    }
}

fn words_of(name: &str) -> Vec<String> {
    WORD_OF_NAME.find_iter(name).map(|word| word.as_str().to_lowercase()).collect()
}

/// Where the line's first credential starts. Where it ends cannot be known.
pub(super) fn first(line: &str) -> Option<usize> {
    starts(line).min()
}

fn starts(line: &str) -> impl Iterator<Item = usize> {
    let named = NAME.find_iter(line).filter_map(|name| value_of(line, name.range()));
    let introduced = INTRODUCERS.iter().flat_map(|pattern| pattern.captures_iter(line));
    named.chain(introduced.filter_map(|found| Some(found.get(1)?.end()))).filter(|start| *start < line.len())
}

/// Where the value starts, if the name at this place is a credential's and has one.
fn value_of(line: &str, place: Range<usize>) -> Option<usize> {
    let (before, name, rest) = (line.get(..place.start)?, line.get(place.clone())?, line.get(place.end..)?);
    let is_bare_key = name.eq_ignore_ascii_case("key") && rest.starts_with(['=', '"', '\\']);
    if !is_bare_key && !is_credential_name(name) {
        return None;
    }
    let (separator, may_be_prose) = match BINDING.find(rest) {
        Some(binding) => (binding, binding.as_str().ends_with(' ') && binding.as_str().contains(':')),
        None => (GAP.find(rest)?, !before.ends_with('-')),
    };
    let value = rest.get(separator.end()..)?;
    // "Token" and "secret" are common words, and Kubernetes puts the quoted name of a Secret after them.
    let is_only_mentioned = !BINDING.is_match(rest)
        && !is_password_name(name)
        && (name.eq_ignore_ascii_case("secret") && value.starts_with('"')
            || !mixes_letters_and_digits(value.split(' ').next()?));
    let is_ambiguous_word =
        !BINDING.is_match(rest) && SHORT_PASSWORDS.contains(&name.to_lowercase().as_str());
    let is_prose = is_only_mentioned
        || starts_with_prose(value)
        || (is_ambiguous_word && !mixes_letters_and_digits(value.split(' ').next()?));
    (!may_be_prose || !is_prose).then_some(place.end + separator.end())
}

fn starts_with_prose(text: &str) -> bool {
    let word =
        text.split([' ', '=']).next().unwrap_or_default().trim_end_matches(['.', ',', ':', ';', ')', '!']);
    PROSE.split_whitespace().any(|prose| prose.eq_ignore_ascii_case(word))
}

pub(super) fn mixes_letters_and_digits(word: &str) -> bool {
    word.bytes().any(|byte| byte.is_ascii_digit()) && word.bytes().any(|byte| byte.is_ascii_alphabetic())
}

/// Each way to read the credentials in one line of a config: to their quote, to the next delimiter, or to the line's end.
pub(super) fn values_in(line: &str) -> impl Iterator<Item = &str> {
    starts(line).filter_map(|start| line.get(start..)).flat_map(|rest| {
        let rest = rest.trim_start_matches(['\\', '"', '\'', '<']).trim_end();
        let up_to = |ends: &[char]| rest.split(ends).next();
        let before_host = rest.rsplit_once('@').map(|(password, _)| password);
        let delimited = up_to(&['"', '\'', ' ', ',', ';', '&', '<', '}', ')']);
        [Some(rest), up_to(&['"']), up_to(&['\'']), before_host, delimited].into_iter().flatten()
    })
}

/// UUIDs, which Consul's secrets are, and what looks like base64 or hexadecimal.
pub(super) fn random_words(line: &str) -> impl Iterator<Item = Range<usize>> {
    let has_both_cases = |word: &str| word.contains(char::is_uppercase) && word.contains(char::is_lowercase);
    let url_safe = URL_SAFE_BASE64
        .find_iter(line)
        .filter(move |word| has_both_cases(word.as_str()) && looks_random(word.as_str()));
    let words = BASE64.find_iter(line).filter(|word| looks_random(word.as_str()));
    words.chain(url_safe).chain(UUID.find_iter(line)).map(|word| word.range())
}

/// Tells base64 and hexadecimal from paths and from names such as `CreateContainerConfigError`.
fn looks_random(word: &str) -> bool {
    let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_padded = word.ends_with('=') && word.len().is_multiple_of(4) && (capitals > 5 || digits > 0);
    is_padded || (capitals + digits) * 4 > word.len() || (digits > 0 && capitals > 0 && !word.contains('/'))
}

pub fn contains_uuid(text: &str) -> bool {
    UUID.is_match(text)
}
