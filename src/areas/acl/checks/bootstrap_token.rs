//! Checks that the bootstrap Secret holds a token that manages Consul. It may be unwritten, lost, or left from an
//! earlier install.

use super::{ANY_TOKEN, BOOTSTRAP, init_job};
use crate::areas::acl::bootstrap::{
    THE_JOB, deferring_to_job, fault, is_bootstrapped, is_first, is_fresh, is_unwritten, job_grace,
    lacks_management_token, rights, secret, would_go_on,
};
use crate::areas::acl::facts::{AclServer, Acls, TokenRights};
use crate::areas::acl::needs::LOGS;
use crate::areas::acl::repairs::RestoreBootstrapToken;
use crate::areas::acl::verdict::{self, TokenStatus};
use crate::areas::shared::{MANAGEMENT_TOKEN, QUORUM};
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::consul::TokenRole;
use crate::model::{Kind, ObjectRef, Problem, Reading};

pub const CHECK: Check<Acls> =
    Check::new(&[&MISSING, &INVALID], &[Kind::StatefulSet, Kind::Secret], run).needs(&[LOGS]);

const REPAIR: &str = "Opt-in: store a new management token, and keep any old value under another key. With a token of \
                      yours that has `acl:write`, it is minted. With none, Consul is bootstrapped, after its reset \
                      procedure on the leader if need be. No data is lost, and old tokens stay valid. Manual where the \
                      servers' config presets a management token.";

pub const MISSING: Code = Code {
    name: "acl/bootstrap-token-missing",
    meaning: "The bootstrap Secret is absent or holds no token, so the init Job fails on every `helm upgrade`. It is a \
              warning if you supply a management token or the servers' config presets one, and `info` while a first \
              install's init Job is running. It is not judged while Consul is down. \
              Before Consul 1.15, no read tells a fresh cluster from a bootstrapped one for certain.",
    symptom: "ACLs already bootstrapped but unable to find the bootstrap token in the secrets backend",
    repair: REPAIR,
};

pub const INVALID: Code = Code {
    name: "acl/bootstrap-token-invalid",
    meaning: "Consul does not know the token in the bootstrap Secret, or it is too weak to manage ACLs. The Secret \
              outlives an uninstall, so it may be left from an earlier install; or Consul was restored from a snapshot.",
    symptom: "Unexpected response code: 403 (ACL not found)",
    repair: REPAIR,
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    let Some((secret, key)) = secret(consul) else { return Ok(()) };
    let Some(fault) = fault(consul) else {
        match rights(consul) {
            Ok(_) => out.pass(&secret),
            Err(problem) => out.unchecked(Some(secret), problem),
        }
        return Ok(());
    };
    let code = if is_unwritten(consul) { &MISSING } else { &INVALID };
    let has_management_token = preset(consul).is_some() || can_mint(&consul.supplied_token);
    let is_spare = is_unwritten(consul)
        && consul.installation.token_role == TokenRole::Generated
        && has_management_token;
    let severity = if is_spare { Severity::Warning } else { Severity::Error };
    let remedy = deferring_to_job(consul, remedy(consul, code, &secret, key));
    let provided = (consul.installation.token_role == TokenRole::Provided && !is_unwritten(consul))
        .then_some(
            "a provided token that was changed is accepted once a restarted server becomes the leader",
        );
    let set = consul.set();
    let advice = format!("pass a management token with --consul-token-file, or repair {secret} first");
    let mut finding = code
        .at(severity, secret, format!("{fault} {}", explanation(consul)))
        .evidence(provided)
        .passing(job_grace(consul).only_if(is_unwritten(consul)), THE_JOB)
        .repair(remedy);
    if is_first(consul) {
        finding = finding.effect_of(QUORUM, &set).effect_of(&init_job::DEFERRED, &set);
        if would_go_on(consul) {
            finding = finding.effect_of(&init_job::RUNNING, &consul.installation.init_job());
        }
    }
    if lacks_management_token(consul) {
        finding = finding.takes_away_advising(MANAGEMENT_TOKEN, &set, advice);
    }
    if is_fresh(consul) {
        finding = finding.takes_away(ANY_TOKEN, &set);
    }
    if answers(consul) && !is_bootstrapped(consul) {
        finding = finding.takes_away(BOOTSTRAP, &set);
    }
    out.find(finding);
    Ok(())
}

/// The place in the servers' config that gives them a management token.
fn preset(consul: &Acls) -> Option<&str> {
    consul.installation.settings.management_token_from.as_deref()
}

fn answers(consul: &Acls) -> bool {
    consul.servers.iter().any(AclServer::is_usable)
}

fn can_mint(rights: &Reading<TokenRights>) -> bool {
    rights.found().is_some_and(|rights| rights.can_mint())
}

/// The sentence that explains how the fault came about, as far as reads can tell.
fn explanation(consul: &Acls) -> &'static str {
    if can_mint(&consul.supplied_token) {
        return "The token that you supplied manages Consul, but the next init job will not have it.";
    }
    if preset(consul).is_some() {
        return "The servers' config presets a management token, but the init job does not have it.";
    }
    if consul.supplied_token.known().is_err() {
        return "The token that you supplied could not be tested.";
    }
    let all_missing =
        consul.servers.iter().all(|server| verdict::of(consul, server).status == TokenStatus::Missing);
    match (is_unwritten(consul), is_bootstrapped(consul)) {
        (_, true) if !answers(consul) => "The servers did not answer, so no token could be tested.",
        (_, true) if consul.installation.settings.unread.is_some() => {
            "Consul is bootstrapped. Its config, which may preset a token, could not all be read."
        }
        (true, true) => {
            "Consul is bootstrapped already. If you have no copy of its token, the repair makes a new one."
        }
        (true, false) if consul.running_job().is_some() => {
            "The ACL init job is running, and has not written it yet."
        }
        (true, false) if is_fresh(consul) => "Consul has never been bootstrapped.",
        (true, false) if all_missing => {
            "No server has a token, so Consul was never bootstrapped, or the reply was lost."
        }
        (false, true) => {
            "Consul was bootstrapped with another token. If you have no copy of that, the repair makes a new one."
        }
        (false, false) if is_fresh(consul) => {
            "Consul has never been bootstrapped, so it is left over from an earlier install."
        }
        (false, false) if all_missing => {
            "No server has a token either, so it is probably left over from an earlier install."
        }
        (_, false) => "Whether Consul is bootstrapped cannot be told without writing.",
    }
}

fn remedy(consul: &Acls, code: &'static Code, secret: &ObjectRef, key: &str) -> Remedy {
    if !answers(consul) {
        return Remedy::manual(
            "run this again once the servers answer; only they can show whether a token is lost",
        );
    }
    let unread = consul.installation.settings.unread.as_ref();
    let may_reset = match (&consul.supplied_token, preset(consul)) {
        (supplied, _) if can_mint(supplied) => false,
        (Reading::Unreadable(problem), _) => {
            return Remedy::manual(format!("the token that you supplied could not be tested: {problem}"));
        }
        (Reading::Absent, _) if consul.has_stray_token => {
            return Remedy::manual(
                "the token that you supplied is addressed elsewhere: correct its CONTEXT/NAMESPACE",
            );
        }
        (Reading::Absent, _) if can_mint(&consul.bootstrap) => false,
        (Reading::Absent, None) => match unread.filter(|problem| problem.is_forbidden()) {
            Some(problem) => {
                return Remedy::manual(format!(
                    "first see whether the servers' config presets a management token: {problem}"
                ));
            }
            None => true,
        },
        (_, Some(origin)) => {
            return Remedy::manual(format!(
                "put the management token that the servers got from {origin} into this Secret, or pass it with --consul-token-file"
            ));
        }
        (_, None) => {
            return Remedy::manual("the token that you supplied cannot make tokens: pass one with acl:write");
        }
    };
    let action = RestoreBootstrapToken {
        installation: consul.installation.clone(),
        secret: secret.clone(),
        code,
        key: key.to_owned(),
        may_reset,
        needs_reset: is_bootstrapped(consul),
    };
    let remedy = if may_reset {
        Remedy::opt_in(
            "bootstrap Consul, after a reset if need be, store the new token, verify",
            action,
            "A reset execs into the leader and makes one more management token. No data is lost, and old tokens stay \
             valid. If you have a token with acl:write, pass it with --consul-token-file instead.",
        )
    } else {
        Remedy::opt_in(
            "mint a management token, store it, verify",
            action,
            "Whoever may read this Secret can then manage Consul. If you keep the token elsewhere on purpose, as in Vault, set the chart's global.acls.bootstrapToken instead.",
        )
    };
    let doubts = unread.filter(|_| may_reset).map(|problem| {
        format!(
            "The servers' config may preset a management token, which makes a reset needless ({}).",
            problem.reason
        )
    });
    let remedy = doubts.into_iter().fold(remedy, Remedy::costing);
    match consul.installation.token_role {
        TokenRole::Provided => {
            remedy.costing("You provide this Secret to the chart, so update its source too.")
        }
        _ => remedy,
    }
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    /// With no token that Consul accepts, the servers can be judged only by their logs.
    fn with(bootstrap: Reading<TokenRights>, tokenless: bool) -> Acls {
        let mut consul = Acls { bootstrap, ..healthy() };
        for server in &mut consul.servers {
            (server.probe, server.agent) =
                (Reading::Found(Probe::UnknownToken), Reading::Unreadable(problem("no token")));
            if tokenless {
                log(server, 5, EventKind::Denied(Denial::Anonymous));
            }
        }
        consul
    }

    fn first(consul: &Acls) -> (String, String) {
        let selection =
            Selection { skip: vec!["acl/init-job-running".parse().unwrap()], ..Selection::default() };
        let report = report(consul, &selection);
        (
            lines(&report).remove(0).replace(" secret/consul-bootstrap-acl-token", ""),
            report.findings[0].message.clone(),
        )
    }

    #[test]
    fn lost_left_over_and_not_yet_are_told_apart() {
        let job = job(JobState::Running, 200);
        let cases = vec![
            (with(Reading::Absent, false), "error acl/bootstrap-token-missing opt-in", "have no copy"),
            (
                with(Reading::Found(TokenRights::Empty), false),
                "error acl/bootstrap-token-missing opt-in",
                "have no copy",
            ),
            (
                with(Reading::Found(TokenRights::Unknown), false),
                "error acl/bootstrap-token-invalid opt-in",
                "have no copy",
            ),
            (
                with(Reading::Found(TokenRights::Unknown), true),
                "error acl/bootstrap-token-invalid opt-in",
                "left over",
            ),
            (
                with(Reading::Found(TokenRights::Weak), true),
                "error acl/bootstrap-token-invalid opt-in",
                "lacks acl:write",
            ),
            (
                Acls { job: job.clone(), ..with(Reading::Absent, true) },
                "info acl/bootstrap-token-missing opt-in",
                "not written it yet",
            ),
            (
                Acls { job, ..with(Reading::Absent, false) },
                "error acl/bootstrap-token-missing opt-in",
                "have no copy",
            ),
        ];
        for (consul, line, explanation) in cases {
            let (found, message) = first(&consul);
            assert_eq!(found, line, "{explanation}");
            assert!(message.contains(explanation), "{message}");
        }
    }

    #[test]
    fn a_secret_that_may_not_be_read_is_not_missing() {
        let consul = with(Reading::Unreadable(problem("forbidden")), false);
        assert_eq!(findings(&consul), NONE);
        assert!(unchecked(&consul).contains(&"secret/consul-bootstrap-acl-token: forbidden".to_owned()));
    }

    #[test]
    fn a_consul_that_says_it_is_fresh_gives_one_finding() {
        let mut consul = with(Reading::Found(TokenRights::NotBootstrapped), true);
        consul.servers[0].probe = Reading::Found(Probe::NotBootstrapped);
        assert_eq!(
            findings(&consul),
            ["error acl/bootstrap-token-invalid secret/consul-bootstrap-acl-token opt-in"]
        );
    }

    #[test]
    fn a_supplied_token_that_cannot_mint_never_leads_to_a_reset() {
        let consul =
            Acls { supplied_token: Reading::Found(TokenRights::Unknown), ..with(Reading::Absent, false) };
        assert_eq!(first(&consul).0, "error acl/bootstrap-token-missing manual");
        let misaddressed = Acls { has_stray_token: true, ..with(Reading::Absent, false) };
        assert_eq!(first(&misaddressed).0, "error acl/bootstrap-token-missing manual");
    }

    #[test]
    fn servers_that_need_no_token_do_not_show_a_bootstrap() {
        let mut consul = with(Reading::Found(TokenRights::Unknown), false);
        consul.servers.iter_mut().for_each(|server| server.tokenless = Reading::Found(Tokenless::WritesNode));
        assert!(first(&consul).1.contains("cannot be told"));
    }

    #[test]
    fn variants_with_no_bootstrap_secret_are_healthy() {
        let mut vault = Acls { bootstrap: Reading::Absent, ..healthy() };
        let mut unmanaged = vault.clone();
        vault.installation.token = Source::Vault;
        unmanaged.installation.settings.chart_managed = false;
        for consul in [vault, unmanaged] {
            assert_eq!((findings(&consul), unchecked(&consul)), (vec![], vec![]));
        }
    }

    #[test]
    fn a_provided_secret_is_checked_under_its_own_name() {
        let mut consul = healthy();
        consul.installation.token = Source::Secret { name: "mine".into(), key: "t".into() };
        consul.installation.token_role = TokenRole::Provided;
        assert_eq!(findings(&consul), NONE);
        consul.bootstrap = Reading::Absent;
        assert_eq!(findings(&consul), ["error acl/bootstrap-token-missing secret/mine opt-in"]);
    }

    #[test]
    fn nothing_points_to_a_reset_or_a_backup_without_proof_that_the_token_is_lost() {
        let absent = || with(Reading::Absent, false);
        let (mut never_started, mut electing, mut timed_out) = (absent(), absent(), absent());
        for n in 0..3 {
            pod(&mut never_started, n).trouble = "Pending".parse().ok();
            cut_off(&mut never_started.servers[n], "not running");
            electing.servers[n].leader = Reading::Absent;
            timed_out.servers[n].probe = Reading::Unreadable(problem("silent"));
        }
        let (mut preset, mut doubted) = (absent(), absent());
        preset.installation.settings.management_token_from = Some("extra.json".into());
        doubted.installation.token_doubt = Some(problem("forbidden"));
        let mut unread = absent();
        unread.installation.settings.unread = Some(crate::model::Problem::forbidden("get secrets"));
        let supplied = |supplied_token| Acls { supplied_token, ..absent() };
        let unjudged = [never_started, electing, doubted].map(|consul| (consul, None));
        for (consul, expected) in unjudged.into_iter().chain([
            (timed_out, Some("error manual")),
            (unread, Some("error manual")),
            (preset, Some("warning manual")),
            (supplied(Reading::Found(TokenRights::Manages)), Some("warning opt-in")),
            (supplied(Reading::Unreadable(problem("silent"))), Some("error manual")),
        ]) {
            let report = report(&consul, &Selection::default());
            let finding = report.findings.iter().find(|finding| *finding.code == super::MISSING);
            let verdict = finding.map(|finding| format!("{} {}", finding.severity, finding.grade().unwrap()));
            assert_eq!(verdict.as_deref(), expected);
            assert!(finding.is_some() || unchecked(&consul).iter().any(|line| line.starts_with("secret/")));
            let said = serde_json::json!(report.findings).to_string();
            assert!(
                !said.contains(" reset") && !said.contains("backup") && !said.contains("have no copy"),
                "{said}"
            );
        }
    }

    #[test]
    fn a_reinstall_over_old_secrets_has_one_cause_and_a_lost_secret_causes_nothing() {
        let causes = |consul: &Acls| {
            let report = report(consul, &Selection::default());
            report
                .findings
                .iter()
                .map(|finding| finding.caused_by.as_ref().map(|cause| cause.code.name))
                .collect::<Vec<_>>()
        };
        let mut reinstalled = with(Reading::Found(TokenRights::Unknown), true);
        found(&mut reinstalled.components).secrets.push(ComponentSecret {
            name: "consul-client-acl-token".into(),
            works: Reading::Found(false),
            policy: Reading::Unreadable(problem("no token")),
            users: vec![crate::model::Kind::DaemonSet.named("consul", "client")],
            stale: Reading::Absent,
            secondaries: Reading::Skipped,
        });
        let cause = Some("acl/bootstrap-token-invalid");
        assert_eq!(causes(&reinstalled), [None, cause, cause, cause, cause]);
        let text = crate::render::audit_text(
            &report(&reinstalled, &Selection::default()),
            &Selection::default(),
            None,
            crate::render::Style::PLAIN,
        );
        assert_eq!(text.lines().filter(|line| line.starts_with("error")).count(), 1, "{text}");
        assert!(
            text.contains("4 effects: acl/component-token-invalid, acl/server-token-missing (3)"),
            "{text}"
        );
        assert!(text.contains("1 error · 4 effects · "), "{text}");

        let mut lost = with(Reading::Absent, false);
        log(&mut lost.servers[2], 5, EventKind::Denied(Denial::Anonymous));
        assert_eq!(causes(&lost), [None, None]);
        assert_eq!(findings(&lost)[1], "error acl/server-token-missing pod/consul-server-2 manual");
    }
}
