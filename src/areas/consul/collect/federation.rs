//! Asks each other datacenter for an answer, through this one.

use std::collections::BTreeSet;
use std::time::Instant;

use futures::future::join_all;

use crate::areas::consul::facts::{Federation, OtherDatacenter, RaftCluster};
use crate::areas::shared::ConsulContext;
use crate::audit::{CollectContext, SAMPLE_EVERY};
use crate::client::consul::{ConsulError, Silence};
use crate::consul::federation::Datacenter;
use crate::consul::timers::ELECTION;
use crate::consul::{Installation, Round, gateways};
use crate::model::{Problem, Reading};

/// Reads the federation; skipped where no server knows a leader.
pub async fn read(round: &Round, installation: &Installation) -> Reading<Federation> {
    let session = round.after_election(installation).await.session(installation).await;
    let Ok((_, agent)) = session.reach_any().await else { return Reading::Skipped };
    let read = async {
        let primary = installation.settings.primary().map(str::to_owned);
        let mut names: BTreeSet<String> = agent.datacenters().await?.into_iter().chain(primary).collect();
        if names.len() < 2 {
            return Ok(None);
        }
        names.remove(installation.settings.own_datacenter());
        let answers = join_all(names.into_iter().map(async |name| (agent.ask_datacenter(&name).await, name)));
        // The gateways only explain a silence.
        let (answers, own, gateways, far) = tokio::join!(
            answers,
            Datacenter::read(installation, &agent),
            gateways::read(&session, &agent),
            agent.federated_gateways()
        );
        let (mut far, mut others) = (far.unwrap_or_default(), Vec::new());
        for (answer, name) in answers {
            if let Err(error @ ConsulError::Silent(Silence::Server(_))) = answer {
                return Err(Problem::from(error));
            }
            let gateways = far.remove(&name).into_iter().flatten().map(|one| one.wan).collect();
            others.push(OtherDatacenter {
                name,
                silence: answer.err().map(|error| Problem::from(error).reason),
                gateways,
                seen: None,
            });
        }
        Ok(Some(Federation { own, gateways: Reading::of(gateways), others }))
    };
    read.await.into()
}

pub fn has_silence(cluster: &RaftCluster) -> bool {
    cluster
        .federation
        .found()
        .is_some_and(|federation| federation.others.iter().any(|one| one.silence.is_some()))
}

/// Asks a silent datacenter again for a while, since it may only be electing a leader.
pub async fn watch(context: CollectContext<'_>, cluster: &mut RaftCluster) {
    let (started, limit) = (Instant::now(), context.observe.limit.unwrap_or(ELECTION).min(ELECTION));
    let _waiting = has_silence(cluster)
        .then(|| context.cluster.progress.waiting("Asking the other datacenters again", limit));
    while has_silence(cluster) && started.elapsed() < limit {
        tokio::time::sleep(SAMPLE_EVERY.min(limit)).await;
        cluster.federation = Box::pin(read(&context.consul().next(), &cluster.installation)).await;
    }
}
