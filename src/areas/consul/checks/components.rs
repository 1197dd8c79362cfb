use crate::areas::consul::facts::{Component, RaftCluster};
use crate::areas::consul::needs::DEPENDENTS;
use crate::areas::shared::{INJECTOR, QUORUM, WORKLOAD_TOKEN};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::consul::wait;
use crate::model::text::{count, some_of, span};
use crate::model::{Command, Grace, Kind, Problem, Quote};

pub const CHECK: Check<RaftCluster> =
    Check::new(&[&DOWN], &[Kind::StatefulSet, Kind::Deployment, Kind::DaemonSet], run).needs(&[DEPENDENTS]);

const DOWN: Code = Code {
    name: "consul/component-down",
    meaning: "A pod of the injector, a gateway, the clients or another of the chart's workloads has not been ready for a \
              minute. The finding quotes the cause. It is an error if no pod of that workload is ready, and otherwise a \
              warning; until then it is `info`. A pod that has had no try since the servers became Ready and the \
              ACL init Job ended gets up to ten minutes.",
    symptom: "failed calling webhook \"consul-connect-injector.consul.hashicorp.com\"",
    repair: "Manual: remove the cause that it quotes. Where that is a token or a login, that finding has the repair.",
};

fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    for component in facts.dependents.known()?.into_iter().flat_map(|dependents| &dependents.components) {
        if component.ready > 0 && component.unready.is_empty() {
            out.pass(&component.workload);
        } else {
            out.find(finding(facts, component));
        }
    }
    facts.dependents.found().and_then(|dependents| dependents.unlisted.clone()).map_or(Ok(()), Err)
}

fn finding(facts: &RaftCluster, component: &Component) -> Finding {
    let Component { workload, ready, unready, stalled_for, halt, quotes, wait, .. } = component;
    let (severity, grace) =
        (if *ready == 0 { Severity::Error } else { Severity::Warning }, wait::grace(*stalled_for, *wait));
    let grace =
        grace.or(halt.as_ref().map_or(Grace::NONE, |halt| Grace::new(*stalled_for, halt.allowance())));
    let blocks_pods = component.is_injector && *ready == 0 && !grace.is_running();
    let state = match unready.len() {
        0 => "No pod can be created".to_owned(),
        unready => format!("{ready} of {} ready", count(ready + unready, "pod")),
    };
    let effect = if blocks_pods {
        " Without an injector, new pods are refused, or start outside the mesh."
    } else {
        ""
    };
    let message = format!("{state}, with no progress for {}.{effect}", span(*stalled_for));
    let object = unready.first().map_or(workload.clone(), |name| facts.installation.object(Kind::Pod, name));
    let names = (!unready.is_empty()).then(|| format!("not ready: {}", some_of(unready)));
    let finding = DOWN
        .at(severity, workload.clone(), message)
        .evidence(names.into_iter().chain(halt.iter().map(ToString::to_string)))
        .evidence(quotes.iter().map(Quote::attributed))
        .repair(
            Remedy::manual("remove the cause that is quoted")
                .command(Command::kubectl(&["describe"]).object(&object)),
        )
        .passing(grace, "its pods to be Ready")
        .effect_of(QUORUM, &facts.set())
        .effect_of(WORKLOAD_TOKEN, workload);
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
            workload: Kind::Deployment.named("consul", "injector"),
            is_injector: true,
            ready,
            unready: vec!["a".into(); unready],
            stalled_for: Duration::from_secs(seconds),
            halt: None,
            quotes: Vec::new(),
            wait: None,
        }
    }

    fn severity(component: Component) -> String {
        let mut cluster = healthy(3);
        found(&mut cluster.dependents).components.push(component);
        findings(&cluster).concat().replace(" consul/component-down deployment/injector manual", "")
    }

    #[test]
    fn a_component_is_down_after_a_minute_and_an_error_with_no_ready_pod() {
        for (ready, unready, seconds, expected) in [
            (2, 0, 0, ""),
            (0, 1, 59, "info"),
            (1, 1, 60, "warning"),
            (0, 2, 60, "error"),
            (0, 0, 60, "error"),
        ] {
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
}
