//! A pod's age, readiness and workload, defined once for all areas.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateTerminated, ContainerStatus, Pod, PodCondition, PodSpec, Probe,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::{Deserialize, Serialize};

use crate::model::text::some_of;
use crate::model::{Kind, ObjectRef};

/// One pod, and what would replace it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Replica {
    pub pod: ObjectRef,
    pub uid: String,
    /// The pod itself, if it has no controller that this tool knows.
    pub workload: ObjectRef,
    /// A controller that this tool does not know, such as `StatefulSet.apps.kruise.io/db`. It replaces its pods by
    /// rules of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub foreign_controller: Option<String>,
}

impl Replica {
    pub fn of(pod: &Pod) -> Self {
        let named =
            |kind: Kind, name: &str| kind.named(pod.metadata.namespace.as_deref().unwrap_or_default(), name);
        let owner = controller_reference(&pod.metadata);
        let label = |name| pod.metadata.labels.as_ref()?.get(name);
        let maker = |set: &ObjectRef, hash| {
            Some(set.name.strip_suffix(label(hash)?.as_str())?.strip_suffix('-')?.to_owned())
        };
        let (controller, rollout) = match controller_of(&pod.metadata) {
            Some(set) if set.kind == Kind::ReplicaSet => (
                maker(&set, "pod-template-hash").map(|name| named(Kind::Deployment, &name)),
                maker(&set, "rollouts-pod-template-hash").map(|name| format!("Rollout.argoproj.io/{name}")),
            ),
            controller => (controller, None),
        };
        let other = owner.filter(|owner| controller.is_none() && owner.kind != "Node").map(|owner| {
            let group = owner.api_version.rsplit_once('/').map(|(group, _)| format!(".{group}"));
            format!("{}{}/{}", owner.kind, group.unwrap_or_default(), owner.name)
        });
        let name = named(Kind::Pod, pod.metadata.name.as_deref().unwrap_or_default());
        Self {
            workload: controller.unwrap_or_else(|| name.clone()),
            foreign_controller: rollout.or(other),
            pod: name,
            uid: pod.metadata.uid.clone().unwrap_or_default(),
        }
    }

    /// Whether a controller makes a new pod once this one is evicted.
    pub fn is_replaceable(&self) -> bool {
        matches!(self.workload.kind, Kind::DaemonSet | Kind::Deployment | Kind::StatefulSet)
    }

    /// What a person must do, where this tool does not evict it.
    pub fn how_to_replace(&self) -> String {
        match &self.foreign_controller {
            Some(controller) => {
                format!("restart them through {controller}, or delete one at a time: it makes a new one")
            }
            None => "delete each, and create it again: no controller would".to_owned(),
        }
    }

    /// A few of the pods, as `NAMESPACE/NAME`.
    pub fn names<'a>(replicas: impl IntoIterator<Item = &'a Self>) -> String {
        some_of(
            replicas
                .into_iter()
                .map(|one| format!("{}/{}", one.pod.namespace.as_deref().unwrap_or_default(), one.pod.name)),
        )
    }
}

/// A pod's init containers, and then its main ones.
pub fn all_containers(spec: &PodSpec) -> impl Iterator<Item = &Container> {
    spec.init_containers.iter().flatten().chain(&spec.containers)
}

/// The statuses of a pod's init containers, and then of its main ones.
pub fn all_statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status
        .iter()
        .flat_map(|status| [&status.init_container_statuses, &status.container_statuses])
        .flatten()
        .flatten()
}

/// For how long a probe may fail from the container's start, before the kubelet acts.
pub fn probe_budget(probe: &Probe) -> Duration {
    let number = |field: Option<i32>, default: u64| field.and_then(|n| n.try_into().ok()).unwrap_or(default);
    Duration::from_secs(
        number(probe.initial_delay_seconds, 0)
            + number(probe.failure_threshold, 3) * number(probe.period_seconds, 10),
    )
}

/// The owner that controls the object, of whatever kind.
pub fn controller_reference(object: &ObjectMeta) -> Option<&OwnerReference> {
    object.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
}

/// The object's controller, if that is of a kind that this tool knows. Other projects have kinds of the same names.
pub fn controller_of(object: &ObjectMeta) -> Option<ObjectRef> {
    let owner = controller_reference(object)?;
    let kind = Kind::parse(&owner.kind).filter(|kind| kind.is_in_group_of(&owner.api_version))?;
    Some(kind.named(object.namespace.as_deref().unwrap_or_default(), &owner.name))
}

/// Why a pod does not run, in the one word that kubectl shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
pub enum Trouble {
    Terminating,
    Pending,
    ContainerCreating,
    PodInitializing,
    /// Waiting does not end it.
    #[strum(default)]
    #[serde(untagged)]
    Broken(String),
}

impl Trouble {
    pub fn of(pod: &Pod) -> Option<Self> {
        let status = pod.status.as_ref()?;
        let unscheduled = pod.condition("PodScheduled").filter(|_| !pod.holds("PodScheduled"));
        let word = (all_statuses(pod).find_map(reason_of))
            .or_else(|| unscheduled?.reason.clone())
            .or_else(|| status.phase.clone().filter(|phase| phase != "Running"));
        word?.parse().ok()
    }

    pub fn is_broken(&self) -> bool {
        matches!(self, Self::Broken(_))
    }
}

/// A container that crashes alternates between running, terminated and waiting.
fn reason_of(container: &ContainerStatus) -> Option<String> {
    let state = container.state.as_ref().filter(|_| !container.ready)?;
    let failure = |state: &ContainerState| state.terminated.clone().filter(|ended| ended.exit_code != 0);
    let crashes = container.restart_count > 1 && container.last_state.as_ref().and_then(failure).is_some();
    let waiting = state.waiting.as_ref().and_then(|waiting| waiting.reason.clone());
    waiting.or_else(|| failure(state)?.reason).or_else(|| crashes.then(|| "CrashLoopBackOff".to_owned()))
}

/// The container's latest run that has ended, whether or not it has been started again.
pub fn last_ended_run(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    [&container.state, &container.last_state]
        .into_iter()
        .flatten()
        .find_map(|state| state.terminated.as_ref())
}

pub trait PodState {
    fn condition(&self, name: &str) -> Option<&PodCondition>;
    fn created(&self) -> Option<Timestamp>;
    fn is_terminating(&self) -> bool;
    fn has_ended(&self) -> bool;
    /// The status of a main or an init container.
    fn container(&self, name: &str) -> Option<&ContainerStatus>;
    /// Its own addresses, then its node's.
    fn hosts(&self) -> Vec<String>;

    fn running_since(&self, container: &str) -> Option<Timestamp> {
        Some(self.container(container)?.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0)
    }

    /// When this condition took its present value.
    fn changed_at(&self, condition: &str) -> Option<Timestamp> {
        Some(self.condition(condition)?.last_transition_time.as_ref()?.0)
    }

    /// When it ceased to be Ready, or was created. `None` if it is Ready.
    fn unready_since(&self) -> Option<Timestamp> {
        self.changed_at("Ready").or(self.created()).filter(|_| !self.is_ready())
    }

    fn holds(&self, condition: &str) -> bool {
        self.condition(condition).is_some_and(|condition| condition.status == "True")
    }

    fn is_ready(&self) -> bool {
        self.holds("Ready")
    }
}

impl PodState for Pod {
    fn condition(&self, name: &str) -> Option<&PodCondition> {
        self.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == name)
    }

    fn created(&self) -> Option<Timestamp> {
        self.metadata.creation_timestamp.as_ref().map(|time| time.0)
    }

    fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    fn has_ended(&self) -> bool {
        matches!(
            self.status.as_ref().and_then(|status| status.phase.as_deref()),
            Some("Succeeded" | "Failed")
        )
    }

    fn container(&self, name: &str) -> Option<&ContainerStatus> {
        all_statuses(self).find(|one| one.name == name)
    }

    fn hosts(&self) -> Vec<String> {
        self.status.iter().flat_map(|status| [&status.pod_ip, &status.host_ip]).flatten().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_is_followed_by_its_group() {
        let of = |version: &str, kind: &str, hash: &str| {
            let owner = serde_json::json!({ "apiVersion": version, "kind": kind, "name": "web-1", "uid": "a", "controller": true });
            let pod = serde_json::json!({ "metadata": { "name": "a", "labels": { hash: "1" }, "ownerReferences": [owner] } });
            let replica = Replica::of(&serde_json::from_value(pod).unwrap());
            replica.foreign_controller.unwrap_or(replica.workload.to_string())
        };
        assert_eq!(of("apps/v1", "ReplicaSet", "pod-template-hash"), "deployment/web");
        assert_eq!(of("apps/v1", "ReplicaSet", "rollouts-pod-template-hash"), "Rollout.argoproj.io/web");
        assert_eq!(of("apps/v1", "StatefulSet", "a"), "statefulset/web-1");
        assert_eq!(of("apps.kruise.io/v1beta1", "StatefulSet", "a"), "StatefulSet.apps.kruise.io/web-1");
    }
}
