//! Lists only labels. Records are read whole only where the latest one is not deployed.

use std::collections::BTreeSet;

use futures::future::{OptionFuture, join_all};
use futures::stream::{self, StreamExt};
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::facts::{Facts, Leftovers, RecordFacts, Release, Rollback};
use super::{RECORDS, REMAINS, rollback};
use crate::audit::CollectContext;
use crate::client::kube::{Filter, Kube, KubeError, Metadata};
use crate::consul::claims::{self, Claim};
use crate::consul::release;
use crate::inventory::flux;
use crate::inventory::helm::{self, Record, Revision, Status};
use crate::model::{Kind, ObjectRef, Problem, Reading};

/// A record may unpack to many megabytes.
const MAX_RECORDS_AT_ONCE: usize = 4;
const BOOTSTRAP_TOKEN: &str = "bootstrap-acl-token";
/// The other Secrets that the chart's Jobs make, after the prefix; and any that ends in `-acl-token`.
const MADE_BY_JOBS: [&str; 5] = ["ca-cert", "ca-key", "server-cert", "gossip-encryption-key", "federation"];

pub async fn collect(context: CollectContext<'_>) -> Facts {
    let (kube, namespace) = (&context.cluster.kube, context.scope.namespace.as_deref());
    let made_by_jobs = Filter::label("managed-by", "consul-k8s").metadata_only().may_lag(true);
    let remains = async {
        tokio::join!(
            claims::list(kube, namespace),
            kube.list::<Metadata>(Kind::Secret, namespace, &made_by_jobs)
        )
    };
    let (sets, revisions, remains) = tokio::join!(
        crate::consul::server_sets(kube, namespace),
        helm::revisions(kube, namespace),
        OptionFuture::from(context.needs.has(REMAINS).then_some(remains))
    );
    let servers: Vec<_> = sets.iter().flatten().collect();
    let installations = servers.iter().map(|set| Kind::StatefulSet.of(&set.metadata)).collect();
    let mut facts = Facts { installations, ..Facts::default() };
    if context.needs.has(RECORDS) {
        facts.releases = match &revisions {
            Ok(revisions) => Reading::of(read_releases(kube, revisions.clone(), &servers).await),
            Err(error) => Reading::Unreadable(error.clone().into()),
        };
    }
    if let Some((claims, secrets)) = remains {
        (facts.unlisted_claims, facts.unlisted_secrets) = (
            claims.as_ref().err().cloned().map(Problem::from),
            secrets.as_ref().err().cloned().map(Problem::from),
        );
        let secrets = secrets.into_iter().flatten().map(|secret| Kind::Secret.of(&secret.metadata));
        let remains = Remains { claims: claims.unwrap_or_default(), secrets: secrets.collect(), revisions };
        facts.leftovers = match sets {
            Ok(_) => Reading::of(remains.read_leftovers(kube, &facts.installations).await),
            Err(error) => Reading::Unreadable(error.into()),
        };
    }
    Facts { read_at: kube.clock().now(), ..facts }
}

/// Reads each release in `revisions`, and those of these servers whose records Flux keeps outside the scope.
async fn read_releases(
    kube: &Kube,
    mut revisions: Vec<Revision>,
    servers: &[&StatefulSet],
) -> Result<Vec<Release>, Problem> {
    let mut homes = Vec::new();
    for set in servers {
        let Some(release) = flux::release_of(&set.metadata) else {
            homes.push((*set, set.namespace()));
            continue;
        };
        let home = flux::storage_namespace(kube, &release).await;
        let is_own = |one: &Revision| {
            one.secret.namespace.as_ref() == Some(&home) && set.labels().get("release") == Some(&one.release)
        };
        if !revisions.iter().any(is_own) {
            match helm::revisions(kube, Some(&home)).await {
                Err(error) if error.is_forbidden() => {}
                elsewhere => revisions.extend(elsewhere?.into_iter().filter(is_own)),
            }
        }
        homes.push((*set, Some(home)));
    }
    Ok(read_latest(kube, &revisions, &homes).await)
}

/// Reads the latest revision of each release. `servers` each come with the namespace of their records.
async fn read_latest(
    kube: &Kube,
    revisions: &[Revision],
    servers: &[(&StatefulSet, Option<String>)],
) -> Vec<Release> {
    let of_same = |one| revisions.iter().filter(move |other| other.is_of_same_release(one));
    let latest = revisions.iter().filter(|one| {
        one.status != Status::Uninstalled && of_same(one).all(|other| other.number <= one.number)
    });
    let read = async |latest: &Revision, deployed: Option<&Revision>| {
        let own = servers.iter().find(|(set, home)| {
            *home == latest.secret.namespace && set.labels().get("release") == Some(&latest.release)
        });
        let set = own.map(|(set, _)| *set);
        let mut flux = set.and_then(|set| flux::release_of(&set.metadata));
        let servers = set.map(|set| Kind::StatefulSet.of(&set.metadata));
        let record = match latest.status {
            Status::Deployed => Reading::Skipped,
            _ => match latest.record(kube).await {
                Ok(record) => {
                    let record = record?;
                    flux = flux.or_else(|| flux_of(&record));
                    Reading::Found(summarise(&record, read_rollback(kube, &record, deployed, set).await))
                }
                Err(problem) => Reading::Unreadable(problem),
            },
        };
        Some(Release {
            latest: latest.clone(),
            deployed: deployed.map(|one| one.number),
            servers,
            flux,
            record,
        })
    };
    let reads = latest.map(|one| {
        let deployed = of_same(one).filter(|other| other.status == Status::Deployed);
        read(one, deployed.max_by_key(|other| other.number))
    });
    stream::iter(reads).buffered(MAX_RECORDS_AT_ONCE).filter_map(std::future::ready).collect().await
}

async fn read_rollback(
    kube: &Kube,
    latest: &Record,
    deployed: Option<&Revision>,
    servers: Option<&StatefulSet>,
) -> Option<Rollback> {
    let (record, namespace) = (deployed?.record(kube).await.ok()??, deployed?.secret.namespace.as_deref()?);
    let [latest, deployed] = [latest, &record].map(|record| record.objects(rollback::KINDS));
    Some(rollback::between(&latest, &deployed, namespace, servers))
}

/// Flux labels each object that it installs.
fn flux_of(record: &Record) -> Option<ObjectRef> {
    let objects = record.objects(&[Kind::StatefulSet, Kind::Deployment, Kind::DaemonSet, Kind::Service]);
    objects.iter().find_map(|object| flux::release_of(&Metadata::deserialize(object).ok()?.metadata))
}

fn summarise(record: &Record, rollback: Option<Rollback>) -> RecordFacts {
    let hook = record
        .hooks
        .iter()
        .flatten()
        .find(|hook| matches!(hook.last_run.phase.as_str(), "Running" | "Failed"));
    RecordFacts {
        chart: record.chart().clone(),
        description: Some(record.description()),
        hook: hook.map(|hook| format!("{}/{}", hook.kind.to_lowercase(), hook.name)),
        rollback,
        frozen: record.frozen_objects(),
    }
}

struct Remains {
    claims: Vec<Claim>,
    secrets: Vec<ObjectRef>,
    revisions: Result<Vec<Revision>, KubeError>,
}

impl Remains {
    /// Certificates alone are no sign of a removed installation: an install makes them before its servers.
    async fn read_leftovers(
        &self,
        kube: &Kube,
        installations: &[ObjectRef],
    ) -> Result<Vec<Leftovers>, KubeError> {
        let set_beside =
            |object: &ObjectRef, name| ObjectRef { kind: Kind::StatefulSet, name, ..object.clone() };
        let of_claims = self.claims.iter().map(|claim| set_beside(&claim.name, claim.set.clone()));
        let of_tokens = self.secrets.iter().filter_map(|secret| {
            Some(set_beside(secret, format!("{}server", secret.name.strip_suffix(BOOTSTRAP_TOKEN)?)))
        });
        let gone: BTreeSet<ObjectRef> =
            of_claims.chain(of_tokens).filter(|set| !installations.contains(set)).collect();
        let read = join_all(gone.into_iter().map(|set| self.read_one(kube, set))).await;
        read.into_iter().filter_map(Result::transpose).collect()
    }

    async fn read_one(&self, kube: &Kube, set: ObjectRef) -> Result<Option<Leftovers>, KubeError> {
        let claims: Vec<&Claim> = self.claims.iter().filter(|claim| claim.is_of(&set)).collect();
        let beside = |kind, name| ObjectRef { kind, name, ..set.clone() };
        let prefix = set.name.strip_suffix("server").unwrap_or(&set.name);
        let (first_pod, token) = (
            beside(Kind::Pod, format!("{}-0", set.name)),
            beside(Kind::Secret, format!("{prefix}{BOOTSTRAP_TOKEN}")),
        );
        // Older charts do not label the token's Secret. A StatefulSet that is being replaced leaves its pods running.
        let (pod, stored, external) = tokio::join!(
            kube.get::<IgnoredAny>(&first_pod),
            kube.get::<IgnoredAny>(&token),
            release::workloads(kube, set.namespace.as_deref())
        );
        let is_installed = |one: &Revision| {
            one.secret.namespace == set.namespace
                && one.status != Status::Uninstalled
                && claims.iter().any(|claim| claim.release.as_ref() == Some(&one.release))
        };
        // The finding prints a deletion, so each sign of life must have been looked for.
        if pod?.is_some()
            || self.revisions.as_ref().map_err(KubeError::clone)?.iter().any(is_installed)
            || external?.iter().any(|one| one.name.name.starts_with(prefix))
        {
            return Ok(None);
        }
        let is_own = |secret: &&ObjectRef| {
            let part = secret
                .name
                .strip_prefix(prefix)
                .filter(|_| secret.namespace == set.namespace && **secret != token);
            part.is_some_and(|part| {
                MADE_BY_JOBS.contains(&part)
                    || (part.ends_with("-acl-token") && !self.has_longer_prefix(secret, prefix))
            })
        };
        Ok(Some(Leftovers {
            claims: claims.iter().map(|claim| claim.name.clone()).collect(),
            other_secrets: self.secrets.iter().filter(is_own).cloned().collect(),
            bootstrap_token: stored?.map(|_| token),
            set,
        }))
    }

    /// Whether the Secret belongs to an installation whose name only starts like this one's.
    fn has_longer_prefix(&self, secret: &ObjectRef, prefix: &str) -> bool {
        let of_claims = self.claims.iter().filter_map(|claim| claim.set.strip_suffix("server"));
        let of_tokens = self.secrets.iter().filter_map(|other| other.name.strip_suffix(BOOTSTRAP_TOKEN));
        of_claims.chain(of_tokens).any(|other| other.len() > prefix.len() && secret.name.starts_with(other))
    }
}
