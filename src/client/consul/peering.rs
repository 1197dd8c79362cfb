//! Consul's peering API, from 1.13. Both `generate` and `establish` are writes, and neither has a dry run.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;

use super::transport::{Call, unless_refused};
use super::{Agent, ConsulError, Grant};
use crate::client::encode;

/// An establish cycles through addresses and gateways, and one that times out may lose the token.
const ESTABLISH: Duration = Duration::from_secs(60);
const READ_RIGHT: &str = "peering:read";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Peering {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub state: String,
    pub deleted_at: Option<Timestamp>,
    pub meta: Option<BTreeMap<String, String>>,
    #[serde(rename = "PeerID")]
    pub peer_id: String,
    pub peer_server_name: String,
    pub peer_server_addresses: Option<Vec<String>>,
    #[serde(rename = "PeerCAPems")]
    pub peer_ca_pems: Option<Vec<String>>,
    /// Absent in Consul 1.13.
    pub stream_status: Option<StreamStatus>,
    pub imported_service_count: Option<usize>,
    pub remote: Option<Remote>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct StreamStatus {
    pub imported_services: Option<Vec<IgnoredAny>>,
    pub last_heartbeat: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Remote {
    pub datacenter: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct CaRoots {
    pub trust_domain: String,
    pub roots: Option<Vec<CaRoot>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct CaRoot {
    pub root_cert: String,
    pub active: bool,
    /// After a rotation, one of them is this root as the one before it has signed it.
    pub intermediate_certs: Option<Vec<String>>,
}

/// A server or a gateway, as the catalog lists it.
#[derive(Clone, Debug)]
pub struct ServiceInstance {
    pub service: String,
    pub id: String,
    /// Every address of the service and of its node.
    pub hosts: Vec<String>,
    /// The address at which other datacenters and peers dial it.
    pub wan: String,
    pub is_critical: bool,
    pub is_mesh_gateway: bool,
    pub meta: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct MeshEntry {
    peering: Option<MeshPeering>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct MeshPeering {
    peer_through_mesh_gateways: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct HealthEntry {
    node: Node,
    service: Service,
    checks: Option<Vec<HealthCheck>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Node {
    address: String,
    tagged_addresses: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Service {
    #[serde(rename = "ID")]
    id: String,
    #[serde(rename = "Service")]
    name: String,
    kind: String,
    meta: Option<BTreeMap<String, String>>,
    address: String,
    tagged_addresses: Option<BTreeMap<String, ServiceAddress>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct ServiceAddress {
    address: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct HealthCheck {
    status: String,
}

impl From<HealthEntry> for ServiceInstance {
    fn from(HealthEntry { node, service, checks }: HealthEntry) -> Self {
        let tagged = service.tagged_addresses.as_ref().and_then(|all| all.get("wan")).map(|wan| &wan.address);
        let wan = tagged
            .into_iter()
            .chain([&service.address, &node.address])
            .find(|host| !host.is_empty())
            .cloned();
        // A token names a server by its node's address alone. The tagged ones stay old until the moved server has synced.
        let node_tagged = node.tagged_addresses.filter(|_| service.name != "consul");
        let hosts = [node.address, service.address]
            .into_iter()
            .chain(node_tagged.into_iter().flatten().map(|(_, address)| address))
            .chain(service.tagged_addresses.into_iter().flatten().map(|(_, tagged)| tagged.address));
        Self {
            service: service.name,
            id: service.id,
            wan: wan.unwrap_or_default(),
            is_mesh_gateway: service.kind == "mesh-gateway",
            meta: service.meta.unwrap_or_default(),
            hosts: hosts.filter(|host| !host.is_empty()).collect(),
            is_critical: checks.iter().flatten().any(|check| check.status == "critical"),
        }
    }
}

impl Agent {
    /// Where peering exists the list is never 404, so this is also the probe for it.
    pub async fn peerings(&self) -> Result<Vec<Peering>, ConsulError> {
        let mut peerings = match self.list_peerings().await {
            // It takes no token to learn that this Consul has no peering.
            Err(refusal) if refusal.is_unknown_token() => {
                return Err(match self.with_token(None).list_peerings().await {
                    Err(absence @ (ConsulError::NotFound | ConsulError::PeeringDisabled)) => absence,
                    _ => refusal,
                });
            }
            outcome => outcome?,
        };
        peerings.retain(|peering| !self.overlay.lock().has_deleted_peering(&peering.name));
        Ok(peerings)
    }

    /// Consul retries its own refusal of this list for 20 s and more, so the right is checked apart. The list waits
    /// for that check, unless the token may well be good and the request can be given up at no cost.
    async fn list_peerings(&self) -> Result<Vec<Peering>, ConsulError> {
        let (check, list) = (self.require_peering_read(), self.list("/v1/peerings", READ_RIGHT));
        if self.token.is_some() && self.is_multiplexed() {
            unless_refused(check, list).await
        } else {
            check.await?;
            list.await
        }
    }

    /// Fails only for a certain refusal. Consul before 1.13 does not know this right, and answers with an error.
    async fn require_peering_read(&self) -> Result<(), ConsulError> {
        if self.token.is_some() {
            match self.own_token().await {
                Err(refusal) if refusal.is_unknown_token() => return Err(refusal),
                Ok(token) if !token.manages(&[]) => {}
                _ => return Ok(()),
            }
        }
        match self.may(Grant::read("peering", "")).await {
            Ok(false) if self.has_peering_off().await => Err(ConsulError::PeeringDisabled),
            Ok(false) => Err(ConsulError::Denied(READ_RIGHT)),
            _ => Ok(()),
        }
    }

    /// False if the token may not read the agent's config.
    async fn has_peering_off(&self) -> bool {
        let agent = self.get::<serde_json::Value>("/v1/agent/self", "agent:read").await;
        agent.is_ok_and(|agent| {
            agent.pointer("/DebugConfig/PeeringEnabled").is_some_and(|is_on| is_on == false)
        })
    }

    pub async fn ca_roots(&self) -> Result<CaRoots, ConsulError> {
        self.get("/v1/connect/ca/roots", "no right").await
    }

    /// Whether tokens name the mesh gateways, and dialers go through them.
    pub async fn peers_through_gateways(&self) -> Result<bool, ConsulError> {
        match self.get::<MeshEntry>("/v1/config/mesh/mesh", "no right").await {
            Err(ConsulError::NotFound) => Ok(false),
            entry => Ok(entry?.peering.is_some_and(|peering| peering.peer_through_mesh_gateways)),
        }
    }

    /// Gateways are found by their kind, since they may have any name.
    pub async fn mesh_gateways(&self) -> Result<Vec<ServiceInstance>, ConsulError> {
        let path = format!("/v1/catalog/services?filter={}", encode(r#"ServiceKind == "mesh-gateway""#));
        let services: serde_json::Map<_, _> = self.get_unfiltered(path).await?;
        let instances = try_join_all(services.keys().map(|name| self.service_instances(name))).await?;
        // Before 1.14, Consul ignores that filter.
        Ok(instances.into_iter().flatten().filter(|one| one.is_mesh_gateway).collect())
    }

    /// The gateways of each datacenter, as this one last heard of them.
    pub async fn federated_gateways(&self) -> Result<BTreeMap<String, Vec<ServiceInstance>>, ConsulError> {
        let path = "/v1/internal/federation-states/mesh-gateways?stale".to_owned();
        let all: BTreeMap<String, Option<Vec<HealthEntry>>> = self.get_unfiltered(path).await?;
        Ok(all
            .into_iter()
            .map(|(name, own)| (name, own.into_iter().flatten().map(Into::into).collect()))
            .collect())
    }

    pub async fn service_instances(&self, service: &str) -> Result<Vec<ServiceInstance>, ConsulError> {
        self.health_of(format!("/v1/health/service/{}", encode(service))).await
    }

    pub(super) async fn health_of(&self, path: String) -> Result<Vec<ServiceInstance>, ConsulError> {
        let entries: Vec<HealthEntry> = self.get_unfiltered(path).await?;
        Ok(entries.into_iter().map(ServiceInstance::from).collect())
    }

    /// Fails if ACLs filtered the reply, so that hidden entries are not taken for missing ones.
    async fn get_unfiltered<T: DeserializeOwned>(&self, path: String) -> Result<T, ConsulError> {
        const NEEDS: &str = "service:read and node:read";
        let reply = self.call(&Call::get(path, NEEDS)).await?;
        if reply.is_filtered { Err(ConsulError::Denied(NEEDS)) } else { reply.json() }
    }

    /// It cancels any earlier token of this peering, and leaves a live stream alone.
    pub async fn generate_peering_token(
        &self,
        name: &str,
        external_addresses: &[String],
    ) -> Result<SecretString, ConsulError> {
        #[derive(Deserialize)]
        struct Generated {
            #[serde(rename = "PeeringToken")]
            token: SecretString,
        }
        if self.is_rehearsal() {
            return Ok(uuid::Uuid::new_v4().to_string().into());
        }
        let body = json!({ "PeerName": name, "ServerExternalAddresses": external_addresses });
        let call = Call::post("/v1/peering/token", "peering:write", body);
        Ok(self.call(&call).await?.json::<Generated>()?.token)
    }

    /// It spends the token, and overwrites the record's addresses, CA and `Meta` even if it fails.
    pub async fn establish_peering(
        &self,
        name: &str,
        token: &SecretString,
        meta: Option<&BTreeMap<String, String>>,
    ) -> Result<(), ConsulError> {
        if self.is_rehearsal() {
            return Ok(());
        }
        let body = json!({ "PeerName": name, "PeeringToken": token.expose_secret(), "Meta": meta });
        self.call_within(ESTABLISH, &Call::post("/v1/peering/establish", "peering:write", body))
            .await
            .map(drop)
    }

    pub async fn delete_peering(&self, name: &str) -> Result<(), ConsulError> {
        if self.is_rehearsal() {
            self.overlay.lock().delete_peering(name);
            return Ok(());
        }
        let call = Call::new(http::Method::DELETE, format!("/v1/peering/{}", encode(name)), "peering:write");
        self.call(&call).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_in_the_catalog_has_its_pod_address() {
        let reply = include_str!("../../../tests/recorded/consul-1.17.0-dev/health-consul.json");
        let entries: Vec<HealthEntry> = serde_json::from_str(reply).unwrap();
        let server = ServiceInstance::from(entries.into_iter().next().unwrap());
        assert!(!server.is_critical && !server.hosts.is_empty());
        assert!(server.hosts.iter().all(|host| host.starts_with("10.244.2.")), "{server:?}");
    }

    #[test]
    fn only_a_refusal_by_the_acl_system_is_blamed_on_the_token_in_use() {
        let replies = include_str!("../../../tests/recorded/consul-1.17.0-dev/peering-errors.json");
        let replies: BTreeMap<String, (u16, String)> = serde_json::from_str(replies).unwrap();
        for (case, (status, body)) in replies {
            match (
                case.as_str(),
                ConsulError::classify(status, &body, READ_RIGHT, &crate::model::Hidden::nothing()),
            ) {
                ("no token", ConsulError::Denied(_))
                | ("unknown token", ConsulError::UnknownToken)
                | ("spent peering token", ConsulError::SpentPeeringToken)
                | ("no mesh config", ConsulError::NotFound)
                | (
                    "own peering token" | "peering token not base64" | "token for a dialer",
                    ConsulError::Other(_),
                ) => {}
                (_, error) => panic!("{case}: {error:?}"),
            }
        }
    }

    #[test]
    fn a_server_that_has_moved_is_not_at_its_old_tagged_addresses() {
        let recorded = include_str!("../../../tests/recorded/consul-1.17.0-dev/health-consul.json");
        let moved = recorded.replace(r#""Address": "10.244.2.9""#, r#""Address": "10.244.2.10""#);
        let [entry]: [HealthEntry; 1] = serde_json::from_str(&moved).unwrap();
        assert_eq!(ServiceInstance::from(entry).hosts, ["10.244.2.10"]);
    }
}
