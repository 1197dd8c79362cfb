//! The revision that a stalled StatefulSet could go back to. That takes evidence that it ran, and that the new template
//! is the cause.

use std::collections::BTreeSet;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Event, PodTemplateSpec};

use super::facts::{Previous, Set, SetPod, Strategy};
use crate::client::clock::elapsed;
use crate::client::kube::Kube;
use crate::documents::typed;
use crate::inventory::failure::Halt;
use crate::inventory::rollout::{Revision, Revisions};
use crate::inventory::timers::{ROLLOUT_STEP, SLOW_START};
use crate::inventory::volumes::Layout;
use crate::inventory::{all_containers, events};
use crate::model::{Problem, TemplateDifference, template_differences};

/// The fields by which a node is chosen.
const SCHEDULING: [&str; 10] = [
    "affinity",
    "nodeSelector",
    "ports",
    "priorityClassName",
    "resources",
    "schedulerName",
    "schedulingGates",
    "tolerations",
    "topologySpreadConstraints",
    "volumes",
];

struct Stalled<'a> {
    set: &'a Set,
    /// `None` if it could not be created.
    pod: Option<&'a SetPod>,
    halt: &'a Halt,
    revisions: &'a [Revision],
    /// The revision of the pod that the controller itself has deleted for this rollout.
    replaced: Option<&'a str>,
}

pub async fn read(
    kube: &Kube,
    set: &Set,
    pod: Option<&SetPod>,
    halt: &Halt,
) -> Result<Option<Previous>, Problem> {
    let Some(object) = kube.get::<StatefulSet>(&set.name).await? else { return Ok(None) };
    let current = object.status.as_ref().and_then(|status| status.current_revision.as_deref());
    if current == set.revision.as_deref() && !set.pods.items().any(|pod| set.is_old(pod)) {
        return Ok(None);
    }
    let (revisions, events) = tokio::join!(Revisions::read(kube, &object), events::about(kube, &set.name));
    let replaced = current.filter(|_| was_rolled(set, &events.unwrap_or_default()));
    Ok(Stalled { set, pod, halt, revisions: &revisions?.all, replaced }.previous())
}

/// In order, the controller deletes an outdated pod only while every pod is Ready. A person can do so at any time.
fn was_rolled(set: &Set, events: &[Event]) -> bool {
    let is_deletion = |event: &Event| {
        event.reason.as_deref() == Some("SuccessfulDelete") && events::last_seen(event) >= Some(set.changed)
    };
    set.is_ordered && set.strategy != Strategy::OnDelete && events.iter().any(is_deletion)
}

impl Stalled<'_> {
    fn previous(&self) -> Option<Previous> {
        let newest =
            self.revisions.iter().find(|revision| Some(&revision.name) == self.set.revision.as_ref())?;
        let earlier = || self.revisions.iter().filter(|revision| revision.number < newest.number);
        let last = earlier().max_by_key(|revision| revision.number)?;
        let has_run = |revision: &&Revision| {
            self.ready_pods_of(revision).next().is_some()
                || (self.replaced == Some(&revision.name) && revision.name == last.name)
        };
        let target = earlier().filter(has_run).max_by_key(|revision| revision.number)?;
        // A rollout that nothing holds back goes on from a revision that runs. Otherwise one between may have run well.
        if target.name != last.name && self.set.strategy != (Strategy::Rolling { partition: 0 }) {
            return None;
        }
        let differences = template_differences(&newest.template, &target.template);
        Some(Previous {
            name: target.name.clone(),
            number: target.number,
            newer_image: self.newer_image(target, newest),
            differs_only_in_checksum: differences.iter().all(only_causes_a_restart),
            doubt: self.doubt(target, newest, &differences),
        })
    }

    fn ready_pods_of<'a>(&'a self, revision: &'a Revision) -> impl Iterator<Item = &'a SetPod> {
        self.set.pods.items().filter(|pod| pod.is_ready && pod.revision.as_ref() == Some(&revision.name))
    }

    fn newer_image(&self, target: &Revision, newest: &Revision) -> Option<String> {
        // A pod that is much younger than its revision may have had a predecessor, of which nothing is known.
        let new_pods = || self.set.pods.items().filter(|pod| !self.set.is_old(pod));
        let are_first_pods = new_pods().all(|pod| elapsed(newest.created, pod.created) < ROLLOUT_STEP);
        let later = self
            .revisions
            .iter()
            .filter(|one| one.number > target.number && (one.number < newest.number || !are_first_pods));
        let run =
            new_pods().flat_map(|pod| pod.images_run.clone()).filter(|image| images(newest).contains(image));
        let known = images(target);
        run.chain(later.flat_map(images)).find(|image| !known.contains(image))
    }

    /// Why the new template may not be the cause.
    fn doubt(
        &self,
        target: &Revision,
        newest: &Revision,
        differences: &[TemplateDifference],
    ) -> Option<String> {
        let differs_in =
            |fields: &[&str]| differences.iter().any(|one| fields.iter().any(|field| one.is_in(field)));
        let unless = |is_cause: bool, why: &str| (!is_cause).then(|| why.to_owned());
        match self.halt {
            Halt::Unscheduled => unless(differs_in(&SCHEDULING), "both templates ask the same of a node"),
            Halt::ImagePull { .. } => unless(
                differs_in(&["image", "imagePullPolicy", "imagePullSecrets"]),
                "both templates pull the same images",
            ),
            Halt::NodeLost { .. }
            | Halt::UnboundClaim(_)
            | Halt::Terminating { .. }
            | Halt::AwaitingNode
            | Halt::AwaitingVolume
            | Halt::Pulling
            | Halt::Starting => Some("no template would start there".to_owned()),
            Halt::Gate { .. } => unless(differs_in(&["readinessGates"]), "both templates have that gate"),
            Halt::NotCreated | Halt::SetUp => None,
            Halt::Crash { .. }
            | Halt::Killed { .. }
            | Halt::SidecarStarting { .. }
            | Halt::OutOfMemory { .. }
            | Halt::InitRunning { .. }
            | Halt::NotReady { .. } => {
                let has_run = self.pod.is_some_and(|pod| elapsed(pod.created, pod.since) >= SLOW_START);
                let is_sound = has_run || self.ready_pods_of(newest).next().is_some();
                unless(!is_sound, "the new template has been seen to run")
                    .or_else(|| self.newer_source(target))
            }
        }
    }

    /// A ConfigMap or Secret that has changed since a pod of that revision last started.
    fn newer_source(&self, target: &Revision) -> Option<String> {
        let started = self
            .ready_pods_of(target)
            .map(|pod| pod.started.values().fold(pod.created, |one, other| one.max(*other)))
            .max();
        let namespace = self.set.name.namespace.as_deref().unwrap_or_default();
        let layout = Layout::of(namespace, &spec_of(target), &[]);
        let is_newer =
            |source: &&_| self.set.sources.written(source) > Some(started.unwrap_or(target.created));
        let source = layout.sources().find(is_newer)?;
        Some(format!("{source} has changed too, and a pod of the earlier template would load that"))
    }
}

/// A checksum, the time of `kubectl rollout restart`, a reloader's mark, or the chart's version.
fn only_causes_a_restart(difference: &TemplateDifference) -> bool {
    let is_mark = |key: &str| {
        ["checksum", "hash", "restart", "rollme", "stakater", "chart", "/version"]
            .iter()
            .any(|word| key.to_lowercase().contains(word))
    };
    match difference.path.as_slice() {
        [part, _, key] if part == "metadata" => is_mark(key),
        path => path.iter().any(|key| key.starts_with("STAKATER_")),
    }
}

fn spec_of(revision: &Revision) -> k8s_openapi::api::core::v1::PodSpec {
    typed::<PodTemplateSpec>(&revision.template).ok().and_then(|template| template.spec).unwrap_or_default()
}

fn images(revision: &Revision) -> BTreeSet<String> {
    all_containers(&spec_of(revision)).filter_map(|container| container.image.clone()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::areas::ordering::fixture::*;

    /// `db-0` is Ready with the first of the templates, and `db-1` has crashed with the last.
    struct Case {
        set: Set,
        revisions: Vec<Revision>,
        halt: Halt,
        replaced: Option<&'static str>,
    }

    fn template(change: Value) -> Value {
        let mut spec = pod_spec("main", &[("config", "/config")]);
        spec["containers"][0] = spec["containers"][0].with(json!({ "image": "db:1" })).with(change);
        json!({ "spec": spec })
    }

    fn broken() -> Value {
        template(json!({ "args": ["--broken"] }))
    }

    impl Case {
        fn of(templates: &[Value]) -> Self {
            let (first, last) = (&templates[0]["spec"], &templates[templates.len() - 1]["spec"]);
            let object = set("db", last, 2);
            let mut new = pod(&object, 1, "new", last, "Error");
            new["status"]["containerStatuses"][0]["state"] = json!({ "terminated": { "exitCode": 1 } });
            let objects = [
                object.clone(),
                pod(&object, 0, "1", first, "Ready"),
                new,
                config_map("config", &json!({}), 2 * HOUR),
            ];
            let revision = |(number, template): (i64, &Value)| Revision {
                name: if template == &templates[templates.len() - 1] {
                    "new".into()
                } else {
                    number.to_string()
                },
                number,
                created: ago(HOUR),
                template: template.clone(),
            };
            Self {
                set: found(&mut workloads(&objects).facts().sets).remove(0),
                revisions: (1..).zip(templates).map(revision).collect(),
                halt: Halt::Crash { container: "main".into(), exit_code: 1 },
                replaced: None,
            }
        }

        fn previous(&self) -> Option<Previous> {
            let (set, pod) = (&self.set, self.set.pods.items().next_back());
            Stalled { set, pod, halt: &self.halt, revisions: &self.revisions, replaced: self.replaced }
                .previous()
        }

        fn pod(&mut self, index: usize) -> &mut SetPod {
            &mut found(&mut self.set.pods)[index]
        }

        fn is_offered(&self) -> bool {
            self.previous().is_some_and(|one| {
                one.doubt.is_none() && !one.differs_only_in_checksum && one.newer_image.is_none()
            })
        }
    }

    #[test]
    fn the_target_must_be_seen_to_have_run() {
        let mut case = Case::of(&[template(json!({})), broken()]);
        assert!(case.is_offered());
        case.pod(0).is_ready = false;
        assert!(case.previous().is_none());
        case.replaced = Some("1");
        assert!(case.is_offered());
    }

    #[test]
    fn only_an_ordered_controllers_own_deletion_is_evidence() {
        let mut set = Case::of(&[template(json!({})), broken()]).set;
        let deleted = |age| {
            [serde_json::from_value(json!({ "metadata": {}, "involvedObject": {}, "reason": "SuccessfulDelete", "lastTimestamp": ago(age) })).unwrap()]
        };
        assert_eq!(
            [was_rolled(&set, &deleted(HOUR)), was_rolled(&set, &deleted(2 * HOUR)), was_rolled(&set, &[])],
            [true, false, false]
        );
        set.is_ordered = false;
        assert!(!was_rolled(&set, &deleted(HOUR)));
    }

    #[test]
    fn no_revision_that_may_have_run_well_is_skipped() {
        let mut case = Case::of(&[template(json!({})), template(json!({ "args": ["--good"] })), broken()]);
        assert_eq!(case.previous().unwrap().number, 1);
        for strategy in [Strategy::OnDelete, Strategy::Rolling { partition: 1 }] {
            case.set.strategy = strategy;
            assert!(case.previous().is_none());
        }
    }

    #[test]
    fn the_template_must_be_the_cause() {
        let plain = template(json!({}));
        for mark in ["kubectl.kubernetes.io/restartedAt", "checksum/config"] {
            let restarted = plain.with(json!({ "metadata": { "annotations": { mark: "now" } } }));
            assert!(Case::of(&[plain.clone(), restarted]).previous().unwrap().differs_only_in_checksum);
        }
        let doubt = |change: fn(&mut Case)| {
            let mut case = Case::of(&[plain.clone(), broken()]);
            change(&mut case);
            case.previous().unwrap().doubt.unwrap()
        };
        assert!(doubt(|case| case.halt = Halt::Unscheduled).contains("the same of a node"));
        assert!(doubt(|case| case.pod(1).since = ago(60)).contains("seen to run"));
        let started_before_the_config =
            |case: &mut Case| (case.pod(0).created, case.pod(0).started) = (ago(3 * HOUR), [].into());
        assert!(doubt(started_before_the_config).starts_with("configmap/config has changed too"));
        let larger = template(json!({ "resources": { "requests": { "memory": "9Gi" } } }));
        assert!(Case { halt: Halt::Unscheduled, ..Case::of(&[plain, larger]) }.is_offered());
    }

    #[test]
    fn going_back_is_barred_by_any_newer_image_that_may_have_run() {
        let (old, new) = (template(json!({})), template(json!({ "image": "db:2" })));
        let newer_image = |case: &Case| case.previous().unwrap().newer_image;
        let mut case = Case::of(&[old.clone(), new.clone()]);
        assert_eq!(newer_image(&case).unwrap(), "db:2");
        case.pod(1).images_run.clear();
        assert_eq!(newer_image(&case), None);
        case.pod(1).created = ago(60);
        assert_eq!(newer_image(&case).unwrap(), "db:2");
        assert_eq!(newer_image(&Case::of(&[old, new, broken()])).unwrap(), "db:2");
    }
}
