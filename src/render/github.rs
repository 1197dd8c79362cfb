//! `-o github`: workflow commands, which GitHub Actions shows as annotations on the changed lines.

use super::details::details;
use crate::audit::{Report, Severity};
use crate::model::text::{count, escape};
use crate::model::{Location, ObjectRef};

pub fn render(report: &Report) -> String {
    let findings = report.findings.iter().map(|finding| {
        let level = match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Info => "notice",
        };
        let lines = [format!("{}: {}", finding.subject.in_full(), finding.message)]
            .into_iter()
            .chain(details(finding));
        command(level, finding.code.name, finding.location.as_ref(), lines)
    });
    let unchecked = report.unchecked.iter().map(|entry| {
        let subject = entry.subject.iter().map(ObjectRef::in_full);
        command(
            "warning",
            &format!("{} not checked", entry.area),
            None,
            subject.chain([entry.problem.to_string()]),
        )
    });
    let notes =
        report.notes.iter().map(|note| command("notice", "note", None, [note.message.clone()].into_iter()));
    let summary = format!(
        "{}, {}, {} passed, {} not checked\n",
        count(report.count(Severity::Error), "error"),
        count(report.count(Severity::Warning), "warning"),
        count(report.passed(), "check"),
        report.unchecked.len()
    );
    findings.chain(unchecked).chain(notes).chain([summary]).collect()
}

/// One line, whatever the text holds: a line break would let a manifest issue commands of its own.
fn command(
    level: &str,
    title: &str,
    location: Option<&Location>,
    lines: impl Iterator<Item = String>,
) -> String {
    let data = |text: &str| escape(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = location.map(|Location { file, line }| {
        format!("file={},line={line},", property(file.trim_start_matches("./")))
    });
    let message: Vec<String> = lines.map(|line| data(&line)).collect();
    format!("::{level} {}title={}::{}\n", place.unwrap_or_default(), property(title), message.join("%0A"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_end_a_command_or_a_property() {
        let location = Location { file: "./a,b:c.yaml".into(), line: 3 };
        let line = command(
            "error",
            "x",
            Some(&location),
            ["100%\n::add-mask::a".to_owned(), "b".to_owned()].into_iter(),
        );
        assert_eq!(line, "::error file=a%2Cb%3Ac.yaml,line=3,title=x::100%25\\n::add-mask::a%0Ab\n");
    }
}
