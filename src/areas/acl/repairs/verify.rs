//! Proof by effect that a token works.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use crate::areas::acl::collect::read_server;
use crate::areas::acl::collect::watch::Watcher;
use crate::areas::acl::facts::Acls;
use crate::areas::acl::verdict::{self, TokenStatus, Verdict};
use crate::client::Cluster;
use crate::client::clock::elapsed;
use crate::client::consul::ConsulError;
use crate::consul::log::{Event, EventKind};
use crate::consul::{Installation, Servers, Session, Source, read_token};
use crate::model::{Kind, ObjectRef, Reading};
use crate::writes::{Run, poll};

/// A new token starts a sync within 3 s.
const SYNC_AFTER_NEW_TOKEN: Duration = Duration::from_secs(20);

/// Has the engine check that every server that answers accepts the token that is now in this Secret.
pub fn secret_holds_token(run: &Run, installation: &Installation, secret: &ObjectRef, key: &str) {
    let (cluster, installation, name, key) =
        (run.cluster().clone(), installation.clone(), secret.clone(), key.to_owned());
    run.verify(secret.clone(), &format!("that Consul accepts the token in {secret}"), async move {
        let stored = read_token(&cluster.kube, &name, &key).await;
        let Some(Some(token)) = stored.known()? else { bail!("{name} holds no token") };
        let session = Session::open(&cluster, &installation).await;
        let (_, leader) = session.reach_leader().await?;
        ensure!(
            leader.with_token(Some(token.clone())).knows_token().await?,
            "Consul does not know the token in {name}"
        );
        for server in &installation.servers {
            let Ok(contact) = session.reach(server).await else { continue };
            let holder = contact.agent.with_token(Some(token.clone()));
            let has_arrived = async || {
                Ok::<_, ConsulError>(holder.own_token().await.err() != Some(ConsulError::UnknownToken))
            };
            poll(
                &*cluster.progress,
                &format!("pod/{} to accept the token", server.name),
                super::FOLLOWER_LAG,
                has_arrived,
            )
            .await?;
        }
        if matches!(&installation.token, Source::Secret { name: own, .. } if *own == name.name) {
            // The user's token may be able to create tokens and nothing else.
            session.prefer_stored();
        }
        Ok(format!("Consul accepts the token in {name}"))
    });
}

/// Has the engine check that Consul accepts a write that the server makes from now on.
///
/// With coordinates disabled, the only proof is the first catalog write of a node that had `never_synced`.
pub fn writes_are_accepted(run: &Run, installation: &Installation, pod: &str, never_synced: bool) {
    let (cluster, installation, pod) = (run.cluster().clone(), installation.clone(), pod.to_owned());
    let changed_at = cluster.kube.clock().now();
    run.verify(
        installation.object(Kind::Pod, &pod),
        &format!("that Consul accepts the writes of pod/{pod}"),
        async move { watch(&cluster, installation, &pod, changed_at, never_synced).await },
    );
}

pub async fn watch(
    cluster: &Cluster,
    installation: Installation,
    pod: &str,
    changed_at: Timestamp,
    never_synced: bool,
) -> Result<String> {
    let session = Session::open(cluster, &installation).await;
    let Some(server_pod) = installation.servers.iter().find(|server| server.name == pod) else {
        bail!("pod/{pod} is no longer a server");
    };
    let (mut server, agent) = read_server(&session, server_pod, true).await;
    if let Reading::Found(log) = &mut server.log {
        // Not every log level prints the change, and a change of policy is never printed.
        log.record(Event { at: changed_at, kind: EventKind::TokenChanged });
    }
    let (servers, read_at) = (vec![server.clone()], cluster.kube.clock().now());
    let consul = Acls {
        shared: Servers { installation: installation.clone(), ..Servers::default() },
        servers,
        read_at,
        needs_proof: true,
        ..Acls::default()
    };
    let can_be_proven = verdict::has_coordinates(&consul, &server) && server.agent.found().is_some();

    if let (false, Some(agent), Some(facts)) = (can_be_proven, &agent, server.agent.found())
        && never_synced
    {
        let has_synced = async || {
            agent.catalog_node(&facts.node).await.map(|node| node.is_some_and(|node| node.has_synced()))
        };
        poll(&*cluster.progress, &format!("pod/{pod} to write its node"), SYNC_AFTER_NEW_TOKEN, has_synced)
            .await?;
        return Ok(format!("Consul accepted the node of pod/{pod}"));
    }

    // After the proof, wait for a full period with no denial, so that the next audit needs no watch.
    let is_done = |verdict: &Verdict| match verdict.status {
        TokenStatus::Working => {
            elapsed(changed_at, cluster.kube.clock().now()) > verdict::quiet_period(&consul)
        }
        // An election or a dropped connection may pass.
        TokenStatus::Unknown => !can_be_proven,
        _ => verdict.settled,
    };
    let expected = verdict::watch_period(&consul);
    let _waiting = cluster.progress.waiting(&format!("Verifying the next write of {pod}"), expected);
    let object = installation.object(Kind::Pod, pod);
    let watcher = Watcher { kube: &cluster.kube, consul: &consul, pod: object, agent: agent.as_ref() };
    watcher.watch(&mut server, 2 * expected, is_done).await;
    match verdict::of(&consul, &server) {
        Verdict { status: TokenStatus::Working, .. } => Ok(format!("Consul accepted a write from pod/{pod}")),
        verdict => bail!("the token of pod/{pod} is {}: {}", verdict.status, verdict.evidence),
    }
}
