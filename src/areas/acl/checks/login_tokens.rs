//! Pods with no login token, and login tokens with no pod.

use super::{LOGIN, after_bootstrap, making_tokens, restart_cost};
use crate::areas::acl::collect::stale_holders::can_be_restarted;
use crate::areas::acl::facts::Acls;
use crate::areas::acl::login_facts::{LoginTokens, Orphan, Orphans};
use crate::areas::acl::needs::{COMPONENTS, LOGIN_TOKENS, LOGINS};
use crate::areas::acl::repairs::{DELETIONS_PER_SECOND, DeleteOrphans, RestartForLogin};
use crate::areas::shared::{QUORUM, WORKLOAD_TOKEN};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::inventory::Replica;
use crate::model::text::{count, some_of, span};
use crate::model::{Kind, Problem};

pub const GONE_CHECK: Check<Acls> =
    Check::new(&[&GONE], &[Kind::StatefulSet], gone).needs(&[COMPONENTS, LOGINS, LOGIN_TOKENS]);
pub const ORPHANS_CHECK: Check<Acls> =
    Check::new(&[&ORPHANED], &[Kind::StatefulSet], orphaned).needs(&[LOGIN_TOKENS]);

const GONE: Code = Code {
    name: "acl/login-token-gone",
    meaning: "Ready pods of the mesh or of a component have logged in, and Consul no longer has their tokens, or those grant \
              nothing. A pod logs in only as it starts. \
              A pod counts 15 s after its login. With transparent proxy it has two tokens, and the sidecar's is judged.",
    symptom: "rpc error: code = Unauthenticated desc = ACL not found",
    repair: "Opt-in: evict one, then a few at a time, within their disruption budgets. It stops at the first that does not get \
             a token. A Deployment whose budget holds its only pod is rolled out instead. \
             Manual for a pod that no controller would replace.",
};

const ORPHANED: Code = Code {
    name: "acl/login-tokens-orphaned",
    meaning: "Consul has login tokens of pods that are gone, as a pod leaves when it is killed before it can log out. Each is \
              still valid, and thousands slow the servers. It is a warning from 100 on, and otherwise `info`.",
    symptom: "",
    repair: "Opt-in: delete those that are over five minutes old, and that no pod of this or another cluster can hold.",
};

const MANY: usize = 100;
const SAMPLE: usize = 3;

fn gone(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    let (installation, set) = (&consul.installation, consul.set());
    let Some(LoginTokens { expected: 1.., lost, .. }) = consul.holders.tokens.known()? else { return Ok(()) };
    if lost.is_empty() {
        out.pass(&set);
        return Ok(());
    }
    let restartable: Vec<Replica> =
        lost.iter().filter(|pod| can_be_restarted(pod, installation)).cloned().collect();
    let (stage, remedy) = if restartable.is_empty() {
        (1, Remedy::manual(lost.first().map(Replica::how_to_replace).unwrap_or_default()))
    } else {
        let cost = restart_cost(&restartable);
        let remedy = Remedy::opt_in(
            "restart them, a few at a time",
            RestartForLogin(installation.clone(), restartable),
            cost,
        );
        (0, remedy.needs(QUORUM, &set).needs(LOGIN, &set))
    };
    let message = format!(
        "Consul has no working login token for {}, and so denies what they ask.",
        count(lost.len(), "running pod")
    );
    let finding = GONE
        .at(Severity::Error, set.clone(), message)
        .evidence([Replica::names(lost)])
        .repair(remedy)
        .effect_of(&super::logins::BROKEN, &set);
    // A client's restart is the repair of its own finding too, which must not wait for this one.
    let workloads = lost.iter().map(|pod| &pod.workload).filter(|workload| workload.kind != Kind::DaemonSet);
    let finding = workloads.fold(finding, |finding, workload| finding.takes_away(WORKLOAD_TOKEN, workload));
    out.find(after_bootstrap(consul, Finding { stage, ..finding }));
    Ok(())
}

fn orphaned(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    let set = consul.set();
    let Some(orphans) = consul.holders.tokens.known()?.map_or(Ok(None), |tokens| tokens.orphans.known())?
    else {
        return Ok(());
    };
    let (forbidden, failed): (Vec<_>, Vec<_>) =
        orphans.unlisted.iter().partition(|(_, problem)| problem.is_forbidden());
    if !forbidden.is_empty() {
        let namespaces = some_of(forbidden.iter().map(|(namespace, _)| namespace));
        out.note(format!("The login tokens of pods in {namespaces} are not checked: that takes list on pods, and get on namespaces, there."));
    }
    if !orphans.tokens.is_empty() {
        out.find(orphans_finding(consul, orphans));
    } else if orphans.total > 0 {
        out.pass(&set);
    }
    failed.first().map_or(Ok(()), |(_, problem)| Err(problem.clone()))
}

fn orphans_finding(consul: &Acls, orphans: &Orphans) -> Finding {
    let (tokens, deletable) = (&orphans.tokens, orphans.deletable());
    let young = tokens.iter().filter(|orphan| orphan.age < Orphan::YOUNG).count();
    let foreign = tokens.iter().filter(|orphan| orphan.may_be_foreign).count();
    let sample = tokens.iter().take(SAMPLE).map(|Orphan { accessor, pod, age, .. }| {
        format!("{accessor}, made {} ago for {pod}, which is gone", span(*age))
    });
    let kept = [
        (young > 0).then(|| format!("kept: {young} under {} old", span(Orphan::YOUNG))),
        (foreign > 0).then(|| format!("kept: {foreign} that may be another cluster's, of a namespace or a client that this one lacks")),
    ];
    let (stage, remedy) = match &orphans.doubt {
        Some(doubt) => (1, Remedy::manual(format!("delete only those that you know no pod holds: {doubt}"))),
        None if deletable.is_empty() && young > 0 => {
            (1, Remedy::manual(format!("run this again once they are {} old", span(Orphan::YOUNG))))
        }
        None if deletable.is_empty() => {
            (1, Remedy::manual("delete only those that you know no pod of another cluster holds"))
        }
        None => {
            let summary = format!(
                "delete {}, {DELETIONS_PER_SECOND} a second at most",
                count(deletable.len(), "token")
            );
            let action = DeleteOrphans {
                installation: consul.installation.clone(),
                accessors: deletable.into_iter().collect(),
            };
            (0, making_tokens(consul, Remedy::opt_in(summary, action, "A deleted token cannot be put back.")))
        }
    };
    let severity = if tokens.len() >= MANY { Severity::Warning } else { Severity::Info };
    let message =
        format!("The pods of {} of Consul's {} are gone.", tokens.len(), count(orphans.total, "login token"));
    let finding =
        ORPHANED.at(severity, consul.set(), message).evidence(sample.chain(kept.into_iter().flatten()));
    Finding { stage, ..finding.repair(remedy) }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::areas::acl::fixture::*;
    use crate::inventory::Replica;

    fn tokens(consul: &mut Acls) -> &mut LoginTokens {
        found(&mut consul.holders.tokens)
    }

    #[test]
    fn pods_are_restarted_only_if_they_come_back_and_can_log_in() {
        let mut consul = healthy();
        tokens(&mut consul).expected = 9;
        assert_eq!(findings(&consul), NONE);
        let grade = |consul: &Acls| {
            findings(consul)
                .pop()
                .unwrap()
                .replace("error acl/login-token-gone statefulset/consul-server ", "")
        };
        tokens(&mut consul).lost = vec![Replica { workload: replica("bare").pod, ..replica("bare") }];
        assert_eq!(grade(&consul), "manual");
        tokens(&mut consul).lost.push(replica("web-a"));
        assert_eq!(grade(&consul), "opt-in");
        found(&mut consul.holders.reviewers).push(reviewer(ReviewerState::Revoked));
        assert_eq!(grade(&consul), "manual");
    }

    #[test]
    fn orphans_count_at_any_age_and_only_proven_ones_are_deleted() {
        let judged = |count: usize, seconds, may_be_foreign, doubt: Option<&str>| {
            let mut consul = healthy();
            let orphan = Orphan {
                accessor: "a".into(),
                pod: "apps/web".into(),
                age: Duration::from_secs(seconds),
                may_be_foreign,
            };
            *found(&mut tokens(&mut consul).orphans) = Orphans {
                total: 500,
                tokens: vec![orphan; count],
                doubt: doubt.map(str::to_owned),
                unlisted: Vec::new(),
            };
            findings(&consul).concat().replace(" acl/login-tokens-orphaned statefulset/consul-server", "")
        };
        assert_eq!(judged(0, 300, false, None), "");
        assert_eq!(judged(99, 300, false, None), "info opt-in");
        assert_eq!(judged(100, 300, false, None), "warning opt-in");
        for kept in [
            judged(100, 299, false, None),
            judged(100, 300, true, None),
            judged(100, 300, false, Some("shared")),
        ] {
            assert_eq!(kept, "warning manual");
        }
    }
}
