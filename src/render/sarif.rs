//! `-o sarif`: SARIF 2.1.0, for code scanning.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::details::details;
use crate::audit::{Code, Finding, Report, Severity};
use crate::model::{Location, ObjectRef};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn render(report: &Report) -> Value {
    let codes: BTreeMap<&str, &Code> =
        report.findings.iter().map(|finding| (finding.code.name, finding.code)).collect();
    let rule = |code: &&Code| {
        json!({
            "id": code.name, "shortDescription": text(code.summary()),
            "fullDescription": text(code.meaning), "help": text(code.repair),
        })
    };
    let unchecked = report.unchecked.iter().map(|entry| {
        let subject = entry.subject.as_ref().map_or(entry.area.to_owned(), ObjectRef::in_full);
        json!({ "level": "error", "message": text(&format!("not checked: {subject}: {}", entry.problem)) })
    });
    let notes = report.notes.iter().map(|note| json!({ "level": "note", "message": text(&note.message) }));
    let driver = json!({ "name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION"), "rules": codes.values().map(rule).collect::<Value>() });
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": driver },
            "invocations": [{
                "executionSuccessful": report.unchecked.is_empty(),
                "toolExecutionNotifications": unchecked.chain(notes).collect::<Value>(),
            }],
            "results": report.findings.iter().map(result).collect::<Value>(),
        }],
    })
}

fn result(finding: &Finding) -> Value {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    };
    let subject = finding.subject.in_full();
    let lines: Vec<String> =
        [format!("{subject}: {}", finding.message)].into_iter().chain(details(finding)).collect();
    let logical = json!([{ "name": subject, "fullyQualifiedName": format!("{subject} of context {}", finding.context), "kind": "resource" }]);
    // GitHub refuses the whole file if one result has no physical location, so a live object gets the path of its name.
    let Location { file, line } = finding.location.clone().unwrap_or_else(|| {
        let namespace = finding.subject.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
        let context = finding.context.trim_start_matches('/');
        Location { file: format!("{context}/{namespace}{}", finding.subject), line: 1 }
    });
    let physical = json!({ "artifactLocation": { "uri": uri(&file) }, "region": { "startLine": line } });
    let location = json!({ "physicalLocation": physical, "logicalLocations": logical });
    // In a message, brackets would make a link and braces a placeholder.
    let message =
        lines.join("\n").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
    json!({ "ruleId": finding.code.name, "level": level, "message": text(&message), "locations": [location] })
}

fn text(text: &str) -> Value {
    json!({ "text": text })
}

fn uri(file: &str) -> String {
    let path = file.replace(std::path::MAIN_SEPARATOR, "/");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path.trim_start_matches("./"), IN_PATH))
}
