//! The init job as Helm has applied it. The job of a revision that was never applied would change the ACLs ahead of the rest.

use serde_json::Value;

use crate::client::kube::Kube;
use crate::consul::Installation;
use crate::inventory::helm::Chart;
use crate::model::{Kind, Problem, serves};

pub struct RecordedJob {
    pub revision: u64,
    pub chart: Chart,
    /// `None` if that revision has no init job.
    pub job: Option<Value>,
    was_applied: Option<bool>,
}

/// `None` if Helm has no record of the release.
pub async fn read(kube: &Kube, installation: &Installation) -> Result<Option<RecordedJob>, Problem> {
    let (name, mut candidates) = (installation.init_job(), Vec::new());
    for revision in installation.revisions(kube).await? {
        let Some(record) = revision.record(kube).await? else { continue };
        let is_it = |job: &Value| job.pointer("/metadata/name").is_some_and(|own| *own == *name.name);
        let (job, was_applied) =
            (record.objects(&[Kind::Job]).into_iter().find(is_it), record.was_applied(revision.status));
        candidates.push(RecordedJob {
            revision: revision.number,
            chart: record.chart().clone(),
            job,
            was_applied,
        });
        if was_applied == Some(true) {
            break;
        }
    }
    in_force(candidates, kube.get::<Value>(&name).await?.as_ref())
}

/// `candidates` are the newest first, and `live` is the job in the cluster.
fn in_force(mut candidates: Vec<RecordedJob>, live: Option<&Value>) -> Result<Option<RecordedJob>, Problem> {
    let spec = |job: &Value| job.pointer("/spec/template/spec").cloned().unwrap_or_default();
    candidates.retain(|one| one.was_applied != Some(false));
    let is_live = |one: &RecordedJob| {
        live.zip(one.job.as_ref()).is_some_and(|(live, own)| serves(&spec(live), &spec(own)))
    };
    if let Some(place) = candidates.iter().position(is_live) {
        return Ok(Some(candidates.swap_remove(place)));
    }
    let Some(oldest) = candidates.pop() else { return Ok(None) };
    match candidates.iter().find(|one| one.job.as_ref().map(spec) != oldest.job.as_ref().map(spec)) {
        Some(other) => Err(Problem::new(
            format!(
                "revision {} has another init job than revision {}, and may or may not have been applied",
                other.revision, oldest.revision
            ),
            "finish that upgrade with Helm, or roll it back",
        )),
        None => Ok(Some(oldest)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn job(selector: &str) -> Value {
        json!({ "spec": { "template": { "spec": { "containers": [{ "command": [selector] }] } } } })
    }

    /// Revision 1 is deployed with the selector `wide`.
    fn chosen(second: &str, was_applied: Option<bool>, live: Option<&str>) -> Option<u64> {
        let of = |revision, selector, was_applied| RecordedJob {
            revision,
            chart: Chart::default(),
            job: Some(job(selector)),
            was_applied,
        };
        let first = (was_applied != Some(true)).then(|| of(1, "wide", Some(true)));
        let candidates = [of(2, second, was_applied)].into_iter().chain(first).collect();
        in_force(candidates, live.map(job).as_ref()).ok().map(|one| one.unwrap().revision)
    }

    #[test]
    fn only_a_revision_that_was_applied_is_run_again() {
        assert_eq!(chosen("narrow", Some(false), None), Some(1));
        assert_eq!(chosen("narrow", Some(true), None), Some(2));
        assert_eq!(chosen("narrow", None, Some("narrow")), Some(2));
        assert_eq!(chosen("narrow", None, Some("wide")), Some(1));
        assert_eq!(chosen("wide", None, None), Some(1));
        assert_eq!(chosen("narrow", None, None), None);
    }
}
