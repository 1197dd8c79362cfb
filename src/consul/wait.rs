//! A pod that needs Consul fails while Consul comes up, and the kubelet may then back off for minutes. So only a try
//! since then counts against it.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::{Job, JobStatus};
use k8s_openapi::api::core::v1::Pod;
use serde::{Deserialize, Serialize};

use super::Installation;
use super::timers::{INSTALL, SETTLING};
use crate::client::clock::elapsed;
use crate::client::kube::Kube;
use crate::inventory::failure::{Failure, Halt};
use crate::inventory::{PodState, events, last_ended_run};
use crate::model::Grace;

/// When a container's runs began.
#[derive(Clone, Copy, Debug)]
pub struct Runs {
    last_ended: Option<Timestamp>,
    present: Option<Timestamp>,
}

/// A failing container's last try, beside Consul's start.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wait {
    /// For how long the servers have been Ready, and the ACL init Job over.
    pub consul_up_for: Duration,
    /// How long ago its last failed run began. Zero if it has had none, or if the present one is past its start.
    pub last_try: Duration,
}

impl Runs {
    pub fn of(pod: &Pod, container: &str) -> Self {
        let ended = pod.container(container).and_then(last_ended_run);
        Self {
            last_ended: ended.and_then(|run| Some(run.started_at.as_ref()?.0)),
            present: pod.running_since(container),
        }
    }

    /// The start of the earliest run that is known, so that a restart is no fresh start.
    pub fn first_known(self) -> Option<Timestamp> {
        self.last_ended.or(self.present)
    }

    fn last_try(self, now: Timestamp) -> Duration {
        let is_past_start = self.present.is_some_and(|since| elapsed(since, now) >= SETTLING);
        self.last_ended.filter(|_| !is_past_start).map_or(Duration::ZERO, |began| elapsed(began, now))
    }
}

impl Wait {
    pub async fn read(kube: &Kube, installation: &Installation, runs: Runs) -> Self {
        let (up_since, now) = (up_since(kube, installation).await, kube.clock().now());
        let consul_up_for = up_since.map_or(Duration::ZERO, |since| elapsed(since, now));
        Self { consul_up_for, last_try: runs.last_try(now) }
    }
}

/// Why a pod that needs Consul is not Ready.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stuck {
    pub failure: Failure,
    /// `None` if Consul cannot be the cause, or its servers are not here.
    pub wait: Option<Wait>,
}

impl Stuck {
    pub async fn of(
        kube: &Kube,
        installation: Option<&Installation>,
        pod: &Pod,
        mut failure: Failure,
    ) -> Self {
        let (Halt::Crash { container, .. }
        | Halt::Killed { container, .. }
        | Halt::InitRunning { container }
        | Halt::NotReady { container }) = &failure.halt
        else {
            return Self { failure, wait: None };
        };
        let wait = match installation.filter(|one| !one.servers.is_empty()) {
            Some(installation) => Some(Wait::read(kube, installation, Runs::of(pod, container)).await),
            None => None,
        };
        // A container that waits a minute for Consul, ends and starts again, has made no progress.
        if pod.container(container).and_then(last_ended_run).is_some() {
            let unready_for = pod.unready_since().map(|since| elapsed(since, kube.clock().now()));
            failure.stalled_for = failure.stalled_for.max(unready_for.unwrap_or_default());
        }
        Self { failure, wait }
    }

    pub fn grace(&self) -> Grace {
        grace(self.failure.stalled_for, self.wait).or(self.failure.grace(Duration::ZERO))
    }
}

/// The grace of a pod that needs Consul, and has been failing for this long. One that may only have come too early gets longer.
pub fn grace(failing_for: Duration, wait: Option<Wait>) -> Grace {
    let came_early = wait.is_some_and(|wait| wait.consul_up_for < wait.last_try.max(SETTLING));
    Grace::new(failing_for, if came_early { INSTALL } else { SETTLING })
}

/// When Consul came up. `None` while no server is Ready, or the init Job runs.
pub async fn up_since(kube: &Kube, installation: &Installation) -> Option<Timestamp> {
    let servers = installation.servers.iter().filter_map(|server| server.running().ok());
    let ready_at = servers.filter_map(|pod| pod.ready_since).max()?;
    let name = installation.init_job();
    let job_ended_at = match kube.get::<Job>(&name).await.ok().flatten().and_then(|job| job.status) {
        Some(status) if status.active > Some(0) => return None,
        Some(JobStatus { completion_time: Some(time), .. }) => Some(time.0),
        // The chart deletes a Job that has succeeded.
        _ => events::about(kube, &name).await.unwrap_or_default().last().and_then(events::last_seen),
    };
    job_ended_at.max(Some(ready_at))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::ago;

    #[test]
    fn the_last_try_is_the_run_that_failed_until_the_next_has_lasted_a_minute() {
        let last_try = |state: &Value, last_state: &Value| {
            let container = json!({ "name": "main", "state": state, "lastState": last_state });
            let pod =
                serde_json::from_value(json!({ "status": { "containerStatuses": [container] } })).unwrap();
            Runs::of(&pod, "main").last_try(ago(0)).as_secs()
        };
        let ended = |seconds| json!({ "terminated": { "exitCode": 1, "startedAt": ago(seconds) } });
        let running = |seconds| json!({ "running": { "startedAt": ago(seconds) } });
        assert_eq!(last_try(&json!({ "waiting": {} }), &ended(200)), 200);
        assert_eq!(last_try(&ended(30), &ended(200)), 30);
        assert_eq!(last_try(&running(10), &ended(200)), 200);
        assert_eq!(last_try(&running(60), &ended(200)), 0);
        assert_eq!(last_try(&running(10), &json!({})), 0);
    }

    #[test]
    fn only_a_try_since_consul_came_up_counts() {
        for (failing_for, last_try, consul_up_for, expected, why) in [
            (200, 10, 0, true, "the init job still runs"),
            (61, 61, 8, true, "it gave up just as the job ended"),
            (400, 200, 150, true, "the kubelet still backs off"),
            (400, 100, 150, false, "it has failed since"),
            (400, 0, 60, false, "it has run for a minute since"),
            (600, 200, 0, false, "it was down long before this restart"),
        ] {
            let [failing_for, last_try, consul_up_for] =
                [failing_for, last_try, consul_up_for].map(Duration::from_secs);
            assert_eq!(
                grace(failing_for, Some(Wait { consul_up_for, last_try })).is_running(),
                expected,
                "{why}"
            );
        }
    }
}
