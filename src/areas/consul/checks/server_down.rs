use super::{log_command, names};
use crate::areas::consul::facts::RaftCluster;
use crate::areas::shared::{QUORUM, RUNNING, SERVERS};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::consul::timers::SETTLING;
use crate::consul::{CONTAINER, Server};
use crate::inventory::failure::{Failure, Halt};
use crate::model::text::span;
use crate::model::{Command, Kind, ObjectRef, Problem, Quote, Speaker};

pub const CHECK: Check<RaftCluster> =
    Check::new(&[&DOWN], super::SUBJECTS, run).may_take_away(&[QUORUM]).observes(SERVERS);

const DOWN: Code = Code {
    name: "consul/server-down",
    meaning: "A server does not run, and has made no progress for a minute. The finding quotes the cause: the scheduler, \
              the claim's or the pod's Events, an OOM kill, or the last error in the crashed container's log. Servers with \
              the same cause share one finding. Until then it is `info`, as it is for as long as an image is being pulled. A node that an \
              autoscaler adds, or a volume that is being made or moved, gets ten minutes.",
    symptom: "CrashLoopBackOff\npod has unbound immediate PersistentVolumeClaims\nImagePullBackOff\nOOMKilled",
    repair: "Manual: the finding says what to change, and gives the commands.",
};

fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    let down: Vec<(&Server, &Failure)> =
        facts.servers.iter().filter_map(|server| Some((server, server.failure.as_ref()?))).collect();
    for &(server, failure) in &down {
        let is_alike = |other: &Failure| other.is_like(failure) && is_lasting(other) == is_lasting(failure);
        let alike: Vec<&Server> =
            down.iter().filter(|(_, other)| is_alike(other)).map(|(server, _)| *server).collect();
        let finding = finding(facts, server, failure);
        out.find(match alike.split_first() {
            Some((first, _)) if first.name != server.name => finding.part_of(&DOWN, &facts.name_of(first)),
            Some((_, others @ [_, ..])) => {
                finding.evidence([format!("the same holds for {}", names(others.iter().copied()))])
            }
            _ => finding,
        });
        // Without its Events, a pod that is missing or starting cannot be told from one that never will.
        if let Some(problem) = &failure.unread {
            out.unchecked(Some(facts.name_of(server)), problem.clone());
        }
    }
    for pod in &facts.installation.servers {
        if pod.pod.known().is_ok() && !down.iter().any(|(server, _)| server.name == pod.name) {
            out.pass(&facts.installation.object(Kind::Pod, &pod.name));
        }
    }
    facts.installation.servers.iter().try_for_each(|pod| pod.pod.known().map(drop))
}

fn is_lasting(failure: &Failure) -> bool {
    !failure.grace(SETTLING).is_running()
}

fn finding(facts: &RaftCluster, server: &Server, failure: &Failure) -> Finding {
    let (pod, what) = (facts.name_of(server), &failure.halt);
    let message = if is_lasting(failure) {
        format!("This server has been down for {}: {what}.", span(failure.stalled_for))
    } else {
        format!("This server does not run yet: {what}.")
    };
    let finding = DOWN
        .at(Severity::Error, pod.clone(), message)
        .evidence(failure.evidence())
        .repair(remedy(facts, &pod, failure))
        .effect_of(&super::versions::MISMATCH, &facts.set());
    if !is_lasting(failure) {
        return finding.passing(failure.grace(SETTLING), "it to start");
    }
    let finding = finding.takes_away(RUNNING, &pod);
    if facts.has_no_leader() { finding.takes_away(QUORUM, &facts.set()) } else { finding }
}

fn remedy(facts: &RaftCluster, pod: &ObjectRef, failure: &Failure) -> Remedy {
    let describe = |object: &ObjectRef| Command::kubectl(&["describe"]).object(object);
    let (summary, commands) = match &failure.halt {
        Halt::NotCreated => (
            "remove what refuses the pod; the controller then tries again by itself",
            vec![describe(&facts.set())],
        ),
        Halt::Terminating { finalizers } if !finalizers.is_empty() => {
            ("have the owner of that finalizer release it", vec![describe(pod)])
        }
        Halt::Terminating { .. } => (
            "bring its node back; force the deletion only once you know that the node is off, or two servers will have one ID",
            vec![Command::kubectl(&["get"]).object(pod).args(&["-o", "wide"])],
        ),
        Halt::UnboundClaim(claim) => (
            "give that claim a volume: make one that fits, or get its storage class to work. A changed server.storageClass \
             applies only to a new StatefulSet and new claims",
            vec![
                describe(&facts.installation.object(Kind::PersistentVolumeClaim, claim)),
                Command::kubectl(&["get", "storageclass,persistentvolume"]),
            ],
        ),
        Halt::Unscheduled | Halt::AwaitingNode => (
            "add a node that fits, or change the chart's server.resources, .affinity, .nodeSelector or .tolerations; by \
             default each server needs a node of its own",
            vec![describe(pod)],
        ),
        Halt::ImagePull { .. } => (
            "correct the image (global.image), or the node's access to its registry (global.imagePullSecrets)",
            vec![describe(pod)],
        ),
        Halt::SetUp => ("provide what the kubelet names; it then tries again by itself", vec![describe(pod)]),
        Halt::AwaitingVolume => ("look at its claims, and at their storage's driver", vec![describe(pod)]),
        Halt::Starting | Halt::Pulling => {
            ("look at the kubelet and the container runtime of its node", vec![describe(pod)])
        }
        Halt::Gate { .. } => ("look at the controller that should set this condition", vec![describe(pod)]),
        Halt::InitRunning { container }
        | Halt::SidecarStarting { container }
        | Halt::NotReady { container } => {
            ("give that container what it waits for", vec![log_command(pod, container)])
        }
        Halt::OutOfMemory { container } if container == CONTAINER => (
            "raise its memory, and set server.resources to the same in the chart; the 2Gi below is an example",
            vec![Command::kubectl(&["set", "resources"]).object(&facts.set()).args(&[
                "-c",
                CONTAINER,
                "--limits=memory=2Gi",
            ])],
        ),
        Halt::OutOfMemory { .. } => ("raise that container's memory limit", vec![describe(pod)]),
        Halt::Crash { container, .. } | Halt::Killed { container, .. } => (
            "correct what its log names; then delete the pod, which keeps its data and skips the back-off",
            vec![
                log_command(pod, container).args(&["--previous"]),
                Command::kubectl(&["delete"]).object(pod),
            ],
        ),
        Halt::NodeLost { node } => (
            "bring that node back, or delete it so that the pod can move",
            vec![describe(&Kind::Node.cluster_wide(node))],
        ),
    };
    let known = failure.quotes.iter().find_map(Quote::known_error);
    let is_general = known.is_some()
        || matches!(failure.halt, Halt::Crash { .. })
            && failure.quotes.iter().any(|quote| quote.is_by(Speaker::Probe));
    Remedy::manual(if is_general { failure.advice() } else { summary.to_owned() }).commands(commands)
}

#[cfg(test)]
mod tests {
    use crate::areas::consul::fixture::*;

    #[test]
    fn a_server_is_down_after_a_minute_without_progress() {
        for (seconds, severity) in [(59, "info"), (60, "error")] {
            let mut cluster = healthy(3);
            stop(&mut cluster, 2, crash(), seconds);
            assert_eq!(findings(&cluster), [format!("{severity} consul/server-down pod/server-2 manual")]);
        }
    }

    #[test]
    fn servers_with_one_cause_share_a_finding_and_are_the_cause_of_the_lost_quorum() {
        let mut cluster = leaderless(3, 3);
        (1..3).for_each(|n| stop(&mut cluster, n, Halt::UnboundClaim(format!("data-{n}")), 90));
        let expected = [
            "error consul/server-down pod/server-1 manual",
            "error consul/quorum-lost statefulset/server manual",
        ];
        assert_eq!(findings(&cluster), expected);
        let [down, quorum] = &report(&cluster).findings[..] else { panic!() };
        assert_eq!(down.evidence, ["the same holds for server-2"]);
        assert!(quorum.caused_by.as_ref().unwrap().is(down));

        stop(&mut cluster, 2, crash(), 90);
        assert_eq!(findings(&cluster).len(), 3);
    }

    #[test]
    fn a_slow_start_whose_events_cannot_be_read_is_unchecked_and_no_error() {
        let mut cluster = healthy(3);
        stop(&mut cluster, 2, Halt::Starting, 500);
        cluster.servers[2].failure.as_mut().unwrap().unread = Some(problem("forbidden"));
        assert_eq!(findings(&cluster), ["info consul/server-down pod/server-2 manual"]);
        assert_eq!(unchecked(&cluster), ["pod/server-2: forbidden"]);
    }
}
