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

impl Agent {
    /// `None` if there is no such method. The method itself holds a credential, and is not kept.
    pub async fn binding_rules(&self, method: &str) -> Result<Option<Vec<BindingRule>>, ConsulError> {
        if self.find::<IgnoredAny>(format!("/v1/acl/auth-method/{}", encode(method))).await?.is_none() {
            return Ok(None);
        }
        let path = format!("/v1/acl/binding-rules?authmethod={}", encode(method));
        self.get::<Option<_>>(path, "acl:read").await.map(|rules| Some(rules.unwrap_or_default()))
    }

    pub async fn has_role(&self, name: &str) -> Result<bool, ConsulError> {
        Ok(self.find::<IgnoredAny>(format!("/v1/acl/role/name/{}", encode(name))).await?.is_some())
    }
}
