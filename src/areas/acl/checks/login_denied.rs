//! Pods that try to log in, and fail.

use super::after_bootstrap;
use super::logins::BROKEN;
use crate::areas::acl::bootstrap::{THE_JOB, job_grace};
use crate::areas::acl::facts::Acls;
use crate::areas::acl::login_facts::DeniedLogin;
use crate::areas::acl::needs::{COMPONENTS, LOGINS, LOGS};
use crate::areas::shared::{QUORUM, WORKLOAD_TOKEN};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity, Suspect};
use crate::consul::acl::login::{LoginGap, describe};
use crate::consul::acl::reviewer::secret_of;
use crate::consul::wait;
use crate::inventory::Replica;
use crate::model::text::count;
use crate::model::{Command, Kind, ObjectRef, Problem};

const SUBJECTS: &[Kind] =
    &[Kind::StatefulSet, Kind::Deployment, Kind::DaemonSet, Kind::Job, Kind::ReplicaSet, Kind::Pod];

pub const CHECK: Check<Acls> = Check::new(&[&DENIED], SUBJECTS, run)
    .needs(&[LOGS, COMPONENTS, LOGINS])
    .may_follow(&[Suspect::Loss(QUORUM)]);

const DENIED: Code = Code {
    name: "acl/login-denied",
    meaning: "Pods of the mesh or of a component are not ready, because they cannot log in. The finding quotes the container \
              that tries. A workload whose account no binding rule selects, such as `default`, has a finding of its own; \
              pods that share a cause share one. With no known cause it is `info` for a minute, and until the pod has had a \
              try since Consul came up.",
    symptom: "ACL auth method login failed: error=\"rpc error: code = PermissionDenied desc = Permission denied\"",
    repair: "Manual: give the pods an account that a rule selects. Otherwise repair the finding that causes it.",
};

#[derive(Clone, Copy, PartialEq)]
enum Obstacle {
    Reviewer,
    /// The method, or what it binds to, is broken for every pod of its kind.
    Method,
    Account,
    Unknown,
}

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    let holders = &consul.holders;
    match &holders.unlisted {
        Some(problem) if problem.is_forbidden() => {
            out.note(format!(
                "The mesh's pods outside namespace {} are not checked: that takes list on pods cluster-wide.",
                consul.installation.namespace
            ));
        }
        Some(problem) => out.unchecked(Some(consul.set()), problem.clone()),
        None => {}
    }
    let mut shared = Vec::new();
    for denied in holders.denied.known()?.into_iter().flatten() {
        match (obstacle(consul, denied), denied.quote.known()) {
            (Obstacle::Account, _) => {
                if let Some(finding) = own_fault(consul, denied) {
                    out.find(after_bootstrap(consul, finding));
                }
            }
            (Obstacle::Unknown, Err(problem)) => {
                out.unchecked(Some(consul.set()), problem);
            }
            (obstacle, _) => shared.push((obstacle, denied)),
        }
    }
    if !shared.is_empty() {
        out.find(shared_fault(consul, &shared));
    } else if holders.reviewers.items().len() > 0 {
        out.pass(&consul.set());
    }
    Ok(())
}

fn obstacle(consul: &Acls, denied: &DeniedLogin) -> Obstacle {
    let is_reported =
        consul.logins().filter(|login| login.method == denied.method).any(|login| match login.gap.found() {
            Some(LoginGap::Method | LoginGap::MeshRule) => true,
            gap => gap.is_some() && Some(&login.workload) == workload(denied),
        });
    let mut reviewers = consul.holders.reviewers.items();
    match denied.gap.found() {
        Some(_) if is_reported => Obstacle::Method,
        Some(_) => Obstacle::Account,
        None if reviewers.any(|one| one.method == denied.method && one.is_rejected()) => Obstacle::Reviewer,
        None => Obstacle::Unknown,
    }
}

fn workload(denied: &DeniedLogin) -> Option<&ObjectRef> {
    denied.pods.first().map(|pod| &pod.workload)
}

fn quote(denied: &DeniedLogin) -> Option<String> {
    Some(format!("{} says: {}", denied.pods.first()?.pod, denied.quote.found()?))
}

fn own_fault(consul: &Acls, denied: &DeniedLogin) -> Option<Finding> {
    let (workload, account, gap) = (workload(denied)?, &denied.account, denied.gap.found()?);
    let (why, summary) = match gap {
        LoginGap::Rule => (
            format!("no binding rule of {} selects the ServiceAccount {account}", denied.method),
            // Such a pod must also have its Service's name as its account, whatever the rule selects.
            if account == "default" {
                "run them as a ServiceAccount with the name of their Service"
            } else {
                "run them as a ServiceAccount with the name of their Service; if this one has it, widen the chart's connectInject.aclBindingRuleSelector"
            },
        ),
        gap => (describe(gap, &denied.method), "put that back, or have whatever made it run again"),
    };
    let message = format!("{} cannot log in to Consul: {why}.", count(denied.pods.len(), "pod"));
    let evidence = [Replica::names(&denied.pods)].into_iter().chain(quote(denied));
    Some(
        DENIED
            .at(Severity::Error, workload.clone(), message)
            .evidence(evidence)
            .repair(Remedy::manual(summary))
            .passing(job_grace(consul), THE_JOB)
            .takes_away(WORKLOAD_TOKEN, workload),
    )
}

fn shared_fault(consul: &Acls, shared: &[(Obstacle, &DeniedLogin)]) -> Finding {
    let set = consul.set();
    let has = |wanted| shared.iter().any(|(obstacle, _)| *obstacle == wanted);
    let graces = shared.iter().map(|(obstacle, denied)| {
        wait::grace(denied.lasted_for, denied.wait).only_if(*obstacle == Obstacle::Unknown)
    });
    let grace = graces.min_by_key(|grace| grace.limit.saturating_sub(grace.lasted)).unwrap_or_default();
    let pods = || shared.iter().flat_map(|(_, denied)| &denied.pods);
    let message = format!(
        "{} of {} cannot log in to Consul.",
        count(pods().count(), "pod"),
        count(shared.len(), "workload")
    );
    let reviewers = consul.holders.reviewers.items();
    let other_ca = reviewers.filter(|one| one.has_other_ca && one.is_host_local && has(Obstacle::Unknown));
    let evidence = [Replica::names(pods())]
        .into_iter()
        .chain(shared.iter().find_map(|(_, denied)| quote(denied)))
        .chain(
            other_ca
                .map(|one| format!("{} has another CA than {}", one.method, secret_of(&consul.installation))),
        );
    let remedy = if has(Obstacle::Unknown) {
        let summary = "its rule and its reviewer token show no fault. A server's log has the error: Consul must reach the API server, and may \
                       need the chart's ClusterRoleBindings for the auth method";
        Remedy::manual(summary).command(Command::kubectl(&["logs"]).object(&set).args(&["--tail=50"]))
    } else {
        Remedy::manual(format!("repair {}; the pods then log in by themselves", BROKEN.name))
    };
    let mut finding = DENIED
        .at(Severity::Error, set.clone(), message)
        .evidence(evidence)
        .repair(remedy)
        .passing(grace.or(job_grace(consul)), "the pods to try again")
        .effect_of(QUORUM, &set);
    if has(Obstacle::Reviewer) {
        finding = finding.effect_of(&BROKEN, &secret_of(&consul.installation));
    }
    if has(Obstacle::Method) {
        finding = finding.effect_of(&BROKEN, &set);
    }
    let workloads = shared.iter().filter_map(|(_, denied)| workload(denied));
    after_bootstrap(
        consul,
        workloads.fold(finding, |finding, workload| finding.takes_away(WORKLOAD_TOKEN, workload)),
    )
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::areas::acl::fixture::*;
    use crate::consul::wait::Wait;

    fn denied_for(gap: Option<LoginGap>, seconds: u64) -> Acls {
        let mut consul = healthy();
        found(&mut consul.holders.denied).push(DeniedLogin {
            pods: vec![replica("web-a"), replica("web-b")],
            method: "mesh".into(),
            account: "default".into(),
            lasted_for: Duration::from_secs(seconds),
            wait: None,
            gap: gap.map_or(Reading::Absent, Reading::Found),
            quote: Reading::Found(crate::testing::logged("login failed")),
        });
        consul
    }

    /// Each finding, with the subject of its cause.
    fn judged(gap: Option<LoginGap>, seconds: u64, change: impl FnOnce(&mut Acls)) -> Vec<String> {
        let mut consul = denied_for(gap, seconds);
        change(&mut consul);
        let report = report(&consul, &Selection::default());
        let denied = report.findings.iter().filter(|finding| finding.code == &super::DENIED);
        denied
            .map(|one| {
                format!(
                    "{} {} {:?}",
                    one.severity,
                    one.subject,
                    one.caused_by.as_ref().map(|cause| cause.subject.to_string())
                )
            })
            .collect()
    }

    #[test]
    fn an_account_that_no_rule_selects_is_its_workload_own_fault_at_once() {
        assert_eq!(judged(Some(LoginGap::Rule), 5, |_| {}), ["error deployment/web None"]);
    }

    #[test]
    fn a_broken_method_or_reviewer_is_the_cause() {
        let no_mesh_rule = |consul: &mut Acls| {
            let login = Login {
                workload: replica("a").workload,
                method: "mesh".into(),
                gap: Reading::Found(LoginGap::MeshRule),
            };
            found(&mut consul.components).logins.push(login);
        };
        assert_eq!(
            judged(Some(LoginGap::Rule), 5, no_mesh_rule),
            [r#"error statefulset/consul-server Some("statefulset/consul-server")"#]
        );
        let revoked = |consul: &mut Acls| {
            found(&mut consul.holders.reviewers).push(reviewer(ReviewerState::Revoked));
        };
        assert_eq!(
            judged(None, 5, revoked),
            [r#"error statefulset/consul-server Some("secret/consul-auth-method")"#]
        );
    }

    #[test]
    fn a_denial_with_no_known_cause_may_pass_for_a_minute() {
        assert_eq!(judged(None, 59, |_| {}), ["info statefulset/consul-server None"]);
        assert_eq!(judged(None, 60, |_| {}), ["error statefulset/consul-server None"]);
    }

    #[test]
    fn a_denial_from_before_consul_was_up_says_nothing_yet() {
        let tried = |seconds| {
            let wait =
                Wait { consul_up_for: Duration::from_secs(70), last_try: Duration::from_secs(seconds) };
            judged(None, 200, |consul| found(&mut consul.holders.denied)[0].wait = Some(wait)).concat()
        };
        assert_eq!(
            [90, 50].map(tried),
            ["info statefulset/consul-server None", "error statefulset/consul-server None"]
        );
    }

    #[test]
    fn while_the_init_job_may_yet_make_the_rule_the_advice_is_to_wait() {
        for gap in [None, Some(LoginGap::Rule)] {
            let consul = Acls { job: job(JobState::Running, 20), ..denied_for(gap, 100) };
            let report = report(&consul, &Selection::default());
            let denied = report.findings.iter().find(|finding| finding.code == &super::DENIED).unwrap();
            assert_eq!(denied.severity.to_string(), "info");
            assert!(denied.repair.as_ref().unwrap().summary.starts_with("wait for the"));
        }
    }

    #[test]
    fn only_a_lasting_denial_sends_the_reader_to_the_api_server() {
        let advises = |seconds| {
            let report = report(&denied_for(None, seconds), &Selection::default());
            format!("{:?}", report.findings).contains("must reach the API server")
        };
        assert_eq!([59, 60].map(advises), [false, true]);
    }
}
