//! Whether the peering controllers run, by the pods of the connect injector that hosts them.

use futures::future::{OptionFuture, join_all};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerState, Pod};

use super::facts::Controller;
use crate::client::clock::elapsed;
use crate::client::kube::{Filter, Kube, KubeError};
use crate::consul::Installation;
use crate::consul::release::INJECTOR;
use crate::consul::timers::CONTROLLER_LOCK;
use crate::consul::wait::{self, Runs, Wait};
use crate::inventory::PodState;
use crate::model::Kind;

/// The reasons for a waiting container that only an edit can end.
const LASTING_WAITS: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];

pub async fn read(kube: &Kube, installation: &Installation) -> Result<Controller, KubeError> {
    let injectors = Filter::label("component", INJECTOR);
    let pods: Vec<Pod> = kube.list(Kind::Pod, Some(&installation.namespace), &injectors).await?;
    let of_each = pods.iter().filter(|pod| has_peering(pod)).map(async |pod| {
        let container = pod.spec.iter().flat_map(|spec| &spec.containers).next().filter(|_| !pod.is_ready());
        let wait = container.map(|container| Wait::read(kube, installation, Runs::of(pod, &container.name)));
        state(pod, OptionFuture::from(wait).await, kube.clock().now())
    });
    Ok(join_all(of_each).await.into_iter().min().unwrap_or(Controller::Down))
}

fn has_peering(pod: &Pod) -> bool {
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let mut words = containers
        .flat_map(|container| container.command.iter().chain(&container.args).flatten())
        .flat_map(|text| text.split_whitespace());
    words.any(|word| matches!(word, "-enable-peering" | "-enable-peering=true"))
}

fn state(pod: &Pod, wait: Option<Wait>, now: Timestamp) -> Controller {
    // Until its deadline a deleted pod may still act, and its successor may not be listed yet.
    if let Some(deadline) = &pod.metadata.deletion_timestamp {
        return if now < deadline.0 { Controller::Starting } else { Controller::Down };
    }
    if pod.is_ready() {
        let started = containers(pod).filter_map(|state| state.running.as_ref()?.started_at.as_ref()).min();
        let is_new = started.is_some_and(|started| elapsed(started.0, now) < CONTROLLER_LOCK);
        return if is_new { Controller::Electing } else { Controller::Ready };
    }
    // The condition keeps its time through a crash loop, so restarts do not extend the grace period.
    let is_recent =
        pod.unready_since().is_some_and(|since| wait::grace(elapsed(since, now), wait).is_running());
    let mut waits = containers(pod).filter_map(|state| state.waiting.as_ref()?.reason.as_deref());
    let is_stuck = waits.any(|reason| LASTING_WAITS.contains(&reason));
    if is_recent && !is_stuck { Controller::Starting } else { Controller::Down }
}

fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerState> {
    let statuses = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    statuses.filter_map(|status| status.state.as_ref())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::Controller::{Down, Electing, Ready, Starting};
    use super::*;
    use crate::model::merged;

    const READY: &str = include_str!("../../../tests/recorded/consul-k8s-1.2.9/injector-ready.json");
    /// Its process has exited, and started again in the same pod.
    const RESTARTING: &str =
        include_str!("../../../tests/recorded/consul-k8s-1.2.9/injector-restarting.json");

    /// The state, this many seconds after the pod's readiness last changed.
    fn after(recorded: &str, change: &Value, seconds: u64) -> Controller {
        let pod: Pod = serde_json::from_value(merged(&recorded.parse().unwrap(), change)).unwrap();
        let changed = pod.condition("Ready").unwrap().last_transition_time.as_ref().unwrap().0;
        // The servers came back 100 s after the injector had lost them.
        let lasted = Duration::from_secs(seconds);
        let wait =
            Wait { consul_up_for: lasted.saturating_sub(Duration::from_secs(100)), last_try: Duration::ZERO };
        if has_peering(&pod) { state(&pod, Some(wait), changed + lasted) } else { Down }
    }

    #[test]
    fn an_old_pod_that_restarts_with_its_server_is_down_only_if_it_stays_unready() {
        let old = json!({ "metadata": { "creationTimestamp": "2020-01-01T00:00:00Z" } });
        assert_eq!([5, 150, 170].map(|seconds| after(RESTARTING, &old, seconds)), [Starting, Starting, Down]);
    }

    #[test]
    fn a_ready_pod_may_wait_out_the_lease_of_90_s_that_newer_releases_take() {
        assert_eq!(
            [5, 60, 110].map(|seconds| after(READY, &json!({}), seconds)),
            [Electing, Electing, Ready]
        );
    }

    #[test]
    fn a_pod_that_cannot_start_by_itself_gets_no_grace() {
        let waiting = |reason: &str| {
            let container =
                json!({ "name": "sidecar-injector", "state": { "waiting": { "reason": reason } } });
            after(RESTARTING, &json!({ "status": { "containerStatuses": [container] } }), 5)
        };
        assert_eq!(["ImagePullBackOff", "InvalidImageName"].map(waiting), [Starting, Down]);
    }

    #[test]
    fn a_deleted_pod_counts_until_its_deadline_and_one_without_the_flag_never() {
        let deleted =
            |deadline: &str| after(READY, &json!({ "metadata": { "deletionTimestamp": deadline } }), 5);
        assert_eq!(["2999-01-01T00:00:00Z", "2020-01-01T00:00:00Z"].map(deleted), [Starting, Down]);
        assert_eq!(after(&READY.replace("-enable-peering=true", ""), &json!({}), 500), Down);
    }
}
