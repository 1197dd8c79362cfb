//! The area's part of a snapshot.

use std::borrow::Cow;
use std::time::Duration;

use derive_more::{Deref, DerefMut};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::areas::acl::login_facts::{Clients, DeniedLogin, LoginTokens};
use crate::client::clock::elapsed;
use crate::client::consul::{AgentSelf, ConsulError, Replication};
use crate::consul::Installation;
use crate::consul::acl::login::{Login, Reviewer};
use crate::consul::federation::Datacenter;
use crate::consul::leaders::Agreement;
use crate::consul::log::{Event, EventKind, Log};
use crate::consul::release::Release;
use crate::consul::timers::{JOB_RETRIES, LEGACY_FOLLOWER, SETTLING};
use crate::consul::{ServerPod, Servers};
use crate::inventory::Replica;
use crate::inventory::failure::Halt;
use crate::inventory::helm::Chart;
use crate::model::{Grace, Kind, ObjectRef, Problem, Quote, Reading};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    pub installations: Reading<Vec<Acls>>,
    /// Releases of the chart whose servers run elsewhere.
    pub external: Vec<Release>,
}

/// One installation.
#[derive(Clone, Debug, Default, Serialize, Deserialize, Deref, DerefMut)]
#[serde(rename_all = "camelCase", default)]
pub struct Acls {
    #[deref]
    #[deref_mut]
    pub shared: Servers,
    /// When the servers' logs had been read.
    pub read_at: Timestamp,
    pub job: Reading<InitJob>,
    /// The last error of a job that has not succeeded. Absent if it has none, or has got past it.
    pub job_error: Reading<JobError>,
    /// The job in Helm's record. Read only if the job has an error, has failed, is deferred, or must put back a login.
    pub job_record: Reading<JobRecord>,
    pub servers: Vec<AclServer>,
    /// The tokens that a server holds or could hold.
    pub tokens: Reading<Vec<ServerToken>>,
    pub policy: Reading<AgentPolicy>,
    /// Where the token that the audit used came from.
    pub token_source: Option<String>,
    /// The rights of the token in the bootstrap Secret. Absent if there is no such Secret.
    pub bootstrap: Reading<TokenRights>,
    /// Absent if the user has supplied none.
    pub supplied_token: Reading<TokenRights>,
    /// The user has supplied tokens, and none is for this installation.
    pub has_stray_token: bool,
    /// Read only in a secondary datacenter.
    pub replication: Reading<Replication>,
    /// `None` unless it is a secondary, or makes a replication token.
    pub replication_token: Option<Box<ReplicationToken>>,
    /// A secondary's primary, if that is in the audit.
    #[serde(skip)]
    pub primary_seen: Option<Box<Primary>>,
    pub components: Reading<Components>,
    pub holders: Holders,
    pub doors: Reading<super::door_facts::Doors>,
    /// `--prove`: a log with no denial is not enough, only an accepted write counts.
    pub needs_proof: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InitJob {
    pub state: JobState,
    pub created: Timestamp,
    /// When its first pod began to run; the time of the read, while that pod is on its way. Read only if it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobError {
    /// Why its pod does not run, if that is the error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub halt: Option<Halt>,
    pub quote: Option<Quote>,
    pub kind: JobErrorKind,
    /// For how long it has got nothing done.
    pub repeated_for: Duration,
}

impl std::fmt::Display for JobError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.halt, &self.quote) {
            (Some(halt), Some(quote)) => write!(f, "{halt}. {}", quote.attributed()),
            (Some(halt), None) => halt.fmt(f),
            (None, quote) => quote.iter().try_for_each(|quote| quote.fmt(f)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobErrorKind {
    AclsDisabled,
    /// Consul does not know the bootstrap token that the job read when it started.
    UnknownToken,
    BootstrapTokenLost,
    /// Kubernetes 1.24 and later make no token Secret for a ServiceAccount.
    NoAccountToken {
        account: String,
        is_made_since: bool,
    },
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobRecord {
    pub chart: Chart,
    pub has_job: bool,
    /// The revision that Helm has applied.
    #[serde(default)]
    pub revision: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobState {
    Running,
    Suspended,
    Failed,
    Succeeded,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AclServer {
    /// The pod's name.
    pub name: String,
    /// The leader's address. Absent if the server knows none; unreadable if it does not answer.
    pub leader: Reading<String>,
    pub probe: Reading<Probe>,
    pub agent: Reading<AgentSelf>,
    pub catalog: Reading<CatalogEntry>,
    pub tokenless: Reading<Tokenless>,
    pub log: Reading<Log>,
    pub watch: Option<Watch>,
}

/// What a token is allowed to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TokenRights {
    /// The Secret is there, and holds no token.
    Empty,
    Unknown,
    /// Consul says that it has no tokens at all. Versions before 1.15 say only "unknown".
    NotBootstrapped,
    /// It lacks `acl:write`.
    Weak,
    /// It can make tokens, but not assign them.
    LacksAgentWrite,
    Manages,
}

impl TokenRights {
    /// Whether the token can make other tokens.
    pub fn can_mint(self) -> bool {
        matches!(self, Self::Manages | Self::LacksAgentWrite)
    }
}

/// What a request with no token may do on a server, by its default token or by the default policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Tokenless {
    Denied,
    WritesNode,
    Manages,
}

/// The chart's other workloads, as far as they depend on Consul's ACLs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Components {
    pub secrets: Vec<ComponentSecret>,
    pub logins: Vec<Login>,
    /// Set if the policies could not be listed, so that Secrets which no pod names may be missing here.
    pub incomplete: Option<Problem>,
}

/// A Secret `PREFIX-COMPONENT-acl-token`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ComponentSecret {
    pub name: String,
    /// Whether Consul knows its token, and the token has any right. Absent if the Secret is missing or holds no
    /// token.
    pub works: Reading<bool>,
    /// The name of its policy, if that exists.
    pub policy: Reading<String>,
    /// The workloads whose pods name it.
    pub users: Vec<ObjectRef>,
    /// The pods that hold an earlier token, which is dead.
    #[serde(default = "none")]
    pub stale: Reading<Vec<Replica>>,
    /// The other datacenters that Consul knows. Read only for a replication token that is dead.
    #[serde(default)]
    pub secondaries: Reading<Vec<String>>,
}

fn none<T>() -> Reading<T> {
    Reading::Absent
}

impl ComponentSecret {
    pub fn is_for_replication(&self) -> bool {
        self.name.ends_with("-acl-replication-acl-token")
    }

    /// The chart makes it to be copied to other clusters, so no pod here need use it.
    pub fn is_for_other_clusters(&self) -> bool {
        self.is_for_replication() || self.name.ends_with("-partitions-acl-token")
    }
}

/// The token with which secondaries copy the primary's ACLs, as this datacenter keeps it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplicationToken {
    pub datacenter: Datacenter,
    pub place: TokenPlace,
    pub fingerprint: String,
    /// Whether this datacenter takes it.
    pub works: bool,
    pub written: Option<Timestamp>,
    /// Where the primary keeps a dead one for new secondaries.
    pub stale_copy: Option<TokenPlace>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TokenPlace {
    pub secret: ObjectRef,
    pub key: String,
}

#[derive(Clone, Debug)]
pub struct Primary {
    pub context: String,
    pub installation: Installation,
    pub token: ReplicationToken,
}

/// The client agents, and the pods that log in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Holders {
    pub clients: Reading<Clients>,
    pub reviewers: Reading<Vec<Reviewer>>,
    pub denied: Reading<Vec<DeniedLogin>>,
    pub tokens: Reading<LoginTokens>,
    /// Why the mesh's pods in other namespaces were not seen. Set only if there is a mesh.
    pub unlisted: Option<Problem>,
}

/// What a server says when asked about the token in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Probe {
    Accepted,
    UnknownToken,
    NotBootstrapped,
    LegacyMode,
    AclsDisabled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CatalogEntry {
    pub node_id: String,
    /// The agent has written its own node at some time. That stays true after it loses its token.
    pub ever_synced: bool,
}

/// What was seen while waiting for a server's next coordinate update.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Watch {
    pub from: Timestamp,
    pub to: Timestamp,
    /// The agent's live log, for when the pod's log cannot show a denial.
    pub monitor: Option<Log>,
    /// An unbroken run of samples under one leader.
    pub coordinates: Vec<Sample>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    pub at: Timestamp,
    /// Changes with each update that Consul accepts; `None` while it has stored none.
    pub fingerprint: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerToken {
    pub accessor: String,
    /// The pod, DNS name or address in its description, if that has the init job's form.
    pub made_for: Option<String>,
    pub has_agent_policy: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentPolicy {
    /// The pods of the servers that the policy does not let write their own node.
    pub denies: Vec<String>,
}

impl Acls {
    /// This installation, with `primary_seen` filled in if its primary is among `all`, which are listed by context.
    pub fn among(&self, all: &[(&str, &Self)]) -> Cow<'_, Self> {
        let primary = self.primary().zip(self.replication_token.as_ref()).and_then(|(name, own)| {
            all.iter().find_map(|(context, other)| {
                let token = other
                    .replication_token
                    .as_deref()
                    .cloned()
                    .filter(|theirs| own.datacenter.knows_as(name, &theirs.datacenter))?;
                Some(Primary {
                    context: (*context).to_owned(),
                    installation: other.installation.clone(),
                    token,
                })
            })
        });
        primary.map_or(Cow::Borrowed(self), |primary| {
            Cow::Owned(Self { primary_seen: Some(Box::new(primary)), ..self.clone() })
        })
    }

    pub fn pod(&self, server: &AclServer) -> Option<&ServerPod> {
        self.installation.servers.iter().find(|pod| pod.name == server.name)
    }

    pub fn pod_name(&self, server: &AclServer) -> ObjectRef {
        self.installation.object(Kind::Pod, &server.name)
    }

    pub fn some_server_says(&self, probe: Probe) -> bool {
        self.servers.iter().any(|server| server.probe.found() == Some(&probe))
    }

    /// Whether the agent policy keeps this server from writing its node.
    pub fn policy_denies(&self, server: &AclServer) -> bool {
        self.policy.found().is_some_and(|policy| policy.denies.contains(&server.name))
    }

    /// Empty if the components were not read.
    pub fn logins(&self) -> impl Iterator<Item = &Login> {
        self.components.found().into_iter().flat_map(|components| &components.logins)
    }

    fn logged_events(&self) -> impl Iterator<Item = &Event> {
        self.servers.iter().filter_map(|server| server.log.found()).flat_map(|log| &log.events)
    }

    /// The tokens with which a server could write its node.
    pub fn agent_tokens(&self) -> Result<impl Iterator<Item = &ServerToken>, Problem> {
        Ok(self.tokens.known()?.into_iter().flatten().filter(|token| token.has_agent_policy))
    }

    /// Whether Consul lists no token that could be this server's.
    pub fn lacks_token_for(&self, server: &str) -> Result<bool, Problem> {
        let hosts: Vec<Option<&str>> = self.agent_tokens()?.map(|token| token.made_for.as_deref()).collect();
        Ok(crate::consul::acl::naming::lacks_token(&self.installation, server, &hosts))
    }

    pub fn agents(&self) -> impl Iterator<Item = &AgentSelf> {
        self.servers.iter().filter_map(|server| server.agent.found())
    }

    /// Fails, with the first server's reason, if no server could describe itself.
    pub fn require_an_agent(&self) -> Result<(), Problem> {
        match self.agents().next() {
            Some(_) => Ok(()),
            None => self.servers.iter().try_for_each(|server| server.agent.known().map(drop)),
        }
    }

    pub fn datacenter(&self) -> Option<&str> {
        let running = self.agents().next().map(|agent| agent.datacenter.as_str());
        running.or(self.installation.settings.datacenter.as_deref())
    }

    /// The primary's name, if this is a secondary datacenter.
    pub fn primary(&self) -> Option<&str> {
        match self.agents().next() {
            Some(agent) => agent.primary_datacenter.as_deref().filter(|primary| *primary != agent.datacenter),
            None => self.installation.settings.primary(),
        }
    }

    /// Decided by the servers' answers, or by the config if no server could be asked.
    pub fn acls_are_off(&self) -> bool {
        let settings = &self.installation.settings;
        let mut probes = self.servers.iter().filter_map(|server| server.probe.found()).peekable();
        if probes.peek().is_some() {
            return probes.all(|probe| *probe == Probe::AclsDisabled);
        }
        let denied = self.logged_events().any(|event| matches!(event.kind, EventKind::Denied(_)));
        !settings.acls_enabled && settings.unread.is_none() && !denied
    }

    /// Fails if the servers may be split. A leader without the data would report valid tokens as unknown.
    pub fn require_one_cluster(&self) -> Result<(), Problem> {
        let has_majority = self.servers.iter().filter(|server| server.leader.found().is_some()).count()
            > self.servers.len() / 2;
        // Each group of a split knows a preset token, so that one does not show where the data is.
        let is_uncontested = self.installation.settings.management_token_from.is_none()
            && !self.servers.iter().any(|server| server.leader.is_absent());
        match self.agreement() {
            Agreement::NoLeader => Ok(()),
            Agreement::Partial if self.knows_a_token() && (has_majority || is_uncontested) => Ok(()),
            agreement => agreement.require_full(),
        }
    }

    /// Whether Consul knows the installation's token, or the user's.
    pub fn knows_a_token(&self) -> bool {
        let is_known = |rights| {
            matches!(rights, Some(&(TokenRights::Weak | TokenRights::LacksAgentWrite | TokenRights::Manages)))
        };
        is_known(self.bootstrap.found()) || is_known(self.supplied_token.found())
    }

    /// Whether some server runs, and says that there is no leader. With none running, `has_no_leader` holds too.
    pub fn reports_no_leader(&self) -> bool {
        self.has_no_leader() && self.servers.iter().any(|server| server.leader.is_absent())
    }

    /// Whether the init job gives these servers their tokens.
    pub fn is_chart_managed_primary(&self) -> bool {
        self.installation.settings.chart_managed && self.primary().is_none()
    }

    /// A grace that counts from the last start or stop of a server, or the last election that a log shows.
    pub fn unsettled(&self, limit: Duration) -> Grace {
        let elections = self.logged_events().filter(|event| event.kind == EventKind::LeaderElected);
        let ages = elections.map(|event| elapsed(event.at, self.read_at));
        Grace::new(ages.fold(self.settling().lasted, Duration::min), limit)
    }

    /// A job that is stuck does not count: it will do nothing more.
    pub fn running_job(&self) -> Option<&InitJob> {
        self.job.found().filter(|job| job.state == JobState::Running && !self.is_job_stuck())
    }

    /// Whether the job only repeats an error that will not pass by itself. Most do pass while servers start.
    pub fn is_job_stuck(&self) -> bool {
        let Some(error) = self.job_error.found().filter(|error| error.repeated_for >= JOB_RETRIES) else {
            return false;
        };
        let is_legacy = self.some_server_says(Probe::LegacyMode);
        let is_steady = self.agreement() == Agreement::Full
            && !self.unsettled(if is_legacy { LEGACY_FOLLOWER } else { SETTLING }).is_running();
        let may_pass = match error.kind {
            JobErrorKind::AclsDisabled | JobErrorKind::Other => true,
            // A follower that has yet to catch up says that of a good token.
            JobErrorKind::UnknownToken => self.bootstrap.found() != Some(&TokenRights::Unknown),
            JobErrorKind::BootstrapTokenLost | JobErrorKind::NoAccountToken { .. } => false,
        };
        is_steady || !may_pass
    }

    /// The longest time between two coordinate updates of one agent.
    pub fn update_period(&self) -> Duration {
        let members = self.agents().map(|agent| agent.members).max().unwrap_or(0);
        crate::consul::timers::update_period(members as usize)
    }
}

impl AclServer {
    /// Whether it has answered, knows a leader, and has a working ACL system.
    pub fn is_usable(&self) -> bool {
        self.probe.found().is_some() && self.obstacle().is_none()
    }

    pub fn has_never_synced(&self) -> bool {
        self.catalog.found().is_some_and(|entry| !entry.ever_synced)
    }

    /// Why this server's token cannot be judged, whatever its log holds.
    pub fn obstacle(&self) -> Option<Problem> {
        match self.probe.found() {
            Some(Probe::AclsDisabled) => Some(ConsulError::AclsDisabled.into()),
            _ if self.leader.is_absent() => {
                let hint = "run this again, since a start or an election takes a moment; if it lasts, look at its log";
                Some(Problem::new("the server knows no leader", hint))
            }
            Some(Probe::LegacyMode) => Some(ConsulError::LegacyMode.into()),
            _ => None,
        }
    }
}
