//! The few settings of a server that the checks reason about. No secret value is kept.

use serde::{Deserialize, Serialize};

use super::{AGENT_TOKEN, DEFAULT_DATA_DIR, DEFAULT_TOKEN, Effective};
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
    #[serde(skip)]
    pub default_policy: Option<String>,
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
    pub(super) fn of(config: &Effective<'_>) -> Self {
        let last = |keys: &[&str]| {
            let setting = config.settings.iter().rfind(|setting| keys.contains(&setting.key.as_str()))?;
            Some((setting, config.value_or_text(setting)?))
        };
        let text = |keys: &[&str]| last(keys).map(|(_, value)| value.to_owned());
        let origin = |keys: &[&str]| last(keys).map(|(setting, _)| setting.origin.to_string());
        Self {
            datacenter: text(&["datacenter"]).map(|name| name.to_lowercase()),
            primary_datacenter: text(&["primary_datacenter", "acl_datacenter"])
                .map(|name| name.to_lowercase()),
            domain: text(&["domain"]),
            http_port: text(&["ports.http"]).and_then(|port| port.parse().ok()),
            https_port: text(&["ports.https"]).and_then(|port| port.parse().ok()),
            log_level: text(&["log_level"]),
            data_dir: text(&["data_dir"]),
            coordinates_disabled: config.is_true("disable_coordinates"),
            renames_node: config.get("node_name").is_some(),
            acls_enabled: config.is_true("acl.enabled"),
            default_policy: text(&["acl.default_policy", "acl_default_policy"]),
            chart_managed: false,
            agent_token_from: origin(&AGENT_TOKEN),
            default_token_from: origin(&DEFAULT_TOKEN),
            management_token_from: origin(&[
                "acl.tokens.initial_management",
                "acl.tokens.master",
                "acl_master_token",
            ]),
            unread: config.unparsed.clone(),
        }
    }

    pub fn own_datacenter(&self) -> &str {
        self.datacenter.as_deref().unwrap_or("dc1")
    }

    pub fn data_dir(&self) -> &str {
        self.data_dir.as_deref().unwrap_or(DEFAULT_DATA_DIR)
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
    use crate::consul::config::Document;

    fn settings(documents: &[&str]) -> Settings {
        let document =
            |text| Document { origin: "extra.json".into(), path: None, source: None, is_fixed: false, text };
        let documents: Vec<_> = documents.iter().copied().map(document).collect();
        Settings::of(&Effective::of(&[], &documents, false, [].into()))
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
