//! The keys of Consul's config: what applies a change to each, and under which name an agent reports it.

use serde::{Deserialize, Serialize};

use crate::areas::ordering::persisted::Persisted;
use crate::client::consul::{Field, ReportedConfig};
use crate::consul::config::Effective;

pub const LOG_LEVEL: &str = "log_level";
pub const NODE_META: &str = "node_meta";

/// The keys and sections that every supported version applies in a reload.
const RELOADABLE: [&str; 15] = [
    "acl.tokens",
    "check",
    "checks",
    "discard_check_output",
    "limits.http_max_conns_per_client",
    "limits.request_limits",
    "limits.rpc_client_timeout",
    "limits.rpc_max_burst",
    "limits.rpc_max_conns_per_client",
    "limits.rpc_rate",
    LOG_LEVEL,
    NODE_META,
    "service",
    "services",
    "watches",
];

/// Keys and sections that some version reports under another name. Most are reported under their own.
const RENAMED: &[(&str, &str)] = &[
    ("acl", "acl_resolver_settings.acl"),
    ("acl.enable_token_persistence", "acl_tokens.enable_persistence"),
    ("acl.enable_token_replication", "acl_token_replication"),
    ("acl.enabled", "acls_enabled"),
    ("client_addr", "client_addrs"),
    ("connect.enable_mesh_gateway_wan_federation", "connect_mesh_gateway_wan_federation_enabled"),
    ("dns_config", "dns"),
    ("domain", "dns_domain"),
    ("encrypt_verify_incoming", "static_runtime_config.encrypt_verify_incoming"),
    ("encrypt_verify_outgoing", "static_runtime_config.encrypt_verify_outgoing"),
    ("leave_on_terminate", "leave_on_term"),
    ("limits", ""),
    ("limits.rpc_rate", "rpc_rate_limit"),
    ("log_json", "logging.log_json"),
    (LOG_LEVEL, "logging.log_level"),
    ("performance", ""),
    ("performance.raft_multiplier", "consul_raft_election_timeout"),
    ("ports.dns", "dns_port"),
    ("ports.grpc", "grpc_port"),
    ("ports.grpc_tls", "grpc_tls_port"),
    ("ports.http", "http_port"),
    ("ports.https", "https_port"),
    ("ports.serf_lan", "serf_port_lan"),
    ("ports.serf_wan", "serf_port_wan"),
    ("ports.server", "server_port"),
    ("recursors", "dns_recursors"),
    ("retry_interval", "retry_join_interval_lan"),
    ("retry_join", "retry_join_lan"),
    ("server", "server_mode"),
    ("skip_leave_on_interrupt", "skip_leave_on_int"),
    ("telemetry.prometheus_retention_time", "telemetry.prometheus_opts.expiration"),
    ("ui", "enable_ui"),
    ("ui", "ui_config.enabled"),
    ("verify_incoming_https", "tls.https.verify_incoming"),
    ("verify_incoming_rpc", "tls.internal_rpc.verify_incoming"),
];

/// The settings whose removal is noticed: each with the keys and flags that may set it, and its default in every
/// supported version.
pub const DEFAULTS: &[(&[&str], &str)] = &[
    (&["acl.default_policy", "acl_default_policy"], "allow"),
    (&["acl.enable_token_persistence"], "false"),
    (&["acl.enabled", "acl_datacenter", "primary_datacenter"], "false"),
    (&["encrypt_verify_incoming"], "true"),
    (&["encrypt_verify_outgoing"], "true"),
    (&[LOG_LEVEL], "info"),
    (&["performance.raft_multiplier"], "5"),
    (&["ports.http", "http_port"], "8500"),
    (&["ports.https", "https_port"], "-1"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AppliedBy {
    Reload,
    Restart,
    /// Consul prefers a copy of its own.
    Api,
}

/// `key` is in lower case, with dots.
pub fn applied_by(key: &str) -> AppliedBy {
    if RELOADABLE.iter().any(|section| below(key, section).is_some()) {
        AppliedBy::Reload
    } else if Persisted::of(key, false).is_some() {
        AppliedBy::Api
    } else {
        AppliedBy::Restart
    }
}

/// The gossip key is judged by the keyring. Consul hides the path of a private key, which changes only with that of
/// its certificate.
pub fn is_comparable(key: &str) -> bool {
    key != "encrypt" && !key.ends_with("key_file")
}

/// The reported fields that this key sets.
pub fn fields<'a>(
    key: &str,
    config: &Effective<'_>,
    reported: &'a ReportedConfig,
) -> impl Iterator<Item = &'a Field> {
    let renamed =
        RENAMED.iter().filter_map(|(section, name)| Some(format!("{name}{}", below(key, section)?)));
    let names: Vec<String> =
        [key.to_owned()].into_iter().chain(renamed).chain(tls_fields(key, config)).collect();
    names.into_iter().filter_map(|name| reported.field(&name))
}

/// Since 1.12, a TLS default is reported for each listener that has no value of its own.
fn tls_fields(key: &str, config: &Effective<'_>) -> Vec<String> {
    let name = key.strip_prefix("tls.defaults.").unwrap_or(key);
    let listeners = [("internal_rpc", "rpc"), ("https", "https")].into_iter();
    let listeners = listeners.take(if name == "verify_server_hostname" { 1 } else { 2 });
    listeners
        .map(|(section, suffix)| (format!("tls.{section}.{name}"), format!("{name}_{suffix}")))
        .filter(|(own, legacy)| config.get(own).or(config.get(legacy)).is_none())
        .map(|(own, _)| own)
        .collect()
}

/// The value as Consul would report it.
pub fn as_reported(key: &str, value: &str) -> String {
    match (key, value) {
        ("bootstrap_expect", "1") | ("limits.request_limits.mode", "disabled") => "0".to_owned(),
        ("limits.request_limits.mode", "permissive") => "1".to_owned(),
        ("limits.request_limits.mode", "enforcing") => "2".to_owned(),
        ("performance.raft_multiplier", _) => format!("{value}s"),
        _ => value.to_owned(),
    }
}

/// The rest of the key, if it is this section or lies in it.
fn below<'a>(key: &'a str, section: &str) -> Option<&'a str> {
    key.strip_prefix(section).filter(|rest| rest.is_empty() || rest.starts_with('.'))
}
