//! The command that a report ends with.

use std::collections::BTreeSet;

use super::args::RecordArgs;
use super::credentials::split_address;
use super::global::Global;
use crate::areas;
use crate::audit::{AnyArea, Finding, Grade, Report, Severity};
use crate::documents::file_word;
use crate::model::text::{escape, flag, quote};
use crate::repair::Ledger;

/// The `repair` that covers what was found, and no more than what was audited.
pub fn repair_command(global: &Global, report: &Report) -> Option<String> {
    let repairable = report.findings.iter().filter(|finding| {
        finding.severity > Severity::Info && finding.grade().is_some_and(|grade| grade != Grade::Manual)
    });
    let mut findings: Vec<_> = repairable.collect();
    // The same run goes on to the repairs that those hold back.
    let follows = |finding: &&Finding| {
        finding.held_back().is_some_and(|(cause, remedy)| {
            remedy.grade() != Grade::Manual && findings.iter().any(|one| cause.is(one))
        })
    };
    findings.extend(report.findings.iter().filter(follows).collect::<Vec<_>>());
    // A repair may work on two objects, which need not share a cluster or a namespace.
    let counterparts = || findings.iter().filter_map(|finding| finding.counterpart.as_ref());
    let contexts: BTreeSet<&String> = findings
        .iter()
        .map(|finding| &finding.context)
        .chain(counterparts().filter_map(|site| site.context.as_ref()))
        .collect();
    contexts.first()?;
    let mut words = vec!["kubectl aclctl repair".to_owned()];
    words.extend(global.connection.to_connection().route().words(contexts.into_iter().map(String::as_str)));
    words.extend(consul_flags(global));
    words.extend(
        global
            .ignore_file
            .iter()
            .map(|file| file_flag("--ignore-file", "", &file.to_string_lossy(), "IGNORE_FILE")),
    );
    let mut add = |name: &str, value: &str| words.push(flag(name, value));

    let local = findings
        .iter()
        .filter(|finding| !areas::ALL.is_cluster_wide(finding.code))
        .map(|finding| &finding.subject);
    let namespaces: BTreeSet<_> = local
        .chain(counterparts().map(|site| &site.object))
        .filter_map(|subject| subject.namespace.as_ref())
        .collect();
    if let (1, Some(namespace)) = (namespaces.len(), namespaces.first()) {
        add("-n", namespace);
    }
    let only: Vec<String> = if global.only.is_empty() {
        let names = areas::ALL.areas().map(AnyArea::name);
        names
            .filter(|name| findings.iter().any(|finding| finding.code.area() == *name))
            .map(str::to_owned)
            .collect()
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

/// Names a run's record, and the command that undoes it if anything can be undone.
pub fn record_line(global: &Global, record: &RecordArgs, ledger: &Ledger) -> Option<String> {
    let id = ledger.recorder.as_ref()?.id()?;
    if !ledger.entries.iter().any(|entry| entry.applied.can_be_undone()) {
        return Some(format!("Recorded as {id}. None of it can be undone.\n\n"));
    }
    let mut words = vec![format!("kubectl aclctl undo {id}")];
    let contexts = ledger.report.contexts.iter().map(|context| context.name.as_str());
    words.extend(global.connection.to_connection().route().words(contexts));
    words.extend(consul_flags(global));
    words.extend(record.record.iter().map(|file| flag("--record", &file.to_string_lossy())));
    Some(format!("Recorded. To undo it, which brings the fault back:\n  {}\n\n", escape(&words.join(" "))))
}

fn consul_flags(global: &Global) -> impl Iterator<Item = String> {
    let tokens = global
        .consul_token_file
        .iter()
        .map(|value| addressed_file_flag("--consul-token-file", value, "TOKEN_FILE"));
    tokens.chain(
        global.consul_ca_file.iter().map(|value| addressed_file_flag("--consul-ca-file", value, "CA_FILE")),
    )
}

fn addressed_file_flag(name: &str, value: &str, variable: &str) -> String {
    let (_, file) = split_address(value);
    file_flag(name, value.strip_suffix(file).unwrap_or_default(), file, variable)
}

fn file_flag(name: &str, address: &str, file: &str, variable: &str) -> String {
    match file_word(file, variable) {
        word if word == quote(file) => flag(name, &format!("{address}{file}")),
        stand_in if address.is_empty() => format!("{name} {stand_in}"),
        stand_in => flag(name, address) + &stand_in,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipe_is_not_named_again() {
        let flag = |value| addressed_file_flag("-f", value, "FILE");
        assert_eq!(["/dev/fd/63", "-", "/dev/stdin", "/proc/self/fd/11"].map(flag), [r#"-f "${FILE:?}""#; 4]);
        assert_eq!(flag("prod/consul=/dev/fd/63"), r#"-f prod/consul="${FILE:?}""#);
        assert_eq!(flag("prod/consul=my token"), "-f 'prod/consul=my token'");
    }
}
