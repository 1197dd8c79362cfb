//! Keeps Consul's quorum, and where it can also its leader, through the loss of some servers.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::taken::{Loss, Workload};
use crate::client::consul::Grant;
use crate::consul::quorum::{self, TokenlessFallback};
use crate::consul::{CONTAINER, Installation, Session, of_servers, runs_servers};
use crate::inventory::PodState;
use crate::model::ConsulOperation;
use crate::model::text::some_of;
use crate::writes::{Run, poll};

const TRANSFER_TIMEOUT: Duration = Duration::from_secs(30);

/// `None` unless the workload is Consul's servers, and Consul runs in a pod that it loses.
async fn servers_at_stake(run: &Run, workload: &Workload, loss: &Loss<'_>) -> Result<Option<Installation>> {
    let may_vote = |pod: &Pod| pod.running_since(CONTAINER).is_some();
    if !workload.stateful_set.as_ref().is_some_and(runs_servers) || !loss.pods().any(may_vote) {
        return Ok(None);
    }
    Ok(of_servers(&run.cluster().kube, &workload.name).await?)
}

/// A server is Ready before it votes, so all that one change takes count as lost together.
pub async fn require_kept(run: &Run, workload: &Workload, pods: &[Pod], loss: &Loss<'_>) -> Result<()> {
    let Some(installation) = servers_at_stake(run, workload, loss).await? else { return Ok(()) };
    let taken: Vec<String> = loss.pods().map(ResourceExt::name_any).collect();
    let session = Session::open(run.cluster(), &installation).await;
    let quorum = match quorum::read(&session, TokenlessFallback::Always).await {
        Err(_) if !loss.pods().any(PodState::is_ready) => return Ok(()),
        quorum => quorum.context("it is not known whether Consul can spare a server")?,
    };
    if !loss.pods().any(|pod| pod.is_ready() || quorum.voters.contains(&pod.name_any())) {
        return Ok(());
    }
    let recovered = pods.iter().filter(|pod| run.assumed.has_recovered(pod)).map(ResourceExt::name_any);
    let back: Vec<String> = recovered.chain(run.assumed.created_for(workload)).collect();
    let (left, needed) = quorum.without(&taken, &back);
    ensure!(
        left >= needed,
        "that would take {}, and leave {left} of the {needed} voters that Consul needs",
        some_of(&taken)
    );
    Ok(())
}

/// A leader that just stops leaves Consul without writes until the others notice. One that cannot hand over is taken anyway.
pub async fn move_leader_away(run: &Run, workload: &Workload, loss: &Loss<'_>) -> Result<()> {
    let Some(installation) = servers_at_stake(run, workload, loss).await? else { return Ok(()) };
    let session = Session::open(run.cluster(), &installation).await;
    let is_lost = |name: &str| loss.pods().any(|pod| pod.name_any() == name);
    let Some((_, agent)) = session.reach_leader().await.ok().filter(|(leader, _)| is_lost(&leader.name))
    else {
        return Ok(());
    };
    let is_able = agent.describe().await.is_ok_and(|agent| agent.can_transfer_leadership())
        && !matches!(agent.may(Grant::write("operator", "")).await, Ok(false));
    if !is_able {
        return Ok(());
    }
    let has_moved = async || session.reach_leader().await.map(|(leader, _)| !is_lost(&leader.name));
    let transfer = async {
        // The reply may be an error though it has worked, since the leader steps down while it answers.
        let _ = agent.transfer_leadership().await;
        if !run.cluster().is_rehearsal() {
            let _ =
                poll(&*run.cluster().progress, "another server to lead", TRANSFER_TIMEOUT, has_moved).await;
        }
        anyhow::Ok(())
    };
    run.send(installation.change(ConsulOperation::TransferLeadership), transfer).await
}
