//! The checks against what a real Consul and the real controllers said, in each state of one peering.

use base64::Engine;
use jiff::Timestamp;
use serde::Deserialize;

use super::fixture::*;
use super::{collect, resource, token};
use crate::client::consul::{CaRoots, Peering};

macro_rules! recorded {
    ($path:literal) => {
        include_str!(concat!("../../../tests/recorded/", $path))
    };
}

/// Each side's `GET /v1/peerings`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Replies {
    read_at: Timestamp,
    east: Vec<Peering>,
    west: Vec<Peering>,
}

const HEALTHY: &str = recorded!("consul-1.17.0-dev/peerings-healthy.json");
const SYNCED: &str = recorded!("consul-k8s-1.2.9/dialer-synced.json");

fn pair(replies: &str, dialer_object: &str) -> Pair {
    let Replies { read_at, east, west } = serde_json::from_str(replies).unwrap();
    let text =
        base64::engine::general_purpose::STANDARD.encode(recorded!("consul-1.17.0-dev/peering-token.json"));
    let token = token::inspect(text.as_bytes()).unwrap();
    let sides = [
        (east, dialer_object, Role::Dialer),
        (west, recorded!("consul-k8s-1.2.9/acceptor-synced.json"), Role::Acceptor),
    ];
    let mut pair = healthy();
    for (facts, (peerings, object, role)) in pair.iter_mut().zip(sides) {
        facts.read_at = read_at;
        *records(facts) = peerings.iter().map(|peering| Record::new(peering, |time| time)).collect();
        let known = &mut found(&mut facts.resources)[0];
        let mut read = resource::summarise(serde_json::from_str(object).unwrap(), role);
        read.secret = known.secret.clone();
        secret(&mut read).token = Ok(token.clone());
        secret(&mut read).resource_version = read.status.secret_version.clone().unwrap_or_default();
        *known = read;
    }
    let roots: CaRoots = serde_json::from_str(recorded!("consul-1.17.0-dev/ca-roots.json")).unwrap();
    pair[1].meshes[0].identity = Reading::Found(collect::identity(&roots, "west", read_at));
    let dialed = &records(&mut pair[0])[0].peer_addresses[0];
    let host = crate::consul::host_of(dialed).unwrap().to_owned();
    pair[1].meshes[0].addresses = Reading::Found(vec![host]);
    pair
}

#[test]
fn a_healthy_pair_is_quiet_and_paired() {
    let pair = pair(HEALTHY, SYNCED);
    let report = report(&pair);
    assert_eq!((findings(&pair), &report.unchecked, report.notes.len()), (vec![], &vec![], 0));
}

#[test]
fn a_replayed_token_is_adopted() {
    let mut pair = pair(HEALTHY, recorded!("consul-k8s-1.2.9/dialer-token-spent.json"));
    touch(dialer(&mut pair));
    assert_eq!(findings(&pair), ["warning token-spent peeringdialer/to-west safe"]);
}

#[test]
fn an_acceptor_with_no_route_gets_no_new_token() {
    let replies = recorded!("consul-1.17.0-dev/peerings-unreachable.json");
    let pair = pair(replies, recorded!("consul-k8s-1.2.9/dialer-unreachable.json"));
    assert_eq!(findings(&pair)[0], "error never-connected peeringdialer/to-west manual");
    assert!(report(&pair).findings[0].repair.as_ref().unwrap().summary.contains("cannot reach"));
}

#[test]
fn a_stream_that_has_just_lost_its_server_gets_grace_only_if_that_keeps_its_address() {
    let mut pair = pair(recorded!("consul-1.17.0-dev/peerings-server-replaced.json"), SYNCED);
    assert_eq!(findings(&pair), ["info stream-down peeringdialer/to-west manual"]);
    pair[1].meshes[0].addresses = Reading::Found(vec!["10.244.2.99".into()]);
    assert_eq!(findings(&pair), ["error stream-down peeringdialer/to-west safe"]);
}

#[test]
fn a_version_that_a_newer_controller_stored_as_negative_holds_nothing_back() {
    let mut object: serde_json::Value = SYNCED.parse().unwrap();
    object["status"]["latestPeeringVersion"] = i64::MIN.into();
    let with_version = |version: &str| {
        let mut pair = pair(HEALTHY, &object.to_string());
        dialer(&mut pair).version = Some(version.into());
        findings(&pair)
    };
    assert_eq!(with_version("9223372036854775808"), ["error version-invalid peeringdialer/to-west opt-in"]);
    assert_eq!(with_version("1"), ["warning version-ahead peeringdialer/to-west safe"]);
}

#[test]
fn a_rotated_root_is_signed_by_the_old_one_for_a_week() {
    let roots: CaRoots = serde_json::from_str(recorded!("consul-1.17.0-dev/ca-roots-rotated.json")).unwrap();
    let signers = |time: &str| collect::identity(&roots, "west", time.parse().unwrap()).signed_by.len();
    assert_eq!([signers("2027-01-01T00:00:00Z"), signers("2027-01-09T00:00:00Z")], [1, 0]);
}
