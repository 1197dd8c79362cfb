//! Which keys of a config may be shown.
//!
//! An unquoted password such as `ab,XYZ=1` parses as a value and further keys, and cannot be recognised once the
//! operator has reformatted the config. So only words of EMQX's own schema are ever shown.

const HIDDEN: &str = "*";

const ROOTS: &str = "\
    actions alarm api_key audit authentication authorization auto_subscribe bridges broker cluster \
    conn_congestion connectors crl_cache dashboard delayed durable_sessions durable_storage exhook \
    file_transfer flapping_detect force_gc force_shutdown gateway license limiter listeners log \
    message_transformation mqtt node opentelemetry overload_protection plugins prometheus psk_authentication \
    retainer rewrite rpc rule_engine schema_registry schema_validation slow_subs sources sys_topics sysmon \
    telemetry topic_metrics zones";

const FIELDS: &str = "\
    acceptors access_rules algorithm backend base_dn bind bootstrap_file cacertfile cache certfile ciphers \
    cmd coap collection console cookie data_dir database default default_password default_username \
    deny_action depth dhfile discovery_strategy dtls enable enable_authn enabled endpoint excludes exproto \
    fail_if_no_peer_cert file file_handlers filter formatter headers http https idle_timeout init_file \
    issuer_pem kafka kafka_consumer kafka_producer keepalive_multiplier kerberos_keytab_file key keyfile \
    keytab_file ldap level links lwm2m max_conn_rate max_connections max_inflight max_mqueue_len \
    max_packet_size max_qos_allowed max_size mechanism method mongodb mountpoint mqttsn mysql name no_match \
    ocsp parameters password password_hash_algorithm path pgsql pool_size private_key_path proxy_protocol \
    public_key query quic redis resource_opts retain_available rules saml secret server servers \
    session_expiry_interval sp_private_key sp_public_key sql ssl ssl_options sso stomp tcp tcp_options token \
    topic ttl type udp url use_jwks user_id_type username verify versions webhook websocket ws wss xml_dir \
    zone";

/// The keys whose elements are numbered.
const ARRAYS: [&str; 5] = ["authentication", "links", "rewrite", "servers", "sources"];

/// The key with `*` for each part that the user has named, or that may be a part of a value.
pub fn printable<T: AsRef<str>>(path: impl IntoIterator<Item = T>) -> String {
    let known = |words: &str, part: &str| words.split(' ').any(|word| word == part);
    let mut shown: Vec<String> = Vec::new();
    for part in path {
        let part = part.as_ref();
        let is_shown = match shown.as_slice() {
            [] => known(ROOTS, part),
            [root] if root == HIDDEN => break,
            [.., parent] if ARRAYS.contains(&parent.as_str()) && part.parse::<u8>().is_ok() => true,
            _ => known(FIELDS, part) || known(ROOTS, part),
        };
        shown.push(if is_shown { part } else { HIDDEN }.to_owned());
    }
    shown.join(".")
}

pub fn is_dashboard_port(key: &str) -> bool {
    matches!(key, "dashboard.listeners.http.bind" | "dashboard.listeners.https.bind")
}

pub fn guards_access(key: &str) -> bool {
    key.split('.').any(|part| matches!(part, "authentication" | "authorization"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_schema_words_are_shown() {
        for (key, shown) in [
            ("authorization.sources.12.path", "authorization.sources.12.path"),
            ("listeners.ssl.mine.ssl_options.certfile", "listeners.ssl.*.ssl_options.certfile"),
            ("dashboard.1234", "dashboard.*"),
            ("XYZ.password", "*"),
            ("level", "*"),
        ] {
            assert_eq!(super::printable(key.split('.')), shown);
        }
    }
}
