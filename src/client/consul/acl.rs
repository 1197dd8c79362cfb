//! Consul's ACL API.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::grants::{Grants, Link};
use super::transport::Call;
use super::{Agent, ConsulError};
use crate::client::encode;

/// The built-in policy `global-management`. It can be renamed, and keeps this ID.
pub const MANAGEMENT_POLICY_ID: &str = "00000000-0000-0000-0000-000000000001";
pub const ANONYMOUS_ACCESSOR: &str = "00000000-0000-0000-0000-000000000002";
/// What a caller with only `acl:read` gets for a secret.
const HIDDEN: &str = "<hidden>";
const TOKEN_LIST: &str = "/v1/acl/tokens?consistent";

/// A token without its secret, which only [`Agent::token_secret`] reads.
#[derive(Clone, Debug, Default, Deserialize, derive_more::Deref)]
#[serde(rename_all = "PascalCase", default)]
pub struct Token {
    #[serde(rename = "AccessorID")]
    pub accessor: String,
    pub description: String,
    #[deref]
    #[serde(flatten)]
    pub grants: Grants,
    pub legacy: bool,
    pub rules: Option<IgnoredAny>,
    pub expiration_time: Option<Timestamp>,
    pub create_index: u64,
    pub create_time: Option<Timestamp>,
    /// Empty unless a login has made it.
    pub auth_method: String,
    /// It is valid in this datacenter alone, and so was made here.
    pub local: bool,
    pub partition: String,
    /// Only Enterprise sets it.
    pub namespace: String,
}

impl Token {
    pub fn new(accessor: String, description: &str, policy: &str) -> Self {
        let policies = Some(vec![Link { id: String::new(), name: policy.to_owned() }]);
        Self {
            accessor,
            description: description.to_owned(),
            grants: Grants { policies, ..Grants::default() },
            ..Self::default()
        }
    }

    pub fn has_policy(&self, name: &str) -> bool {
        self.policies.iter().flatten().any(|policy| policy.name == name)
    }

    /// Whether it has the management policy, itself or by one of these roles.
    pub fn manages(&self, managing_roles: &[String]) -> bool {
        self.policies.iter().flatten().any(|policy| policy.id == MANAGEMENT_POLICY_ID)
            || self.roles.iter().flatten().any(|role| managing_roles.contains(&role.name))
    }

    /// Whether this policy is all that the token grants, and for good.
    pub fn grants_only(&self, policy: &str) -> bool {
        matches!(self.policies.as_deref(), Some([only]) if only.name == policy)
            && !self.has_other_grants()
            && self.expiration_time.is_none()
    }

    /// Deleting a policy or a role unlinks it from its tokens.
    pub fn grants_anything(&self) -> bool {
        self.policies.as_ref().is_some_and(|list| !list.is_empty()) || self.has_other_grants()
    }

    /// `Rules` holds the rights of tokens from before Consul 1.4.
    fn has_other_grants(&self) -> bool {
        self.roles.as_ref().is_some_and(|roles| !roles.is_empty())
            || self.rules.is_some()
            || self.has_identities()
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Policy {
    #[serde(rename = "ID", skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub name: String,
    pub description: String,
    pub rules: String,
    /// None means all.
    pub datacenters: Option<Vec<String>>,
}

/// The state of a secondary datacenter's ACL replication. An unset time is in year 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Replication {
    #[serde(alias = "Enabled")]
    pub enabled: bool,
    #[serde(alias = "Running")]
    pub running: bool,
    #[serde(alias = "LastSuccess")]
    pub last_success: Timestamp,
    #[serde(alias = "LastError")]
    pub last_error: Timestamp,
    /// That error was that the primary does not take the replication token.
    #[serde(alias = "LastErrorMessage", deserialize_with = "is_refusal")]
    pub is_refused: bool,
}

/// Consul sends the error's text, and a snapshot has only the verdict.
fn is_refusal<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    let names_token = |text: &str| text.contains("ACL not found") || text.contains("Permission denied");
    Ok(value == true || value.as_str().is_some_and(names_token))
}

/// A right to ask about.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Grant<'a> {
    pub resource: &'a str,
    pub segment: &'a str,
    pub access: &'a str,
}

impl<'a> Grant<'a> {
    pub fn read(resource: &'a str, segment: &'a str) -> Self {
        Self { resource, segment, access: "read" }
    }

    pub fn write(resource: &'a str, segment: &'a str) -> Self {
        Self { resource, segment, access: "write" }
    }
}

/// Turns an answer of [`Agent::may`] into a refusal. It passes if Consul has no ACLs, or no such endpoint.
pub fn require_granted(answer: Result<bool, ConsulError>, right: &'static str) -> Result<(), ConsulError> {
    match answer {
        Ok(true) | Err(ConsulError::AclsDisabled | ConsulError::NotFound) => Ok(()),
        Ok(false) => Err(ConsulError::Denied(right)),
        Err(error) => Err(error),
    }
}

impl Agent {
    /// The token in use, as this very server resolves it.
    pub async fn own_token(&self) -> Result<Token, ConsulError> {
        self.call_once(&Call::get("/v1/acl/token/self?stale", "no right")).await?.json()
    }

    /// Fails only if this server says that it does not know the token in use.
    pub(super) async fn require_known_token(&self) -> Result<(), ConsulError> {
        match self.own_token().await {
            Err(refusal) if refusal.is_unknown_token() => Err(refusal),
            _ => Ok(()),
        }
    }

    /// Whether the leader knows the token in use. A follower may lag behind on a new one.
    pub async fn knows_token(&self) -> Result<bool, ConsulError> {
        Ok(self.resolve_token().await?.is_some())
    }

    /// The token in use, if Consul knows it and it still grants something.
    pub async fn token_with_rights(&self) -> Result<Option<Token>, ConsulError> {
        Ok(self.resolve_token().await?.filter(Token::grants_anything))
    }

    /// During an election a server reports even a valid token as unknown. So a refusal counts only if it is repeated
    /// under the same leader.
    async fn resolve_token(&self) -> Result<Option<Token>, ConsulError> {
        if let Some(token) = self.token.as_ref().and_then(|secret| self.overlay.lock().token_with(secret)) {
            return Ok(Some(token));
        }
        let agent = self.uncached();
        let resolve = async || match agent.get::<Token>("/v1/acl/token/self?consistent", "no right").await {
            Err(refusal) if refusal.is_unknown_token() => Ok(None),
            answer => answer.map(Some),
        };
        if let Some(token) = resolve().await? {
            return Ok(Some(token));
        }
        let leader = self.leader().await?.ok_or(ConsulError::NoLeader)?;
        match resolve().await? {
            None if self.leader().await? != Some(leader) => Err(ConsulError::NoLeader),
            token => Ok(token),
        }
    }

    /// A write, though it needs no token: on a fresh cluster it uses up the one bootstrap.
    pub async fn bootstrap(&self) -> Result<(String, SecretString), ConsulError> {
        #[derive(Deserialize)]
        struct Created {
            #[serde(rename = "AccessorID")]
            accessor: String,
            #[serde(rename = "SecretID")]
            secret: SecretString,
        }
        if self.is_rehearsal() {
            return Ok((String::new(), uuid::Uuid::new_v4().to_string().into()));
        }
        let call = Call::new(Method::PUT, "/v1/acl/bootstrap", "no right");
        let created: Created =
            self.with_token(None).call_within(Duration::from_secs(300), &call).await?.json()?;
        Ok((created.accessor, created.secret))
    }

    pub async fn replication(&self) -> Result<Replication, ConsulError> {
        self.with_token(None).get("/v1/acl/replication", "no right").await
    }

    pub async fn policy_names(&self) -> Result<Vec<String>, ConsulError> {
        let policies: Vec<Link> = self.get("/v1/acl/policies", "acl:read").await?;
        Ok(policies.into_iter().map(|policy| policy.name).collect())
    }

    /// The names of the roles that have this policy.
    pub async fn roles_with(&self, policy_id: &str) -> Result<Vec<String>, ConsulError> {
        let roles: Vec<Link> =
            self.list(format!("/v1/acl/roles?policy={}", encode(policy_id)), "acl:read").await?;
        Ok(roles.into_iter().map(|role| role.name).collect())
    }

    /// Whether the token in use has this right. It changes nothing.
    pub async fn may(&self, grant: Grant<'_>) -> Result<bool, ConsulError> {
        #[derive(Deserialize)]
        struct Answer {
            #[serde(rename = "Allow")]
            allow: bool,
        }
        let call = Call::post("/v1/internal/acl/authorize", "no right", json!([grant]));
        let answers: Vec<Answer> = self.call(&call).await?.json()?;
        Ok(answers.first().is_some_and(|answer| answer.allow))
    }

    pub async fn tokens(&self) -> Result<Vec<Token>, ConsulError> {
        let mut tokens = Vec::new();
        self.each_token(|token| tokens.push(token)).await.map(|()| tokens)
    }

    /// Asks for the list that [`Self::each_token`] will read.
    pub async fn prefetch_tokens(&self) -> Result<(), ConsulError> {
        self.call(&Call::get(TOKEN_LIST, "acl:read")).await.map(drop)
    }

    /// Hands over the tokens one by one, since a mesh has tens of thousands and an audit keeps little of each.
    pub async fn each_token(&self, mut take: impl FnMut(Token)) -> Result<(), ConsulError> {
        let reply = self.call(&Call::get(TOKEN_LIST, "acl:read")).await?;
        let overlay = self.overlay.lock();
        reply.each(|token: Token| {
            if !overlay.has_deleted_token(&token.accessor) {
                take(token);
            }
        })?;
        overlay.tokens().into_iter().for_each(take);
        Ok(())
    }

    pub async fn token(&self, accessor: &str) -> Result<Option<Token>, ConsulError> {
        if let Some((token, _)) = self.overlay.lock().token(accessor) {
            return Ok(Some(token));
        }
        self.find(format!("/v1/acl/token/{}?consistent", encode(accessor))).await
    }

    pub async fn token_secret(&self, accessor: &str) -> Result<SecretString, ConsulError> {
        #[derive(Deserialize)]
        struct WithSecret {
            #[serde(rename = "SecretID")]
            secret: SecretString,
        }
        if let Some((_, secret)) = self.overlay.lock().token(accessor) {
            return Ok(secret);
        }
        let token: WithSecret =
            self.get(format!("/v1/acl/token/{}?consistent", encode(accessor)), "acl:write").await?;
        if token.secret.expose_secret() == HIDDEN {
            return Err(ConsulError::Denied("acl:write"));
        }
        Ok(token.secret)
    }

    /// The secrets by accessor. From Consul 1.10 on, one request for the list of tokens gives them all.
    pub async fn token_secrets(
        &self,
        accessors: &BTreeSet<&str>,
    ) -> Result<BTreeMap<String, SecretString>, ConsulError> {
        #[derive(Deserialize)]
        struct Listed {
            #[serde(rename = "AccessorID")]
            accessor: String,
            #[serde(rename = "SecretID")]
            secret: Option<SecretString>,
        }
        let (mut listed, mut secrets) = (Vec::new(), BTreeMap::new());
        if !accessors.is_empty() {
            let keep = |one: Listed| listed.extend(accessors.contains(one.accessor.as_str()).then_some(one));
            self.call(&Call::get(TOKEN_LIST, "acl:read")).await?.each(keep)?;
        }
        for Listed { accessor, secret } in listed {
            let secret = match secret.filter(|secret| secret.expose_secret() != HIDDEN) {
                Some(secret) => secret,
                None => self.token_secret(&accessor).await?,
            };
            secrets.insert(accessor, secret);
        }
        Ok(secrets)
    }

    /// The index of the token table, which grows with each token that is made, changed or deleted.
    pub async fn token_index(&self) -> Result<u64, ConsulError> {
        let path = format!("/v1/acl/tokens?consistent&policy={MANAGEMENT_POLICY_ID}");
        Ok(self.call(&Call::get(path, "acl:read")).await?.index.unwrap_or_default())
    }

    /// From Consul 1.9 on, a header of each reply names the default policy.
    pub async fn announced_default_policy(&self) -> Result<Option<String>, ConsulError> {
        Ok(self.call(&Call::get("/v1/acl/roles", "acl:read")).await?.default_policy)
    }

    pub async fn policy_by_id(&self, id: &str) -> Result<Option<Policy>, ConsulError> {
        self.find(format!("/v1/acl/policy/{}", encode(id))).await
    }

    /// Consul generates the secret, so reusing an accessor never revives a deleted token.
    pub async fn create_token(&self, token: &Token) -> Result<(), ConsulError> {
        if self.is_rehearsal() {
            self.overlay.lock().add_token(token.clone());
            return Ok(());
        }
        let policies: Vec<_> =
            token.policies.iter().flatten().map(|link| json!({ "Name": link.name })).collect();
        let body =
            json!({ "AccessorID": token.accessor, "Description": token.description, "Policies": policies });
        self.call(&Call::put("/v1/acl/token", "acl:write", body)).await.map(drop)
    }

    /// Lets a rehearsal go on with a token that Consul has never seen, and that has the rights of the one in use.
    pub fn vouch_for(&self, successor: &SecretString) {
        if let Some(own) = self.token.clone().filter(|_| self.is_rehearsal()) {
            self.overlay.lock().let_stand_in(successor.clone(), own);
        }
    }

    /// A token that is gone already is no failure.
    pub async fn delete_token(&self, accessor: &str) -> Result<(), ConsulError> {
        if self.is_rehearsal() {
            self.overlay.lock().delete_token(accessor);
            return Ok(());
        }
        let call = Call::new(Method::DELETE, format!("/v1/acl/token/{}", encode(accessor)), "acl:write");
        match self.call(&call).await {
            Err(error) if self.token(accessor).await?.is_some() => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn policy(&self, name: &str) -> Result<Option<Policy>, ConsulError> {
        if let Some(policy) = self.overlay.lock().policy(name) {
            return Ok(Some(policy));
        }
        self.find(format!("/v1/acl/policy/name/{}?consistent", encode(name))).await
    }

    /// Creates the policy or, if it has an ID, replaces it.
    pub async fn put_policy(&self, policy: &Policy) -> Result<(), ConsulError> {
        if self.is_rehearsal() {
            self.overlay.lock().put_policy(policy.clone());
            return Ok(());
        }
        let id = if policy.id.is_empty() { String::new() } else { format!("/{}", encode(&policy.id)) };
        self.call(&Call::put(format!("/v1/acl/policy{id}"), "acl:write", json!(policy))).await.map(drop)
    }

    pub async fn delete_policy(&self, policy: &Policy) -> Result<(), ConsulError> {
        self.write(&Call::new(Method::DELETE, format!("/v1/acl/policy/{}", encode(&policy.id)), "acl:write"))
            .await
    }

    /// `None` if the object does not exist. Old versions give the same error for an unknown token, so the token is
    /// checked.
    pub(super) async fn find<T: DeserializeOwned>(&self, path: String) -> Result<Option<T>, ConsulError> {
        match self.get(path, "acl:read").await {
            Ok(found) => Ok(Some(found)),
            Err(ConsulError::NotFound) => Ok(None),
            Err(ConsulError::UnknownToken) => self.own_token().await.map(|_| None),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_lists_of_old_and_new_consul_show_the_same_grants() {
        for (version, text) in crate::testing::recorded("acl-tokens.json") {
            let tokens: Vec<Token> = serde_json::from_str(&text).unwrap();
            let those = |test: fn(&&Token) -> bool| {
                tokens.iter().filter(test).map(|token| token.description.as_str()).collect::<Vec<_>>()
            };
            assert_eq!(
                those(|token| token.manages(&[])),
                ["Bootstrap Token (Global Management)"],
                "{version}"
            );
            assert_eq!(
                those(|token| token.grants_only("agent-token")),
                ["Server Token for 127.0.0.1"],
                "{version}"
            );
        }
    }
}
