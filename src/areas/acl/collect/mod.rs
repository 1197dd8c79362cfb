//! The first look at an installation: each server, and then the state that they share.

mod bootstrap;
pub mod clients;
mod components;
mod doors;
mod holders;
pub mod init_job;
pub mod logins;
pub mod observe;
pub mod recorded_job;
mod replication_token;
mod server;
mod shared;
pub mod stale_holders;
pub mod watch;

use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use k8s_openapi::api::batch::v1::Job;

use super::facts::{Acls, Facts};
use super::needs::{CLIENTS, COMPONENTS, DOORS, LOGIN_TOKENS, LOGINS, LOGS};
use crate::areas::shared::ConsulContext;
use crate::audit::{CollectContext, Need, Observe};
use crate::client::consul::Agent;
use crate::consul::Installation;
use crate::consul::pods::Consumers;
use crate::consul::release::{self, Release};
use crate::model::{Problem, Reading};

pub use bootstrap::assess;
pub use server::{may_write_node_now, read_server};

/// An agent for cluster-wide reads, or why there is none.
type UsableAgent<'a> = Result<&'a Agent, Problem>;

pub async fn collect(context: CollectContext<'_>) -> Facts {
    let (installations, namespace) = (&context.consul().installations, context.scope.namespace.as_deref());
    let releases = async {
        let wanted = installations.found().is_some() && context.scope.subject.is_none();
        if wanted {
            release::serverless(&context.cluster.kube, namespace).await.unwrap_or_default()
        } else {
            Vec::new()
        }
    };
    let (read, serverless) = tokio::join!(
        join_all(installations.items().map(|one| Box::pin(read_installation(context, one)))),
        releases
    );
    let external = serverless.into_iter().filter(|one| one.is_external).map(|one| one.installation);
    let external =
        external.filter_map(|one| Some(Release { namespace: one.namespace, name: one.release? })).collect();
    Facts { installations: installations.as_ref().map(|_| read), external }
}

async fn if_needed<T>(
    context: CollectContext<'_>,
    need: Need,
    read: impl Future<Output = Result<T, Problem>>,
) -> Reading<T> {
    if context.needs.has(need) { Reading::of(Box::pin(read).await) } else { Reading::Skipped }
}

async fn read_installation(context: CollectContext<'_>, installation: &Installation) -> Acls {
    let (round, kube, job) = (context.consul(), &context.cluster.kube, installation.init_job());
    let job = async {
        Box::pin(init_job::read(kube, installation, &Reading::from(kube.get::<Job>(&job).await))).await
    };
    let servers = async {
        let session = round.after_election(installation).await.session(installation).await;
        let read = installation.servers.iter().map(|pod| read_server(&session, pod, context.needs.has(LOGS)));
        let (servers, agents): (Vec<_>, Vec<_>) = join_all(read).await.into_iter().unzip();
        (session, servers, agents)
    };
    let (shared, (session, servers, agents), consumers, (job, job_error, job_record)) = tokio::join!(
        round.servers(installation),
        servers,
        Box::pin(read_consumers(context, installation)),
        job
    );
    let mut consul = Acls {
        shared,
        read_at: kube.clock().now(),
        servers,
        job,
        job_error,
        job_record,
        token_source: session.token().ok().map(|(_, source)| source),
        has_stray_token: session.supplied.is_none() && !context.cluster.credentials.tokens.is_empty(),
        needs_proof: context.observe.prove,
        ..Acls::default()
    };
    if consul.acls_are_off() {
        return consul;
    }

    // A tunnel may carry only one request at a time, so these reads are spread over the servers.
    let [first, second, third] = usable_agents(&consul, &agents);

    let consumers = match consumers {
        None if needs_consumers(context) => Some(round.consumers(installation).await),
        consumers => consumers,
    };
    let components = async {
        match &consumers {
            Some(consumers) if context.needs.has(COMPONENTS) => {
                Reading::of(components::read(&session, consumers, third.clone(), &consul).await)
            }
            _ => Reading::Skipped,
        }
    };
    let first_look =
        CollectContext { observe: Observe { limit: Some(Duration::ZERO), ..context.observe }, ..context };
    let holders = consumers
        .as_ref()
        .map(|consumers| Box::pin(holders::read(first_look, &session, second.clone(), consumers)));
    let doors = Box::pin(if_needed(context, DOORS, doors::read(&session, [second.clone(), first.clone()])));
    let read_holders;
    (
        (consul.bootstrap, consul.supplied_token),
        consul.replication,
        consul.tokens,
        consul.policy,
        consul.components,
        read_holders,
        consul.doors,
    ) = tokio::join!(
        bootstrap::read(&session, first.clone()),
        shared::replication(&session, &second, &consul),
        shared::tokens(&session, &second, &consul),
        shared::agent_policy(&session, &third, &consul),
        components,
        OptionFuture::from(holders),
        doors
    );
    consul.holders = read_holders.unwrap_or_default();
    if let Ok(agent) = second {
        consul.replication_token =
            Box::pin(replication_token::read(&session, agent, &consul)).await.map(Box::new);
    }
    let has_login_gap = consul.logins().any(|login| login.gap.found().is_some());
    if has_login_gap && matches!(consul.job_record, Reading::Skipped) {
        consul.job_record = init_job::summarise_record(kube, installation).await;
    }
    if is_bootstrap_in_doubt(context, &consul) && matches!(consul.components, Reading::Skipped) {
        let consumers = match consumers {
            Some(consumers) => consumers,
            None => round.consumers(installation).await,
        };
        consul.components = Reading::of(components::read(&session, &consumers, third, &consul).await);
    }
    consul
}

/// If Consul accepts no token of ours, only the components' and the servers' tokens show whether it is bootstrapped.
fn is_bootstrap_in_doubt(context: CollectContext<'_>, consul: &Acls) -> bool {
    context.needs.has(LOGS)
        && consul.installation.token_secret().is_some()
        && consul.bootstrap.known().is_ok()
        && !consul.knows_a_token()
}

fn needs_consumers(context: CollectContext<'_>) -> bool {
    [COMPONENTS, CLIENTS, LOGINS, LOGIN_TOKENS].into_iter().any(|need| context.needs.has(need))
}

/// Lists the pods while the servers are being asked. `None` if the pods may not be needed.
async fn read_consumers(
    context: CollectContext<'_>,
    installation: &Installation,
) -> Option<Result<Consumers, Problem>> {
    if !installation.settings.acls_enabled || !needs_consumers(context) {
        return None;
    }
    Some(context.consul().consumers(installation).await)
}

/// Agents for cluster-wide reads: each has a leader and a working ACL system. One may be returned several times.
fn usable_agents<'a>(consul: &Acls, agents: &'a [Option<Agent>]) -> [UsableAgent<'a>; 3] {
    let servers = || consul.servers.iter().zip(agents);
    let able = servers().filter(|(server, _)| server.is_usable());
    // One that has failed its last request is asked only if there is no other.
    let (sound, doubtful): (Vec<_>, _) = able.partition(|(server, _)| server.tokenless.found().is_some());
    let mut turns = if sound.is_empty() { doubtful } else { sound }
        .into_iter()
        .filter_map(|(_, agent)| agent.as_ref())
        .cycle();
    std::array::from_fn(|_| {
        turns.next().ok_or_else(|| {
            let problem = servers().find_map(|(server, _)| server.agent.known().err());
            problem.unwrap_or_else(|| Problem::new("no server answered", "run this again"))
        })
    })
}
