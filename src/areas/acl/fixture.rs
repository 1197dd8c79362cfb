//! A healthy installation for the unit tests, and small ways to break it.

use crate::areas::acl::login_facts::Clients;
use crate::audit::{ClusterSnapshot, Report};
use crate::client::consul::{AgentSelf, RaftServer};
use crate::consul::acl::consumer::{AclConsumer, Stage};
use crate::consul::{Installation, PodSummary, Raft, ServerPod, Servers, Settings};
use crate::inventory::Replica;
use crate::model::Kind;

pub use super::facts::*;
pub use crate::areas::acl::login_facts::*;
pub use crate::audit::Selection;
pub use crate::consul::acl::login::{Login, LoginGap, Reviewer, ReviewerState};
pub use crate::consul::log::{Denial, Event, EventKind, Level, Log};
pub use crate::consul::{Source, TokenRole};
pub use crate::model::Reading;
pub use crate::testing::{NONE, ago, found, lines, problem};

/// Three servers that have run for an hour, each with its token from the init job.
pub fn healthy() -> Acls {
    let name = |n: usize| format!("consul-server-{n}");
    let pod = |n| PodSummary {
        uid: format!("uid-{n}"),
        ip: Some(format!("10.0.0.{n}")),
        created: Some(ago(3_600)),
        started: Some(ago(3_600)),
        ready: true,
        ..PodSummary::default()
    };
    let token = |n| ServerToken {
        accessor: format!("accessor-{n}"),
        made_for: Some(format!("{}.consul-server.consul.svc", name(n))),
        has_agent_policy: true,
    };
    let installation = Installation {
        namespace: "consul".into(),
        name: "consul-server".into(),
        service: "consul-server".into(),
        settings: Settings { acls_enabled: true, chart_managed: true, ..Settings::default() },
        keeps_data: true,
        release: Some("consul".into()),
        token: Source::Secret { name: "consul-bootstrap-acl-token".into(), key: "token".into() },
        servers: (0..3).map(|n| ServerPod { name: name(n), pod: Reading::Found(pod(n)) }).collect(),
        ..Installation::default()
    };
    let peer = |n| RaftServer { node: name(n), ..crate::consul::fixture::peer(n) };
    let raft = Reading::Found(Raft { peers: (0..3).map(peer).collect(), is_tokenless: false });
    let consul = Acls {
        shared: Servers { installation, raft, read_at: ago(0), ..Servers::default() },
        read_at: ago(0),
        job: Reading::Absent,
        servers: (0..3).map(|n| server(name(n))).collect(),
        tokens: Reading::Found((0..3).map(token).collect()),
        policy: Reading::Found(AgentPolicy::default()),
        bootstrap: Reading::Found(TokenRights::Manages),
        supplied_token: Reading::Absent,
        components: Reading::Found(Components::default()),
        doors: Reading::Absent,
        holders: Holders {
            clients: Reading::Found(Clients::default()),
            reviewers: Reading::Found(Vec::new()),
            denied: Reading::Found(Vec::new()),
            tokens: Reading::Found(LoginTokens {
                orphans: Reading::Found(Orphans::default()),
                ..LoginTokens::default()
            }),
            unlisted: None,
        },
        ..Acls::default()
    };
    synced(&consul)
}

fn server(name: String) -> AclServer {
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
    AclServer {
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

pub fn reviewer(state: ReviewerState) -> Reviewer {
    Reviewer { method: "mesh".into(), state, is_host_local: true, has_other_ca: false, has_replacement: true }
}

/// A pod of `deployment/web` in `apps`.
pub fn replica(name: &str) -> Replica {
    Replica {
        foreign_controller: None,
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

pub fn pod(consul: &mut Acls, n: usize) -> &mut PodSummary {
    found(&mut consul.installation.servers[n].pod)
}

pub fn agent(server: &mut AclServer) -> &mut AgentSelf {
    found(&mut server.agent)
}

pub fn log(server: &mut AclServer, seconds_ago: u64, kind: EventKind) {
    found(&mut server.log).record(Event { at: ago(seconds_ago), kind });
}

/// Makes the server's API unreachable, so that only its log can be read.
pub fn cut_off(server: &mut AclServer, reason: &str) {
    server.leader = Reading::Unreadable(problem(reason));
    server.agent = Reading::Unreadable(problem(reason));
    (server.probe, server.catalog) = (Reading::Skipped, Reading::Skipped);
}

/// The servers gave the round's first contact the answers that a test has planted here.
pub fn synced(consul: &Acls) -> Acls {
    let view = |(server, pod): (&AclServer, &ServerPod)| crate::consul::Server {
        name: server.name.clone(),
        leader: if pod.running().is_ok() || pod.pod.known().is_err() {
            server.leader.clone()
        } else {
            Reading::Skipped
        },
        ..Default::default()
    };
    let servers = consul.servers.iter().zip(&consul.installation.servers).map(view).collect();
    Acls { shared: Servers { servers, ..consul.shared.clone() }, ..consul.clone() }
}

/// Each of these servers that runs has its token.
pub fn add_to(snapshot: &mut ClusterSnapshot, shared: &Servers) {
    let of = |view: &crate::consul::Server| {
        let mut own = AclServer { leader: view.leader.clone(), ..server(view.name.clone()) };
        if view.failure.is_some() {
            cut_off(&mut own, "the server is not running");
            own.log = Reading::Skipped;
        }
        own
    };
    let mut consul =
        Acls { servers: shared.servers.iter().map(of).collect(), shared: shared.clone(), ..healthy() };
    (consul.installation.settings.acls_enabled, consul.installation.keeps_data) = (true, true);
    snapshot.insert(
        &super::AclArea,
        Box::new(Facts { installations: Reading::Found(vec![consul]), external: Vec::new() }),
    );
}

pub fn report(consul: &Acls, selection: &Selection) -> Report {
    let facts = Facts { installations: Reading::Found(vec![synced(consul)]), external: Vec::new() };
    crate::testing::judge(crate::testing::cluster(&super::AclArea, "", facts), selection)
}

pub fn findings(consul: &Acls) -> Vec<String> {
    lines(&report(consul, &Selection::default()))
}

pub fn unchecked(consul: &Acls) -> Vec<String> {
    crate::testing::unchecked_lines(&report(consul, &Selection::default()))
}

pub fn job(state: JobState, age: u64) -> Reading<InitJob> {
    Reading::Found(InitJob { state, created: ago(age), started: None })
}

pub(super) fn forget_unneeded(facts: &mut super::Facts, needs: &crate::audit::Needs) {
    use super::needs::{CLIENTS, COMPONENTS, DOORS, LOGIN_TOKENS, LOGINS, LOGS, VERDICTS};
    use crate::testing::forget;
    for acls in facts.installations.items_mut() {
        for server in &mut acls.servers {
            forget(needs, LOGS, &mut server.log);
            forget(needs, VERDICTS, &mut server.watch);
        }
        // With the logs, the collector also reads the components while the bootstrap is in doubt.
        if acls.knows_a_token() || !needs.has(LOGS) {
            forget(needs, COMPONENTS, &mut acls.components);
        }
        forget(needs, CLIENTS, &mut acls.holders.clients);
        forget(needs, LOGINS, &mut acls.holders.reviewers);
        forget(needs, LOGINS, &mut acls.holders.denied);
        forget(needs, LOGIN_TOKENS, &mut acls.holders.tokens);
        forget(needs, DOORS, &mut acls.doors);
    }
}
