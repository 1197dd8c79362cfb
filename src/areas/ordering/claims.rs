//! A set's claims are named after it, so another name means other, empty claims.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSetSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::facts::{LeftClaims, Program, Set};
use super::workloads::RawSet;
use crate::client::kube::{Filter, Kube, KubeError, Metadata};
use crate::inventory::workloads::LeanPod;
use crate::model::{Kind, ObjectRef, Reading};

const RELEASE_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "release"];

#[derive(Clone, Default)]
pub struct ClaimPlan {
    /// The names of the set's claim templates.
    pub templates: Vec<String>,
    pub release: Option<String>,
    /// `whenDeleted` is `Delete`.
    pub goes_with_the_set: bool,
    /// `whenScaled` is `Delete`.
    pub goes_with_its_pod: bool,
}

struct Claim {
    name: ObjectRef,
    release: Option<String>,
    created: Timestamp,
}

fn release_in(labels: Option<&std::collections::BTreeMap<String, String>>) -> Option<String> {
    RELEASE_LABELS.iter().find_map(|key| labels?.get(*key).cloned())
}

impl ClaimPlan {
    pub fn of(metadata: &ObjectMeta, spec: &StatefulSetSpec) -> Self {
        let policy = spec.persistent_volume_claim_retention_policy.clone().unwrap_or_default();
        Self {
            templates: spec
                .volume_claim_templates
                .iter()
                .flatten()
                .filter_map(|claim| claim.metadata.name.clone())
                .collect(),
            release: release_in(spec.selector.match_labels.as_ref())
                .or_else(|| release_in(metadata.labels.as_ref())),
            goes_with_the_set: policy.when_deleted.as_deref() == Some("Delete"),
            goes_with_its_pod: policy.when_scaled.as_deref() == Some("Delete"),
        }
    }
}

/// `TEMPLATE-SET`, of `TEMPLATE-SET-ORDINAL`.
fn stem(claim: &str) -> Option<&str> {
    claim.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<usize>().is_ok()).map(|(stem, _)| stem)
}

/// Whether the set has claims that this area judges. Consul has checks of its own, and an operator
/// makes and drops sets as it sees fit.
pub fn holds_state(raw: &RawSet) -> bool {
    !raw.claims.templates.is_empty()
        && raw.set.operator.is_none()
        && !matches!(raw.set.program, Program::Consul(_))
}

/// `all` are the sets in scope, whether or not they were chosen.
pub async fn read(kube: &Kube, namespace: Option<&str>, all: &[RawSet], sets: &mut [Set]) {
    let raw_of = |set: &Set| all.iter().find(|raw| raw.set.name == set.name);
    if !all.iter().any(holds_state) {
        return;
    }
    let of_claim = |Metadata { metadata }| {
        let created =
            metadata.creation_timestamp.as_ref().filter(|_| metadata.deletion_timestamp.is_none())?.0;
        Some(Claim {
            name: Kind::PersistentVolumeClaim.of(&metadata),
            release: release_in(metadata.labels.as_ref()),
            created,
        })
    };
    let claims =
        kube.scan(Kind::PersistentVolumeClaim, namespace, &Filter::default().metadata_only(), of_claim).await;
    let owned: BTreeSet<_> =
        all.iter()
            .flat_map(|raw| {
                raw.claims.templates.iter().map(|template| {
                    (raw.set.name.namespace.clone(), format!("{template}-{}", raw.set.name.name))
                })
            })
            .collect();
    let is_unowned = |claim: &&Claim| {
        stem(&claim.name.name)
            .is_some_and(|stem| !owned.contains(&(claim.name.namespace.clone(), stem.to_owned())))
    };
    let unowned: Vec<&Claim> = claims.iter().flatten().filter(is_unowned).collect();
    for set in sets
        .iter_mut()
        .filter(|set| set.template.layout.has_claims && (claims.is_err() || !unowned.is_empty()))
    {
        let Some(raw) = raw_of(set).filter(|raw| holds_state(raw)) else { continue };
        set.left_claims = match claims.as_ref().map(|claims| left_by(raw, claims, &unowned)) {
            Ok(Some(left)) => unmounted(kube, &set.name, left).await.into(),
            Ok(None) => Reading::Absent,
            Err(error) => Reading::Unreadable(error.clone().into()),
        };
    }
}

/// The older claims whose place this set's own have probably taken: by another name for the set, or for the template.
fn left_by(raw: &RawSet, claims: &[Claim], unowned: &[&Claim]) -> Option<LeftClaims> {
    let (set, plan) = (&raw.set.name, &raw.claims);
    let is_here = |claim: &&Claim| claim.name.namespace == set.namespace;
    let is_own = |claim: &&Claim| {
        plan.templates
            .iter()
            .any(|template| stem(&claim.name.name) == Some(&format!("{template}-{}", set.name)))
    };
    let first = claims.iter().filter(is_here).filter(is_own).min_by_key(|claim| claim.created)?;
    let is_predecessor = |claim: &&Claim| {
        let stem = stem(&claim.name.name).unwrap_or_default();
        let is_kin = |old: &str| match claim.release.as_ref().zip(plan.release.as_ref()) {
            Some((old, new)) => old == new,
            None => old.split('-').next() == set.name.split('-').next(),
        };
        let old_set = plan
            .templates
            .iter()
            .find_map(|template| stem.strip_prefix(template.as_str())?.strip_prefix('-'));
        claim.created < first.created && old_set.map_or(stem.ends_with(&format!("-{}", set.name)), is_kin)
    };
    let names: Vec<String> = unowned
        .iter()
        .copied()
        .filter(is_here)
        .filter(is_predecessor)
        .map(|claim| claim.name.name.clone())
        .collect();
    (!names.is_empty()).then(|| LeftClaims {
        names,
        successor: first.name.name.clone(),
        since: first.created,
    })
}

/// A claim that some pod mounts by its name has not been left.
async fn unmounted(
    kube: &Kube,
    set: &ObjectRef,
    mut left: LeftClaims,
) -> Result<Option<LeftClaims>, KubeError> {
    let claims_of = |LeanPod(pod)| {
        pod.spec
            .and_then(|spec| spec.volumes)
            .into_iter()
            .flatten()
            .filter_map(|volume| Some(volume.persistent_volume_claim?.claim_name))
    };
    let mounted = kube.scan(Kind::Pod, set.namespace.as_deref(), &Filter::default(), claims_of).await?;
    left.names.retain(|name| !mounted.contains(name));
    Ok((!left.names.is_empty()).then_some(left))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::ago;

    #[test]
    fn only_an_older_claim_of_the_same_family_is_taken_for_a_predecessor() {
        let spec = json!({ "selector": {}, "template": {}, "volumeClaimTemplates": [{ "metadata": { "name": "data" } }] });
        let raw: RawSet = serde_json::from_value(
            json!({ "metadata": { "name": "db-primary", "namespace": "a" }, "spec": spec }),
        )
        .unwrap();
        let claim = |name, age| Claim {
            name: Kind::PersistentVolumeClaim.named("a", name),
            release: None,
            created: ago(age),
        };
        let is_left =
            |name, age| left_by(&raw, &[claim("data-db-primary-0", 50)], &[&claim(name, age)]).is_some();
        assert!(is_left("data-db-master-0", 90) && is_left("store-db-primary-0", 90));
        assert!(
            !is_left("data-db-master-0", 10)
                && !is_left("data-cache-0", 90)
                && !is_left("logs-db-master-0", 90)
        );
    }
}
