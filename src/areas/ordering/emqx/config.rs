//! What EMQX's config means: which keys name input files, and whether two texts say the same.

use std::collections::BTreeSet;
use std::rc::Rc;

use k8s_openapi::api::core::v1::Container;

use super::hocon::{self, Config, Path, Setting};
use super::keys;
use crate::inventory::volumes::{Contents, Image, Mount, NamedFile, place};
use crate::model::Kind;

pub const IMAGE: Image<'_> = Image {
    container: "emqx",
    has: &[
        "/opt/emqx/etc/acl.conf",
        "/opt/emqx/etc/auth-built-in-db-bootstrap.csv",
        "/opt/emqx/etc/base.hocon",
        "/opt/emqx/etc/certs/cacert.pem",
        "/opt/emqx/etc/certs/cert.pem",
        "/opt/emqx/etc/certs/client-cert.pem",
        "/opt/emqx/etc/certs/client-key.pem",
        "/opt/emqx/etc/certs/key.pem",
        "/opt/emqx/etc/emqx.conf",
        "/opt/emqx/etc/examples",
        "/opt/emqx/etc/lwm2m_xml",
        "/opt/emqx/etc/ssl_dist.conf",
        "/opt/emqx/etc/vm.args",
    ],
    mounted_only: &[],
};

/// The operator mounts these in every pod.
pub const OWN_FOLDERS: [(&str, &str); 2] = [("data", "/opt/emqx/data"), ("log", "/opt/emqx/log")];
const HOME: &str = "/opt/emqx";
/// Defaults that the operator prepends to every config: 2.2 adds the listeners', and 2.3 the dashboard's.
const DEFAULT_BINDS: [(&str, &str); 5] = [
    ("listeners.tcp.default.bind", "1883"),
    ("listeners.ssl.default.bind", "8883"),
    ("listeners.ws.default.bind", "8083"),
    ("listeners.wss.default.bind", "8084"),
    ("dashboard.listeners.http.bind", "18083"),
];
/// Used in place of an empty config, after which operator 2.3 would not push the next one.
pub const NO_SETTINGS: &str = "# no settings\n";
/// Endings of the keys whose value may be `file://PATH`.
const SECRET_KEYS: [&str; 4] = ["password", "secret", "token", "key"];

/// The input files of a config, for a broker with this container's environment.
pub fn files(config: &Config, environment: &Environment) -> Vec<NamedFile> {
    let mut config = config.clone();
    environment.lay_over(&mut config);
    let named = config.entries.iter().filter_map(|(path, entry)| {
        let (written, is_folder) = input(&config, path, &entry.value)?;
        let expanded = environment.expand(written).filter(|expanded| is_path(written, expanded))?;
        let place = place(&expanded, is_folder)?;
        Some(NamedFile {
            place,
            key: keys::printable(path),
            line: Some(entry.line).filter(|line| *line > 0),
            source: None,
        })
    });
    named.collect()
}

/// The path, and whether it is a folder, if this key names an input. An allow-list, since outputs, URLs and topics
/// look like paths too.
fn input<'a>(config: &Config, path: &Path, value: &'a str) -> Option<(&'a str, bool)> {
    let keys: Vec<&str> = path.iter().map(AsRef::as_ref).collect();
    let beside = |depth: usize, key: &str| {
        let sibling: Path = path.iter().take(depth).cloned().chain([key.into()]).collect();
        config.entries.get(&sibling).map(|entry| entry.value.as_str())
    };
    let is_off = (1..path.len())
        .any(|depth| [beside(depth, "enable"), beside(depth, "enabled")].contains(&Some("false")));
    let is_file = match keys.as_slice() {
        // EMQX reads this one even where it is disabled.
        ["authorization", "sources", _, "path"] => beside(3, "type") == Some("file"),
        _ if is_off => false,
        ["gateway", "lwm2m", "xml_dir"] => return Some((value, true)),
        [.., "ssl_options" | "ssl" | "https" | "rpc", "certfile" | "keyfile" | "cacertfile" | "dhfile"]
        | [.., "ocsp", "issuer_pem"]
        | [
            ..,
            "sp_public_key" | "sp_private_key" | "keytab_file" | "kerberos_keytab_file" | "private_key_path",
        ]
        | ["psk_authentication", "init_file"] => true,
        // Not `api_key.bootstrap_file`, which the operator overrides.
        [.., "bootstrap_file"] => keys.contains(&"authentication"),
        [.., "public_key"] => value.starts_with(['/', '$']),
        [.., key] if SECRET_KEYS.iter().any(|ending| key.ends_with(ending)) => {
            return value.strip_prefix("file://").map(|path| (path, false));
        }
        _ => false,
    };
    (is_file && !value.is_empty() && !is_bare_key(value)).then_some((value, false))
}

/// A URL can hold a password, and a lone word may be one. Neither may be printed as a path.
fn is_path(written: &str, expanded: &str) -> bool {
    written.contains(['/', '.', '$'])
        && expanded.chars().all(|c| c.is_alphanumeric() || "/._-+~ ".contains(c))
}

/// Key material without its PEM header would otherwise be printed as a path.
fn is_bare_key(value: &str) -> bool {
    let is_base64 = value.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c));
    is_base64 && value.len() >= 24 && value.chars().filter(char::is_ascii_uppercase).count() > value.len() / 5
}

pub fn is_operator_mount(mount: &Mount) -> bool {
    OWN_FOLDERS.iter().any(|(_, path)| mount.path == *path)
}

/// Whether EMQX writes this file itself. It copies such files to nodes that join.
pub fn is_broker_own(file: &NamedFile) -> bool {
    let path = &file.place.path;
    path == "/opt/emqx/data/authz/acl.conf" || path.starts_with("/opt/emqx/data/certs/")
}

/// A container's variables. A value from a Secret counts as unknown, since a part of it could be printed.
pub struct Environment(Vec<(String, Option<String>)>);

impl Environment {
    pub fn of(namespace: &str, container: &Container, contents: &Contents) -> Self {
        let mut variables = Vec::new();
        for from in container.env_from.iter().flatten() {
            let map = from.config_map_ref.as_ref().map(|map| Kind::ConfigMap.named(namespace, &map.name));
            let source =
                map.or(from.secret_ref.as_ref().map(|secret| Kind::Secret.named(namespace, &secret.name)));
            let content = source.as_ref().and_then(|source| contents.get(source)?.found());
            let is_plain = from.config_map_ref.is_some();
            variables.extend(content.iter().flat_map(|content| content.texts.iter()).map(|(key, value)| {
                (
                    format!("{}{key}", from.prefix.as_deref().unwrap_or_default()),
                    is_plain.then(|| value.clone()),
                )
            }));
        }
        for variable in container.env.iter().flatten() {
            let from_map = || {
                let reference = variable.value_from.as_ref()?.config_map_key_ref.as_ref()?;
                contents
                    .get(&Kind::ConfigMap.named(namespace, &reference.name))?
                    .found()?
                    .texts
                    .get(&reference.key)
                    .cloned()
            };
            variables.push((variable.name.clone(), variable.value.clone().or_else(from_map)));
        }
        Self(variables)
    }

    /// `EMQX_A__B` sets `a.b`, and outranks the config.
    fn lay_over(&self, config: &mut Config) {
        for (name, value) in &self.0 {
            let Some(name) = name.strip_prefix("EMQX_") else { continue };
            let path: Path = name.to_lowercase().split("__").map(Rc::from).collect();
            let parsed = value.as_ref().and_then(|value| hocon::parse(&format!("v = {value}")).ok());
            // A text such as `ab,cd=1` is one value, whatever it would be in a file.
            let is_one_value = |parsed: &Config| {
                parsed.partial_at.is_none()
                    && parsed.entries.keys().all(|key| key.first().is_some_and(|root| **root == *"v"))
            };
            let entries = match parsed.filter(is_one_value) {
                Some(parsed) => parsed.entries,
                None => value
                    .iter()
                    .map(|value| (Path::new(), Setting { value: value.clone(), line: 0 }))
                    .collect(),
            };
            if !value.as_ref().is_some_and(|value| value.trim_start().starts_with('{')) {
                hocon::clear(&mut config.entries, &path);
            }
            for (below, entry) in entries {
                config.entries.insert(path.iter().chain(below.iter().skip(1)).cloned().collect(), entry);
            }
        }
    }

    /// Only a leading variable is expanded. An unknown one gives no path, and so no verdict.
    fn expand(&self, path: &str) -> Option<String> {
        let Some(rest) = path.strip_prefix('$') else {
            return Some(if path.starts_with('/') { path.to_owned() } else { format!("{HOME}/{path}") });
        };
        let (name, rest) = rest.split_once('/').unwrap_or((rest, ""));
        let name = name.trim_matches(['{', '}']);
        let folder = match (self.0.iter().rfind(|(known, _)| known == name), name) {
            (Some((_, value)), _) => value.as_deref()?,
            (None, "EMQX_ETC_DIR") => "/opt/emqx/etc",
            (None, "EMQX_LOG_DIR") => "/opt/emqx/log",
            (None, _) => return None,
        };
        Some(format!("{folder}/{rest}"))
    }
}

/// The keys in which two configs differ, in printable form. Some operator versions store the config reformatted and
/// with the default binds added, which is no difference.
pub fn differences(one: &Config, other: &Config) -> Vec<String> {
    let value = |config: &Config, path: &Path| {
        let default = DEFAULT_BINDS.iter().find(|(key, _)| path.join(".") == *key);
        config
            .entries
            .get(path)
            .map(|entry| entry.value.as_str())
            .or(default.map(|(_, port)| *port))
            .map(canonical)
    };
    let paths: BTreeSet<&Path> = one.entries.keys().chain(other.entries.keys()).collect();
    let differing = paths.into_iter().filter(|path| value(one, path) != value(other, path));
    differing.map(keys::printable).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Normalises a value, since the operator prints `1h` as `1h0m0s`, `1d` as `24h0m0s`, `0.5` as `0.500000` and `on` as
/// `true`.
fn canonical(value: &str) -> String {
    let days = value.strip_suffix('d').and_then(|days| days.parse::<i32>().ok());
    let duration = days
        .map(|days| jiff::SignedDuration::from_hours(i64::from(days) * 24))
        .or_else(|| value.parse().ok());
    match (value, duration, value.parse::<f64>()) {
        ("on" | "yes", ..) => "true".to_owned(),
        ("off" | "no", ..) => "false".to_owned(),
        (_, Some(duration), _) => duration.to_string(),
        (_, _, Ok(number)) if value.contains('.') => number.to_string(),
        _ => value.to_owned(),
    }
}

/// The accepted config, in the form in which it can go back into the resource.
pub fn interim(accepted: &str, is_operator_2_3: bool) -> &str {
    match without_root_braces(accepted) {
        "" if is_operator_2_3 => NO_SETTINGS,
        text => text,
    }
}

/// The operator puts its default lines before the text, and a root in braces then crashes some versions.
fn without_root_braces(text: &str) -> &str {
    text.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::NONE;

    fn named_with(text: &str, env: &Value) -> Vec<String> {
        let container = serde_json::from_value(json!({ "name": "emqx", "env": env })).unwrap();
        let environment = Environment::of("a", &container, &Contents::new());
        files(&hocon::parse(text).unwrap(), &environment).into_iter().map(|file| file.place.path).collect()
    }

    fn named(text: &str) -> Vec<String> {
        named_with(text, &json!([]))
    }

    #[test]
    fn inputs_are_found() {
        for text in [
            r#"authorization.sources = [{type = http}, {type = file, enable = false, path = "/opt/emqx/etc/f"}]"#,
            r#"listeners.ssl.default.ssl_options.certfile = "${EMQX_ETC_DIR}/f""#,
            r#"connectors.kafka.k.ssl { enable = true, cacertfile = "etc/f" }"#,
            r#"listeners.ssl.a.ssl_options.ocsp.issuer_pem = "$EMQX_ETC_DIR/f""#,
            r#"authentication = [{ bootstrap_file = "./etc/f" }]"#,
            r#"authentication = [{ public_key = "/opt/emqx/etc/f" }]"#,
            r#"authentication = [{ password = "file:///opt/emqx/etc/f" }]"#,
            r#"license.key = "file://etc/f""#,
            r#"gateway.lwm2m.xml_dir = "etc/f/""#,
        ] {
            assert_eq!(named(text), ["/opt/emqx/etc/f"], "{text}");
        }
    }

    #[test]
    fn outputs_urls_inline_pem_and_what_is_turned_off_are_not_files() {
        let text = r#"
            log.file.default.path = "/var/log/a", node.data_dir = "/data", plugins.install_dir = "/p"
            listeners.ws.default.websocket.mqtt_path = "/mqtt", actions.http.a.parameters.path = "/hook"
            authorization.sources = [{type = http, path = "/x", url = "file:///y"}]
            listeners.ssl.a.ssl_options { keyfile = "-----BEGIN PRIVATE KEY-----\nabc", cacertfile = "" }
            listeners.ssl.d.ssl_options.keyfile = "MC4CAQAwBQYDK2VwBCIEIHs3cret"
            listeners.ssl.b { enable = false, ssl_options.certfile = "/a" }
            bridges.a.ssl { enable = false, certfile = "/a" }
            listeners.ssl.c.ssl_options.certfile = "${UNKNOWN}/a"
            authentication = [{ password = "/looks/like/a/path", public_key = "abc/def" }]
            api_key.bootstrap_file = "/keys"
            listeners.ssl.e.ssl_options { certfile = "https://user:s3cret@vault/cert.pem", keyfile = s3cret }
        "#;
        assert_eq!(named(text), NONE);
    }

    #[test]
    fn the_environment_outranks_the_config() {
        let text = r#"listeners.ssl.default.ssl_options.certfile = "/a""#;
        let name = "EMQX_LISTENERS__SSL__DEFAULT__SSL_OPTIONS__CERTFILE";
        for value in ["/b", "\"/b\""] {
            assert_eq!(named_with(text, &json!([{ "name": name, "value": value }])), ["/b"]);
        }
        assert_eq!(named_with(text, &json!([{ "name": name, "valueFrom": {} }])), NONE);
        let sources = json!([{ "name": "EMQX_AUTHORIZATION__SOURCES", "value": r#"[{type = file, path = "$D/c"}]"# }, { "name": "D", "value": "/d" }]);
        assert_eq!(named_with("", &sources), ["/d/c"]);
    }

    #[test]
    fn a_reprinted_config_equals_its_source() {
        let differ = |one, other| differences(&hocon::parse(one).unwrap(), &hocon::parse(other).unwrap());
        let reprinted = r#"{a:{ttl:1h0m0s, keep:24h0m0s, x:"y", on:true, r:0.500000}, listeners:{tcp:{default:{bind:1883}}}}"#;
        assert_eq!(differ(reprinted, "# c\na { x = y, on = on, ttl = 1h, keep = 1d, r = 0.5 }"), NONE);
        assert_eq!(
            differ("a = 1, b = 1, rewrite = []", "a = 2, listeners.tcp.default.bind = 1884"),
            ["*", "listeners.tcp.default.bind", "rewrite"]
        );
        assert_eq!(without_root_braces("{a:{b:1}}\n"), "a:{b:1}");
        assert_eq!(without_root_braces("a { b = 1 }\n"), "a { b = 1 }\n");
    }

    #[test]
    fn operator_2_3_is_never_given_an_empty_config_to_record() {
        assert_eq!(
            [interim("{}", true), interim("{}", false), interim("a = 1", true)],
            [NO_SETTINGS, "", "a = 1"]
        );
    }
}
