//! `-o junit`: a suite for each context, and a case for each finding.

use std::io::Result;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::details::details;
use crate::audit::{Context, Report, Severity};
use crate::model::ObjectRef;
use crate::model::text::{count, escape};

struct Case {
    class: String,
    name: String,
    result: CaseResult,
    message: String,
    details: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum CaseResult {
    Passed,
    Failed,
    Unchecked,
    Suppressed,
}

/// Findings below `fail_on` pass, so that the tests agree with the exit code.
pub fn render(report: &Report, fail_on: Severity) -> Result<String> {
    let suites: Vec<(&Context, Vec<Case>)> =
        report.contexts.iter().map(|context| (context, cases(report, context, fail_on))).collect();
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    element(&mut xml, "testsuites", "kubectl aclctl", suites.iter().flat_map(|(_, cases)| cases))
        .write_inner_content(|xml| {
            for (context, cases) in &suites {
                element(xml, "testsuite", &context.name, cases.iter())
                    .write_inner_content(|xml| cases.iter().try_for_each(|case| write(xml, case)))?;
            }
            Ok(())
        })?;
    Ok(format!("{}\n", String::from_utf8_lossy(&xml.into_inner())))
}

fn cases(report: &Report, context: &Context, fail_on: Severity) -> Vec<Case> {
    let name =
        |subject: Option<&ObjectRef>| subject.map_or_else(|| "the cluster".to_owned(), ObjectRef::in_full);
    let case = |class: &str, name, result, message: &str| Case {
        class: class.to_owned(),
        name,
        result,
        message: message.to_owned(),
        details: Vec::new(),
    };
    let notes = report.notes.iter().filter(|note| note.context.is_empty() || note.context == context.name);
    let details_of_run = [format!("{} passed", count(context.passed, "check"))]
        .into_iter()
        .chain(notes.map(|note| note.message.clone()));
    let mut cases = vec![Case {
        details: details_of_run.collect(),
        ..case("aclctl", "audit".to_owned(), CaseResult::Passed, "")
    }];
    for finding in report.findings.iter().filter(|finding| finding.context == context.name) {
        let result = if finding.severity >= fail_on { CaseResult::Failed } else { CaseResult::Passed };
        let head = [format!("{}: {}", finding.severity, finding.message)]
            .into_iter()
            .chain(finding.location.iter().map(ToString::to_string));
        cases.push(Case {
            details: head.chain(details(finding)).collect(),
            ..case(finding.code.name, name(Some(&finding.subject)), result, &finding.message)
        });
    }
    for entry in report.unchecked.iter().filter(|entry| entry.context == context.name) {
        cases.push(case(
            entry.area,
            name(entry.subject.as_ref()),
            CaseResult::Unchecked,
            &format!("not checked: {}", entry.problem),
        ));
    }
    for entry in report.suppressed.iter().filter(|entry| entry.context == context.name) {
        let class = entry.code.map_or(entry.area, |code| code.name);
        cases.push(case(class, name(entry.subject.as_ref()), CaseResult::Suppressed, &entry.reason));
    }
    cases
}

fn element<'a, 'b>(
    xml: &'a mut Writer<Vec<u8>>,
    tag: &'a str,
    name: &str,
    cases: impl Iterator<Item = &'b Case>,
) -> quick_xml::ElementWriter<'a, Vec<u8>> {
    let results: Vec<CaseResult> = cases.map(|case| case.result).collect();
    let number = |wanted: Option<CaseResult>| {
        results.iter().filter(|result| wanted.is_none_or(|wanted| **result == wanted)).count().to_string()
    };
    let counts = [
        ("tests", None),
        ("failures", Some(CaseResult::Failed)),
        ("errors", Some(CaseResult::Unchecked)),
        ("skipped", Some(CaseResult::Suppressed)),
    ];
    let element = xml.create_element(tag).with_attribute(("name", escape(name).as_str()));
    counts
        .into_iter()
        .fold(element, |element, (key, result)| element.with_attribute((key, number(result).as_str())))
}

fn write(xml: &mut Writer<Vec<u8>>, case: &Case) -> Result<()> {
    let (name, message) = (escape(&case.name), escape(&case.message));
    let element =
        xml.create_element("testcase").with_attributes([("classname", case.class.as_str()), ("name", &name)]);
    let text = case.details.iter().map(|line| escape(line)).collect::<Vec<_>>().join("\n");
    let (tag, message) = match case.result {
        CaseResult::Passed => ("system-out", None),
        CaseResult::Failed => ("failure", Some(message)),
        CaseResult::Unchecked => ("error", Some(message)),
        CaseResult::Suppressed => ("skipped", Some(message)),
    };
    let message = message.as_deref().map(|message| ("message", message));
    element.write_inner_content(|xml| {
        xml.create_element(tag).with_attributes(message).write_text_content(BytesText::new(&text)).map(drop)
    })?;
    Ok(())
}
