//! Which datacenter an installation is, and of which federation.

use serde::{Deserialize, Serialize};

use super::Installation;
use crate::client::consul::Agent;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Datacenter {
    pub name: String,
    /// Its mesh's trust domain, which the datacenters of one federation share and no other has.
    pub federation: Option<String>,
}

impl Datacenter {
    pub async fn read(installation: &Installation, agent: &Agent) -> Self {
        // A secondary may not know its own token any more, and this read needs none.
        let federation = agent
            .with_token(None)
            .ca_roots()
            .await
            .ok()
            .map(|roots| roots.trust_domain)
            .filter(|domain| !domain.is_empty());
        Self { name: installation.settings.own_datacenter().to_owned(), federation }
    }

    /// Whether `other` is what this one knows by that name. Many federations have a dc1.
    pub fn knows_as(&self, name: &str, other: &Self) -> bool {
        other.name == name && self.federation.is_some() && self.federation == other.federation
    }
}
