//! The values that a quote must not show, however the program has escaped them.

use std::collections::BTreeSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;
use regex_lite::Regex;
use serde_json::Value;

use super::credentials::{is_credential_name, mixes_letters_and_digits, values_in};

/// A shorter value would hide ordinary words and numbers.
const MIN_BYTES: usize = 4;
/// A shorter value is hidden only where it is a whole word.
const MIN_BYTES_WITHIN_A_WORD: usize = 6;
/// A longer line is no password, and would be slow to search for.
const MAX_BYTES: usize = 1_024;
/// Any character that is not a letter or a digit, as URLs, JSON, Go, Python and XML escape it.
const ESCAPED: &str = r"(?:%(?:25)?[0-9A-Fa-f]{2}|\\+[ux][0-9A-Fa-f]{2,4}){1,4}|\\+[nrt]|&#?\w+;|\+";

/// It has no `Debug` and no `Default`: a caller must say what it knows.
pub struct Hidden {
    values: BTreeSet<String>,
    is_complete: bool,
}

impl Hidden {
    /// For a program that was given no secret. Add those that it was given.
    pub fn nothing() -> Self {
        Self { values: BTreeSet::new(), is_complete: true }
    }

    /// The program has secrets that could not be read, so none of its words are shown.
    pub fn unknown() -> Self {
        Self { is_complete: false, ..Self::nothing() }
    }

    /// A Secret's value: one credential, or a file that has some.
    pub fn add_secret(&mut self, text: &str) {
        self.add(&STANDARD_NO_PAD.encode(text));
        self.add_config(text);
        for line in text.lines() {
            self.add(line);
            let words = line.split(|c: char| c.is_whitespace() || "\"'=:,;@<>{}[]()".contains(c));
            words.filter(|word| mixes_letters_and_digits(word)).for_each(|word| self.add(word));
            // Files such as `.pgpass` name nothing, and end each line with the password.
            line.rsplit_once(':')
                .filter(|_| !line.contains([' ', '/']))
                .iter()
                .for_each(|(_, last)| self.add(last));
        }
    }

    /// Text that is no secret as a whole, such as a ConfigMap's file or a command.
    pub fn add_config(&mut self, text: &str) {
        for value in text.lines().filter(|line| line.len() <= 16 * MAX_BYTES).flat_map(values_in) {
            self.add(value);
            self.add(&percent_decode_str(value).decode_utf8_lossy());
        }
    }

    /// A variable or a field, which is a secret if its name says so.
    pub fn add_named(&mut self, name: &str, value: &str) {
        if is_credential_name(name) { self.add_secret(value) } else { self.add_config(value) }
    }

    /// All that is secret in a Kubernetes object, in Helm's values, or in the body of a request.
    pub fn add_document(&mut self, document: &Value) {
        self.add_field("", document);
    }

    fn add_field(&mut self, name: &str, value: &Value) {
        match value {
            Value::String(text) => self.add_named(name, text),
            Value::Number(number) => self.add_named(name, &number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_field(name, item)),
            Value::Object(fields) => {
                let is_secret = fields.get("kind").is_some_and(|kind| kind == "Secret");
                for (key, field) in fields {
                    match (key.as_str(), fields.get("name").and_then(Value::as_str)) {
                        ("data" | "stringData", _) if is_secret => self.add_data(field),
                        ("value", Some(variable)) => self.add_field(variable, field),
                        ("command" | "args", _) => self.add_words(field),
                        _ => self.add_field(key, field),
                    }
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn add_data(&mut self, data: &Value) {
        for value in data.as_object().into_iter().flat_map(|data| data.values()) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let decoded = STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok();
            decoded
                .and_then(|bytes| String::from_utf8(bytes).ok())
                .iter()
                .for_each(|plain| self.add_secret(plain));
            self.add_secret(&text);
        }
    }

    /// A flag and its value may be two words.
    fn add_words(&mut self, words: &Value) {
        let words: Vec<&str> = words.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        self.add_config(&words.join(" "));
    }

    fn add(&mut self, value: &str) {
        let value = value.trim();
        if (MIN_BYTES..=MAX_BYTES).contains(&value.len()) && !matches!(value, "true" | "false" | "null") {
            self.values.insert(value.to_owned());
        }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.is_complete
    }

    pub(super) fn ranges_in<'a>(&'a self, line: &'a str) -> impl Iterator<Item = Range<usize>> {
        let may_be_in_line = |value: &&String| {
            value.split(|c: char| !c.is_ascii_alphanumeric()).all(|letters| line.contains(letters))
        };
        self.values.iter().filter(may_be_in_line).flat_map(|value| {
            // If the pattern is too large to compile, the whole line goes.
            let pattern = Regex::new(&pattern_of(value)).ok();
            let whole = pattern.is_none().then_some(0..line.len());
            pattern
                .iter()
                .flat_map(|pattern| pattern.find_iter(line))
                .map(|found| found.range())
                .chain(whole)
                .collect::<Vec<_>>()
        })
    }
}

fn pattern_of(value: &str) -> String {
    let of_char = |c: char| match c {
        _ if c.is_ascii_alphanumeric() => c.to_string(),
        _ if c.is_whitespace() => format!("(?: |{ESCAPED})"),
        _ => format!(r"(?:\\*{}|{ESCAPED})", regex_lite::escape(&c.to_string())),
    };
    let pattern: String = value.chars().map(of_char).collect();
    let is_short_word =
        value.len() < MIN_BYTES_WITHIN_A_WORD && value.chars().all(|c| c.is_ascii_alphanumeric());
    if is_short_word { format!(r"\b{pattern}\b") } else { pattern }
}
