//! Consul's peering API, from 1.13. Both `generate` and `establish` are writes, and neither has a dry run.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::transport::Call;
use super::{Agent, ConsulError};
use crate::client::encode;

/// An establish cycles through addresses and gateways, and one that times out may lose the token.
const ESTABLISH: Duration = Duration::from_secs(60);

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
}

impl Agent {
    /// Where peering exists the list is never 404, so this is also the probe for it.
    pub async fn peerings(&self) -> Result<Vec<Peering>, ConsulError> {
        let mut peerings: Vec<Peering> =
            self.get::<Option<_>>("/v1/peerings", "peering:read").await?.unwrap_or_default();
        peerings.retain(|peering| !self.overlay.lock().has_deleted_peering(&peering.name));
        Ok(peerings)
    }

    pub async fn ca_roots(&self) -> Result<CaRoots, ConsulError> {
        self.get("/v1/connect/ca/roots", "no right").await
    }

    /// Every address under which the catalog lists a service's instances.
    pub async fn service_addresses(&self, service: &str) -> Result<Vec<String>, ConsulError> {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "PascalCase", default)]
        struct Instance {
            address: String,
            service_address: String,
            tagged_addresses: Option<BTreeMap<String, String>>,
            service_tagged_addresses: Option<BTreeMap<String, Tagged>>,
        }
        #[derive(Deserialize)]
        struct Tagged {
            #[serde(rename = "Address")]
            address: String,
        }
        let instances: Vec<Instance> =
            self.get(format!("/v1/catalog/service/{}", encode(service)), "service:read").await?;
        let addresses = instances.into_iter().flat_map(|instance| {
            let tagged =
                instance.service_tagged_addresses.into_iter().flatten().map(|(_, tagged)| tagged.address);
            let of_node = instance.tagged_addresses.into_iter().flatten().map(|(_, address)| address);
            [instance.address, instance.service_address].into_iter().chain(of_node).chain(tagged)
        });
        Ok(addresses.filter(|address| !address.is_empty()).collect())
    }

    /// It cancels any earlier token of this peering, and leaves a live stream alone.
    pub async fn generate_peering_token(&self, name: &str) -> Result<SecretString, ConsulError> {
        #[derive(Deserialize)]
        struct Generated {
            #[serde(rename = "PeeringToken")]
            token: SecretString,
        }
        if self.is_rehearsal() {
            return Ok(uuid::Uuid::new_v4().to_string().into());
        }
        let call = Call::post("/v1/peering/token", "peering:write", json!({ "PeerName": name }));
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
        let call = Call {
            method: http::Method::DELETE,
            ..Call::get(format!("/v1/peering/{}", encode(name)), "peering:write")
        };
        self.call(&call).await.map(drop)
    }
}
