use crate::areas::acl::facts::Acls;
use crate::areas::acl::needs::LOGS;
use crate::areas::shared::{A_LEADER, QUORUM};
use crate::audit::{Check, Code, Findings, Remedy, Severity, Suspect};
use crate::consul::Phase;
use crate::model::{Kind, Problem, Reading};

pub const CHECK: Check<Acls> =
    Check::new(&[&NO_LEADER], &[Kind::StatefulSet], run).needs(&[LOGS]).may_follow(&[Suspect::Loss(QUORUM)]);

const NO_LEADER: Code = Code {
    name: "acl/no-leader",
    meaning: "No server knows a Raft leader. Consul takes no writes, and calls even good tokens unknown, so no \
              token is judged. It is `info` for as long as `consul/quorum-lost` would be.",
    symptom: "No cluster leader",
    repair: "Manual: bring a majority of the servers back.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    let set = consul.set();
    if consul.servers.iter().any(|server| server.leader.found().is_some()) {
        out.pass(&set);
        return Ok(());
    }
    if !consul.reports_no_leader() {
        return consul.servers.iter().try_for_each(|server| server.leader.known().map(drop));
    }
    let evidence = consul.servers.iter().map(|server| match &server.leader {
        Reading::Unreadable(problem) => format!("{}: {}", server.name, problem.reason),
        _ => format!("{}: knows no leader", server.name),
    });
    let message = match consul.phase() {
        Phase::Forming(grace) if grace.is_running() => {
            "The servers have just started, and have not elected a leader yet."
        }
        Phase::Electing(grace) if grace.is_running() => {
            "The servers had a leader until a moment ago, and are electing another."
        }
        _ => "Consul has no leader. It takes no writes, and no token can be judged until it has one.",
    };
    let finding = NO_LEADER
        .at(Severity::Error, set.clone(), message)
        .evidence(evidence)
        .repair(Remedy::manual("bring a majority of the servers back, and check that they reach each other"))
        .passing(consul.phase().grace(), A_LEADER);
    out.find(finding.delaying_repairs().takes_away(QUORUM, &set).effect_of(QUORUM, &set));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    fn leaderless() -> Acls {
        let mut consul = healthy();
        consul.outlasted_election = true;
        for server in &mut consul.servers {
            server.leader = Reading::Absent;
            log(server, 5, EventKind::Denied(Denial::UnknownToken));
        }
        consul
    }

    #[test]
    fn no_leader_is_one_finding_and_not_three_token_errors() {
        assert_eq!(findings(&leaderless()), ["error acl/no-leader statefulset/consul-server manual"]);
    }

    #[test]
    fn one_server_that_is_cut_off_is_only_unchecked() {
        let mut consul = healthy();
        consul.servers[1].leader = Reading::Absent;
        assert_eq!(findings(&consul), NONE);
        assert_eq!(unchecked(&consul), ["pod/consul-server-1: the server knows no leader"]);
    }

    #[test]
    fn a_ready_server_that_cannot_be_asked_has_a_leader() {
        let mut consul = leaderless();
        consul.servers[0] = healthy().servers.remove(0);
        cut_off(&mut consul.servers[0], "forbidden");
        assert_eq!(findings(&consul), NONE);
    }

    /// Server 0 has no data and is its own leader, so it has rejected the token.
    fn led_by_an_empty_server() -> Acls {
        let mut consul = Acls { bootstrap: Reading::Found(TokenRights::Unknown), ..healthy() };
        log(&mut consul.servers[0], 5, EventKind::Denied(Denial::Anonymous));
        consul
    }

    #[test]
    fn no_token_is_judged_until_the_servers_agree_on_a_leader() {
        assert_eq!(findings(&led_by_an_empty_server()).len(), 2);
        let unreadable = Reading::Unreadable(problem("silent"));
        for others in [Reading::Found("10.0.0.1:8300".into()), Reading::Absent, unreadable] {
            let mut consul = led_by_an_empty_server();
            consul.servers[1..].iter_mut().for_each(|server| server.leader = others.clone());
            assert_eq!(findings(&consul), NONE, "{others:?}");
            assert!(unchecked(&consul).iter().any(|line| line.starts_with("statefulset/")), "{others:?}");
        }
    }

    #[test]
    fn a_token_that_a_minority_knows_does_not_settle_who_leads() {
        let mut contested = Acls { bootstrap: healthy().bootstrap, ..led_by_an_empty_server() };
        contested.servers[1..].iter_mut().for_each(|server| server.leader = Reading::Absent);
        let mut preset = contested.clone();
        preset.installation.settings.management_token_from = Some("extra.json".into());
        preset.servers[1..].iter_mut().for_each(|server| cut_off(server, "down"));
        assert_eq!((findings(&contested), findings(&preset)), (vec![], vec![]));
    }
}
