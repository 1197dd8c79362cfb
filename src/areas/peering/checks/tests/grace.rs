//! A grace period is for what may pass by itself: each ordinary restart, beside the fault that looks like it.

use crate::areas::peering::fixture::*;
use crate::consul::{PodSummary, ServerPod};

/// The stream broke half a minute ago.
fn blip(change: impl FnOnce(&mut Pair)) -> Pair {
    after(|pair| {
        for record in pair.iter_mut().flat_map(records) {
            (record.state, record.last_heartbeat) = (State::Failing, Some(ago(30)));
        }
        change(pair);
    })
}

/// The acceptor's servers, of which the first was replaced this long ago. Its new leader has seen no stream.
fn restart_acceptor(pair: &mut Pair, hosts: &[&str], age: u64) {
    let server = |(n, host): (usize, &&str)| {
        let created = Some(ago(if n == 0 { age } else { 9_000 }));
        let pod = PodSummary { ip: Some((*host).into()), created, started: created, ..PodSummary::default() };
        ServerPod { name: format!("consul-server-{n}"), pod: Reading::Found(pod) }
    };
    let mesh = &mut pair[1].meshes[0];
    mesh.installation.servers = hosts.iter().enumerate().map(server).collect();
    mesh.addresses = Reading::Found(hosts.iter().map(|host| (*host).into()).collect());
    let record = &mut records(&mut pair[1])[0];
    (record.state, record.last_heartbeat) = (State::Pending, None);
}

fn set_controller(facts: &mut Facts, controller: Controller) {
    facts.meshes[0].controller = Reading::Found(controller);
}

#[test]
fn a_dialer_whose_only_address_is_gone_is_an_error_at_once() {
    let same_address = blip(|pair| restart_acceptor(pair, &["10.0.0.1"], 20));
    assert_eq!(findings(&same_address), ["info stream-down dialer manual"]);
    assert_eq!(findings(&same_address[1..]), ["info stream-down acceptor manual"]);

    let moved = blip(|pair| restart_acceptor(pair, &["10.0.0.2"], 20));
    assert_eq!(findings(&moved), ["error stream-down dialer safe"]);
    assert_eq!(findings(&moved[1..]), ["error stream-down acceptor opt-in"]);
    assert_eq!(findings(&moved[..1]), ["info stream-down dialer manual"], "a dialer alone cannot tell");
}

#[test]
fn a_server_that_the_catalog_has_dropped_for_a_moment_keeps_its_address() {
    let mut pair = blip(|pair| restart_acceptor(pair, &["10.0.0.1", "10.0.0.2"], 20));
    pair[1].meshes[0].addresses = Reading::Found(vec!["10.0.0.2".into()]);
    assert_eq!(findings(&pair), ["info stream-down dialer manual"]);
}

#[test]
fn a_rolling_restart_gives_the_new_leader_two_minutes() {
    let alone = |age| findings(&blip(|pair| restart_acceptor(pair, &["10.0.0.2", "10.0.0.3"], age))[1..]);
    assert_eq!(alone(20), ["info stream-down acceptor manual"]);
    assert_eq!(alone(200), ["error stream-down acceptor opt-in"]);
}

#[test]
fn a_stale_ca_or_a_lost_id_gets_no_grace_and_a_gateway_that_is_away_does() {
    let stale = blip(|pair| records(&mut pair[0])[0].peer_cas = vec!["old".into()]);
    assert_eq!(findings(&stale), ["error stream-down dialer safe"]);

    let mut lost = blip(|pair| records(&mut pair[1]).clear());
    assert_eq!(findings(&lost)[0], "error stream-down dialer opt-in");
    found(&mut lost[1].resources).clear();
    assert_eq!(findings(&lost), ["error stream-down dialer manual"]);
    assert!(report(&lost).findings[0].repair.as_ref().unwrap().summary.contains("in context 1"));

    let away = blip(|pair| {
        pair[1].meshes[0].addresses = Reading::Found(vec!["10.0.0.2".into()]);
        pair[1].meshes[0].gateways = Reading::Found(Vec::new());
    });
    assert_eq!(findings(&away), ["info stream-down dialer manual"]);
}

#[test]
fn a_token_that_the_user_passes_need_not_wait() {
    let pair = blip(|pair| pair[0].offered = Some(token("new")));
    assert_eq!(findings(&pair[..1]), ["info stream-down dialer opt-in"]);
}

#[test]
fn a_token_for_another_team_is_kept_only_while_its_addresses_hold() {
    let mut pair = after(fail);
    acceptor(&mut pair).issued = Some(ago(60));
    assert_eq!(findings(&pair[1..]), ["error stream-down acceptor manual"]);
    restart_acceptor(&mut pair, &["10.0.0.2"], 20);
    assert_eq!(findings(&pair[1..]), ["error stream-down acceptor opt-in"]);

    records(&mut pair[1])[0].remote = None;
    assert_eq!(findings(&pair[1..])[0], "warning token-dead acceptor opt-in");
}

#[test]
fn a_rotation_waits_for_a_controller_that_restarts_with_its_server() {
    let mut pair = blip(|pair| restart_acceptor(pair, &["10.0.0.2"], 20));
    set_controller(&mut pair[1], Controller::Starting);
    assert_eq!(
        findings(&pair),
        ["error stream-down dialer manual", "info controller-absent acceptor manual"]
    );
    assert!(report(&pair).findings[0].repair.as_ref().unwrap().safe_hold().is_some());
}

#[test]
fn a_new_resource_waits_for_as_long_as_its_controller_is_on_its_way() {
    let new = |age, controller| {
        let mut pair = after(|pair| records(&mut pair[1]).clear());
        let resource = acceptor(&mut pair);
        (resource.created, resource.status, resource.secret) = (ago(age), Status::default(), Reading::Absent);
        set_controller(&mut pair[1], controller);
        findings(&pair[1..]).into_iter().find(|line| line.contains("missing-in-consul")).unwrap()
    };
    for (age, controller) in
        [(10, Controller::Ready), (100, Controller::Starting), (100, Controller::Electing)]
    {
        assert_eq!(new(age, controller), "info missing-in-consul acceptor manual");
    }
    for (age, controller) in [(100, Controller::Ready), (10, Controller::Down)] {
        assert_eq!(new(age, controller), "error missing-in-consul acceptor opt-in");
    }
}

#[test]
fn a_new_dialer_may_wait_for_its_token_but_not_with_a_bad_one() {
    let holding = |defect| {
        let mut pair = after(|pair| records(&mut pair[0]).clear());
        let resource = dialer(&mut pair);
        (resource.created, resource.status) = (ago(10), Status::default());
        secret(resource).token = Err(defect);
        findings(&pair[..1])
    };
    assert_eq!(holding(Defect::Empty), ["info secret-missing dialer manual"]);
    assert_eq!(holding(Defect::EncodedTwice), ["error token-malformed dialer manual"]);
}

#[test]
fn a_finalizer_gets_no_grace_while_its_controller_is_down() {
    let mut pair = after(|pair| dialer(pair).deleted = Some(ago(5)));
    set_controller(&mut pair[0], Controller::Down);
    assert!(findings(&pair).contains(&"warning deletion-stuck dialer opt-in".to_owned()));
}

#[test]
fn a_stream_that_reopens_after_an_outage_is_watched_before_it_is_called_silent() {
    let mut pair = after(|pair| records(&mut pair[0])[0].last_heartbeat = Some(ago(300)));
    pair[0].watched = std::time::Duration::ZERO;
    assert_eq!((findings(&pair), report(&pair).unchecked.len()), (vec![], 1));
}
