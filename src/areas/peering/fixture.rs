//! A healthy pair of clusters for the unit tests, and small ways to break it.

use std::time::Duration;

use crate::audit::{Report, Selection};
use crate::consul::Installation;

pub use super::facts::*;
pub use super::token::{Defect, TokenFacts};
pub use crate::model::Reading;
pub use crate::testing::{NONE, ago, found, problem};

/// The dialer's cluster, `east`, and the acceptor's, `west`.
pub type Pair = [Facts; 2];

pub fn token(fingerprint: &str) -> TokenFacts {
    TokenFacts {
        peer_id: "id-west".into(),
        server_name: "server.west".into(),
        fingerprint: fingerprint.into(),
        addresses: vec!["10.0.0.1:8502".into()],
        external_addresses: Vec::new(),
    }
}

fn cluster(name: &str, peer: &str, role: Role) -> Facts {
    let spec = Some(SecretRef { name: "token".into(), key: "data".into(), backend: "kubernetes".into() });
    let secret = TokenSecret {
        resource_version: "1".into(),
        is_labelled: true,
        is_frozen: false,
        token: Ok(token("a")),
        sync_tool: None,
        rotated_from: None,
    };
    let is_dialer = role == Role::Dialer;
    let resource = Resource {
        object: role.kind().named("consul", peer),
        created: ago(9_000),
        deleted: None,
        has_finalizer: true,
        status: Status {
            secret: spec.clone(),
            secret_version: is_dialer.then(|| "1".into()),
            last_synced: Some(ago(8_000)),
            ..Status::default()
        },
        spec,
        version: None,
        secret: Reading::Found(secret),
        issued: None,
    };
    let record = Record {
        id: format!("id-{name}"),
        name: peer.into(),
        state: State::Active,
        peer_id: is_dialer.then(|| format!("id-{peer}")),
        peer_server_name: format!("server.{peer}"),
        peer_addresses: is_dialer.then(|| "10.0.0.1:8502".into()).into_iter().collect(),
        peer_cas: vec![format!("root-{peer}")],
        has_heartbeats: true,
        last_heartbeat: Some(ago(5)),
        remote: Some(peer.into()),
        ..Record::default()
    };
    let mesh = Mesh {
        installation: Installation {
            namespace: "consul".into(),
            name: "consul-server".into(),
            ..Installation::default()
        },
        records: Reading::Found(vec![record]),
        identity: Reading::Found(Identity {
            signed_by: Vec::new(),
            server_name: format!("server.{name}"),
            root: Some(format!("root-{name}")),
        }),
        addresses: Reading::Found(vec!["10.0.0.1".into()]),
        gateways: Reading::Absent,
        controller: Reading::Found(Controller::Ready),
        ..Mesh::default()
    };
    Facts {
        read_at: ago(0),
        resources: Reading::Found(vec![resource]),
        meshes: vec![mesh],
        watched: Duration::from_secs(20),
        ..Facts::default()
    }
}

pub fn healthy() -> Pair {
    [cluster("east", "west", Role::Dialer), cluster("west", "east", Role::Acceptor)]
}

pub fn dialer(pair: &mut Pair) -> &mut Resource {
    &mut found(&mut pair[0].resources)[0]
}

pub fn acceptor(pair: &mut Pair) -> &mut Resource {
    &mut found(&mut pair[1].resources)[0]
}

pub fn records(facts: &mut Facts) -> &mut Vec<Record> {
    found(&mut facts.meshes[0].records)
}

pub fn secret(resource: &mut Resource) -> &mut TokenSecret {
    found(&mut resource.secret)
}

/// An innocent edit of the resource's Secret.
pub fn touch(resource: &mut Resource) {
    secret(resource).resource_version = "2".into();
}

pub fn refuse(resource: &mut Resource) {
    resource.status.error = Some(
        "Unexpected response code: 403 (a new peering token must be generated: invalid peering establishment secret)".into());
}

/// The stream broke ten minutes ago.
pub fn fail(pair: &mut Pair) {
    for record in pair.iter_mut().flat_map(records) {
        (record.state, record.last_heartbeat) = (State::Failing, Some(ago(600)));
    }
}

pub fn after(change: impl FnOnce(&mut Pair)) -> Pair {
    let mut pair = healthy();
    change(&mut pair);
    pair
}

pub fn report(clusters: &[Facts]) -> Report {
    report_for(clusters, &Selection::default())
}

pub fn report_only(clusters: &[Facts], code: &str) -> Report {
    report_for(clusters, &Selection { only: vec![code.parse().unwrap()], ..Selection::default() })
}

fn report_for(clusters: &[Facts], selection: &Selection) -> Report {
    let snapshot = |(n, facts): (usize, &Facts)| {
        crate::testing::cluster(&super::PeeringArea, &n.to_string(), facts.clone())
    };
    crate::testing::judge_all(clusters.iter().enumerate().map(snapshot).collect(), selection)
}

/// Each finding as `severity code role grade`, without the area.
pub fn findings(clusters: &[Facts]) -> Vec<String> {
    let short = |line: String| {
        line.replace("peering/", "")
            .replace("peeringdialer/west", "dialer")
            .replace("peeringacceptor/east", "acceptor")
    };
    crate::testing::lines(&report(clusters)).into_iter().map(short).collect()
}
