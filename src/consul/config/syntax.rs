//! Flattens Consul's JSON and HCL 1 into paths and values.
//!
//! The HCL crates read version 2, which refuses what the chart writes: `tokens { agent = "a", replication = "b" }`.

use std::iter::Peekable;
use std::str::Chars;

const MAX_DEPTH: usize = 32;
/// The memory for all paths. Each entry has a copy of its own, so a small text could take a lot. Real configs take a
/// few kB.
const MAX_PATH_BYTES: usize = 16 << 20;

/// One scalar. Lists add nothing to the path, since Consul treats a list of blocks like one block.
#[derive(Debug, PartialEq)]
pub struct Assignment {
    pub path: Vec<String>,
    pub value: String,
    /// Tells apart two blocks that have the same path.
    pub block: usize,
}

/// It never quotes the text, which holds secrets.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{cause} at line {line}")]
pub struct SyntaxError {
    pub line: usize,
    cause: SyntaxFault,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
enum SyntaxFault {
    #[error("not valid JSON or HCL")]
    Malformed,
    #[error("nesting deeper than {MAX_DEPTH}")]
    TooDeep,
    #[error("more than 16 MiB of keys")]
    TooManyKeys,
}

impl SyntaxError {
    /// The text is beyond this reader's limits, and may be valid all the same.
    pub fn is_limit(&self) -> bool {
        self.cause != SyntaxFault::Malformed
    }
}

pub fn flatten(text: &str) -> Result<Vec<Assignment>, SyntaxError> {
    let chars = text.trim_start_matches('\u{feff}').chars().peekable();
    let mut reader = Reader {
        chars,
        line: 1,
        block: 0,
        path: Vec::new(),
        entries: Vec::new(),
        bytes_left: MAX_PATH_BYTES,
        cause: SyntaxFault::Malformed,
    };
    match reader.document() {
        Some(()) => Ok(reader.entries),
        None => Err(SyntaxError { line: reader.line, cause: reader.cause }),
    }
}

/// Each method gives `None` at the first thing that it cannot read.
struct Reader<'a> {
    chars: Peekable<Chars<'a>>,
    line: usize,
    block: usize,
    path: Vec<String>,
    entries: Vec<Assignment>,
    bytes_left: usize,
    /// The cause to report if reading stops.
    cause: SyntaxFault,
}

impl Reader<'_> {
    fn document(&mut self) -> Option<()> {
        if self.peek() == Some('{') {
            self.value(0)?;
        } else {
            self.members(0)?;
        }
        self.peek().is_none().then_some(())
    }

    /// `key = value`, `"key": value` or `key "label" { … }`, up to a closing brace or the end.
    fn members(&mut self, depth: usize) -> Option<()> {
        while !matches!(self.peek(), None | Some('}')) {
            let outer = self.path.len();
            while self.path.len() == outer || !matches!(self.peek()?, '=' | ':' | '{') {
                self.require(self.path.len() < MAX_DEPTH, SyntaxFault::TooDeep)?;
                let key = self.scalar()?;
                self.path.push(key);
            }
            let _ = self.eat('=') || self.eat(':');
            self.value(depth)?;
            self.path.truncate(outer);
            self.eat(',');
        }
        Some(())
    }

    fn value(&mut self, depth: usize) -> Option<()> {
        self.require(depth <= MAX_DEPTH, SyntaxFault::TooDeep)?;
        if self.eat('{') {
            // No two blocks with an entry of one path begin after the same number of entries.
            let outer = std::mem::replace(&mut self.block, self.entries.len() + 1);
            self.members(depth + 1)?;
            self.block = outer;
            return self.eat('}').then_some(());
        }
        if self.eat('[') {
            while !self.eat(']') {
                self.value(depth + 1)?;
                self.eat(',');
            }
            return Some(());
        }
        let quoted = self.peek()? == '"';
        let value = self.scalar()?;
        if quoted || value != "null" {
            let size: usize = self.path.iter().map(|key| key.len() + size_of::<String>()).sum();
            self.require(size < self.bytes_left, SyntaxFault::TooManyKeys)?;
            self.bytes_left -= size;
            self.entries.push(Assignment { path: self.path.clone(), value, block: self.block });
        }
        Some(())
    }

    fn require(&mut self, holds: bool, cause: SyntaxFault) -> Option<()> {
        if !holds {
            self.cause = cause;
        }
        holds.then_some(())
    }

    fn scalar(&mut self) -> Option<String> {
        match self.peek()? {
            '"' => self.quoted(),
            '<' => self.here_document(),
            _ => self.word(),
        }
    }

    fn quoted(&mut self) -> Option<String> {
        let mut raw = String::from(self.next()?);
        loop {
            let c = self.next()?;
            raw.push(c);
            match c {
                '\\' => raw.push(self.next()?),
                '"' => return serde_json::from_str(&raw).ok(),
                _ => {}
            }
        }
    }

    fn here_document(&mut self) -> Option<String> {
        let opening = self.through('\n');
        let end = opening.strip_prefix("<<")?.trim_start_matches('-').trim();
        let mut text = String::new();
        loop {
            self.chars.peek()?;
            let line = self.through('\n');
            if line.trim() == end {
                return Some(text);
            }
            text.push_str(&line);
        }
    }

    /// A number, a name, or a `${VARIABLE}` that the pod's shell will fill in.
    fn word(&mut self) -> Option<String> {
        let mut word = String::new();
        while let Some(c) = self.chars.next_if(|c| c.is_alphanumeric() || "_-+.$".contains(*c)) {
            word.push(c);
            if c == '$' && self.chars.peek() == Some(&'{') {
                word.push_str(&self.through('}'));
            }
        }
        Some(word).filter(|word| !word.is_empty())
    }

    fn eat(&mut self, expected: char) -> bool {
        self.peek() == Some(expected) && self.next().is_some()
    }

    /// The next character that is neither space nor comment.
    fn peek(&mut self) -> Option<char> {
        loop {
            let mut ahead = self.chars.clone();
            match (ahead.next()?, ahead.next()) {
                ('#', _) | ('/', Some('/')) => drop(self.through('\n')),
                ('/', Some('*')) => {
                    self.chars = ahead;
                    while self.chars.peek().is_some() && !self.through('/').ends_with("*/") {}
                }
                (c, _) if c.is_whitespace() => drop(self.next()),
                (c, _) => return Some(c),
            }
        }
    }

    /// Everything up to and with `last`, or to the end.
    fn through(&mut self, last: char) -> String {
        let mut text = String::new();
        while !text.ends_with(last) {
            let Some(c) = self.next() else { break };
            text.push(c);
        }
        text
    }

    fn next(&mut self) -> Option<char> {
        self.chars.next().inspect(|c| self.line += usize::from(*c == '\n'))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn lines(text: &str) -> Vec<String> {
        flatten(text)
            .unwrap()
            .iter()
            .map(|entry| format!("{}={}", entry.path.join("/"), entry.value))
            .collect()
    }

    #[test]
    fn json_and_hcl_flatten_alike() {
        let json = r#"{"node_prefix": {"": {"policy": "write"}}, "ports": [{"http": -1}], "gone": null}"#;
        let hcl = "\u{feff}# a\r\nnode_prefix \"\" { policy = \"write\" } // b\r\n/* c / d */ ports = { http = -1, }";
        assert_eq!(lines(json), ["node_prefix//policy=write", "ports/http=-1"]);
        assert_eq!(lines(hcl), lines(json));
    }

    #[test]
    fn here_documents_and_shell_variables_are_values() {
        assert_eq!(lines("a = <<-END\n  } b = 1\n  END\nc = ${PORT}"), ["a=  } b = 1\n", "c=${PORT}"]);
    }

    #[test]
    fn an_error_gives_the_line_and_nothing_else() {
        let error = flatten("a = 1\nb = \"s3cret\" ]").unwrap_err();
        assert_eq!(error.to_string(), "not valid JSON or HCL at line 2");
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(flatten(&format!("a = {}", "[".repeat(100_000))).is_err());
        assert!(flatten(&"a {".repeat(100_000)).is_err());
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn any_text_ends_in_entries_or_in_a_line_of_it(text in r#"[a1 "\\{}\[\]=:,#/*<$\n]{0,40}"#) {
            if let Err(error) = flatten(&text) {
                prop_assert!(error.line <= text.matches('\n').count() + 1);
            }
        }

        #[test]
        fn any_json_string_comes_back_whole(key in ".{0,8}", value in ".{0,20}") {
            let text = serde_json::json!({ "outer": { key.clone(): value } }).to_string();
            prop_assert_eq!(flatten(&text), Ok(vec![Assignment { path: vec!["outer".into(), key], value, block: 1 }]));
        }
    }
}
