//! Adds the keyring, the stored certificate and the release's other pods to what the round knows of the servers.

mod absent;
mod budgets;
mod certificates;
mod components;
pub mod dependents;
pub mod federation;
mod gossip;

use futures::future::{OptionFuture, join_all};

use super::facts::{Facts, RaftCluster, Versions};
use super::needs::{DEPENDENTS, KEYRING, OTHER_DATACENTERS};
use crate::areas::shared::ConsulContext;
use crate::audit::CollectContext;
use crate::client::Cluster;
use crate::client::consul::ConsulError;
use crate::client::kube::last_write;
use crate::consul::config::Startup;
use crate::consul::{Installation, Round, consul_container};
use crate::model::{ObjectRef, Problem, Reading};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyringRead {
    Never,
    Always,
}

pub async fn collect(context: CollectContext<'_>) -> Facts {
    let keyring = if context.needs.has(KEYRING) { KeyringRead::Always } else { KeyringRead::Never };
    let round = context.consul();
    let read = join_all(round.installations.items().map(async |one| {
        let dependents = context.needs.has(DEPENDENTS).then(|| Box::pin(dependents::read(round, one)));
        let federation = context.needs.has(OTHER_DATACENTERS).then(|| Box::pin(federation::read(round, one)));
        let (federation, servers, dependents, has_confirmed_leader) = tokio::join!(
            OptionFuture::from(federation),
            read_installation(round, one, keyring),
            OptionFuture::from(dependents),
            confirm_leader(round, one)
        );
        let mut cluster = RaftCluster {
            dependents: dependents.map_or(Reading::Skipped, Reading::of),
            has_confirmed_leader,
            federation: federation.unwrap_or_default(),
            ..servers
        };
        if cluster.misfits().next().is_some() {
            cluster.versions = Box::pin(versions(round, one)).await;
        }
        cluster
    }));
    let is_listed = round.installations.found().is_some();
    let absent = OptionFuture::from(
        is_listed.then(|| Box::pin(absent::releases(round, context.needs.has(DEPENDENTS)))),
    );
    let unsupported = OptionFuture::from(is_listed.then(|| absent::unsupported(round)));
    let (mut read, absent, unsupported) = tokio::join!(read, absent, unsupported);
    let (absent, unlisted) =
        absent.transpose().map_or_else(|problem| (None, Some(problem)), |all| (all, None));
    read.extend(absent.into_iter().flatten().filter(|one| context.scope.may_concern(&one.set())));
    Facts {
        installations: round.installations.as_ref().map(|_| read),
        unlisted,
        unsupported: unsupported.unwrap_or_default(),
    }
}

/// Asks whether a majority confirms the leader. Skipped where no server knows one.
async fn confirm_leader(round: &Round, installation: &Installation) -> Reading<bool> {
    let session = round.after_election(installation).await.session(installation).await;
    let Ok((_, agent)) = session.reach_any().await else { return Reading::Skipped };
    match agent.confirm_leader().await {
        Err(ConsulError::NoLeader) => Reading::Found(false),
        answer => Reading::of(answer.map(|()| true)),
    }
}

async fn versions(round: &Round, installation: &Installation) -> Versions {
    let (set, record) =
        tokio::join!(round.stateful_set(installation), installation.latest_record(&round.cluster.kube));
    let pod = set.spec.and_then(|spec| spec.template.spec);
    Versions {
        image: pod.and_then(|pod| consul_container(&pod)?.image.clone()),
        release: record.ok().flatten().map(|(revision, record)| (revision, record.chart().clone())),
    }
}

/// For a repair: the servers as they are now, over new connections.
pub async fn read_afresh(
    cluster: &Cluster,
    set: &ObjectRef,
    keyring: KeyringRead,
) -> Result<RaftCluster, Problem> {
    let found = crate::consul::of_servers(&cluster.kube, set).await?;
    let installation = found.ok_or_else(|| Problem::new(format!("{set} is gone"), "run doctor again"))?;
    Ok(Box::pin(read_installation(&Round::for_repair(cluster, &installation), &installation, keyring)).await)
}

async fn read_installation(round: &Round, installation: &Installation, keyring: KeyringRead) -> RaftCluster {
    let template = async {
        let set = round.stateful_set(installation).await;
        (Startup::read(&round.cluster.kube, &set).await, set)
    };
    let (shared, (startup, set)) = tokio::join!(round.servers(installation), template);
    let session = round.after_election(installation).await.session(installation).await;
    let is_wanted = keyring == KeyringRead::Always && !shared.servers.is_empty();
    let gossip = is_wanted
        .then(|| Box::pin(gossip::read(&session, &shared, &startup, &set, round.namespace.as_deref())));
    RaftCluster {
        scaled_at: last_write(&set.metadata, "/f:spec/f:replicas").map(|write| write.at),
        bootstrap_expect: startup.bootstrap_expect,
        tls: certificates::stored(&startup, &set, session.authority().await.as_ref()),
        gossip: OptionFuture::from(gossip).await.flatten(),
        shared,
        ..RaftCluster::default()
    }
}
