use crate::areas::consul::facts::{Component, Lag, RaftCluster};
use crate::areas::consul::needs::DEPENDENTS;
use crate::areas::shared::GATEWAY;
use crate::areas::shared::{INJECTOR, QUORUM, READY_POD, RELEASE_COMPONENTS, WORKLOAD_TOKEN};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::inventory::failure;
use crate::model::text::{count, some_of, span};
use crate::model::{Command, Kind, Problem, Quote};

pub const CHECK: Check<RaftCluster> =
    Check::new(&[&DOWN], &[Kind::StatefulSet, Kind::Deployment, Kind::DaemonSet], run)
        .needs(&[DEPENDENTS])
        .observes(RELEASE_COMPONENTS);

const DOWN: Code = Code {
    name: "consul/component-down",
    meaning: "A pod of the injector, a gateway, the clients or another of the chart's workloads has not been ready for a \
              minute; or the workload lacks pods, has not rolled out in two minutes, or is scaled to 0. The finding quotes the \
              cause. It is an error if no pod of that workload is ready, and otherwise a \
              warning; until then it is `info`. A pod that has had no try since the servers became Ready and the \
              ACL init Job ended gets up to ten minutes.",
    symptom: "failed calling webhook \"consul-connect-injector.consul.hashicorp.com\"",
    repair: "Manual: the finding gives the next step. Where that is a token or a login, that finding has the repair.",
};

fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    let Some(dependents) = facts.dependents.known()? else { return Ok(()) };
    let mut up = Vec::new();
    for component in &dependents.components {
        match component.lag {
            None if component.unready.is_empty() && (component.ready > 0 || component.quotes.is_empty()) => {
                out.pass(&component.workload);
                up.push(
                    facts.installation.own_part(&component.workload.name).unwrap_or(&component.workload.name),
                );
            }
            _ => out.find(finding(facts, component)),
        }
    }
    if !up.is_empty() {
        out.seen(some_of(up));
    }
    if !dependents.blocking_budgets.is_empty() {
        let budgets = some_of(dependents.blocking_budgets.iter().map(|name| format!("pdb/{name}")));
        out.note(format!(
            "A drain would hang on {budgets} in {}, which lets no pod go. Add replicas, and raise its maxUnavailable.",
            facts.installation.namespace
        ));
    }
    dependents.unlisted.clone().map_or(Ok(()), Err)
}

fn finding(facts: &RaftCluster, component: &Component) -> Finding {
    let Component { workload, ready, unready, stalled_for, halt, quotes, lag, .. } = component;
    let is_meant = *lag == Some(Lag::ScaledToZero) && !component.is_injector;
    let (severity, grace) =
        (if *ready == 0 && !is_meant { Severity::Error } else { Severity::Warning }, component.grace());
    let is_away = *ready == 0 && !grace.is_running();
    let blocks_pods = component.is_injector && is_away;
    let (state, advice) = match lag {
        Some(Lag::ScaledToZero) => ("It is scaled to 0, so it does nothing".to_owned(), "scale it up, or turn it off in the chart".to_owned()),
        Some(Lag::Rollout) => (
            format!("Pods of an earlier template remain, with no progress for {}", span(*stalled_for)),
            "resume it if it is paused, delete its old pods if its strategy is OnDelete; otherwise check the controller manager".to_owned(),
        ),
        Some(Lag::MissingPods(missing)) => (format!("{ready} of {} exist", count(ready + missing, "pod")), failure::advice(quotes, None)),
        None => (
            format!("{ready} of {} ready, with no progress for {}", count(ready + unready.len(), "pod"), span(*stalled_for)),
            failure::advice(quotes, halt.as_ref()),
        ),
    };
    let effect = if blocks_pods {
        " Without an injector, new pods are refused, or start outside the mesh."
    } else {
        ""
    };
    let message = format!("{state}.{effect}");
    let object = unready.first().map_or(workload.clone(), |name| facts.installation.object(Kind::Pod, name));
    let names = (!unready.is_empty()).then(|| format!("not ready: {}", some_of(unready)));
    let finding = DOWN
        .at(severity, workload.clone(), message)
        .evidence(names.into_iter().chain(halt.iter().map(ToString::to_string)))
        .evidence(quotes.iter().map(Quote::attributed))
        .repair(Remedy::manual(advice).command(Command::kubectl(&["describe"]).object(&object)))
        .passing(grace, "its pods to be Ready")
        .effect_of(&super::versions::MISMATCH, workload)
        .effect_of(QUORUM, &facts.set())
        .effect_of(WORKLOAD_TOKEN, workload);
    let finding = if is_away { finding.takes_away(READY_POD, workload) } else { finding };
    let finding = if is_away && component.is_mesh_gateway {
        finding.takes_away(GATEWAY, &facts.set())
    } else {
        finding
    };
    if blocks_pods { finding.takes_away(INJECTOR, &facts.set()) } else { finding }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::areas::consul::fixture::*;
    use crate::consul::wait::Wait;

    fn injector(ready: usize, unready: usize, seconds: u64) -> Component {
        Component {
            unready: vec!["a".into(); unready],
            stalled_for: Duration::from_secs(seconds),
            ..Component::new(Kind::Deployment.named("consul", "injector"), true, ready)
        }
    }

    fn severity(component: Component) -> String {
        let mut cluster = healthy(3);
        found(&mut cluster.dependents).components.push(component);
        findings(&cluster).concat().replace(" consul/component-down deployment/injector manual", "")
    }

    #[test]
    fn a_component_is_down_after_a_minute_and_an_error_with_no_ready_pod() {
        for (ready, unready, seconds, expected) in
            [(2, 0, 0, ""), (0, 1, 59, "info"), (1, 1, 60, "warning"), (0, 2, 60, "error")]
        {
            assert_eq!(severity(injector(ready, unready, seconds)), expected);
        }
    }

    #[test]
    fn a_component_that_came_too_early_is_down_once_it_has_failed_since() {
        for (last_try, expected) in [(200, "info"), (100, "error")] {
            let wait =
                Wait { consul_up_for: Duration::from_secs(150), last_try: Duration::from_secs(last_try) };
            assert_eq!(severity(Component { wait: Some(wait), ..injector(0, 1, 400) }), expected);
        }
    }

    #[test]
    fn a_component_must_have_its_pods_and_have_rolled_out() {
        for (lag, ready, seconds, expected) in [
            (Lag::ScaledToZero, 0, 0, "error"),
            (Lag::MissingPods(1), 0, 0, "info"),
            (Lag::MissingPods(1), 0, 120, "error"),
            (Lag::MissingPods(1), 1, 120, "warning"),
            (Lag::Rollout, 1, 119, "info"),
            (Lag::Rollout, 1, 120, "warning"),
        ] {
            assert_eq!(
                severity(Component { lag: Some(lag), ..injector(ready, 0, seconds) }),
                expected,
                "{lag:?}"
            );
        }
    }

    #[test]
    fn a_budget_that_blocks_a_drain_is_a_note() {
        let mut facts = healthy(3);
        let dependents = crate::areas::consul::facts::Dependents {
            blocking_budgets: vec!["injector".into()],
            ..Default::default()
        };
        facts.dependents = crate::model::Reading::Found(dependents);
        assert_eq!(findings(&facts), NONE);
        assert!(report(&facts).notes.iter().any(|note| note.message.contains("pdb/injector")));
    }
}
