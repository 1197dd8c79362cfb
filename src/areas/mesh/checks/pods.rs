use super::{after_consul, each, needing_controllers};
use crate::areas::mesh::PODS;
use crate::areas::mesh::facts::{Admission, Facts, MeshWorkload, Obstacle};
use crate::areas::mesh::repairs::Inject;
use crate::areas::shared::{MESH_PODS, WORKLOAD_TOKEN};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::consul::wait::Stuck;
use crate::inventory::Replica;
use crate::inventory::failure::Failure;
use crate::model::text::{count, some_of};
use crate::model::{Command, Grace, Kind, ObjectRef, Problem};

pub const CHECK: Check<Facts> =
    Check::new(&[&STUCK, &NOT_INJECTED], super::WORKLOADS, run).needs(&[PODS]).observes(MESH_PODS);

const STUCK: Code = Code {
    name: "mesh/pod-stuck",
    meaning: "Injected pods do not get past Consul's init container, their sidecar is not ready, or they run and are not in Consul's \
              catalog. It is an error if no pod of the workload has joined, and otherwise a warning. A fault of their Service counts \
              after 20 s, and any other after a minute.",
    symptom: "Unable to find registered services; retrying",
    repair: "Manual: the finding gives the next step. A pod needs exactly one Service, and with ACLs a ServiceAccount of that name.",
};

const NOT_INJECTED: Code = Code {
    name: "mesh/pod-not-injected",
    meaning: "Pods that the injector would take run with no sidecar, outside the mesh: they were made while it was away and its \
              `failurePolicy` was `Ignore`, or before it was installed. It is a warning if only the injector's default asks for them.",
    symptom: "",
    repair: "Opt-in: restart them, once the webhook answers and a new pod could join. A Deployment starts each new pod first.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &Facts, out: &mut Findings) -> Result<(), Problem> {
    each(
        &facts.workloads,
        out,
        |one| &one.name,
        |workload, out| {
            let findings = [stuck(facts, workload), not_injected(facts, workload)];
            if findings.iter().all(Option::is_none) {
                out.pass(&workload.name);
            }
            findings.into_iter().flatten().for_each(|finding| out.find(finding));
            if workload.starting > 0 {
                out.awaits(format!("{} has {} on the way", workload.name, count(workload.starting, "pod")));
            } else {
                out.seen(format!("{} has {} in the mesh", workload.name, count(workload.joined, "pod")));
            }
        },
    );
    Ok(())
}

/// Why the pods cannot join, and what to do about it.
fn explain(obstacle: &Obstacle) -> (String, String) {
    match obstacle {
        Obstacle::NoService { account } => (
            "no Service selects them".to_owned(),
            format!("create a Service that selects them, with the name of their ServiceAccount ({account})"),
        ),
        Obstacle::SeveralServices(names) => (
            format!("several Services select them ({})", some_of(names)),
            "label all but one with consul.hashicorp.com/service-ignore=true".to_owned(),
        ),
        Obstacle::OtherAccount { account, service } => (
            format!(
                "they run as the ServiceAccount {account}, and their service is {service}; with ACLs the two must have one name"
            ),
            "rename one of the two, or annotate the pods with consul.hashicorp.com/connect-service"
                .to_owned(),
        ),
    }
}

fn stuck(facts: &Facts, workload: &MeshWorkload) -> Option<Finding> {
    let (pods, state) = if workload.stuck.is_empty() {
        (&workload.unregistered, "that Consul's catalog lacks")
    } else {
        (&workload.stuck, "that cannot join the mesh")
    };
    let first = ObjectRef { kind: Kind::Pod, name: pods.first()?.clone(), ..workload.name.clone() };
    let failure = workload.why_stuck.as_ref().map(|stuck| &stuck.failure);
    let (why, advice, grace) = match (workload.obstacle.as_ref().map(explain), failure) {
        (Some((why, advice)), _) => (format!(": {why}"), advice, Grace::NONE),
        (None, Some(failure)) => (
            format!(": {}", failure.halt),
            failure.advice(),
            workload.why_stuck.as_ref().map_or(Grace::NONE, Stuck::grace),
        ),
        (None, None) => (
            String::new(),
            "read the injector's log; a restart of the injector registers every pod anew".to_owned(),
            facts.settling,
        ),
    };
    let severity = if workload.joined == 0 { Severity::Error } else { Severity::Warning };
    let finding = STUCK
        .at(severity, workload.name.clone(), format!("It has {} {state}{why}.", count(pods.len(), "pod")))
        .evidence([some_of(pods)])
        .evidence(failure.into_iter().flat_map(Failure::evidence))
        .repair(Remedy::manual(advice).command(Command::kubectl(&["describe"]).object(&first)))
        .passing(grace, "its pods to join the mesh");
    let finding = Finding { also_about: vec![first], ..finding.effect_of(WORKLOAD_TOKEN, &workload.name) };
    Some(if workload.obstacle.is_some() { finding } else { after_consul(facts, finding) })
}

fn not_injected(facts: &Facts, workload: &MeshWorkload) -> Option<Finding> {
    let first = workload.uninjected.first()?;
    let remedy = match workload.obstacle.as_ref().map(explain) {
        Some((why, advice)) => {
            Remedy::manual(format!("a new pod could not join, since {why}: {advice}; then restart them"))
        }
        None if !first.is_replaceable() => Remedy::manual(first.how_to_replace()),
        None => {
            let cost = "It replaces its pods. Calls to and from the new ones go through the mesh, and need intentions.";
            let has_acls = facts.installations.iter().any(|one| one.settings.chart_managed);
            let action = Inject { pods: workload.uninjected.clone(), has_acls };
            needing_controllers(
                facts,
                Remedy::opt_in("restart them, and verify that each has its sidecar", action, cost),
            )
        }
    };
    let (severity, who) = if workload.asks {
        (Severity::Error, "its template asks")
    } else {
        (Severity::Warning, "the injector's default asks")
    };
    let message = format!(
        "It has {} outside the mesh, though {who} for a sidecar.",
        count(workload.uninjected.len(), "pod")
    );
    let policy = facts.admission.items.iter().any(Admission::lets_pods_pass);
    let policy = policy.then_some(
        "the webhook lets pods pass while the injector is away: set connectInject.failurePolicy to Fail",
    );
    let finding = NOT_INJECTED
        .at(severity, workload.name.clone(), message)
        .evidence([Replica::names(&workload.uninjected)])
        .evidence(policy);
    Some(Finding { also_about: vec![first.pod.clone()], ..finding.repair(remedy) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::mesh::fixture::*;
    use crate::inventory::failure::Halt;

    #[test]
    fn a_workload_works_once_each_of_its_pods_has_joined() {
        let name = Kind::Deployment.named("shop", "web");
        let web = || MeshWorkload::new(name.clone());
        let waiting = |seconds| {
            let (halt, stalled_for) =
                (Halt::InitRunning { container: "init".into() }, std::time::Duration::from_secs(seconds));
            let why_stuck = Some(Stuck {
                failure: Failure { halt, stalled_for, quotes: Vec::new(), unread: None },
                wait: None,
            });
            MeshWorkload { stuck: vec!["web-1".into()], why_stuck, ..web() }
        };
        let pod = Replica {
            foreign_controller: None,
            pod: Kind::Pod.named("shop", "web-1"),
            uid: "1".into(),
            workload: name.clone(),
        };
        let outside = |asks| MeshWorkload { uninjected: vec![pod.clone()], asks, ..web() };
        let obstacle = Some(Obstacle::NoService { account: "web".into() });
        for (workload, expected) in [
            (MeshWorkload { joined: 2, ..web() }, "mesh pods working"),
            (MeshWorkload { joined: 1, starting: 1, ..web() }, "mesh pods pending"),
            (waiting(30), "info mesh/pod-stuck manual, mesh pods pending"),
            (waiting(60), "error mesh/pod-stuck manual, mesh pods failing"),
            (MeshWorkload { joined: 1, ..waiting(60) }, "warning mesh/pod-stuck manual, mesh pods failing"),
            (
                MeshWorkload { obstacle: obstacle.clone(), ..waiting(30) },
                "error mesh/pod-stuck manual, mesh pods failing",
            ),
            (
                MeshWorkload { unregistered: vec!["web-1".into()], ..web() },
                "error mesh/pod-stuck manual, mesh pods failing",
            ),
            (outside(true), "error mesh/pod-not-injected opt-in, mesh pods failing"),
            (outside(false), "warning mesh/pod-not-injected opt-in, mesh pods failing"),
            (
                MeshWorkload { obstacle, ..outside(true) },
                "error mesh/pod-not-injected manual, mesh pods failing",
            ),
        ] {
            assert_eq!(verdict(&report(&Facts { workloads: part(workload), ..Facts::default() })), expected);
        }
    }
}
