//! Adds the keyring, the stored certificate and the release's other pods to what the round knows of the servers.

mod certificates;
pub mod dependents;
mod gossip;

use futures::future::{OptionFuture, join_all};

use super::facts::{Facts, RaftCluster};
use super::needs::{DEPENDENTS, KEYRING};
use crate::areas::shared::ConsulContext;
use crate::audit::CollectContext;
use crate::client::Cluster;
use crate::client::kube::last_write;
use crate::consul::config::Startup;
use crate::consul::{Installation, Round};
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
        let (servers, dependents) =
            tokio::join!(read_installation(round, one, keyring), OptionFuture::from(dependents));
        RaftCluster { dependents: dependents.map_or(Reading::Skipped, Reading::of), ..servers }
    }))
    .await;
    Facts { installations: round.installations.as_ref().map(|_| read) }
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
        dependents: Reading::Skipped,
        shared,
    }
}
