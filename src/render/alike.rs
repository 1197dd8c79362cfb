//! Findings that say the same of different subjects, which a report for people shows as one.

use std::collections::BTreeMap;

use regex_lite::Regex;

use crate::audit::Finding;

/// The groups come in the order of their first findings.
pub(super) fn groups<'a>(findings: &[&'a Finding]) -> Vec<Vec<&'a Finding>> {
    let (mut places, mut groups) = (BTreeMap::new(), Vec::<Vec<_>>::new());
    for &finding in findings {
        let place = *places.entry(key(finding)).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups
}

/// The first finding for each thing that the evidence says, so that a group hides no second cause.
pub(super) fn witnesses<'a>(group: &[&'a Finding]) -> Vec<&'a Finding> {
    let mut seen = std::collections::BTreeSet::new();
    group.iter().copied().filter(|one| seen.insert(shape(one, &one.evidence.join("\n")))).collect()
}

fn key(finding: &Finding) -> impl Ord {
    let remedy = finding.repair.iter().flat_map(|remedy| {
        [&remedy.summary].into_iter().chain(&remedy.costs).chain(&remedy.steps).map(String::as_str)
    });
    let words = [finding.message.as_str()].into_iter().chain(remedy).collect::<Vec<_>>().join("\n");
    (
        (finding.code.name, finding.severity, finding.grade(), &finding.context),
        finding.caused_by.as_ref().map(|cause| (cause.code.name, &cause.subject)),
        // Each line of a manifest is a change of its own to make.
        finding.location.as_ref().map(|location| (location.to_string(), &finding.subject)),
        shape(finding, &words),
    )
}

/// The text without ages, the subject's namespace, and the names that start with the subject's, as its pods' do.
fn shape(finding: &Finding, text: &str) -> String {
    let names = [&finding.subject.name].into_iter().chain(&finding.subject.namespace);
    let names: Vec<String> = names.map(|name| regex_lite::escape(name)).collect();
    let particular = Regex::new(&format!(r"\b({})(-\w+)*\b|\b\d+ (ms|s|min|h|d)\b", names.join("|")));
    particular.map_or_else(|_| text.to_owned(), |particular| particular.replace_all(text, "*").into_owned())
}
