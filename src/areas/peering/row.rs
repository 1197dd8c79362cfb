//! A peering's row in the report.

use super::controller::Next;
use super::facts::Role;
use super::pairing::Peering;
use crate::areas::peering::table::{PeerEnd, PeeringRow};
use crate::client::clock::elapsed;
use crate::model::Reading;

pub fn of(Peering { end, peer }: &Peering) -> PeeringRow {
    let (resource, record) = (end.resource.as_ref(), end.record.found());
    // An acceptor's controller does not follow its Secret's version.
    let dialer = resource.filter(|_| end.role == Role::Dialer);
    let last_heartbeat = record.and_then(|record| record.last_heartbeat);
    PeeringRow {
        context: end.context.clone(),
        namespace: end.subject.namespace.clone(),
        name: end.subject.name.clone(),
        subject: end.subject.clone(),
        role: end.role.name(),
        peer: peer.as_ref().map(|peer| peer.end.subject.name.clone()).or_else(|| record?.remote.clone()),
        paired_with: peer
            .as_ref()
            .map(|peer| PeerEnd { context: peer.end.context.clone(), subject: peer.end.subject.clone() }),
        state: match &end.record {
            Reading::Found(record) => record.state.to_string(),
            Reading::Absent => "MISSING".to_owned(),
            _ => "UNKNOWN".to_owned(),
        },
        id: end.id().cloned(),
        peer_id: record.and_then(|record| record.peer_id.clone()),
        secret_version: dialer.and_then(|dialer| Some(dialer.secret.found()?.resource_version.clone())),
        status_secret_version: dialer.and_then(|dialer| dialer.status.secret_version.clone()),
        peering_version: resource.and_then(|resource| resource.version.clone()),
        latest_peering_version: resource.and_then(|resource| resource.status.latest_version),
        last_heartbeat,
        heartbeat_age: last_heartbeat.map(|last| elapsed(last, end.now())),
        controller_next: end.next().map(Next::name),
    }
}
