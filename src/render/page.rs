//! Lays out text. Everything that reaches a page is escaped here, since most of it comes from a cluster.

use std::fmt::Display;

use comfy_table::{ContentArrangement, Table, presets};
use console::{Color, Term};
use textwrap::{Options, WordSplitter};

use crate::audit::{Finding, Report};
use crate::model::text::escape;

/// The body of an item starts under its code.
pub const INDENT: &str = "       ";

#[derive(Clone, Copy)]
pub struct Style {
    pub colour: bool,
    pub width: u16,
}

impl Style {
    pub const PLAIN: Self = Self { colour: false, width: 80 };

    /// The style for one stream. Only one of stdout and stderr may be a terminal.
    pub fn of(stream: &Term) -> Self {
        if !stream.is_term() {
            return Self::PLAIN;
        }
        let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { colour: !unwanted, width: stream.size().1.clamp(60, 110) }
    }
}

pub struct Page {
    pub style: Style,
    pub names_contexts: bool,
    text: String,
}

impl Page {
    pub fn new(style: Style) -> Self {
        Self { style, names_contexts: false, text: String::new() }
    }

    pub fn for_report(report: &Report, style: Style) -> Self {
        Self { names_contexts: report.names_contexts(), ..Self::new(style) }
    }

    /// What follows an object's name if the report has several contexts.
    pub fn of_context(&self, context: &str) -> String {
        if self.names_contexts { format!(" of context {context}") } else { String::new() }
    }

    pub fn title(&self, finding: &Finding) -> String {
        format!("{}  {}{}", finding.code.name, finding.subject.in_full(), self.of_context(&finding.context))
    }

    /// An empty table in this page's style.
    pub fn table(&self) -> Table {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).force_no_tty().set_width(self.style.width);
        table.set_content_arrangement(ContentArrangement::Dynamic);
        if self.style.colour {
            table.enforce_styling();
        }
        table
    }

    /// A coloured word, and the rest of its line.
    pub fn heading(&mut self, word: &str, colour: Color, rest: &str) {
        let is_long = word.len().max(5) + 2 + rest.chars().count() > self.style.width.into();
        let word = console::style(format!("{word:<5}")).fg(colour).bold().force_styling(self.style.colour);
        let rest = escape(rest);
        // A code and its subject stay whole, on two lines if need be.
        let (first, second) =
            rest.split_once("  ").filter(|_| is_long).map_or((&*rest, None), |(a, b)| (a, Some(b)));
        self.raw(format!("{word}  {first}").trim_end());
        if let Some(second) = second {
            self.raw(&format!("{INDENT}{second}"));
        }
    }

    /// The text is wrapped between words, never within one: names and flags stay whole.
    pub fn paragraph(&mut self, first_indent: &str, text: &str) {
        let indent = " ".repeat(first_indent.chars().count());
        let options = Options::new(self.style.width.into())
            .initial_indent(first_indent)
            .subsequent_indent(&indent)
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation);
        self.raw(&textwrap::fill(&escape(text), options));
    }

    /// An indented paragraph after a marker, such as `-`, `!` or `1.`.
    pub fn item(&mut self, marker: &str, text: &str) {
        self.paragraph(&format!("{INDENT}{marker} "), text);
    }

    /// An indented command for the user to copy.
    pub fn command(&mut self, command: impl Display) {
        self.line(&format!("{INDENT}  {command}"));
    }

    /// A paragraph after a coloured word and a label.
    pub fn labelled(&mut self, word: &str, colour: Color, label: &str, text: &str) {
        let start = self.text.len();
        self.paragraph(&format!("{word}{label}"), text);
        let rest = self.text.split_off(start);
        let coloured = console::style(word).fg(colour).force_styling(self.style.colour).to_string();
        self.text.push_str(&rest.replacen(word, &coloured, 1));
    }

    /// The text is never wrapped, so that it can be copied.
    pub fn line(&mut self, text: &str) {
        self.raw(&escape(text));
    }

    /// Adds text that is already laid out from escaped parts.
    pub fn raw(&mut self, text: &str) {
        for line in text.split('\n') {
            // GitHub's runner obeys a line that starts with `::`, and wrapping can move any word there.
            let (indent, words) = line.split_at(line.len() - line.trim_start().len());
            self.text.extend([indent, if words.starts_with("::") { "\\" } else { "" }, words, "\n"]);
        }
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_wrapping_starts_a_line_with_a_runners_command() {
        for length in 60..80 {
            let mut page = Page::new(Style::PLAIN);
            page.paragraph(
                INDENT,
                &format!("{} ::error::a ##[error]b ##vso[task.complete]", "x".repeat(length)),
            );
            let text = page.finish();
            assert!(
                text.contains("::error::a") && !text.lines().any(|line| line.trim_start().starts_with("::"))
            );
            assert!(!text.contains("##[") && !text.contains("##vso["), "{text}");
        }
    }
}
