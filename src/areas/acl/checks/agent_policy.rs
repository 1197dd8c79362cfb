use super::server_remedy::is_policy_at_fault;
use crate::areas::acl::bootstrap::deferring_to_job;
use crate::areas::acl::facts::Acls;
use crate::areas::acl::needs::{LOGS, VERDICTS};
use crate::areas::acl::repairs::{CreatePolicy, WidenPolicy};
use crate::areas::acl::verdict::{self, TokenStatus};
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::consul::acl::policy;
use crate::model::{Kind, Problem};

pub const CHECK: Check<Acls> =
    Check::new(&[&WEAK, &MISSING], &[Kind::StatefulSet], run).needs(&[LOGS, VERDICTS]);

pub const WEAK: Code = Code {
    name: "acl/agent-policy-weak",
    meaning: "The policy `agent-token` does not let the servers write their own nodes. It is an error if a server \
              is failing, and otherwise a warning: the next token that the init job hands out will not work.",
    symptom: "Coordinate update blocked by ACLs",
    repair: "Opt-in: add a write rule for each server's node to the policy, and keep its other rules.",
};

pub const MISSING: Code = Code {
    name: "acl/agent-policy-missing",
    meaning: "The init job made tokens for these servers, but its policy `agent-token` is gone, and the servers work by \
              other means. A server that fails for want of it has a finding of its own.",
    symptom: "",
    repair: "Safe: create the policy, with the description that the init job expects.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    if !consul.is_chart_managed_primary() {
        return Ok(());
    }
    let set = consul.set();
    if consul.policy.known()?.is_none() {
        let job_ran =
            consul.tokens.known()?.is_some_and(|tokens| tokens.iter().any(|token| token.made_for.is_some()));
        if job_ran
            && consul.servers.iter().all(|server| verdict::of(consul, server).status == TokenStatus::Working)
        {
            let remedy = Remedy::safe("create the policy", CreatePolicy(consul.installation.clone()));
            let message = format!(
                "The policy {} is gone, though the init job's tokens were made for it.",
                policy::NAME
            );
            out.find(MISSING.at(Severity::Warning, set, message).repair(deferring_to_job(consul, remedy)));
        }
        return Ok(());
    }
    let denied = consul.servers.iter().filter(|server| consul.policy_denies(server));
    let verdicts: Vec<_> = denied.map(|server| (server, verdict::of(consul, server))).collect();
    if verdicts.is_empty() {
        out.pass(&set);
        return Ok(());
    }
    let failing = verdicts.iter().any(|(_, verdict)| verdict.status.is_fault());
    let action = WidenPolicy {
        installation: consul.installation.clone(),
        servers: verdicts
            .iter()
            .map(|(server, verdict)| {
                (server.name.clone(), is_policy_at_fault(consul, server, verdict.accessor()))
            })
            .collect(),
    };
    let remedy = Remedy::opt_in(
        "add a write rule for each server's node to the policy, verify",
        action,
        "It rewrites a policy that someone narrowed, perhaps on purpose. Every token with it gains the rules.",
    );
    let message = format!("The policy {} does not let the servers write their own nodes.", policy::NAME);
    let evidence = verdicts.iter().map(|(server, verdict)| format!("{}: {}", server.name, verdict.evidence));
    let severity = if failing { Severity::Error } else { Severity::Warning };
    out.find(WEAK.at(severity, set, message).evidence(evidence).repair(remedy));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    fn narrowed() -> Acls {
        let mut consul = healthy();
        let denies = consul.servers.iter().map(|server| server.name.clone()).collect();
        consul.policy = Reading::Found(AgentPolicy { denies });
        for (n, server) in consul.servers.iter_mut().enumerate() {
            log(server, 5, EventKind::Denied(Denial::Insufficient { accessor: format!("accessor-{n}") }));
        }
        consul
    }

    #[test]
    fn a_narrowed_policy_is_one_finding_for_all_its_servers() {
        assert_eq!(findings(&narrowed()), ["error acl/agent-policy-weak statefulset/consul-server opt-in"]);
    }

    #[test]
    fn the_servers_are_named_where_the_policy_finding_is_not_shown() {
        let selection = Selection { subject: "pod/consul-server-1".parse().ok(), ..Selection::default() };
        assert_eq!(
            lines(&report(&narrowed(), &selection)),
            ["error acl/server-token-weak pod/consul-server-1 manual"]
        );
    }

    #[test]
    fn a_policy_that_is_gone_matters_only_if_the_init_job_had_made_it() {
        let mut consul = Acls { policy: Reading::Absent, ..healthy() };
        assert_eq!(findings(&consul), ["warning acl/agent-policy-missing statefulset/consul-server safe"]);
        consul.tokens = Reading::Found(Vec::new());
        assert_eq!(findings(&consul), NONE);
    }

    #[test]
    fn a_policy_of_that_name_means_nothing_where_the_chart_does_not_manage_acls() {
        let mut consul = Acls { policy: narrowed().policy, ..healthy() };
        consul.installation.settings.chart_managed = false;
        assert_eq!(findings(&consul), NONE);
    }
}
