use super::server_remedy::{has_token_made_for, is_policy_at_fault, issue_token, obstacle};
use super::{after_bootstrap, agent_policy};
use crate::areas::acl::bootstrap::{THE_JOB, deferring_to_job, job_grace};
use crate::areas::acl::facts::{AclServer, Acls};
use crate::areas::acl::needs::{LOGS, VERDICTS};
use crate::areas::acl::repairs::{RestartServer, can_spare_a_server};
use crate::areas::acl::verdict::{self, TokenStatus, Verdict};
use crate::areas::shared::{AGENTS, QUORUM};
use crate::audit::{Check, Code, Findings, Remedy, Severity, Suspect};
use crate::consul::acl::policy;
use crate::model::text::count;
use crate::model::{Command, Kind, Problem};

pub const CHECK: Check<Acls> =
    Check::new(&[&MISSING, &INVALID, &WEAK, &FAILING, &UNKNOWN], &[Kind::StatefulSet, Kind::Pod], run)
        .needs(&[LOGS, VERDICTS])
        .observes(AGENTS)
        .may_follow(&[Suspect::Loss(QUORUM)]);

const REPAIR: &str = "Safe: give the server a token under the init job's own names, and verify that its writes are \
                      accepted. Opt-in while that job runs, or where the chart does not manage ACLs. Manual where \
                      the token comes from the server's config. In a secondary datacenter, opt-in: restart it.";

pub const MISSING: Code = Code {
    name: "acl/server-token-missing",
    meaning: "The server has no agent token. It is Ready and votes, but cannot update its own node. The init job \
              skipped it, or it was added or lost its volume after the job ran. \
              A denial counts for 35 s, unless it is within 1 s of a change of the token, or 10 s of an election.",
    symptom: "Coordinate update blocked by ACLs: accessorID=",
    repair: REPAIR,
};

pub const INVALID: Code = Code {
    name: "acl/server-token-invalid",
    meaning: "The server holds an agent token that Consul does not know: it was deleted, or lost in a restore.",
    symptom: "Coordinate update error: error=\"ACL not found\"",
    repair: REPAIR,
};

pub const WEAK: Code = Code {
    name: "acl/server-token-weak",
    meaning: "The server holds a valid agent token that may not write its node. The token lost its policy, or \
              the policy was deleted.",
    symptom: "Coordinate update blocked by ACLs: accessorID=<the token's accessor>",
    repair: REPAIR,
};

pub const FAILING: Code = Code {
    name: "acl/server-token-failing",
    meaning: "Consul accepted no update from the server for a whole period, and no log shows why.",
    symptom: "",
    repair: REPAIR,
};

pub const UNKNOWN: Code = Code {
    name: "acl/server-token-unknown",
    meaning: "The server answers, but nothing can show whether its token works, usually because coordinates are \
              disabled. It is `info`, and the server also counts as not checked.",
    symptom: "",
    repair: "Opt-in: give it a token all the same. The one that it holds cannot be read back.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    let mut working = 0;
    for server in &consul.servers {
        let pod = consul.pod_name(server);
        let verdict = verdict::of(consul, server);
        let (code, message) = match verdict.status {
            TokenStatus::Working => {
                out.pass(&pod);
                working += 1;
                continue;
            }
            TokenStatus::Unknown => {
                let is_able = server.agent.found().is_some() && server.obstacle().is_none();
                if verdict.settled && is_able && obstacle(consul, server).is_none() {
                    let finding = UNKNOWN.at(
                        Severity::Info,
                        pod.clone(),
                        "Nothing can show whether this server's token works.",
                    );
                    out.find(
                        finding
                            .evidence([&verdict.evidence])
                            .repair(deferring_to_job(consul, issue_token(consul, server, &verdict))),
                    );
                }
                if let Some(problem) = verdict.problem {
                    out.unchecked(Some(pod), problem);
                }
                continue;
            }
            TokenStatus::Missing => (&MISSING, "This server has no agent token"),
            TokenStatus::Invalid => (&INVALID, "Consul does not know this server's agent token"),
            TokenStatus::Weak => (&WEAK, "This server's agent token is too weak"),
            TokenStatus::Failing => (&FAILING, "Consul accepts no writes from this server"),
        };
        let message = format!("{message}, so it cannot update its own node.");
        let mut finding = code
            .at(Severity::Error, pod, message)
            .passing(job_grace(consul), THE_JOB)
            .evidence(evidence(consul, server, &verdict));
        if is_policy_at_fault(consul, server, verdict.accessor()) {
            finding = finding.part_of(&agent_policy::WEAK, &consul.set());
        }
        let remedy = restart_in_secondary(consul, server, &verdict)
            .or_else(|| obstacle(consul, server))
            .unwrap_or_else(|| issue_token(consul, server, &verdict));
        out.find(after_bootstrap(consul, finding.repair(deferring_to_job(consul, remedy))));
    }
    if working == consul.servers.len() {
        out.seen(format!("{} with a working token", count(working, "server")));
    }
    Ok(())
}

fn evidence(consul: &Acls, server: &AclServer, verdict: &Verdict) -> Vec<String> {
    let mut lines = vec![verdict.evidence.clone()];
    lines.extend(verdict.accessor().map(|accessor| format!("it holds the token with accessor {accessor}")));
    if consul.policy.is_absent() && consul.installation.settings.chart_managed {
        lines.push(format!("the policy {} does not exist", policy::NAME));
    }
    if let Some(origin) = &consul.installation.settings.default_token_from
        && verdict.status != TokenStatus::Missing
    {
        lines.push(format!(
            "it may have no agent token, and be using the default token from {origin}, which is then at fault"
        ));
    }
    if consul.running_job().is_some() {
        lines.push("the ACL init job is running, and may yet give it a token".to_owned());
    }
    if verdict.status == TokenStatus::Missing && has_token_made_for(consul, server) {
        lines.push("Consul lists a token made for this server, but the server does not hold it".to_owned());
    }
    lines
}

/// The remedy for a secondary's server: a token that was only cleared through the API comes back from the config.
fn restart_in_secondary(consul: &Acls, server: &AclServer, verdict: &Verdict) -> Option<Remedy> {
    let (installation, set) = (&consul.installation, consul.set());
    let has_good_token =
        consul.primary().is_some() && consul.replication_token.as_ref().is_some_and(|token| token.works);
    if !has_good_token || verdict.status != TokenStatus::Missing {
        return None;
    }
    let uid = consul.pod(server)?.pod.found()?.uid.clone();
    let summary = "restart it, so that it takes the replication token from its config again";
    Some(if can_spare_a_server(installation) {
        let action = RestartServer { installation: installation.clone(), pod: server.name.clone(), uid };
        Remedy::opt_in(summary, action, "It restarts this server.")
            .needs(QUORUM, &set)
            .needs(super::REPLICATION, &set)
    } else {
        let restart = Command::kubectl(&["delete"]).object(&consul.pod_name(server));
        Remedy::manual(format!("{summary}; this datacenter's Consul stops meanwhile")).command(restart)
    })
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    fn denied(denial: Denial) -> Acls {
        let mut consul = healthy();
        log(&mut consul.servers[2], 12, EventKind::Denied(denial));
        consul
    }

    fn grade(consul: &Acls) -> String {
        findings(consul).concat().rsplit(' ').next().unwrap().to_owned()
    }

    #[test]
    fn a_healthy_installation_is_quiet() {
        assert_eq!(findings(&healthy()), NONE);
        assert_eq!(unchecked(&healthy()), NONE);
    }

    #[test]
    fn each_denial_has_its_own_code() {
        for (denial, code) in [
            (Denial::Anonymous, "missing"),
            (Denial::UnknownToken, "invalid"),
            (Denial::Insufficient { accessor: "a".into() }, "weak"),
        ] {
            assert_eq!(
                findings(&denied(denial)),
                [format!("error acl/server-token-{code} pod/consul-server-2 safe")]
            );
        }
    }

    #[test]
    fn a_configured_token_is_never_overridden() {
        let mut consul = denied(Denial::UnknownToken);
        consul.installation.settings.agent_token_from = Some("extra.json".into());
        assert_eq!(grade(&consul), "manual");
    }

    #[test]
    fn a_secondary_datacenter_is_repaired_by_hand() {
        let mut consul = denied(Denial::UnknownToken);
        agent(&mut consul.servers[0]).primary_datacenter = Some("west".into());
        assert_eq!(grade(&consul), "manual");
    }

    #[test]
    fn config_that_cannot_be_read_may_hold_the_token() {
        for (denial, expected) in [(Denial::UnknownToken, "opt-in"), (Denial::Anonymous, "safe")] {
            let mut consul = denied(denial);
            consul.installation.settings.unread = Some(problem("forbidden"));
            assert_eq!(grade(&consul), expected);
        }
    }

    #[test]
    fn a_running_job_gets_a_minute_and_makes_the_repair_opt_in() {
        for (state, age, expected) in [
            (JobState::Running, 20, "info acl/server-token-missing pod/consul-server-2 opt-in"),
            (JobState::Running, 600, "error acl/server-token-missing pod/consul-server-2 opt-in"),
            (JobState::Succeeded, 20, "error acl/server-token-missing pod/consul-server-2 safe"),
        ] {
            let job = job(state, age);
            assert!(
                findings(&Acls { job, ..denied(Denial::Anonymous) }).contains(&expected.to_owned()),
                "{expected}"
            );
        }
    }

    #[test]
    fn where_no_verdict_can_be_had_a_new_token_is_offered() {
        let mut consul = healthy();
        agent(&mut consul.servers[1]).coordinates_disabled = true;
        assert_eq!(findings(&consul), ["info acl/server-token-unknown pod/consul-server-1 opt-in"]);
        assert_eq!(unchecked(&consul).len(), 1);
    }

    #[test]
    fn the_log_alone_finds_the_server_and_clears_nobody() {
        let mut consul = denied(Denial::Anonymous);
        consul.servers.iter_mut().for_each(|server| cut_off(server, "forbidden"));
        assert_eq!(findings(&consul), ["error acl/server-token-missing pod/consul-server-2 manual"]);
        assert!(unchecked(&consul).contains(&"pod/consul-server-0: forbidden".to_owned()));
    }
}
