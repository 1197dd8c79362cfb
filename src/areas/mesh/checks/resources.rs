use super::{WEBHOOK, after_consul, any_webhook, each, needing_controllers};
use crate::areas::mesh::CUSTOM_RESOURCES;
use crate::areas::mesh::facts::{Facts, Resource, ResourceState};
use crate::areas::mesh::repairs::{ReleaseFinalizer, Resync};
use crate::areas::shared::{MESH_ENTRY, RESOURCES};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::inventory::timers::{APPLY, CONTROLLER};
use crate::model::text::{some_of, span};
use crate::model::{Command, CustomKind, Effect, Grace, Kind, KnownError, Problem, Quote};

const SUBJECTS: &[Kind] = &[Kind::StatefulSet, Kind::Custom(CustomKind::ANY)];
pub const CHECK: Check<Facts> =
    Check::new(&[&UNSYNCED, &MISSING, &STUCK], SUBJECTS, run).needs(&[CUSTOM_RESOURCES]).observes(RESOURCES);

const UNSYNCED: Code = Code {
    name: "mesh/resource-unsynced",
    meaning: "One of Consul's custom resources is not in force: its controller has refused it or has not seen it, or someone has changed \
              its entry in Consul. A field that only the entry has is not compared. The finding quotes the controller's reason. It is `info` for 20 s after a change, for a minute if there is no reason yet, and while the servers or \
              the injector start.",
    symptom: "ConsulAgentError\nExternallyManagedConfigError",
    repair: "Manual: the finding gives the next step. The controller tries again by itself.",
};

const MISSING: Code = Code {
    name: "mesh/resource-missing",
    meaning: "A resource says that it is synced, and Consul lacks its config entry, as after a restore or a deletion by hand. The \
              controller looks only when the resource changes.",
    symptom: "Config entry not found for",
    repair: "Opt-in: annotate the resource, so that the controller writes it again. What it will allow, deny or reroute is shown first.",
};

const STUCK: Code = Code {
    name: "mesh/resource-stuck",
    meaning: "A resource has been held in deletion by a finalizer for a minute, or at all if no controller of Consul's is left. Its namespace \
              and its CRD cannot go either.",
    symptom: "Some content in the namespace has finalizers remaining: finalizers.consul.hashicorp.com",
    repair: "Opt-in where the controller is gone: remove Consul's finalizer. Otherwise manual, since the entry would stay in force.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &Facts, out: &mut Findings) -> Result<(), Problem> {
    each(
        &facts.resources,
        out,
        |one| &one.name,
        |resource, out| match &resource.state {
            ResourceState::Synced { .. }
                if facts.is_abandoned
                    && matches!(resource.name.kind, Kind::Custom(kind) if kind.is_known_entry()) =>
            {
                let message = "It was synced once, and no controller of Consul's is left to keep it so.";
                out.find(
                    UNSYNCED
                        .at(Severity::Warning, resource.name.clone(), message)
                        .repair(Remedy::manual("install the injector, or delete the resource")),
                );
            }
            ResourceState::Synced { is_compared } => {
                out.pass(&resource.name);
                out.seen(format!(
                    "{} is {}",
                    resource.name,
                    if *is_compared { "synced, and in Consul" } else { "in force by its conditions" }
                ));
            }
            ResourceState::Unsynced(reason) => out.find(unsynced(facts, resource, reason.as_ref())),
            ResourceState::Missing { entry, effects } => {
                // Without that entry, a peer is told the servers' own addresses.
                let is_mesh = matches!(resource.name.kind, Kind::Custom(kind) if kind.entry_kind() == "mesh");
                let sets = facts.owner.iter().filter(|_| is_mesh);
                out.find(sets.fold(missing(facts, resource, entry, effects), |finding, set| {
                    finding.takes_away(MESH_ENTRY, set)
                }));
            }
            ResourceState::Changed { field } => out.find(changed(facts, resource, field)),
            ResourceState::Deleting { finalizers, reason } => {
                out.find(stuck(facts, resource, finalizers, reason.as_ref()));
            }
        },
    );
    Ok(())
}

fn unsynced(facts: &Facts, resource: &Resource, reason: Option<&Quote>) -> Finding {
    let known = reason.and_then(Quote::known_error);
    let is_own_fault = reason.is_some() && known.is_none_or(|error| error.effect == Effect::Other);
    let (message, advice, limit) = match reason {
        Some(_) => (
            "It is not in force: its controller has refused it.",
            "correct the resource; the controller then tries again",
            APPLY,
        ),
        None if facts.is_abandoned => (
            "It is not in force: no controller of Consul's is left.",
            "install the injector, or delete the resource",
            APPLY,
        ),
        None => (
            "It is not in force: no controller has acted on it.",
            "read the injector's log, and check that it watches this kind",
            CONTROLLER,
        ),
    };
    let remedy = Remedy::manual(known.map_or_else(|| advice.to_owned(), KnownError::advice));
    let finding = UNSYNCED
        .at(Severity::Error, resource.name.clone(), message)
        .evidence(reason.map(Quote::attributed))
        .repair(remedy.command(Command::kubectl(&["describe"]).object(&resource.name)))
        .passing(
            Grace::new(resource.unchanged_for, limit).or(facts.settling.only_if(!is_own_fault)),
            "its controller to sync it",
        );
    if is_own_fault { finding } else { after_consul(facts, finding) }
}

fn changed(facts: &Facts, resource: &Resource, field: &str) -> Finding {
    let message = format!(
        "It says that it is synced, but Consul's entry {} has another value for {field}.",
        resource.entry
    );
    let remedy = Remedy::manual("if that change is meant, make it in the resource too")
        .steps(["Otherwise edit the resource in any way, as by an annotation, and its controller writes the entry again.",
                "If it then says that the entry is managed elsewhere, delete the entry in Consul, and run `repair`."]);
    let grace = Grace::new(resource.unchanged_for, CONTROLLER).or(facts.settling);
    after_consul(
        facts,
        UNSYNCED
            .at(Severity::Error, resource.name.clone(), message)
            .repair(remedy)
            .passing(grace, "its controller to sync it"),
    )
}

fn missing(facts: &Facts, resource: &Resource, entry: &str, effects: &[String]) -> Finding {
    let action = Resync {
        resource: resource.name.clone(),
        entry: entry.to_owned(),
        installations: facts.installations.clone(),
    };
    let remedy = Remedy::opt_in(
        "have its controller write it again, verify",
        action,
        "It takes effect at once, and cannot be undone.",
    );
    let remedy = effects.iter().fold(remedy, |remedy, effect| remedy.costing(format!("It will {effect}.")));
    // A secondary datacenter gets its entries back from the primary.
    let replicates = facts.installations.iter().any(|one| one.settings.primary().is_some());
    MISSING
        .at(
            Severity::Error,
            resource.name.clone(),
            format!("It says that it is synced, but Consul has no entry {entry} of its kind."),
        )
        .repair(needing_controllers(facts, remedy))
        .passing(
            Grace::new(resource.unchanged_for, CONTROLLER).only_if(replicates),
            "its entry to be replicated",
        )
}

fn stuck(facts: &Facts, resource: &Resource, finalizers: &[String], reason: Option<&Quote>) -> Finding {
    let name = &resource.name;
    let others: Vec<&String> =
        finalizers.iter().filter(|one| !one.ends_with(CustomKind::FINALIZER)).collect();
    let is_consuls = others.len() < finalizers.len();
    let is_orphan = is_consuls && facts.is_abandoned;
    let remedy = if is_orphan {
        let kept = serde_json::json!({ "metadata": { "finalizers": others } }).to_string();
        let patch = Command::kubectl(&["patch"]).object(name).args(&["--type=merge", "-p", &kept]);
        let cost = "If its Consul still runs somewhere, the entry stays in force there.";
        Remedy::opt_in("remove Consul's finalizer, so that it goes", ReleaseFinalizer(name.clone()), cost)
            .command(patch)
            .needs(WEBHOOK, &any_webhook())
    } else if is_consuls {
        let known = reason.and_then(Quote::known_error).map(KnownError::advice);
        Remedy::manual(known.unwrap_or_else(|| "let its controller delete the entry: first delete what depends on it, and read the injector's log".to_owned()))
    } else {
        Remedy::manual("have the owner of that finalizer release it")
    };
    let gone = if is_orphan { ", and its controller is gone" } else { "" };
    let message = format!(
        "For {} its deletion has been held by {}{gone}.",
        span(resource.unchanged_for),
        some_of(finalizers)
    );
    let finding = STUCK
        .at(Severity::Error, name.clone(), message)
        .evidence(reason.map(Quote::attributed))
        .repair(remedy);
    let grace = Grace::new(resource.unchanged_for, CONTROLLER).or(facts.settling).only_if(!is_orphan);
    after_consul(facts, finding.passing(grace, "its controller to delete the entry"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::mesh::fixture::*;
    use crate::model::{Hidden, Speaker};

    fn judged(state: ResourceState, seconds: u64, facts: Facts) -> String {
        let name = Kind::Custom(CustomKind::new("ServiceDefaults")).named("shop", "web");
        let resource = Resource {
            name,
            entry: String::new(),
            state,
            unchanged_for: std::time::Duration::from_secs(seconds),
        };
        verdict(&report(&Facts { resources: part(resource), ..facts }))
            .replace("mesh/resource-", "")
            .replace("resources ", "")
    }

    #[test]
    fn a_resource_is_in_force_only_if_consul_has_it() {
        let refused =
            |text| ResourceState::Unsynced(Some(Quote::new(Speaker::Controller, text, &Hidden::nothing())));
        let deleting =
            || ResourceState::Deleting { finalizers: vec![CustomKind::FINALIZER.into()], reason: None };
        let (plain, settling, abandoned) = (
            Facts::default,
            || Facts { settling: running(), ..Facts::default() },
            || Facts { is_abandoned: true, ..Facts::default() },
        );
        for (state, seconds, facts, expected) in [
            (ResourceState::Synced { is_compared: true }, 0, plain(), "working"),
            (
                ResourceState::Synced { is_compared: false },
                0,
                abandoned(),
                "warning unsynced manual, failing",
            ),
            (
                refused("does not match defined listener protocol"),
                5,
                plain(),
                "info unsynced manual, pending",
            ),
            (
                refused("does not match defined listener protocol"),
                20,
                settling(),
                "error unsynced manual, failing",
            ),
            (refused("No cluster leader"), 600, settling(), "info unsynced manual, pending"),
            (ResourceState::Unsynced(None), 60, plain(), "error unsynced manual, failing"),
            (
                ResourceState::Missing { entry: "web".into(), effects: Vec::new() },
                0,
                plain(),
                "error missing opt-in, failing",
            ),
            (
                ResourceState::Changed { field: "protocol".into() },
                5,
                plain(),
                "info unsynced manual, pending",
            ),
            (
                ResourceState::Changed { field: "protocol".into() },
                60,
                plain(),
                "error unsynced manual, failing",
            ),
            (deleting(), 5, plain(), "info stuck manual, pending"),
            (deleting(), 60, plain(), "error stuck manual, failing"),
            (deleting(), 5, abandoned(), "error stuck opt-in, failing"),
        ] {
            assert_eq!(judged(state, seconds, facts), expected);
        }
    }

    #[test]
    fn the_printed_patch_keeps_the_finalizers_of_others() {
        let finalizers = [CustomKind::FINALIZER.to_owned(), "example.com/backup".to_owned()];
        let resource = Resource {
            name: Kind::Custom(CustomKind::new("ServiceDefaults")).named("shop", "web"),
            entry: String::new(),
            state: ResourceState::Unsynced(None),
            unchanged_for: std::time::Duration::ZERO,
        };
        let finding = stuck(&Facts { is_abandoned: true, ..Facts::default() }, &resource, &finalizers, None);
        let command = finding.repair.unwrap().commands[0].to_string();
        assert!(command.contains(r#"{"finalizers":["example.com/backup"]}"#), "{command}");
    }
}
