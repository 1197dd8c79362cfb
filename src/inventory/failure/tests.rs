use serde_json::{Value, json};

use super::*;
use crate::model::merged;
use crate::testing::ago;

/// Ten minutes old, with one container, and not Ready for this long.
fn pod(unready_for: u64, container: &Value) -> Value {
    let stock = json!({ "name": "main", "image": "app:2", "imageID": "", "ready": false, "restartCount": 0 });
    json!({
        "metadata": { "uid": "own", "creationTimestamp": ago(600) },
        "spec": { "nodeName": "node-1", "containers": [{ "name": "main" }] },
        "status": {
            "conditions": [{ "type": "Ready", "status": "False", "lastTransitionTime": ago(unready_for) }],
            "containerStatuses": [merged(&stock, container)],
        },
    })
}

fn waiting(reason: &str) -> Value {
    json!({ "state": { "waiting": { "reason": reason } } })
}

fn crashed(restarts: u32, reason: &str, ran_for: u64, state: &Value) -> Value {
    let end =
        json!({ "exitCode": 1, "reason": reason, "startedAt": ago(20 + ran_for), "finishedAt": ago(20) });
    merged(state, &json!({ "restartCount": restarts, "lastState": { "terminated": end } }))
}

fn running(seconds: u64) -> Value {
    json!({ "state": { "running": { "startedAt": ago(seconds) } } })
}

fn event(kind: &str, reason: &str, message: &str, [first, last]: [u64; 2]) -> Event {
    let event = json!({
        "metadata": {}, "involvedObject": { "uid": "own" }, "type": kind, "reason": reason, "message": message,
        "firstTimestamp": ago(first), "lastTimestamp": ago(last),
    });
    serde_json::from_value(event).unwrap()
}

fn failure(pod: &Value, events: &[Event]) -> Option<RawFailure> {
    let pod: Pod = serde_json::from_value(pod.clone()).unwrap();
    let mut failure = status::failure_of(&pod, "main", ago(0))?;
    if !events.is_empty() {
        failure.add_pod_events(&pod, events, ago(0));
    }
    Some(failure)
}

fn summary(pod: &Value, events: &[Event]) -> Option<(Halt, u64)> {
    failure(pod, events).map(|failure| (failure.halt, failure.stalled_for.as_secs()))
}

#[test]
fn a_crash_loop_counts_from_when_the_pod_was_last_ready_even_while_it_runs_again() {
    let crash = |seconds| Some((Halt::Crash { container: "main".into(), exit_code: 1 }, seconds));
    let backoff = waiting("CrashLoopBackOff");
    assert_eq!(summary(&pod(90, &crashed(3, "Error", 1, &backoff)), &[]), crash(90));
    assert_eq!(summary(&pod(90, &crashed(3, "Error", 8, &running(5))), &[]), crash(90));
    assert_eq!(
        summary(&pod(20, &crashed(5, "Error", 1, &backoff)), &[]),
        crash(176),
        "with no readiness probe"
    );
    assert_eq!(summary(&pod(600, &crashed(1, "Error", 1, &backoff)), &[]), crash(20), "after a slow pull");
    assert_eq!(summary(&pod(20, &crashed(9, "Error", 9_000, &backoff)), &[]), crash(20), "after a long life");
    assert_eq!(
        summary(&pod(90, &crashed(5, "Error", 1, &running(10))), &[]),
        None,
        "it has outlived the last run"
    );
    assert_eq!(summary(&pod(600, &running(600)), &[]), None);
}

#[test]
fn long_runs_that_never_get_ready_are_a_crash_loop_too() {
    let halt = |unready_for, restarts| {
        summary(&pod(unready_for, &crashed(restarts, "Error", 70, &running(10))), &[]).is_some()
    };
    assert_eq!([halt(300, 3), halt(20, 3), halt(300, 1)], [true, false, false]);
}

#[test]
fn an_oom_kill_is_named() {
    let killed = pod(90, &crashed(3, "OOMKilled", 30, &waiting("CrashLoopBackOff")));
    assert_eq!(summary(&killed, &[]), Some((Halt::OutOfMemory { container: "main".into() }, 90)));
}

#[test]
fn a_pull_is_progress_until_it_fails() {
    let (creating, pulling) =
        (pod(600, &waiting("ContainerCreating")), event("Normal", "Pulling", "", [590; 2]));
    let earlier_mount = event("Warning", "FailedMount", "not yet", [595; 2]);
    assert_eq!(summary(&creating, &[earlier_mount, pulling.clone()]), Some((Halt::Pulling, 0)));
    let pulled = event("Normal", "Pulled", "", [4; 2]);
    assert_eq!(summary(&creating, &[pulling.clone(), pulled]), Some((Halt::Starting, 4)));

    let refused = event("Warning", "Failed", "Failed to pull image: not found", [580, 30]);
    let failed = failure(&pod(600, &waiting("ImagePullBackOff")), &[refused, pulling]).unwrap();
    assert_eq!((failed.halt, failed.stalled_for.as_secs()), (Halt::ImagePull { image: "app:2".into() }, 600));
    assert_eq!(failed.said, [(Speaker::Kubelet, "Failed to pull image: not found".into())]);
}

#[test]
fn a_volume_that_cannot_be_mounted_is_quoted_but_not_that_of_an_earlier_pod() {
    let (creating, mut mount) = (
        pod(600, &waiting("ContainerCreating")),
        event("Warning", "FailedMount", "no such secret", [590, 9]),
    );
    assert_eq!(
        failure(&creating, std::slice::from_ref(&mount)).unwrap().said,
        [(Speaker::Kubelet, "no such secret".into())]
    );
    mount.involved_object.uid = Some("earlier".into());
    assert_eq!(summary(&creating, &[mount]), Some((Halt::Starting, 600)));
}

#[test]
fn an_init_container_that_does_not_end_is_named_and_a_sidecar_is_not() {
    let mut blocked = pod(600, &waiting("PodInitializing"));
    blocked["spec"]["initContainers"] = json!([{ "name": "vault" }]);
    let init = json!({ "name": "vault", "image": "", "imageID": "", "ready": false, "restartCount": 0, "started": true });
    blocked["status"]["initContainerStatuses"] = json!([merged(&init, &running(80))]);
    assert_eq!(summary(&blocked, &[]), Some((Halt::InitRunning { container: "vault".into() }, 80)));
    blocked["spec"]["initContainers"][0]["restartPolicy"] = json!("Always");
    assert_eq!(summary(&blocked, &[]), Some((Halt::Starting, 600)));
}

#[test]
fn a_lost_node_is_told_from_a_readiness_gate() {
    let mut lost = pod(90, &merged(&running(600), &json!({ "ready": true })));
    lost["status"]["conditions"]
        .as_array_mut()
        .unwrap()
        .push(json!({ "type": "ContainersReady", "status": "True" }));
    assert_eq!(summary(&lost, &[]), Some((Halt::NodeLost { node: "node-1".into() }, 90)));
    lost["spec"]["readinessGates"] = json!([{ "conditionType": "balancer" }]);
    assert_eq!(summary(&lost, &[]), None);
}

#[test]
fn a_pod_that_stops_is_stalled_only_past_its_deadline() {
    let mut stopping = pod(5, &running(600));
    stopping["metadata"]["deletionTimestamp"] = json!(ago(0) + Duration::from_secs(25));
    assert_eq!(summary(&stopping, &[]), Some((Halt::Terminating { finalizers: Vec::new() }, 0)));
    stopping["metadata"]["deletionTimestamp"] = json!(ago(70));
    assert_eq!(summary(&stopping, &[]).unwrap().1, 70);
}

#[test]
fn a_missing_pod_is_stalled_only_while_the_controller_is_refused() {
    let refused =
        event("Warning", "FailedCreate", "create Pod a-1 in StatefulSet a failed: quota", [300, 30]);
    let created = event("Normal", "SuccessfulCreate", "create Pod a-1 in StatefulSet a successful", [20; 2]);
    let stalled = |pod, events: &[Event]| RawFailure::of_missing(pod, events, ago(0)).stalled_for.as_secs();
    assert_eq!(stalled("a-1", std::slice::from_ref(&refused)), 300);
    assert_eq!(stalled("a-10", std::slice::from_ref(&refused)), 0);
    assert_eq!(stalled("a-1", &[refused, created]), 0);
}

#[test]
fn a_claim_is_unbound_until_its_volume_is_made() {
    let events = [
        event("Warning", "ProvisioningFailed", "no capacity", [90, 20]),
        event("Normal", "ExternalProvisioning", "waiting", [90, 10]),
        event("Normal", "ProvisioningSucceeded", "", [5; 2]),
    ];
    let after = |events: &[Event]| {
        let mut failure = RawFailure::new(Halt::Unscheduled, Duration::ZERO);
        failure.add_claim_events("data-0".into(), events);
        (failure.halt, failure.said)
    };
    assert_eq!(
        after(&events[..2]),
        (Halt::UnboundClaim("data-0".into()), vec![(Speaker::Claim, "no capacity".into())])
    );
    assert_eq!(after(&events), (Halt::Unscheduled, Vec::new()));
}

#[test]
fn a_crash_loop_with_no_readiness_probe_is_as_old_as_its_pod() {
    let lasted = |age, restarts, ran_for, back_off: &str| {
        let message = format!("back-off {back_off} restarting failed container");
        let state = json!({ "state": { "waiting": { "reason": "CrashLoopBackOff", "message": message } } });
        let old = json!({ "metadata": { "creationTimestamp": ago(age) } });
        summary(&merged(&pod(20, &crashed(restarts, "Error", ran_for, &state)), &old), &[]).unwrap().1
    };
    assert_eq!(lasted(1_320, 9, 1, "5m0s"), 1_320);
    assert_eq!(lasted(200, 2, 55, "20s"), 200);
    assert_eq!(lasted(90_000, 40, 1, "20s"), 33, "most restarts were of an earlier trouble");
    assert_eq!(lasted(90, 3, 1, "40s"), 54, "it ran well at first, and the present pause counts");
}

#[test]
fn a_pod_that_replaces_a_crashing_one_inherits_its_age() {
    let lasted = |last_seen| {
        let young = merged(
            &pod(30, &crashed(2, "Error", 1, &waiting("CrashLoopBackOff"))),
            &json!({ "metadata": { "creationTimestamp": ago(30) } }),
        );
        let mut earlier = event("Warning", "BackOff", "", [1_440, last_seen]);
        earlier.involved_object.uid = Some("earlier".into());
        let mut failure = failure(&young, &[]).unwrap();
        failure.add_predecessors(&serde_json::from_value(young).unwrap(), &[earlier], ago(0));
        failure.stalled_for.as_secs()
    };
    assert_eq!([lasted(60), lasted(1_000)], [1_440, 30]);
}

#[test]
fn a_node_or_a_volume_that_is_on_its_way_is_progress() {
    let own: Pod = serde_json::from_value(pod(200, &json!({}))).unwrap();
    let normal = |reason| event("Normal", reason, "", [190; 2]);
    let after = |change: &dyn Fn(&mut RawFailure)| {
        let mut failure = RawFailure::new(Halt::Unscheduled, Duration::from_secs(200));
        change(&mut failure);
        failure.halt
    };
    assert_eq!(
        after(&|one| one.add_autoscaler_events(&own, &[normal("TriggeredScaleUp")])),
        Halt::AwaitingNode
    );
    let given_up = [normal("TriggeredScaleUp"), normal("NotTriggerScaleUp")];
    assert_eq!(after(&|one| one.add_autoscaler_events(&own, &given_up)), Halt::Unscheduled);
    let (made, failed) = (normal("Provisioning"), event("Warning", "ProvisioningFailed", "quota", [100; 2]));
    assert_eq!(
        after(&|one| one.add_claim_events("data".into(), std::slice::from_ref(&made))),
        Halt::AwaitingVolume
    );
    assert_eq!(
        after(&|one| one.add_claim_events("data".into(), &[made.clone(), failed.clone()])),
        Halt::UnboundClaim("data".into())
    );
    let moving = event("Warning", "FailedAttachVolume", "Multi-Attach error for volume", [190; 2]);
    assert_eq!(
        summary(&pod(200, &waiting("ContainerCreating")), &[moving]),
        Some((Halt::AwaitingVolume, 200))
    );
}
