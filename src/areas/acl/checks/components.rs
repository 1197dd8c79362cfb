//! The tokens that the chart's other workloads read from Secrets.

use std::collections::BTreeMap;

use super::{after_bootstrap, making_tokens};
use crate::areas::acl::bootstrap::{THE_JOB, deferring_to_job, job_grace, run_again};
use crate::areas::acl::collect::stale_holders::can_be_restarted;
use crate::areas::acl::facts::{Acls, ComponentSecret};
use crate::areas::acl::needs::{COMPONENTS, LOGS};
use crate::areas::acl::repairs::{ReissueComponentToken, RestartTokenHolders};
use crate::areas::shared::{QUORUM, WORKLOAD_TOKEN};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity, Suspect};
use crate::inventory::Replica;
use crate::model::text::count;
use crate::model::{Command, Kind, ObjectRef, Problem, Reading};

pub const CHECK: Check<Acls> = Check::new(&[&MISSING, &INVALID], &[Kind::StatefulSet, Kind::Secret], run)
    .needs(&[LOGS, COMPONENTS])
    .may_follow(&[Suspect::Loss(QUORUM)]);

const REPAIR: &str = "Safe where the component's policy exists and a pod uses the Secret: store a new token. Then opt-in: \
                      restart the pods that hold a dead one, one at a time. Manual where the policy is gone, since rules \
                      are never invented: run the init Job again.";

const MISSING: Code = Code {
    name: "acl/component-token-missing",
    meaning: "A pod needs a Secret `PREFIX-COMPONENT-acl-token` that is absent or holds no token, so it cannot start.",
    symptom: "secret \"consul-client-acl-token\" not found",
    repair: REPAIR,
};

pub const INVALID: Code = Code {
    name: "acl/component-token-invalid",
    meaning: "Consul does not know the token in a component's Secret, or its policy was deleted. The init Job never \
              notices, because the Secret exists. The finding stays until the pods hold a new token. It is `info`, and \
              its repair opt-in, if no pod uses the Secret; but the replication and partition tokens are used by other \
              clusters, so those are a warning, and an error where Consul knows another datacenter.",
    symptom: "Unexpected response code: 403 (ACL not found)",
    repair: REPAIR,
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    let Some(components) = consul.components.known()? else {
        return Ok(());
    };
    for secret in &components.secrets {
        let name = consul.installation.object(Kind::Secret, &secret.name);
        if let Reading::Unreadable(problem) = &secret.secondaries {
            out.unchecked(Some(name.clone()), problem.clone());
        }
        match secret.works.known() {
            Err(problem) => out.unchecked(Some(name), problem),
            Ok(Some(true)) => match out.known(&name, secret.stale.known()) {
                Some(Some(stale)) if !stale.is_empty() => out.find(stale_pods(consul, stale, name)),
                Some(_) => out.pass(&name),
                None => {}
            },
            Ok(_) => out.find(after_bootstrap(consul, broken_secret(consul, secret, &name))),
        }
    }

    components.incomplete.clone().map_or(Ok(()), Err)
}

fn broken_secret(consul: &Acls, secret: &ComponentSecret, name: &ObjectRef) -> Finding {
    let (code, severity, message) = match (&secret.works, secret.users.is_empty()) {
        (Reading::Absent, _) => {
            (&MISSING, Severity::Error, "A pod needs this Secret, which is absent or holds no token.")
        }
        (_, true) if secret.secondaries.items().len() > 0 => (
            &INVALID,
            Severity::Error,
            "The token in this Secret is unknown to Consul or has no rights left. Secondary datacenters copy the ACLs with it.",
        ),
        (_, true) if secret.is_for_other_clusters() => (
            &INVALID,
            Severity::Warning,
            "The token in this Secret is unknown to Consul or has no rights left. It is made for other clusters, which are denied if they use it.",
        ),
        (_, false) => (
            &INVALID,
            Severity::Error,
            "The token in this Secret is unknown to Consul or has no rights left, so its pods are denied.",
        ),
        (_, true) => (
            &INVALID,
            Severity::Info,
            "The token in this Secret is unknown to Consul or has no rights left. No pod here uses it.",
        ),
    };
    let remedy = deferring_to_job(consul, making_tokens(consul, remedy(consul, secret, name)));
    let users = secret.users.iter().map(|user| format!("used by {user}"));
    let secondaries = secret.secondaries.items().map(|name| format!("federated with datacenter {name}"));
    let finding = code
        .at(severity, name.clone(), message)
        .evidence(users.chain(secondaries))
        .takes_away(super::WORKING_TOKEN, name);
    let finding =
        finding.passing(job_grace(consul).only_if(secret.works.is_absent()), THE_JOB).repair(remedy);
    secret.users.iter().fold(finding, |finding, user| finding.takes_away(WORKLOAD_TOKEN, user))
}

/// The finding for pods that still hold a dead token after the Secret got a good one.
fn stale_pods(consul: &Acls, holders: &[Replica], name: ObjectRef) -> Finding {
    let installation = &consul.installation;
    let mut by_workload = BTreeMap::<&ObjectRef, usize>::new();
    for holder in holders {
        *by_workload.entry(&holder.workload).or_default() += 1;
    }
    let evidence =
        by_workload.iter().map(|(workload, pods)| format!("{} of {workload}", count(*pods, "pod")));
    let restartable = holders.iter().filter(|holder| can_be_restarted(holder, installation)).count();
    let (stage, remedy) = if restartable > 0 {
        let action = RestartTokenHolders { installation: installation.clone(), secret: name.clone() };
        let cost =
            format!("It restarts {}. What each one serves stops meanwhile.", count(restartable, "pod"));
        (1, Remedy::opt_in("evict one pod at a time, and wait for each", action, cost))
    } else {
        let restart = |workload: &&ObjectRef| match workload.kind {
            Kind::StatefulSet => Command::kubectl(&["rollout", "restart"]).object(workload),
            _ => Command::kubectl(&["delete"]).object(workload).comment("and create it again"),
        };
        (2, Remedy::manual("restart them yourself").commands(by_workload.keys().map(restart)))
    };
    let message =
        "This Secret has a good token, but pods still hold a dead one. They read it only when they start.";
    Finding { stage, ..INVALID.at(Severity::Error, name, message).evidence(evidence).repair(remedy) }
}

fn remedy(consul: &Acls, secret: &ComponentSecret, name: &ObjectRef) -> Remedy {
    let policy = match secret.policy.known() {
        Err(problem) => return Remedy::manual(format!("a token cannot be made from here: {problem}")),
        Ok(Some(policy)) if consul.primary().is_none() => policy.clone(),
        Ok(policy) => {
            let why =
                if policy.is_some() { "this is a secondary datacenter" } else { "its policy is gone too" };
            let mut remedy = run_again(
                consul,
                &format!("{why}, so let the init job make the token; it skips a Secret that exists"),
            );
            if !secret.works.is_absent() {
                let save = Command::kubectl(&["get"])
                    .object(name)
                    .args(&["-o", "yaml"])
                    .stdout_to(&format!("{}.yaml", name.name));
                remedy.commands.splice(0..0, [save, Command::kubectl(&["delete"]).object(name)]);
            }
            return remedy;
        }
    };
    let action = ReissueComponentToken {
        installation: consul.installation.clone(),
        secret: name.clone(),
        policy,
        is_for_other_clusters: secret.is_for_other_clusters() && secret.users.is_empty(),
    };
    if !secret.users.is_empty() {
        Remedy::safe("store a new token, verify", action)
    } else if secret.is_for_other_clusters() {
        Remedy::opt_in(
            "store a new token; then copy it to the other clusters yourself",
            action,
            "It makes a credential for other clusters. They stay denied until they have it.",
        )
    } else {
        Remedy::opt_in(
            "store a new token, verify",
            action,
            "It makes a credential that no pod in this namespace needs. If nothing else reads the Secret, you can delete it instead.",
        )
    }
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;
    use crate::model::Kind;

    fn secret(works: Reading<bool>, has_policy: bool, is_used: bool) -> String {
        let mut consul = healthy();
        found(&mut consul.components).secrets.push(ComponentSecret {
            name: "consul-client-acl-token".into(),
            works,
            policy: if has_policy { Reading::Found("client-token".into()) } else { Reading::Absent },
            users: is_used.then(|| Kind::DaemonSet.named("consul", "consul-client")).into_iter().collect(),
            stale: Reading::Absent,
            secondaries: Reading::Skipped,
        });
        findings(&consul).concat().replace(" secret/consul-client-acl-token", "")
    }

    #[test]
    fn a_token_is_reissued_only_under_a_policy_that_exists() {
        assert_eq!(secret(Reading::Found(true), false, true), "");
        assert_eq!(secret(Reading::Found(false), true, true), "error acl/component-token-invalid safe");
        assert_eq!(secret(Reading::Found(false), false, true), "error acl/component-token-invalid manual");
        assert_eq!(secret(Reading::Absent, true, true), "error acl/component-token-missing safe");
    }

    #[test]
    fn a_left_over_secret_is_info_and_an_unreadable_one_no_finding() {
        assert_eq!(secret(Reading::Found(false), true, false), "info acl/component-token-invalid opt-in");
        assert_eq!(secret(Reading::Unreadable(problem("forbidden")), true, true), "");
    }

    fn with_secret(
        name: &str,
        works: bool,
        change: impl FnOnce(&mut ComponentSecret),
    ) -> crate::audit::Report {
        let mut secret = ComponentSecret {
            name: format!("consul-{name}-acl-token"),
            works: Reading::Found(works),
            policy: Reading::Found("a-token".into()),
            users: Vec::new(),
            stale: Reading::Found(Vec::new()),
            secondaries: Reading::Skipped,
        };
        change(&mut secret);
        let mut consul = healthy();
        found(&mut consul.components).secrets.push(secret);
        report(&consul, &Selection::default())
    }

    #[test]
    fn the_finding_stays_while_a_pod_holds_the_dead_token() {
        let held_by = |workload| {
            let holder = super::Replica {
                foreign_controller: None,
                pod: Kind::Pod.named("consul", "a"),
                uid: "1".into(),
                workload,
            };
            lines(&with_secret("client", true, |secret| secret.stale = Reading::Found(vec![holder])))
        };
        let line =
            |grade| [format!("error acl/component-token-invalid secret/consul-client-acl-token {grade}")];
        assert_eq!(held_by(Kind::DaemonSet.named("consul", "client")), line("opt-in"));
        assert_eq!(held_by(Kind::Pod.named("consul", "a")), line("manual"));
        assert_eq!(held_by(Kind::StatefulSet.named("consul", "consul-server")), line("manual"));
        assert_eq!(lines(&with_secret("client", true, |_| {})), NONE);
    }

    #[test]
    fn a_dead_token_that_other_clusters_use_is_no_left_over() {
        let federated = with_secret("acl-replication", false, |secret| {
            secret.secondaries = Reading::Found(vec!["west".into()]);
        });
        let [alone, partitions] =
            ["acl-replication", "partitions"].map(|name| with_secret(name, false, |_| {}));
        for (report, severity) in [(federated, "error"), (alone, "warning"), (partitions, "warning")] {
            assert_eq!(report.findings[0].severity.to_string(), severity);
            assert!(!serde_json::json!(report.findings).to_string().contains("delete"));
        }
    }
}
