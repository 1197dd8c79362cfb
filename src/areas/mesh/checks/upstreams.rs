use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::hops::{Hop, Side};
use super::{report_unread, resources};
use crate::areas::mesh::facts::{Facts, ResourceState};
use crate::areas::mesh::network::{Caller, Destination, Upstream, name_in};
use crate::areas::mesh::{CUSTOM_RESOURCES, ROUTES};
use crate::areas::shared::{FEDERATION, GATEWAY, PEERINGS, UPSTREAMS};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity, Site};
use crate::client::consul::Place;
use crate::consul::gateways::{self, Fault};
use crate::inventory::timers::APPLY;
use crate::model::text::{count, some_of};
use crate::model::{Command, CustomKind, Grace, Kind, ObjectRef, Problem, merged};

pub const CHECK: Check<Facts> =
    Check::new(&[&UNREACHABLE], super::WORKLOADS, run).needs(&[ROUTES, CUSTOM_RESOURCES]).observes(UPSTREAMS);

const UNREACHABLE: Code = Code {
    name: "mesh/upstream-unreachable",
    meaning: "A call to an upstream of these pods cannot get through. The finding names the first hop that fails: an instance, an \
              export, an intention or a gateway. A deny that someone has written is `info`. A transparent proxy declares no upstream, \
              so those that its Envoy has are judged: whole if an intention names both services, and otherwise only their gateways, as a \
              warning. It is `info` for a workload's first minute, and while what it \
              calls starts. No request is sent to an application.",
    symptom: "curl: (52) Empty reply from server\nno healthy upstream",
    repair: "Manual: the finding prints the resource that would mend it, or names the gateway.",
};

/// A call that does not get through.
struct FailedCall<'a> {
    upstream: &'a Upstream,
    destination: &'a Destination,
    hop: Hop<'a>,
    severity: Severity,
}

/// A part of a config entry that is missing.
struct Addition<'a> {
    kind: &'a str,
    entry: &'a str,
    list: &'a str,
    item: Value,
}

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &Facts, out: &mut Findings) -> Result<(), Problem> {
    report_unread(&facts.networks, out);
    for network in &facts.networks.items {
        let (side, mut open, mut unseen) = (Side { context: None, facts, network }, 0, BTreeSet::new());
        for caller in &network.callers {
            let mut failures = Vec::new();
            let declared = caller.declared.iter().map(|index| (index, true));
            for (index, is_declared) in declared.chain(caller.inferred.iter().map(|index| (index, false))) {
                let Some(upstream) = network.upstreams.get(*index) else { continue };
                let is_called = is_declared || is_expected(side, caller, upstream);
                let failure =
                    |destination, hop, severity| FailedCall { upstream, destination, hop, severity };
                match first_failure(side, caller, upstream) {
                    None => open += 1,
                    Some((to, hop @ Hop::Gateway(..))) if !is_called => {
                        failures.push(failure(to, hop, Severity::Warning));
                    }
                    Some(_) if !is_called => {}
                    Some((_, Hop::Unknown(problem))) => out.unchecked(Some(caller.workload.clone()), problem),
                    Some((to, hop @ Hop::Denied)) => failures.push(failure(to, hop, Severity::Info)),
                    Some((to, hop)) => failures.push(failure(to, hop, Severity::Error)),
                }
                let places = upstream.routes.iter().flatten().map(|one| &one.target.place);
                unseen.extend(places.filter(|place| side.beyond(place).is_none()).filter_map(place_name));
            }
            failures.sort_by_key(|one| {
                (
                    one.severity == Severity::Info,
                    grace(side, caller, one).is_running(),
                    std::cmp::Reverse(one.severity),
                )
            });
            match failures.split_first() {
                Some((first, others)) => out.find(finding(side, caller, first, others)),
                None => out.pass(&caller.workload),
            }
        }
        if !unseen.is_empty() {
            out.note(format!("Calls to {} were followed only as far as this cluster sees. Add that --context for its gateways, exports and intentions.", some_of(unseen)));
        }
        if !network.callers.is_empty() {
            let has_transparent = network.callers.iter().any(|one| one.is_transparent);
            let limit = if has_transparent { "; a transparent proxy's other calls are not seen" } else { "" };
            out.seen(format!("every hop holds for {}{limit}", count(open, "upstream")));
        }
    }
    Ok(())
}

/// Whether an intention shows that the call is made. A transparent proxy gets every service that is imported, or that
/// `*` allows, whether or not it calls them.
fn is_expected(side: Side<'_>, caller: &Caller, upstream: &Upstream) -> bool {
    let mut targets = upstream.routes.iter().flatten().map(|one| &one.target);
    targets.any(|target| {
        side.decider(&target.place)
            .is_some_and(|(decider, peer)| decider.network.expects(&caller.service, peer, &target.service))
    })
}

fn first_failure<'a>(
    side: Side<'a>,
    caller: &Caller,
    upstream: &'a Upstream,
) -> Option<(&'a Destination, Hop<'a>)> {
    upstream.routes.iter().find_map(|route| {
        let failed: Option<Vec<_>> =
            route.iter().map(|one| Some((one, side.follow(&caller.service, one).err()?))).collect();
        failed?.into_iter().next()
    })
}

fn place_name(place: &Place) -> Option<String> {
    match place {
        Place::Here => None,
        Place::Datacenter(name) => Some(format!("the datacenter {name}")),
        Place::Peer(name) => Some(format!("the peer {name}")),
    }
}

/// Either side may be in the middle of a change.
fn grace(side: Side<'_>, caller: &Caller, FailedCall { destination, hop, .. }: &FailedCall<'_>) -> Grace {
    let sides = [side].into_iter().chain(side.beyond(&destination.target.place).map(|(far, _)| far));
    let of_side = |one: Side<'_>| {
        let edited = one.facts.resources.items.iter().map(|resource| resource.unchanged_for).min();
        let gateways =
            gateways::settling(&one.network.gateways).only_if(destination.target.place != Place::Here);
        edited
            .map_or(Grace::NONE, |time| Grace::new(time, APPLY))
            .or(gateways)
            .or(one.facts.settling.only_if(!matches!(hop, Hop::NoIntention(..) | Hop::NotExported(..))))
    };
    sides
        .map(of_side)
        .fold(caller.grace.or(destination.grace), Grace::or)
        .only_if(!matches!(hop, Hop::Denied))
}

fn finding(side: Side<'_>, caller: &Caller, first: &FailedCall<'_>, others: &[FailedCall<'_>]) -> Finding {
    let sentence = |one: &FailedCall<'_>| format!("cannot call {}: {}", one.upstream.name, why(caller, one));
    let finding = UNREACHABLE.at(first.severity, caller.workload.clone(), format!("It {}.", sentence(first)));
    let (target, servers) = (&first.destination.target, side.network.installation.stateful_set());
    let finding = finding.evidence(others.iter().take(5).map(|one| format!("it also {}", sentence(one))));
    let manual = |finding: Finding, advice: &str| finding.repair(Remedy::manual(advice));
    let mut finding = match &first.hop {
        Hop::Denied => manual(finding, "if that is not meant, change that intention"),
        Hop::NoInstance { total: 0 } => {
            manual(finding, "deploy that service with a sidecar, or correct the upstream's name")
        }
        Hop::NoInstance { .. } => manual(finding, "get a pod of that service Ready"),
        Hop::NoPeering => manual(finding, "make that peering, or correct the upstream's name"),
        Hop::NotImported => manual(
            finding,
            "have the peer run it and export it to this cluster; its --context shows which is missing",
        ),
        Hop::NotExported(far, peer) => {
            let item = json!({ "name": target.service, "consumers": [{ "peer": peer }] });
            adding(
                finding,
                *far,
                &Addition { kind: "ExportedServices", entry: "default", list: "services", item },
            )
        }
        Hop::NoIntention(decider, peer) => {
            let item =
                merged(&json!({ "name": caller.service, "action": "allow" }), &json!({ "peer": peer }));
            adding(
                finding,
                *decider,
                &Addition { kind: "ServiceIntentions", entry: &target.service, list: "sources", item },
            )
        }
        Hop::Gateway(_, Fault::Down) => manual(finding, "get a pod of that gateway Ready"),
        Hop::Gateway(_, Fault::Moved { .. }) => {
            manual(finding, "let this side learn the new address: repair the peering, or the federation")
        }
        Hop::Unanswered(_) | Hop::Unknown(_) => {
            manual(finding, "correct the upstream's datacenter, or repair the federation")
        }
    };
    if !matches!(first.hop, Hop::Denied | Hop::NoIntention(..) | Hop::NotExported(..))
        && target.place != Place::Here
    {
        let sides = side.beyond(&target.place).map(|(far, _)| far).into_iter().chain([side]);
        finding = sides.fold(finding, |finding, one| {
            finding.effect_of(GATEWAY, site(one, one.network.installation.stateful_set()))
        });
        finding = finding
            .effect_of(if let Place::Peer(_) = target.place { PEERINGS } else { FEDERATION }, &servers);
    }
    finding.passing(grace(side, caller, first), "what it calls to be set up")
}

fn why(caller: &Caller, FailedCall { upstream, destination, hop, .. }: &FailedCall<'_>) -> String {
    let target = &destination.target;
    let subset = target.subset.as_ref().map(|(name, _)| format!("the subset {name} of ")).unwrap_or_default();
    let name = subset + &name_in(&target.service, &target.place);
    let (it, place) =
        (if name == upstream.name { "it" } else { &name }, place_name(&target.place).unwrap_or_default());
    match hop {
        Hop::Denied => format!("an intention denies {} that", caller.service),
        Hop::NoInstance { total: 0 } => format!("{it} has no instance in the mesh"),
        Hop::NoInstance { total } => {
            format!("{it} has {}, and none passes its checks", count(*total, "instance"))
        }
        Hop::NoPeering => format!("Consul does not know {place}"),
        Hop::NotImported => format!("no instance of {it} is imported"),
        Hop::NotExported(_, peer) => format!("{it} is not exported to {peer}"),
        Hop::NoIntention(..) => {
            format!("no intention allows {} to call {it}, and the default is to deny", caller.service)
        }
        Hop::Gateway(Some(Side { context: None, .. }), fault) => fault.describe("this cluster"),
        Hop::Gateway(_, fault) => fault.describe(&place),
        Hop::Unanswered(problem) | Hop::Unknown(problem) => {
            format!("{place} does not answer ({})", problem.reason)
        }
    }
}

/// An entry has one resource, so one that exists is patched. `create` never replaces anything.
fn adding(finding: Finding, side: Side<'_>, Addition { kind, entry, list, item }: &Addition<'_>) -> Finding {
    let resource = side
        .facts
        .resources
        .items
        .iter()
        .find(|one| one.entry == *entry && one.name.kind == Kind::Custom(CustomKind::new(kind)));
    let command = match resource {
        Some(resource) if !matches!(resource.state, ResourceState::Synced { .. }) => {
            let finding = finding.repair(Remedy::manual(format!("get {} in force", resource.name)));
            return resources::CHECK
                .info
                .codes
                .iter()
                .fold(finding, |finding, code| finding.effect_of(*code, site(side, resource.name.clone())));
        }
        Some(resource) => {
            let patch = json!([{ "op": "add", "path": format!("/spec/{list}/-"), "value": item }]);
            Command::kubectl(&["patch"]).object(&resource.name).args(&[
                "--type=json",
                "-p",
                &patch.to_string(),
            ])
        }
        None => {
            let destination = (*list == "sources").then(|| json!({ "name": entry }));
            let spec = merged(&json!({ *list: [item] }), &json!({ "destination": destination }));
            let object = json!({ "apiVersion": CustomKind::API_VERSION, "kind": kind, "metadata": { "name": entry }, "spec": spec });
            let namespace = finding
                .subject
                .namespace
                .as_ref()
                .filter(|_| side.context.is_none())
                .unwrap_or(&side.network.installation.namespace);
            Command::kubectl(&["create", "-n", namespace, "-f", "-"]).fed_with(object.to_string())
        }
    };
    finding.repair(
        Remedy::manual("if that call is meant, add this, also to where you keep such resources")
            .command(command.in_context(side.context)),
    )
}

fn site(side: Side<'_>, object: ObjectRef) -> Site {
    Site { context: side.context.map(str::to_owned), object }
}

#[cfg(test)]
mod tests;
