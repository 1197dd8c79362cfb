//! A healthy installation for the unit tests, and small ways to break it.

use super::clients::Clients;
pub use super::facts::*;
pub use super::log::{Denial, Event, EventKind, Level, Log};
pub use super::logins::facts::*;
use crate::audit::Report;
pub use crate::audit::Selection;
use crate::client::consul::{AgentSelf, RaftServer};
use crate::inventory::Replica;
use crate::inventory::installation::acl::consumer::{AclConsumer, Stage};
pub use crate::inventory::installation::acl::login::{Login, LoginGap, Reviewer, ReviewerState};
use crate::inventory::installation::{Installation, Pod, ServerPod, Settings};
pub use crate::inventory::installation::{Source, TokenRole};
use crate::model::Kind;
pub use crate::model::Reading;
pub use crate::testing::{NONE, ago, found, lines, problem};

/// Three servers that have run for an hour, each with its token from the init job.
pub fn healthy() -> Consul {
    let name = |n: usize| format!("consul-server-{n}");
    let pod = |n| Pod {
        uid: format!("uid-{n}"),
        ip: Some(format!("10.0.0.{n}")),
        created: Some(ago(3_600)),
        started: Some(ago(3_600)),
        ready: true,
        ..Pod::default()
    };
    let token = |n| ServerToken {
        accessor: format!("accessor-{n}"),
        made_for: Some(format!("{}.consul-server.consul.svc", name(n))),
        has_agent_policy: true,
    };
    Consul {
        installation: Installation {
            namespace: "consul".into(),
            name: "consul-server".into(),
            service: "consul-server".into(),
            settings: Settings { acls_enabled: true, chart_managed: true, ..Settings::default() },
            keeps_data: true,
            release: Some("consul".into()),
            token: Source::Secret { name: "consul-bootstrap-acl-token".into(), key: "token".into() },
            servers: (0..3).map(|n| ServerPod { name: name(n), pod: Reading::Found(pod(n)) }).collect(),
            ..Installation::default()
        },
        read_at: ago(0),
        job: Reading::Absent,
        servers: (0..3).map(|n| server(name(n))).collect(),
        raft: Reading::Found(
            (0..3)
                .map(|n| RaftServer { node: name(n), leader: n == 0, voter: true, ..RaftServer::default() })
                .collect(),
        ),
        tokens: Reading::Found((0..3).map(token).collect()),
        policy: Reading::Found(AgentPolicy::default()),
        bootstrap: Reading::Found(TokenRights::Manages),
        supplied_token: Reading::Absent,
        components: Reading::Found(Components::default()),
        holders: Some(Holders {
            clients: Reading::Found(Clients::default()),
            reviewers: Reading::Found(Vec::new()),
            denied: Reading::Found(Vec::new()),
            tokens: Reading::Found(LoginTokens {
                orphans: Reading::Found(Orphans::default()),
                ..LoginTokens::default()
            }),
            unlisted: None,
        }),
        ..Consul::default()
    }
}

fn server(name: String) -> Server {
    let agent = AgentSelf {
        node: name.clone(),
        node_id: format!("id-{name}"),
        version: "1.7.3".into(),
        datacenter: "dc1".into(),
        primary_datacenter: Some("dc1".into()),
        log_level: Some("INFO".into()),
        default_policy: Some("deny".into()),
        persists_tokens: Some(true),
        members: 3,
        live_members: 3,
        ..AgentSelf::default()
    };
    Server {
        leader: Reading::Found("10.0.0.0:8300".into()),
        probe: Reading::Found(Probe::Accepted),
        catalog: Reading::Found(CatalogEntry { node_id: agent.node_id.clone(), ever_synced: true }),
        agent: Reading::Found(agent),
        log: Reading::Found(Log { from: ago(70), to: ago(0), level: Some(Level::Info), events: Vec::new() }),
        tokenless: Reading::Found(Tokenless::Denied),
        watch: None,
        name,
    }
}

pub fn holders(consul: &mut Consul) -> &mut Holders {
    consul.holders.as_mut().unwrap()
}

pub fn reviewer(state: ReviewerState) -> Reviewer {
    Reviewer { method: "mesh".into(), state, is_host_local: true, has_other_ca: false, has_replacement: true }
}

/// A pod of `deployment/web` in `apps`.
pub fn replica(name: &str) -> Replica {
    Replica {
        pod: Kind::Pod.named("apps", name),
        uid: name.into(),
        workload: Kind::Deployment.named("apps", "web"),
    }
}

/// It is Ready, and needs nothing.
pub fn consumer(name: &str) -> AclConsumer {
    AclConsumer {
        replica: replica(name),
        service_account: String::new(),
        component: None,
        is_injected: false,
        node: None,
        secrets: [].into(),
        created: ago(3_600),
        stage: Stage::Ready,
        is_terminating: false,
        methods: [].into(),
        login: None,
        attempt: None,
        client: None,
    }
}

pub fn pod(consul: &mut Consul, n: usize) -> &mut Pod {
    found(&mut consul.installation.servers[n].pod)
}

pub fn agent(server: &mut Server) -> &mut AgentSelf {
    found(&mut server.agent)
}

pub fn log(server: &mut Server, seconds_ago: u64, kind: EventKind) {
    found(&mut server.log).record(Event { at: ago(seconds_ago), kind });
}

/// Makes the server's API unreachable, so that only its log can be read.
pub fn cut_off(server: &mut Server, reason: &str) {
    server.leader = Reading::Unreadable(problem(reason));
    server.agent = Reading::Unreadable(problem(reason));
    (server.probe, server.catalog) = (Reading::Skipped, Reading::Skipped);
}

pub fn report(consul: &Consul, selection: &Selection) -> Report {
    let facts = Facts { installations: Reading::Found(vec![consul.clone()]), external: Vec::new() };
    crate::testing::judge(crate::testing::cluster(&super::AclArea, "", facts), selection)
}

pub fn findings(consul: &Consul) -> Vec<String> {
    lines(&report(consul, &Selection::default()))
}

pub fn unchecked(consul: &Consul) -> Vec<String> {
    crate::testing::unchecked_lines(&report(consul, &Selection::default()))
}

pub fn job(state: JobState, age: u64) -> Reading<InitJob> {
    Reading::Found(InitJob { state, created: ago(age), started: None })
}
