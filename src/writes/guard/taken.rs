//! Which pods a controller takes after a change of its workload.

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;

use super::Assumed;
use crate::client::kube::{Filter, Kube};
use crate::documents::typed;
use crate::inventory::PodState;
use crate::inventory::rollout::{REVISION_LABEL, Revisions, rolls_from};
use crate::model::{Kind, ObjectRef};

/// A StatefulSet, Deployment, DaemonSet or ReplicaSet.
pub struct Workload {
    pub name: ObjectRef,
    object: Value,
    /// The typed object, if it is a StatefulSet.
    pub stateful_set: Option<StatefulSet>,
}

#[derive(Default)]
pub struct Loss<'a> {
    /// A new pod takes the place of each.
    pub replaced: Vec<&'a Pod>,
    pub removed: Vec<&'a Pod>,
    /// How many Ready pods the controller has down at one time.
    pub at_once: usize,
    /// How many pods that are down it waits for, before it takes a Ready one.
    pub awaited: usize,
}

impl Workload {
    pub fn of(name: &ObjectRef, object: &Value) -> Result<Self> {
        let stateful_set = (name.kind == Kind::StatefulSet)
            .then(|| typed::<StatefulSet>(object).ok().with_context(|| format!("{name} is malformed")));
        Ok(Self { name: name.clone(), object: object.clone(), stateful_set: stateful_set.transpose()? })
    }

    pub async fn read(kube: &Kube, name: &ObjectRef) -> Result<Option<Self>> {
        kube.get(name).await?.map(|object| Self::of(name, &object)).transpose()
    }

    fn spec(&self, pointer: &str) -> &Value {
        self.object.get("spec").and_then(|spec| spec.pointer(pointer)).unwrap_or(&Value::Null)
    }

    fn number(&self, pointer: &str) -> Option<usize> {
        self.spec(pointer).as_u64()?.try_into().ok()
    }

    pub fn replicas(&self) -> usize {
        self.number("/replicas").unwrap_or(1)
    }

    pub fn namespace(&self) -> &str {
        self.name.namespace.as_deref().unwrap_or_default()
    }

    pub fn template(&self) -> PodSpec {
        typed::<PodSpec>(self.spec("/template/spec")).unwrap_or_default()
    }

    pub async fn pods(&self, kube: &Kube) -> Result<Vec<Pod>> {
        let selector = LabelSelector::deserialize(self.spec("/selector"))
            .ok()
            .and_then(|one| Selector::try_from(one).ok());
        let filter = Filter::labels(selector.with_context(|| format!("{} has no selector", self.name))?);
        Ok(kube.list_where(Kind::Pod, Some(self.namespace()), &filter, |pod: &Pod| !pod.has_ended()).await?)
    }

    /// The place of a StatefulSet's pod, counted from the set's first ordinal.
    fn index_of(&self, pod: &Pod) -> Option<usize> {
        let ordinal: usize = pod.metadata.name.as_ref()?.rsplit('-').next()?.parse().ok()?;
        ordinal.checked_sub(self.number("/ordinals/start").unwrap_or(0))
    }

    /// The pods that a StatefulSet should have, and has not.
    pub fn missing(&self, pods: &[Pod]) -> Vec<ObjectRef> {
        let first = self.number("/ordinals/start").unwrap_or(0);
        let indexes = (0..self.replicas()).filter(|_| self.stateful_set.is_some());
        let lacking = indexes.filter(|index| !pods.iter().any(|pod| self.index_of(pod) == Some(*index)));
        lacking
            .map(|index| Kind::Pod.named(self.namespace(), &format!("{}-{}", self.name.name, first + index)))
            .collect()
    }

    fn partition(&self) -> Option<usize> {
        rolls_from(self.stateful_set.as_ref()?.spec.as_ref()?)
    }

    /// Whether a partition makes this pod come back with the template that it has.
    pub fn holds_back(&self, pod: &Pod) -> bool {
        self.partition().is_some_and(|partition| self.index_of(pod) < Some(partition))
    }

    /// `None` unless this is a StatefulSet whose controller gets a new reason to replace pods.
    pub async fn revisions_if_it_rolls(&self, kube: &Kube, before: &Self) -> Result<Option<Revisions>> {
        let has_changed =
            ["/template", "/updateStrategy"].iter().any(|field| self.spec(field) != before.spec(field));
        match self.stateful_set.as_ref().filter(|_| has_changed && self.partition().is_some()) {
            Some(set) => Ok(Some(Revisions::read(kube, set).await?)),
            None => Ok(None),
        }
    }

    /// How many of so many pods a rollout takes down before their successors are Ready.
    fn max_unavailable(&self, pods: usize) -> usize {
        let share = |value: &Value, round_up: bool| {
            let percent = value.as_str().and_then(|text| text.strip_suffix('%')?.parse::<usize>().ok());
            let of_percent = percent
                .map(|percent| percent.saturating_mul(pods))
                .map(|hundredths| if round_up { hundredths.div_ceil(100) } else { hundredths / 100 });
            of_percent.or_else(|| value.as_u64()?.try_into().ok())
        };
        let is_deployment = self.name.kind == Kind::Deployment;
        let strategy = self.spec(if is_deployment { "/strategy" } else { "/updateStrategy" });
        let limit = |name, round_up| share(strategy.get("rollingUpdate")?.get(name)?, round_up);
        match (strategy.get("type").and_then(Value::as_str), limit("maxUnavailable", !is_deployment)) {
            (Some("Recreate"), _) => pods,
            (_, Some(0)) if limit("maxSurge", true) > Some(0) => 0,
            (_, unavailable) => unavailable.unwrap_or(1).max(1),
        }
    }
}

impl<'a> Loss<'a> {
    pub fn pods(&self) -> impl Iterator<Item = &'a Pod> {
        self.replaced.iter().chain(&self.removed).copied()
    }

    pub(super) fn of_patch(
        before: &Workload,
        after: &Workload,
        pods: &'a [Pod],
        revisions: Option<&Revisions>,
        assumed: &Assumed,
    ) -> Self {
        if after.stateful_set.is_some() {
            let is_outdated = |pod: &Pod| {
                let revision = pod.labels().get(REVISION_LABEL).map_or("", String::as_str);
                revisions.is_some_and(|all| !all.is_current(revision, after.spec("/template")))
                    && !assumed.has_recovered(pod)
            };
            return Self::of_stateful_set(after, pods, is_outdated, assumed);
        }
        // These controllers remove the pods that are not Ready first.
        let mut kept: Vec<&Pod> = pods.iter().filter(|pod| !pod.is_terminating()).collect();
        kept.sort_by_key(|pod| !assumed.serves(pod));
        let is_scaled_down = after.replicas() < before.replicas();
        let removed =
            kept.split_off(if is_scaled_down { after.replicas().min(kept.len()) } else { kept.len() });
        let rolls = after.spec("/template") != before.spec("/template")
            && after.name.kind != Kind::ReplicaSet
            && after.spec("/updateStrategy/type") != "OnDelete";
        let (all, replaced) = (kept.len(), if rolls { kept } else { Vec::new() });
        let ready = |pods: &[&Pod]| pods.iter().filter(|pod| assumed.serves(pod)).count();
        let rolled = after.max_unavailable(all).saturating_sub(replaced.len() - ready(&replaced));
        Self { at_once: ready(&removed) + rolled.min(ready(&replaced)), replaced, removed, awaited: 0 }
    }

    /// The controller goes from the highest ordinal. In order it first waits for every pod; in `Parallel` only for those
    /// above the one that it takes.
    fn of_stateful_set(
        set: &Workload,
        pods: &'a [Pod],
        is_outdated: impl Fn(&Pod) -> bool,
        assumed: &Assumed,
    ) -> Self {
        let (kept, removed): (Vec<&Pod>, Vec<&Pod>) =
            pods.iter().partition(|pod| set.index_of(pod).is_some_and(|index| index < set.replicas()));
        let rolls = |pod: &&Pod| {
            set.partition().is_some() && !set.holds_back(pod) && is_outdated(pod) && !pod.is_terminating()
        };
        let replaced: Vec<&Pod> = kept.iter().copied().filter(rolls).collect();
        let ready =
            |pods: &[&'a Pod]| pods.iter().copied().filter(|pod| assumed.serves(pod)).collect::<Vec<_>>();
        let first = ready(&replaced).into_iter().filter_map(|pod| set.index_of(pod)).max();
        let is_ordered = set.spec("/podManagementPolicy") != "Parallel";
        let is_awaited = |pod: &&&Pod| !assumed.serves(pod) && (is_ordered || set.index_of(pod) > first);
        Self {
            at_once: ready(&removed).len() + ready(&replaced).len().min(set.max_unavailable(set.replicas())),
            awaited: if ready(&removed).is_empty() { kept.iter().filter(is_awaited).count() } else { 0 },
            replaced,
            removed,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::merged;

    /// One letter for each pod: `r` is Ready and `d` is down, and a capital has the wanted template already.
    fn pods(states: &str) -> Vec<Pod> {
        let pod = |(n, state): (usize, char)| {
            let ready =
                json!({ "type": "Ready", "status": if "rR".contains(state) { "True" } else { "False" } });
            let metadata = json!({ "name": format!("db-{n}"), "labels": { "current": state.is_uppercase().to_string() } });
            serde_json::from_value(json!({ "metadata": metadata, "status": { "conditions": [ready] } }))
                .unwrap()
        };
        states.chars().enumerate().map(pod).collect()
    }

    fn workload(kind: Kind, spec: &Value) -> Workload {
        let spec = merged(
            &json!({ "replicas": 3, "selector": {}, "template": { "spec": { "containers": [] } } }),
            spec,
        );
        Workload::of(&kind.named("a", "db"), &json!({ "metadata": {}, "spec": spec })).unwrap()
    }

    /// The ordinals that are taken, the Ready pods that are down at once, and the pods that are waited for first.
    fn summary(loss: &Loss<'_>) -> (String, usize, usize) {
        (loss.pods().map(|pod| pod.name_any().replace("db-", "")).collect(), loss.at_once, loss.awaited)
    }

    #[test]
    fn a_stateful_set_takes_its_highest_outdated_pod_whatever_is_down_below_it() {
        let parallel = json!({ "podManagementPolicy": "Parallel" });
        let rolling = |limits: Value| json!({ "updateStrategy": { "rollingUpdate": limits } });
        for (spec, states, taken, at_once, awaited) in [
            (parallel.clone(), "Rdr", "12", 1, 0),
            (parallel.clone(), "Rrd", "12", 1, 1),
            (parallel, "RRd", "2", 0, 1),
            (json!({}), "Rdr", "12", 1, 1),
            (rolling(json!({ "partition": 2 })), "rrr", "2", 1, 0),
            (rolling(json!({ "maxUnavailable": 2 })), "rrr", "012", 2, 0),
            (json!({ "updateStrategy": { "type": "OnDelete" } }), "rrr", "", 0, 0),
            (json!({ "replicas": 1 }), "RRR", "12", 2, 0),
            (json!({ "replicas": 2 }), "rrr", "012", 2, 0),
        ] {
            let (set, pods) = (workload(Kind::StatefulSet, &spec), pods(states));
            let loss = Loss::of_stateful_set(
                &set,
                &pods,
                |pod| pod.labels()["current"] == "false",
                &Assumed::default(),
            );
            assert_eq!(summary(&loss), (taken.to_owned(), at_once, awaited), "{spec} {states}");
        }
    }

    #[test]
    fn a_rollout_that_starts_the_successor_first_costs_nothing() {
        let new = |key: &str, strategy: Value| json!({ key: strategy, "template": { "spec": { "hostname": "new" } } });
        let rolling = |unavailable: Value, surge: Value| json!({ "rollingUpdate": { "maxUnavailable": unavailable, "maxSurge": surge } });
        for (kind, spec, states, at_once) in [
            (Kind::Deployment, new("strategy", rolling(json!("25%"), json!("25%"))), "rrr", 0),
            (Kind::Deployment, new("strategy", rolling(json!(1), json!(0))), "rrr", 1),
            (Kind::Deployment, new("strategy", rolling(json!(1), json!(0))), "rrd", 0),
            (Kind::Deployment, new("strategy", json!({ "type": "Recreate" })), "rrr", 3),
            (Kind::DaemonSet, new("updateStrategy", rolling(json!("10%"), json!(0))), "rrr", 1),
            (Kind::DaemonSet, new("updateStrategy", rolling(json!(0), json!(1))), "rrr", 0),
            (Kind::ReplicaSet, json!({ "replicas": 1 }), "drr", 1),
            (Kind::ReplicaSet, json!({ "replicas": 0 }), "ddd", 0),
        ] {
            let (before, after, pods) = (workload(kind, &json!({})), workload(kind, &spec), pods(states));
            assert_eq!(
                Loss::of_patch(&before, &after, &pods, None, &Assumed::default()).at_once,
                at_once,
                "{spec} {states}"
            );
        }
    }
}
