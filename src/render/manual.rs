//! `explain`: the registry, as pages.

use super::page::{Page, Style};
use crate::audit::{Code, Registry};

pub fn list_codes(registry: Registry, style: Style) -> String {
    let mut page = Page::new(style);
    for code in registry.codes() {
        page.line(code.name);
        page.paragraph("    ", code.meaning.split_inclusive(". ").next().unwrap_or_default().trim_end());
    }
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
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/checks.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &page).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == page, "docs/checks.md is stale: set UPDATE_DOCS=1");
    }
}
