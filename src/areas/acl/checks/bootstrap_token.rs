//! The bootstrap Secret against Consul's data: not yet written, lost, or left over.

use super::init_job;
use crate::areas::acl::facts::{Consul, Probe, Standing, Tokenless};
use crate::areas::acl::repairs::RestoreBootstrapToken;
use crate::areas::acl::verdict;
use crate::audit::{Check, Code, Remedy, Sheet};
use crate::client::kube::{Kind, ObjectRef};
use crate::client::{Problem, Reading};
use crate::installation::{Source, TokenRole};
use crate::report::TokenStatus;

pub const CHECK: Check<Consul> = Check { codes: &[&MISSING, &INVALID], run };

const REPAIR: &str = "Opt-in: store a new management token, and keep any old value under another key. With a token of \
                      yours that has `acl:write`, it is minted. With none, Consul is bootstrapped, after its reset \
                      procedure on the leader if need be. No data is lost, and old tokens stay valid.";

pub const MISSING: Code = Code {
    name: "acl/bootstrap-token-missing",
    meaning: "The bootstrap Secret is absent or holds no token. If Consul is bootstrapped, the token is lost, and every \
              `helm upgrade` fails. It is `info` while a first install's init Job is running.",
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

/// The Secret and its key, where the installation should have one.
fn secret(consul: &Consul) -> Option<(ObjectRef, &str)> {
    let installation = &consul.installation;
    let Source::Secret { name, key } = &installation.token else { return None };
    let is_expected = installation.settings.chart_managed || installation.token_role == TokenRole::Provided;
    (is_expected && consul.primary().is_none())
        .then(|| (installation.object(Kind::Secret, name), key.as_str()))
}

pub fn is_unwritten(consul: &Consul) -> bool {
    matches!(consul.bootstrap, Reading::Absent | Reading::Found(Standing::Empty))
}

/// Only a bootstrapped Consul has tokens, and has given them to servers.
pub fn is_bootstrapped(consul: &Consul) -> bool {
    let is_known = |standing: &Reading<Standing>| {
        matches!(standing.found(), Some(Standing::Weak | Standing::LacksAgentWrite | Standing::Manages))
    };
    let mut statuses = consul.servers.iter().map(|server| (server, verdict::of(consul, server).status));
    let mut components = consul.components.found().into_iter().flat_map(|components| &components.secrets);
    is_known(&consul.bootstrap)
        || is_known(&consul.supplied_token)
        || components.any(|secret| secret.works.found() == Some(&true))
        || statuses.any(|(server, status)| match status {
            TokenStatus::Working => server.tokenless.found() == Some(&Tokenless::Denied),
            TokenStatus::Weak => true,
            TokenStatus::Invalid => consul.installation.settings.agent_token_from.is_none(),
            _ => false,
        })
}

/// Consul says so itself, from version 1.15.
fn is_fresh(consul: &Consul) -> bool {
    consul.servers.iter().any(|server| server.probe.found() == Some(&Probe::NotBootstrapped))
}

/// Where Consul has never been bootstrapped, every missing token has that one cause.
pub fn explains_all(consul: &Consul, sheet: &Sheet<'_>) -> bool {
    let code = if is_unwritten(consul) { &MISSING } else { &INVALID };
    is_fresh(consul)
        && fault(consul).is_some()
        && secret(consul).is_some_and(|(secret, _)| sheet.shows(code, &secret))
}

/// What to say of a repair that needs a management token, while the Secret has none and the user has given none.
pub fn blocks(consul: &Consul) -> Option<Remedy> {
    let (secret, _) =
        secret(consul).filter(|_| fault(consul).is_some() && consul.supplied_token.is_absent())?;
    let remedy =
        Remedy::manual(format!("pass a management token with --consul-token-file, or repair {secret} first"));
    Some(Remedy { follows: Some(secret), ..remedy })
}

fn fault(consul: &Consul) -> Option<&'static str> {
    Some(match consul.bootstrap.known().ok()? {
        None => "The bootstrap Secret does not exist.",
        Some(Standing::Empty) => "The bootstrap Secret holds no token.",
        Some(Standing::Unknown | Standing::NotBootstrapped) => {
            "Consul does not know the token in the bootstrap Secret."
        }
        Some(Standing::Weak) => "The token in the bootstrap Secret lacks acl:write.",
        Some(Standing::LacksAgentWrite) => "The token in the bootstrap Secret lacks agent:write.",
        Some(Standing::Manages) => return None,
    })
}

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(consul: &Consul, sheet: &mut Sheet<'_>) -> Result<(), Problem> {
    let Some((secret, key)) = secret(consul) else { return Ok(()) };
    let Some(fault) = fault(consul) else {
        match consul.bootstrap.known() {
            Ok(_) => sheet.pass(&secret),
            Err(problem) => sheet.unchecked(Some(secret), problem),
        }
        return Ok(());
    };
    let code = if is_unwritten(consul) { &MISSING } else { &INVALID };
    let severity =
        if is_unwritten(consul) { init_job::severity(consul) } else { crate::audit::Severity::Error };
    let remedy = init_job::holding_back(consul, remedy(consul, &secret, key));
    let provided = (consul.installation.token_role == TokenRole::Provided && !is_unwritten(consul))
        .then_some(
            "a provided token that was changed is accepted once a restarted server becomes the leader",
        );
    sheet.find(
        code.at(severity, secret, format!("{fault} {}", story(consul))).evidence(provided).repair(remedy),
    );
    Ok(())
}

/// How it came about, as far as reads can tell.
fn story(consul: &Consul) -> &'static str {
    let all_missing =
        consul.servers.iter().all(|server| verdict::of(consul, server).status == TokenStatus::Missing);
    match (is_unwritten(consul), is_bootstrapped(consul)) {
        (true, true) => "Consul is bootstrapped, so the token is lost.",
        (true, false) if consul.running_job().is_some() => {
            "The ACL init job is running, and has not written it yet."
        }
        (true, false) if is_fresh(consul) => "Consul has never been bootstrapped.",
        (true, false) if all_missing => {
            "No server has a token, so Consul was never bootstrapped, or the reply was lost."
        }
        (false, true) => "Consul is bootstrapped, so the right token is lost.",
        (false, false) if is_fresh(consul) => {
            "Consul has never been bootstrapped, so it is left over from an earlier install."
        }
        (false, false) if all_missing => {
            "No server has a token either, so it is probably left over from an earlier install."
        }
        (_, false) => "Whether Consul is bootstrapped cannot be told without writing.",
    }
}

fn remedy(consul: &Consul, secret: &ObjectRef, key: &str) -> Remedy {
    let is_up =
        consul.servers.iter().any(|server| server.probe.found().is_some() && server.obstacle().is_none());
    if !is_up {
        return Remedy::manual(
            "put the token back from a backup; a new one can be made only once the servers answer",
        );
    }
    let can_mint = |standing| matches!(standing, Some(&(Standing::Manages | Standing::LacksAgentWrite)));
    let may_reset = match &consul.supplied_token {
        Reading::Absent if consul.has_stray_token => {
            return Remedy::manual(
                "the token that you supplied is addressed elsewhere: correct its CONTEXT/NAMESPACE, or pass none to have Consul reset",
            );
        }
        Reading::Absent => !can_mint(consul.bootstrap.found()),
        supplied if can_mint(supplied.found()) => false,
        _ => {
            return Remedy::manual(
                "the token that you supplied cannot make tokens: pass one with acl:write, or none to have Consul reset",
            );
        }
    };
    let action = RestoreBootstrapToken {
        installation: consul.installation.clone(),
        secret: secret.clone(),
        key: key.to_owned(),
        may_reset,
        needs_reset: is_bootstrapped(consul),
    };
    let remedy = if may_reset {
        Remedy::safe("bootstrap Consul, after a reset if need be, store the new token, verify", action).opt_in(
            "A reset execs into the leader and makes one more management token. No data is lost, and old tokens stay \
             valid. If you have a token with acl:write, pass it with --consul-token-file instead.",
        )
    } else {
        Remedy::safe("mint a management token, store it, verify", action)
            .opt_in("Whoever may read this Secret can then manage Consul.")
    };
    match consul.installation.token_role {
        TokenRole::Provided => {
            remedy.opt_in("You provide this Secret to the chart, so update its source too.")
        }
        _ => remedy,
    }
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    /// With no token that Consul accepts, the servers can be judged only by their logs.
    fn with(bootstrap: Reading<Standing>, tokenless: bool) -> Consul {
        let mut consul = Consul { bootstrap, ..healthy() };
        for server in &mut consul.servers {
            (server.probe, server.agent) =
                (Reading::Found(Probe::UnknownToken), Reading::Unreadable(problem("no token")));
            if tokenless {
                log(server, 5, EventKind::Denied(Denial::Anonymous));
            }
        }
        consul
    }

    fn first(consul: &Consul) -> (String, String) {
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
        let job = Reading::Found(InitJob { state: JobState::Running, created: ago(200) });
        for (consul, line, story) in [
            (with(Reading::Absent, false), "error acl/bootstrap-token-missing opt-in", "is lost"),
            (
                with(Reading::Found(Standing::Empty), false),
                "error acl/bootstrap-token-missing opt-in",
                "is lost",
            ),
            (
                with(Reading::Found(Standing::Unknown), false),
                "error acl/bootstrap-token-invalid opt-in",
                "is lost",
            ),
            (
                with(Reading::Found(Standing::Unknown), true),
                "error acl/bootstrap-token-invalid opt-in",
                "left over",
            ),
            (
                with(Reading::Found(Standing::Weak), true),
                "error acl/bootstrap-token-invalid opt-in",
                "lacks acl:write",
            ),
            (
                Consul { job: job.clone(), ..with(Reading::Absent, true) },
                "info acl/bootstrap-token-missing opt-in",
                "not written it yet",
            ),
            (
                Consul { job, ..with(Reading::Absent, false) },
                "error acl/bootstrap-token-missing opt-in",
                "is lost",
            ),
        ] {
            let (found, message) = first(&consul);
            assert_eq!(found, line, "{story}");
            assert!(message.contains(story), "{message}");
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
        let mut consul = with(Reading::Found(Standing::NotBootstrapped), true);
        consul.servers[0].probe = Reading::Found(Probe::NotBootstrapped);
        assert_eq!(
            findings(&consul),
            ["error acl/bootstrap-token-invalid secret/consul-bootstrap-acl-token opt-in"]
        );
    }

    #[test]
    fn a_supplied_token_that_cannot_mint_never_leads_to_a_reset() {
        let consul =
            Consul { supplied_token: Reading::Found(Standing::Unknown), ..with(Reading::Absent, false) };
        assert_eq!(first(&consul).0, "error acl/bootstrap-token-missing manual");
        let misaddressed = Consul { has_stray_token: true, ..with(Reading::Absent, false) };
        assert_eq!(first(&misaddressed).0, "error acl/bootstrap-token-missing manual");
    }

    #[test]
    fn servers_that_need_no_token_do_not_show_a_bootstrap() {
        let mut consul = with(Reading::Found(Standing::Unknown), false);
        consul.servers.iter_mut().for_each(|server| server.tokenless = Reading::Found(Tokenless::WritesNode));
        assert!(first(&consul).1.contains("cannot be told"));
    }

    #[test]
    fn variants_with_no_bootstrap_secret_are_healthy() {
        let mut vault = Consul { bootstrap: Reading::Absent, ..healthy() };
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
}
