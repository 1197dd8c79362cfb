//! Reads an installation in rounds: each server, then the state that they share, then a watch of servers with no
//! verdict yet.

mod ahead;
mod bootstrap;
mod components;
mod holders;
pub mod init_job;
pub mod recorded_job;
mod server;
mod shared;

use std::time::Duration;

pub use bootstrap::assess;
use futures::future::{OptionFuture, join_all};
use k8s_openapi::api::batch::v1::Job;
pub use server::{may_write_node_now, read_server};

use super::consumers::{Census, Consumers};
use super::facts::{Consul, Facts, Holders};
use super::needs::{CLIENTS, COMPONENTS, LOGIN_TOKENS, LOGINS, LOGS, VERDICTS};
use super::verdict;
use super::watch::Watcher;
use crate::areas::acl::verdict::TokenStatus;
use crate::audit::CollectContext;
use crate::client::consul::Agent;
use crate::inventory::installation::leaders::{self, Agreement, ELECTION};
use crate::inventory::installation::{Installation, Session, external};
use crate::model::{Kind, Problem, Reading};

pub async fn collect(context: CollectContext<'_>) -> Facts {
    let (installations, namespace) = (&context.inventory.installations, context.scope.namespace.as_deref());
    let found = installations.found().map(Vec::as_slice).unwrap_or_default();
    let releases = async {
        let wanted = installations.found().is_some() && context.scope.subject.is_none();
        if wanted { external::releases(&context.inventory.cluster.kube, namespace).await } else { Vec::new() }
    };
    let census = Census::new(&context.inventory.workloads, found);
    let (read, mut external) = tokio::join!(
        join_all(found.iter().map(|one| Box::pin(read_installation(context, &census, one)))),
        releases
    );
    external.retain(|release| {
        !found
            .iter()
            .any(|one| one.namespace == release.namespace && one.release.as_ref() == Some(&release.name))
    });
    Facts { installations: installations.as_ref().map(|_| read), external }
}

fn has_login_gap(consul: &Consul) -> bool {
    consul
        .components
        .found()
        .is_some_and(|found| found.logins.iter().any(|login| login.gap.found().is_some()))
}

async fn read_installation(
    context: CollectContext<'_>,
    census: &Census<'_>,
    installation: &Installation,
) -> Consul {
    let after_election;
    let (mut context, job) = (context, installation.init_job());
    let (mut session, job) = tokio::join!(
        context.inventory.session(installation),
        context.inventory.cluster.kube.get::<Job>(&job)
    );
    let job = Reading::from(job);
    let mut consul = Consul {
        installation: installation.clone(),
        token_source: session.token().ok().map(|(_, source)| source),
        has_stray_token: session.supplied.is_none()
            && !context.inventory.cluster.credentials.tokens.is_empty(),
        needs_proof: context.observe.prove,
        holders: Some(Holders::default()),
        ..Consul::default()
    };

    let (mut agents, (), consumers, job) = tokio::join!(
        read_servers(context, &session, &mut consul),
        ahead::read(context, &session),
        Box::pin(read_consumers(context, census, installation)),
        Box::pin(init_job::read(&context.inventory.cluster.kube, installation, &job))
    );
    (consul.job, consul.job_error, consul.job_record) = job;
    let timeout = context.observe.limit.map_or(ELECTION, |limit| limit.min(ELECTION));
    let is_electing = consul.has_no_leader() || consul.agreement() == Agreement::SeveralLeaders;
    if is_electing
        && !consul.acls_are_off()
        && leaders::await_one(
            &*context.inventory.cluster.progress,
            &agents.iter().flatten().collect::<Vec<_>>(),
            timeout,
        )
        .await
    {
        after_election = context.inventory.next_round();
        context.inventory = &after_election;
        session = after_election.session(installation).await;
        agents = read_servers(context, &session, &mut consul).await;
    }
    if consul.acls_are_off() {
        return consul;
    }

    // A tunnel may carry only one request at a time, so these reads are spread over the servers.
    let [first, second, third] = usable_agents(&consul, &agents);

    let consumers = match consumers {
        None if needs_consumers(context) => Some(census.take(installation).await),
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
    let holders = consumers
        .as_ref()
        .map(|consumers| Box::pin(holders::read(context, &session, second.clone(), consumers)));
    let read_holders;
    (
        (consul.bootstrap, consul.supplied_token),
        consul.raft,
        consul.replication,
        consul.tokens,
        consul.policy,
        consul.components,
        read_holders,
    ) = tokio::join!(
        bootstrap::read(&session, first.clone()),
        shared::raft(&session, &first),
        shared::replication(&session, &second, &consul),
        shared::tokens(&session, &second, &consul),
        shared::agent_policy(&session, &third, &consul),
        components,
        OptionFuture::from(holders)
    );
    consul.holders = Some(read_holders.unwrap_or_default());
    if has_login_gap(&consul) && matches!(consul.job_record, Reading::Skipped) {
        consul.job_record = init_job::summarise_record(&context.inventory.cluster.kube, installation).await;
    }
    // If Consul accepts no token of ours, only the components' and the servers' tokens show whether it is
    // bootstrapped.
    let is_in_doubt = context.needs.has(LOGS)
        && consul.installation.token_secret().is_some()
        && consul.bootstrap.known().is_ok()
        && !consul.knows_a_token();
    if is_in_doubt && matches!(consul.components, Reading::Skipped) {
        let consumers = match consumers {
            Some(consumers) => consumers,
            None => census.take(installation).await,
        };
        consul.components = Reading::of(components::read(&session, &consumers, third, &consul).await);
    }
    if is_in_doubt || context.needs.has(VERDICTS) {
        watch_undecided(context, &agents, &mut consul).await;
    }
    consul
}

fn needs_consumers(context: CollectContext<'_>) -> bool {
    [COMPONENTS, CLIENTS, LOGINS, LOGIN_TOKENS].into_iter().any(|need| context.needs.has(need))
}

/// While the servers are being asked. `None` if they may not be needed.
async fn read_consumers(
    context: CollectContext<'_>,
    census: &Census<'_>,
    installation: &Installation,
) -> Option<Result<Consumers, Problem>> {
    if !installation.settings.acls_enabled || !needs_consumers(context) {
        return None;
    }
    let consumers = census.take(installation).await;
    if let (Ok(consumers), true) =
        (&consumers, context.needs.has(COMPONENTS) && installation.settings.chart_managed)
    {
        components::read_ahead(context.inventory, installation, &consumers.pods).await;
    }
    Some(consumers)
}

/// Agents for cluster-wide reads: each has a leader and a working ACL system. One may be returned several times.
fn usable_agents<'a>(consul: &Consul, agents: &'a [Option<Agent>]) -> [Result<&'a Agent, Problem>; 3] {
    let servers = || consul.servers.iter().zip(agents);
    let able = servers().filter(|(server, _)| server.probe.found().is_some() && server.obstacle().is_none());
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

/// Returns the agents, in the order of the servers, for reuse in later rounds.
async fn read_servers(
    context: CollectContext<'_>,
    session: &Session<'_>,
    consul: &mut Consul,
) -> Vec<Option<Agent>> {
    let with_log = context.needs.has(LOGS);
    let results =
        join_all(session.installation.servers.iter().map(|pod| read_server(session, pod, with_log))).await;
    let agents;
    (consul.servers, agents) = results.into_iter().unzip();
    consul.read_at = context.inventory.cluster.kube.clock().now();
    agents
}

async fn watch_undecided(context: CollectContext<'_>, agents: &[Option<Agent>], consul: &mut Consul) {
    let initial = consul.clone();
    let verdicts: Vec<_> = consul.servers.iter().map(|server| verdict::of(&initial, server)).collect();
    let expected = verdict::watch_period(&initial);
    if context.observe.limit == Some(Duration::ZERO) || verdicts.iter().all(|verdict| verdict.settled) {
        return;
    }
    let agents: Vec<_> = agents.iter().map(|agent| agent.as_ref().map(Agent::uncached)).collect();
    let mut undecided = Vec::new();
    let mut names = Vec::new();
    for ((server, agent), verdict) in consul.servers.iter_mut().zip(&agents).zip(&verdicts) {
        if verdict.settled {
            if verdict.status != TokenStatus::Unknown {
                context
                    .inventory
                    .cluster
                    .progress
                    .say(&format!("{}: {} ({})", server.name, verdict.status, verdict.evidence));
            }
            continue;
        }
        names.push(server.name.clone());
        let pod = initial.installation.object(Kind::Pod, &server.name);
        let watcher =
            Watcher { kube: &context.inventory.cluster.kube, consul: &initial, pod, agent: agent.as_ref() };
        // A token change restarts the watch, so allow time for two.
        let limit = context.observe.limit.unwrap_or(2 * expected);
        undecided.push(async move { watcher.watch(server, limit, |verdict| verdict.settled).await });
    }
    let limit = context.observe.limit.map_or(expected, |limit| limit.min(expected));
    let _waiting = context
        .inventory
        .cluster
        .progress
        .waiting(&format!("Watching the next write of {}", names.join(", ")), limit);
    join_all(undecided).await;
}
