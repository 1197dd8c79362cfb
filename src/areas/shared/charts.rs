//! How to name the charts that this tool knows in a command of Helm's.

use crate::inventory::helm::{self, Chart, Revision};
use crate::model::Command;

/// As `helm upgrade` takes it, if its makers' repository has its usual name. Helm does not record where a chart came from.
pub fn reference(chart: &Chart) -> String {
    match chart.name.as_str() {
        "consul" if chart.sources.iter().chain([&chart.home]).all(|url| !url.contains("bitnami")) => {
            "hashicorp/consul".to_owned()
        }
        "emqx" | "emqx-enterprise" => format!("emqx/{}", chart.name),
        other => format!("REPOSITORY/{other}"),
    }
}

/// Upgrades to this revision's chart and values. `--reuse-values` would take those of the last deployed one. Values may
/// hold secrets, so they go into no file.
pub fn upgrade_command(revision: &Revision, chart: &Chart) -> Command {
    let namespace = revision.secret.namespace.as_deref().unwrap_or_default();
    let helm =
        |verb: &[&str], arguments: &[&str]| helm::command(verb, namespace, &revision.release, arguments);
    helm(&["get", "values"], &["--revision", &revision.number.to_string(), "-o", "yaml"])
        .piped_into(helm(&["upgrade"], &[&reference(chart), "--version", &chart.version, "-f", "-"]))
}
