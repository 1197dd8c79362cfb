//! The one installation that a question or a rotation is about.

use super::global::Global;
use crate::access::Unanswered;
use crate::client::{Cluster, Fleet};
use crate::consul::{Installation, discover};
use crate::model::Problem;
use crate::model::text::some_of;

/// `may_widen`: if `-n` names an application's namespace, Consul is looked for in all the others.
pub async fn choose<'a>(
    global: &Global,
    fleet: &'a Fleet,
    may_widen: bool,
) -> Result<(&'a Cluster, Installation), Unanswered> {
    let usage = |reason: String, hint| Err(Unanswered::Usage(Problem::new(reason, hint)));
    let cluster = match (fleet.clusters.as_slice(), fleet.unusable.as_slice()) {
        ([only], []) => only,
        ([], [(_, problem)]) => return Err(problem.clone().into()),
        _ => return usage("this command is for one cluster".to_owned(), "give one --context"),
    };
    let find = async |namespace| {
        discover(&cluster.kube, namespace, |set| {
            global.subject.as_ref().is_none_or(|subject| subject.matches(set))
        })
        .await
    };
    let found = match (find(global.namespace()).await, global.namespace()) {
        (Err(error), None) if error.is_forbidden() => find(Some(&cluster.namespace)).await,
        (Ok(none), Some(_)) if none.is_empty() && may_widen => Ok(find(None)
            .await
            .unwrap_or_default()
            .into_iter()
            .map(|one| Installation { is_out_of_scope: true, ..one })
            .collect()),
        (found, _) => found,
    };
    match <[Installation; 1]>::try_from(found.map_err(Problem::from)?) {
        Ok([only]) => Ok((cluster, only)),
        Err(none) if none.is_empty() => {
            Err(Problem::new("no Consul servers were found in this scope", "check --context and -n").into())
        }
        Err(several) => usage(
            format!(
                "there are several installations: {}",
                some_of(several.iter().map(|one| one.stateful_set().in_full()))
            ),
            "choose one with -n, or with --subject statefulset/NAME",
        ),
    }
}
