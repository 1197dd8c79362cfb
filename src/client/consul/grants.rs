//! What a token or a role is given.

use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Grants {
    pub policies: Option<Vec<Link>>,
    pub roles: Option<Vec<Link>>,
    pub service_identities: Option<Vec<ServiceIdentity>>,
    pub node_identities: Option<Vec<NodeIdentity>>,
    pub templated_policies: Option<Vec<TemplatedPolicy>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Link {
    #[serde(rename = "ID", default)]
    pub id: String,
    #[serde(rename = "Name", alias = "name", default)]
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ServiceIdentity {
    #[serde(rename = "ServiceName", default)]
    pub name: String,
    #[serde(rename = "Datacenters")]
    pub datacenters: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct NodeIdentity {
    #[serde(rename = "NodeName", default)]
    pub name: String,
    #[serde(rename = "Datacenter", default)]
    pub datacenter: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct TemplatedPolicy {
    #[serde(rename = "TemplateName", default)]
    pub template: String,
    /// A name is the only variable that there is.
    #[serde(rename = "TemplateVariables")]
    pub variables: Option<Link>,
    #[serde(rename = "Datacenters")]
    pub datacenters: Option<Vec<String>>,
}

impl Grants {
    /// Whether it grants something besides policies and roles.
    pub fn has_identities(&self) -> bool {
        !self.identities().is_empty()
    }

    /// Its identities and templated policies, each written like `service web`.
    pub fn identities(&self) -> Vec<String> {
        let services = self.service_identities.iter().flatten().map(|one| format!("service {}", one.name));
        let nodes = self.node_identities.iter().flatten().map(|one| format!("node {}", one.name));
        services
            .chain(nodes)
            .chain(self.templated_policies.iter().flatten().map(|one| format!("template {}", one.template)))
            .collect()
    }
}
