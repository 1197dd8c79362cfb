//! Whether there are servers, and whether they can commit.

use super::quorum::LOST;
use crate::areas::consul::facts::{Absence, RaftCluster};
use crate::areas::shared::{A_LEADER, QUORUM, SERVERS, charts};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::consul::leaders::Agreement;
use crate::inventory::flux;
use crate::inventory::timers::APPLY;
use crate::model::text::count;
use crate::model::{Command, Grace, Problem, Reading};

pub const CHECK: Check<RaftCluster> =
    Check::new(&[&MISSING, &LOST], super::SUBJECTS, run).may_take_away(&[QUORUM]).observes(SERVERS);

const MISSING: Code = Code {
    name: "consul/servers-missing",
    meaning: "A release of the chart has no servers: their StatefulSet is gone, or is scaled to 0. Servers count as external only \
              if the components dial another address than the release's own. It is a warning while the old pods still run.",
    symptom: "failed to discover Consul server addresses",
    repair: "Manual: have Helm or your sync tool make the StatefulSet again. The servers find their data on the claims that remain.",
};

fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    if facts.servers.is_empty() {
        if let Some(finding) = missing(facts) {
            out.find(finding);
        }
        return Ok(());
    }
    // The other checks of the servers say why they do not agree.
    if facts.agreement() != Agreement::Full {
        return Ok(());
    }
    match &facts.has_confirmed_leader {
        Reading::Unreadable(problem) => return Err(problem.clone()),
        Reading::Found(false) => {
            let message = "The servers name a leader, but no majority confirms it. Consul takes no writes.";
            let remedy =
                Remedy::manual("read the leader's log: a slow disk or network keeps it from its followers");
            let finding = LOST.at(Severity::Error, facts.set(), message).repair(remedy);
            out.find(finding.passing(facts.settling(), A_LEADER).takes_away(QUORUM, &facts.set()));
        }
        _ if facts.raft.found().is_none() => out.seen("one leader"),
        _ => {
            let (voters, failures) =
                (count(facts.voters(), "voter"), count(facts.failure_tolerance(), "failure"));
            out.seen(format!("{voters}, one leader; survives {failures}"));
        }
    }
    Ok(())
}

fn missing(facts: &RaftCluster) -> Option<Finding> {
    let (set, installation) = (facts.set(), &facts.installation);
    let (release_age, has_pods) = match facts.absence {
        Some(Absence::External) => return None,
        Some(Absence::Deleted { release_age, has_pods }) => (release_age, has_pods),
        None => {
            let scale = Command::kubectl(&["scale"]).object(&set).args(&["--replicas=NUMBER"]);
            let remedy =
                Remedy::manual("scale them back to the number that they had; their claims hold the data")
                    .command(scale);
            let finding = MISSING.at(
                Severity::Error,
                set.clone(),
                "The servers are scaled to 0, so there is no Consul.",
            );
            return Some(finding.repair(remedy).takes_away(QUORUM, &set));
        }
    };
    let again = installation.flux.as_ref().map(flux::upgrade_command);
    let again = again.or_else(|| {
        facts.versions.release.as_ref().map(|(revision, chart)| charts::upgrade_command(revision, chart))
    });
    let remedy = Remedy::manual(
        "apply the release again, as it is. Delete no claim: the servers find their data there",
    )
    .commands(again);
    let finding = if has_pods {
        MISSING.at(
            Severity::Warning,
            set,
            "The servers' StatefulSet is gone. Their pods still run, and nothing would replace one.",
        )
    } else {
        MISSING
            .at(
                Severity::Error,
                set.clone(),
                "The servers' StatefulSet is gone, and the rest of the release remains.",
            )
            .takes_away(QUORUM, &set)
    };
    Some(
        finding
            .repair(remedy)
            .passing(Grace::new(release_age, APPLY), "the rest of the release to be applied"),
    )
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::areas::consul::fixture::*;
    use crate::testing::outcomes;

    #[test]
    fn servers_work_only_if_they_exist_and_a_majority_confirms_their_leader() {
        let deleted = |seconds, has_pods| RaftCluster {
            absence: Some(Absence::Deleted { release_age: Duration::from_secs(seconds), has_pods }),
            ..healthy(0)
        };
        let cases = vec![
            (healthy(3), "", "servers working"),
            (
                RaftCluster { has_confirmed_leader: Reading::Found(false), ..healthy(3) },
                "error consul/quorum-lost",
                "servers failing",
            ),
            (
                RaftCluster { has_confirmed_leader: Reading::Unreadable(problem("slow")), ..healthy(3) },
                "",
                "servers unseen",
            ),
            (healthy(0), "error consul/servers-missing", "servers failing"),
            (deleted(600, false), "error consul/servers-missing", "servers failing"),
            (deleted(600, true), "warning consul/servers-missing", "servers failing"),
            (deleted(2, false), "info consul/servers-missing", "servers pending"),
            (RaftCluster { absence: Some(Absence::External), ..healthy(0) }, "", ""),
        ];
        for (cluster, finding, outcome) in cases {
            let found = findings(&cluster).concat().replace(" statefulset/server manual", "");
            assert_eq!((found.as_str(), outcomes(&report(&cluster)).concat().as_str()), (finding, outcome));
        }
    }
}
