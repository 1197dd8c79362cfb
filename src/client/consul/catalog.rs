//! The catalog's nodes and services, and the coordinates that agents write.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::transport::Call;
use super::{Agent, ConsulError};
use crate::client::encode;

type Meta = Option<BTreeMap<String, String>>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CatalogNode {
    #[serde(rename = "ID", default)]
    pub id: String,
    #[serde(rename = "Node", default)]
    pub name: String,
    tagged_addresses: Option<BTreeMap<String, String>>,
    meta: Meta,
}

impl CatalogNode {
    /// The leader registers every member, but only the agent itself adds these addresses.
    pub fn has_synced(&self) -> bool {
        self.tagged_addresses.as_ref().is_some_and(|addresses| !addresses.is_empty())
    }

    /// The Kubernetes node for whose pods an injector has made this entry.
    pub fn kubernetes_node(&self) -> Option<&str> {
        self.name
            .strip_suffix("-virtual")
            .filter(|_| self.meta.iter().any(|meta| meta.contains_key("synthetic-node")))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct NodeEntry {
    node: Option<CatalogNode>,
    services: Option<BTreeMap<String, Service>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Service {
    meta: Meta,
}

pub struct Coordinate {
    /// Only ever compared with an earlier value.
    pub position: String,
    /// The index of the whole coordinate table.
    pub index: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CoordinateEntry {
    #[serde(default)]
    node: String,
    coord: serde_json::Value,
}

impl Agent {
    /// The number of services besides Consul's own, which every token that may read services sees.
    pub async fn count_services(&self) -> Result<usize, ConsulError> {
        let services: BTreeMap<String, Option<IgnoredAny>> =
            self.get("/v1/catalog/services", "service:read").await?;
        services.len().checked_sub(1).ok_or(ConsulError::Denied("service:read"))
    }

    /// Consul silently leaves out the nodes that the token may not read. The catalog always has a server.
    pub async fn catalog_nodes(&self) -> Result<Vec<CatalogNode>, ConsulError> {
        let reply = self.call(&Call::get("/v1/catalog/nodes", "node:read")).await?;
        let nodes: Vec<CatalogNode> = reply.json()?;
        if reply.is_filtered || nodes.is_empty() { Err(ConsulError::Denied("node:read")) } else { Ok(nodes) }
    }

    /// Also `None` for a node that the token may not read.
    pub async fn catalog_node(&self, node: &str) -> Result<Option<CatalogNode>, ConsulError> {
        let entry: Option<NodeEntry> =
            self.get(format!("/v1/catalog/node/{}", encode(node)), "node:read").await?;
        Ok(entry.and_then(|entry| entry.node))
    }

    /// The namespace and name of each pod that an injector has registered on this node.
    pub async fn registered_pods(&self, node: &str) -> Result<Vec<(String, String)>, ConsulError> {
        let reply = self.call(&Call::get(format!("/v1/catalog/node/{}", encode(node)), "node:read")).await?;
        if reply.is_filtered {
            return Err(ConsulError::Denied("service:read"));
        }
        let services =
            reply.json::<Option<NodeEntry>>()?.and_then(|entry| entry.services).unwrap_or_default();
        let pod =
            |mut meta: BTreeMap<String, String>| meta.remove("k8s-namespace").zip(meta.remove("pod-name"));
        Ok(services.into_values().filter_map(|service| pod(service.meta?)).collect())
    }

    /// The network coordinate that Consul has stored for a node.
    pub async fn coordinate(&self, node: &str) -> Result<Option<Coordinate>, ConsulError> {
        match self.call(&Call::get(format!("/v1/coordinate/node/{}", encode(node)), "node:read")).await {
            Ok(reply) => {
                let entries: Vec<CoordinateEntry> = reply.json()?;
                let position: String = entries.iter().map(|entry| entry.coord.to_string()).collect();
                Ok((!entries.is_empty()).then_some(Coordinate { position, index: reply.index }))
            }
            Err(ConsulError::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Every node's position just now.
    pub async fn positions(&self) -> Result<BTreeMap<String, String>, ConsulError> {
        let entries: Vec<CoordinateEntry> = self.uncached().get("/v1/coordinate/nodes", "node:read").await?;
        Ok(entries.into_iter().map(|entry| (entry.node, entry.coord.to_string())).collect())
    }
}
