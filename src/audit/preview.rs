//! The audit of an apply that has not been made.

use std::rc::Rc;

use super::{Area, Findings, Report, Selection};
use crate::areas::ordering::preview::{self, Apply, Baseline};
use crate::client::Cluster;
use crate::documents::Manifest;
use crate::model::Problem;

/// The context of a report for which no cluster was asked.
const NO_CLUSTER: &str = "manifests";

pub async fn against_cluster(
    cluster: &Cluster,
    manifests: Vec<Manifest>,
    selection: &Selection,
) -> Result<Report, Problem> {
    let namespace = selection.namespace.as_ref().unwrap_or(&cluster.namespace);
    let (apply, mut notes) = in_scope(manifests, namespace, selection)?;
    notes.push("This lays the manifests over the live objects. A real apply may keep keys and fields that they leave out.".to_owned());
    let baselines = Baseline::read(&cluster.kube, &apply).await;
    let mut report = judge(&cluster.context, &baselines, &apply, &notes, selection);
    for context in &mut report.contexts {
        context.reached = cluster.kube.was_reached();
    }
    Ok(report)
}

pub fn against_base(
    base: Vec<Manifest>,
    manifests: Vec<Manifest>,
    selection: &Selection,
) -> Result<Report, Problem> {
    // Charts often give a namespace to some of their objects only.
    let named = manifests.iter().chain(&base).find_map(|manifest| manifest.field("/metadata/namespace"));
    let namespace = selection.namespace.as_deref().or(named).unwrap_or("default").to_owned();
    let ((base, _), (apply, mut notes)) =
        (in_scope(base, &namespace, selection)?, in_scope(manifests, &namespace, selection)?);
    notes.extend(
        base.names()
            .next()
            .is_none()
            .then(|| "The base holds no workload, so all of this counts as new.".to_owned()),
    );
    Ok(judge(NO_CLUSTER, &[Baseline::rendered(&base, &apply)], &apply, &notes, selection))
}

fn in_scope(
    manifests: Vec<Manifest>,
    namespace: &str,
    selection: &Selection,
) -> Result<(Rc<Apply>, Vec<String>), Problem> {
    let apply = Apply::of(manifests, namespace)?;
    if let Some(stray) =
        apply.names().find(|name| selection.namespace.is_some() && name.namespace != selection.namespace)
    {
        let reason = format!("{} is not in the namespace that -n names", stray.in_full());
        return Err(Problem::new(reason, "leave -n out, as kubectl would have you do"));
    }
    let is_empty = apply.names().next().is_none();
    let note =
        is_empty.then(|| "The manifests hold no StatefulSet, EMQX resource, ConfigMap or Secret.".to_owned());
    Ok((Rc::new(apply), note.into_iter().collect()))
}

pub fn judge(
    context: &str,
    baselines: &[Baseline],
    apply: &Rc<Apply>,
    notes: &[String],
    selection: &Selection,
) -> Report {
    let mut report = Report::default();
    let mut out = Findings::new(&mut report, context, true, selection);
    for note in notes {
        out.note(note);
    }
    for baseline in baselines.iter().filter(|_| selection.wants_area(Area::Ordering)) {
        preview::judge(baseline, apply, &mut out);
    }
    if !out.record(None) {
        out.nothing_matched(false);
    }
    report
}
