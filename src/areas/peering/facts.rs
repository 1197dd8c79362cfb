//! The area's part of a snapshot.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::token::{Defect, TokenFacts, certificate_fingerprint};
use crate::client::clock::elapsed;
use crate::client::consul;
use crate::consul::gateways::{self, Gateway};
use crate::consul::timers::HEARTBEAT_TIMEOUT;
use crate::consul::{Installation, host_of};
use crate::model::{Kind, ObjectRef, Problem, Reading};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    pub read_at: Timestamp,
    /// Absent where the custom resources are not installed.
    pub resources: Reading<Vec<Resource>>,
    /// Why `resources` lacks one of the two kinds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<Problem>,
    pub meshes: Vec<Mesh>,
    /// Why the installations are not known.
    pub problem: Option<Problem>,
    /// For how long the undecided peerings have been watched.
    pub watched: Duration,
    /// The token of `--peering-token-file`.
    pub offered: Option<TokenFacts>,
    /// The values of `--peering-external-address`; empty for `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_addresses: Option<Vec<String>>,
}

/// One installation's side of its peerings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Mesh {
    pub installation: Installation,
    /// Absent where Consul has no peering, or has it turned off.
    pub records: Reading<Vec<Record>>,
    pub identity: Reading<Identity>,
    /// The hosts at which a dialer could reach its servers or gateways.
    pub addresses: Reading<Vec<String>>,
    /// Absent unless it peers through mesh gateways.
    pub gateways: Reading<Vec<Gateway>>,
    /// It has mesh gateways, and does not peer through them. Read only if a stream is down.
    pub has_unused_gateways: bool,
    /// Its gateways' Deployment is scaled to 0.
    pub has_no_gateway_replicas: bool,
    /// Its version cannot dial several host names through a gateway. Read only if a record has such addresses.
    pub fails_on_host_names: bool,
    pub controller: Reading<Controller>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// As in its tokens.
    pub server_name: String,
    /// The fingerprint of its active root.
    pub root: Option<String>,
    /// The fingerprints of the earlier roots that have signed the active one. Whoever trusts one of them trusts it too.
    #[serde(default)]
    pub signed_by: Vec<String>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Controller {
    Ready,
    /// A pod is ready, but may not have taken the leader's lock yet.
    Electing,
    /// A pod is starting, restarting or being replaced.
    Starting,
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    Acceptor,
    Dialer,
}

/// A PeeringAcceptor or a PeeringDialer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub object: ObjectRef,
    pub created: Timestamp,
    pub deleted: Option<Timestamp>,
    pub has_finalizer: bool,
    /// The Secret that its spec names. `None` if the name or the key is missing.
    pub spec: Option<SecretRef>,
    /// The annotation `peering-version`, as it is written.
    pub version: Option<String>,
    pub status: Status,
    pub secret: Reading<TokenSecret>,
    /// When this tool last had it issue a token for another team.
    pub issued: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretRef {
    pub name: String,
    pub key: String,
    pub backend: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub secret: Option<SecretRef>,
    pub secret_version: Option<String>,
    pub latest_version: Option<u64>,
    pub last_synced: Option<Timestamp>,
    /// The controller's last error, while its status says that it is not in sync.
    pub error: Option<String>,
    /// That error says that an establish got no answer from the acceptor.
    #[serde(default)]
    pub is_unreachable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenSecret {
    pub resource_version: String,
    pub is_labelled: bool,
    /// The acceptor's controller cannot replace it.
    pub is_frozen: bool,
    pub token: Result<TokenFacts, Defect>,
    pub sync_tool: Option<String>,
    /// What the dialer's status held when a rotation wrote this Secret.
    pub rotated_from: Option<String>,
}

/// A peering as Consul holds it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    pub id: String,
    pub name: String,
    pub state: State,
    pub deleted: Option<Timestamp>,
    pub peer_id: Option<String>,
    pub peer_server_name: String,
    /// Empty in an acceptor's record.
    pub peer_addresses: Vec<String>,
    pub peer_cas: Vec<String>,
    /// False in Consul 1.13, which reports no heartbeats.
    pub has_heartbeats: bool,
    pub last_heartbeat: Option<Timestamp>,
    pub imported: usize,
    pub remote: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum State {
    Pending,
    Establishing,
    Active,
    Failing,
    Deleting,
    Terminated,
    #[default]
    #[serde(other)]
    Undefined,
}

impl Facts {
    /// Why there may be resources that are not known.
    pub fn unread_resources(&self) -> Option<Problem> {
        self.resources.known().err().or_else(|| self.unlisted.clone())
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.meshes.iter().flat_map(|mesh| mesh.records.items())
    }
}

impl Mesh {
    /// When a server last stopped or started. That may have brought a new leader, which knows of no heartbeat.
    pub fn last_restart(&self, now: Timestamp) -> Option<Timestamp> {
        let pods = self.installation.servers.iter().filter_map(|server| server.pod.found());
        pods.filter_map(|pod| if pod.is_terminating { Some(now) } else { pod.started.max(pod.created) }).max()
    }

    /// Whether it is known that no server or gateway has any of these addresses.
    pub fn lists_none_of(&self, addresses: &[String]) -> bool {
        let Some(listed) = self.addresses.found().filter(|listed| !listed.is_empty()) else { return false };
        // The catalog drops a server while it restarts.
        let is_listed = |address: &String| {
            listed.iter().any(|host| host_of(address) == Some(host))
                || self.installation.server_at(address).is_some()
        };
        !addresses.is_empty() && !addresses.iter().any(is_listed)
    }
}

impl Controller {
    pub fn is_running(self) -> bool {
        matches!(self, Self::Ready | Self::Electing)
    }

    /// Whether the controller may be idle only because it has just started.
    pub fn is_on_its_way(self) -> bool {
        matches!(self, Self::Electing | Self::Starting)
    }
}

impl Role {
    pub fn kind(self) -> Kind {
        match self {
            Self::Acceptor => Kind::PeeringAcceptor,
            Self::Dialer => Kind::PeeringDialer,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Acceptor => "acceptor",
            Self::Dialer => "dialer",
        }
    }
}

impl Status {
    /// The acceptor has refused the token as spent.
    pub fn is_refused(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.contains(consul::SPENT_PEERING_TOKEN))
    }

    /// The controller's error, as a line of evidence.
    pub fn evidence(&self) -> Option<String> {
        self.error.as_ref().map(|error| format!("the controller says: {error}"))
    }
}

impl Resource {
    pub fn role(&self) -> Role {
        if self.object.kind == Kind::PeeringDialer { Role::Dialer } else { Role::Acceptor }
    }

    pub fn secret_object(&self) -> Option<ObjectRef> {
        Some(ObjectRef { kind: Kind::Secret, name: self.spec.as_ref()?.name.clone(), ..self.object.clone() })
    }

    /// Its Secret, and the key of the token there.
    pub fn secret_and_key(&self) -> Option<(ObjectRef, &str)> {
        Some((self.secret_object()?, &self.spec.as_ref()?.key))
    }

    pub fn token(&self) -> Option<&TokenFacts> {
        self.secret.found()?.token.as_ref().ok()
    }

    /// A value that changes when the dialer next establishes. With no status it holds the creation time, which
    /// differs after a restore.
    pub fn progress_mark(&self) -> String {
        self.status.secret_version.clone().unwrap_or_else(|| format!("none since {}", self.created))
    }

    /// Whether a rotation has written its Secret, and the dialer has not established since.
    pub fn has_unfinished_rotation(&self) -> bool {
        self.secret.found().is_some_and(|secret| secret.rotated_from == Some(self.progress_mark()))
    }
}

impl Record {
    /// `translate` puts Consul's times on the API server's clock.
    pub fn new(peering: &consul::Peering, translate: impl Fn(Timestamp) -> Timestamp) -> Self {
        // Go writes an unset time as the year 1.
        let time = |time: Option<Timestamp>| time.filter(|time| time.as_second() > 0).map(&translate);
        let text = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let stream = peering.stream_status.as_ref();
        Self {
            id: peering.id.clone(),
            name: peering.name.to_lowercase(),
            state: serde_json::from_value(peering.state.as_str().into()).unwrap_or_default(),
            deleted: time(peering.deleted_at),
            peer_id: text(&peering.peer_id),
            peer_server_name: peering.peer_server_name.clone(),
            peer_addresses: peering.peer_server_addresses.clone().unwrap_or_default(),
            peer_cas: peering.peer_ca_pems.iter().flatten().map(|pem| certificate_fingerprint(pem)).collect(),
            has_heartbeats: stream.is_some(),
            last_heartbeat: time(stream.and_then(|stream| stream.last_heartbeat)),
            imported: stream
                .and_then(|stream| Some(stream.imported_services.as_ref()?.len()))
                .or(peering.imported_service_count)
                .unwrap_or(0),
            remote: peering.remote.as_ref().and_then(|remote| text(&remote.datacenter)),
        }
    }

    pub fn role(&self) -> Role {
        if self.peer_addresses.is_empty() { Role::Acceptor } else { Role::Dialer }
    }

    pub fn has_several_host_names(&self) -> bool {
        let hosts = self.peer_addresses.iter().filter_map(|address| host_of(address));
        hosts.filter(|host| gateways::is_name(host)).count() > 1
    }

    pub fn is_deleting(&self) -> bool {
        self.deleted.is_some() || self.state == State::Deleting
    }

    /// ACTIVE is not enough: a dialer shows it briefly even when it is refused. A recent heartbeat is required too.
    pub fn is_healthy(&self, now: Timestamp) -> bool {
        let beats = !self.has_heartbeats
            || self.last_heartbeat.is_some_and(|last| elapsed(last, now) <= HEARTBEAT_TIMEOUT);
        self.state == State::Active && !self.is_deleting() && beats
    }
}
