//! What a component needs in order to log in: an auth method, a binding rule and a role.

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::grants::{Grants, Link};
use super::transport::Call;
use super::{Agent, ConsulError, Policy};
use crate::client::encode;
use crate::model::merged;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct BindingRule {
    #[serde(rename = "ID")]
    pub id: String,
    pub auth_method: String,
    pub selector: String,
    pub bind_type: String,
    pub bind_name: String,
    pub bind_vars: Option<Link>,
}

#[derive(Default, Deserialize, derive_more::Deref)]
#[serde(rename_all = "PascalCase", default)]
pub struct Role {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    #[deref]
    #[serde(flatten)]
    pub grants: Grants,
}

#[derive(Deserialize)]
pub struct ListedMethod {
    #[serde(rename = "Name")]
    pub name: String,
    #[serde(rename = "Type")]
    pub kind: String,
}

/// How an auth method of type `kubernetes` checks a pod's account.
#[derive(Deserialize)]
pub struct MethodConfig {
    #[serde(rename = "Host")]
    pub host: String,
    #[serde(rename = "CACert")]
    pub ca: String,
    #[serde(rename = "ServiceAccountJWT")]
    pub reviewer_token: SecretString,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AuthMethod {
    pub name: String,
    /// A namespace of Consul Enterprise, other than the default one. Other editions refuse the parameter.
    pub namespace: Option<String>,
}

impl AuthMethod {
    fn path(&self) -> String {
        format!("/v1/acl/auth-method/{}{}", encode(&self.name), self.namespace_query('?'))
    }

    /// A method binds to the roles of its own namespace.
    fn role_path(&self, name: &str) -> String {
        format!("/v1/acl/role/name/{}{}", encode(name), self.namespace_query('?'))
    }

    fn namespace_query(&self, separator: char) -> String {
        self.namespace.as_ref().map(|name| format!("{separator}ns={}", encode(name))).unwrap_or_default()
    }
}

impl Agent {
    pub async fn roles(&self) -> Result<Vec<Role>, ConsulError> {
        self.list("/v1/acl/roles", "acl:read").await
    }

    pub async fn auth_methods(&self) -> Result<Vec<ListedMethod>, ConsulError> {
        self.list("/v1/acl/auth-methods", "acl:read").await
    }

    pub async fn all_binding_rules(&self) -> Result<Vec<BindingRule>, ConsulError> {
        self.list("/v1/acl/binding-rules", "acl:read").await
    }

    /// `None` if there is no such method.
    pub async fn binding_rules(&self, method: &AuthMethod) -> Result<Option<Vec<BindingRule>>, ConsulError> {
        let path = format!(
            "/v1/acl/binding-rules?authmethod={}{}",
            encode(&method.name),
            method.namespace_query('&')
        );
        let (found, rules) =
            tokio::join!(self.find::<IgnoredAny>(method.path()), self.list(path, "acl:read"));
        found?.map(|_| rules).transpose()
    }

    /// `None` if there is no such method, or it is of another type.
    pub async fn method_config(&self, method: &AuthMethod) -> Result<Option<MethodConfig>, ConsulError> {
        let found: Option<Value> = self.find(method.path()).await?;
        Ok(found.and_then(|method| MethodConfig::deserialize(method.get("Config")?).ok()))
    }

    /// Keeps every other field, also those that this tool does not know.
    pub async fn set_reviewer(
        &self,
        method: &AuthMethod,
        token: &SecretString,
        ca: &str,
    ) -> Result<(), ConsulError> {
        let stored: Value = self.find(method.path()).await?.ok_or(ConsulError::NotFound)?;
        let change = json!({ "Config": { "ServiceAccountJWT": token.expose_secret(), "CACert": ca } });
        self.write(&Call::put(method.path(), "acl:write", merged(&stored, &change))).await
    }

    pub async fn role(&self, name: &str, method: &AuthMethod) -> Result<Option<Role>, ConsulError> {
        self.find(method.role_path(name)).await
    }

    pub async fn policy_of(&self, link: &Link, method: &AuthMethod) -> Result<Option<Policy>, ConsulError> {
        self.find(format!("/v1/acl/policy/{}{}", encode(&link.id), method.namespace_query('?'))).await
    }

    /// Keeps every other field of the role.
    pub async fn link_policy(
        &self,
        role: &str,
        policy: &str,
        method: &AuthMethod,
    ) -> Result<(), ConsulError> {
        if self.is_rehearsal() {
            return Ok(());
        }
        let stored: Value = self.find(method.role_path(role)).await?.ok_or(ConsulError::NotFound)?;
        let mut links = stored.get("Policies").and_then(Value::as_array).cloned().unwrap_or_default();
        links.push(json!({ "Name": policy }));
        let id = stored.get("ID").and_then(Value::as_str).unwrap_or_default();
        let path = format!("/v1/acl/role/{}{}", encode(id), method.namespace_query('?'));
        self.write(&Call::put(path, "acl:write", merged(&stored, &json!({ "Policies": links })))).await
    }
}
