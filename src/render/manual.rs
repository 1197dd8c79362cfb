//! `explain`: the registry, as pages.

use super::page::{Page, Style};
use crate::audit::{Code, Registry};
use crate::model::KnownError;

pub fn list_codes(registry: Registry, style: Style) -> String {
    let mut page = Page::new(style);
    for code in registry.codes() {
        page.line(code.name);
        page.paragraph("    ", code.summary());
    }
    page.finish()
}

/// A row of the table of known errors, and the codes that may stand behind it.
pub fn explain_error(error: &KnownError, codes: &[&Code], style: Style) -> String {
    let mut page = Page::new(style);
    page.line(error.text);
    page.paragraph("    Cause: ", error.cause);
    page.paragraph("    Next:  ", error.next_step);
    page.gap();
    page.finish() + &explain_all(codes, style)
}

/// The codes that an error text may stand for.
pub fn explain_all(codes: &[&Code], style: Style) -> String {
    let mut page = Page::new(style);
    for code in codes {
        page.line(code.name);
        page.paragraph("    ", code.meaning);
        page.gap();
    }
    page.paragraph("", "`kubectl aclctl doctor` finds out which it is, and `kubectl aclctl explain CODE` says how it is repaired.");
    page.finish()
}

pub fn explain(code: &Code, style: Style) -> String {
    let mut page = Page::new(style);
    page.line(code.name);
    for (heading, text) in
        [("What it means", code.meaning), ("What you see", code.symptom), ("Repair", code.repair)]
    {
        if !text.is_empty() {
            page.gap();
            page.line(heading);
            text.lines().for_each(|line| page.paragraph("    ", line));
        }
    }
    page.finish()
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    /// `UPDATE_DOCS=1 cargo test` writes the page anew.
    #[test]
    fn the_manual_page_of_checks_is_the_registry() {
        let mut page =
            "# Checks\n\nGenerated from the registry. `kubectl aclctl explain CODE` prints the same.\n"
                .to_owned();
        for code in crate::areas::ALL.codes() {
            write!(page, "\n## {}\n\n{}\n\n", code.name, textwrap::fill(code.meaning, 110)).unwrap();
            if !code.symptom.is_empty() {
                write!(page, "```text\n{}\n```\n\n", code.symptom).unwrap();
            }
            writeln!(page, "{}", textwrap::fill(code.repair, 110)).unwrap();
        }
        assert_current("checks.md", &page);
    }

    #[test]
    fn the_manual_page_of_error_texts_is_the_registry() {
        let mut page = "# From an error text to its code\n\nFind the text that you see. One text often has several causes, and \
            `kubectl aclctl doctor` finds out which is yours.\n`kubectl aclctl explain \"ACL not found\"` searches these \
            same texts, and takes a whole log line too. This page is\ngenerated from the registry.\n\n\
            | You see | It may be |\n|---|---|\n".to_owned();
        let mut texts = std::collections::BTreeMap::<(String, &str), Vec<String>>::new();
        for code in crate::areas::ALL.codes() {
            for text in code.symptom.lines() {
                let link = format!("[{}](checks.md#{})", code.name, code.name.replace('/', ""));
                texts.entry((text.to_lowercase(), text)).or_default().push(link);
            }
        }
        for ((_, text), links) in texts {
            writeln!(page, "| `` {} `` | {} |", text.replace('|', "\\|"), links.join(", ")).unwrap();
        }
        page.push_str("\n## Causes\n\nA finding that quotes one of these texts gives its cause and its next step. … stands for anything.\n\n| You see | Cause | Next step |\n|---|---|---|\n");
        for error in crate::model::KnownError::all() {
            writeln!(page, "| `` {} `` | {} | {} |", error.text, error.cause, error.next_step).unwrap();
        }
        assert_current("errors.md", &page);
    }

    fn assert_current(name: &str, page: &str) {
        let path = format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, page).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == page, "docs/{name} is stale: set UPDATE_DOCS=1");
    }
}
