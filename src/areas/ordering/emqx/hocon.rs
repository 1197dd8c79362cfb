//! Reads EMQX's dialect of HOCON into paths and values.
//!
//! The HOCON crates read local files or the environment when the text asks, or treat broken text as an empty config.
//! This file does no I/O and imports nothing from the crate, so that the fuzz target can include it.

use std::collections::BTreeMap;
use std::rc::Rc;

const MAX_DEPTH: usize = 32;
const MAX_KEY_LENGTH: usize = 512;
/// A ConfigMap holds 1 MiB.
const MAX_BYTES: usize = 2 << 20;
/// How many substitutions one value may take, and how long it may grow by them.
const MAX_SUBSTITUTIONS: usize = 16;
const MAX_SUBSTITUTE_LENGTH: usize = 1_024;

/// The elements of an array are numbered from 1, as EMQX does in its errors.
pub type Path = Vec<Rc<str>>;

/// It has no `Debug`: values hold passwords.
#[derive(Clone, Default)]
pub struct Config {
    pub entries: BTreeMap<Path, Setting>,
    /// The first line whose value cannot be known: an `include`, or a substitution of anything but a plain value.
    pub partial_at: Option<usize>,
}

#[derive(Clone)]
pub struct Setting {
    pub value: String,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at line {line}")]
pub struct SyntaxError {
    pub line: usize,
    cause: &'static str,
}

#[derive(Clone)]
enum Piece {
    Bare(String),
    Quoted(String),
    Substitution(String),
}

#[derive(Clone)]
enum Token {
    /// Pieces with no space between them.
    Word(Vec<Piece>),
    Mark(char),
}

pub fn parse(text: &str) -> Result<Config, SyntaxError> {
    if text.len() > MAX_BYTES {
        return Err(SyntaxError { line: 1, cause: "more than 2 MiB of text" });
    }
    let mut scanner = Scanner { rest: text.trim_start_matches('\u{feff}'), line: 1 };
    let tokens = std::iter::from_fn(|| scanner.token().transpose()).collect::<Result<Vec<_>, _>>()?;
    let mut parser = Parser { tokens: &tokens, line: 1, values: BTreeMap::new(), partial_at: None };
    parser.members(&Path::new(), None)?;

    let mut config = Config { partial_at: parser.partial_at, ..Config::default() };
    for (path, (pieces, line)) in &parser.values {
        match parser.join(pieces, &mut { MAX_SUBSTITUTIONS }) {
            Some(value) => drop(config.entries.insert(path.clone(), Setting { value, line: *line })),
            None => drop(config.partial_at.get_or_insert(*line)),
        }
    }
    Ok(config)
}

/// Takes out what a new value at `path` replaces: all below it, and any plain value above it.
pub fn clear<T>(entries: &mut BTreeMap<Path, T>, path: &[Rc<str>]) {
    while let Some(below) =
        entries.range(path.to_vec()..).next().map(|(key, _)| key.clone()).filter(|key| key.starts_with(path))
    {
        entries.remove(&below);
    }
    for above in (0..path.len()).filter_map(|length| path.get(..length)) {
        entries.remove(above);
    }
}

struct Scanner<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Scanner<'a> {
    fn token(&mut self) -> Result<Option<(Token, usize)>, SyntaxError> {
        loop {
            self.take_while(char::is_whitespace);
            if !self.rest.starts_with('#') && !self.rest.starts_with("//") {
                break;
            }
            self.take_while(|c| c != '\n');
        }
        let (line, mut pieces) = (self.line, Vec::new());
        while let Some(piece) = self.piece()? {
            pieces.push(piece);
        }
        match self.rest.chars().next() {
            _ if !pieces.is_empty() => Ok(Some((Token::Word(pieces), line))),
            Some(mark @ ('{' | '}' | '[' | ']' | '=' | ':' | ',')) => {
                self.take(1);
                Ok(Some((Token::Mark(mark), line)))
            }
            Some(_) => Err(SyntaxError { line, cause: "a character that needs quotes" }),
            None => Ok(None),
        }
    }

    fn piece(&mut self) -> Result<Option<Piece>, SyntaxError> {
        let unclosed = SyntaxError { line: self.line, cause: "an unclosed quote or substitution" };
        let piece = if self.rest.starts_with("\"\"\"") {
            let text = self.enclosed(3, "\"\"\"").ok_or(unclosed)?;
            let indented = text.strip_prefix('~').filter(|text| text.starts_with(['\r', '\n']));
            Piece::Quoted(indented.map_or(text, |text| text.trim_end_matches('~').trim()).to_owned())
        } else if self.rest.starts_with('"') {
            Piece::Quoted(self.quoted().ok_or(unclosed)?)
        } else if self.rest.starts_with("${") {
            Piece::Substitution(self.enclosed(2, "}").ok_or(unclosed)?.to_owned())
        } else {
            match self.take_while(|c| c.is_alphanumeric() || "_.@%-|+".contains(c)) {
                "" => return Ok(None),
                text => Piece::Bare(text.to_owned()),
            }
        };
        Ok(Some(piece))
    }

    /// An unknown escape is kept, as in `"\d"`.
    fn quoted(&mut self) -> Option<String> {
        let mut text = String::new();
        self.take(1);
        loop {
            text.push_str(self.take_while(|c| c != '"' && c != '\\'));
            match self.take(1) {
                "" => return None,
                "\"" => return Some(text),
                _ => {}
            }
            let escaped = self.rest.chars().next()?;
            self.take(escaped.len_utf8());
            match escaped {
                'n' => text.push('\n'),
                't' => text.push('\t'),
                'r' => text.push('\r'),
                '"' | '\\' | '/' => text.push(escaped),
                _ => text.extend(['\\', escaped]),
            }
        }
    }

    fn enclosed(&mut self, opening: usize, closing: &str) -> Option<&'a str> {
        self.take(opening);
        let text = self.take(self.rest.find(closing)?);
        self.take(closing.len());
        Some(text)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()))
    }

    /// Empty at the end of the text.
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at_checked(length).unwrap_or(("", self.rest));
        self.line += taken.matches('\n').count();
        self.rest = rest;
        taken
    }
}

struct Parser<'a> {
    tokens: &'a [(Token, usize)],
    /// The line of the last token taken.
    line: usize,
    values: BTreeMap<Path, (Vec<Piece>, usize)>,
    partial_at: Option<usize>,
}

impl<'a> Parser<'a> {
    /// Objects merge, so this only adds. `closing` is `None` at the root, whose braces are optional.
    fn members(&mut self, path: &Path, closing: Option<char>) -> Result<(), SyntaxError> {
        loop {
            let is_key = self.is_at_key();
            match self.next() {
                None if closing.is_none() => return Ok(()),
                None => return Err(self.error("an unclosed brace")),
                Some(Token::Mark(mark)) if Some(*mark) == closing => return Ok(()),
                Some(Token::Mark(',')) => {}
                Some(Token::Mark('{')) if closing.is_none() => self.members(path, Some('}'))?,
                Some(Token::Word(key)) if is_key => {
                    let path = self.below(path, &segments(key))?;
                    let _ = self.eat('=') || self.eat(':');
                    self.value(&path, true)?;
                }
                Some(Token::Word(word))
                    if is_include(word) && matches!(self.next(), Some(Token::Word(_))) =>
                {
                    self.partial_at.get_or_insert(self.line);
                }
                Some(Token::Word(_)) => return Err(self.error("a key with no value")),
                Some(Token::Mark(_)) => return Err(self.error("a stray bracket or sign")),
            }
        }
    }

    fn value(&mut self, path: &Path, is_member: bool) -> Result<(), SyntaxError> {
        let is_key = self.is_at_key() && is_member;
        let (mut pieces, line) = match self.next() {
            Some(Token::Mark('{')) => return self.members(path, Some('}')),
            Some(Token::Mark('[')) => return self.elements(path),
            Some(Token::Word(pieces)) if !is_key => (pieces.clone(), self.line),
            _ => return Err(self.error("a key with no value")),
        };
        // A line break is plain space, so words join until one of them is a key.
        while let Some((Token::Word(more), _)) = self.tokens.first()
            && is_member
            && !self.is_at_key()
            && !is_include(more)
        {
            pieces.extend(more.iter().cloned());
            self.next();
        }
        clear(&mut self.values, path);
        if !matches!(pieces.as_slice(), [Piece::Bare(word)] if word == "null") {
            self.values.insert(path.clone(), (pieces, line));
        }
        Ok(())
    }

    fn elements(&mut self, path: &Path) -> Result<(), SyntaxError> {
        clear(&mut self.values, path);
        let mut count = 0_usize;
        while !self.eat(']') {
            if self.tokens.is_empty() {
                return Err(self.error("an unclosed bracket"));
            }
            count += 1;
            self.value(&self.below(path, &[count.to_string()])?, false)?;
            self.eat(',');
        }
        if count == 0 {
            self.values.insert(path.clone(), (vec![Piece::Bare("[]".to_owned())], self.line));
        }
        Ok(())
    }

    fn below(&self, path: &Path, segments: &[String]) -> Result<Path, SyntaxError> {
        if path.len() + segments.len() > MAX_DEPTH {
            return Err(self.error("nesting deeper than 32"));
        }
        if segments.iter().any(|segment| segment.len() > MAX_KEY_LENGTH) {
            return Err(self.error("a key longer than 512 bytes"));
        }
        Ok(path.iter().cloned().chain(segments.iter().map(|segment| segment.as_str().into())).collect())
    }

    /// A substitution refers to the config alone, never to the environment.
    fn join(&self, pieces: &[Piece], budget: &mut usize) -> Option<String> {
        let mut text = String::new();
        for piece in pieces {
            match piece {
                Piece::Bare(part) | Piece::Quoted(part) => text.push_str(part),
                Piece::Substitution(name) => {
                    *budget = budget.checked_sub(1)?;
                    let path: Path = name.trim_start_matches('?').trim().split('.').map(Rc::from).collect();
                    let (pieces, _) = self.values.get(&path)?;
                    let size =
                        pieces.iter().take(MAX_SUBSTITUTE_LENGTH).map(|piece| piece.text().len().max(1));
                    text.push_str(
                        &(size.sum::<usize>() < MAX_SUBSTITUTE_LENGTH)
                            .then(|| self.join(pieces, budget))??,
                    );
                }
            }
        }
        Some(text)
    }

    fn is_at_key(&self) -> bool {
        matches!(self.tokens, [(Token::Word(_), _), (Token::Mark('=' | ':' | '{'), _), ..])
    }

    fn eat(&mut self, expected: char) -> bool {
        matches!(self.tokens.first(), Some((Token::Mark(mark), _)) if *mark == expected)
            && self.next().is_some()
    }

    fn next(&mut self) -> Option<&'a Token> {
        let ((token, line), rest) = self.tokens.split_first()?;
        (self.tokens, self.line) = (rest, *line);
        Some(token)
    }

    fn error(&self, cause: &'static str) -> SyntaxError {
        SyntaxError { line: self.line, cause }
    }
}

impl Piece {
    fn text(&self) -> &str {
        let (Self::Bare(text) | Self::Quoted(text) | Self::Substitution(text)) = self;
        text
    }
}

fn is_include(word: &[Piece]) -> bool {
    matches!(word, [Piece::Bare(word)] if word == "include")
}

/// Only a dot outside quotes divides a key.
fn segments(key: &[Piece]) -> Vec<String> {
    let (mut segments, mut last) = (Vec::new(), String::new());
    for piece in key {
        for c in piece.text().chars() {
            match (c, piece) {
                ('.', Piece::Bare(_)) => segments.push(std::mem::take(&mut last)),
                _ => last.push(c),
            }
        }
    }
    segments.push(last);
    segments
}
