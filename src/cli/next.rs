//! The command that a report ends with.

use std::collections::BTreeSet;

use super::global::Global;
use crate::audit::{Area, Grade, Severity};
use crate::report::{PeerEnd, Report};
use crate::term::text::flag;

/// The `repair` that covers what was found, and no more than what was audited.
pub fn repair_command(global: &Global, report: &Report) -> Option<String> {
    let repairable = report.findings.iter().filter(|finding| {
        finding.severity > Severity::Info && finding.grade().is_some_and(|grade| grade != Grade::Manual)
    });
    let findings: Vec<_> = repairable.collect();
    // A peering is repaired from both its ends, which need not share a namespace.
    let rows = report
        .peerings
        .iter()
        .filter(|row| findings.iter().any(|f| f.context == row.context && f.subject == row.subject));
    let peers: Vec<&PeerEnd> = rows.filter_map(|row| row.paired_with.as_ref()).collect();
    let contexts: BTreeSet<&String> = findings
        .iter()
        .map(|finding| &finding.context)
        .chain(peers.iter().map(|peer| &peer.context))
        .collect();
    contexts.first()?;
    let mut words = vec!["kubectl aclctl repair".to_owned()];
    words.extend(global.connection.route().words(contexts.into_iter().map(String::as_str)));
    let mut add = |name: &str, value: &str| words.push(flag(name, value));
    global.consul_token_file.iter().for_each(|file| add("--consul-token-file", file));
    global.consul_ca_file.iter().for_each(|file| add("--consul-ca-file", file));
    global.ignore_file.iter().for_each(|file| add("--ignore-file", &file.to_string_lossy()));

    let local =
        findings.iter().filter(|finding| !Area::Kubeadm.holds(finding.code)).map(|finding| &finding.subject);
    let namespaces: BTreeSet<_> = local
        .chain(peers.iter().map(|peer| &peer.subject))
        .filter_map(|subject| subject.namespace.as_ref())
        .collect();
    if let (1, Some(namespace)) = (namespaces.len(), namespaces.first()) {
        add("-n", namespace);
    }
    let only: Vec<String> = if global.only.is_empty() {
        let areas =
            Area::ALL.into_iter().filter(|area| findings.iter().any(|finding| area.holds(finding.code)));
        areas.map(|area| area.name().to_owned()).collect()
    } else {
        global.only.iter().map(ToString::to_string).collect()
    };
    add("--only", &only.join(","));
    for filter in &global.skip {
        add("--skip", &filter.to_string());
    }
    if let Some(subject) = &global.subject {
        add("--subject", &subject.to_string());
    }
    Some(words.join(" "))
}
