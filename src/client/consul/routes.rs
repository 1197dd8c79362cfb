//! Where Consul sends a call, and whether it lets it through.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Agent, ConsulError, ServiceInstance};
use crate::client::encode;

/// Consul refuses a chain with a loop, and compiles none deeper than a router, a splitter and a resolver.
const MAX_DEPTH: usize = 4;

/// The instances that take a part of an upstream's calls.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub service: String,
    pub place: Place,
    pub via: Via,
    /// The name of a subset, and its filter.
    pub subset: Option<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Place {
    Here,
    Datacenter(String),
    Peer(String),
}

/// The mesh gateways that a call to another place goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Via {
    NoGateway,
    FarGateway,
    BothGateways,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "PascalCase", default)]
pub struct GatewayConfig {
    mode: String,
}

/// One source of a `service-intentions` entry. Either service may be `*`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Intention {
    pub source: String,
    pub peer: Option<String>,
    pub destination: String,
    /// `None` if that depends on the HTTP request, or on Enterprise's groups.
    pub allows: Option<bool>,
}

/// `service` may be `*`. `peer` is `None` for one of Enterprise's groups, which may hold any.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Export {
    pub service: String,
    pub peer: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Chain {
    service_name: String,
    start_node: String,
    nodes: BTreeMap<String, Node>,
    targets: BTreeMap<String, ChainTarget>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Node {
    routes: Vec<Edge>,
    splits: Vec<Edge>,
    resolver: Option<Resolver>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Edge {
    next_node: String,
    weight: f32,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Resolver {
    target: String,
    failover: Option<Failover>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Failover {
    targets: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct ChainTarget {
    service: String,
    service_subset: String,
    datacenter: String,
    peer: String,
    mesh_gateway: GatewayConfig,
    subset: Subset,
    /// It has an SNI of its own, and no instance in the catalog.
    external: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Subset {
    filter: String,
}

impl GatewayConfig {
    /// `None` if it leaves that to a wider default.
    pub fn via(&self) -> Option<Via> {
        match self.mode.as_str() {
            "local" => Some(Via::BothGateways),
            "remote" => Some(Via::FarGateway),
            "none" => Some(Via::NoGateway),
            _ => None,
        }
    }
}

impl Chain {
    fn routes(&self, node: &str, depth: usize, own: &str) -> Vec<Vec<Target>> {
        let Some(node) = self.nodes.get(node).filter(|_| depth < MAX_DEPTH) else { return Vec::new() };
        if let Some(Resolver { target, failover }) = &node.resolver {
            let ids = [target].into_iter().chain(failover.iter().flat_map(|failover| &failover.targets));
            let targets = ids.map(|id| self.targets.get(id).filter(|target| !target.external));
            return targets
                .map(|target| Some(target?.seen_from(own)))
                .collect::<Option<Vec<_>>>()
                .into_iter()
                .collect();
        }
        let edges = node.routes.iter().chain(node.splits.iter().filter(|split| split.weight > 0.0));
        let mut routes: Vec<_> =
            edges.flat_map(|edge| self.routes(&edge.next_node, depth + 1, own)).collect();
        // Consul ends every router with a route to its own name, which may have no instance on purpose.
        if node.routes.len() > 1 {
            routes.pop_if(|last| matches!(last.as_slice(), [only] if only.service == self.service_name && only.subset.is_none()));
        }
        routes
    }
}

impl ChainTarget {
    fn seen_from(&self, datacenter: &str) -> Target {
        let place = match (self.peer.as_str(), self.datacenter.as_str()) {
            ("", other) if other.is_empty() || other == datacenter => Place::Here,
            ("", other) => Place::Datacenter(other.to_owned()),
            (peer, _) => Place::Peer(peer.to_owned()),
        };
        let subset = (!self.service_subset.is_empty())
            .then(|| (self.service_subset.clone(), self.subset.filter.clone()));
        Target {
            service: self.service.clone(),
            place,
            via: self.mesh_gateway.via().unwrap_or(Via::NoGateway),
            subset,
        }
    }
}

impl Agent {
    /// The discovery chain of a service, as this datacenter, `own`, would call it in another. Each route takes some of the
    /// calls, and works if any of its targets does.
    pub async fn routes(
        &self,
        service: &str,
        datacenter: &str,
        own: &str,
    ) -> Result<Vec<Vec<Target>>, ConsulError> {
        #[derive(Deserialize)]
        struct Compiled {
            #[serde(rename = "Chain")]
            chain: Chain,
        }
        let path = format!("/v1/discovery-chain/{}?compile-dc={}", encode(service), encode(datacenter));
        let Compiled { chain } = self.get(path, "service:read").await?;
        Ok(chain.routes(&chain.start_node, 0, own))
    }

    /// The sidecars and terminating gateways that stand for the target. Those of a peer have the address of its gateway.
    pub async fn instances_of(&self, target: &Target) -> Result<Vec<ServiceInstance>, ConsulError> {
        let place = match &target.place {
            Place::Here => String::new(),
            Place::Datacenter(name) => format!("dc={}", encode(name)),
            Place::Peer(name) => format!("peer={}", encode(name)),
        };
        let filter = target
            .subset
            .as_ref()
            .map(|(_, filter)| format!("&filter={}", encode(filter)))
            .unwrap_or_default();
        self.health_of(format!("/v1/health/connect/{}?{place}{filter}", encode(&target.service))).await
    }

    /// `None` before Consul 1.9, which has no such entries.
    pub async fn intentions(&self) -> Result<Option<Vec<Intention>>, ConsulError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Entry {
            name: String,
            sources: Option<Vec<Source>>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Source {
            name: String,
            peer: Option<String>,
            action: Option<String>,
        }
        let of_entry = |Entry { name: destination, sources }| {
            sources.into_iter().flatten().map(move |Source { name, peer, action }| Intention {
                source: name,
                peer,
                destination: destination.clone(),
                allows: action.filter(|action| !action.is_empty()).map(|action| action == "allow"),
            })
        };
        Ok(self.entries("service-intentions").await?.map(|all| all.into_iter().flat_map(of_entry).collect()))
    }

    pub async fn exports(&self) -> Result<Vec<Export>, ConsulError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Entry {
            services: Option<Vec<Service>>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Service {
            name: String,
            consumers: Option<Vec<Consumer>>,
        }
        #[derive(Deserialize)]
        struct Consumer {
            #[serde(rename = "Peer", alias = "PeerName")]
            peer: Option<String>,
        }
        let entries: Vec<Entry> = self.entries("exported-services").await?.unwrap_or_default();
        let of_service = |Service { name, consumers }| {
            consumers
                .into_iter()
                .flatten()
                .map(move |Consumer { peer }| Export { service: name.clone(), peer })
        };
        Ok(entries.into_iter().filter_map(|entry| entry.services).flatten().flat_map(of_service).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn routes(nodes: &Value) -> String {
        let target = |service, peer| json!({ "Service": service, "Datacenter": "dc1", "Peer": peer });
        let targets = json!({ "web": target("web", ""), "v1": target("v1", ""), "v2": target("v2", ""), "far": target("web", "west") });
        let mut chain =
            json!({ "ServiceName": "web", "StartNode": "start", "Nodes": nodes, "Targets": targets });
        for name in ["web", "v1", "v2"] {
            chain["Nodes"][name] = json!({ "Resolver": { "Target": name } });
        }
        let chain: Chain = serde_json::from_value(chain).unwrap();
        let names = |route: Vec<Target>| {
            route.iter().map(|one| format!("{} {:?}", one.service, one.place)).collect::<Vec<_>>()
        };
        chain
            .routes("start", 0, "dc1")
            .into_iter()
            .map(|route| names(route).join(" or "))
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[test]
    fn a_redirect_a_split_and_a_router_need_no_instance_of_their_own_name() {
        let start = |node| routes(&json!({ "start": node }));
        assert_eq!(start(json!({ "Resolver": { "Target": "v1" } })), "v1 Here");
        assert_eq!(
            start(json!({ "Resolver": { "Target": "web", "Failover": { "Targets": ["far"] } } })),
            r#"web Here or web Peer("west")"#
        );
        assert_eq!(
            start(
                json!({ "Splits": [{ "NextNode": "v1", "Weight": 100 }, { "NextNode": "v2", "Weight": 0 }] })
            ),
            "v1 Here"
        );
        assert_eq!(
            start(json!({ "Routes": [{ "NextNode": "v1" }, { "NextNode": "v2" }, { "NextNode": "web" }] })),
            "v1 Here, v2 Here"
        );
        assert_eq!(start(json!({ "Routes": [{ "NextNode": "web" }] })), "web Here");
        assert_eq!(start(json!({ "Routes": [{ "NextNode": "start" }] })), "");
    }
}
