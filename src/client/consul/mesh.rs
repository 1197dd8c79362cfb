//! What the controllers have put into Consul: the instances of pods, and config entries.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::routes::GatewayConfig;
use super::transport::Call;
use super::{Agent, ConsulError, Grant, require_granted};
use crate::client::encode;

const ENDPOINTS_CONTROLLER: &str = "consul-k8s-endpoints-controller";

/// A service or its sidecar, as registered for one pod.
#[derive(Clone, Debug)]
pub struct Instance {
    pub node: String,
    pub node_address: String,
    pub id: String,
    pub namespace: String,
    pub pod: String,
    /// Older charts record none.
    pub pod_uid: Option<String>,
    /// The Kubernetes Service for which the endpoints controller has put it there. `None` if an agent keeps it there, or
    /// another controller.
    pub service: Option<String>,
    pub is_passing: bool,
    /// `None` for the service itself, and for a gateway.
    pub sidecar: Option<Box<Sidecar>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Sidecar {
    #[serde(rename = "DestinationServiceName")]
    pub service: String,
    mode: String,
    pub mesh_gateway: GatewayConfig,
    pub upstreams: Option<Vec<Upstream>>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "PascalCase", default)]
pub struct Upstream {
    pub destination_type: String,
    pub destination_name: String,
    pub destination_peer: String,
    pub datacenter: String,
    pub mesh_gateway: GatewayConfig,
}

impl Sidecar {
    pub fn is_transparent(&self) -> bool {
        self.mode == "transparent"
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Node {
    node: String,
    address: String,
    /// Set if it is imported.
    #[serde(default)]
    peer_name: String,
    meta: Option<BTreeMap<String, String>>,
    services: Option<Vec<Service>>,
    checks: Option<Vec<HealthCheck>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Service {
    #[serde(rename = "ID")]
    id: String,
    meta: Option<BTreeMap<String, String>>,
    proxy: Option<Box<Sidecar>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HealthCheck {
    #[serde(rename = "ServiceID")]
    service_id: String,
    status: String,
}

impl Node {
    fn into_instances(self) -> impl Iterator<Item = Instance> {
        let is_synthetic = self.meta.is_some_and(|meta| meta.contains_key("synthetic-node"));
        let critical = self.checks.into_iter().flatten().filter(|check| check.status == "critical");
        let critical: BTreeSet<String> = critical.map(|check| check.service_id).collect();
        self.services.into_iter().flatten().filter_map(move |Service { id, meta, proxy }| {
            let mut meta = meta?;
            let is_managed =
                is_synthetic && meta.get("managed-by").is_some_and(|name| name == ENDPOINTS_CONTROLLER);
            Some(Instance {
                node: self.node.clone(),
                node_address: self.address.clone(),
                namespace: meta.remove("k8s-namespace")?,
                pod: meta.remove("pod-name")?,
                pod_uid: meta.remove("pod-uid"),
                service: meta.remove("k8s-service-name").filter(|_| is_managed),
                is_passing: !critical.contains(&id),
                sidecar: proxy.filter(|proxy| !proxy.service.is_empty()),
                id,
            })
        })
    }
}

impl Agent {
    /// It uses the UI's endpoint, since the catalog's own take one request for each node.
    pub async fn pod_instances(&self) -> Result<Vec<Instance>, ConsulError> {
        let path = format!("/v1/internal/ui/nodes?filter={}", encode(r#""pod-name" in Services.Meta"#));
        let (agent, call) = (self.uncached(), Call::get(path, "service:read"));
        let (reply, (), ()) = tokio::try_join!(
            agent.call(&call),
            self.require_all("service", "service:read"),
            self.require_all("node", "node:read")
        )?;
        if reply.is_filtered {
            return Err(ConsulError::Denied("service:read"));
        }
        let mut instances = Vec::new();
        reply.each(|node: Node| {
            if node.peer_name.is_empty() {
                instances.extend(node.into_instances());
            }
        })?;
        Ok(instances)
    }

    /// The config entries of one kind, by name. `None` if this Consul has no such kind.
    pub async fn entries_by_name(&self, kind: &str) -> Result<Option<BTreeMap<String, Value>>, ConsulError> {
        // The one entry of the kind `mesh` has no name.
        let named =
            |entry: Value| (entry.get("Name").and_then(Value::as_str).unwrap_or(kind).to_owned(), entry);
        Ok(self.entries(kind).await?.map(|entries| entries.into_iter().map(named).collect()))
    }

    /// `None` if this Consul has no such kind.
    pub(super) async fn entries<T: DeserializeOwned>(
        &self,
        kind: &str,
    ) -> Result<Option<Vec<T>>, ConsulError> {
        let call = Call::get(format!("/v1/config/{}", encode(kind)), "service:read");
        match tokio::try_join!(self.call(&call), self.require_all("service", "service:read")) {
            Err(ConsulError::UnknownKind) => Ok(None),
            Ok((reply, ())) if reply.is_filtered => {
                Err(ConsulError::Denied("service:read and intentions:read"))
            }
            reply => Ok(Some(reply?.0.json::<Option<_>>()?.unwrap_or_default())),
        }
    }

    pub async fn deregister(&self, node: &str, id: &str) -> Result<(), ConsulError> {
        let body = json!({ "Node": node, "ServiceID": id });
        self.write(&Call::put("/v1/catalog/deregister", "service:write", body)).await
    }

    /// The node's services and checks go with it.
    pub async fn deregister_node(&self, node: &str) -> Result<(), ConsulError> {
        self.write(&Call::put("/v1/catalog/deregister", "node:write", json!({ "Node": node }))).await
    }

    /// Older versions leave out what the token may not read, and do not say so.
    async fn require_all(&self, resource: &str, right: &'static str) -> Result<(), ConsulError> {
        require_granted(self.may(Grant::read(resource, "")).await, right)
    }
}
