//! frontend in east calls backend, at home and at its peer west.

use super::*;
use crate::areas::mesh::MeshArea;
use crate::areas::mesh::fixture::{part, verdict};
use crate::areas::mesh::network::{Instances, Network, Peer};
use crate::audit::{Report, Selection};
use crate::client::consul::{Export, Intention, Target, Via};
use crate::consul::federation::Datacenter;
use crate::consul::gateways::Gateway;
use crate::model::Reading;
use crate::testing::{cluster, found, judge_all};

const WEST: &str = "10.0.2.1";

fn intention(source: &str, peer: Option<&str>, destination: &str, allows: Option<bool>) -> Intention {
    Intention { source: source.into(), peer: peer.map(Into::into), destination: destination.into(), allows }
}

fn destination(place: Place) -> Destination {
    let instances = Reading::Found(Instances { total: 1, passing: 1, hosts: vec![WEST.into()] });
    Destination {
        target: Target { service: "backend".into(), place, via: Via::BothGateways, subset: None },
        instances,
        grace: Grace::NONE,
    }
}

fn healthy() -> [Network; 2] {
    let side = |name: &str, peer: &str, address, source_peer| Network {
        installation: crate::consul::fixture::healthy(1).installation,
        datacenter: Datacenter { name: name.into(), federation: Some(name.into()) },
        intentions: Some(vec![intention("frontend", source_peer, "backend", Some(true))]),
        exports: vec![Export { service: "backend".into(), peer: Some(peer.into()) }],
        peers: vec![Peer { name: peer.into(), id: "1".into(), is_connected: true }],
        gateways: vec![Gateway::at(address, address)],
        ..Network::default()
    };
    let upstream =
        |place| Upstream { name: name_in("backend", &place), routes: vec![vec![destination(place)]] };
    let workload = Kind::Deployment.named("shop", "frontend");
    let caller = Caller {
        workload,
        service: "frontend".into(),
        declared: vec![0, 1],
        inferred: vec![],
        is_transparent: false,
        grace: Grace::NONE,
    };
    let upstreams = vec![upstream(Place::Here), upstream(Place::Peer("west".into()))];
    [
        Network { callers: vec![caller], upstreams, ..side("east", "west", "10.0.1.1", None) },
        side("west", "east", WEST, Some("east")),
    ]
}

/// Of the first `contexts` clusters.
fn judged(contexts: usize, change: impl FnOnce(&mut Network, &mut Network)) -> Report {
    let [mut east, mut west] = healthy();
    change(&mut east, &mut west);
    let of =
        |(name, network)| cluster(&MeshArea, name, Facts { networks: part(network), ..Facts::default() });
    judge_all(
        [("east", east), ("west", west)].into_iter().take(contexts).map(of).collect(),
        &Selection::default(),
    )
}

fn instances(east: &mut Network, upstream: usize) -> &mut Instances {
    found(&mut east.upstreams[upstream].routes[0][0].instances)
}

#[track_caller]
fn assert_fails(report: &Report, text: &str) {
    let finding = report.findings.iter().find(|one| *one.code == UNREACHABLE).unwrap();
    assert_eq!(finding.severity, Severity::Error);
    assert!(json!(finding).to_string().replace("\\\"", "").contains(text), "{}", json!(finding));
}

#[test]
fn a_healthy_way_is_quiet_and_one_context_says_what_it_cannot_see() {
    let (both, alone) = (judged(2, |_, _| ()), judged(1, |_, _| ()));
    assert_eq!([verdict(&both), verdict(&alone)], ["upstreams working"; 2]);
    assert!(both.notes.is_empty() && alone.notes[0].message.contains("the peer west"));
}

#[test]
fn the_first_hop_that_fails_is_named() {
    assert_fails(&judged(2, |east, _| instances(east, 0).passing = 0), "none passes its checks");
    assert_fails(&judged(2, |east, _| east.intentions = Some(vec![])), "sources:[{");
    assert_fails(&judged(2, |east, _| east.peers.clear()), "Consul does not know the peer west");
    assert_fails(&judged(2, |east, _| east.gateways.clear()), "this cluster has no mesh gateway that is up");
    assert_fails(&judged(2, |_, west| west.exports.clear()), "kubectl --context=west create");
    assert_fails(&judged(2, |_, west| west.gateways.clear()), "the peer west has no mesh gateway that is up");
    assert_fails(
        &judged(2, |_, west| west.gateways = vec![Gateway::at(WEST, "10.0.2.3")]),
        "is at 10.0.2.3, and is dialled at 10.0.2.1",
    );
    assert_fails(
        &judged(2, |_, west| west.intentions = Some(vec![intention("*", None, "*", Some(true))])),
        "peer:east",
    );
    assert_fails(
        &judged(1, |east, _| *instances(east, 1) = Instances::default()),
        "no instance of it is imported",
    );
}

#[test]
fn a_stream_that_is_down_proves_nothing_either_way() {
    let down = |east: &mut Network, _: &mut Network| east.peers[0].is_connected = false;
    assert_eq!(
        [verdict(&judged(2, down)), verdict(&judged(1, down))],
        ["upstreams working", "upstreams unseen"]
    );
}

#[test]
fn a_failover_needs_only_one_of_its_targets() {
    let report = judged(2, |east, _| {
        instances(east, 0).passing = 0;
        east.upstreams[0].routes[0].push(destination(Place::Peer("west".into())));
    });
    assert_eq!(verdict(&report), "upstreams working");
}

#[test]
fn the_most_exact_intention_decides_and_a_written_deny_is_info() {
    let with = |rules: &[(&str, &str, Option<bool>)]| {
        let rules =
            rules.iter().map(|(source, destination, allows)| intention(source, None, destination, *allows));
        verdict(&judged(2, |east, _| east.intentions = Some(rules.collect())))
    };
    let denied = "info mesh/upstream-unreachable manual, upstreams working";
    assert_eq!(with(&[("frontend", "*", Some(true)), ("*", "backend", Some(false))]), denied);
    assert_eq!(with(&[("*", "backend", Some(false)), ("frontend", "backend", None)]), "upstreams working");
    assert_eq!(
        verdict(&judged(2, |east, _| (east.intentions, east.is_open) = (Some(vec![]), true))),
        "upstreams working"
    );
}

#[test]
fn a_moved_gateway_is_the_cause_and_has_a_restart() {
    let report = judged(2, |_, west| west.gateways = vec![Gateway::at(WEST, "10.0.2.3")]);
    let effect = report.findings.iter().find(|one| *one.code == UNREACHABLE).unwrap();
    let cause = report.root_cause_of(effect).unwrap();
    assert_eq!(
        format!("{} {} {}", cause.code.name, cause.context, cause.grade().unwrap()),
        "mesh/gateway-address-stale west opt-in"
    );
}

#[test]
fn a_transparent_proxy_is_taken_to_call_only_what_an_intention_names() {
    let with = |source: &str| {
        verdict(&judged(2, |east, west| {
            east.callers[0].inferred = std::mem::take(&mut east.callers[0].declared);
            (east.intentions, west.intentions) =
                (Some(vec![intention(source, None, "backend", Some(true))]), Some(vec![]));
            instances(east, 0).passing = 0;
        }))
    };
    assert_eq!(with("*"), "upstreams working");
    assert_eq!(with("frontend"), "error mesh/upstream-unreachable manual, upstreams failing");
}
