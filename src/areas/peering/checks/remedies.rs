//! Chooses between adopting, rotating and leaving it to a person, and grades the choice.

use std::time::Duration;

use super::{deletion, dialer, resource, stream};
use crate::areas::peering::facts::{Resource, Role, State};
use crate::areas::peering::pairing::{End, Peer, Peering};
use crate::areas::peering::repairs::{Adopt, Issue, Rotate};
use crate::audit::{Finding, Grade, Remedy, Severity};
use crate::client::clock::elapsed;

/// For how long a token that was issued for another team is taken to be on its way.
const ON_ITS_WAY: Duration = Duration::from_secs(24 * 3_600);

pub fn tested_on_doubles(mut remedy: Remedy) -> Remedy {
    remedy.costs.push(
        "Peering repairs were tested only against test doubles of Consul's peering API and its controllers."
            .into(),
    );
    remedy
}

/// For a finding that another one's repair cures, or must come before.
pub fn after(first: &Finding) -> Remedy {
    Remedy {
        follows: Some(first.subject.clone()),
        ..Remedy::manual(format!("repair {} of {} first", first.code.name, first.subject))
    }
}

pub fn is_unfinished(resource: &Resource) -> bool {
    resource.secret.found().is_some_and(|secret| secret.rotated_from == Some(resource.progress_mark()))
}

pub fn adopt_or_rotate(peering: &Peering, is_refused: bool) -> Remedy {
    let (end, peer) = (&peering.end, peering.peer.as_ref());
    let holds_its_own = end.token().is_some_and(|token| Some(&token.peer_id) == end.peer_id());
    let is_sound = peer.is_none_or(|peer| peer.by_id) && stream::has_stale_ca(peering) != Some(true);
    let is_offered_another = end.offered().is_some_and(|offered| Some(offered) != end.token());
    // A refusal in the status may be about the Secret's previous token.
    let is_spent = peer.and_then(|peer| is_spent(end, &peer.end)).or(is_refused.then_some(true));
    if !end.is_healthy() || !holds_its_own || !is_sound || is_offered_another || is_spent == Some(false) {
        return rotate(peering);
    }
    if let Some(blocked) = obstacle(end) {
        return blocked;
    }
    let mut remedy =
        Remedy::safe("adopt: bring the status in line, spend nothing, verify", Adopt(end.clone()));
    if stream::has_stale_ca(peering).is_none() {
        remedy = remedy.opt_in("Failed retries may have left an old CA in the peering. That can be checked only with the acceptor's --context.");
    }
    if is_spent.is_none() {
        remedy = remedy
            .opt_in("It takes your word that the token is the old one. A fresh one would never be used.");
    }
    tested_on_doubles(remedy)
}

/// No API says. But a token is spent if a newer one has replaced it, or if it was made before the last establish.
fn is_spent(dialer: &End, acceptor: &End) -> Option<bool> {
    if dialer.token()? != acceptor.token()? {
        return Some(true);
    }
    let synced = |end: &End| end.resource.as_ref()?.status.last_synced;
    Some(synced(acceptor)? <= synced(dialer)?)
}

/// From either end.
pub fn rotate(peering: &Peering) -> Remedy {
    let end = &peering.end;
    if let Some(blocked) = obstacle(end).or_else(|| obstacle(&peering.peer.as_ref()?.end)) {
        return blocked;
    }
    let is_terminated =
        |end: &End| end.record.found().is_some_and(|record| record.state == State::Terminated);
    let remedy = match (end.role, &peering.peer, peering.flipped()) {
        (Role::Dialer, Some(peer), Some(flipped)) if is_terminated(&peer.end) => {
            return stream::fault(&flipped).map_or_else(|| both_ends(end, peer), |f| after(&f));
        }
        (Role::Dialer, Some(peer), _) => both_ends(end, peer),
        (Role::Dialer, None, _) => dialer_s_half(end),
        (Role::Acceptor, Some(_), Some(flipped)) => {
            // A terminated acceptor comes before its dialer, whose own remedy asks for this one.
            let dialers = (!is_terminated(end) && !flipped.end.is_healthy())
                .then(|| dialer::fault(&flipped).or_else(|| stream::fault(&flipped)))
                .flatten()
                .filter(|finding| finding.severity > Severity::Info);
            match (dialers, &flipped.peer) {
                (Some(first), _) => return after(&first),
                (None, Some(this)) => both_ends(&flipped.end, this),
                (None, None) => acceptor_s_half(end),
            }
        }
        (Role::Acceptor, ..) => acceptor_s_half(end),
    };
    if remedy.grade == Grade::Manual {
        return remedy;
    }
    let cost = match (is_terminated(end), end.role) {
        (true, Role::Acceptor) => Some(
            "The far side may have left on purpose. It deletes the dead record, and the acceptor gets a new ID.",
        ),
        (true, Role::Dialer) => Some("The far side may have left on purpose."),
        (false, _) => None,
    };
    tested_on_doubles(cost.into_iter().fold(remedy, Remedy::opt_in))
}

/// What must be put right before this end is written to.
fn obstacle(end: &End) -> Option<Remedy> {
    if let Some(fault) = resource::faults(end).first() {
        return Some(after(fault));
    }
    if deletion::is_leaving(end) {
        return Some(Remedy::manual(format!("wait until {} is deleted", end.subject)));
    }
    // With the resources unread, a record only seems to have no controller.
    let unread = (end.facts.resources.known().err())
        .or(end.record.known().err())
        .or_else(|| end.resource.as_ref()?.secret.known().err().or(end.controller().err()));
    unread.map(|problem| Remedy::manual(format!("{} cannot be repaired from here: {problem}", end.subject)))
}

/// A sync tool would put the spent token back, and the controller would replay it.
fn owned_secret(dialer: &End, acceptor: Option<&End>) -> Option<Remedy> {
    let resource = dialer.resource.as_ref()?;
    let (owner, secret) = (resource.secret.found()?.sync_tool.as_ref()?, resource.secret_object()?);
    let from = acceptor.map_or("the acceptor".to_owned(), |acceptor| {
        format!("{} in context {}", acceptor.subject, acceptor.context)
    });
    Some(Remedy::manual(format!(
        "{owner} owns {secret} and would revert it: raise the annotation peering-version on {from}, and put its new token in \
         that tool's source"
    )))
}

fn both_ends(dialer: &End, acceptor: &Peer) -> Remedy {
    if let Some(by_hand) = owned_secret(dialer, Some(&acceptor.end)) {
        return by_hand;
    }
    let action = Rotate { dialer: dialer.clone(), acceptor: Some(acceptor.end.clone()) };
    let remedy = Remedy::safe("rotate: issue a token, carry it to the dialer, verify", action);
    let is_resumed = dialer.resource.as_ref().is_some_and(is_unfinished);
    let name = format!("{} in context {}", acceptor.end.subject, acceptor.end.context);
    let costs = [
        (!acceptor.by_id).then(|| format!("No ID matches. It pairs the dialer with {name}, which is in the right cluster and seems to have been made anew.")),
        (dialer.is_healthy() && !is_resumed).then(|| "The stream works now. It is not interrupted, but its next reconnect depends on the new token.".to_owned()),
        (acceptor.is_contested || (acceptor.end.is_healthy() && !dialer.is_healthy()))
            .then(|| format!("Another dialer seems to be using {name}, and would be locked out at its next reconnect.")),
    ];
    costs.into_iter().flatten().fold(remedy, Remedy::opt_in)
}

fn dialer_s_half(dialer: &End) -> Remedy {
    let resource = dialer.resource.as_ref();
    let is_resumed = resource.is_some_and(is_unfinished);
    let Some(offered) = dialer.offered() else {
        return Remedy::manual(
            "a dialer cannot get a token by itself: add the acceptor's --context, or pass a new token from its team with --peering-token-file",
        );
    };
    if dialer.server_name() == Some(&offered.server_name) {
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
            Rotate { dialer: dialer.clone(), acceptor: None },
        );
        let repoints = dialer.peer_id().is_some_and(|id| *id != offered.peer_id);
        let costs = [
            (dialer.token() != Some(offered))
                .then(|| format!("It stores and spends your token, which is from {}.", offered.server_name)),
            (dialer.token() == Some(offered) && dialer.is_healthy()).then(|| {
                "If Consul refuses the token, it assumes that the last run spent it. A cancelled one looks the same.".to_owned()
            }),
            repoints.then(|| {
                "That token is for another acceptor than the one that this dialer has had.".to_owned()
            }),
        ];
        costs.into_iter().flatten().fold(remedy, Remedy::opt_in)
    })
}

fn acceptor_s_half(acceptor: &End) -> Remedy {
    let Some(resource) = &acceptor.resource else {
        return Remedy::manual(
            "add the dialer's --context; or issue a token with `consul peering generate-token`, for its team",
        );
    };
    let heartbeat = acceptor.record.found().and_then(|record| record.last_heartbeat);
    let is_usable = resource.token().is_some_and(|token| Some(&token.peer_id) == acceptor.id());
    if is_usable
        && resource
            .issued
            .is_some_and(|issued| Some(issued) > heartbeat && elapsed(issued, acceptor.now()) < ON_ITS_WAY)
    {
        return hand_over(acceptor, "a new token is waiting in its Secret: pass it to the dialer's team");
    }
    Remedy::safe("issue a token for the dialer's team", Issue(acceptor.clone()))
        .opt_in("It cancels any earlier token that is still unspent.")
}

/// How to get the token out, and what the other team runs with it.
pub fn hand_over(acceptor: &End, summary: &str) -> Remedy {
    let mut remedy = Remedy::manual(format!("{summary}, who then run `{}`", Issue::OTHER_HALF));
    remedy.commands.extend(acceptor.resource.as_ref().and_then(Issue::read_command));
    remedy
}
