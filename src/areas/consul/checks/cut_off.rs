use crate::areas::consul::facts::{Component, CutOff, RaftCluster};
use crate::areas::consul::needs::DEPENDENTS;
use crate::areas::consul::repairs::RestartComponent;
use crate::areas::shared::{QUORUM, RELEASE_COMPONENTS, SOUND_CERTIFICATE, WORKLOAD_TOKEN};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::consul::timers::{RECONNECT, REDIAL};
use crate::inventory::Replica;
use crate::model::text::{count, span};
use crate::model::{Command, Effect, Grace, Kind, Problem};

pub const CHECK: Check<RaftCluster> =
    Check::new(&[&FAILING], &[Kind::StatefulSet, Kind::Deployment, Kind::DaemonSet], run)
        .needs(&[DEPENDENTS])
        .observes(RELEASE_COMPONENTS);

const FAILING: Code = Code {
    name: "consul/component-failing",
    meaning: "A component is Ready, and cut off: for 30 s its log has shown that Consul or Kubernetes refuses it, or that it does the \
              same work again and again; 90 s if it only reaches no server. \
              What it logged before the servers were Ready does not count. It is a warning for one that \
              only runs with a CA that has been replaced, and so fails at its next connection.",
    symptom: "Unexpected response code: 403 (ACL not found)",
    repair: "Opt-in where a restart gives it a new token or the new CA. A Deployment starts each new pod first. Otherwise manual.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    for component in facts.components() {
        match (&component.cut_off, &component.unread) {
            (Some(cut_off), _) => out.find(finding(facts, component, cut_off)),
            (None, Some(problem)) => out.unchecked(Some(component.workload.clone()), problem.clone()),
            (None, None) => {}
        }
    }
    Ok(())
}

fn finding(facts: &RaftCluster, Component { workload, .. }: &Component, cut_off: &CutOff) -> Finding {
    let (set, pods) = (facts.set(), count(cut_off.pods.len(), "pod"));
    let restart = || {
        let action =
            RestartComponent { installation: facts.installation.clone(), pods: cut_off.pods.clone() };
        let remedy = Remedy::opt_in(
            "restart it, and verify that it is no longer refused",
            action,
            format!("It replaces the pods of {workload}."),
        );
        remedy.needs(QUORUM, &set).needs(SOUND_CERTIFICATE, &set).needs(WORKLOAD_TOKEN, workload)
    };
    let new_ca = cut_off.new_ca.iter().map(|secret| format!("{secret} has got a new CA since they started"));
    let finding = match &cut_off.complaint {
        None => FAILING
            .at(
                Severity::Warning,
                workload.clone(),
                format!("{pods} will refuse the servers at the next connection, for want of their new CA."),
            )
            .repair(restart()),
        Some(complaint) => {
            let log = Command::kubectl(&["logs"]).object(workload).args(&["--tail=50"]);
            let (what, remedy) = match complaint.quote.known_error().filter(|_| !complaint.is_churn) {
                Some(error) if error.effect == Effect::Stale => ("refused", restart()),
                Some(error) => ("refused", Remedy::manual(error.advice()).command(log)),
                None => (
                    "doing the same work again and again",
                    Remedy::manual("find what undoes it: two syncs need different values of syncCatalog.consulNodeName and k8sTag").command(log),
                ),
            };
            let message = format!("It is Ready, but for {} it has been {what}.", span(complaint.lasted));
            let finding = FAILING
                .at(Severity::Error, workload.clone(), message)
                .evidence([complaint.quote.attributed()])
                .repair(remedy);
            let is_unanswered =
                complaint.quote.known_error().is_some_and(|error| error.effect == Effect::Network);
            finding.passing(
                Grace::new(complaint.lasted, if is_unanswered { REDIAL } else { RECONNECT })
                    .only_if(cut_off.new_ca.is_none()),
                "it to reach Consul again",
            )
        }
    };
    let finding = finding.evidence([Replica::names(&cut_off.pods)]).evidence(new_ca);
    let finding = finding.effect_of(&super::versions::MISMATCH, workload).effect_of(QUORUM, &set);
    finding.effect_of(SOUND_CERTIFICATE, &set).effect_of(WORKLOAD_TOKEN, workload)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::areas::consul::fixture::*;
    use crate::consul::log::complaint::Complaint;
    use crate::testing::{logged, outcomes};

    fn judged(line: Option<&str>, seconds: u64) -> (String, String) {
        let (mut cluster, workload) = (healthy(3), Kind::Deployment.named("a", "sync"));
        let complaint = line.map(|line| Complaint {
            quote: logged(line),
            is_churn: line.contains("deregistering"),
            lasted: Duration::from_secs(seconds),
        });
        let cut_off = CutOff {
            pods: Vec::new(),
            new_ca: line.is_none().then(|| Kind::Secret.named("a", "ca")),
            complaint,
        };
        found(&mut cluster.dependents)
            .components
            .push(Component { cut_off: Some(cut_off), ..Component::new(workload, false, 1) });
        (
            findings(&cluster).concat().replace(" consul/component-failing deployment/sync", ""),
            outcomes(&report(&cluster)).remove(1),
        )
    }

    #[test]
    fn a_restart_is_offered_only_where_it_cures() {
        for (line, seconds, finding, state) in [
            (Some("403 (ACL not found)"), 30, "error opt-in", "failing"),
            (Some("403 (ACL not found)"), 10, "info manual", "pending"),
            (Some("403 (Permission denied)"), 30, "error manual", "failing"),
            (Some("dial tcp: lookup <nil>: no such host"), 60, "info manual", "pending"),
            (Some("dial tcp: lookup <nil>: no such host"), 90, "error manual", "failing"),
            (Some("deregistering service"), 60, "error manual", "failing"),
            (None, 0, "warning opt-in", "failing"),
        ] {
            assert_eq!(
                judged(line, seconds),
                (finding.to_owned(), format!("components {state}")),
                "{line:?}"
            );
        }
    }
}
