use super::report_unread;
use crate::areas::mesh::ENVOYS;
use crate::areas::mesh::facts::{Facts, ProxyFault, ProxyGroup, ProxyKind};
use crate::areas::shared::{GATEWAY, PROXIES, QUORUM, WORKLOAD_TOKEN};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::consul::timers::RECONNECT;
use crate::model::text::{count, some_of};
use crate::model::{Command, Effect, Grace, Kind, KnownError, Problem, Quote};

pub const CHECK: Check<Facts> =
    Check::new(&[&DISCONNECTED, &REJECTED], super::WORKLOADS, run).needs(&[ENVOYS]).observes(PROXIES);

const DISCONNECTED: Code = Code {
    name: "mesh/proxy-disconnected",
    meaning: "A gateway or a sidecar has no connection to the servers. Its pod stays Ready and Envoy keeps its last config, so \
              calls fail only once something moves. It is `info` for 30 s, and while the servers start. Every gateway is asked, and \
              the oldest sidecar of each workload and of each node; `--prove` asks all.",
    symptom: "DeltaAggregatedResources gRPC config stream to consul-dataplane closed",
    repair: "Manual: the finding gives the next step. Where a token is lost, `acl/login-token-gone` has the repair.",
};

const REJECTED: Code = Code {
    name: "mesh/proxy-config-rejected",
    meaning: "Envoy has rejected the config that the servers last sent. It runs on with an older one, and will not start again. It is \
              `info` for 30 s.",
    symptom: "delta config for type.googleapis.com/envoy.config.cluster.v3.Cluster rejected",
    repair: "Manual: take back the change that the finding quotes. Do not restart the proxy before that.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &Facts, out: &mut Findings) -> Result<(), Problem> {
    report_unread(&facts.proxies, out);
    let groups = &facts.proxies.items;
    for group in groups.iter().filter(|group| group.seen > 0) {
        let rejected = group.rejected.iter().map(|fault| rejected(group, fault));
        let findings: Vec<Finding> = rejected
            .chain(group.disconnected.iter().map(|fault| disconnected(facts, group, fault)))
            .collect();
        if findings.is_empty() {
            out.pass(&group.workload);
        }
        for finding in findings {
            let cuts_off = group.kind == ProxyKind::MeshGateway && finding.passing.is_none();
            out.find(
                facts
                    .owner
                    .iter()
                    .filter(|_| cuts_off)
                    .fold(finding, |finding, set| finding.takes_away(GATEWAY, set)),
            );
        }
    }
    let (seen, total) =
        groups.iter().fold((0, 0), |(seen, total), group| (seen + group.seen, total + group.total));
    if seen > 0 {
        out.seen(format!("{seen} of {total} asked: connected, with their config accepted"));
    }
    Ok(())
}

fn finding(
    code: &'static Code,
    group: &ProxyGroup,
    fault: &ProxyFault,
    state: &str,
    advice: &str,
) -> Finding {
    let noun = if group.kind == ProxyKind::Sidecar { "sidecar" } else { "gateway" };
    let unasked = (group.seen < group.total)
        .then(|| format!("{} of its {} were asked; --prove asks all", group.seen, count(group.total, noun)));
    let known =
        fault.quote.as_ref().and_then(Quote::known_error).filter(|error| error.effect != Effect::Network);
    let remedy = match known {
        Some(error) if error.effect == Effect::Stale && group.workload.kind == Kind::Deployment => {
            Remedy::manual(error.advice())
                .command(Command::kubectl(&["rollout", "restart"]).object(&group.workload))
        }
        _ => Remedy::manual(known.map_or_else(|| advice.to_owned(), KnownError::advice)),
    };
    code.at(
        Severity::Error,
        group.workload.clone(),
        format!("It has {} {state}.", count(fault.pods.len(), noun)),
    )
    .evidence([some_of(&fault.pods)])
    .evidence(fault.quote.iter().map(Quote::attributed).chain(unasked))
    .repair(remedy)
}

fn disconnected(facts: &Facts, group: &ProxyGroup, fault: &ProxyFault) -> Finding {
    let state =
        "with no connection to the servers. Envoy keeps its last config, so calls fail once something moves";
    let advice =
        "let the pod reach the servers' gRPC port, 8502; look at network policies, and at the proxy's log";
    let finding = finding(&DISCONNECTED, group, fault, state, advice)
        .passing(grace(fault).or(facts.settling), "its proxies to reconnect");
    facts
        .owner
        .iter()
        .fold(finding, |finding, set| finding.effect_of(QUORUM, set))
        .effect_of(WORKLOAD_TOKEN, &group.workload)
}

fn rejected(group: &ProxyGroup, fault: &ProxyFault) -> Finding {
    let state = "that rejects the servers' config. Envoy runs on with an older one, and will not start again";
    let advice = "take back the change that it rejects, or run the Envoy that this Consul supports; do not restart it before that";
    finding(&REJECTED, group, fault, state, advice).passing(grace(fault), "a config that Envoy accepts")
}

fn grace(fault: &ProxyFault) -> Grace {
    fault.lasted.map_or(Grace::NONE, |lasted| Grace::new(lasted, RECONNECT))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::areas::mesh::fixture::{part, report, verdict};

    #[test]
    fn a_proxy_works_only_while_it_is_connected_and_takes_its_config() {
        let fault = |seconds| {
            Some(ProxyFault {
                pods: vec!["web-1".into()],
                quote: None,
                lasted: Some(Duration::from_secs(seconds)),
            })
        };
        let healthy = ProxyGroup {
            seen: 1,
            total: 3,
            ..ProxyGroup::new(Kind::Deployment.named("shop", "web"), ProxyKind::Sidecar)
        };
        let judged = |group| report(&Facts { proxies: part(group), ..Facts::default() });
        assert!(judged(healthy.clone()).outcomes[0].evidence.starts_with("1 of 3 asked"));
        for (disconnected, rejected, expected) in [
            (None, None, "proxies working"),
            (fault(5), None, "info mesh/proxy-disconnected manual, proxies pending"),
            (fault(60), None, "error mesh/proxy-disconnected manual, proxies failing"),
            (None, fault(60), "error mesh/proxy-config-rejected manual, proxies failing"),
        ] {
            assert_eq!(verdict(&judged(ProxyGroup { disconnected, rejected, ..healthy.clone() })), expected);
        }
    }
}
