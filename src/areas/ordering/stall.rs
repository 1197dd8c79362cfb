//! The pod that a StatefulSet waits for, why it is not Ready, and the revision that the set could go back to.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{ControllerRevision, StatefulSet};
use k8s_openapi::api::core::v1 as core;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;

use super::GRACE;
use super::facts::{Pod, Previous, Set, Stall, Strategy};
use super::workloads::RawSet;
use crate::client::clock::elapsed;
use crate::client::kube::{Filter, Kube};
use crate::inventory::failure::Failure;
use crate::model::{Kind, ObjectRef, Problem, Reading};

pub enum Awaited<'a> {
    /// It is not Ready, or does not stop.
    Pod(&'a Pod),
    /// The ordinal, from the set's first, of a pod that does not exist.
    Missing(usize),
    /// Every pod is Ready, and the controller does not replace this old one.
    Controller(&'a Pod),
}

/// `None` if the set waits for nothing, or on purpose.
pub fn awaited(set: &Set) -> Option<Awaited<'_>> {
    let pods = set.pods.found().filter(|_| set.replicas > 0)?;
    let is_rolling = pods.iter().any(|pod| set.rolls(pod));
    // A pod that runs may be unready by design, as a standby is. It counts where a rollout waits for it, or none is Ready.
    let is_waited_for = |pod: &Pod| {
        let was_never_ready = pod.started.values().all(|started| pod.since <= *started);
        set.strategy != Strategy::OnDelete
            && (is_rolling || was_never_ready || !pods.iter().any(|pod| pod.is_ready))
    };
    let blocking = pods
        .iter()
        .filter(|pod| pod.is_terminating || (!pod.is_ready && (pod.trouble.is_some() || is_waited_for(pod))));
    let oldest = blocking.min_by_key(|pod| (!pod.is_broken(), pod.deadline.unwrap_or(pod.since)));
    let missing = || (0..set.replicas).find(|index| !pods.iter().any(|pod| pod.index == *index));
    (oldest.map(Awaited::Pod))
        .or_else(|| {
            missing().filter(|_| pods.iter().all(|pod| pod.is_ready) || !set.is_ordered).map(Awaited::Missing)
        })
        .or_else(|| pods.iter().rfind(|pod| set.rolls(pod)).map(Awaited::Controller))
}

/// The time since the spec changed, a pod was made, or one became Ready.
pub fn unmoved_for(set: &Set) -> Duration {
    let moves =
        set.pods.items().flat_map(|pod| [Some(pod.created), pod.is_ready.then_some(pod.since)]).flatten();
    set.age(moves.fold(set.changed, Timestamp::max))
}

/// Whether the set has waited for long enough, or its pod is broken enough, to be worth further reads.
pub fn is_suspect(set: &Set) -> bool {
    match awaited(set) {
        Some(Awaited::Pod(Pod { deadline: Some(deadline), .. })) => set.age(*deadline) >= GRACE,
        Some(Awaited::Pod(pod)) => pod.is_broken() || unmoved_for(set) >= GRACE,
        Some(Awaited::Missing(_)) => unmoved_for(set) >= GRACE,
        Some(Awaited::Controller(_)) | None => false,
    }
}

/// `None` if the pod has gone or recovered meanwhile.
pub async fn read(kube: &Kube, raw: &RawSet, set: &Set) -> Option<Stall> {
    let pod = match awaited(set)? {
        Awaited::Pod(pod) => pod,
        Awaited::Missing(index) => {
            let pod = raw.pod_name(index);
            let failure = Failure::read_missing(kube, &set.name, &pod).await;
            return Some(Stall { pod, failure, previous: read_previous(kube, set).await.into() });
        }
        Awaited::Controller(_) => return None,
    };
    let name = set.name_of(pod);
    let object: core::Pod = kube.get(&name).await.ok()??;
    let failure = Failure::read_unready(kube, &name, &object).await;
    let previous = if set.is_old(pod) || pod.is_terminating {
        Reading::Absent
    } else {
        read_previous(kube, set).await.into()
    };
    Some(Stall { pod: pod.name.clone(), failure, previous })
}

pub async fn read_previous(kube: &Kube, set: &Set) -> Result<Option<Previous>, Problem> {
    let Some(object) = kube.get::<StatefulSet>(&set.name).await? else { return Ok(None) };
    let current = object.status.and_then(|status| status.current_revision);
    if current == set.revision && !set.pods.items().any(|pod| set.is_old(pod)) {
        return Ok(None);
    }
    let labels = object.spec.and_then(|spec| Selector::try_from(spec.selector).ok()).unwrap_or_default();
    let is_own = |revision: &ControllerRevision| {
        revision
            .metadata
            .owner_references
            .iter()
            .flatten()
            .any(|owner| Some(&owner.uid) == object.metadata.uid.as_ref())
    };
    let revisions = kube
        .list_where(Kind::ControllerRevision, set.name.namespace.as_deref(), &Filter::labels(labels), is_own)
        .await?;
    Ok(previous(set, current.as_ref(), &revisions))
}

fn previous(set: &Set, current: Option<&String>, revisions: &[ControllerRevision]) -> Option<Previous> {
    // The first revision is current from the start, whether or not it runs. In order, only a Ready pod is replaced.
    let has_run = |revision: &&ControllerRevision| {
        let name = &revision.metadata.name;
        *name != set.revision
            && (set.pods.items().any(|pod| pod.is_ready && pod.revision == *name)
                || (name.as_ref() == current && (set.is_ordered || revision.revision > 1)))
    };
    let target = revisions.iter().filter(has_run).max_by_key(|revision| revision.revision)?;
    let (known, newest) =
        (images(target), revisions.iter().find(|revision| revision.metadata.name == set.revision)?);
    // A pod that is much younger than its revision may have had a predecessor, of which nothing is known.
    let made = newest.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
    let new_pods = || set.pods.items().filter(|pod| !set.is_old(pod));
    let is_whole_story = new_pods().all(|pod| elapsed(made, pod.created) < GRACE);
    let later = revisions
        .iter()
        .filter(|one| one.revision > target.revision && (one.revision < newest.revision || !is_whole_story));
    let run =
        new_pods().flat_map(|pod| pod.images_run.clone()).filter(|image| images(newest).contains(image));
    let newer_image = run.chain(later.flat_map(images)).find(|image| !known.contains(image));
    let differs_only_in_checksum =
        without_checksums(target).is_some_and(|old| Some(old) == without_checksums(newest));
    Some(Previous {
        name: target.metadata.name.clone()?,
        number: target.revision,
        newer_image,
        differs_only_in_checksum,
    })
}

/// `None` for a template that has none.
fn without_checksums(revision: &ControllerRevision) -> Option<Value> {
    let mut template = template_of(revision)?;
    let annotations = template.pointer_mut("/metadata/annotations")?.as_object_mut()?;
    let all = annotations.len();
    annotations.retain(|name, _| !name.contains("checksum"));
    (annotations.len() < all).then_some(template)
}

pub fn revision_object(set: &Set, previous: &Previous) -> ObjectRef {
    ObjectRef { kind: Kind::ControllerRevision, name: previous.name.clone(), ..set.name.clone() }
}

/// A revision holds its template as a patch.
pub fn template_of(revision: &ControllerRevision) -> Option<Value> {
    let mut template = revision.data.as_ref()?.0.pointer("/spec/template")?.clone();
    template.as_object_mut()?.remove("$patch");
    Some(template)
}

fn images(revision: &ControllerRevision) -> BTreeSet<String> {
    let spec = template_of(revision)
        .and_then(|template| core::PodTemplateSpec::deserialize(template).ok()?.spec)
        .unwrap_or_default();
    spec.init_containers
        .into_iter()
        .flatten()
        .chain(spec.containers)
        .filter_map(|container| container.image)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::areas::ordering::fixture::*;

    /// The image that forbids going back from the last of `images`, whose pod is in this state, to the first.
    fn newer_image(images: &[&str], state: &Value, pod_is_late: bool) -> Option<String> {
        let spec = |image: &str| json!({ "containers": [{ "name": "main", "image": image }] });
        let object = set("db", &spec(images[images.len() - 1]), 2);
        let mut new = pod(&object, 1, "new", &object["spec"]["template"]["spec"], "Error");
        new["status"]["containerStatuses"][0]["state"] = state.clone();
        let objects = [object.clone(), pod(&object, 0, "old", &spec(images[0]), "Ready"), new];
        let revision = |(index, image): (usize, &&str)| {
            let name = if index == 0 {
                "old"
            } else if index + 1 == images.len() {
                "new"
            } else {
                "between"
            };
            let metadata =
                json!({ "name": name, "creationTimestamp": ago(if pod_is_late { 2 * HOUR } else { HOUR }) });
            serde_json::from_value(json!({ "metadata": metadata, "revision": index + 1, "data": { "spec": { "template": { "spec": spec(image) } } } })).unwrap()
        };
        let revisions: Vec<_> = images.iter().enumerate().map(revision).collect();
        previous(&workloads(&objects).facts().sets.found().unwrap()[0], None, &revisions).unwrap().newer_image
    }

    #[test]
    fn going_back_is_barred_by_any_newer_image_that_may_have_run() {
        let (unpulled, crashed) =
            (json!({ "waiting": { "reason": "ErrImagePull" } }), json!({ "terminated": { "exitCode": 1 } }));
        assert_eq!(newer_image(&["db:1", "db:2"], &unpulled, false), None);
        assert_eq!(newer_image(&["db:1", "db:1"], &crashed, true), None);
        for barred in [
            newer_image(&["db:1", "db:2"], &crashed, false),
            newer_image(&["db:1", "db:2"], &unpulled, true),
            newer_image(&["db:1", "db:2", "db:1"], &crashed, false),
        ] {
            assert_eq!(barred.as_deref(), Some("db:2"));
        }
    }
}
