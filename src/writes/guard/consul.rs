//! The preconditions of a reload, and of a change of the gossip keyring.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;

use crate::client::kube::LogPart;
use crate::consul::config::Startup;
use crate::consul::keyring::Reach;
use crate::consul::{CONTAINER, Installation, Session, log, of_servers, read_pod};
use crate::inventory::volumes::Layout;
use crate::model::ObjectRef;
use crate::writes::Run;

const WHOLE_LOG: LogPart = LogPart::End { lines: 200_000 };

/// `servers` is the StatefulSet, or one of its pods.
async fn read(run: &Run, servers: &ObjectRef) -> Result<(Installation, Startup)> {
    let (kube, gone) = (&run.cluster().kube, || format!("{servers} is gone"));
    let installation = of_servers(kube, servers).await?.with_context(gone)?;
    let set: StatefulSet = kube.get(&installation.stateful_set()).await?.with_context(gone)?;
    Ok((installation, Startup::read(kube, &set).await))
}

/// A reload that fails half-way drops the server's own services and checks, and any reload the tokens that it holds
/// only in memory.
pub async fn require_lossless_reload(run: &Run, pod: &ObjectRef) -> Result<()> {
    let (_, startup) = read(run, pod).await?;
    let own = run.cluster().kube.get::<Pod>(pod).await?.and_then(|pod| pod.spec);
    let mounts = Layout::of(pod.namespace.as_deref().unwrap_or_default(), &own.unwrap_or_default(), &[]);
    if let Some(fault) = startup.fault(&mounts.beyond(&startup.layout))? {
        bail!("the reload would fail: {fault}");
    }
    match loses_token(run, pod, &startup, false).await? {
        Some(why) => bail!("the reload would wipe its agent token: {why}"),
        None => Ok(()),
    }
}

pub async fn require_signal_reloads(run: &Run, pod: &ObjectRef) -> Result<()> {
    let (installation, _) = read(run, pod).await?;
    ensure!(
        !installation.shares_processes,
        "the pod shares its processes, so the signal would not go to Consul"
    );
    require_lossless_reload(run, pod).await
}

/// Why this server would be without the token that it has now. What it runs with counts, not what its files say.
pub async fn loses_token(
    run: &Run,
    pod: &ObjectRef,
    startup: &Startup,
    is_restarted: bool,
) -> Result<Option<&'static str>> {
    let (kube, tokens) = (&run.cluster().kube, startup.tokens);
    if !tokens.are_needed {
        return Ok(None);
    }
    let installation = of_servers(kube, pod).await?.with_context(|| format!("{pod} is gone"))?;
    let (session, server) = tokio::join!(Session::open(run.cluster(), &installation), read_pod(kube, pod));
    let running = async { session.reach(&server).await.ok()?.agent.describe().await.ok() }.await;
    if running.as_ref().is_some_and(|agent| agent.has_acls == Some(false)) {
        return Ok(None);
    }
    let has_persisted =
        tokens.are_persisted && running.and_then(|agent| agent.persists_tokens) != Some(false);
    let why = match (has_persisted, is_restarted && !installation.keeps_data) {
        (true, false) => return Ok(None),
        (true, true) => "its data folder goes with the pod",
        (false, _) => "it runs without acl.enable_token_persistence",
    };
    let was_given_one = async || {
        anyhow::Ok(
            log::lines(&kube.log(pod, CONTAINER, WHOLE_LOG).await?).any(|line| line.is_token_assignment()),
        )
    };
    Ok((!tokens.is_configured || was_given_one().await?).then_some(why))
}

pub async fn require_every_member(run: &Run, servers: &ObjectRef) -> Result<()> {
    let (installation, startup) = read(run, servers).await?;
    let session = Session::open(run.cluster(), &installation).await;
    let reach = Reach::read(&session, &session.reach_any().await?.1, &startup).await?;
    reach.objection().map_or(Ok(()), |objection| bail!(objection))
}
