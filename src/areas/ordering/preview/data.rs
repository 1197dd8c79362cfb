//! What an apply would do to the data in claims.

use std::collections::BTreeSet;

use super::fixed::Named;
use crate::areas::ordering::checks::claims::LEFT;
use crate::areas::ordering::claims::holds_state;
use crate::areas::ordering::workloads::RawSet;
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::client::kube::Kube;
use crate::inventory::workloads::list_stateful_sets;
use crate::model::text::count;
use crate::model::{Kind, Location, ObjectRef, Problem};

pub const OBJECT_CHECKS: &[Check<Sets>] =
    &[Check::new(&[&LEFT, &DELETED], &[Kind::StatefulSet, Kind::PersistentVolumeClaim], run)];

const DELETED: Code = Code {
    name: "ordering/data-deleted",
    meaning: "With `doctor -f`: the apply deletes claims. A claim leaves the manifests, or a StatefulSet goes or shrinks whose \
              `persistentVolumeClaimRetentionPolicy` is `Delete`. Unless their volumes are retained, the data goes with them.",
    symptom: "",
    repair: "Manual: take a backup; or first apply `Retain`, or the annotation `helm.sh/resource-policy: keep`.",
};

/// The sets with claims before the apply, and all after it.
pub struct Sets {
    old: Vec<RawSet>,
    new: Vec<(RawSet, Location)>,
    /// `old` are the cluster's, of which the manifests may leave some out and keep them all the same.
    is_live: bool,
    dropped_claims: Vec<(ObjectRef, Location)>,
}

/// A set that is malformed is reported by the other checks.
fn sets_in(named: &Named<'_>, wanted: impl Fn(&ObjectRef) -> bool) -> Vec<(RawSet, Location)> {
    let sets = named.iter().filter(|(name, manifest)| {
        name.kind == Kind::StatefulSet && manifest.may_hold("volumeClaimTemplates") && wanted(name)
    });
    sets.filter_map(|(name, manifest)| {
        Some((manifest.typed(name.namespace.as_deref()?).ok()?, manifest.locate(&[])))
    })
    .collect()
}

pub fn against_base(earlier: &Named<'_>, named: &Named<'_>, out: &mut Findings) {
    let is_kept = |manifest: &crate::documents::Manifest| {
        ["\"helm.sh/resource-policy\":\"keep\"", "Prune=false", "toolkit.fluxcd.io/prune"]
            .iter()
            .any(|mark| manifest.may_hold(mark))
    };
    let may_lose_claims = |name: &ObjectRef| match (earlier.get(name), named.get(name)) {
        (Some(_), Some(new)) => new.may_hold("whenScaled"),
        _ => true,
    };
    let dropped = earlier.iter().filter(|(name, manifest)| {
        name.kind == Kind::PersistentVolumeClaim && !named.contains_key(name) && !is_kept(manifest)
    });
    let sets = Sets {
        old: sets_in(earlier, may_lose_claims).into_iter().map(|(raw, _)| raw).collect(),
        new: sets_in(named, may_lose_claims),
        is_live: false,
        dropped_claims: dropped.map(|(name, manifest)| (name.clone(), manifest.locate(&[]))).collect(),
    };
    out.run(OBJECT_CHECKS, &sets);
}

/// A list that fails is reported by the other checks.
pub async fn against_cluster(kube: &Kube, named: &Named<'_>, out: &mut Findings) {
    let (mut old, new) = (Vec::new(), sets_in(named, |_| true));
    for namespace in new.iter().map(|(raw, _)| raw.set.name.namespace.as_deref()).collect::<BTreeSet<_>>() {
        old.extend(list_stateful_sets::<RawSet>(kube, namespace).await.unwrap_or_default());
    }
    out.run(OBJECT_CHECKS, &Sets { old, new, is_live: true, dropped_claims: Vec::new() });
}

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(sets: &Sets, out: &mut Findings) -> Result<(), Problem> {
    let deleted = |subject: &ObjectRef, location: Option<&Location>, message: String| Finding {
        location: location.cloned(),
        ..DELETED
            .at(Severity::Warning, subject.clone(), message)
            .repair(Remedy::manual("take a backup first, or have the claims kept"))
    };
    let added: Vec<_> = sets
        .new
        .iter()
        .filter(|(new, _)| holds_state(new) && sets.old.iter().all(|old| old.set.name != new.set.name))
        .collect();
    for old in sets.old.iter().filter(|old| holds_state(old)) {
        let name = &old.set.name;
        if let Some((new, location)) = sets.new.iter().find(|(new, _)| new.set.name == *name) {
            let lost = old.set.replicas.saturating_sub(new.set.replicas);
            if lost > 0 && new.claims.goes_with_its_pod {
                out.find(deleted(
                    name,
                    Some(location),
                    format!(
                        "It loses {}, and whenScaled is Delete, so their claims would be deleted.",
                        count(lost, "pod")
                    ),
                ));
            }
            continue;
        }
        let takes_its_place = |new: &RawSet| {
            !sets.is_live
                || (new.claims.release.is_some()
                    && new.claims.release == old.claims.release
                    && new.claims.templates == old.claims.templates)
        };
        let likeness = |new: &RawSet| {
            new.set.name.name.chars().zip(name.name.chars()).take_while(|(one, other)| one == other).count()
        };
        let successor =
            added.iter().filter(|(new, _)| takes_its_place(new)).max_by_key(|(new, _)| likeness(new));
        if old.claims.goes_with_the_set && (!sets.is_live || successor.is_some()) {
            out.find(deleted(
                name,
                successor.map(|(_, location)| location),
                "It goes, and whenDeleted is Delete, so its claims would be deleted.".to_owned(),
            ));
        } else if let Some((new, location)) = successor {
            let message = format!(
                "{name} goes, and this set starts with empty claims. The data stays in the old ones."
            );
            let finding = LEFT
                .at(Severity::Warning, new.set.name.clone(), message)
                .repair(Remedy::manual("keep the name, or move the data"));
            out.find(Finding { location: Some(location.clone()), ..finding });
        }
    }
    for (claim, location) in &sets.dropped_claims {
        out.find(deleted(
            claim,
            Some(location),
            "It leaves the manifests, so Helm or a pruning sync would delete it.".to_owned(),
        ));
    }
    Ok(())
}
