//! The area's part of a snapshot.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::grants::{Grant, GrantId};
use crate::client::kube::FIELD_MANAGER;
use crate::model::join_token::REDACTED;
use crate::model::{Kind, ObjectRef, Reading};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Facts {
    /// Absent if kubeadm did not make the cluster; unreadable if that cannot be told.
    pub cluster: Reading<Kubeadm>,
    /// Nothing could be read, though the caller is in kubeadm's group of administrators.
    pub caller_is_kubeadm_admin: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Kubeadm {
    pub read_at: Timestamp,
    /// False if the objects have kubeadm's names but not its field manager or annotation: another installer's work,
    /// or a restore.
    pub confirmed: bool,
    pub api_servers: Reading<Vec<ApiServer>>,
    pub config: Reading<Stored<ClusterConfig>>,
    /// Up to Kubernetes 1.23, this name ends in the version.
    pub kubelet_config_name: String,
    pub kubelet_config: Reading<Stored<KubeletConfig>>,
    pub grants: BTreeMap<GrantId, GrantFacts>,
    /// Probed only if no binding names the API server's user. Absent if no API server pod is ready.
    pub kubelet_access: Reading<KubeletAccess>,
    pub cluster_info: Reading<Stored<ClusterInfo>>,
    /// Fingerprints of the keys in `kube-root-ca.crt`.
    pub root_cas: Reading<Vec<String>>,
    pub tokens: Reading<Vec<BootstrapToken>>,
    /// Whether the controller `bootstrapsigner` may write `cluster-info`.
    pub may_sign: Reading<bool>,
    pub certs: Reading<UploadedCerts>,
    /// Read only if an approval is missing.
    pub pending_requests: Reading<Vec<PendingRequest>>,
    pub dns: Reading<AddonWorkload>,
    pub proxy: Reading<AddonWorkload>,
    /// The Services that serve DNS, or hold the address that the kubelets give for it.
    pub services: Reading<Vec<Service>>,
    pub stale_sockets: Reading<Vec<StaleSocket>>,
}

/// A node whose annotation names the socket of another runtime than the one that it reports.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StaleSocket {
    pub node: String,
    pub annotated: String,
    pub runtime: String,
    /// That runtime's usual socket.
    pub usual: String,
}

/// When an object was made, and whether by a repair.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stamp {
    pub created: Timestamp,
    pub by_repair: bool,
}

/// A ConfigMap that should hold one document.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored<T> {
    pub stamp: Stamp,
    pub content: Content<T>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content<T> {
    Parsed(T),
    NoKey,
    Unparsable,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiServer {
    /// `address:port`, from kubeadm's annotation.
    pub endpoint: String,
    pub version: Option<Version>,
    pub node: String,
    pub node_is_labelled: Reading<bool>,
    /// Its pod, if that is ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_pod: Option<String>,
}

/// Whether a kubelet accepted the API server. Nothing else reveals the groups in the API server's client certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum KubeletAccess {
    Allowed,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version(pub u32, pub u32, pub u32);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterConfig {
    #[serde(default)]
    pub api_version: Option<String>,
    pub version: Option<Version>,
    pub endpoint: Option<String>,
    pub service_subnets: Vec<String>,
    pub dns_disabled: bool,
    pub proxy_disabled: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KubeletConfig {
    #[serde(default)]
    pub api_version: Option<String>,
    pub cluster_dns: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GrantFacts {
    /// Who cannot do what the grant is for, by access review.
    pub denied: Reading<Vec<String>>,
    /// Skipped for a role that the API server owns.
    pub role: Reading<Part>,
    pub binding: Reading<Part>,
    /// The role that the binding refers to, if that is not kubeadm's, and all its subjects.
    pub misdirected: Option<(String, Vec<String>)>,
    /// Rules added to kubeadm's that write, or that cover Secrets, subresources or a wildcard.
    pub risky_rules: Vec<String>,
    /// A replacement of the binding was cut short.
    pub has_stand_in: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub stamp: Stamp,
    /// The role has all of kubeadm's rules, or the binding all of its subjects.
    pub serves: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterInfo {
    pub server: String,
    /// Fingerprints of its CAs' keys.
    pub cas: Vec<String>,
    pub changed: Timestamp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BootstrapToken {
    /// The Secret's name, with any secret in it redacted.
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub created: Timestamp,
    pub expires: Option<Timestamp>,
    pub authenticates: bool,
    pub signs: bool,
    pub groups: Vec<String>,
    /// Why the API server would refuse it.
    pub defects: Vec<String>,
    /// Whether `cluster-info` holds its signature, and the right one.
    pub has_signed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UploadedCerts {
    pub resource_version: String,
    pub created: Timestamp,
    pub owner_uids: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingRequest {
    pub name: String,
    pub user: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddonWorkload {
    pub service_account: String,
    /// Its ServiceAccount and ConfigMaps, and whether each exists.
    pub needs: Vec<(ObjectRef, Reading<()>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Service {
    pub name: ObjectRef,
    pub addresses: Vec<String>,
    pub serves_dns: bool,
}

impl Stamp {
    pub fn of(metadata: &ObjectMeta) -> Self {
        let created = metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
        Self {
            created,
            by_repair: is_managed_by(metadata, FIELD_MANAGER) && !is_managed_by(metadata, "kubeadm"),
        }
    }
}

pub fn is_managed_by(metadata: &ObjectMeta, manager: &str) -> bool {
    metadata.managed_fields.iter().flatten().any(|entry| entry.manager.as_deref() == Some(manager))
}

impl<T> Reading<Stored<T>> {
    pub fn parsed(&self) -> Option<&T> {
        match &self.found()?.content {
            Content::Parsed(document) => Some(document),
            _ => None,
        }
    }
}

impl BootstrapToken {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.defects.is_empty() && self.expires.is_none_or(|expires| expires > now)
    }

    /// Whether `cluster-info` should hold this token's signature, and does not.
    pub fn lacks_signature(&self, now: Timestamp) -> bool {
        self.signs && !self.has_signed && self.is_live(now)
    }

    /// Any request about this Secret would carry the secret in its URL.
    pub fn name_holds_secret(&self) -> bool {
        self.name.contains(REDACTED)
    }

    pub fn object(&self) -> ObjectRef {
        Kind::Secret.named(super::SYSTEM, &self.name)
    }
}

impl Kubeadm {
    pub fn version(&self) -> Option<Version> {
        self.config.parsed().and_then(|config| config.version).or_else(|| self.running_version())
    }

    /// The version of the oldest API server.
    pub fn running_version(&self) -> Option<Version> {
        self.api_servers.items().filter_map(|server| server.version).min()
    }

    pub fn kubelet_config_object(&self) -> ObjectRef {
        Kind::ConfigMap.named(super::SYSTEM, &self.kubelet_config_name)
    }

    pub fn grant(&self, id: GrantId) -> Grant {
        id.grant(&self.kubelet_config_name)
    }

    /// Where joining nodes should find the API server. Never the user's own address, which may be a tunnel.
    pub fn server_url(&self) -> Option<String> {
        // With no config to read, a load balancer cannot be ruled out.
        let endpoint = self.config.parsed()?.endpoint.as_deref();
        let local = self.api_servers.items().next().map(|server| server.endpoint.as_str());
        Some(super::cluster_info::url(endpoint.or(local)?, local))
    }

    /// The server to publish in `cluster-info`, if both it and the CA are known.
    pub fn publishable_server(&self) -> Option<String> {
        self.server_url().filter(|_| self.root_cas.found().is_some_and(|cas| !cas.is_empty()))
    }
}
