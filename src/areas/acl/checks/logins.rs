//! What keeps whole kinds of pods from logging in, whether or not one has tried yet.

use super::{LOGIN, after_bootstrap, making_tokens};
use crate::areas::acl::bootstrap::{
    THE_JOB, applied_revision, can_run_copy, deferring_to_job, job_grace, run_again,
};
use crate::areas::acl::facts::Acls;
use crate::areas::acl::needs::{COMPONENTS, LOGINS, LOGS};
use crate::areas::acl::repairs::{ReplaceReviewer, RestoreLogins};
use crate::areas::shared::{INIT_JOB, QUORUM, WORKLOAD_TOKEN};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity, Suspect};
use crate::consul::acl::binding::stock_policy;
use crate::consul::acl::login::{Login, LoginGap, Reviewer, ReviewerState, describe};
use crate::consul::acl::reviewer::secret_of;
use crate::model::{Kind, Problem};

pub const CHECK: Check<Acls> = Check::new(&[&BROKEN], &[Kind::StatefulSet, Kind::Secret], run)
    .needs(&[LOGS, COMPONENTS, LOGINS])
    .may_follow(&[Suspect::Loss(QUORUM)]);

pub const BROKEN: Code = Code {
    name: "acl/component-login-broken",
    meaning: "From chart 0.42, components and the mesh's pods log in to get their tokens. An auth method, a binding rule or a \
              role is gone, or a role grants nothing. Or, where the subject is the Secret `PREFIX-auth-method`, Kubernetes no \
              longer takes the token with which Consul checks a pod's account. \
              Two clusters with one `global.name` share an auth method, so a token that may be the other's is left to you.",
    symptom: "unable to log in: Unexpected response code: 403\nUnexpected response code: 500 (Unauthorized)",
    repair: "Safe for a reviewer token that is dead and was this cluster's: store the one in that Secret. Opt-in for the rest: \
             run the init Job again from Helm's record, and link a policy that it makes to its role. Otherwise manual.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    out.concerning(&[&BROKEN], |out| {
        reviewers(consul, consul.holders.reviewers.known()?.map(Vec::as_slice).unwrap_or_default(), out);
        Ok(())
    });
    let logins =
        consul.components.known()?.map(|components| components.logins.as_slice()).unwrap_or_default();
    let broken: Vec<(&Login, &LoginGap)> =
        logins.iter().filter_map(|login| Some((login, login.gap.found()?))).collect();
    if !broken.is_empty() {
        out.find(gaps(consul, &broken));
    } else if logins.iter().any(|login| login.gap.is_absent()) {
        out.pass(&consul.set());
    }
    logins.iter().try_for_each(|login| login.gap.known().map(drop))
}

/// All gaps are one finding, since they share a repair.
fn gaps(consul: &Acls, broken: &[(&Login, &LoginGap)]) -> Finding {
    let (installation, set) = (&consul.installation, consul.set());
    let affects_running =
        broken.iter().all(|(_, gap)| matches!(gap, LoginGap::EmptyRole { .. } | LoginGap::WeakRole { .. }));
    let message = if affects_running {
        "Components log in to a role that lacks the rights which they need, so Consul denies their work."
    } else {
        "Components cannot log in to Consul, so their next pods will not start."
    };
    let remedy = if can_run_copy(consul) {
        let remedy = Remedy::opt_in(
            format!(
                "run the ACL init job again from {}, and give each empty role its policy",
                applied_revision(consul)
            ),
            RestoreLogins(installation.clone()),
            "The job writes the chart's policies, roles and auth methods anew, over any edits.",
        );
        deferring_to_job(consul, making_tokens(consul, remedy).needs(INIT_JOB, &set))
    } else {
        let links = broken.iter().filter_map(|(_, gap)| {
            let LoginGap::EmptyRole { role, id } = gap else { return None };
            let policy = stock_policy(installation.prefix(), role)?;
            Some(installation.consul_command(&["acl", "role", "update", "-id", id, "-policy-name", &policy]))
        });
        run_again(consul, "run the ACL init job again").commands(links)
    };
    let evidence =
        broken.iter().map(|(login, gap)| format!("{}: {}", login.workload, describe(gap, &login.method)));
    let finding = BROKEN
        .at(Severity::Error, set.clone(), message)
        .passing(job_grace(consul), THE_JOB)
        .evidence(evidence)
        .repair(remedy)
        .takes_away(LOGIN, &set);
    let own = broken.iter().filter(|(_, gap)| **gap != LoginGap::MeshRule);
    after_bootstrap(
        consul,
        own.fold(finding, |finding, (login, _)| finding.takes_away(WORKLOAD_TOKEN, &login.workload)),
    )
}

fn reviewers(consul: &Acls, reviewers: &[Reviewer], out: &mut Findings) {
    let (secret, set) = (secret_of(&consul.installation), consul.set());
    for Reviewer { method, .. } in reviewers.iter().filter(|one| one.state == ReviewerState::Unverifiable) {
        out.note(format!(
            "The reviewer token of {method} is in no Secret, so only a pod's login can show that it works."
        ));
    }
    let (revoked, foreign): (Vec<&Reviewer>, Vec<_>) =
        reviewers.iter().filter(|one| one.is_rejected()).partition(|one| one.state == ReviewerState::Revoked);
    let (stage, affected, message, remedy) = if !revoked.is_empty() {
        let remedy = Remedy::safe(
            "give the auth method the token and the CA in this Secret, verify",
            ReplaceReviewer(consul.installation.clone()),
        );
        let message =
            "Consul checks each login with a token that Kubernetes has revoked, so every login fails.";
        (0, revoked, message, deferring_to_job(consul, making_tokens(consul, remedy)))
    } else if foreign.iter().any(|one| one.has_replacement) {
        let summary = "find out whether another cluster uses this auth method: if so, each needs its own global.name. If not, run the ACL init job again";
        (
            1,
            foreign,
            "Consul checks logins with a token that this cluster does not take, and that may be another cluster's.",
            run_again(consul, summary),
        )
    } else if !foreign.is_empty() {
        let summary = "have the chart make this Secret again, and the ACL init job store its token";
        (
            1,
            foreign,
            "This Secret is absent or empty, so Kubernetes does not take the token with which Consul checks each login.",
            run_again(consul, summary),
        )
    } else {
        if reviewers.iter().any(|one| one.state == ReviewerState::Working) {
            out.pass(&secret);
        }
        return;
    };
    let evidence = affected.iter().map(|Reviewer { method, is_host_local, .. }| {
        format!(
            "auth method {method}{}",
            if *is_host_local { "" } else { ", whose Host may be another cluster's API server" }
        )
    });
    let finding = BROKEN
        .at(Severity::Error, secret, message)
        .passing(job_grace(consul), THE_JOB)
        .evidence(evidence)
        .repair(remedy)
        .takes_away(LOGIN, &set);
    out.find(Finding { stage, ..finding });
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;
    use crate::model::Kind;

    #[test]
    fn all_broken_logins_are_one_finding_which_the_job_in_helm_record_repairs() {
        let mut consul = healthy();
        let login = |gap| Login { workload: Kind::Deployment.named("consul", "a"), method: "m".into(), gap };
        found(&mut consul.components).logins = vec![login(Reading::Absent)];
        assert_eq!(findings(&consul), NONE);
        let empty = LoginGap::EmptyRole { role: "consul-client-acl-role".into(), id: "1".into() };
        found(&mut consul.components)
            .logins
            .extend([LoginGap::MeshRule, empty].map(Reading::Found).map(login));
        assert_eq!(findings(&consul), ["error acl/component-login-broken statefulset/consul-server manual"]);
        let remedy = report(&consul, &Selection::default()).findings.remove(0).repair.unwrap();
        assert!(remedy.commands[2].to_string().contains("role update -id 1 -policy-name client-policy"));

        let chart =
            serde_json::from_value(serde_json::json!({ "name": "consul", "version": "1.2.9" })).unwrap();
        consul.job_record = Reading::Found(JobRecord { chart, has_job: true, revision: Some(2) });
        assert_eq!(findings(&consul), ["error acl/component-login-broken statefulset/consul-server opt-in"]);
    }

    #[test]
    fn only_a_reviewer_token_that_this_cluster_has_revoked_is_replaced() {
        use ReviewerState::*;
        for (state, grade) in [(Working, ""), (Unverifiable, ""), (Revoked, "safe"), (Foreign, "manual")] {
            let mut consul = healthy();
            found(&mut consul.holders.reviewers).push(reviewer(state));
            assert_eq!(
                findings(&consul)
                    .concat()
                    .replace("error acl/component-login-broken secret/consul-auth-method ", ""),
                grade
            );
        }
    }
}
