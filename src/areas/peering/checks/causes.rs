//! Why a dialer is not connected: the faults that a new token cures, and those that it does not.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use crate::areas::peering::controller::Next;
use crate::areas::peering::facts::{Role, State};
use crate::areas::peering::pairing::{End, Peer, Peering};
use crate::client::clock::elapsed;
use crate::consul::gateways::{Gateway, is_name};
use crate::consul::host_of;
use crate::model::Problem;

/// A fault that a new token cures.
#[derive(Debug)]
pub enum Curable {
    UnknownId,
    StaleAddresses(Vec<String>),
    /// It was told the servers' own addresses, and the acceptor peers through gateways now.
    BypassesGateways(Vec<String>),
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
            Self::BypassesGateways(addresses) => {
                write!(
                    f,
                    "it dials the acceptor's servers at {}, and a new token would name its mesh gateways",
                    addresses.join(", ")
                )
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
        server_addresses(dialer, &acceptor.end)
            .filter(|_| matches!(gateways(&acceptor.end), Ok(Some(_))))
            .map(Curable::BypassesGateways),
        (has_stale_ca(dialer, &acceptor.end) == Some(true)).then_some(Curable::StaleCa),
        lacks_live_token(dialer, &acceptor.end).then_some(Curable::SpentToken),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// The dialer's addresses, if each is that of one of the acceptor's servers.
fn server_addresses(dialer: &End, acceptor: &End) -> Option<Vec<String>> {
    let (addresses, mesh) = (&dialer.record.found()?.peer_addresses, acceptor.mesh.as_ref()?);
    let is_gateway = |host: &str| mesh.gateways.items().any(|gateway| gateway.address == host);
    let is_server = |address: &String| {
        mesh.installation.server_at(address).is_some() && !host_of(address).is_some_and(is_gateway)
    };
    (!addresses.is_empty() && addresses.iter().all(is_server) && are_own_addresses(dialer, addresses))
        .then(|| addresses.clone())
}

/// Evidence that the acceptor has gateways, and tells its dialer to go round them.
pub fn unused_gateways(dialer: &End, acceptor: &End) -> Option<String> {
    let addresses = server_addresses(dialer, acceptor)
        .filter(|_| acceptor.mesh.as_ref().is_some_and(|mesh| mesh.has_unused_gateways))?;
    Some(format!(
        "the acceptor has mesh gateways, but no config entry mesh that peers through them, so it is dialled at its servers' own {}",
        addresses.join(", ")
    ))
}

/// What is known of a broken stream, from either end.
pub fn evidence(peering: &Peering) -> Vec<String> {
    let Peering { end, peer, acceptor_missing_in } = peering;
    let mut lines: Vec<String> = peering.ends().filter_map(gateway_outage).collect();
    let moved = lost_lone_server(end).filter(|_| peer.is_none());
    lines.extend(
        moved.map(|old| format!("its token names {}, and its only server has moved", old.join(", "))),
    );
    if end.role == Role::Dialer {
        lines.extend(acceptor_missing_in.iter().map(|_| Curable::UnknownId.to_string()));
        lines.extend(peer.iter().flat_map(|peer| curable(end, peer)).map(|fault| fault.to_string()));
        lines.extend(peer.iter().filter_map(|peer| unused_gateways(end, &peer.end)));
        let external = end.token().map(|token| &token.external_addresses).filter(|all| !all.is_empty());
        lines.extend(external.map(|all| format!("its token has it dial {}", all.join(", "))));
        let error = end.resource.as_ref().and_then(|resource| resource.status.evidence());
        lines.extend(error.filter(|_| is_unreachable(end)));
    }
    lines
}

/// Evidence that a dialer's record and its token name different addresses. The stream tells a dialer of new ones, and
/// a failed establish overwrites them with its token's.
pub fn address_difference(dialer: &End) -> Option<String> {
    if dialer.role != Role::Dialer {
        return None;
    }
    let (recorded, issued) = (&dialer.record.found()?.peer_addresses, &dialer.token()?.addresses);
    let differ = BTreeSet::from_iter(recorded) != BTreeSet::from_iter(issued)
        && !recorded.is_empty()
        && !issued.is_empty();
    differ.then(|| {
        format!(
            "its record has the addresses {}, and the token in its Secret names {}",
            recorded.join(", "),
            issued.join(", ")
        )
    })
}

/// Whether the dialer trusts neither the acceptor's active root nor one that has signed it. `None` if that cannot be
/// told. Consul 1.13 peers under its agents' CA, which the API does not show.
pub fn has_stale_ca(dialer: &End, acceptor: &End) -> Option<bool> {
    let record = dialer.record.found().filter(|_| dialer.role == Role::Dialer)?;
    if !record.has_heartbeats {
        return Some(false);
    }
    let identity = acceptor.mesh.as_ref()?.identity.found()?;
    Some(
        ![identity.root.as_ref()?]
            .into_iter()
            .chain(&identity.signed_by)
            .any(|root| record.peer_cas.contains(root)),
    )
}

/// The dialer's addresses, if the acceptor's catalog lists none of them.
pub fn unlisted_addresses<'a>(dialer: &'a End, acceptor: &End) -> Option<&'a [String]> {
    let addresses = &dialer.record.found()?.peer_addresses;
    acceptor.mesh.as_ref()?.lists_none_of(addresses).then_some(addresses)
}

/// The dialer's addresses, if they are certainly stale.
pub fn stale_addresses(dialer: &End, acceptor: &End) -> Option<Vec<String>> {
    let addresses = unlisted_addresses(dialer, acceptor)?;
    are_own_addresses(dialer, addresses).then(|| addresses.to_vec())
}

/// The addresses in an acceptor's own token, if they are certainly stale.
pub fn stale_token_addresses(acceptor: &End) -> Option<&[String]> {
    let addresses = &acceptor.token().filter(|token| Some(&token.peer_id) == acceptor.id())?.addresses;
    let is_unlisted = acceptor.mesh.as_ref()?.lists_none_of(addresses) && gateway_outage(acceptor).is_none();
    (is_unlisted && are_own_addresses(acceptor, addresses)).then_some(addresses)
}

/// Whether these addresses are dialed, and were those of servers or gateways. A DNS name may be a load balancer's. So
/// may any address in Consul 1.13, which stores external ones in the same field; later versions dial only those.
fn are_own_addresses(end: &End, addresses: &[String]) -> bool {
    let is_ip = |address: &String| host_of(address).is_some_and(|host| !is_name(host));
    end.token().is_none_or(|token| token.external_addresses.is_empty())
        && end.record.found().is_some_and(|record| record.has_heartbeats)
        && addresses.iter().all(is_ip)
}

/// The addresses that the dialer of an acceptor with one server is left with, once that server has moved. Several
/// servers move one at a time, and tell their dialer over the stream.
fn lost_lone_server(acceptor: &End) -> Option<&[String]> {
    let is_lone =
        acceptor.mesh.as_ref()?.installation.servers.len() == 1 && matches!(gateways(acceptor), Ok(None));
    let never_reconnected = acceptor.record.found()?.last_heartbeat.is_none();
    stale_token_addresses(acceptor)
        .filter(|_| acceptor.role == Role::Acceptor && is_lone && never_reconnected)
}

/// Whether it is known that a broken stream cannot come back by itself.
pub fn is_permanent(peering: &Peering) -> bool {
    match (peering.end.role, &peering.peer, peering.flipped()) {
        (Role::Dialer, Some(acceptor), _) if has_no_gateway(&acceptor.end) => true,
        (Role::Acceptor, ..) if has_no_gateway(&peering.end) => true,
        // Gateways that come back may have the addresses that they had.
        (Role::Dialer, Some(acceptor), _) => {
            curable(&peering.end, acceptor).iter().any(|fault| match fault {
                Curable::StaleAddresses(_) => gateway_outage(&acceptor.end).is_none(),
                Curable::BypassesGateways(_) => false,
                Curable::UnknownId | Curable::StaleCa | Curable::SpentToken => true,
            })
        }
        (Role::Dialer, None, _) => peering.acceptor_missing_in.is_some(),
        (Role::Acceptor, _, Some(from_dialer)) => is_permanent(&from_dialer),
        (Role::Acceptor, _, None) => {
            lost_lone_server(&peering.end).is_some() || has_token_in_transit(&peering.end)
        }
    }
}

fn has_no_gateway(end: &End) -> bool {
    end.mesh.as_ref().is_some_and(|mesh| mesh.has_no_gateway_replicas)
}

/// Whether this tool has issued a token for the dialer's team, and no stream has worked since.
pub fn has_token_in_transit(acceptor: &End) -> bool {
    /// How long such a token is assumed to be on its way.
    const MAX_TRANSIT: Duration = Duration::from_secs(24 * 3_600);
    let heartbeat = acceptor.record.found().and_then(|record| record.last_heartbeat);
    let issued = acceptor.resource.as_ref().and_then(|resource| resource.issued);
    issued > heartbeat && issued.is_some_and(|issued| elapsed(issued, acceptor.now()) < MAX_TRANSIT)
}

/// Whether the dialer must establish and its token is spent. An established stream reconnects with its own secret,
/// and needs no token.
fn lacks_live_token(dialer: &End, acceptor: &End) -> bool {
    let must_establish = dialer.record.is_absent() || dialer.is_in(State::Pending);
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
