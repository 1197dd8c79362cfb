//! The audit of an apply that has not been made.

use std::rc::Rc;

use super::judge::report_of;
use super::{Findings, Registry, Report, Selection};
use crate::client::Cluster;
use crate::documents::Manifest;
use crate::model::Problem;

/// The context of a report for which no cluster was asked.
const NO_CLUSTER: &str = "manifests";

pub struct Preview<'a> {
    pub manifests: Vec<Rc<Manifest>>,
    pub base: PreviewBase<'a>,
}

/// What the manifests would be applied to.
pub enum PreviewBase<'a> {
    Cluster(&'a Cluster),
    Manifests(Vec<Rc<Manifest>>),
}

impl Preview<'_> {
    /// The namespace of the objects that name none. `chosen` is the value of `-n`.
    pub fn default_namespace<'a>(&'a self, chosen: Option<&'a str>) -> &'a str {
        chosen.unwrap_or_else(|| match &self.base {
            PreviewBase::Cluster(cluster) => &cluster.namespace,
            // Charts often give a namespace to some of their objects only.
            PreviewBase::Manifests(base) => self
                .manifests
                .iter()
                .chain(base)
                .find_map(|manifest| manifest.namespace.as_deref())
                .unwrap_or("default"),
        })
    }
}

pub async fn preview(
    registry: Registry,
    preview: &Preview<'_>,
    selection: &Selection,
) -> Result<Report, Problem> {
    let cluster = match preview.base {
        PreviewBase::Cluster(cluster) => Some(cluster),
        PreviewBase::Manifests(_) => None,
    };
    let (mut findings, scope) =
        (Findings::new(cluster.map_or(NO_CLUSTER, |cluster| &cluster.context)), selection.scope());
    for area in registry.areas().filter(|area| selection.includes(*area)) {
        findings.begin(area.name());
        area.preview(preview, &scope, &mut findings).await?;
    }
    let mut report = report_of(registry, findings, selection);
    for context in &mut report.contexts {
        context.reached = cluster.is_none_or(|cluster| cluster.kube.was_reached());
    }
    Ok(report)
}
