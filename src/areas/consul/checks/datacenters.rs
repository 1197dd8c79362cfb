use crate::areas::consul::facts::{Federation, OtherDatacenter, RaftCluster};
use crate::areas::consul::needs::OTHER_DATACENTERS;
use crate::areas::shared::{DATACENTERS, FEDERATION, GATEWAY, QUORUM};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity, Site};
use crate::consul::gateways::{self, Fault};
use crate::model::text::some_of;
use crate::model::{Command, Grace, Kind, Problem, Reading};

pub const CHECK: Check<RaftCluster> =
    Check::new(&[&UNREACHABLE], &[Kind::StatefulSet], run).needs(&[OTHER_DATACENTERS]).observes(DATACENTERS);

const UNREACHABLE: Code = Code {
    name: "consul/datacenter-unreachable",
    meaning: "A federated datacenter gives no answer through this one, for longer than an election takes. With its context too, the \
              finding names the cause: its servers, a mesh gateway that is down, or one that is dialled at an old address. It is \
              `info` while servers or gateways start on either side.",
    symptom: "Remote DC has no server currently reachable\nrpc error getting client: failed to get conn",
    repair: "Manual: the finding gives the next step.",
};

fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    let federation = match &facts.federation {
        Reading::Found(federation) => federation,
        Reading::Unreadable(problem) => return Err(problem.clone()),
        Reading::Absent | Reading::Skipped => return Ok(()),
    };
    let silent: Vec<&OtherDatacenter> =
        federation.others.iter().filter(|one| one.silence.is_some()).collect();
    if let Some(first) = silent.iter().min_by_key(|one| grace(facts, one).is_running()) {
        out.find(finding(facts, federation, first, &some_of(silent.iter().map(|one| &one.name))));
    } else {
        out.pass(&facts.set());
        out.seen(format!("an answer from {}", some_of(federation.others.iter().map(|one| &one.name))));
    }
    Ok(())
}

fn grace(facts: &RaftCluster, other: &OtherDatacenter) -> Grace {
    let of_side = |side: &RaftCluster| {
        let gateways = side.federation.found().and_then(|federation| federation.gateways.found());
        side.phase().grace().or(gateways.map_or(Grace::NONE, |all| gateways::settling(all)))
    };
    other.seen.iter().fold(of_side(facts), |grace, (_, far)| grace.or(of_side(far)))
}

fn finding(facts: &RaftCluster, federation: &Federation, other: &OtherDatacenter, names: &str) -> Finding {
    let (set, name) = (facts.set(), &other.name);
    // A datacenter that has never had a gateway is dialled directly.
    let has_gateways =
        |side: &RaftCluster| side.components().any(|one| one.is_mesh_gateway) || !other.gateways.is_empty();
    let fault_of = |side: &RaftCluster, dialled| {
        gateways::fault(side.federation.found()?.gateways.found().filter(|_| has_gateways(side))?, dialled)
    };
    let far = other.seen.as_ref().and_then(|(_, far)| fault_of(far, &other.gateways));
    let is_primary = facts.installation.settings.primary() == Some(name);
    let remedy = match (&far, fault_of(facts, &[])) {
        (Some(Fault::Moved { to, .. }), _) if is_primary => Remedy::manual(format!(
            "put {to} into primary_gateways, which the chart takes from serverConfigJSON in the federation Secret, and restart these \
             servers; they cannot learn it from a primary that they do not reach"
        ))
        .command(Command::kubectl(&["rollout", "restart"]).object(&set).comment("after that")),
        (Some(Fault::Moved { .. }), _) => Remedy::manual(format!("let {name} reach the primary, to which it reports its gateways")),
        (Some(Fault::Down), _) => Remedy::manual(format!("get a mesh gateway of {name} Ready")),
        (None, Some(_)) => Remedy::manual(format!("get a mesh gateway of {} Ready", federation.own.name)),
        (None, None) if other.seen.is_some() => Remedy::manual("no gateway is seen to be down or moved; look at the network between them"),
        (None, None) => Remedy::manual(format!("add the --context of {name} to see the cause; if it was removed, force-leave its servers with -wan")),
    };
    let dialled = (far.is_none() && !other.gateways.is_empty())
        .then(|| format!("its gateways are dialled at {}", some_of(&other.gateways)));
    let finding = UNREACHABLE
        .at(Severity::Error, set.clone(), format!("There is no answer from the datacenter {names}."))
        .evidence(
            far.map(|fault| fault.describe(name)).into_iter().chain(dialled).chain(other.silence.clone()),
        )
        .repair(remedy)
        .passing(grace(facts, other), "the other datacenter to answer");
    let far =
        other.seen.iter().map(|(context, far)| Site { context: Some(context.clone()), object: far.set() });
    let finding =
        far.fold(finding, |finding, site| finding.effect_of(QUORUM, site.clone()).effect_of(GATEWAY, site));
    finding.effect_of(GATEWAY, &set).takes_away(FEDERATION, &set)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::consul::facts::Facts;
    use crate::areas::consul::{ConsulArea, fixture};
    use crate::audit::{Report, Selection};
    use crate::consul::federation::Datacenter;
    use crate::consul::gateways::Gateway;
    use crate::testing::{cluster, judge_all, outcomes};

    /// The secondary dc2 dials dc1's gateway at 10.0.1.1.
    fn judged(is_silent: bool, primary_domain: &str, primary_gateway: &str) -> Report {
        let side = |name: &str, domain: &str, gateway, others| {
            let own = Datacenter { name: name.into(), federation: Some(domain.into()) };
            let federation =
                Federation { own, gateways: Reading::Found(vec![Gateway::at(gateway, gateway)]), others };
            let mut servers = RaftCluster { federation: Reading::Found(federation), ..fixture::healthy(1) };
            let settings = &mut servers.installation.settings;
            (settings.datacenter, settings.primary_datacenter) = (Some(name.into()), Some("dc1".into()));
            cluster(
                &ConsulArea,
                name,
                Facts { installations: Reading::Found(vec![servers]), ..Facts::default() },
            )
        };
        let primary = OtherDatacenter {
            name: "dc1".into(),
            silence: is_silent.then(|| "no path".into()),
            gateways: vec!["10.0.1.1".into()],
            seen: None,
        };
        judge_all(
            vec![
                side("dc2", "a", "10.0.2.1", vec![primary]),
                side("dc1", primary_domain, primary_gateway, vec![]),
            ],
            &Selection::default(),
        )
    }

    #[test]
    fn a_silent_datacenter_is_explained_only_by_one_of_its_own_federation() {
        let healthy = judged(false, "a", "10.0.1.1");
        assert!(
            healthy.findings.is_empty() && outcomes(&healthy).contains(&"datacenters working".to_owned())
        );
        let advice = |report: Report| report.findings[0].repair.clone().unwrap().summary;
        assert!(advice(judged(true, "a", "10.0.1.2")).starts_with("put 10.0.1.2 into primary_gateways"));
        assert!(advice(judged(true, "a", "10.0.1.1")).contains("look at the network"));
        assert!(advice(judged(true, "b", "10.0.1.2")).starts_with("add the --context of dc1"));
    }
}
