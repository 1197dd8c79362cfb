//! `-o prometheus`: the text format, for a Pushgateway or a textfile collector.

use std::collections::BTreeMap;

use jiff::Timestamp;
use strum::VariantArray;

use crate::audit::{Context, Report, Severity, State};
use crate::model::text::escape;

type Labels<'a> = Vec<(&'static str, &'a str)>;

/// Each context has every count, zeros included: a series that is absent cannot be told from a dead audit.
pub fn render(report: &Report, ran_at: Timestamp) -> String {
    let each = |value: &dyn Fn(&Context) -> usize| {
        report
            .contexts
            .iter()
            .map(|one| (vec![("context", one.name.as_str())], value(one)))
            .collect::<Vec<_>>()
    };
    let mut by_severity = Vec::new();
    for context in &report.contexts {
        for severity in [Severity::Error, Severity::Warning, Severity::Info] {
            let count = report
                .findings
                .iter()
                .filter(|one| one.context == context.name && one.severity == severity)
                .count();
            by_severity
                .push((vec![("context", context.name.as_str()), ("severity", severity.into())], count));
        }
    }
    let findings = report.findings.iter().map(|finding| {
        let labels = vec![
            ("context", finding.context.as_str()),
            ("code", finding.code.name),
            ("severity", finding.severity.into()),
            ("kind", finding.subject.kind.name()),
            ("namespace", finding.subject.namespace.as_deref().unwrap_or_default()),
            ("name", finding.subject.name.as_str()),
        ];
        (labels, 1)
    });
    let seconds = usize::try_from(ran_at.as_second()).unwrap_or(0);
    [
        gauge("last_run_timestamp_seconds", "When the clusters were read.", vec![(Vec::new(), seconds)]),
        gauge(
            "context_reached",
            "Whether the API server answered, and took the credentials.",
            each(&|one| one.reached.into()),
        ),
        gauge(
            "unchecked",
            "Entries that could not be checked.",
            each(&|one| report.unchecked.iter().filter(|entry| entry.context == one.name).count()),
        ),
        gauge(
            "suppressed",
            "Entries that the ignore file covers.",
            each(&|one| report.suppressed.iter().filter(|entry| entry.context == one.name).count()),
        ),
        gauge("checks_passed", "Checks that found nothing.", each(&|one| one.passed)),
        gauge("findings", "Findings, by severity.", by_severity),
        gauge("finding", "One series for each finding.", findings.collect()),
        gauge("outcome", "The subjects of each outcome, by state.", outcomes(report)),
        of_areas(report),
    ]
    .concat()
}

fn outcomes(report: &Report) -> Vec<(Labels<'_>, usize)> {
    let mut samples = Vec::new();
    for one in &report.outcomes {
        let namespace =
            one.subject.as_ref().and_then(|subject| subject.namespace.as_deref()).unwrap_or_default();
        samples.extend(State::VARIANTS.iter().map(|state| {
            let labels = vec![
                ("context", &*one.context),
                ("name", one.name.name),
                ("namespace", namespace),
                ("state", state.into()),
            ];
            (labels, usize::from(one.state == *state))
        }));
    }
    samples
}

fn of_areas(report: &Report) -> String {
    let gauges = report.tables.iter().flat_map(|table| &table.gauges).filter(|one| !one.samples.is_empty());
    let text = gauges.map(|one| {
        let samples = one.samples.iter().map(|(labels, value)| {
            (labels.iter().map(|(key, text)| (*key, text.as_str())).collect(), *value)
        });
        gauge(one.name, one.help, samples.collect())
    });
    text.collect()
}

/// A repeated series would fail the whole scrape, so equal ones add up.
fn gauge(name: &str, help: &str, samples: Vec<(Labels<'_>, usize)>) -> String {
    let mut series = BTreeMap::<String, usize>::new();
    for (labels, value) in samples {
        let pairs = labels.iter().map(|(key, text)| {
            format!("{key}=\"{}\"", escape(text).replace('\\', r"\\").replace('"', "\\\""))
        });
        let labels = if labels.is_empty() {
            String::new()
        } else {
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(","))
        };
        *series.entry(labels).or_default() += value;
    }
    let lines: Vec<String> =
        series.iter().map(|(labels, value)| format!("aclctl_{name}{labels} {value}\n")).collect();
    format!("# HELP aclctl_{name} {help}\n# TYPE aclctl_{name} gauge\n{}", lines.concat())
}
