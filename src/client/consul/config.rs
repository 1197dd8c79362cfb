//! The config that an agent reports, and reloading it.

use std::collections::BTreeMap;

use http::Method;
use serde_json::Value;

use super::transport::Call;
use super::{Agent, ConsulError};
use crate::model::Problem;

/// What Consul reports in place of a secret.
const HIDDEN: &str = "hidden";
const UNKNOWN_KEY: &str = "invalid config key ";
const MAX_KEY_LENGTH: usize = 80;

/// The config in `/v1/agent/self`. Consul hides secrets only by their names, so this has no `Debug` and is never
/// stored.
pub struct ReportedConfig {
    /// `DebugConfig`, by [`field_name`].
    fields: BTreeMap<String, Field>,
    /// The node's metadata as it is now, in every version.
    pub node_meta: BTreeMap<String, String>,
    /// The fields are those that the last reload read, whether or not it could apply them. Otherwise they are those of
    /// the agent's start.
    pub follows_reloads: bool,
}

pub enum Field {
    Scalar(String),
    List(Vec<String>),
}

impl ReportedConfig {
    pub fn from_reply(reply: &Value) -> Option<Self> {
        let config = reply.get("DebugConfig").filter(|config| config.is_object())?;
        let mut fields = BTreeMap::new();
        flatten("", config, &mut fields);
        let meta = reply.get("Meta").and_then(Value::as_object).into_iter().flatten();
        let text = |name| config.get(name).and_then(Value::as_str).unwrap_or_default();
        Some(Self {
            fields,
            node_meta: meta.filter_map(|(key, value)| Some((key.clone(), scalar(value)?))).collect(),
            follows_reloads: follows_reloads(text("Version"), text("VersionPrerelease")),
        })
    }

    /// Case, dots and underscores do not count: `gossip_lan.probe_interval` finds `GossipLANProbeInterval`.
    pub fn field(&self, path: &str) -> Option<&Field> {
        self.fields.get(&field_name(path))
    }
}

fn field_name(path: &str) -> String {
    path.replace(['.', '_'], "").to_lowercase()
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Leaves out what is hidden, and lists of blocks.
fn flatten(path: &str, value: &Value, fields: &mut BTreeMap<String, Field>) {
    let field = match value {
        Value::Object(members) => {
            return members
                .iter()
                .for_each(|(name, member)| flatten(&format!("{path}.{name}"), member, fields));
        }
        Value::Array(items) => items.iter().map(scalar).collect::<Option<_>>().map(Field::List),
        _ => scalar(value).filter(|text| text != HIDDEN).map(Field::Scalar),
    };
    fields.extend(field.map(|field| (field_name(path), field)));
}

/// Consul reports the config of its last reload since 1.14.10, 1.15.6, 1.16.2 and the release of 1.17.0.
fn follows_reloads(version: &str, prerelease: &str) -> bool {
    let [major, minor, patch] = *super::agent::version_numbers(version).as_slice() else { return false };
    match (major, minor, patch) {
        (1, 17, 0) => prerelease != "dev",
        (1, 14, 10..) | (1, 15, 6..) | (1, 16, 2..) | (1, 17.., _) | (2.., ..) => true,
        _ => false,
    }
}

impl Agent {
    /// In an audit, this and `describe` share one request.
    pub async fn reported_config(&self) -> Result<ReportedConfig, ConsulError> {
        let reply = self.get("/v1/agent/self", "agent:read").await?;
        ReportedConfig::from_reply(&reply).ok_or(ConsulError::NotFound)
    }

    /// Returns once the agent has read its config files and certificates again.
    pub async fn reload(&self) -> Result<(), ConsulError> {
        if self.is_rehearsal() {
            return Ok(());
        }
        let call = Call::new(Method::PUT, "/v1/agent/reload", "agent:write");
        let text = self.call(&Call { answers_with: Some(500), ..call }).await?.text();
        if text.trim().is_empty() { Ok(()) } else { Err(failed_reload(&text)) }
    }
}

/// Consul's own text is not passed on, since a parser's error may quote the config.
fn failed_reload(text: &str) -> ConsulError {
    let is_key = |word: &&str| {
        word.len() <= MAX_KEY_LENGTH && word.chars().all(|c| c.is_ascii_alphanumeric() || "._[]".contains(c))
    };
    let unknown_key = text.split_once(UNKNOWN_KEY).and_then(|(_, rest)| rest.split_whitespace().next());
    let reason = match (
        ConsulError::classify(500, text, "agent:write", &crate::model::Hidden::unknown()),
        unknown_key.filter(is_key),
    ) {
        (ConsulError::Other(_), Some(key)) => {
            format!("the reload failed: Consul does not know the key {key}")
        }
        (ConsulError::Other(_), None) if text.contains("Failed reloading tls configuration") => {
            "the reload failed: Consul cannot load the TLS files".to_owned()
        }
        (ConsulError::Other(_), None) => "the reload failed: Consul refuses the config".to_owned(),
        (refusal, _) => return refusal,
    };
    Problem::new(reason, "look at the server's log, and correct that before any server restarts").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_decides_whether_a_reload_is_reported() {
        for version in ["1.14.10", "1.15.6", "1.16.2", "1.17.0", "1.21.4", "2.0.0"] {
            assert!(follows_reloads(version, ""), "{version}");
        }
        for version in ["1.7.3", "1.13.9", "1.14.9", "1.15.5", "1.16.1", ""] {
            assert!(!follows_reloads(version, ""), "{version}");
        }
        assert!(!follows_reloads("1.17.0", "dev"));
    }

    #[test]
    fn a_failed_reload_is_explained_and_never_quoted() {
        for (reply, reason) in [
            (
                include_str!("../../../tests/recorded/consul-1.17.0-dev/reload-unknown-key.txt"),
                "does not know the key no_such_key;",
            ),
            (
                include_str!("../../../tests/recorded/consul-1.7.3/reload-unknown-key.txt"),
                "refuses the config",
            ),
            (include_str!("../../../tests/recorded/consul-1.17.0-dev/reload-bad-key-file.txt"), "TLS files"),
            (include_str!("../../../tests/recorded/consul-1.7.3/reload-bad-key-file.txt"), "TLS files"),
            (
                include_str!("../../../tests/recorded/consul-1.17.0-dev/reload-bad-syntax.txt"),
                "refuses the config",
            ),
        ] {
            let error = failed_reload(reply).to_string();
            assert!(error.contains(reason) && !error.contains("s3cret"), "{error}");
        }
        assert_eq!(failed_reload("No cluster leader"), ConsulError::NoLeader);
    }
}
