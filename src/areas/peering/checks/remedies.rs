//! Chooses between adopting, rotating and leaving it to a person, and grades the choice.

use super::causes::{self, is_spent};
use super::external_addresses::{self, FLAG};
use super::{LIVE_RECORD, VALID_RESOURCE, WORKING_DIALER, ends, servers, site};
use crate::areas::peering::facts::{Controller, Resource, Role, State};
use crate::areas::peering::pairing::{End, Peer, Peering};
use crate::areas::peering::repairs::{Adopt, Issue, Rotate};
use crate::areas::shared::GATEWAY;
use crate::audit::{Grade, Hold, Remedy};
use crate::consul::timers::INSTALL;
use crate::model::Problem;

const CONTROLLER_START: Hold = Hold { what: "the peering controller to start", limit: INSTALL };

/// Adds a warning, which leaves the grade as it is, if either end runs Consul 1.13.
fn warn_if_untested(peering: &Peering, mut remedy: Remedy) -> Remedy {
    if peering.ends().any(|end| end.record.found().is_some_and(|record| !record.has_heartbeats)) {
        remedy.costs.push("This repair was never run on Consul 1.13.".into());
    }
    remedy
}

/// A controller that is starting would race a direct call to Consul, and its webhook refuses every edit until then.
fn await_controller(end: &End) -> Option<Remedy> {
    (end.resource.is_some() && end.controller() == Ok(Controller::Starting)).then(|| {
        let summary = format!(
            "wait for the controller in context {} to start; repair does that, and then goes on",
            end.context
        );
        Remedy::manual(summary).after(CONTROLLER_START)
    })
}

/// For a repair that edits the resource itself. The injector's pods serve the webhook that every such edit must pass.
pub fn through_webhook(end: &End, remedy: Remedy) -> Remedy {
    if end.controller() == Ok(Controller::Down) {
        return remedy.costing(
            "If the injector's webhook is still registered, it refuses this and nothing is written: restore the injector then.",
        );
    }
    await_controller(end).unwrap_or(remedy)
}

pub fn adopt_or_rotate(peering: &Peering, is_refused: bool) -> Remedy {
    let (end, peer) = (&peering.end, peering.peer.as_ref());
    let is_for_its_acceptor = end.token().is_some_and(|token| Some(&token.peer_id) == end.peer_id());
    let has_stale_ca = peer.and_then(|peer| causes::has_stale_ca(end, &peer.end));
    let is_sound = peer.is_none_or(|peer| peer.by_id) && has_stale_ca != Some(true);
    let is_offered_another =
        end.is_offered_another_token() || (peer.is_some() && external_addresses::is_change_asked(end));
    // A refusal in the status may be about the Secret's previous token.
    let is_spent = peer.and_then(|peer| is_spent(end, &peer.end)).or(is_refused.then_some(true));
    if !end.is_healthy() || !is_for_its_acceptor || !is_sound || is_offered_another || is_spent == Some(false)
    {
        return rotate(peering);
    }
    adopt(end, has_stale_ca, is_spent).needs(VALID_RESOURCE, &end.subject)
}

/// What could not be told of the CA or of the token becomes a cost.
fn adopt(end: &End, has_stale_ca: Option<bool>, is_spent: Option<bool>) -> Remedy {
    if let Some(blocked) = obstacle(end) {
        return blocked;
    }
    let mut remedy =
        Remedy::safe("adopt: bring the status in line, spend nothing, verify", Adopt(end.clone()));
    if has_stale_ca.is_none() {
        remedy = remedy.costing("Failed retries may have left an old CA in the peering. That can be checked only with the acceptor's --context.");
    }
    if is_spent.is_none() {
        remedy = remedy
            .costing("It takes your word that the token is the old one. A fresh one would never be used.");
    }
    remedy
}

/// The rotation remedy, for a finding on either end.
pub fn rotate(peering: &Peering) -> Remedy {
    let (end, remedy) = (&peering.end, rotation(peering).needs(VALID_RESOURCE, &peering.end.subject));
    // A token names the gateways as Consul has them.
    let remedy = peering
        .ends()
        .filter(|end| end.role == Role::Acceptor)
        .filter_map(servers)
        .fold(remedy, |remedy, site| remedy.needs(GATEWAY, site));
    let Some(peer) = &peering.peer else { return remedy };
    let remedy = remedy.needs(VALID_RESOURCE, site(&peer.end));
    match end.role {
        Role::Dialer => remedy.needs(LIVE_RECORD, site(&peer.end)),
        // A terminated acceptor is repaired first, and its dialer's remedy waits for that.
        Role::Acceptor if end.is_in(State::Terminated) || peer.end.is_healthy() => remedy,
        Role::Acceptor => remedy.needs(WORKING_DIALER, site(&peer.end)),
    }
}

fn rotation(peering: &Peering) -> Remedy {
    let end = &peering.end;
    if let Some(blocked) = peering.ends().find_map(obstacle) {
        return blocked;
    }
    let remedy = match (end.role, &peering.peer, peering.flipped()) {
        (Role::Dialer, None, _)
            if end.offered().is_none()
                && let Some(context) = &peering.acceptor_missing_in =>
        {
            Remedy::manual(format!(
                "have a PeeringAcceptor in context {context} issue a token, and pass it with --peering-token-file"
            ))
        }
        (Role::Dialer, Some(peer), _) => both_ends(end, peer),
        (Role::Dialer, None, _) => dialer_half(end),
        (Role::Acceptor, _, Some(Peering { end: dialer, peer: Some(this), .. })) => both_ends(&dialer, &this),
        (Role::Acceptor, ..) => acceptor_half(end),
    };
    if remedy.grade() == Grade::Manual {
        return remedy;
    }
    if let Some(wait) = peering.ends().find_map(await_controller) {
        return wait;
    }
    let cost = end.is_in(State::Terminated).then(|| {
        format!(
            "The far side may have left on purpose. It deletes the dead record, and the {} gets a new ID.",
            end.role.name()
        )
    });
    warn_if_untested(peering, cost.into_iter().fold(remedy, Remedy::costing))
}

/// What must be put right before this end is written to.
fn obstacle(end: &End) -> Option<Remedy> {
    if ends::is_being_deleted(end) {
        return Some(Remedy::manual(format!("wait until {} is deleted", end.subject)));
    }
    // If the resources are unread, a record that seems to have no resource may have one.
    let unread = (end.facts.unread_resources())
        .or(end.record.known().err())
        .or_else(|| end.resource.as_ref()?.secret.known().err().or(end.controller().err()));
    unread.map(|problem| self::unread(end, &problem))
}

pub fn unread(end: &End, problem: &Problem) -> Remedy {
    Remedy::manual(format!("{} cannot be repaired from here: {problem}", end.subject))
}

/// A manual remedy if a sync tool owns the Secret: it would put the spent token back, and the controller would replay
/// it.
fn owned_secret(dialer: &End, acceptor: Option<&End>) -> Option<Remedy> {
    let resource = dialer.resource.as_ref()?;
    let (owner, secret) = (resource.secret.found()?.sync_tool.as_ref()?, resource.secret_object()?);
    let external = external_addresses::of_token(dialer);
    if !external.is_empty() {
        return Some(Remedy::manual(format!(
            "{owner} owns {secret} and would revert it: have the acceptor's Consul generate a token with the external \
             addresses {}, which its controller would drop, and put that in the tool's source",
            external.join(", ")
        )));
    }
    let from = acceptor.map_or("the acceptor".to_owned(), |acceptor| {
        format!("{} in context {}", acceptor.subject, acceptor.context)
    });
    Some(Remedy::manual(format!(
        "{owner} owns {secret} and would revert it: raise the annotation peering-version on {from}, and put its new token in \
         that tool's source"
    )))
}

fn both_ends(dialer: &End, acceptor: &Peer) -> Remedy {
    let blocked = gateways_down(&acceptor.end)
        .or_else(|| mesh_entry_missing(dialer, &acceptor.end))
        .or_else(|| unreachable(dialer, acceptor))
        .or_else(|| owned_secret(dialer, Some(&acceptor.end)));
    if let Some(by_hand) = blocked {
        return by_hand;
    }
    let external = external_addresses::choose(Some(dialer), &acceptor.end);
    let summary = match external.addresses.as_slice() {
        [] => "rotate: issue a token, carry it to the dialer, verify".to_owned(),
        all => format!("rotate: issue a token for {}, carry it to the dialer, verify", all.join(", ")),
    };
    let action = Rotate {
        dialer: dialer.clone(),
        acceptor: Some(acceptor.end.clone()),
        external_addresses: external.addresses,
    };
    let is_resumed = dialer.resource.as_ref().is_some_and(Resource::has_unfinished_rotation);
    let is_explained = is_resumed
        || dialer.is_in(State::Terminated)
        || acceptor.end.is_in(State::Terminated)
        || !causes::curable(dialer, acceptor).is_empty();
    let name = format!("{} in context {}", acceptor.end.subject, acceptor.end.context);
    let costs = [
        (!acceptor.by_id).then(|| format!("No ID matches. It pairs the dialer with {name}, which is in the right cluster and seems to have been made anew.")),
        (dialer.is_healthy() && !is_resumed && causes::stale_addresses(dialer, &acceptor.end).is_none()).then(|| "The stream works now. It is not interrupted, but its next reconnect depends on the new token.".to_owned()),
        (!dialer.is_healthy() && !is_explained)
            .then(|| "Nothing shows that a new token cures this. It does not help with a fault in the network.".to_owned()),
        (acceptor.is_contested || (acceptor.end.is_healthy() && !dialer.is_healthy()))
            .then(|| format!("Another dialer seems to be using {name}, and would be locked out at its next reconnect.")),
        external.cost,
    ];
    let gateways = [dialer, &acceptor.end].map(gateway_doubt);
    costs.into_iter().chain(gateways).flatten().fold(Remedy::safe(summary, action), Remedy::costing)
}

/// A manual remedy if the acceptor's gateways are down. A token names them whatever their health, and with none
/// registered Consul makes no token.
fn gateways_down(acceptor: &End) -> Option<Remedy> {
    let outage = causes::gateway_outage(acceptor)?;
    let is_bypassed = acceptor.facts.external_addresses.as_ref().is_some_and(|passed| !passed.is_empty())
        && causes::gateways(acceptor).is_ok_and(|gateways| gateways.is_some_and(|all| !all.is_empty()));
    (!is_bypassed)
        .then(|| Remedy::manual(format!("restore a mesh gateway, since no token helps until then: {outage}")))
}

/// A manual remedy if the acceptor does not peer through its gateways: a new token would name the same servers.
fn mesh_entry_missing(dialer: &End, acceptor: &End) -> Option<Remedy> {
    causes::unused_gateways(dialer, acceptor)
        .filter(|_| !dialer.is_healthy() && !external_addresses::is_change_asked(dialer))?;
    Some(Remedy::manual(format!(
        "give context {} a Mesh with peering.peerThroughMeshGateways, and run this again; or let the dialer's servers reach those addresses",
        acceptor.context
    )))
}

/// A dialer whose own gateways are down tries the acceptor directly, which may or may not work.
fn gateway_doubt(end: &End) -> Option<String> {
    match causes::gateways(end) {
        Err(problem) => Some(format!(
            "The mesh gateways of context {} were not checked: {}.",
            end.context, problem.reason
        )),
        Ok(_) => causes::gateway_outage(end).map(|outage| format!("It may not help: {outage}.")),
    }
}

/// A manual remedy if the acceptor does not answer and a new token would name the same addresses.
fn unreachable(dialer: &End, acceptor: &Peer) -> Option<Remedy> {
    let would_differ = causes::stale_addresses(dialer, &acceptor.end).is_some()
        || external_addresses::is_change_asked(dialer);
    if !causes::is_unreachable(dialer) || would_differ {
        return None;
    }
    let external = external_addresses::of_token(dialer);
    let own = dialer.record.found().map(|record| record.peer_addresses.as_slice()).unwrap_or_default();
    let addresses = match (external, own) {
        ([], []) => "the acceptor".to_owned(),
        ([], addresses) | (addresses, _) => addresses.join(", "),
    };
    let gateway = causes::gateway_outage(dialer).map(|outage| format!(" ({outage})")).unwrap_or_default();
    Some(Remedy::manual(format!(
        "the dialer's servers cannot reach {addresses}{gateway}, and a new token does not change that: open the way, peer \
         through mesh gateways, or give `repair` an address that they can reach with {FLAG}"
    )))
}

fn dialer_half(dialer: &End) -> Remedy {
    let is_resumed = dialer.resource.as_ref().is_some_and(Resource::has_unfinished_rotation);
    let Some(offered) = dialer.offered() else {
        if causes::is_unreachable(dialer) {
            return Remedy::manual(format!(
                "the dialer's servers cannot reach the acceptor: open the way, or add the acceptor's --context to see whether its addresses have changed; its team can name others with {FLAG}"
            ));
        }
        return Remedy::manual(
            "a dialer cannot get a token by itself: add the acceptor's --context, or pass a new token from its team with --peering-token-file",
        );
    };
    if dialer.has_issued(offered) {
        return Remedy::manual(
            "the token that you passed was issued by this very cluster; get one from the acceptor's",
        );
    }
    if dialer.token() == Some(offered) && !is_resumed {
        return Remedy::manual("the token that you passed is the one in its Secret already; get a new one");
    }
    owned_secret(dialer, None).unwrap_or_else(|| {
        let remedy = Remedy::safe(
            "store the token that you passed, establish, verify",
            Rotate { dialer: dialer.clone(), acceptor: None, external_addresses: Vec::new() },
        );
        let repoints = dialer.peer_id().is_some_and(|id| *id != offered.peer_id);
        let costs = [
            (dialer.token() != Some(offered))
                .then(|| format!("It stores and spends your token, which is from {}.", offered.server_name)),
            (dialer.token() == Some(offered) && dialer.is_healthy()).then(|| {
                "If Consul refuses the token, it assumes that the last run spent it. A cancelled one looks the same.".to_owned()
            }),
            external_addresses::loss(dialer, offered),
            repoints.then(|| {
                "That token is for another acceptor than the one that this dialer has had.".to_owned()
            }),
        ];
        costs.into_iter().flatten().fold(remedy, Remedy::costing)
    })
}

fn acceptor_half(acceptor: &End) -> Remedy {
    if let Some(blocked) = gateways_down(acceptor) {
        return blocked;
    }
    let external = external_addresses::choose(None, acceptor);
    let Some(resource) = &acceptor.resource else { return generate_by_hand(acceptor, &external.addresses) };
    let is_usable = resource.token().is_some_and(|token| Some(&token.peer_id) == acceptor.id())
        && external.cost.is_none()
        && causes::stale_token_addresses(acceptor).is_none();
    if is_usable && causes::has_token_in_transit(acceptor) {
        return hand_over(acceptor, "a new token is waiting in its Secret: pass it to the dialer's team");
    }
    let doubt = (external.addresses.is_empty() && acceptor.facts.external_addresses.is_none()).then(|| {
        format!(
            "If the dialer uses external addresses, the token drops them, unless you pass them with {FLAG}."
        )
    });
    let action = Issue { acceptor: acceptor.clone(), external_addresses: external.addresses };
    let remedy = Remedy::opt_in(
        "issue a token for the dialer's team",
        action,
        "It cancels any earlier token that is still unspent.",
    );
    external.cost.into_iter().chain(doubt).fold(remedy, Remedy::costing)
}

/// With no resource, there is no Secret in which to leave the token.
fn generate_by_hand(acceptor: &End, external: &[String]) -> Remedy {
    let (mut arguments, joined) =
        (vec!["peering", "generate-token", "-name", &acceptor.subject.name], external.join(","));
    if !external.is_empty() {
        arguments.extend(["-server-external-addresses", &joined]);
    }
    Remedy::manual("add the dialer's --context; or issue a token for its team, with any external addresses that the last one had",
    ).commands(acceptor.mesh.as_ref().map(|mesh| mesh.installation.consul_command(&arguments)))
}

/// How to get the token out, and what the other team runs with it.
pub fn hand_over(acceptor: &End, summary: &str) -> Remedy {
    Remedy::manual(format!("{summary}, who then run `{}`", Issue::other_half()))
        .commands(acceptor.resource.as_ref().and_then(Issue::read_command))
}
