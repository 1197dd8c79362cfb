//! The few settings of a server that the checks reason about. No secret value is kept.

use serde::{Deserialize, Serialize};

use super::syntax;
use crate::model::Problem;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "independent settings of Consul")]
pub struct Settings {
    pub datacenter: Option<String>,
    pub primary_datacenter: Option<String>,
    pub domain: Option<String>,
    pub http_port: Option<u16>,
    pub https_port: Option<u16>,
    pub log_level: Option<String>,
    pub data_dir: Option<String>,
    pub coordinates_disabled: bool,
    /// Consul's node name is not the pod's name.
    pub renames_node: bool,
    pub acls_enabled: bool,
    /// The chart's init job manages the ACLs.
    pub chart_managed: bool,
    /// The place that configures an agent token.
    pub agent_token_from: Option<String>,
    pub default_token_from: Option<String>,
    /// The place that presets a management token.
    pub management_token_from: Option<String>,
    /// Why some of the config is not known.
    pub unread: Option<Problem>,
}

impl Settings {
    /// Lays one JSON or HCL document over the settings so far.
    pub fn apply(&mut self, origin: &str, text: &str) {
        let entries = match syntax::flatten(text) {
            Ok(entries) => entries,
            Err(error) => return self.note_unread(Problem::new(format!("{origin}: {error}"), "correct it")),
        };
        for entry in entries {
            let value = Some(entry.value.clone()).filter(|value| !value.is_empty());
            match entry.path.join(".").to_lowercase().as_str() {
                "datacenter" => self.datacenter = value.map(|name| name.to_lowercase()),
                "primary_datacenter" | "acl_datacenter" => {
                    self.primary_datacenter = value.map(|name| name.to_lowercase());
                }
                "domain" => self.domain = value,
                "ports.http" => self.http_port = entry.value.parse().ok(),
                "ports.https" => self.https_port = entry.value.parse().ok(),
                "data_dir" => self.data_dir = value,
                "log_level" => self.log_level = value,
                "disable_coordinates" => self.coordinates_disabled = entry.value == "true",
                "node_name" => self.renames_node = true,
                "acl.tokens.default" | "acl_token" => {
                    self.default_token_from = value.map(|_| origin.to_owned());
                }
                "acl.tokens.initial_management" | "acl.tokens.master" | "acl_master_token" => {
                    self.management_token_from = value.map(|_| origin.to_owned());
                }
                "acl.enabled" => self.acls_enabled = entry.value == "true",
                "acl.tokens.agent" | "acl_agent_token" => {
                    self.agent_token_from = value.map(|_| origin.to_owned());
                }
                _ => {}
            }
        }
    }

    pub(super) fn apply_flag(&mut self, name: &str, value: &str) {
        match name {
            "datacenter" => self.datacenter = Some(value.to_lowercase()),
            "domain" => self.domain = Some(value.to_owned()),
            "http-port" => self.http_port = value.parse().ok(),
            "https-port" => self.https_port = value.parse().ok(),
            "data-dir" => self.data_dir = Some(value.to_owned()),
            "log-level" => self.log_level = Some(value.to_owned()),
            "node" => self.renames_node = true,
            _ => {}
        }
    }

    pub(super) fn note_unread(&mut self, problem: Problem) {
        self.unread.get_or_insert(problem);
    }

    pub fn own_datacenter(&self) -> &str {
        self.datacenter.as_deref().unwrap_or("dc1")
    }

    pub fn data_dir(&self) -> &str {
        self.data_dir.as_deref().unwrap_or("/consul/data")
    }

    /// The primary's name, if this is a secondary datacenter.
    pub fn primary(&self) -> Option<&str> {
        self.primary_datacenter.as_deref().filter(|primary| *primary != self.own_datacenter())
    }

    /// The name in every server's certificate. If that is not known, `localhost`, which the chart's certificates also
    /// have.
    pub fn tls_name(&self) -> String {
        let datacenter = self.own_datacenter();
        let domain = self.domain.as_deref().unwrap_or("consul").trim_end_matches('.');
        let name = format!("server.{datacenter}.{domain}");
        let is_host = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if is_host && (self.datacenter.is_some() || self.unread.is_none()) {
            name
        } else {
            "localhost".to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(documents: &[&str]) -> Settings {
        let mut settings = Settings::default();
        for text in documents {
            settings.apply("extra.json", text);
        }
        settings
    }

    #[test]
    fn a_configured_agent_token_is_noticed_but_not_kept() {
        for text in [
            r#"{"acl": {"tokens": {"agent": "s3cret"}}}"#,
            r#"{"ACL": [{"Tokens": [{"agent": "s3cret"}]}]}"#,
            r#"acl { tokens { agent = "s3cret", replication = "s3cret" } }"#,
            r#"acl_agent_token = "s3cret""#,
        ] {
            let settings = settings(&[text]);
            assert_eq!(settings.agent_token_from.as_deref(), Some("extra.json"), "{text}");
            assert!(!format!("{settings:?}").contains("s3cret"));
        }
    }

    #[test]
    fn other_tokens_are_not_the_agent_token() {
        for text in [
            r#"acl { tokens { agent_master = "a", initial_management = "b" } }"#,
            r#"acl { tokens { agent = "" } }"#,
            r#"# acl_agent_token = "a""#,
        ] {
            assert_eq!(settings(&[text]).agent_token_from, None, "{text}");
        }
    }

    #[test]
    fn the_tls_name_follows_the_last_document() {
        assert_eq!(settings(&[]).tls_name(), "server.dc1.consul");
        let custom = settings(&[r#"{"datacenter": "a"}"#, r#"datacenter = "East" domain = "corp.""#]);
        assert_eq!(custom.tls_name(), "server.east.corp");
        assert_eq!(settings(&["{"]).tls_name(), "localhost");
        assert_eq!(settings(&[r#"datacenter = "${DC}""#]).tls_name(), "localhost");
    }

    #[test]
    fn a_preset_management_token_is_noticed_under_each_of_its_names() {
        let preset = |text| settings(&[text]).management_token_from.is_some();
        let texts = [
            r#"acl { tokens { initial_management = "a" } }"#,
            r#"acl { tokens { master = "a" } }"#,
            r#"acl_master_token = "a""#,
        ];
        assert_eq!(texts.map(preset), [true; 3]);
        assert!(!preset(r#"acl { tokens { agent_master = "a", master = "" } }"#));
    }
}
