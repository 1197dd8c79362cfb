//! Peering tokens: base64 of JSON, checked as Consul would. Only a fingerprint of the secret is kept.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::consul::fingerprint;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenFacts {
    /// The ID of the acceptor's record.
    pub peer_id: String,
    pub server_name: String,
    pub fingerprint: String,
    /// Its issuer's servers or gateways, when it was made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<String>,
    /// Consul's `ServerExternalAddresses`. A dialer that has them dials nothing else.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub external_addresses: Vec<String>,
}

/// Completes "the token …".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Defect {
    #[error("is empty")]
    Empty,
    #[error("is not base64")]
    NotBase64,
    #[error("is base64-encoded twice")]
    EncodedTwice,
    #[error("does not decode to a peering token")]
    NotAToken,
    #[error("has a CA that is no certificate")]
    BadCa,
    #[error("has no valid server address")]
    NoAddress,
    #[error("has no server name")]
    NoServerName,
    #[error("has no peer ID")]
    NoPeerId,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Content {
    #[serde(rename = "CA")]
    ca: Option<Vec<String>>,
    manual_server_addresses: Option<Vec<String>>,
    server_addresses: Option<Vec<String>>,
    server_name: String,
    #[serde(rename = "PeerID")]
    peer_id: String,
    establishment_secret: String,
}

pub fn facts_of(token: &SecretString) -> Option<TokenFacts> {
    inspect(token.expose_secret().as_bytes()).ok()
}

pub fn defect_of(token: &SecretString) -> Option<Defect> {
    inspect(token.expose_secret().as_bytes()).err()
}

pub fn inspect(token: &[u8]) -> Result<TokenFacts, Defect> {
    let json = decode(token)?;
    let content: Content = serde_json::from_slice(&json).map_err(|_| {
        if decode(&json).is_ok_and(|inner| inner.starts_with(b"{")) {
            Defect::EncodedTwice
        } else {
            Defect::NotAToken
        }
    })?;
    let cas = content.ca.unwrap_or_default();
    let addresses: Vec<&String> =
        content.manual_server_addresses.iter().chain(&content.server_addresses).flatten().collect();
    let has_port = |address: &&String| {
        address.rsplit_once(':').is_some_and(|(_, port)| port.parse().is_ok_and(|port: u16| port > 0))
    };
    let rules = [
        (cas.iter().all(|ca| ca.contains("BEGIN CERTIFICATE")), Defect::BadCa),
        (!addresses.is_empty() && addresses.iter().all(has_port), Defect::NoAddress),
        (cas.is_empty() || !content.server_name.is_empty(), Defect::NoServerName),
        (!content.peer_id.is_empty(), Defect::NoPeerId),
    ];
    rules.into_iter().try_for_each(|(holds, defect)| holds.then_some(()).ok_or(defect))?;
    Ok(TokenFacts {
        fingerprint: fingerprint(&format!("{}/{}", content.peer_id, content.establishment_secret)),
        peer_id: content.peer_id,
        server_name: content.server_name,
        addresses: content.server_addresses.unwrap_or_default(),
        external_addresses: content.manual_server_addresses.unwrap_or_default(),
    })
}

/// Go's decoder skips line breaks, and nothing else.
fn decode(text: &[u8]) -> Result<Vec<u8>, Defect> {
    let text: Vec<u8> = text.iter().copied().filter(|byte| !b"\r\n".contains(byte)).collect();
    if text.is_empty() { Err(Defect::Empty) } else { STANDARD.decode(text).map_err(|_| Defect::NotBase64) }
}

/// The same for the same certificate, however its PEM is wrapped.
pub fn certificate_fingerprint(pem: &str) -> String {
    fingerprint(&pem.split_whitespace().collect::<String>())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn token(change: &Value) -> String {
        let good = json!({
            "CA": ["-----BEGIN CERTIFICATE-----"], "ManualServerAddresses": null, "ServerAddresses": ["10.0.0.1:8502"],
            "ServerName": "server.dc2.peering.a.consul", "PeerID": "id", "EstablishmentSecret": "s3cret", "Later": 1,
        });
        let mut content = good.as_object().unwrap().clone();
        content.extend(change.as_object().unwrap().clone());
        STANDARD.encode(Value::from(content).to_string())
    }

    #[test]
    fn line_breaks_and_the_form_of_consul_1_13_are_accepted() {
        let good = token(&json!({}));
        let facts = inspect(good.as_bytes()).unwrap();
        assert!(!format!("{facts:?}").contains("s3cret"));
        assert_eq!(inspect(format!("{good}\r\n").as_bytes()), Ok(facts.clone()));
        assert_eq!(inspect(token(&json!({ "CA": null })).as_bytes()), Ok(facts.clone()));
        assert_ne!(inspect(token(&json!({ "EstablishmentSecret": "other" })).as_bytes()), Ok(facts));
    }

    #[test]
    fn external_addresses_are_kept_apart_from_the_servers_own() {
        let external = |change| inspect(token(&change).as_bytes()).unwrap().external_addresses;
        assert_eq!(external(json!({ "ManualServerAddresses": ["lb.example:443"] })), ["lb.example:443"]);
        assert_eq!(external(json!({})), [""; 0]);
    }

    #[test]
    fn each_defect_has_its_own_name() {
        let good = token(&json!({}));
        for (text, defect) in [
            ("\n".to_owned(), Defect::Empty),
            (format!("{good} "), Defect::NotBase64),
            (STANDARD.encode(&good), Defect::EncodedTwice),
            (STANDARD.encode("words"), Defect::NotAToken),
            (token(&json!({ "CA": ["x"] })), Defect::BadCa),
            (token(&json!({ "ServerAddresses": ["host"] })), Defect::NoAddress),
            (token(&json!({ "ServerName": "" })), Defect::NoServerName),
            (token(&json!({ "PeerID": "" })), Defect::NoPeerId),
        ] {
            assert_eq!(inspect(text.as_bytes()), Err(defect));
        }
    }
}
