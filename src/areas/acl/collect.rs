//! Reads an installation in rounds: each server, then what they share, then a watch of the undecided.

use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::batch::v1::Job;

use super::facts::{AgentPolicy, CatalogEntry, Consul, Facts, InitJob, JobState, Probe, Server, ServerToken};
use super::log::{Denial, Event, EventKind};
use super::watch::{RawLog, Watcher};
use super::{checks, naming, policy, verdict};
use crate::audit::Survey;
use crate::client::consul::{Agent, ConsulError, Grant, Policy, Token};
use crate::client::kube::Kind;
use crate::client::{Problem, Reading};
use crate::installation::{Contact, Installation, ServerPod, Session};
use crate::report::TokenStatus;
use crate::term::{self, Waiting};

/// Longer than an election takes.
const ELECTION: Duration = Duration::from_secs(12);

pub async fn collect(survey: Survey<'_>, installations: Reading<Vec<Installation>>) -> Facts {
    let found = installations.found().into_iter().flatten();
    let read = join_all(found.map(|installation| read_installation(survey, installation))).await;
    Facts { installations: installations.map(|_| read) }
}

async fn read_installation(survey: Survey<'_>, installation: &Installation) -> Consul {
    let job = installation.object(Kind::Job, &naming::job(installation));
    let (session, job) =
        tokio::join!(Session::open(survey.cluster, installation), survey.cluster.kube.get::<Job>(&job));
    let job = Reading::from(job).map(|job| summarise_job(&job));
    let mut consul = Consul { installation: installation.clone(), job, ..Consul::default() };

    let mut agents = read_servers(survey, &session, &mut consul).await;
    let patience = survey.observe.limit.map_or(ELECTION, |limit| limit.min(ELECTION));
    if consul.has_no_leader()
        && !consul.acls_are_off()
        && !patience.is_zero()
        && elects(&agents, patience).await
    {
        agents = read_servers(survey, &session, &mut consul).await;
    }
    if consul.acls_are_off() || !survey.selection.wants_any(checks::NEED_VERDICTS) {
        return consul;
    }
    read_shared(&session, &agents, &mut consul).await;
    watch_undecided(survey, &agents, &mut consul).await;
    consul
}

fn summarise_job(job: &Job) -> InitJob {
    let conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let mut holding = conditions.filter(|condition| condition.status == "True");
    let state = holding.find_map(|condition| match condition.type_.as_str() {
        "Complete" => Some(JobState::Succeeded),
        "Failed" => Some(JobState::Failed),
        "Suspended" => Some(JobState::Suspended),
        _ => None,
    });
    let created = job.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
    InitJob { state: state.unwrap_or(JobState::Running), created }
}

/// Gives the connections back, in the order of the servers, for the later rounds.
async fn read_servers(survey: Survey<'_>, session: &Session<'_>, consul: &mut Consul) -> Vec<Option<Agent>> {
    let with_log = survey.selection.wants_any(checks::NEED_VERDICTS);
    let looks =
        join_all(session.installation.servers.iter().map(|pod| read_server(session, pod, with_log))).await;
    let agents;
    (consul.servers, agents) = looks.into_iter().unzip();
    consul.read_at = survey.cluster.kube.clock().now();
    agents
}

pub(super) async fn read_server(
    session: &Session<'_>,
    pod: &ServerPod,
    with_log: bool,
) -> (Server, Option<Agent>) {
    let kube = &session.cluster.kube;
    let object = session.installation.object(Kind::Pod, &pod.name);
    let log = async {
        if with_log && pod.running().is_ok() {
            Reading::of(RawLog::first(kube, &object).await)
        } else {
            Reading::Skipped
        }
    };
    let ((mut server, agent), log) = tokio::join!(ask_server(session, pod), log);
    let node_clock = agent.as_ref().map(Agent::clock).cloned().unwrap_or_default();
    server.log = log.map(|raw| raw.parse(kube.clock(), &node_clock));
    if let (Reading::Found(log), Some(agent), Some(facts)) = (&mut server.log, &agent, server.agent.found())
        && let Some(Event { kind: EventKind::Denied(denial), .. }) = log.events.last()
        && is_mended(agent, denial, &facts.node).await
    {
        log.record(Event { at: log.to, kind: EventKind::TokenChanged });
    }
    (server, agent)
}

/// Whether the token that was denied may write the node by now. Linking a policy leaves no trace in the log.
pub(super) async fn is_mended(agent: &Agent, denial: &Denial, node: &str) -> bool {
    let secret = match denial {
        Denial::Anonymous => None,
        Denial::UnknownToken => return false,
        Denial::Insufficient { accessor } => match agent.token_secret(accessor).await {
            Ok(secret) => Some(secret),
            Err(_) => return false,
        },
    };
    agent.with_token(secret).may(Grant::write("node", node)).await == Ok(true)
}

async fn ask_server(session: &Session<'_>, pod: &ServerPod) -> (Server, Option<Agent>) {
    let mut server = Server { name: pod.name.clone(), ..Server::default() };
    let Contact { agent, leader } = match session.reach(pod).await {
        Ok(contact) => contact,
        Err(problem) => {
            server.agent = Reading::Unreadable(problem.clone());
            return (Server { leader: Reading::Unreadable(problem), ..server }, None);
        }
    };
    server.leader = leader.map_or(Reading::Absent, Reading::Found);
    // With no leader a server stalls on every token, and then calls a good one unknown.
    if server.leader.found().is_some() {
        server.probe = Reading::of(probe(&agent).await);
    }
    server.agent = match server.obstacle() {
        Some(problem) => Reading::Unreadable(problem),
        None => Reading::of(agent.describe().await.map_err(|error| session.explain(error))),
    };
    if let Some(facts) = server.agent.found() {
        server.catalog = Reading::from(agent.catalog_node(&facts.node).await)
            .map(|node| CatalogEntry { ever_synced: node.has_synced(), node_id: node.id });
    }
    (server, Some(agent))
}

async fn probe(agent: &Agent) -> Result<Probe, ConsulError> {
    match agent.own_token().await {
        Ok(_) => Ok(Probe::Accepted),
        Err(ConsulError::UnknownToken | ConsulError::Denied(_)) => Ok(Probe::UnknownToken),
        Err(ConsulError::NotBootstrapped) => Ok(Probe::NotBootstrapped),
        Err(ConsulError::LegacyMode) => Ok(Probe::LegacyMode),
        Err(ConsulError::AclsDisabled) => Ok(Probe::AclsDisabled),
        Err(error) => Err(error),
    }
}

/// Whether a leader turns up in time.
async fn elects(agents: &[Option<Agent>], patience: Duration) -> bool {
    let _waiting = Waiting::start("Waiting for Consul to elect a leader", patience);
    let election = async {
        while !join_all(agents.iter().flatten().map(Agent::leader))
            .await
            .iter()
            .any(|l| matches!(l, Ok(Some(_))))
        {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::time::timeout(patience, election).await.is_ok()
}

/// What is the same on every server, asked of the first that can answer.
async fn read_shared(session: &Session<'_>, agents: &[Option<Agent>], consul: &mut Consul) {
    let mut able = consul.servers.iter().zip(agents).filter(|(server, _)| server.agent.found().is_some());
    let Some(agent) = able.find_map(|(_, agent)| agent.as_ref()) else {
        let problem = consul.servers.iter().find_map(|server| server.agent.known().err());
        let problem = problem.unwrap_or_else(|| Problem::new("no server answered", "run this again"));
        consul.raft = Reading::Unreadable(problem.clone());
        consul.tokens = Reading::Unreadable(problem.clone());
        consul.policy = Reading::Unreadable(problem);
        return;
    };
    let explain = |error| session.explain(error);
    consul.raft = Reading::of(agent.raft_servers().await.map_err(explain));
    consul.tokens = Reading::of(agent.tokens().await.map_err(explain)).map(|tokens| server_tokens(&tokens));
    consul.policy =
        Reading::from(agent.policy(policy::NAME).await.map_err(explain)).map(|p| agent_policy(consul, &p));
}

fn server_tokens(tokens: &[Token]) -> Vec<ServerToken> {
    let tokens = tokens.iter().map(|token| ServerToken {
        accessor: token.accessor.clone(),
        made_for: naming::made_for(&token.description).map(str::to_owned),
        has_agent_policy: token.has_policy(policy::NAME),
    });
    tokens.filter(|token| token.made_for.is_some() || token.has_agent_policy).collect()
}

fn agent_policy(consul: &Consul, found: &Policy) -> AgentPolicy {
    let denied = consul.servers.iter().filter(|server| {
        server.agent.found().is_some_and(|agent| policy::denies(found, &agent.datacenter, &agent.node))
    });
    AgentPolicy { denies: denied.map(|server| server.name.clone()).collect() }
}

async fn watch_undecided(survey: Survey<'_>, agents: &[Option<Agent>], consul: &mut Consul) {
    let first_look = consul.clone();
    let verdicts: Vec<_> = consul.servers.iter().map(|server| verdict::of(&first_look, server)).collect();
    let expected = verdict::watch_period(&first_look);
    if survey.observe.limit == Some(Duration::ZERO) || verdicts.iter().all(|verdict| verdict.settled) {
        return;
    }
    let mut undecided = Vec::new();
    let mut names = Vec::new();
    for ((server, agent), verdict) in consul.servers.iter_mut().zip(agents).zip(&verdicts) {
        if verdict.settled {
            if verdict.status != TokenStatus::Unknown {
                term::say(&format!("{}: {} ({})", server.name, verdict.status, verdict.evidence));
            }
            continue;
        }
        names.push(server.name.clone());
        let pod = first_look.installation.object(Kind::Pod, &server.name);
        let watcher = Watcher { kube: &survey.cluster.kube, consul: &first_look, pod, agent: agent.as_ref() };
        // A token that changes during the watch starts it again, once.
        let limit = survey.observe.limit.unwrap_or(2 * expected);
        undecided.push(async move { watcher.watch(server, limit, |verdict| verdict.settled).await });
    }
    let limit = survey.observe.limit.map_or(expected, |limit| limit.min(expected));
    let _waiting = Waiting::start(&format!("Watching the next write of {}", names.join(", ")), limit);
    join_all(undecided).await;
}
