use super::REPLICATION;
use crate::areas::acl::facts::{Acls, ReplicationToken};
use crate::areas::acl::needs::{COMPONENTS, LOGS};
use crate::areas::acl::repairs::{RenewFederationSecret, ResumeReplication, can_spare_a_server};
use crate::areas::shared::{DATACENTERS, FEDERATION};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity, Site};
use crate::client::clock::elapsed;
use crate::consul::timers::SETTLING;
use crate::model::text::span;
use crate::model::{Command, Kind, Problem};

pub const CHECK: Check<Acls> =
    Check::new(&[&BROKEN], &[Kind::StatefulSet], run).needs(&[LOGS, COMPONENTS]).observes(DATACENTERS);
pub const SECRET_CHECK: Check<Acls> =
    Check::new(&[&SECRET_STALE], &[Kind::StatefulSet, Kind::Secret], stale_secret).needs(&[COMPONENTS]);

const SECRET_STALE: Code = Code {
    name: "acl/federation-secret-stale",
    meaning: "The primary's federation Secret holds a replication token that Consul no longer takes, and its own Secret has one that \
              works. A secondary that is set up from it cannot copy the ACLs.",
    symptom: "",
    repair: "Safe: put the working token there.",
};

const BROKEN: Code = Code {
    name: "acl/replication-broken",
    meaning: "A secondary datacenter does not copy the primary's ACLs, so new and revoked tokens do not take effect here. \
              It is `info` for a minute after a start or an election.",
    symptom: "ACL replication error (will retry if still leader)",
    repair: "Opt-in, with the primary's context too, where the primary has a new token: carry it into this datacenter's Secret, and \
             restart the servers one at a time. Fewer than three are left to you. Otherwise manual.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    let Some(primary) = consul.primary() else { return Ok(()) };
    let Some(status) = consul.replication.known()? else { return Ok(()) };
    let set = consul.set();
    let has_failed = status.last_error > status.last_success;
    let is_refused = status.is_refused && has_failed;
    let evidence = if is_refused {
        format!("{primary} does not take its replication token")
    } else if !status.enabled {
        "replication is not enabled".to_owned()
    } else if has_failed {
        format!("its last attempt failed, {} ago", span(elapsed(status.last_error, consul.read_at)))
    } else if !status.running {
        "replication is not running".to_owned()
    } else {
        out.pass(&set);
        out.seen(format!("the ACLs of {primary} are copied"));
        return Ok(());
    };
    let finding = BROKEN
        .at(Severity::Error, set.clone(), format!("This datacenter does not copy the ACLs of {primary}."))
        .evidence([evidence]);
    let finding = if is_refused {
        with_dead_token(finding, consul, primary)
    } else {
        finding
            .repair(Remedy::manual(format!("get {primary} to answer; the leader's log says why it does not")))
            .effect_of(FEDERATION, &set)
    };
    out.find(
        finding
            .passing(consul.unsettled(SETTLING).only_if(!is_refused), "replication to start")
            .takes_away(REPLICATION, &set),
    );
    Ok(())
}

fn with_dead_token(finding: Finding, consul: &Acls, primary: &str) -> Finding {
    let (installation, seen) = (&consul.installation, consul.primary_seen.as_deref());
    let Some(own) = &consul.replication_token else {
        return finding.repair(Remedy::manual(format!(
            "give the servers a replication token that {primary} takes, and restart them"
        )));
    };
    let started = installation.servers.iter().filter_map(|server| server.pod.found()?.started).min();
    let resume = |from| ResumeReplication {
        secondary: installation.clone(),
        place: own.place.clone(),
        from,
        written: own.written,
    };
    let restarts = "It restarts this datacenter's servers, one at a time.";
    let (stage, remedy) = match seen {
        Some(seen) if seen.token.fingerprint != own.fingerprint || !seen.token.works => {
            let summary = format!("carry the token of context {} into {}", seen.context, own.place.secret);
            let cost = if can_spare_a_server(installation) {
                restarts
            } else {
                "You must then restart the servers. Until then, this datacenter does not know that token."
            };
            (1, Remedy::opt_in(summary, resume(Some(seen.clone())), cost))
        }
        Some(_) if started > own.written => (
            0,
            Remedy::manual(format!(
                "give that token the rights of the chart's replication policy in {primary}"
            )),
        ),
        None if started > own.written => (
            0,
            Remedy::manual(format!(
                "add the --context of {primary}; or put its replication token into {}, and restart the servers",
                own.place.secret
            )),
        ),
        _ if can_spare_a_server(installation) => (
            2,
            Remedy::opt_in(
                "restart the servers, so that they read the new token; verify",
                resume(None),
                restarts,
            ),
        ),
        _ => (
            2,
            Remedy::manual("restart the servers, so that they read the new token")
                .command(Command::kubectl(&["rollout", "restart"]).object(&installation.stateful_set())),
        ),
    };
    let counterpart = seen
        .map(|seen| Site { context: Some(seen.context.clone()), object: seen.token.place.secret.clone() });
    let remedy =
        counterpart.iter().fold(remedy, |remedy, site| remedy.needs(super::WORKING_TOKEN, site.clone()));
    let finding = counterpart.iter().fold(finding.repair(remedy), |finding, site| {
        finding.effect_of(&super::components::INVALID, site.clone())
    });
    Finding { stage, counterpart, ..finding }
}

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn stale_secret(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    if let Some(ReplicationToken { place, works: true, stale_copy: Some(copy), .. }) =
        consul.replication_token.as_deref()
    {
        let action = RenewFederationSecret {
            installation: consul.installation.clone(),
            from: place.clone(),
            to: copy.clone(),
        };
        let message =
            "Its replication token is dead, so a secondary that is set up from it cannot copy the ACLs.";
        let remedy = Remedy::safe(format!("put the token of {} there, verify", place.secret), action);
        out.find(SECRET_STALE.at(Severity::Warning, copy.secret.clone(), message).repair(remedy));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::AclArea;
    use crate::areas::acl::facts::{Facts, ReplicationToken, TokenPlace};
    use crate::areas::acl::fixture::*;
    use crate::audit::Selection;
    use crate::client::consul::Replication;
    use crate::consul::federation::Datacenter;
    use crate::model::Kind;
    use crate::testing::{cluster, found, judge_all, lines};

    /// With no bootstrap Secret and no server tokens, as is normal there.
    fn secondary(running: bool, error_ago: u64) -> Acls {
        let replication = Reading::Found(Replication {
            enabled: true,
            running,
            last_success: ago(200),
            last_error: ago(error_ago),
            is_refused: false,
        });
        let mut consul = Acls {
            replication,
            bootstrap: Reading::Absent,
            tokens: Reading::Skipped,
            policy: Reading::Skipped,
            ..healthy()
        };
        consul.servers.iter_mut().for_each(|server| agent(server).primary_datacenter = Some("west".into()));
        consul
    }

    #[test]
    fn an_error_that_a_success_has_followed_is_over() {
        assert_eq!((findings(&secondary(true, 900)), unchecked(&secondary(true, 900))), (vec![], vec![]));
        for broken in [secondary(true, 5), secondary(false, 900)] {
            assert_eq!(findings(&broken), ["error acl/replication-broken statefulset/consul-server manual"]);
        }
    }

    #[test]
    fn a_dead_token_is_carried_only_from_a_primary_of_its_federation_that_has_a_new_one() {
        let token = |name: &str, federation: &str, fingerprint: &str, works| ReplicationToken {
            datacenter: Datacenter { name: name.into(), federation: Some(federation.into()) },
            place: TokenPlace { secret: Kind::Secret.named("consul", "token"), key: "token".into() },
            fingerprint: fingerprint.into(),
            works,
            written: Some(ago(90_000)),
            stale_copy: None,
        };
        let with_primary = |theirs| {
            let mut own = Acls {
                replication_token: Some(Box::new(token("east", "a", "old", true))),
                ..secondary(true, 5)
            };
            found(&mut own.replication).is_refused = true;
            let sides = [
                ("secondary", own),
                ("primary", Acls { replication_token: Some(Box::new(theirs)), ..healthy() }),
            ];
            let of = |(name, consul)| {
                cluster(
                    &AclArea,
                    name,
                    Facts { installations: Reading::Found(vec![consul]), ..Facts::default() },
                )
            };
            lines(&judge_all(sides.into_iter().map(of).collect(), &Selection::default())).join(", ")
        };
        let broken = "error acl/replication-broken statefulset/consul-server";
        assert_eq!(with_primary(token("west", "a", "new", true)), format!("{broken} opt-in"));
        assert_eq!(with_primary(token("west", "b", "new", true)), format!("{broken} manual"));
        assert_eq!(with_primary(token("west", "a", "old", true)), format!("{broken} manual"));
    }

    #[test]
    fn a_dead_token_in_the_federation_secret_is_replaced() {
        let place = |name| TokenPlace { secret: Kind::Secret.named("consul", name), key: "token".into() };
        let with = |stale_copy| {
            let (datacenter, fingerprint, written) = Default::default();
            let token = ReplicationToken {
                datacenter,
                place: place("own"),
                fingerprint,
                works: true,
                written,
                stale_copy,
            };
            findings(&Acls { replication_token: Some(Box::new(token)), ..healthy() })
        };
        assert_eq!(with(None), [""; 0]);
        assert_eq!(
            with(Some(place("consul-federation"))),
            ["warning acl/federation-secret-stale secret/consul-federation safe"]
        );
    }
}
