//! What a component needs in order to log in: an auth method, a binding rule and a role.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Agent, ConsulError};
use crate::client::encode;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct BindingRule {
    pub selector: String,
    pub bind_type: String,
    pub bind_name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AuthMethod {
    pub name: String,
    /// A namespace of Consul Enterprise, other than the default one. Other editions refuse the parameter.
    pub namespace: Option<String>,
}

impl AuthMethod {
    fn namespace_query(&self, separator: char) -> String {
        self.namespace.as_ref().map(|name| format!("{separator}ns={}", encode(name))).unwrap_or_default()
    }
}

impl Agent {
    /// `None` if there is no such method. The method itself holds a credential, and is not kept.
    pub async fn binding_rules(&self, method: &AuthMethod) -> Result<Option<Vec<BindingRule>>, ConsulError> {
        let name = encode(&method.name);
        if self
            .find::<IgnoredAny>(format!("/v1/acl/auth-method/{name}{}", method.namespace_query('?')))
            .await?
            .is_none()
        {
            return Ok(None);
        }
        let path = format!("/v1/acl/binding-rules?authmethod={name}{}", method.namespace_query('&'));
        self.get::<Option<_>>(path, "acl:read").await.map(|rules| Some(rules.unwrap_or_default()))
    }

    /// A method binds to the roles of its own namespace.
    pub async fn has_role(&self, name: &str, method: &AuthMethod) -> Result<bool, ConsulError> {
        let path = format!("/v1/acl/role/name/{}{}", encode(name), method.namespace_query('?'));
        Ok(self.find::<IgnoredAny>(path).await?.is_some())
    }
}
