//! Reads the config that a server loads: its flags, and the files that they name.

mod effective;
mod files;
pub mod gossip;
mod preflight;
mod script;
mod settings;
mod startup;
pub mod syntax;
mod tls;

pub use effective::{Effective, Setting};
pub use files::{IMAGE, named_files};
pub use preflight::{Defect, File, HttpsCertificate, LoadError, Preflight, RpcCertificate};
pub use settings::Settings;
pub use startup::{Loading, Startup};

use std::path::Path;

use k8s_openapi::api::core::v1::Container;

use super::CONTAINER;
use crate::inventory::volumes::{Contents, Gap, Layout, Text, Volume, normalised};
use crate::model::{ObjectRef, Problem};

/// The image's entry point loads the first; the chart's script copies the second to [`COPIED`].
const ALWAYS_LOADED: [&str; 2] = ["/consul/config", COPIED_FROM];
const COPIED_FROM: &str = "/consul/tmp/extra-config";
const COPIED: &str = "/consul/extra-config";
const VAULT_BOOTSTRAP: &str = "/vault/secrets/bootstrap-token-config.hcl";
const VAULT_REPLICATION: &str = "/vault/secrets/replication-token-config.hcl";
/// A word of the command that holds this is a shell script.
const AGENT: &str = "consul agent";
const LOCAL_CONFIG: &str = "CONSUL_LOCAL_CONFIG";
const DEFAULT_DATA_DIR: &str = "/consul/data";
/// Each setting under its present name, and under its name before Consul 1.4.
const AGENT_TOKEN: [&str; 2] = ["acl.tokens.agent", "acl_agent_token"];
const DEFAULT_TOKEN: [&str; 2] = ["acl.tokens.default", "acl_token"];

#[derive(Debug, PartialEq)]
pub struct Flag {
    pub name: String,
    pub value: String,
}

/// One text of JSON or HCL. It may hold tokens.
pub struct Document<'a> {
    /// For people: `server.json in configmap/consul-server-config`.
    pub origin: String,
    /// `None` for a flag or a variable.
    pub path: Option<String>,
    pub source: Option<&'a ObjectRef>,
    /// It is read once, when the container starts, so that no reload sees a change to it.
    pub is_fixed: bool,
    pub text: &'a str,
}

/// How a server is started.
pub struct Config<'a> {
    container: &'a Container,
    layout: &'a Layout,
    /// `None` if the command cannot be parsed.
    flags: Option<Vec<Flag>>,
}

impl<'a> Config<'a> {
    pub fn of(container: &'a Container, layout: &'a Layout) -> Self {
        let words = || container.command.iter().chain(&container.args).flatten().map(String::as_str);
        let expand = |word: &str| {
            if word.contains(AGENT) {
                script::without_empty_variables(word, container)
            } else {
                word.to_owned()
            }
        };
        let expanded: Vec<String> = words().map(expand).collect();
        // Variables are expanded only in `-hcl`. In other flags the value must stay unknown, since the image may
        // define it.
        let flags =
            flags(words()).zip(flags(expanded.iter().map(String::as_str))).map(|(written, expanded)| {
                let others = written.into_iter().filter(|flag| !flag.is_hcl());
                others.chain(expanded.into_iter().filter(Flag::is_hcl)).collect()
            });
        Self { container, layout, flags }
    }

    pub fn flags(&self) -> &[Flag] {
        self.flags.as_deref().unwrap_or_default()
    }

    /// The ConfigMaps and Secrets that `documents` needs in its `contents`.
    pub(super) fn sources(&self) -> Vec<&'a ObjectRef> {
        self.paths().iter().flat_map(|path| self.layout.sources_at(CONTAINER, path)).collect()
    }

    /// The documents in the order in which Consul loads them, so that later ones win, and those that could not be
    /// read.
    pub fn documents<'b>(&'b self, contents: &'b Contents) -> (Vec<Document<'b>>, Vec<Gap>) {
        let (mut documents, mut gaps) = (Vec::new(), Vec::new());
        if self.flags.is_none() {
            let problem = Problem::new("the server's command cannot be parsed", "check its quoting");
            gaps.push(Gap::Unreadable(problem));
        }
        for path in self.paths() {
            match self.layout.texts_at(CONTAINER, &path, contents) {
                Ok(texts) => documents.extend(texts.iter().filter_map(|text| loaded(text, &path))),
                Err(gap) => gaps.push(gap),
            }
        }
        let inline = |origin: &str, text| Document {
            origin: origin.to_owned(),
            path: None,
            source: None,
            is_fixed: true,
            text,
        };
        for variable in self.container.env.iter().flatten().filter(|variable| variable.name == LOCAL_CONFIG) {
            match &variable.value {
                Some(text) => documents.push(inline("the variable CONSUL_LOCAL_CONFIG", text)),
                None => gaps.push(Gap::Opaque(LOCAL_CONFIG.to_owned())),
            }
        }
        let snippets = self.flags().iter().filter(|flag| flag.is_hcl());
        documents.extend(snippets.map(|flag| inline("a -hcl flag of the servers", &flag.value)));
        (documents, gaps)
    }

    pub(super) fn settings(&self, contents: &Contents) -> Settings {
        let loading = Loading::of(self, contents);
        let mut settings = Settings::of(&loading.effective);
        if self.flags().iter().any(|flag| flag.value == VAULT_REPLICATION) {
            settings.agent_token_from.get_or_insert("Vault".to_owned());
        }
        settings.chart_managed = loading.documents.iter().any(Document::is_chart_acl_config);
        let gap = loading.gaps.first().map(|gap| match gap {
            Gap::Opaque(place) => Problem::new(
                format!("the config in {place} cannot be seen from outside the pod"),
                "read it in the pod",
            ),
            Gap::Gone(source) => {
                Problem::new(format!("{source}, which the servers mount, is gone"), "restore it")
            }
            Gap::Unreadable(problem) => problem.clone(),
        });
        Settings { unread: gap.or(settings.unread), ..settings }
    }

    fn paths(&self) -> Vec<String> {
        let volume_at = |path: &str| self.layout.mount_of(CONTAINER, path).map(|mount| &mount.volume);
        let is_mounted =
            |path: &&str| volume_at(path).is_some() || !self.layout.sources_at(CONTAINER, path).is_empty();
        let mut paths: Vec<String> =
            ALWAYS_LOADED.into_iter().filter(is_mounted).map(str::to_owned).collect();
        for flag in self.flags().iter().filter(|flag| flag.names_config()) {
            let path = normalised(&flag.value);
            let is_copy = Path::new(&path).starts_with(COPIED)
                && volume_at(&path).is_none_or(|v| *v == Volume::Scratch);
            if is_copy {
                // The copy is loaded in the place of its flag.
                paths.sort_by_key(|path| path == COPIED_FROM);
            } else if !paths.contains(&path) && ![VAULT_BOOTSTRAP, VAULT_REPLICATION].contains(&path.as_str())
            {
                paths.push(path);
            }
        }
        paths
    }
}

impl Flag {
    fn is_hcl(&self) -> bool {
        self.name == "hcl"
    }

    pub fn names_config(&self) -> bool {
        matches!(self.name.as_str(), "config-dir" | "config-file")
    }
}

impl Document<'_> {
    /// The chart writes this file only when its init job manages the ACLs.
    pub fn is_chart_acl_config(&self) -> bool {
        self.path.as_ref().is_some_and(|path| Path::new(path).ends_with("acl-config.json"))
    }
}

/// Of a folder, Consul loads only the JSON and HCL files at its top.
fn loaded<'a>(text: &Text<'a>, path: &str) -> Option<Document<'a>> {
    let file = Path::new(&text.path);
    let is_config = file.extension().is_some_and(|ending| ending == "json" || ending == "hcl");
    (text.path == path || (is_config && file.parent() == Some(Path::new(path)))).then(|| Document {
        origin: format!("{} in {}", file.file_name().unwrap_or_default().display(), text.source),
        path: Some(text.path.clone()),
        source: Some(text.source),
        is_fixed: path == COPIED_FROM,
        text: text.content,
    })
}

/// The flags after `agent`. The chart wraps them in a shell script, which is one word of the command.
fn flags<'a>(command: impl Iterator<Item = &'a str>) -> Option<Vec<Flag>> {
    let mut words = Vec::new();
    for word in command {
        match word.find(AGENT).and_then(|start| word.get(start..)) {
            Some(script) => words.extend(shlex::split(script)?),
            None => words.push(word.to_owned()),
        }
    }
    let mut words = words.into_iter().skip_while(|word| word != "agent").peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--").or_else(|| word.strip_prefix('-')) else { continue };
        let (name, value) = match flag.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None => (flag, words.next_if(|next| !next.starts_with('-')).unwrap_or_default()),
        };
        flags.push(Flag { name: name.to_owned(), value });
    }
    Some(flags)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(command: &[&str]) -> Vec<(String, String)> {
        flags(command.iter().copied()).unwrap().into_iter().map(|flag| (flag.name, flag.value)).collect()
    }

    #[test]
    fn flags_are_read_from_a_script_and_from_plain_words() {
        let script = "# it's a comment\nsed -Ei 's|a|b|' f\nexec /entry.sh consul agent \\\n  -server \\\n  \
                      -hcl=\"acl { tokens { agent = \\\"${T}\\\" } }\" \\\n  --datacenter east\n";
        let hcl = r#"acl { tokens { agent = "${T}" } }"#;
        let expected =
            [("server", ""), ("hcl", hcl), ("datacenter", "east")].map(|(a, b)| (a.into(), b.into()));
        assert_eq!(pairs(&["/bin/sh", "-ec", script]), expected);
        assert_eq!(pairs(&["consul", "agent", "-server", "-hcl", hcl, "-datacenter=east"]), expected);
    }

    /// Chart 1.3.0 adds the last flag. With `global.trustedCAs`, chart 2.0.3 runs a loop before the agent.
    #[test]
    fn chart_2_0_3_hides_no_flag_behind_its_loop_or_its_experiments() {
        let script = r#"for PEM in /trusted-cas/*.pem; do N=$((N + 1)); ln -sf "${PEM}" "/trusted-cas/$N"; done
exec /usr/local/bin/docker-entrypoint.sh consul agent \
  -hcl="acl { tokens { agent = \"${ACL_REPLICATION_TOKEN}\" } }" \
  -config-dir=/consul/extra-config \
  -hcl="experiments=[\"resource-apis\",\"v2tenancy\"]"
"#;
        let env = [serde_json::json!({ "name": "ACL_REPLICATION_TOKEN", "value": "a" })];
        let container = serde_json::json!({ "name": "consul", "command": ["sh", "-ec", script], "env": env });
        let (container, layout) = (serde_json::from_value(container).unwrap(), Layout::default());
        let config = Config::of(&container, &layout);
        assert_eq!(config.flags().last().unwrap().value, r#"experiments=["resource-apis","v2tenancy"]"#);
        let settings = config.settings(&Contents::new());
        assert!(settings.unread.is_none() && settings.agent_token_from.is_some(), "{settings:?}");
    }

    #[test]
    fn a_token_from_a_variable_that_the_container_lacks_is_no_token() {
        let script = r#"exec consul agent -hcl="acl { tokens { agent = \"${ACL_REPLICATION_TOKEN}\" } }""#;
        let has_token = |env: serde_json::Value| {
            let container =
                serde_json::json!({ "name": "consul", "command": ["sh", "-ec", script], "env": env });
            let (container, layout) = (serde_json::from_value(container).unwrap(), Layout::default());
            Config::of(&container, &layout).settings(&Contents::new()).agent_token_from.is_some()
        };
        assert!(!has_token(serde_json::json!([])));
        assert!(has_token(serde_json::json!([{ "name": "ACL_REPLICATION_TOKEN", "value": "a" }])));
    }
}
