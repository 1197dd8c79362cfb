//! Why a dialer is not connected: the faults that a new token cures, and those that it does not.

use std::fmt;
use std::net::IpAddr;

use crate::areas::peering::controller::Next;
use crate::areas::peering::facts::{Gateway, Role, State};
use crate::areas::peering::pairing::{End, Peer, Peering};
use crate::inventory::installation::host_of;
use crate::model::Problem;

/// A fault that a new token cures.
#[derive(Debug)]
pub enum Curable {
    UnknownId,
    StaleAddresses(Vec<String>),
    StaleCa,
    SpentToken,
}

impl fmt::Display for Curable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownId => f.write_str("it holds an ID that the acceptor's cluster no longer has"),
            Self::StaleAddresses(addresses) => {
                write!(f, "it dials {}, where the acceptor lists no server or gateway", addresses.join(", "))
            }
            Self::StaleCa => f.write_str("it does not trust the acceptor's active root"),
            Self::SpentToken => f.write_str("it must establish, and its token is spent or cancelled"),
        }
    }
}

pub fn curable(dialer: &End, acceptor: &Peer) -> Vec<Curable> {
    [
        (!acceptor.by_id).then_some(Curable::UnknownId),
        stale_addresses(dialer, &acceptor.end).map(Curable::StaleAddresses),
        (has_stale_ca(dialer, &acceptor.end) == Some(true)).then_some(Curable::StaleCa),
        lacks_live_token(dialer, &acceptor.end).then_some(Curable::SpentToken),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// What is known of a broken stream, from either end.
pub fn evidence(Peering { end, peer }: &Peering) -> Vec<String> {
    let ends = [Some(end), peer.as_ref().map(|peer| &peer.end)];
    let mut lines: Vec<String> = ends.into_iter().flatten().filter_map(gateway_outage).collect();
    if end.role == Role::Dialer {
        lines.extend(peer.iter().flat_map(|peer| curable(end, peer)).map(|fault| fault.to_string()));
        let external = end.token().map(|token| &token.external_addresses).filter(|all| !all.is_empty());
        lines.extend(external.map(|all| format!("its token has it dial {}", all.join(", "))));
        let error = end.resource.as_ref().and_then(|resource| resource.status.error.as_ref());
        lines.extend(
            error.filter(|_| is_unreachable(end)).map(|error| format!("the controller says: {error}")),
        );
    }
    lines
}

/// `None` if it cannot be told. Consul 1.13 peers under its agents' CA, which the API does not show.
pub fn has_stale_ca(dialer: &End, acceptor: &End) -> Option<bool> {
    let record = dialer.record.found().filter(|_| dialer.role == Role::Dialer)?;
    if !record.has_heartbeats {
        return Some(false);
    }
    Some(!record.peer_cas.contains(acceptor.mesh.as_ref()?.identity.found()?.root.as_ref()?))
}

/// The dialer's addresses, if the acceptor's catalog lists none of them.
pub fn unlisted_addresses<'a>(dialer: &'a End, acceptor: &End) -> Option<&'a [String]> {
    let addresses = &dialer.record.found()?.peer_addresses;
    let listed = acceptor.mesh.as_ref()?.addresses.found().filter(|listed| !listed.is_empty())?;
    let is_listed = |address: &String| listed.iter().any(|host| host_of(address) == Some(host));
    (!addresses.iter().any(is_listed)).then_some(addresses)
}

/// The dialer's addresses, if they are certainly stale. A DNS name may be a load balancer's. So may any address in
/// Consul 1.13, which stores external ones in the same field; later versions store them apart, and dial only those.
pub fn stale_addresses(dialer: &End, acceptor: &End) -> Option<Vec<String>> {
    let is_ip = |address: &String| host_of(address).is_some_and(|host| host.parse::<IpAddr>().is_ok());
    let dials_them = dialer.token().is_none_or(|token| token.external_addresses.is_empty());
    let addresses = unlisted_addresses(dialer, acceptor)?;
    (dials_them && dialer.record.found()?.has_heartbeats && addresses.iter().all(is_ip))
        .then(|| addresses.to_vec())
}

/// Whether the dialer must establish and its token is spent. An established stream reconnects with its own secret,
/// and needs no token.
fn lacks_live_token(dialer: &End, acceptor: &End) -> bool {
    let must_establish = dialer.record.is_absent()
        || dialer.record.found().is_some_and(|record| record.state == State::Pending);
    let was_dialed = acceptor.record.found().is_some_and(|record| record.remote.is_some());
    let is_refused =
        is_establishing(dialer) && dialer.resource.as_ref().is_some_and(|r| r.status.is_refused());
    is_refused || (must_establish && is_spent(dialer, acceptor).unwrap_or(was_dialed))
}

/// No API says whether a token is spent. It is if a newer one has replaced it, or if it was made before the last
/// establish.
pub fn is_spent(dialer: &End, acceptor: &End) -> Option<bool> {
    if dialer.token()? != acceptor.token()? {
        return Some(true);
    }
    let synced = |end: &End| end.resource.as_ref()?.status.last_synced;
    Some(synced(acceptor)? <= synced(dialer)?)
}

/// Whether the controller's attempts to establish get no answer from the acceptor.
pub fn is_unreachable(dialer: &End) -> bool {
    let has_failed = dialer.resource.as_ref().is_some_and(|resource| resource.status.is_unreachable);
    has_failed && is_establishing(dialer) && !dialer.is_healthy()
}

/// Whether the controller is trying to establish. If not, an error in the status is stale.
fn is_establishing(dialer: &End) -> bool {
    matches!(dialer.next(), Some(Next::Establish(_)))
}

/// Names the gateways of this end's Consul, if it peers through them and none is up.
pub fn gateway_outage(end: &End) -> Option<String> {
    let gateways = gateways(end).ok()??;
    let consul = format!("the {}'s Consul in context {}", end.role.name(), end.context);
    if gateways.is_empty() {
        return Some(format!("{consul} peers through mesh gateways, and no mesh gateway is registered"));
    }
    let names: Vec<String> =
        gateways.iter().map(|one| format!("{} (service {})", one.id, one.service)).collect();
    (!gateways.iter().any(|gateway| gateway.is_up))
        .then(|| format!("{consul} peers through mesh gateways, and each is down: {}", names.join(", ")))
}

/// `None` where its Consul does not peer through gateways.
pub fn gateways(end: &End) -> Result<Option<&Vec<Gateway>>, Problem> {
    let Some(mesh) = &end.mesh else { return Ok(None) };
    super::failure_of(&mesh.gateways).map(|()| mesh.gateways.found())
}
