//! One installation, as its StatefulSet and its pods describe it.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Container, PodSpec};
use serde::{Deserialize, Serialize};

use super::timers::SETTLING;
use super::{Settings, vault};
use crate::client::clock::elapsed;
use crate::client::kube::Kube;
use crate::inventory::helm::{self, Record, Revision};
use crate::inventory::{Trouble, flux};
use crate::model::{
    CONSUL_CONTAINER, Change, Command, ConsulOperation, Kind, ObjectRef, Problem, ProblemKind, Reading,
    consul_command_in,
};

pub const CONTAINER: &str = CONSUL_CONTAINER;
/// On the StatefulSet while an ACL reset is under way. Its value is the code whose repair began it.
pub const RESET_ANNOTATION: &str = "aclctl/acl-reset";

/// The servers of one Helm release, or of one rendering of the chart.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "these are independent facts, and no state")]
pub struct Installation {
    pub namespace: String,
    /// The StatefulSet's name.
    pub name: String,
    /// The headless Service's name.
    pub service: String,
    pub settings: Settings,
    pub ca: Source,
    /// The token that the installation keeps for itself.
    pub token: Source,
    pub token_role: TokenRole,
    #[serde(skip_serializing_if = "vault::VaultPaths::is_empty")]
    pub vault: vault::VaultPaths,
    /// Why it is not known whether the user gave the chart a token in another Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_doubt: Option<Problem>,
    /// The value of [`RESET_ANNOTATION`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished_reset: Option<String>,
    /// The rotations that are under way, or have stopped half-way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rotations: Vec<super::Credential>,
    pub release: Option<String>,
    /// The `HelmRelease` by which Flux installs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flux: Option<ObjectRef>,
    /// It was found through a webhook, outside the user's scope. So it gets no token that the user has not addressed to it.
    #[serde(skip)]
    pub is_out_of_scope: bool,
    /// The prefixes of other installations in the namespace that start with this one's.
    pub longer_prefixes: Vec<String>,
    /// The pods below this ordinal are held back from a rollout.
    pub partition: i32,
    /// Consul's data folder is on a volume that outlives the pod.
    pub keeps_data: bool,
    /// The containers of a pod see each other's processes, or the node's, so the first one is not Consul.
    #[serde(skip)]
    pub shares_processes: bool,
    /// From chart 1.0, the init job identifies servers by IP address, not by name.
    pub addressed_by_ip: bool,
    /// One for each replica, whether or not its pod exists.
    pub servers: Vec<ServerPod>,
}

/// Where the chart keeps a credential.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Secret {
        name: String,
        key: String,
    },
    Vault,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TokenRole {
    /// The bootstrap token, as the init job stored it.
    #[default]
    Generated,
    /// The bootstrap token, as the user gave it to the chart.
    Provided,
    /// A secondary datacenter has only this one. It can read all that an audit needs.
    Replication,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerPod {
    pub name: String,
    pub pod: Reading<PodSummary>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "these are independent facts, and no state")]
pub struct PodSummary {
    pub uid: String,
    pub ip: Option<String>,
    pub host_ip: Option<String>,
    pub created: Option<Timestamp>,
    /// When Consul's container started, if it is running.
    pub started: Option<Timestamp>,
    /// Why it is not running.
    pub trouble: Option<Trouble>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_restarted: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_terminating: bool,
    pub ready: bool,
    /// Without one, Ready says nothing about a leader.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_readiness_probe: bool,
    /// When the pod ceased to be Ready, or was created, if it is not Ready now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unready_since: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_since: Option<Timestamp>,
    pub http_port: Option<u16>,
    pub https_port: Option<u16>,
}

impl Installation {
    /// A write to this installation's Consul.
    pub fn change(&self, operation: ConsulOperation) -> Change {
        Change::Consul { servers: self.stateful_set(), operation }
    }

    /// `consul ARGUMENTS` on any of the servers, for the user to paste.
    pub fn consul_command(&self, arguments: &[&str]) -> Command {
        consul_command_in(&self.stateful_set(), arguments)
    }

    /// What the chart puts before the name of each of its objects.
    pub fn prefix(&self) -> &str {
        prefix_of(&self.name)
    }

    pub fn object(&self, kind: Kind, name: &str) -> ObjectRef {
        kind.named(&self.namespace, name)
    }

    /// The Secret in which the installation keeps its own token.
    pub fn token_secret(&self) -> Option<ObjectRef> {
        let Source::Secret { name, .. } = &self.token else { return None };
        Some(self.object(Kind::Secret, name))
    }

    /// The problem of a read that no token at hand may make.
    pub fn lacking_right(&self, reason: impl Into<String>) -> Problem {
        Problem::new(reason, "pass a token with the policy that `manifest consul-policy` prints")
            .of_kind(ProblemKind::ConsulToken(self.token_secret().map(Box::new)))
    }

    /// Helm's revisions of its release that may be in force, newest first.
    pub async fn revisions(&self, kube: &Kube) -> Result<Vec<Revision>, Problem> {
        let Some(release) = &self.release else { return Ok(Vec::new()) };
        let namespace = match &self.flux {
            Some(flux) => flux::storage_namespace(kube, flux).await,
            None => self.namespace.clone(),
        };
        helm::since_deployed(kube, &namespace, release).await
    }

    pub async fn latest_record(&self, kube: &Kube) -> Result<Option<(Revision, Record)>, Problem> {
        let Some(latest) = self.revisions(kube).await?.into_iter().next() else { return Ok(None) };
        Ok(latest.record(kube).await?.map(|record| (latest, record)))
    }

    /// The Lease that each restart of its clients, components or mesh pods holds, so that no two take the same pods.
    pub fn restart_lease(&self) -> String {
        format!("restart-around-{}", self.name)
    }

    pub fn init_job(&self) -> ObjectRef {
        self.object(Kind::Job, &format!("{}-server-acl-init", self.prefix()))
    }

    /// The rest of a name after this installation's prefix, unless it has another installation's longer prefix.
    pub fn own_part<'a>(&self, name: &'a str) -> Option<&'a str> {
        let after = |prefix: &str| name.strip_prefix(prefix)?.strip_prefix('-');
        after(self.prefix()).filter(|_| !self.longer_prefixes.iter().any(|prefix| after(prefix).is_some()))
    }

    /// Whether a finding about this object could be one of this installation's.
    pub fn may_own(&self, kind: Kind, name: &str) -> bool {
        !matches!(kind, Kind::Secret | Kind::Job)
            || self.own_part(name).is_some()
            || matches!(&self.token, Source::Secret { name: own, .. } if own == name)
    }

    /// The server with this Raft address: its pod's, or its node's if the chart exposes the servers' ports.
    pub fn server_at(&self, address: &str) -> Option<&ServerPod> {
        let host = host_of(address)?;
        let with = |ip: fn(&PodSummary) -> &Option<String>| {
            self.servers
                .iter()
                .find(|server| server.pod.found().is_some_and(|pod| ip(pod).as_deref() == Some(host)))
        };
        with(|pod| &pod.ip).or_else(|| with(|pod| &pod.host_ip))
    }

    pub fn stateful_set(&self) -> ObjectRef {
        self.object(Kind::StatefulSet, &self.name)
    }
}

/// The chart's prefix, from the name of the servers' StatefulSet.
pub(super) fn prefix_of(set: &str) -> &str {
    set.strip_suffix("-server").unwrap_or(set)
}

pub fn consul_container(pod: &PodSpec) -> Option<&Container> {
    pod.containers.iter().find(|container| container.name == CONTAINER)
}

/// The version in an image's tag, such as `1.16.2-ent`.
pub fn image_version(image: &str) -> Option<(u32, u32, u32)> {
    let (_, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
    let mut numbers = tag.trim_start_matches('v').split(['-', '+', '_']).next()?.split('.').map(str::parse);
    // A tag with no patch level stands for the newest.
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next().unwrap_or(Ok(u32::MAX)).ok()?))
}

/// The host of `HOST:PORT`, as Consul writes addresses.
pub fn host_of(address: &str) -> Option<&str> {
    Some(address.rsplit_once(':')?.0.trim_matches(['[', ']']))
}

impl ServerPod {
    /// The pod, if Consul is running in it.
    pub fn running(&self) -> Result<&PodSummary, Problem> {
        match self.pod.known()? {
            None => Err(Problem::new("the pod does not exist", after_restart("the StatefulSet's events"))),
            Some(PodSummary { trouble: Some(trouble), .. }) => Err(Problem::new(
                format!("the server is not running ({trouble})"),
                after_restart("the pod's events and log"),
            )),
            Some(pod) => Ok(pod),
        }
    }
}

impl PodSummary {
    /// For how long Consul has run, while it is still too early to expect an answer or a leader of it.
    pub fn starting_for(&self, now: Timestamp) -> Option<Duration> {
        Some(elapsed(self.started?, now)).filter(|age| !self.ready && *age < SETTLING)
    }
}

/// The next step for a server that has only just started.
pub const WAIT_FOR_READY: &str = "run this again once its pod is Ready";

fn after_restart(look_at: &str) -> String {
    format!("if it is being restarted, {WAIT_FOR_READY}; otherwise look at {look_at}")
}
