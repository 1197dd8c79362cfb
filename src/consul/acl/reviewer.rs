//! Whether an auth method's reviewer token still works. The token is sent nowhere: its claims are compared with the
//! cluster's Secrets, as the API server would.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::consumer::AclConsumer;
use super::login::{Reviewer, ReviewerState};
use crate::client::consul::{Agent, AuthMethod, MethodConfig};
use crate::client::kube::Kube;
use crate::consul::{Installation, Session};
use crate::model::{Kind, ObjectRef, Problem};

/// What the chart's Secret holds.
pub struct Credentials {
    pub token: SecretString,
    pub ca: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Claims {
    /// From the header: a digest of the cluster's signing key.
    #[serde(rename = "kid")]
    key: Option<String>,
    #[serde(rename = "sub")]
    account: String,
    #[serde(rename = "exp")]
    expires: Option<i64>,
    #[serde(rename = "kubernetes.io/serviceaccount/namespace")]
    namespace: Option<String>,
    #[serde(rename = "kubernetes.io/serviceaccount/secret.name")]
    secret: Option<String>,
    #[serde(rename = "kubernetes.io/serviceaccount/service-account.uid")]
    uid: Option<String>,
    /// A token from the `TokenRequest` API has this in place of the last three.
    #[serde(rename = "kubernetes.io")]
    bound: Option<BoundClaims>,
}

#[derive(Deserialize)]
struct BoundClaims {
    serviceaccount: BoundAccount,
}

#[derive(Deserialize)]
struct BoundAccount {
    uid: String,
}

impl Claims {
    /// Empty for a text that is no JWT.
    fn of(token: &SecretString) -> Self {
        fn part<T: DeserializeOwned + Default>(token: &SecretString, index: usize) -> T {
            let bytes = token
                .expose_secret()
                .trim()
                .split('.')
                .nth(index)
                .and_then(|part| URL_SAFE_NO_PAD.decode(part).ok());
            bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
        }
        let (header, claims): (Self, Self) = (part(token, 0), part(token, 1));
        let uid = claims.bound.as_ref().map(|bound| bound.serviceaccount.uid.clone()).or(claims.uid.clone());
        Self { key: header.key.filter(|key| !key.is_empty()), uid, ..claims }
    }

    fn holder(&self) -> Option<ObjectRef> {
        Some(Kind::Secret.named(self.namespace.as_ref()?, self.secret.as_ref()?))
    }
}

pub fn secret_of(installation: &Installation) -> ObjectRef {
    installation.object(Kind::Secret, &format!("{}-auth-method", installation.prefix()))
}

/// `None` if the Secret is absent, or Kubernetes has yet to fill it.
pub async fn credentials(kube: &Kube, secret: &ObjectRef) -> Result<Option<Credentials>, Problem> {
    let secret =
        kube.get::<Secret>(secret).await?.filter(|secret| secret.metadata.deletion_timestamp.is_none());
    let mut data = secret.and_then(|secret| secret.data).unwrap_or_default();
    let mut text = |key| String::from_utf8(data.remove(key)?.0).ok().filter(|text| !text.is_empty());
    Ok(text("token").zip(text("ca.crt")).map(|(token, ca)| Credentials { token: token.into(), ca }))
}

pub fn methods(consumers: &[AclConsumer]) -> BTreeSet<&AuthMethod> {
    consumers.iter().flat_map(|consumer| &consumer.methods).collect()
}

/// `None` if there is no such method.
pub async fn read(
    session: &Session<'_>,
    agent: &Agent,
    method: &AuthMethod,
) -> Result<Option<Reviewer>, Problem> {
    let (kube, secret) = (&session.cluster.kube, secret_of(session.installation));
    let (config, current) = tokio::join!(agent.method_config(method), credentials(kube, &secret));
    let Some(config) = config.map_err(|error| session.explain(error))? else { return Ok(None) };
    let (current, claims) = (current?, Claims::of(&config.reviewer_token));
    let is_stored = |credentials: &Credentials| {
        credentials.token.expose_secret() == config.reviewer_token.expose_secret().trim()
    };
    let is_held = match claims.holder() {
        _ if current.as_ref().is_some_and(is_stored) => true,
        Some(holder) => credentials(kube, &holder).await?.as_ref().is_some_and(is_stored),
        None => false,
    };
    let own = current.as_ref().map(|current| Claims::of(&current.token));
    Ok(Some(Reviewer {
        method: method.name.clone(),
        state: if is_held {
            ReviewerState::Working
        } else {
            state_of_unheld(&claims, own.as_ref(), kube.clock().now())
        },
        is_host_local: is_host_local(&config),
        has_other_ca: current.as_ref().is_some_and(|current| !share_a_certificate(&current.ca, &config.ca)),
        has_replacement: current.is_some(),
    }))
}

/// `own` are the claims of a token that this cluster has certainly issued.
fn state_of_unheld(stored: &Claims, own: Option<&Claims>, now: Timestamp) -> ReviewerState {
    let agree = |field: fn(&Claims) -> &Option<String>| {
        own.and_then(|own| Some(field(own).as_ref()? == field(stored).as_ref()?))
    };
    let (same_key, same_account) = (agree(|claims| &claims.key), agree(|claims| &claims.uid));
    let is_dead = stored.holder().is_some()
        || stored.expires.is_some_and(|expires| expires < now.as_second())
        || (own.is_some_and(|own| own.account == stored.account) && same_account == Some(false));
    match (same_key == Some(true) || same_account == Some(true), is_dead) {
        (true, true) => ReviewerState::Revoked,
        (false, _) if is_dead || same_key == Some(false) => ReviewerState::Foreign,
        _ => ReviewerState::Unverifiable,
    }
}

fn is_host_local(config: &MethodConfig) -> bool {
    let uri = config.host.parse::<http::Uri>().ok();
    let host = uri.as_ref().and_then(http::Uri::host).unwrap_or_default();
    matches!(host, "kubernetes" | "kubernetes.default" | "kubernetes.default.svc")
        || host.starts_with("kubernetes.default.svc.")
}

fn share_a_certificate(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|text| pem::parse_many(text).unwrap_or_default());
    one.iter().any(|certificate| other.contains(certificate))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::ReviewerState::*;
    use super::*;
    use crate::testing::ago;

    fn claims(key: &str, claims: &Value) -> Claims {
        let [header, claims] =
            [&json!({ "kid": key }), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
        Claims::of(&format!("{header}.{claims}.c2lnbmF0dXJl").into())
    }

    fn of_secret(key: &str, uid: &str) -> Claims {
        let field = |name| format!("kubernetes.io/serviceaccount/{name}");
        claims(
            key,
            &json!({ "sub": "reviewer", field("namespace"): "consul", field("secret.name"): "a", field("service-account.uid"): uid }),
        )
    }

    fn requested(key: &str, uid: &str, expires: Timestamp) -> Claims {
        claims(
            key,
            &json!({ "sub": "reviewer", "exp": expires.as_second(), "kubernetes.io": { "serviceaccount": { "uid": uid } } }),
        )
    }

    #[test]
    fn a_dead_token_is_this_cluster_only_by_its_key_or_its_account() {
        let (own, now) = (of_secret("key", "1"), ago(100));
        for (stored, expected) in [
            (of_secret("key", "1"), Revoked),
            (of_secret("key", "2"), Revoked),
            (of_secret("rotated", "1"), Revoked),
            (of_secret("other", "2"), Foreign),
            (requested("key", "1", ago(0)), Unverifiable),
            (requested("key", "1", ago(200)), Revoked),
            (requested("key", "2", ago(0)), Revoked),
            (requested("other", "2", ago(0)), Foreign),
            (Claims::of(&"no JWT".into()), Unverifiable),
        ] {
            assert_eq!(state_of_unheld(&stored, Some(&own), now), expected);
        }
        assert_eq!(state_of_unheld(&of_secret("key", "1"), None, now), Foreign);
    }
}
