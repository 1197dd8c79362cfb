//! Chooses the external addresses of a new token. Consul's API never shows them, and an establish replaces them with
//! the new token's, so they can come only from an earlier token or from the user.

use super::causes;
use crate::areas::peering::pairing::End;
use crate::areas::peering::token::TokenFacts;

pub const FLAG: &str = "--peering-external-address";

/// What a new token is to hold.
pub struct Choice {
    pub addresses: Vec<String>,
    /// Why these addresses need consent.
    pub cost: Option<String>,
}

/// `dialer` is `None` if its context is not in scope.
pub fn choose(dialer: Option<&End>, acceptor: &End) -> Choice {
    let kept = present(dialer, acceptor);
    let Some(passed) = &acceptor.facts.external_addresses else {
        return Choice { cost: dialer.and_then(|dialer| doubt(dialer, acceptor)), addresses: kept };
    };
    let cost = match passed.as_slice() {
        _ if is_same(passed, &kept) => None,
        [] => Some(format!(
            "The dialer stops dialing {}, and dials the acceptor's own addresses.",
            kept.join(", ")
        )),
        _ => Some(format!("From now on the dialer dials only {}, which you passed.", passed.join(", "))),
    };
    Choice { addresses: passed.clone(), cost }
}

/// Whether the user asks for other addresses than the dialer's token has.
pub fn is_change_asked(dialer: &End) -> bool {
    dialer.facts.external_addresses.as_ref().is_some_and(|passed| !is_same(passed, of_token(dialer)))
}

pub fn of_token(dialer: &End) -> &[String] {
    usable_token(dialer).map(|token| token.external_addresses.as_slice()).unwrap_or_default()
}

/// What the dialer loses by taking another team's token.
pub fn loss(dialer: &End, offered: &TokenFacts) -> Option<String> {
    let present = of_token(dialer);
    let lost: Vec<&str> =
        present.iter().filter(|one| !offered.external_addresses.contains(one)).map(String::as_str).collect();
    (!lost.is_empty())
        .then(|| format!("That token lacks {}, which the dialer then stops dialing.", lost.join(", ")))
}

/// The addresses in use. The dialer's token comes first, since a controller may have replaced the acceptor's.
fn present(dialer: Option<&End>, acceptor: &End) -> Vec<String> {
    let token = dialer.and_then(usable_token).or(acceptor.token());
    token.map(|token| token.external_addresses.clone()).unwrap_or_default()
}

/// The dialer's token, unless its own cluster issued it: such a token can never have been used.
fn usable_token(dialer: &End) -> Option<&TokenFacts> {
    dialer.token().filter(|token| !dialer.has_issued(token))
}

fn doubt(dialer: &End, acceptor: &End) -> Option<String> {
    let keep = format!("a new token drops them for good, unless you pass them with {FLAG}");
    let unlisted = causes::unlisted_addresses(dialer, acceptor);
    if let Some(addresses) = unlisted.filter(|_| causes::stale_addresses(dialer, acceptor).is_none())
        && present(Some(dialer), acceptor).is_empty()
    {
        return Some(format!("It dials {}. If those are external addresses, {keep}.", addresses.join(", ")));
    }
    let is_unknown = usable_token(dialer).is_none() && dialer.record.found().is_some();
    is_unknown.then(|| format!("Its last token is not at hand. If that had external addresses, {keep}."))
}

fn is_same(one: &[String], other: &[String]) -> bool {
    one.iter().all(|address| other.contains(address)) && other.iter().all(|address| one.contains(address))
}
