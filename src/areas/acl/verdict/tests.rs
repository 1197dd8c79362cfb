use crate::areas::acl::fixture::*;
use crate::areas::acl::verdict::TokenStatus;
use crate::areas::acl::verdict::TokenStatus::*;

const BLOCKED: EventKind = EventKind::Denied(Denial::Anonymous);

/// The first server's status, whether it is proven, and whether it is settled.
fn verdict(consul: &Acls) -> (TokenStatus, bool, bool) {
    let verdict = super::of(consul, &consul.servers[0]);
    (verdict.status, verdict.proven, verdict.settled)
}

fn after(change: impl FnOnce(&mut AclServer)) -> Acls {
    let mut consul = healthy();
    change(&mut consul.servers[0]);
    consul
}

/// A watch of the last `seconds`, in which the coordinate changed `moved` seconds ago.
fn watched(server: &mut AclServer, seconds: u64, moved: Option<u64>) {
    let sample = |at: u64| Sample {
        at: ago(at),
        fingerprint: Some(moved.is_some_and(|moved| at <= moved).to_string()),
    };
    let coordinates = (0..=seconds).rev().map(sample).collect();
    server.watch = Some(Watch { from: ago(seconds), to: ago(0), monitor: None, coordinates });
}

fn at_level(server: &mut AclServer, name: &str) {
    agent(server).log_level = Some(name.into());
    found(&mut server.log).level = Level::parse(name);
}

#[test]
fn a_first_look_decides_a_quiet_server_and_a_denied_one() {
    assert_eq!(verdict(&healthy()), (Working, false, true));
    assert_eq!(verdict(&after(|server| log(server, 12, BLOCKED))), (Missing, true, true));
}

#[test]
fn a_new_leader_that_refuses_a_token_proves_nothing() {
    let denied = |denial: Denial, elected| {
        verdict(&after(|server| {
            log(server, 20, EventKind::Denied(denial));
            log(server, elected, EventKind::LeaderElected);
        }))
    };
    for elected in [18, 20, 25] {
        assert_eq!(denied(Denial::UnknownToken, elected), (Unknown, false, false));
        assert_eq!(denied(Denial::Insufficient { accessor: "a".into() }, elected), (Unknown, false, false));
        assert_eq!(denied(Denial::Anonymous, elected), (Missing, true, true));
    }
    assert_eq!(denied(Denial::UnknownToken, 40), (Invalid, true, true));
}

#[test]
fn a_denial_from_before_a_token_change_does_not_count() {
    let repaired = |seconds| {
        after(|server| {
            log(server, seconds + 3, BLOCKED);
            log(server, seconds, EventKind::TokenChanged);
        })
    };
    assert_eq!(verdict(&repaired(5)), (Unknown, false, false), "the new token is untried");
    assert_eq!(verdict(&repaired(40)), (Working, false, true));
}

#[test]
fn a_request_that_waited_for_the_election_may_have_had_the_old_token() {
    let denied = |elected, changed| {
        verdict(&after(|server| {
            log(server, elected, EventKind::LeaderElected);
            log(server, changed, EventKind::TokenChanged);
            log(server, 10, BLOCKED);
        }))
    };
    assert_eq!(denied(14, 13), (Unknown, false, false));
    assert_eq!(denied(40, 13), (Missing, true, true), "no request was held");
    assert_eq!(denied(14, 30), (Missing, true, true), "it was made after the change");
}

#[test]
fn a_denial_after_a_token_change_counts() {
    let consul = after(|server| {
        log(server, 20, EventKind::TokenChanged);
        log(server, 4, EventKind::Denied(Denial::UnknownToken));
    });
    assert_eq!(verdict(&consul), (Invalid, true, true));
}

#[test]
fn a_denial_that_was_not_repeated_is_over() {
    assert_eq!(verdict(&after(|server| log(server, 50, BLOCKED))), (Working, false, true));
}

#[test]
fn a_log_that_hides_token_changes_waits_for_the_next_denial() {
    let mut consul = after(|server| {
        at_level(server, "WARN");
        log(server, 12, BLOCKED);
    });
    assert_eq!(verdict(&consul), (Missing, true, false));
    watched(&mut consul.servers[0], 14, None);
    assert_eq!(verdict(&consul), (Missing, true, true));
}

#[test]
fn a_quiet_log_counts_only_if_it_would_have_shown_a_denial() {
    assert_eq!(verdict(&after(|server| at_level(server, "ERR"))), (Unknown, false, false));
    assert_eq!(verdict(&after(|server| found(&mut server.log).level = None)).0, Unknown, "logs elsewhere");
    assert_eq!(verdict(&after(|server| found(&mut server.log).from = ago(10))), (Unknown, false, false));
    assert_eq!(verdict(&after(|server| agent(server).coordinates_disabled = true)), (Unknown, false, true));
    assert_eq!(verdict(&after(|server| cut_off(server, "frozen"))), (Unknown, false, true));
    assert_eq!(
        verdict(&after(|server| log(server, 9, EventKind::UpdateFailed(crate::testing::logged("EOF"))))).0,
        Unknown
    );

    let mut reloaded = healthy();
    reloaded.installation.settings.log_level = Some("err".into());
    assert_eq!(verdict(&reloaded).0, Unknown);
}

#[test]
fn a_large_cluster_needs_a_longer_silence() {
    assert_eq!(verdict(&after(|server| agent(server).members = 5_000)), (Unknown, false, false));
}

#[test]
fn a_moving_coordinate_is_proof() {
    let consul = after(|server| {
        server.log = Reading::Unreadable(problem("forbidden"));
        watched(server, 20, Some(3));
    });
    assert_eq!(verdict(&consul), (Working, true, true));
}

#[test]
fn an_update_that_was_queued_before_the_watch_is_no_proof() {
    let consul = after(|server| {
        at_level(server, "ERR");
        watched(server, 20, Some(17));
    });
    assert_eq!(verdict(&consul), (Unknown, false, false));
}

#[test]
fn a_later_denial_beats_a_moved_coordinate() {
    let consul = after(|server| {
        watched(server, 40, Some(25));
        log(server, 2, BLOCKED);
    });
    assert_eq!(verdict(&consul).0, Missing);
}

#[test]
fn a_frozen_coordinate_is_failing_unless_the_log_clears_the_token() {
    let mut consul = after(|server| watched(server, 45, None));
    assert_eq!(verdict(&consul), (Working, false, true));
    consul.needs_proof = true;
    assert_eq!(verdict(&consul), (Unknown, false, true));
    at_level(&mut consul.servers[0], "ERR");
    assert_eq!(verdict(&consul), (Failing, true, true));
}

#[test]
fn the_live_log_stands_in_for_a_silent_one() {
    let mut consul = after(|server| {
        at_level(server, "ERR");
        watched(server, 20, None);
    });
    let events = vec![Event { at: ago(1), kind: BLOCKED }];
    consul.servers[0].watch.as_mut().unwrap().monitor =
        Some(Log { from: ago(20), to: ago(0), level: None, events });
    assert_eq!(verdict(&consul), (Missing, true, true));
}

#[test]
fn a_token_that_has_just_left_the_list_calls_for_a_watch_and_not_a_finding() {
    let mut consul = healthy();
    found(&mut consul.tokens).remove(0);
    assert_eq!(verdict(&consul), (Unknown, false, false));
    watched(&mut consul.servers[0], 36, None);
    assert_eq!(verdict(&consul), (Working, false, true));
}

#[test]
fn a_token_for_an_old_address_is_anyone_only_where_tokens_go_by_address() {
    let mut consul = healthy();
    found(&mut consul.tokens)[0].made_for = Some("10.9.9.9".into());
    assert_eq!(verdict(&consul), (Unknown, false, false));
    for n in 1..3 {
        found(&mut consul.tokens)[n].made_for = Some(format!("10.0.0.{n}"));
    }
    assert_eq!(verdict(&consul), (Working, false, true));
}

#[test]
fn the_catalog_accuses_only_as_a_last_resort_and_never_clears() {
    let unsynced = |server: &mut AclServer| found(&mut server.catalog).ever_synced = false;
    let no_log = |server: &mut AclServer| server.log = Reading::Unreadable(problem("forbidden"));
    assert_eq!(verdict(&after(no_log)).0, Unknown);
    assert_eq!(verdict(&after(unsynced)), (Unknown, false, false));
    let both = after(|server| {
        no_log(server);
        unsynced(server);
    });
    assert_eq!(verdict(&both), (Missing, false, false));
}

#[test]
fn a_server_that_is_down_or_in_legacy_mode_has_no_verdict() {
    let mut down = after(|server| log(server, 3, BLOCKED));
    let mut legacy = down.clone();
    pod(&mut down, 0).trouble = "CrashLoopBackOff".parse().ok();
    legacy.servers[0].probe = Reading::Found(Probe::LegacyMode);
    assert_eq!(verdict(&down), (Unknown, false, true));
    assert_eq!(verdict(&legacy), (Unknown, false, true));
}
