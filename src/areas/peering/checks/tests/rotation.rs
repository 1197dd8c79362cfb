//! When a rotation is safe, when it needs consent, and when it cannot help.

use crate::areas::peering::fixture::*;
use crate::audit::Remedy;
use crate::consul::gateways::Gateway;

const BALANCER: &str = "lb.example:443";

fn remedy(clusters: &[Facts]) -> Remedy {
    report(clusters).findings.remove(0).repair.unwrap()
}

fn has_cost(clusters: &[Facts], words: &str) -> bool {
    remedy(clusters).costs.iter().any(|cost| cost.contains(words))
}

fn move_servers(pair: &mut Pair) {
    pair[1].meshes[0].addresses = Reading::Found(vec!["10.9.9.9".into()]);
}

/// Down, for a cause that a token cures.
fn with_stale_ca() -> Pair {
    let mut pair = after(fail);
    records(&mut pair[0])[0].peer_cas = vec!["old".into()];
    pair
}

fn behind_balancer(resource: &mut Resource) {
    secret(resource).token = Ok(TokenFacts { external_addresses: vec![BALANCER.into()], ..token("a") });
}

fn gateways(facts: &mut Facts, up: &[bool]) {
    let gateway = |(n, is_up): (usize, &bool)| Gateway {
        service: "edge".into(),
        id: format!("edge-{n}"),
        is_up: *is_up,
        ..Gateway::default()
    };
    facts.meshes[0].gateways = Reading::Found(up.iter().enumerate().map(gateway).collect());
}

/// The dialer's first establish gets no answer.
fn unreachable() -> Pair {
    after(|pair| {
        for record in pair.iter_mut().flat_map(records) {
            (record.state, record.last_heartbeat, record.remote) = (State::Pending, None, None);
        }
        dialer(pair).status =
            Status { error: Some("connection refused".into()), is_unreachable: true, ..Status::default() };
    })
}

#[test]
fn it_is_safe_only_for_a_cause_that_a_token_cures() {
    let mut pair = after(fail);
    assert_eq!(findings(&pair), ["error stream-down dialer opt-in"]);
    assert!(has_cost(&pair, "Nothing shows"));
    secret(acceptor(&mut pair)).token = Ok(token("newer"));
    assert_eq!(
        findings(&pair),
        ["error stream-down dialer opt-in"],
        "a stream does not reconnect with its token"
    );

    move_servers(&mut pair);
    assert_eq!(findings(&pair), ["error stream-down dialer safe"]);
    assert_eq!(findings(&with_stale_ca()), ["error stream-down dialer safe"]);
}

#[test]
fn a_token_whose_addresses_do_not_answer_is_replaced_only_by_one_with_others() {
    let mut pair = unreachable();
    assert_eq!(findings(&pair), ["error never-connected dialer manual"]);
    assert!(remedy(&pair).summary.contains("cannot reach 10.0.0.1:8502"));
    assert!(remedy(&pair[..1]).summary.contains("cannot reach"));

    for facts in &mut pair {
        facts.external_addresses = Some(vec![BALANCER.into()]);
    }
    assert_eq!(findings(&pair), ["error never-connected dialer opt-in"]);
    assert!(has_cost(&pair, BALANCER));

    let mut moved = unreachable();
    move_servers(&mut moved);
    assert_eq!(findings(&moved), ["error never-connected dialer safe"]);
    behind_balancer(dialer(&mut moved));
    assert!(remedy(&moved).summary.contains(&format!("cannot reach {BALANCER}")));
}

#[test]
fn an_old_failure_to_reach_the_acceptor_blocks_nothing() {
    let mut pair = with_stale_ca();
    dialer(&mut pair).status.is_unreachable = true;
    assert_eq!(findings(&pair), ["error stream-down dialer safe"]);
}

#[test]
fn the_acceptor_gateways_are_named_when_none_is_up() {
    let with = |up: &[bool]| {
        let mut pair = with_stale_ca();
        gateways(&mut pair[1], up);
        pair
    };
    assert_eq!(findings(&with(&[false, true])), ["error stream-down dialer safe"]);
    for (pair, name) in
        [(with(&[false]), "edge-0 (service edge)"), (with(&[]), "no mesh gateway is registered")]
    {
        assert_eq!(findings(&pair), ["error stream-down dialer manual"]);
        assert_eq!(findings(&pair[1..]), ["error stream-down acceptor manual"]);
        assert!(report(&pair).findings[0].evidence[0].contains(name) && remedy(&pair).summary.contains(name));
    }
    assert_eq!(findings(&after(|pair| gateways(&mut pair[1], &[true]))), NONE);
}

#[test]
fn gateways_that_are_the_dialer_own_or_unreadable_need_consent() {
    let mut pair = with_stale_ca();
    gateways(&mut pair[0], &[false]);
    assert!(findings(&pair) == ["error stream-down dialer opt-in"] && has_cost(&pair, "edge-0"));

    let mut pair = with_stale_ca();
    pair[1].meshes[0].gateways = Reading::Unreadable(problem("denied"));
    assert!(findings(&pair) == ["error stream-down dialer opt-in"] && has_cost(&pair, "denied"));
}

#[test]
fn the_last_token_external_addresses_are_kept() {
    let mut pair = with_stale_ca();
    behind_balancer(dialer(&mut pair));
    assert_eq!(findings(&pair), ["error stream-down dialer safe"]);
    assert!(remedy(&pair).summary.contains(BALANCER));

    pair[1].external_addresses = Some(Vec::new());
    assert!(
        findings(&pair) == ["error stream-down dialer opt-in"] && has_cost(&pair, "stops dialing lb.example")
    );

    secret(dialer(&mut pair)).sync_tool = Some("Flux".into());
    assert!(remedy(&pair).summary.contains(BALANCER) && !remedy(&pair).summary.contains("annotation"));
}

#[test]
fn the_servers_addresses_are_no_cause_for_a_dialer_that_does_not_dial_them() {
    let mut pair = after(fail);
    move_servers(&mut pair);
    behind_balancer(dialer(&mut pair));
    assert_eq!(findings(&pair), ["error stream-down dialer opt-in"]);
}

#[test]
fn addresses_that_may_be_external_are_not_dropped_unasked() {
    let mut by_api = with_stale_ca();
    for facts in &mut by_api {
        found(&mut facts.resources).clear();
    }
    assert_eq!(findings(&by_api)[0], "error stream-down west opt-in");
    assert!(has_cost(&by_api, "--peering-external-address"));

    let mut consul_1_13 = after(|pair| {
        fail(pair);
        move_servers(pair);
        touch(dialer(pair));
        refuse(dialer(pair));
    });
    assert_eq!(findings(&consul_1_13), ["error token-spent dialer safe"]);
    records(&mut consul_1_13[0])[0].has_heartbeats = false;
    assert!(
        findings(&consul_1_13) == ["error token-spent dialer opt-in"]
            && has_cost(&consul_1_13, "10.0.0.1:8502")
    );
}

#[test]
fn another_team_token_says_which_addresses_it_lacks() {
    let mut pair = after(fail);
    behind_balancer(dialer(&mut pair));
    pair[0].offered = Some(token("new"));
    assert!(has_cost(&pair[..1], "lacks lb.example:443"));
}

#[test]
fn the_command_that_issues_a_token_names_its_cluster_and_its_peer() {
    let mut pair = after(fail);
    found(&mut pair[1].resources).clear();
    let command = remedy(&pair[1..]).commands[0].to_string();
    assert!(
        command.starts_with("kubectl --context") && command.contains("generate-token -name east"),
        "{command}"
    );
}

#[test]
fn only_what_never_ran_for_real_carries_a_warning() {
    let mut pair = with_stale_ca();
    assert_eq!(remedy(&pair).costs, NONE);
    gateways(&mut pair[1], &[true]);
    assert_eq!(remedy(&pair).costs, NONE);
    records(&mut pair[1])[0].has_heartbeats = false;
    assert!(has_cost(&pair, "Consul 1.13"));
}

#[test]
fn a_root_that_the_trusted_one_has_cross_signed_is_not_stale() {
    let mut pair = with_stale_ca();
    crate::testing::found(&mut pair[1].meshes[0].identity).signed_by = vec!["old".into()];
    assert_eq!(findings(&pair), ["error stream-down dialer opt-in"]);
}

#[test]
fn a_live_stream_to_a_gateway_that_has_moved_gets_a_new_token() {
    let mut pair = after(move_servers);
    assert_eq!(findings(&pair), NONE);
    gateways(&mut pair[1], &[true]);
    assert_eq!(findings(&pair), ["warning address-stale dialer safe"]);
}

#[test]
fn several_host_names_are_a_fault_only_where_consul_cannot_dial_them() {
    let mut pair = after(|pair| records(&mut pair[0])[0].peer_addresses = vec!["lb.example:443".into(); 2]);
    assert_eq!(findings(&pair), NONE);
    pair[0].meshes[0].fails_on_host_names = true;
    assert_eq!(findings(&pair), ["warning gateway-cannot-restart dialer manual"]);
}

#[test]
fn a_dialer_that_goes_round_the_gateways_needs_the_mesh_entry_and_then_a_token() {
    let mut pair = after(fail);
    pair[1].meshes[0].installation.servers = crate::consul::fixture::healthy(1).installation.servers.clone();
    let address = crate::consul::fixture::address(0);
    pair[1].meshes[0].addresses = Reading::Found(vec![crate::consul::host_of(&address).unwrap().to_owned()]);
    records(&mut pair[0])[0].peer_addresses = vec![address];
    pair[1].meshes[0].has_unused_gateways = true;
    assert!(remedy(&pair).summary.contains("peerThroughMeshGateways"), "{:?}", findings(&pair));
    pair[1].meshes[0].has_unused_gateways = false;
    gateways(&mut pair[1], &[true]);
    assert_eq!(findings(&pair), ["error stream-down dialer safe"]);
}
